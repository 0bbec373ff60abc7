// The library's transforms and ops, called on Symbols. A transform calls its function on variables and sweeps over the
// steps that this leaves, so transforms nest to any order.
#pragma once

#include <functional>

#include "pullback/generate/jacobian.hpp"
#include "pullback/generate/operand.hpp"
#include "pullback/transforms/jacobian.hpp"

namespace pullback::detail {

// f on the first arguments, with variables in place of those that are chosen.
template <class S, int... Which>
struct OnVariables {
  Grids grids;  // of the variables

  template <class... A>
  explicit OnVariables(const A&... arguments) : grids(grids_of(nth<Which>(arguments...)...)) {
    static_assert(((times_chosen(Which) == 1) && ...), "pullback: an argument is chosen twice.");
    for (Grid<Value>& grid : grids)
      for (Value& x : grid.elements) x = variable(x);
  }

  template <class F, int... k, class... A>
  auto call(const F& f, std::integer_sequence<int, k...> /*used*/, const A&... arguments) const {
    const Tracer::Derivative open;
    // An Eigen expression that f returns may refer to its arguments, so it is evaluated while they live.
    return [&](const auto&... x) {
      const auto value = f(x...);
      return symbols_like<S, std::remove_const_t<decltype(value)>>(grids_of(value));
    }(argument<k>(arguments...)...);
  }

  // Derivatives shaped like the chosen arguments, from the values from `first` on.
  template <class Pack>
  auto shaped(const Values& values, int first) const {
    return symbols_like<S, Pack>(refilled(grids, values, first));
  }

 private:
  static constexpr int times_chosen(int k) { return (0 + ... + int(Which == k)); }

