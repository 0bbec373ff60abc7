// `jacobian` and `hessian`. Small fixed sizes are unrolled, with one sweep for each row or column over one forward
// pass; the columns go through a loop together. Other sizes, and long functions, loop over unit seeds, a batch of them
// at a time where they have matrices or loops to share.
#pragma once

#include "pullback/transforms/batch.hpp"
#include "pullback/transforms/flat.hpp"
#include "pullback/transforms/jvp.hpp"

namespace pullback {
namespace detail {

inline constexpr int most_unrolled_steps = 6000;

inline constexpr int most_batched_seeds = 32;

// Only a matrix of run-time size `may_batch`, which spares the others compiling that transform.
template <Handle V, bool may_batch>
class JacobianMatrix {
 public:
  constexpr JacobianMatrix(const Flat<V>& y, const Flat<V>& x, Type type, bool symmetric)
      : y_(y), x_(x), type_(type), builder_(x.leaves[0].builder) {
    const V rows = y.size();
    const V cols = x.size();
    const bool fixed = rows.is_constant() && cols.is_constant();
    bool by_rows = !symmetric && ((fixed && rows.attribute() <= cols.attribute()) || rows.equals(1));
    const bool listed = fixed && y.is_unrolled() && x.is_listed() && rows.attribute() * cols.attribute() <= 512;
    // A row through a loop costs about two columns, and has to keep every state.
    const bool prefers_columns = !by_rows || (rows.attribute() > 1 && cols.attribute() <= 2 * rows.attribute());
    if (listed && prefers_columns && push_together()) {
      by_rows = false;
    } else if (listed && unroll(by_rows)) {
      matrix_ = {};
    } else if (fixed || symmetric || by_rows || cols.equals(1)) {
      matrix_ = looped(by_rows);
    } else {
      Choice<V> choice(less_equal(rows, cols));
      for (const bool reverse : {true, false}) {
        const Value branch = enter<Branch>(rows, {});
        choice.add(branch, {looped(reverse)});
        leave(branch);
      }
      choice.close();
      matrix_ = choice.merged(0, {rows, cols});
    }
    if (!by_rows) audit_forward(rows, x.leaves, y.leaves);
  }

  // The part for some of the results' leaves and some of the variables', at the rank of `Form`.
  template <class Form>
  constexpr Value block(int y_first, int y_last, int x_first, int x_last) const {
    const V row = y_.start(y_first);
    const V col = x_.start(x_first);
    const V rows = V(y_.start(y_last)) - row;
    const V cols = V(x_.start(x_last)) - col;
    const int dropped = Form::rank == 0 ? 3 : Form::rank == 2 ? 0 : Form::rows == 1 ? 1 : 2;
    Values shape;
    if ((dropped & 1) == 0) shape.push(rows);
    if ((dropped & 2) == 0) shape.push(cols);
    if (matrix_) return has_shape(matrix_, shape) ? matrix_ : take<Slice>(V(matrix_), {row, col}, shape, dropped);
    Values all;
    for (Index i = 0; i < rows.attribute(); ++i)
      all.append(
          entries_.slice(int((row.attribute() + i) * x_.size().attribute() + col.attribute()), int(cols.attribute())));
    return from_elements(V(all[0]), all, shape);
  }

 private:
  constexpr bool has_loop() const {
    for (int id = first_id(variable_steps(x_.leaves), builder_->size); id < builder_->size; ++id)
      if ((builder_->steps[id].traits & kind::closer) != 0 && V{builder_, id}.template is<EndLoop>()) return true;
    return false;
  }

  // All columns at once, if there is a loop for them to share and the steps will not be too many.
  constexpr bool push_together() {
    if (builder_->compact || !has_loop()) return false;
    const Values ys = y_.scalars();
    const Values xs = x_.scalars();
    const Activity active(builder_, xs, end_of(ys));
    int steps = 0;
    for (int id = active.first(); id < active.end(); ++id) steps += int(active[id]);
    if (2 * steps * xs.size() > most_unrolled_steps) return false;
    // A derivative around this one could meet an infinite slope that no entry shows.
    bool guards = xs.size() == 1;
    for (int id = 1; id < active.first(); ++id) guards = guards || V{builder_, id}.template is<Variable>();
    JointSweeps<V> columns;
    for (const Value& x : xs) columns.add(builder_, {x}, {constant(x, 1)}, ys, xs.size() > 1).guards_loops = guards;
    columns.run({builder_, active.first()});
    for (const Value& y : ys)
      for (int k = 0; k < xs.size(); ++k) entries_.push(converted(V(columns[k].tangent_or_zeros(y)), type_));
    if (!guards) mend_entries();
    return true;
  }

