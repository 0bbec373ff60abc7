// Sizes, and ops that rearrange a whole value or build one from parts.
#pragma once

#include "pullback/ops/complex.hpp"

namespace pullback {
namespace detail {

// Axis -1 stands for all of them.
template <class Form, int axis>
struct SizeAlong {
  static constexpr const char* name = "size";
  static constexpr Value lower(Handle auto x) {
    if constexpr (axis < 0) return size_of(x);
    else if constexpr (Form::rank >= 2) return x.extent(axis);
    else return axis == int(RowForm<Form>) ? size_of(x) : integer(x.builder, 1);
  }
};

struct Transposing : ViewRecipe {
  static constexpr const char* name = "transpose";
  static constexpr Value lower(Handle auto x) { return transposed(x); }
};
template <std::int64_t axes>
struct Reversing : ViewRecipe {
  static constexpr const char* name = "reverse";
  static constexpr Value lower(Handle auto x) { return flip(x, axes); }
};

constexpr Value count_from(Handle auto n) { return checked_count(decltype(n)(converted(n, Type::i64))); }

template <int order>
void refuse_order() {
  static_assert(order == Eigen::ColMajor || order == Eigen::RowMajor,
                "pullback: a traced value has no storage order; write Eigen::ColMajor or Eigen::RowMajor.");
}
template <int order>
constexpr bool is_by_column() {
  if constexpr (order != Eigen::ColMajor && order != Eigen::RowMajor) (void)&refuse_order<order>;
  return order == Eigen::ColMajor;
}

// Without run-time sizes, the result has the fixed ones of `To`, or is a vector of all the elements.
template <class To, bool by_column>
struct Reshaping : ViewRecipe {
  static constexpr const char* name = "reshaped";
  template <Handle V>
  static constexpr Value lower(V x, Handle auto... sizes) {
    const auto ordered = [](V a) -> V { return by_column ? transposed(a) : a; };
    Values shape{count_from(sizes)...};
    if constexpr (sizeof...(sizes) == 0) {
      for (int axis = 0; axis < To::rank; ++axis)
        shape.push(To::extents[axis] == dynamic ? size_of(x) : integer(x.builder, To::extents[axis]));
    }
    if (by_column && To::rank == 2) shape = {shape[1], shape[0]};
    return ordered(reshape(ordered(x), shape));
  }
};

// The same, given only the size along that axis.
template <class To, bool by_column, int axis>
struct ReshapingBy : ViewRecipe {
  static constexpr const char* name = "reshaped";
  template <Handle V>
  static constexpr Value lower(V x, V given) {
    const V size = count_from(given);
    const V other = map<Quotient<false>>(V(size_of(x)), size);
    return Reshaping<To, by_column>::lower(x, axis == 0 ? size : other, axis == 0 ? other : size);
  }
};

template <class From, class To, int Down = dynamic, int Across = dynamic>
struct Replicating {
  static constexpr const char* name = "replicate";
  template <Handle V>
  static constexpr Value lower(V x, Handle auto... counts) {
    const Values given{count_from(counts)...};
    const V down = Down == dynamic ? given[0] : integer(x.builder, Down);
    const V across = Across == dynamic ? given.back() : integer(x.builder, Across);
    if (From::rank == 1 && To::rank == 2 && From::cols == 1 && down.equals(1))
      return broadcast(x, {x.extent(0), across}, 2);
    if (From::rank == 1 && To::rank == 2 && From::rows == 1 && across.equals(1))
      return broadcast(x, {down, x.extent(0)}, 1);
    const V m = as_matrix<From>(x);
    const V tiles = broadcast(m, {down, m.extent(0), across, m.extent(1)}, 0b101);
    return from_matrix<To>(V(reshape_unchecked(tiles, {down * m.extent(0), across * m.extent(1)})));
  }
};

template <Type type>
struct Stacking {
  static constexpr const char* name = "stack";
  template <Handle V>
  static constexpr Value lower(V first, Handle auto... rest) {
    const V leader = converted(first, type);
    return stack(leader, {leader, converted(rest, type)...});
  }
};
// Parts of one rank less than the result's count as one slice of it.
template <Type type, int rank, int axis = 0>
struct Joining {
  static constexpr const char* name = "concat";
  template <Handle V>
  static constexpr Value lower(V first, Handle auto... rest) {
    Values parts{converted(first, type), converted(rest, type)...};
    for (Value& part : parts) {
      if (part.rank() == rank) continue;
      Values shape;
      for (int k = 0; k < rank; ++k) shape.push(k == axis ? integer(first.builder, 1) : part.extent(k - int(k > axis)));
      part = broadcast(V(part), shape, 1 << axis);
    }
    return concat(V(parts[0]), parts, axis);
  }
};

// The size that all these are, where one of them is fixed.
template <int... n>
constexpr int shared_size() {
  int size = dynamic;
  ((size = known_size(size, n)), ...);
  return size;
}

}  // namespace detail

template <detail::Operand X>
constexpr auto transpose(const X& x) {
  using namespace detail;
  using F = FormOf<X>;
  return record<Transposing, std::conditional_t<EigenForm<F>, Resized<F, F::cols, F::rows>, F>>(x);
}
constexpr auto adjoint(const detail::Operand auto& x) { return pullback::conj(pullback::transpose(x)); }

template <detail::Operand X>
constexpr auto reverse(const X& x) {
  return detail::record<detail::Reversing<detail::all_axes(detail::FormOf<X>::rank)>, detail::FormOf<X>>(x);
}

// Elements are read and placed column by column, or row by row with Eigen::RowMajor.
template <int Order = Eigen::ColMajor, detail::Operand X>
constexpr auto reshaped(const X& x) {
  using namespace detail;
  using To = Resized<FormOf<X>, size_product(FormOf<X>::rows, FormOf<X>::cols), 1>;
  static_assert(EigenForm<FormOf<X>>, "pullback: reshaped takes a matrix or a vector; write pb::reshape for a tensor.");
  return record<Reshaping<To, is_by_column<Order>()>, To>(x);
}
template <int Order = Eigen::ColMajor, detail::Operand X>
constexpr auto reshaped(const X& x, const detail::IntegerOperand auto& rows, const detail::IntegerOperand auto& cols) {
  using namespace detail;
  using To = Resized<FormOf<X>, dynamic, dynamic>;
  return record<Reshaping<To, is_by_column<Order>()>, To>(x, rows, cols);
}
// `Eigen::AutoSize` is the size that the other leaves.
template <int Order = Eigen::ColMajor, Traced X>
constexpr auto reshaped(const X& x, Eigen::AutoSize_t /*rows*/, const detail::IntegerOperand auto& cols) {
  using To = detail::Resized<detail::FormOf<X>, detail::dynamic, detail::dynamic>;
  return detail::record<detail::ReshapingBy<To, detail::is_by_column<Order>(), 1>, To>(x, cols);
}
template <int Order = Eigen::ColMajor, Traced X>
constexpr auto reshaped(const X& x, const detail::IntegerOperand auto& rows, Eigen::AutoSize_t /*cols*/) {
  using To = detail::Resized<detail::FormOf<X>, detail::dynamic, detail::dynamic>;
  return detail::record<detail::ReshapingBy<To, detail::is_by_column<Order>(), 0>, To>(x, rows);
}
template <int Rows, int Cols, int Order = Eigen::ColMajor, detail::Operand X>
constexpr auto reshaped(const X& x) {
  using namespace detail;
  static_assert(
      sizes_fit(size_product(FormOf<X>::rows, FormOf<X>::cols), Rows * Cols),
      "pullback: reshaped cannot change the number of elements; give sizes whose product is the operand's size.");
  using To = Resized<FormOf<X>, Rows, Cols>;
  return record<Reshaping<To, is_by_column<Order>()>, To>(x);
}

template <detail::Operand X>
constexpr auto replicate(const X& x, const detail::IntegerOperand auto& down,
                         const detail::IntegerOperand auto& across) {
  using namespace detail;
  using To = Resized<FormOf<X>, dynamic, dynamic>;
  return record<Replicating<FormOf<X>, To>, To>(x, down, across);
}
template <int Down, int Across, detail::Operand X>
constexpr auto replicate(const X& x) {
  using namespace detail;
  using To = Resized<FormOf<X>, size_product(FormOf<X>::rows, Down), size_product(FormOf<X>::cols, Across)>;
  return record<Replicating<FormOf<X>, To, Down, Across>, To>(x);
}

// Scalars give a column vector, and vectors the rows of a matrix. Higher ranks give a tensor with a new first axis.
template <detail::Operand First, detail::Operand... Rest>
constexpr auto stack(const First& first, const Rest&... rest) {
  using namespace detail;
  using F = FormOf<First>;
  static_assert(((FormOf<Rest>::rank == F::rank) && ...),
                "pullback: stack takes operands of one rank; write pb::concat to join a vector and a scalar.");
  constexpr Type type = operand_type<Domain::any, F, FormOf<Rest>...>();
  constexpr int count = 1 + sizeof...(Rest);
  if constexpr (F::rank >= 2 || F::kind == Kind::tensor) {
    return record<Stacking<type>, form::Tensor<type, F::rank + 1>>(first, rest...);
  } else {
    constexpr int length = F::rank == 0 ? 1 : shared_size<F::extents[0], FormOf<Rest>::extents[0]...>();
    static_assert(F::rank == 0 || (sizes_fit(FormOf<Rest>::extents[0], length) && ...),
                  "pullback: the operands' fixed sizes differ; stack vectors of one size.");
    using To = Retyped<Resized<F, count, length>, type>;
    using Recipe = std::conditional_t<F::rank == 1 && To::rank == 1, Joining<type, 1>, Stacking<type>>;
    return record<Recipe, To>(first, rest...);
  }
}

// Joins scalars and vectors into one vector, or matrices and row vectors one below the other.
template <detail::Operand First, detail::Operand... Rest>
constexpr auto concat(const First& first, const Rest&... rest) {
  using namespace detail;
  return []<class... F>(std::tuple<F...>* /*forms*/, const auto&... x) {
    constexpr Type type = operand_type<Domain::any, F...>();
    constexpr int rank = shared_size<(F::rank >= 2 ? F::rank : dynamic)..., 1>();
    constexpr Kind kind = ((F::kind == Kind::array) || ...) ? Kind::array : Kind::matrix;
    constexpr bool fixed = ((F::rank == 0 || (rank == 2 ? F::rows : F::extents[0]) != dynamic) && ...);
    constexpr int length = fixed ? (0 + ... + (F::rank == 0 ? 1 : rank == 2 ? F::rows : F::extents[0])) : dynamic;
    if constexpr (((F::kind == Kind::tensor) || ...)) {
      static_assert(((F::rank >= rank - 1) && ...),
                    "pullback: concat takes tensors of one rank; write pb::reshape first.");
      return record<Joining<type, rank>, form::Tensor<type, rank>>(x...);
    } else if constexpr (rank == 2) {
      constexpr int cols = shared_size<F::cols...>();
      static_assert(
          ((F::rank == 2 || RowForm<F>) && ...) && (sizes_fit(F::cols, cols) && ...),
          "pullback: concat puts matrices and row vectors one below the other; give them one number of columns.");
      return record<Joining<type, 2>, form::Dense<type, kind, length, cols>>(x...);
    } else {
      constexpr bool row = (RowForm<F> || ...) && ((F::rows == 1) && ...);
      return record<Joining<type, 1>, form::Dense<type, kind, row ? 1 : length, row ? length : 1>>(x...);
    }
  }(static_cast<std::tuple<FormOf<First>, FormOf<Rest>...>*>(nullptr), first, rest...);
}

namespace detail::form {

template <Kind kind, class F, Name Tree>
constexpr auto seen_as(const Expr<F, Tree>& x) {
  if constexpr (F::kind == kind || F::rank == 0) return x;
  else if constexpr (EigenForm<F>) return record<Identity, Dense<F::type, kind, F::rows, F::cols>>(x);
  else if constexpr (F::rank <= 2)
    return record<Identity, Dense<F::type, kind, dynamic, F::rank == 1 ? 1 : dynamic>>(x);
  else static_assert(refused<F>, "pullback: a tensor of rank 3 or more is no Eigen matrix; write pb::reshape first.");
}
constexpr auto array(const Traced auto& x) { return seen_as<Kind::array>(x); }
constexpr auto matrix(const Traced auto& x) { return seen_as<Kind::matrix>(x); }
template <class F, Name Tree>
constexpr auto eval(const Expr<F, Tree>& x) {
  if constexpr (Tree == unnamed) return Expr<F, Tree>(x.live_trace_(), x.value_().id);
  else return x;
}

template <class F, Name Tree>
constexpr auto size(const Expr<F, Tree>& x) {
  return record<SizeAlong<F, -1>, Literal<Type::i64>>(x);
}
template <class F, Name Tree>
constexpr auto rows(const Expr<F, Tree>& x) {
  return record<SizeAlong<F, 0>, Literal<Type::i64>>(x);
}
template <class F, Name Tree>
constexpr auto cols(const Expr<F, Tree>& x) {
  return record<SizeAlong<F, 1>, Literal<Type::i64>>(x);
}

}  // namespace detail::form
}  // namespace pullback