  template <int k, class... A>
  decltype(auto) argument(const A&... arguments) const {
    if constexpr (times_chosen(k) == 0) {
      return nth<k>(arguments...);
    } else {
      constexpr int first = [] {
        int leaves = 0;
        bool found = false;
        ((found = found || Which == k, leaves += found ? 0 : leaf_count<Nth<Which, A...>>()), ...);
        return leaves;
      }();
      return symbols_like<S, Nth<k, A...>, first>(grids);
    }
  }
};

// What a transform's `Closer` gives for these scalars. The seeds must be shaped like `seeded`.
template <class Closer>
Values closed(const Grids& variables, const Grids& results, const Grids& seeds, const Grids& seeded) {
  const auto same_shape = [](const Grid<Value>& a, const Grid<Value>& b) {
    return a.elements.size() == b.elements.size() && (a.rows == b.rows || a.rows == 1 || a.cols == 1);
  };
  if (!std::equal(seeds.begin(), seeds.end(), seeded.begin(), seeded.end(), same_shape))
    fail<ShapeError>(Closer::name, "the last argument is not shaped like the values that it belongs to");
  Tracer& tracer = Tracer::current();
  const auto bundled = [&](const Grids& grids) { return bundle(tracer.traced(), flattened(grids)); };
  const Value x = bundled(variables);
  const Value y = bundled(results);
  const Value all = Closer::close(x, y, bundled(seeds));
  tracer.spend();
  return all.inputs();
}

template <class Rule>
struct OnSymbols {
  template <class S>
  static void call(const auto&... /*call*/) {
    static_assert(refused<Rule>,
                  "pullback: Symbols go through eval, grad, value_and_grad, vjp, jvp, hvp, jacobian and hessian; "
                  "generated code finds a Jacobian's zeros by itself.");
  }
};

template <>
struct OnSymbols<Evaluation> {
  template <class S>
  static auto call(const auto& f, const auto&... arguments) {
    const auto value = f(arguments...);
    return symbols_like<S, std::remove_const_t<decltype(value)>>(grids_of(value));
  }
};

template <int... Which, bool with_value>
struct OnSymbols<Gradient<Chosen<Which...>, with_value>> {
  template <class S, class... A>
  static auto call(const auto& f, const A&... arguments) {
    const OnVariables<S, Which...> x(arguments...);
    const auto value = x.call(f, UpTo<sizeof...(A)>{}, arguments...);
    static_assert(is_real_scalar<std::remove_const_t<decltype(value)>>(),
                  "pullback: grad takes a function with a scalar result; write pb::jacobian for any other.");
    const Grids y = grids_of(value);
    const Values all = closed<Pulling<>>(x.grids, y, grids_of(1.0), y);
    if constexpr (!with_value) return x.template shaped<typename Chosen<Which...>::template Pack<A...>>(all, 1);
    else
      return std::tuple_cat(symbols_like<S, std::tuple<S>>(y),
                            x.template shaped<std::tuple<Nth<Which, A...>...>>(all, 1));
  }
};

template <int... Which>
struct OnSymbols<VectorJacobian<Chosen<Which...>>> {
  template <class S, class... A>
  static auto call(const auto& f, const A&... arguments) {
    constexpr int count = int(sizeof...(A)) - 1;
    const OnVariables<S, Which...> x(arguments...);
    const auto value = x.call(f, UpTo<count>{}, arguments...);
    const Grids y = grids_of(value);
    const Values all = closed<Pulling<>>(x.grids, y, grids_of(nth<count>(arguments...)), y);
    return std::make_tuple(value,
                           x.template shaped<typename Chosen<Which...>::template Pack<A...>>(all, flattened(y).size()));
  }
};

template <int... Which>
struct OnSymbols<JacobianVector<Chosen<Which...>>> {
  template <class S, class... A>
  static auto call(const auto& f, const A&... arguments) {
    constexpr int count = int(sizeof...(A)) - 1;
    const OnVariables<S, Which...> x(arguments...);
    const auto value = x.call(f, UpTo<count>{}, arguments...);
    const Grids y = grids_of(value);
    const Values all = closed<Pushing>(x.grids, y, grids_of(nth<count>(arguments...)), x.grids);
    return std::make_tuple(value,
                           symbols_like<S, std::remove_const_t<decltype(value)>>(refilled(y, all, all.size() / 2)));
  }
};

template <int... Which>
struct OnSymbols<HessianVector<Chosen<Which...>>> {
  template <class S>
  static auto call(const auto& f, const auto&... arguments) {
    return std::get<1>(pullback::jvp<Which...>(pullback::grad<Which...>(std::cref(f)))(arguments...));
  }
};

template <int... Which, bool second_order>
struct OnSymbols<Jacobian<Chosen<Which...>, second_order>> {
  template <class S, class... A>
  static auto call(const auto& f, const A&... arguments) {
    const OnVariables<S, Which...> x(arguments...);
    const auto value = x.call(f, UpTo<sizeof...(A)>{}, arguments...);
    using R = std::remove_const_t<decltype(value)>;
    constexpr bool several = second_order ? sizeof...(Which) > 1 : is_tuple<R>;
    using Ys = std::conditional_t<several, R, std::tuple<R>>;
    using Xs = std::tuple<Nth<Which, A...>...>;
    const Grids y = grids_of(value);
    const Values entries = cheapest_jacobian(flattened(y), flattened(x.grids), second_order);

    const auto block = [&]<int i, int j>(Position<i>, Position<j>) {
      using Form = typename Blocks<Ys, Xs, second_order>::template Form<i* int(sizeof...(Which)) + j>;
      const int rows = start_of(y, int(y.size()));
      const int top = start_of(y, leaf_count<Ys, i>());
      const int left = start_of(x.grids, leaf_count<Xs, j>());
      Grid<Value> grid{
          start_of(y, leaf_count<Ys, i + 1>()) - top, start_of(x.grids, leaf_count<Xs, j + 1>()) - left, {}};
      for (int col = 0; col < grid.cols; ++col)
        for (int row = 0; row < grid.rows; ++row) grid.elements.push_back(entries[(left + col) * rows + top + row]);
      return symbols_of<S, Form>(grid);
    };
    const auto row = [&]<int... j>(auto i, std::integer_sequence<int, j...>) {
      if constexpr (sizeof...(j) == 1) return block(i, Position<0>{});
      else return std::make_tuple(block(i, Position<j>{})...);
    };
    if constexpr (!several) return row(Position<0>{}, PartsOf<Xs>{});
    else
      return [&]<int... i>(std::integer_sequence<int, i...>) {
        return std::make_tuple(row(Position<i>{}, PartsOf<Xs>{})...);
      }(PartsOf<Ys>{});
  }

