// `sparse_jacobian` and `sparse_hessian` inside a traced function.
//
// The pattern and the values come from the plain transform, which one step calls. Their derivatives are those of a loop
// with a forward derivative for each colour, which runs only if they are needed.
#pragma once

#include "pullback/control/opaque.hpp"
#include "pullback/scopes/loop_rules.hpp"
#include "pullback/transforms/sparse_jacobian.hpp"

namespace pullback::detail {

template <class T>
Returned returned_array(const T* data, Index size) {
  return {data, {size}, {1}};
}

// Gives the address of three `Returned` arrays: the entries' values, rows and columns. Input 0 is that of the function,
// unless it has no state. `function` tells apart closures that are spelled alike.
template <class Derivative, class F, class Signature, Type type, Name function>
struct SparseEntries
    : KernelOp<trait::costly | trait::pinned | trait::serial | trait::data_dependent | trait::no_derivative> {
  static constexpr const char* name = "sparse_entries";
  static constexpr bool stateless = std::is_empty_v<F> && std::is_default_constructible_v<F>;

  static void run(auto& context, Index& y, Index address, const auto&... x) {
    Workspace& outer = context.memory->workspace();
    auto& [work, matrix] = outer.attached<Kept>();
    work.limits = outer.limits, work.threads = outer.threads;
    const void* const operands[] = {&x...};
    if constexpr (stateless)
      call_on<Signature>(Derivative(F{}).into(work, matrix), Copies{operands}, PartsOf<Signature>{});
    else
      call_on<Signature>(Derivative(*pointer_from<F>(address)).into(work, matrix), Copies{operands},
                         PartsOf<Signature>{});

    const Arena arena = context.memory->arena();
    const auto kept = [&](const auto& view) { return returned_array(kept_copy(view, arena).data, view.size()); };
    using Matrix = decltype(Kept::matrix);
    const auto columns = read_field<Matrix, Field::columns>(matrix, arena);
    const std::array all{kept(read_field<Matrix, Field::values>(matrix, arena)),
                         kept(read_field<Matrix, Field::rows>(matrix, arena)),
                         returned_array(columns.data, columns.size())};
    y = reinterpret_cast<std::intptr_t>(arena.copy(all)->data());
  }

 private:
  struct Kept {
    Workspace work;
    Eigen::SparseMatrix<Native<type>, 0, int> matrix;
  };
  struct Copies {
    const void* const* operands;
    template <int k, class Leaf>
    auto leaf() const {
      return received<Outside<Leaf>, k>(operands);
    }
  };
};

// Gives the address of four `Returned`s: the number of colours, each column's colour, and for each entry the colour and
// the row of the product that holds it. The workspace keeps them for the last pattern of each `Owner`.
template <class Owner, bool symmetric>
struct ColourEntries : KernelOp<trait::costly | trait::serial | trait::data_dependent | trait::no_derivative> {
  static constexpr const char* name = "colour_entries";

  template <class Int>
  static void run(auto& context, Index& y, View<Int, 1> rows, View<Int, 1> columns, Index height, Index width) {
    const auto pattern = Lists<Int>::of(Int(width), [&](const auto& add) {
      for (Index e = 0; e < rows.size(); ++e) add(columns(e), rows(e));
    });
    Workspace& work = context.memory->workspace();
    Colouring<Int>& colouring = work.attached<Kept<Int>>();
    if (colouring.pattern.starts != pattern.starts || colouring.pattern.items != pattern.items)
      colouring = coloured(pattern, height, work.limits.bytes, context.label);

    const Arena arena = context.memory->arena();
    Int* column_colours = arena.array<Int>(width);
    Int* entry_colours = arena.array<Int>(rows.size());
    Int* entry_rows = arena.array<Int>(rows.size());
    std::fill_n(column_colours, width, -1);
    const Int* source = colouring.sources.data();
    for (Int colour = 0; colour < colouring.seeds.size(); ++colour) {
      for (const Int j : colouring.seeds[colour]) column_colours[j] = colour;
      for (const Int e : colouring.targets[colour]) entry_colours[e] = colour, entry_rows[e] = *source++;
    }
    const std::array all{returned_array(arena.copy(Index(colouring.seeds.size())), 1),
                         returned_array(column_colours, width), returned_array(entry_colours, rows.size()),
                         returned_array(entry_rows, rows.size())};
    y = reinterpret_cast<std::intptr_t>(arena.copy(all)->data());
  }

 private:
  template <class Int>
  struct Kept : Colouring<Int> {};

