// What the linear algebra ops share: shapes of batches, flags, triangles and LU factors.
#pragma once

#include "pullback/kernels/linalg/arrays.hpp"
#include "pullback/ops/product.hpp"

namespace pullback::detail {

// An attribute holds these flags, and in its lowest bits the order if that is fixed and small.
namespace matrix_flag {
inline constexpr std::int64_t order = 7;
inline constexpr std::int64_t guarded = 1 << 3;  // Zeros win against infinities and NaNs.
inline constexpr std::int64_t negated = 1 << 4;
inline constexpr std::int64_t unit = 1 << 5;  // The diagonal is taken as ones.
}  // namespace matrix_flag

template <class Context>
inline constexpr int fixed_order =
    (Context::attribute & matrix_flag::order) == 0 ? dynamic : int(Context::attribute & matrix_flag::order);
template <class Context>
constexpr bool has_flag(std::int64_t flag) {
  return (Context::attribute & flag) != 0;
}

constexpr Value rows_of(Value a) { return a.extent(a.rank() - 2); }
constexpr Value columns_of(Value a) { return a.extent(a.rank() - 1); }
constexpr Values batch_of(Value a) { return shape_without(a, std::int64_t(3) << (a.rank() - 2)); }
constexpr std::int64_t order_bits(Value a) {
  const Value n = columns_of(a);
  return n.is_constant() && linalg::is_unrolled(n.attribute()) ? n.attribute() : 0;
}

constexpr Values with_matrix(Values batch, Value rows, Value columns) {
  batch.push(rows);
  batch.push(columns);
  return batch;
}

template <Handle V>
constexpr Values joint_batch(V a, Value b) {
  const int axes = (a.rank() > b.rank() ? a.rank() : b.rank()) - 2;
  Values batch;
  for (int axis = 0; axis < axes; ++axis) {
    V n = integer(a.builder, 1);
    for (const Value x : {Value(a), b})
      if (const int own = axis - axes + x.rank() - 2; own >= 0) n = joint_size(n, x.extent(own), axis);
    batch.push(n);
  }
  return batch;
}

// One number per matrix, spread over the matrices of a.
constexpr Value over_matrices(Handle auto numbers, Value a) {
  return broadcast(numbers, a.shape(), std::int64_t(3) << (a.rank() - 2));
}

// An operand as matrices of that type.
template <class Form>
constexpr Value matrices(Handle auto x, Type type) {
  x = converted(x, type);
  if constexpr (Form::kind == Kind::tensor || Form::rank == 2) return x;
  else if constexpr (RowForm<Form>) return reshape_unchecked(x, {integer(x.builder, 1), x.extent(0)});
  else return reshape_unchecked(x, {x.extent(0), integer(x.builder, 1)});
}

// The same, checked to be square.
template <class Form, Handle V>
constexpr Value square_matrices(V x, Type type) {
  const V a = matrices<Form>(x, type);
  return conform(a, with_matrix(batch_of(a), rows_of(a), rows_of(a)), 0);
}

// Matrices at the rank that their form has.
template <class Form>
constexpr Value in_form(Handle auto x) {
  if constexpr (Form::kind == Kind::tensor || Form::rank == 2) return x;
  else return reshape_unchecked(x, {x.extent(RowForm<Form> ? 1 : 0)});
}

// The element type in which matrices are factored. Also refuses what cannot be a square matrix.
template <class A, class... More>
constexpr Type factored_type() {
  static_assert(EigenForm<A> || A::rank >= 2,
                "pullback: this op takes a square matrix, or a tensor whose last two axes are one.");
  demand<!EigenForm<A> || sizes_fit(A::rows, A::cols), Mistake::not_square, A>();
  return operand_type<Domain::floating, A, More...>();
}

// A matrix result like the square operand A, and one number for each of its matrices.
template <class A, Type type>
using SquareForm =
    std::conditional_t<A::kind == Kind::tensor, form::Tensor<type, A::rank>,
                       form::Dense<type, Kind::matrix, known_size(A::rows, A::cols), known_size(A::rows, A::cols)>>;
template <class A, Type type>
using PerMatrixForm = std::conditional_t<(A::rank > 2), form::Tensor<type, A::rank - 2>, form::Scalar<type>>;

// Flags such as `adjoint` are values, so that they may be known only at run time.
constexpr Value flag(Value any, bool set) { return constant_bits(any.builder, Type::boolean, set); }
constexpr Value opposite(Handle auto set) { return set.is_constant() ? flag(set, set.equals(0)) : map<Not>(set); }

template <class... Flag>
concept MatrixFlags = ((Operand<Flag> && FormOf<Flag>::type == Type::boolean && FormOf<Flag>::rank == 0) && ...);

struct TransposeIf : ViewOp<trait::linear> {
  static constexpr const char* name = "transpose_if";
  static constexpr auto view(auto& /*context*/, auto /*y*/, auto x, auto set) {
    return *as_view(set).data ? linalg::transposed(x) : x;
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) { return transposed_if(g, in[1], in[0].shape()); }
};

template <Handle V>
constexpr Value transposed_if(V x, Value set, const Values& shape) {
  if (set.is_constant()) return set.equals(0) ? x : transposed(x);
  return add_step<TransposeIf>(x.builder, x.type(), {x, set}, shape).with_mask(x.masked);
}
template <Handle V>
constexpr Value chosen(V set, Value if_set, Value otherwise) {
  if (set.is_constant() || if_set == otherwise) return set.equals(0) ? otherwise : if_set;
  return where(set, if_set, otherwise).with_mask(if_set.masked && otherwise.masked);
}
template <Handle V>
constexpr Value conjugated_if(V x, V set) {
  return chosen(set, conj(x), x);
}
template <Handle V>
constexpr Value adjoint_if(V x, V set) {
  const Values shape =
      with_matrix(batch_of(x), chosen(set, columns_of(x), rows_of(x)), chosen(set, rows_of(x), columns_of(x)));
  return transposed_if(V(conjugated_if(x, set)), set, shape);
}

// A triangle or a Hermitian part, which the attribute describes.
struct FoldMatrix : KernelOp<trait::linear | trait::masks> {
  static constexpr const char* name = "fold_matrix";
  template <class Context, class T, int Rank>
  static constexpr void run(Context& /*context*/, View<T, Rank> y, View<T, Rank> x) {
    linalg::for_all_stacks([](const auto&... s) { linalg::fold<Context::attribute, (Rank > 2)>(s...); }, y, x);
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) {
    return fold_matrix(g, linalg::Folding::decoded(in.attribute).adjoint());
  }
};

template <Handle V>
constexpr Value fold_matrix(V x, const linalg::Folding& folding) {
  if (!is_small(x))
    return add_step<FoldMatrix>(x.builder, x.type(), {x}, x.shape(), folding.code()).with_mask(x.masked);
  const int columns = int(x.extent(1).attribute());
  Values all(unrolled_size(x.shape()));
  for (int e = 0; e < all.size(); ++e) {
    const int i = e / columns;
    const int j = e % columns;
    const int side = i > j ? 0 : i == j ? 1 : 2;
    V sum = folding.own[side] != 0 ? V(element(x, e)) * (folding.own[side] / 2.0) : Value{};
    if (folding.mirrored[side] != 0) {
      const V mirrored = V(conj(V(element(x, j * columns + i)))) * (folding.mirrored[side] / 2.0);
      sum = sum ? sum + mirrored : mirrored;
    }
    all[e] = sum ? sum : constant(x, 0);
  }
  return from_elements(x, all, x.shape());
}

// An extent of the stored factors: their rows if the attribute is 0 or 1, for "batched"; else the length of a row of
// elements of that many bytes.
struct FactorSize : KernelOp<trait::has_rewrite | trait::no_derivative> {
  static constexpr const char* name = "factor_size";
  static constexpr Index of(Index n, std::int64_t code) {
    return code < 2 ? linalg::factor_rows(n, code == 1) : linalg::factor_length(n, code);
  }
  static constexpr void run(auto& context, Index& y, Index n) { y = of(n, context.attribute); }
  static constexpr Value rewrite(Value y) {
    return y.input(0).is_constant() ? integer(y.builder, of(y.input(0).attribute(), y.attribute())) : Value{};
  }
};

// The factors have no rule. Each op that reads them also names the matrix, gives that its whole cotangent, and hands
// the same factors on to the ops of its own rule. As equal steps are one step, a matrix is factored once.
struct LuFactors : KernelOp<trait::costly | trait::no_derivative> {
  static constexpr const char* name = "lu";
  static constexpr void run(auto& context, auto factors, auto a) { linalg::factor_all(context, factors, a); }
};

// A matrix of small fixed order needs none, and stands in for them.
constexpr Value lu_factors(Handle auto a) {
  if (order_bits(a) != 0) return a;
  // The extent as a's own step names it, which no later check changes.
  const Value n{a.builder, a.builder->extent(a.id, a.rank() - 1)};
  const auto size = [&](std::int64_t code) { return add_step<FactorSize>(a.builder, Type::i64, {n}, {}, code); };
  return add_step<LuFactors>(a.builder, a.type(), {a},
                             with_matrix(batch_of(a), size(a.rank() > 2), size(bytes_of(a.type()))));
}

// Whether a is another value's transpose, whose factors then serve both.
constexpr bool is_transpose(Handle auto a) { return a.template is<Permute>() && transposed(a) == a.input(0); }

}  // namespace pullback::detail