 private:
  static int start_of(const Grids& grids, int leaf) {
    std::size_t sum = 0;
    for (int k = 0; k < leaf; ++k) sum += grids[std::size_t(k)].elements.size();
    return int(sum);
  }
};

// An operand as one value, as a recipe takes it. Small arrays unroll into scalar steps.
template <class X>
Value whole_value(const X& x) {
  using Form = FormOf<X>;
  const Grid<Value> grid = grids_of(x)[0];
  Builder* builder = Tracer::current().traced();
  Values by_rows;
  for (Index i = 0; i < grid.rows; ++i)
    for (Index j = 0; j < grid.cols; ++j) {
      const Value one = grid.elements[std::size_t(j * grid.rows + i)];
      by_rows.push(is_differentiable(Form::type) ? one : constant(builder, stored_type(Form::type), one.number()));
    }
  if constexpr (Form::rank == 0) return by_rows[0];
  if (by_rows.empty() || by_rows.size() > small_size)
    fail<Error>(generate_label, "pullback's ops take arrays of 1 to %d Symbols; write it with Eigen", small_size);
  Values shape{integer(builder, Form::rank == 1 ? by_rows.size() : grid.rows)};
  if (Form::rank == 2) shape.push(integer(builder, grid.cols));
  return from_elements(by_rows[0], by_rows, shape);
}

// All Symbols trace in double, so an element-wise op keeps its rule and loses its precision.
template <class Recipe>
struct InDouble : Recipe {};
template <class Rule, class Joint, int masks>
struct InDouble<Elementwise<Rule, Type::f32, Joint, masks>> : Elementwise<Rule, Type::f64, Joint, masks> {};

template <class Recipe>
struct MapIn {};
template <class Rule, Type type, class Joint>
  requires(is_differentiable(Joint::type) && requires { Rule::arity; })
struct MapIn<Elementwise<Rule, type, Joint>> {
  using Op = Rule;
};

template <class Rule, class F, class... A>
auto call_on_symbols(const Transform<Rule, F>& f, const A&... arguments) {
  return OnSymbols<Rule>::template call<SymbolOf<A...>>(f.function(), arguments...);
}
template <class Recipe, class Form, class... A>
auto call_on_symbols(const Recording<Recipe, Form>& /*op*/, const A&... arguments) {
  using S = SymbolOf<A...>;
  if constexpr (SymbolOperands<A...> && requires { typename MapIn<Recipe>::Op; }) {
    return symbolic_map<typename MapIn<Recipe>::Op>(arguments...);
  } else {
    static_assert(
        Form::kind != Kind::tensor && !is_complex(Form::type) && (is_differentiable(Form::type) || Form::rank == 0),
        "pullback: this op does not take Symbols; write it with Eigen or <cmath>.");
    Tracer& tracer = Tracer::current();
    const Value operands[] = {whole_value(arguments)...};
    tracer.spend(), tracer.traced()->label = Recipe::name;
    const Value y = [&]<int... k>(std::integer_sequence<int, k...>) {
      return InDouble<Recipe>::lower(operands[k]...);
    }(UpTo<sizeof...(A)>{});
    const Index size = tracer.traced()->static_size(y.id);
    if (size == dynamic) fail<Error>(generate_label, "the size of pb::%s depends on data", Recipe::name);
    const Index rows = Form::rank == 2 ? y.extent(0).attribute() : Form::cols == 1 ? size : 1;
    Grid<Value> grid{rows, size / std::max<Index>(rows, 1), {}};
    for (Index k = 0; k < size; ++k)
      grid.elements.push_back(converted(element(y, int(k % rows * grid.cols + k / rows)), Type::f64));
    if constexpr (is_differentiable(Form::type)) return symbols_of<S, Form>(grid);
    else return static_cast<Native<Form::type>>(symbols_of<S, Form>(grid));
  }
}
template <class F>
double call_on_symbols(const F& /*op*/, const auto&... /*arguments*/) {
  static_assert(refused<F>, "pullback: this op does not take Symbols; write it with Eigen or <cmath>.");
  return 0;
}

template <class F, class... A>
  requires(!AnyTraced<A...> && AnySymbolic<A...>)
struct Interception<F, A...> {
  static constexpr bool applies = true;
  static auto call(const F& f, const A&... arguments) { return call_on_symbols(f, arguments...); }
  static void into(const auto&... /*call*/) {
    static_assert(refused<F>, "pullback: .into does not take Symbols; call the function itself on them.");
  }
};

}  // namespace pullback::detail
