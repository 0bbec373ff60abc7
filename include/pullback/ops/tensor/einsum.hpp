// Einstein's summation. The string is checked at compile time, and becomes views, sums and matrix products, which bring
// their own rules. Operands are joined from left to right.
#pragma once

#include "pullback/ops/linalg/matmul.hpp"
#include "pullback/ops/tensor/axes.hpp"

namespace pullback {
namespace detail {

// A letter for each axis of an array.
struct Subscripts {
  char letter[max_rank]{};
  int size = 0;

  constexpr int find(char c, int from = 0) const {
    while (from < size && letter[from] != c) ++from;
    return from < size ? from : -1;
  }
  constexpr bool has(char c) const { return find(c) >= 0; }
  // Beyond the highest rank, letters are only counted.
  constexpr void push(char c) { letter[size < max_rank ? size : 0] = c, ++size; }
  constexpr Subscripts operator+(const Subscripts& more) const {
    Subscripts all = *this;
    for (int k = 0; k < more.size; ++k) all.push(more.letter[k]);
    return all;
  }
  constexpr Subscripts those(const auto& test) const {
    Subscripts some;
    for (int k = 0; k < size; ++k)
      if (test(letter[k]) && !some.has(letter[k])) some.push(letter[k]);
    return some;
  }
};

template <std::size_t N>
struct Equation {
  Subscripts operand[N];
  Subscripts result;
  int count = 1;
  bool is_readable = true;

  // NOLINTNEXTLINE(google-explicit-constructor): made from a template argument.
  constexpr Equation(const char (&text)[N]) {
    bool has_arrow = false;
    int uses[128]{};
    for (std::size_t i = 0; i + 1 < N; ++i) {
      const char c = text[i];
      if ((c | 32) >= 'a' && (c | 32) <= 'z') (has_arrow ? result : operand[count - 1]).push(c), ++uses[int(c)];
      else if (c == ',' && !has_arrow) ++count;
      else if (c == '-' && text[i + 1] == '>' && !has_arrow) has_arrow = true, ++i;
      else if (c != ' ') is_readable = false;
    }
    for (char c = 'A'; c <= 'z' && !has_arrow; ++c)
      if (uses[int(c)] == 1) result.push(c);
  }

  constexpr bool is_among(char c, int first, int last) const {
    for (int k = first; k < last; ++k)
      if (operand[k].has(c)) return true;
    return false;
  }
  // Whether the result, or an operand from `first` on, has this letter.
  constexpr bool is_needed(char c, int first) const { return result.has(c) || is_among(c, first, count); }
  constexpr bool fits_ranks() const {
    bool fits = result.size <= max_rank;
    for (int k = 1; k <= count && fits; ++k) {
      int rank = 0;
      for (char c = 'A'; c <= 'z' && operand[k - 1].size <= max_rank; ++c) rank += is_among(c, 0, k) && is_needed(c, k);
      fits = rank <= max_rank;
    }
    return fits;
  }
  constexpr bool has_sound_result() const {
    return result.those([this](char c) { return is_among(c, 0, count); }).size == result.size;
  }
};

// An array and its subscripts.
template <Handle V>
struct EinsumTerm {
  V x;
  Subscripts at;

  constexpr Values extents(const Subscripts& some) const {
    Values shape;
    for (int k = 0; k < some.size; ++k) shape.push(x.extent(at.find(some.letter[k])));
    return shape;
  }
  constexpr V size(const Subscripts& some) const {
    V n = integer(x.builder, 1);
    for (const Value& extent : extents(some)) n = n * V(extent);
    return n;
  }
  constexpr V ordered(const Subscripts& order) const {
    std::int64_t digits = 0;
    for (int k = 0; k < order.size; ++k) digits |= std::int64_t(at.find(order.letter[k])) << 4 * k;
    return permute(x, digits);
  }

  // Each repeated letter becomes one axis, along the diagonal.
  constexpr void take_diagonals() {
    for (int i = 0; i < at.size; ++i) {
      const int j = at.find(at.letter[i], i + 1);
      if (j < 0) continue;
      Subscripts rest;
      std::int64_t digits = 0;
      for (int k = 0; k < at.size; ++k)
        if (k != i && k != j) digits |= std::int64_t(k) << 4 * rest.size, rest.push(at.letter[k]);
      x = permute(x, digits | std::int64_t(i | j << 4) << 4 * rest.size);
      x = take<Diagonal>(x, {}, shape_without(x, 1 << (x.rank() - 1)));
      rest.push(at.letter[i]);
      at = rest, i = -1;
    }
  }

  constexpr void sum_all_but(const auto& is_kept) {
    std::int64_t axes = 0;
    for (int k = 0; k < at.size; ++k) axes |= std::int64_t(!is_kept(at.letter[k])) << k;
    x = sum(x, axes), at = at.those(is_kept);
  }

  // With the letters `all`, some of which it lacks.
  constexpr V spread_over(const Subscripts& all, const Values& shape) const {
    std::int64_t added = 0;
    for (int k = 0; k < all.size; ++k) added |= std::int64_t(!at.has(all.letter[k])) << k;
    return broadcast(ordered(all.those([this](char c) { return at.has(c); })), shape, added);
  }

