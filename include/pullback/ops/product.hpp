// Products of matrices and vectors, and diagonals.
//
// A product with a masked operand is guarded, which its attribute's lowest bit says. Its rule then is guarded too.
// Any other has the modes of its triangular factors in the attribute's high half, and skips what lies outside them.
#pragma once

#include "pullback/kernels/fixed_product.hpp"
#include "pullback/kernels/thin_product.hpp"
#include "pullback/kernels/triangular_product.hpp"
#include "pullback/ops/block.hpp"
#include "pullback/ops/operators.hpp"
#include "pullback/ops/reduction.hpp"

namespace pullback {
namespace detail {

template <class D>
constexpr Value add_product_step(Handle auto a, Value b, const Values& shape, Triangles modes, std::int64_t sizes = 0) {
  const bool guarded = a.masked || b.masked;
  const std::int64_t zeros = guarded ? 1 : std::int64_t(modes.left | modes.right << 4) << 32;
  return add_step<D>(a.builder, a.type(), {a, b}, shape, sizes | zeros).with_mask(guarded);
}
constexpr Triangles triangles_in(std::int64_t attribute) { return {int(attribute >> 32 & 15), int(attribute >> 36)}; }

// The mode of an operand that is a triangular view.
template <class T>
inline constexpr int mode_of = 0;

// The sizes of the product of `a` and `cols` columns, a byte each above the first, if they are constants and small
// enough to unroll the kernel. Otherwise 0.
constexpr std::int64_t fixed_sizes(Value a, Value cols) {
  std::int64_t code = 0;
  std::int64_t terms = 1;
  for (const Value n : {cols, a.extent(1), a.extent(0)}) {
    if (!n.is_constant() || n.attribute() < 1 || n.attribute() > small_size) return 0;
    code = (code | n.attribute()) << 8;
    terms *= n.attribute();
  }
  return terms <= 1000 ? code : 0;
}

// The same for a real product with two sizes of a few and one that is long, whose byte is 0.
constexpr std::int64_t thin_sizes(Value a, Value cols) {
  std::int64_t code = 0;
  int long_sizes = 0;
  for (const Value n : {cols, a.extent(1), a.extent(0)}) {
    const bool few = n.is_constant() && n.attribute() >= 1 && n.attribute() <= largest_thin_size;
    code = (code | (few ? n.attribute() : 0)) << 8;
    long_sizes += int(!few);
  }
  return long_sizes == 1 && (a.type() == Type::f32 || a.type() == Type::f64) ? code : 0;
}

// The product rule, for an op that is linear in each of two inputs.
template <class D>
struct Bilinear {
  static constexpr Value input(const Site& in, int k) { return in[k].with_mask((in.attribute & 1) != 0); }
  static constexpr auto push(const auto* tangents, auto /*y*/, const auto& in) {
    using V = std::remove_cvref_t<decltype(*tangents)>;
    const auto [left, right] = triangles_in(in.attribute);
    const V by_first = tangents[0] ? D::of(tangents[0], input(in, 1), {tangent_mode(left), right}) : V{};
    const V by_second = tangents[1] ? D::of(V(input(in, 0)), tangents[1], {left, tangent_mode(right)}) : V{};
    return V(sum_of_present(by_first, by_second));
  }
};

constexpr Value outer(Handle auto u, Value v) {
  const Values shape{u.extent(0), v.extent(0)};
  return broadcast(u, shape, 2) * broadcast(decltype(u)(v), shape, 1);
}

// As many rows as fit in the first-level cache, if that leaves the kernels runs that are long enough.
template <class T>
constexpr Index rows_per_block(const View<T, 2>& a) {
  constexpr Index cache = 32768 / sizeof(T);
  constexpr Index least = 8 * pack_bytes / sizeof(T);
  const Index rows = cache / (a.extent[1] + 1);
  if (a.stride[0] != 1) return rows < 24 ? 24 : rows - rows % 24;
  return rows < least ? 4096 : rows - rows % least;
}

struct VecMat;

// A x, which a fused loop asks for band by band.
struct MatVec : SourceOp<trait::costly | trait::has_push>, Bilinear<MatVec> {
  static constexpr const char* name = "matvec";
  static constexpr Index block_size(auto a, auto /*x*/) { return rows_per_block(a); }
  template <class T, class Context>
  static constexpr void block(Context& /*context*/, const Block<1>& block, T* y, View<T, 2> a, View<T, 1> x) {
    for (Index i = 0; i < block.count; ++i) y[i] = T{};
    add_band_product<Context::attribute == 1, triangles_in(Context::attribute).left>(y, band_of(a, block), x,
                                                                                     block.start);
  }
  template <Handle V>
  static constexpr Value of(V a, Value x, Triangles modes = {}) {
    if (is_small(a) && !modes.any()) return sum(a * broadcast(V(x), a.shape(), 1), 2);
    const V one = integer(a.builder, 1);
    if (fixed_sizes(a, one) == 0) return add_product_step<MatVec>(a, x, {a.extent(0)}, modes);
    return reshape_unchecked(V(matmul(a, reshape_unchecked(V(x), {a.extent(1), one}), modes)), {a.extent(0)});
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) {
    return Cotangents{{outer(g, input(in, 1)), vecmat(g, input(in, 0), Triangles{0, triangles_in(in.attribute).left})}};
  }
};

// A^T v, which takes v from a fused loop while the same band of A is in cache.
struct VecMat : SinkOp<trait::has_push>, Bilinear<VecMat> {
  static constexpr const char* name = "vecmat";
  static constexpr auto long_sums = LongSums::by_blocks;
  static constexpr Index longest_sum(auto& /*context*/, const Block<1>& block, auto /*y*/, auto /*a*/) {
    return block.count / 8;
  }
  template <class T>
  static constexpr void begin(auto& /*context*/, View<T, 1> y) {
    fill_array(y, T{});
  }
  template <class T, class Context>
  static constexpr void consume(Context& /*context*/, const Block<1>& block, View<T, 1> y, T* v, View<T, 2> a) {
    add_band_product<Context::attribute == 1, transposed_mode(triangles_in(Context::attribute).right)>(
        y.data, band_of(a, block).flipped(), View<T, 1>{v, {block.count}, {1}}, -block.start);
  }
  template <Handle V>
  static constexpr Value of(V v, Value a, Triangles modes = {}) {
    if (!is_small(a) || modes.any()) return add_product_step<VecMat>(v, a, {a.extent(1)}, modes);
    return sum(broadcast(v, a.shape(), 2) * V(a), 1);
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) {
    const Triangles modes{triangles_in(in.attribute).right, 0};
    return Cotangents{{matvec(decltype(g)(input(in, 1)), g, modes), outer(decltype(g)(input(in, 0)), g)}};
  }
};

struct MatMul : KernelOp<trait::costly | trait::has_push | trait::chooses_order>, Bilinear<MatMul> {
  static constexpr const char* name = "matmul";
  static constexpr bool any_order = true;
  PULLBACK_INLINE static constexpr Order order(const auto& a, const auto& b) {
    if (a.extent[0] <= small_size && a.extent[1] <= small_size && b.extent[1] <= small_size) return Order::row_major;
    return a.extent[0] <= largest_thin_size && a.extent[1] <= largest_thin_size ? b.order() : a.order();
  }
  template <class T, class Context>
  PULLBACK_INLINE static constexpr void run(Context& context, View<T, 2> y, View<T, 2> a, View<T, 2> b) {
    constexpr int code = int(Context::attribute & 0xffffffff);
    constexpr bool guarded = (code & 1) != 0;
    constexpr int rows = code >> 8 & 255;
    constexpr int depth = code >> 16 & 255;
    constexpr int cols = code >> 24;
    if constexpr (rows * depth * cols > 0) {
      multiply_fixed<guarded, rows, depth, cols>(y, a, b);
    } else {
      if constexpr (code > 1) multiply_thin<rows, depth, cols>(y, a, b);
      else multiply(y, a, b, context.scratchpad());
      if constexpr (guarded) let_zeros_win(y, a, b);
    }
    if constexpr (constexpr Triangles modes = triangles_in(Context::attribute); modes.any())
      mend_product(modes, y, a, b);
  }
  template <Handle V>
  static constexpr Value of(V a, Value b, Triangles modes = {}) {
    const Values shape{a.extent(0), b.extent(1)};
    if (!is_small(a) || !is_small(b) || unrolled_size(shape) == 0) {
      const std::int64_t sizes = fixed_sizes(a, shape[1]);
      return add_product_step<MatMul>(a, b, shape, modes, sizes != 0 ? sizes : thin_sizes(a, shape[1]));
    }
    const int depth = int(a.extent(1).attribute());
    const int cols = int(shape[1].attribute());
    Values all(unrolled_size(shape));
    for (int n = 0; n < all.size(); ++n) {
      for (int k = 0; k < depth; ++k) {
        if (!in_triangle(modes.left, n / cols, k) || !in_triangle(modes.right, k, n % cols)) continue;
        const V term = element(a, n / cols * depth + k) * element(V(b), k * cols + n % cols);
        all[n] = all[n] ? V(all[n]) + term : term;
      }
      if (!all[n]) all[n] = constant(a, 0);
    }
    return from_elements(a, all, shape);
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) {
    using V = decltype(g);
    const auto [left, right] = triangles_in(in.attribute);
    return Cotangents{{of(g, transposed(V(input(in, 1))), {0, transposed_mode(right)}),
                       of(V(transposed(V(input(in, 0)))), g, {transposed_mode(left), 0})}};
  }
};

constexpr Value diagonal_matrix(Handle auto d) { return put<Diagonal>(d, zeros(d, {d.extent(0), d.extent(0)}), {}); }
// The diagonal of a matrix made by `diagonal_matrix`, and absent for any other.
constexpr Value diagonal_behind(Handle auto a) {
  return a.template is<Put<Diagonal>>() && is_zeros(a.input(1)) && a.extent(0) == a.extent(1) ? a.input(0) : Value{};
}

// On values whose inner sizes are known to agree.
constexpr Value matvec(Handle auto a, Value x, Triangles modes = {}) { return MatVec::of(a, x, modes); }
constexpr Value vecmat(Handle auto v, Value a, Triangles modes = {}) { return VecMat::of(v, a, modes); }
constexpr Value matmul(Handle auto a, Value b, Triangles modes = {}) { return MatMul::of(a, b, modes); }

template <class A, class B, class To, int left_mode, int right_mode>
struct Multiplying {
  static constexpr const char* name = "product";
  static constexpr bool plain_vectors = (A::rank == 2 || left_mode == 0) && (B::rank == 2 || right_mode == 0);