  // Guarding each product of a zero and a slope doubles a loop's time, and without guards the only harm is a NaN. So
  // the matrix is computed again, with guards, if it has one.
  constexpr void mend_entries() {
    V total;
    for (const V entry : entries_) total = sum_of_present(total, entry.with_mask(false));
    Choice<V> choice(map<IsNan>(total));
    for (const bool again : {true, false}) {
      const Value branch = enter<Branch>(total, {});
      if (again) choice.add(branch, elements_of(V(looped(false)), entries_.size()));
      else choice.add(branch, entries_);
      leave(branch);
    }
    choice.close();
    for (int k = 0; k < entries_.size(); ++k) entries_[k] = choice.merged(k, {});
  }

  // Gives up once the sweeps so far show that all would take too many steps.
  constexpr bool unroll(bool by_rows) {
    const Values ys = y_.scalars();
    const Values xs = x_.scalars();
    entries_ = Values(ys.size() * xs.size());
    const bool repeats = ys.size() > 1 && xs.size() > 1;
    const int start = builder_->size;
    const int count = by_rows ? ys.size() : xs.size();
    const int budget = builder_->compact ? most_unrolled_steps / 6 : most_unrolled_steps;
    for (int k = 0; k < count; ++k) {
      if (const int spent = builder_->size - start; spent > budget / 10 && spent * count > budget * k) {
        // A loop of such long sweeps would still be too long, unless its arrays stay whole.
        if (spent > most_unrolled_steps / 5 * k && !builder_->compact) builder_->limit = 0;
        return false;
      }
      if (by_rows) {
        Reverse reverse(builder_, xs, repeats, end_of(ys));
        reverse.accumulate(ys[k], constant(ys[k], 1));
        reverse.run();
        for (int j = 0; j < xs.size(); ++j) entries_[k * xs.size() + j] = converted(V(reverse.gradient(xs[j])), type_);
      } else {
        const Forward forward(builder_, {xs[k]}, {constant(xs[k], 1)}, ys, repeats);
        for (int i = 0; i < ys.size(); ++i)
          entries_[i * xs.size() + k] = converted(V(forward.tangent_or_zeros(ys[i])), type_);
      }
    }
    return true;
  }

  // The row or the column for one unit seed.
  constexpr Value line_for(V seed, bool by_rows) const {
    const Values seeds = (by_rows ? y_ : x_).split(seed.with_mask(true));
    Values parts;
    if (by_rows) {
      Reverse reverse(builder_, x_.leaves, true);
      for (int k = 0; k < seeds.size(); ++k) reverse.accumulate(y_.leaves[k], seeds[k]);
      reverse.run();
      for (const Value& x : x_.leaves) parts.push(reverse.gradient(x));
    } else {
      const Forward forward(builder_, x_.leaves, seeds, y_.leaves, true);
      for (const Value& y : y_.leaves) parts.push(forward.tangent_or_zeros(y));
    }
    return (by_rows ? x_ : y_).joined(parts, type_);
  }

  constexpr Value looped(bool by_rows) const {
    const V count = (by_rows ? y_ : x_).size();
    const V length = (by_rows ? x_ : y_).size();
    V lines;
    if constexpr (may_batch) {
      if (!count.is_constant() && !builder_->compact && (has_loop() || has_matrix_to_share()))
        lines = in_batches(count, length, by_rows);
    }
    if (!lines) {
      const V loop = open_loop(count);
      const V one = constant(builder_, type_, 1);
      const Value line = line_for(add_item(one, zeros(one, {count}), counter_of(loop)), by_rows);
      lines = history_of(V(close_loop(loop)), line, {length});
    }
    return by_rows ? lines : transposed(lines);
  }

  constexpr bool has_matrix_to_share() const {
    const Activity active(builder_, variable_steps(x_.leaves), end_of(y_.leaves));
    for (int id = active.first(); id < active.end(); ++id) {
      const V x{builder_, id};
      if (active[id] && is_one_of<MatVec, VecMat>(x) && !active[x.input(x.template is<MatVec>() ? 0 : 1).id])
        return true;
    }
    return false;
  }

  // The batches are of one size. The last repeats its last seed where the seeds do not fill it.
  constexpr Value in_batches(V count, V length, bool by_rows) const {
    const auto at_least_one = [](V n) -> V { return where(V(less(n, 1)), 1, n); };
    const auto rounded_up = [](V a, V b) -> V { return map<Quotient<false>>(V(V(a + b) - 1), b); };
    const V batches = rounded_up(count, integer(builder_, most_batched_seeds));
    const V size = at_least_one(rounded_up(count, at_least_one(batches)));
    const V one = constant(builder_, type_, 1);
    const V outer = open_loop(batches);
    const V wanted = V(iota(size, Type::i64)) + V(V(counter_of(outer)) * size);
    const V units = AddAt<true>::of(V(fill(one, {size})), zeros(one, {size, count}),
                                    {iota(size, Type::i64), where(V(less(wanted, count)), wanted, V(count - 1))}, 0);
    const V inner = open_loop(size);
    const Value line = line_for(item(units, counter_of(inner)), by_rows);
    const Values stacked = batched(inner, {line}, Items::few);
    const Value batch = stacked.empty() ? history_of(V(close_loop(inner)), line, {length}) : stacked[0];
    const V all = history_of(V(close_loop(outer)), batch, {size, length});
    const V zero = integer(builder_, 0);
    return take<Slice>(V(reshape_unchecked(all, {batches * size, length})), {zero, zero}, {count, length});
  }