  // The product with b, summed over the shared letters that are not kept.
  constexpr EinsumTerm times(const EinsumTerm& b, const auto& is_kept) const {
    const Subscripts batch = at.those([&](char c) { return b.at.has(c) && is_kept(c); });
    const Subscripts inner = at.those([&](char c) { return b.at.has(c) && !is_kept(c); });
    const Subscripts rows = at.those([&](char c) { return !b.at.has(c); });
    const Subscripts columns = b.at.those([&](char c) { return !at.has(c); });
    if (inner.size == 0 || rows.size + columns.size == 0) {
      Values shape = x.shape();
      shape.append(b.extents(columns));
      const Subscripts all = at + columns;
      EinsumTerm product{spread_over(all, shape) * b.spread_over(all, shape), all};
      product.sum_all_but(is_kept);
      return product;
    }
    if (rows.size == 0 && batch.size == 0) return b.times(*this, is_kept);

    const Values stack = extents(batch);
    const V left = reshape_unchecked(ordered(batch + rows + inner), with_matrix(stack, size(rows), size(inner)));
    const V right = b.ordered(batch + inner + columns);
    V product;
    if (batch.size == 0 && columns.size == 0) {
      product = matvec(left, reshape_unchecked(right, {size(inner)}));
    } else {
      const V matrices = reshape_unchecked(right, with_matrix(stack, size(inner), b.size(columns)));
      product = batch.size == 0 ? matmul(left, matrices) : batch_product(left, matrices, stack);
    }
    Values shape = extents(batch + rows);
    shape.append(b.extents(columns));
    return {reshape_unchecked(product, shape), batch + rows + columns};
  }
};

template <Equation equation, Type type>
struct Einsum {
  static constexpr const char* name = "einsum";
  template <Handle V>
  static constexpr Value lower(V first, Handle auto... rest) {
    const Values operands{first, rest...};
    Value extents[128];
    EinsumTerm<V> all;
    for (int k = 0; k < operands.size(); ++k) {
      EinsumTerm<V> next{converted(V(operands[k]), type), equation.operand[k]};
      Values shape;
      for (int axis = 0; axis < next.at.size; ++axis) {
        Value& known = extents[int(next.at.letter[axis])];
        if (!known) known = next.x.extent(axis);
        shape.push(known);
      }
      next.x = conform(next.x, shape, k);
      next.take_diagonals();
      const auto is_needed = [k](char c) { return equation.is_needed(c, k + 1); };
      next.sum_all_but([&](char c) { return is_needed(c) || all.at.has(c); });
      all = k == 0 ? next : all.times(next, is_needed);
    }
    return all.ordered(equation.result);
  }
};

// The size that the operands' types fix for the result's axis.
template <Equation equation, class... F>
constexpr int einsum_extent(int axis) {
  int size = axis < equation.result.size ? dynamic : 1;
  const auto visit = [&](const Subscripts& at, const int* extents) {
    if (const int own = at.find(equation.result.letter[axis]); own >= 0) size = known_size(size, extents[own]);
  };
  int k = 0;
  (visit(equation.operand[k++], F::extents), ...);
  return size;
}

// Eigen's types give a matrix or a column vector wherever the rank allows.
template <Equation equation, Type type, class... F>
constexpr auto einsum_form() {
  constexpr int rank = equation.result.size;
  if constexpr (rank == 0) return form::Scalar<type>{};
  else if constexpr (rank > 2 || ((F::kind == Kind::tensor) || ...)) return form::Tensor<type, rank>{};
  else return form::Dense<type, Kind::matrix, einsum_extent<equation, F...>(0), einsum_extent<equation, F...>(1)>{};
}

}  // namespace detail

// As in NumPy: `einsum<"bij,bjk->bik">(a, b)`. Without an arrow, the result has the letters that appear once, in order.
template <detail::Equation equation, detail::Operand... X>
constexpr auto einsum(const X&... x) {
  using namespace detail;
  constexpr bool has_ranks = [] {
    int k = 0;
    return equation.count == sizeof...(X) && ((equation.operand[k++].size == FormOf<X>::rank) && ...);
  }();
  if constexpr (!equation.is_readable) {
    static_assert(refused<X...>, "pullback: einsum's string has letters, commas and one arrow; write \"ij,jk->ik\".");
  } else if constexpr (!has_ranks) {
    static_assert(refused<X...>, "pullback: einsum's string must have one letter for each axis of each operand.");
  } else if constexpr (!equation.fits_ranks()) {
    static_assert(refused<X...>, "pullback: a product in this einsum would pass rank 8; reorder or reshape operands.");
  } else if constexpr (!equation.has_sound_result()) {
    static_assert(refused<X...>, "pullback: each letter of einsum's result must appear there once, and in an operand.");
  } else {
    constexpr Type type = operand_type<Domain::floating, FormOf<X>...>();
    return record<Einsum<equation, type>, decltype(einsum_form<equation, type, FormOf<X>...>())>(x...);
  }
}

}  // namespace pullback