  template <Handle V>
  static constexpr Value promoted(V x) {
    const V d = diagonal_behind(x);
    return d && d.type() != To::type ? diagonal_matrix(V(converted(d, To::type))) : converted(x, To::type);
  }

  template <Handle V>
  static constexpr Value lower(V a, V b) {
    a = promoted(a), b = promoted(b);
    if constexpr (plain_vectors && A::rows == 1 && B::cols == 1) {
      return fill(V(sum(a * V(conform(b, a.shape())), 1)), {integer(a.builder, 1)});
    } else if constexpr (plain_vectors && A::rank == 2 && B::cols == 1) {
      b = conform(b, {a.extent(1)});
      const V d = diagonal_behind(a);
      return d ? d * b : matvec(a, b, {left_mode, 0});
    } else if constexpr (plain_vectors && A::rows == 1 && B::rank == 2) {
      b = conform(b, {a.extent(0), b.extent(1)});
      const V d = diagonal_behind(b);
      return d ? a * d : matvec(V(transposed(b)), a, {transposed_mode(right_mode), 0});
    } else if constexpr (plain_vectors && A::cols == 1 && B::rows == 1) {
      return To::rank == 2 ? outer(a, b) : A::rows == 1 ? element(a, 0) * b : a * element(b, 0);
    } else {
      const V left = as_matrix<A>(a);
      V right = as_matrix<B>(b);
      right = conform(right, {left.extent(1), right.extent(1)});
      if (const V d = diagonal_behind(left)) return from_matrix<To>(broadcast(d, right.shape(), 2) * right);
      if (const V d = diagonal_behind(right)) return from_matrix<To>(left * broadcast(d, left.shape(), 1));
      return from_matrix<To>(V(matmul(left, right, {left_mode, right_mode})));
    }
  }
};

template <Type type>
struct Dotting {
  static constexpr const char* name = "dot";
  template <Handle V>
  static constexpr Value lower(V a, V b) {
    return sum(conj(V(converted(a, type))) * conform(V(converted(b, type)), a.shape()), 1);
  }
};

template <Type type>
struct Crossing {
  static constexpr const char* name = "cross";
  template <Handle V>
  static constexpr Value lower(V a, V b) {
    const Values shape{integer(a.builder, 3)};
    a = conform(V(converted(a, type)), shape, 0), b = conform(V(converted(b, type)), shape, 1);
    const auto term = [&](int i, int j) { return conj(element(a, i) * element(b, j) - element(a, j) * element(b, i)); };
    return from_elements(a, {term(1, 2), term(2, 0), term(0, 1)}, shape);
  }
};

template <class From, int offset = 0>
struct DiagonalOf : ViewRecipe {
  static constexpr const char* name = "diagonal";
  template <Handle V>
  static constexpr Value lower(V x, Handle auto... given) {
    V m = as_matrix<From>(x);
    if constexpr (offset != 0 || sizeof...(given) > 0) {
      const V zero = integer(x.builder, 0);
      const V k = Values{converted(given, Type::i64)..., integer(x.builder, offset)}[0];
      const V row = where(less(k, zero), -k, zero);
      const V col = where(less(k, zero), zero, k);
      m = slice(m, {row, col}, {V(m.extent(0)) - row, V(m.extent(1)) - col});
    }
    const V rows = m.extent(0);
    const V cols = m.extent(1);
    return take<Diagonal>(m, {}, {where(less(rows, cols), rows, cols)});
  }
};

}  // namespace detail

template <class A, class B>
  requires detail::OperatorOperands<A, B> && detail::MatrixProduct<A, B>
constexpr auto operator*(const A& a, const B& b) {
  using namespace detail;
  using L = FormOf<A>;
  using R = FormOf<B>;
  demand<sizes_fit(L::cols, R::rows) && (L::cols != 1 || R::cols != 1 || L::rows == 1 || R::rows == 1),
         Mistake::product_sizes, L, R>();
  using To = form::Dense<operand_type<Domain::numbers, L, R>(), Kind::matrix, L::rows, R::cols>;
  return record<Multiplying<L, R, To, mode_of<A>, mode_of<B>>, To>(a, b);
}

// Conjugates a, as Eigen does.
template <detail::Operand A, detail::Operand B>
constexpr auto dot(const A& a, const B& b) {
  using namespace detail;
  constexpr bool fit =
      VectorForm<FormOf<A>> && VectorForm<FormOf<B>> && sizes_fit(FormOf<A>::extents[0], FormOf<B>::extents[0]);
  constexpr Type type = operand_type<Domain::numbers, FormOf<A>, FormOf<B>>();
  if constexpr (demand<fit, Mistake::dot_sizes, FormOf<A>, FormOf<B>>())
    return record<Dotting<type>, form::Scalar<type>>(a, b);
  else return pullback::sum(a);
}

template <detail::Operand A, detail::Operand B>
constexpr auto cross(const A& a, const B& b) {
  using namespace detail;
  static_assert(VectorForm<FormOf<A>> && VectorForm<FormOf<B>> && sizes_fit(FormOf<A>::extents[0], 3) &&
                    sizes_fit(FormOf<B>::extents[0], 3),
                "pullback: cross takes two vectors of size 3; write pb::head<3>(x).");
  constexpr Type type = operand_type<Domain::numbers, FormOf<A>, FormOf<B>>();
  return record<Crossing<type>, Retyped<VectorLike<FormOf<A>, 3>, type>>(a, b);
}

// A positive offset lies above the main diagonal.
template <int Offset = 0, detail::Operand X>
  requires detail::EigenForm<detail::FormOf<X>>
constexpr auto diagonal(const X& x) {
  using namespace detail;
  using F = FormOf<X>;
  constexpr int rows = F::rows + (Offset < 0 ? Offset : 0);
  constexpr int cols = F::cols - (Offset > 0 ? Offset : 0);
  constexpr bool fixed = F::rows != dynamic && F::cols != dynamic && rows >= 0 && cols >= 0;
  return record<DiagonalOf<F, Offset>, Resized<F, !fixed ? dynamic : rows < cols ? rows : cols, 1>>(x);
}
template <detail::Operand X>
  requires detail::EigenForm<detail::FormOf<X>>
constexpr auto diagonal(const X& x, const detail::IntegerOperand auto& offset) {
  using namespace detail;
  return record<DiagonalOf<FormOf<X>>, Resized<FormOf<X>, dynamic, 1>>(x, offset);
}
constexpr auto trace(const detail::Operand auto& x) { return pullback::sum(pullback::diagonal(x)); }

}  // namespace pullback