  Flat<V> y_;
  Flat<V> x_;
  Type type_;
  Builder* builder_;
  Values entries_;
  Value matrix_;
};

// `Ys` and `Xs` are tuples, and each pair of their parts has one block.
template <class Ys, class Xs, bool symmetric>
struct Blocks {
  static constexpr const char* name = symmetric ? "hessian" : "jacobian";
  static constexpr int across = Structure<Xs>::size;
  static constexpr Type type = FlatForm<Xs>::type;

  template <int n, class Y = FlatForm<PartOf<Ys, n / across>>, class X = FlatForm<PartOf<Xs, n % across>>>
  using Form =
      std::conditional_t<Y::scalar && X::scalar, form::Scalar<type>, form::Dense<type, Kind::matrix, Y::size, X::size>>;

  template <Handle V>
  static constexpr Value close(V variables, V results) {
    constexpr bool may_batch = FlatForm<Xs>::size == dynamic || FlatForm<Ys>::size == dynamic;
    const JacobianMatrix<V, may_batch> matrix({results.inputs(), FlatForm<Ys>::tensors},
                                              {variables.inputs(), FlatForm<Xs>::tensors}, type, symmetric);
    return [&]<int... n>(std::integer_sequence<int, n...>) {
      return bundle(results.builder, {matrix.template block<Form<n>>(
                                         leaf_count<Ys, n / across>(), leaf_count<Ys, n / across + 1>(),
                                         leaf_count<Xs, n % across>(), leaf_count<Xs, n % across + 1>())...});
    }(UpTo<Structure<Ys>::size * across>{});
  }

  template <int i, int... j>
  static constexpr auto row(const auto& all, std::integer_sequence<int, j...> /*columns*/) {
    if constexpr (across == 1) return record_traced<Unbundling<i>, Form<i>>(all);
    else return std::tuple{record_traced<Unbundling<i * across + j>, Form<i * across + j>>(all)...};
  }
};

template <class T>
inline constexpr bool is_tuple = requires { std::tuple_size<T>::value; } && Composite<T>;

template <class Choice, bool second_order>
struct Jacobian;
template <int... Which, bool second_order>
struct Jacobian<Chosen<Which...>, second_order> {
  static constexpr bool is_derivative = true;
  using Choice = Chosen<Which...>;
  template <class Default, class... A>
  using Result = Default;

  template <class F, class... A>
  static constexpr auto trace(const F& f, const A&... arguments) {
    if constexpr (Choice::template accepts<F, sizeof...(A), A...>()) {
      const auto opened = Choice::template open_variables<F>(arguments...);
      const auto value = Choice::call(f, opened, UpTo<sizeof...(A)>{}, arguments...);
      using R = std::remove_const_t<decltype(value)>;
      using Xs = std::tuple<Nth<Which, A...>...>;
      static_assert(
          !is_complex(FlatForm<Xs>::type) && !is_complex(FlatForm<R>::type) && is_differentiable(FlatForm<R>::type),
          "pullback: jacobian and hessian take real arguments and results; pass real and imaginary parts apart, or use "
          "pb::vjp.");
      constexpr bool several = second_order ? sizeof...(Which) > 1 : is_tuple<R>;
      using All = Blocks<std::conditional_t<several, R, std::tuple<R>>, Xs, second_order>;
      const auto all = close<All>(opened, bundle_results<F>(opened.trace_, value));
      if constexpr (!several) return All::template row<0>(all, PartsOf<Xs>{});
      else
        return [&]<int... i>(std::integer_sequence<int, i...>) {
          return std::make_tuple(All::template row<i>(all, PartsOf<Xs>{})...);
        }(PartsOf<R>{});
    } else {
      return 0.0;
    }
  }
};

}  // namespace detail

// The matrix with a row for each number in f's result and a column for each in the argument, or a scalar if both are
// scalars. Several arguments Which give a tuple of these, and a tuple result one such for each of its parts.
template <int... Which, class F>
constexpr auto jacobian(const F& f) {
  return detail::Transform<detail::Jacobian<detail::Choose<Which...>, false>, F>(f);
}

// The Jacobian of the gradient. Several arguments Which give a tuple of rows of blocks.
template <int... Which, class F>
constexpr auto hessian(const F& f) {
  using Gradient = decltype(grad<Which...>(f));
  return detail::Transform<detail::Jacobian<detail::Choose<Which...>, true>, Gradient>(grad<Which...>(f));
}

}  // namespace pullback
