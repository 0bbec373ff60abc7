// Reductions over strided arrays. A `Monoid` has `identity<T>()` and a `combine` for numbers and packs.
#pragma once

#include "pullback/kernels/math.hpp"
#include "pullback/kernels/strided.hpp"

namespace pullback::detail {

template <class Monoid, class V>
PULLBACK_INLINE constexpr ElementOf<V> combine_lanes(V v) {
  using T = ElementOf<V>;
  if constexpr (!Packed<V>) return v;
  else if constexpr (lanes<V> == 2) return T(Monoid::combine(T(v[0]), T(v[1])));
  else if constexpr (sizeof(V) == 16)
    return T(Monoid::combine(Monoid::combine(T(v[0]), T(v[1])), Monoid::combine(T(v[2]), T(v[3]))));
  else return combine_lanes<Monoid>(Monoid::combine(half_of<0>(v), half_of<1>(v)));
}

// The mask of the first `count` lanes.
template <Packed V>
PULLBACK_INLINE auto first_lanes(int count) {
  using M = MaskOf<V>;
  M position{};
#pragma GCC unroll 16
  for (int i = 0; i < lanes<V>; ++i) position[i] = i;
  return position < splat<M>(count);
}

template <class Monoid, class T>
PULLBACK_INLINE constexpr T reduce_run(T total, const T* x, Index count) {
  using V = Widest<T>;
  if constexpr (Packed<V>) {
    if (!std::is_constant_evaluated() && count > 3) {
      const V identity = splat<V>(Monoid::template identity<T>());
      V partial = identity;
      Index i = 0;
      if (count >= 8 * lanes<V>) {  // One running total would wait for itself.
        V totals[] = {identity, identity, identity, identity};
        for (; i + 4 * lanes<V> <= count; i += 4 * lanes<V>) {
#pragma GCC unroll 4
          for (int k = 0; k < 4; ++k) totals[k] = Monoid::combine(totals[k], load<V>(x + i + k * lanes<V>));
        }
        partial = Monoid::combine(Monoid::combine(totals[0], totals[1]), Monoid::combine(totals[2], totals[3]));
      }
      for (; i + lanes<V> <= count; i += lanes<V>) partial = Monoid::combine(partial, load<V>(x + i));
      if (const int left = int(count - i); left > 0)
        partial = Monoid::combine(partial, select(first_lanes<V>(left), load_first<V>(x + i, left), identity));
      return Monoid::combine(total, combine_lanes<Monoid>(partial));
    }
  }
  for (Index i = 0; i < count; ++i) total = T(Monoid::combine(total, x[i]));
  return total;
}

// Folds one block of values into `totals`, which has stride 0 along the axes that are reduced.
template <class Monoid, class T, int Rank>
[[gnu::noinline]] constexpr void reduce_block(const View<T, Rank>& totals, const Block<Rank>& block, const T* values) {
  const auto reduce_row = [values](T* first, Index stride, Index position, Index count) PULLBACK_INLINE_LAMBDA {
    if (stride == 0) {
      T total = *first;
#pragma GCC unroll 4
      for (Index i = 0; i < count; ++i) total = T(Monoid::combine(total, values[position + i]));
      *first = total;
    } else {
#pragma GCC unroll 4
      for (Index i = 0; i < count; ++i) first[i * stride] = T(Monoid::combine(first[i * stride], values[position + i]));
    }
  };
  if (visit_short_rows(totals, block, reduce_row)) return;
  for_each_run(totals, block, [values](T* first, Index stride, Index position, Index count) {
    if (stride == 0) *first = reduce_run<Monoid>(*first, values + position, count);
    else
      combine_run(first, stride, values + position, 1, count,
                  [](auto a, auto b) { return decltype(a)(Monoid::combine(a, b)); });
  });
}

template <Real T>
inline constexpr T least_safe_square = std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon();

// Whether a sum of squares is far enough from underflow and overflow for its root to be the norm.
template <Real T>
constexpr bool is_safe_square(T x) {
  return (int(x >= least_safe_square<T>) & int(x <= std::numeric_limits<T>::max())) != 0;
}

// Takes the roots of sums of squares, and tells whether all were safe.
template <Real T, int Rank>
[[gnu::noinline]] constexpr bool take_roots(const View<T, Rank>& roots, const View<T, Rank>& squares) {
  unsigned doubtful = 0;
  zip_runs(roots, squares, [&](T* to, Index to_stride, const T* from, Index stride, Index count) {
    for (Index i = 0; i < count; ++i) doubtful |= unsigned(!is_safe_square(from[i * stride]));
    combine_run(to, to_stride, from, stride, count, [](const auto& /*old*/, auto x) { return math::sqrt(x); });
  });
  return doubtful == 0;
}

// The slow way to norms, which never squares. `norms` has stride 0 along the axes that are reduced.
template <Real T, int Rank>
[[gnu::noinline, gnu::cold]] constexpr void add_to_norms(const View<T, Rank>& norms, const View<T, Rank>& x) {
  zip_runs(x, norms, [](const T* from, Index from_stride, T* to, Index to_stride, Index count) {
    for (Index i = 0; i < count; ++i)
      if (from[i * from_stride] != 0) to[i * to_stride] = math::hypot(to[i * to_stride], from[i * from_stride]);
  });
}

// Takes the slow way only for the norms whose squares are not safe, so that one zero row does not slow the others.
template <Real T, int Rank, int Kept>
[[gnu::noinline]] constexpr void mend_norms(const View<T, Kept>& norms, const View<T, Kept>& squares,
                                            const View<T, Rank>& x, std::int64_t reduced) {
  Index at[unsigned(Kept)]{};
  for (Index left = squares.size(); left > 0; --left) {
    Index offset = 0;
    for (int k = 0; k < Kept; ++k) offset += at[k] * squares.stride[k];
    if (!is_safe_square(squares.data[offset])) {
      View<T, Rank> part = x;
      T* norm = norms.data;
      for (int axis = 0, k = 0; axis < Rank; ++axis) {
        if ((reduced >> axis & 1) != 0) continue;
        part.data += x.size() == 0 ? 0 : at[k] * x.stride[axis], part.extent[axis] = 1;
        norm += at[k] * norms.stride[k], ++k;
      }
      *norm = 0;
      add_to_norms(repeated(*norm, part), part);
    }
    for (int k = Kept - 1; k >= 0 && ++at[k] == squares.extent[k]; --k) at[k] = 0;
  }
}

// y[0] = first and y[i + 1] = a[i] y[i] + b[i] along one axis, or the same from the far end. With `keep_zeros`, a
// y of zero stays zero against any factor.
template <class T, int Rank>
constexpr void recur(const View<T, Rank>& y, const View<T, Rank>& a, const View<T, Rank>& b, int axis, bool backward,
                     T first, bool keep_zeros) {
  const Index length = y.extent[axis];
  const Index lines = y.size() == 0 ? 0 : y.size() / length;
  for (Index line = 0; line < lines; ++line) {
    T* to = y.data;
    const T* factor = a.data;
    const T* term = b.data;
    Index rest = line;
    for (int k = Rank - 1; k >= 0; --k) {
      if (k == axis) continue;
      const Index i = rest % y.extent[k];
      rest /= y.extent[k];
      to += i * y.stride[k], factor += i * a.stride[k], term += i * b.stride[k];
    }
    using W = Doubled<T>;
    W state = first;
    for (Index step = 0; step < length; ++step) {
      const Index i = backward ? length - 1 - step : step;
      to[i * y.stride[axis]] = T(state);
      const W kept = keep_zeros && state == W(0) ? state : math::mul(W(factor[i * a.stride[axis]]), state);
      state = math::add(kept, W(term[i * b.stride[axis]]));
    }
  }
}

}  // namespace pullback::detail