  // The known pattern answers the probes.
  template <class Int>
  static Colouring<Int> coloured(const Lists<Int>& pattern, Index height, std::size_t most_bytes, const char* op) {
    struct State {
      const Lists<Int>& pattern;
      std::vector<Delayed<double, Int>> seed;
      std::vector<Delayed<double, Int>> reached;
    } state{pattern, {}, {}};
    state.seed.resize(std::size_t(pattern.size())), state.reached.resize(std::size_t(height));
    const auto mark = [](void* erased) -> const double* {
      auto& [columns, seed, reached] = *static_cast<State*>(erased);
      std::fill(reached.begin(), reached.end(), 0);
      for (Int j = 0; j < columns.size(); ++j)
        if (seed[std::size_t(j)] != 0)
          for (const Int i : columns[j]) reached[std::size_t(i)] = seed[std::size_t(j)];
      return reached.data();
    };
    return {height, pattern.size(), symmetric, {state.seed.data(), mark, &state}, most_bytes, op};
  }
};

// Closes a derivative with the five parts of a `Sparse`.
template <class Call, bool symmetric, Type type, std::uint64_t x_tensors, std::uint64_t y_tensors>
struct SparseBlock {
  static constexpr const char* name = symmetric ? "sparse_hessian" : "sparse_jacobian";

  template <Handle V>
  static constexpr Value close(V variables, V results, V operands) {
    Builder* builder = variables.builder;
    const Flat<V> x{variables.inputs(), x_tensors};
    const Flat<V> y{results.inputs(), y_tensors};
    const V height = y.size();
    const V width = x.size();
    const auto fetch = [&](V call, int k, Type element, const Values& shape) -> V {
      return add_step<ReturnedValue>(builder, element, {call}, shape, k);
    };
    const V entries = add_step<Call>(builder, Type::i64, operands.inputs());
    const Values each{add_step<ReturnedExtent>(builder, Type::i64, {entries})};
    const V rows = fetch(entries, 1, Type::i32, each);
    const V columns = fetch(entries, 2, Type::i32, each);

    const V plan = add_step<ColourEntries<Call, symmetric>>(builder, Type::i64, {rows, columns, height, width});
    const V colours = fetch(plan, 1, Type::i32, {width});
    const V loop = open_loop(fetch(plan, 0, Type::i64, {}));
    const V chosen = equal(V(converted(colours, type)), converted(V(counter_of(loop)), type));
    Values seeds = x.split(converted(chosen, type));
    for (Value& seed : seeds) seed.masked = true;
    const Forward forward(builder, x.leaves, seeds, y.leaves, true);
    Values parts;
    for (const Value& leaf : y.leaves) parts.push(forward.tangent_or_zeros(leaf));
    const V product = y.joined(parts, type);
    const V products = history_of(V(close_loop(loop)), product, {height});
    const V smooth = gather_points(products, {fetch(plan, 2, Type::i32, each), fetch(plan, 3, Type::i32, each)});
    return bundle(builder, {surrogate(fetch(entries, 0, type, each), smooth), rows, columns, height, width});
  }
};

template <class F, auto sort, int... Which, class... A>
  requires AnyTraced<A...>
struct Interception<SparseJacobian<F, sort, Chosen<Which...>>, A...> {
  static_assert(int(sort) <= 1,
                "pullback: only a sparse Jacobian or an exact Hessian can be part of a traced function.");
  static constexpr bool symmetric = int(sort) == 1;

  static constexpr auto call(const F& f, const A&... arguments) {
    constexpr bool captures = CapturesTraced<F, SignatureOf<A...>>;
    static_assert(
        !captures,
        "pullback: the function of sparse_jacobian or sparse_hessian cannot capture traced values; pass them as "
        "more arguments.");
    // After that error, a harmless function keeps others from following.
    if constexpr (captures)
      return Interception<SparseJacobian<Flatten, decltype(sort){}, Chosen<0>>, Nth<0, A...>>::call(
          {}, nth<0>(arguments...));
    else return with_all_traced(f, traced(trace_of(arguments...), arguments)...);
  }

 private:
  template <class... X>
  static constexpr auto with_all_traced(const F& f, const X&... x) {
    using Choice = Chosen<Which...>;
    using Xs = std::tuple<Nth<Which, X...>...>;
    constexpr Type type = FlatForm<Xs>::type;
    using Call = SparseEntries<SparseJacobian<F, sort, Choice>, F, SignatureOf<X...>, type, distinct_name<F>()>;
    static_assert(Choice::template accepts<F, sizeof...(X), X...>());
    auto* trace = trace_of(x...);
    const auto address = [&] {
      if constexpr (Call::stateless) return fixed_integer<0>(trace);
      else return keep_callee<void>(trace, f, symmetric ? "sparse_hessian" : "sparse_jacobian");
    }();
    const auto opened = Choice::template open_variables<F>(x...);
    const auto value = Choice::call(f, opened, UpTo<sizeof...(X)>{}, x...);
    using Recipe =
        SparseBlock<Call, symmetric, type, flat_layout<Xs>(), flat_layout<std::remove_const_t<decltype(value)>>()>;
    using Numbers = Expr<form::Dense<type, Kind::array, dynamic, 1>, unnamed>;
    using Ids = Expr<form::Dense<Type::i32, Kind::array, dynamic, 1>, unnamed>;
    return unbundle<Sparse<true, Numbers, Ids, Ids, Index, Index>>(
        close<Recipe>(opened, bundle_of(trace, value), bundle_of(trace, address, x...)));
  }
};

}  // namespace pullback::detail
