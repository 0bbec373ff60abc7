// LU factorisation with partial pivoting, P S A = L U, and solves with its factors.
//
// The factors of an n by n matrix are n + 2 padded rows: L and U, then the row that each step swapped in, then S. S is
// the identity unless the rows differ so much in size that a multiplier could underflow; it then holds powers of two.
// A zero pivot is no error here, because determinants accept one.
#pragma once

#include "pullback/kernels/linalg/triangular.hpp"

namespace pullback::detail::linalg {

template <class T>
struct Factors {
  Matrix<T> lu;

  // `storage` has n + 2 rows, unless n is 0.
  constexpr Factors(const Matrix<T>& storage, Index n) : lu{storage.data, {n, n}, {storage.stride[0], 1}} {}

  constexpr Index order() const { return lu.extent[0]; }
  constexpr Index swapped(Index i) const { return Index(real_part(lu(order(), i))); }
  constexpr void set_swapped(Index i, Index row) const { lu(order(), i) = T(RealPart<T>(row)); }
  constexpr T& scale(Index i) const { return lu(order() + 1, i); }
  constexpr Triangle<T> lower() const { return {lu, true, Diagonal::unit}; }
  constexpr Triangle<T> upper() const { return {lu, false, Diagonal::stored}; }
};

template <class T>
[[gnu::noinline]] constexpr void swap_rows(const Matrix<T>& a, Index i, Index p) {
  for (Index j = 0; j < a.extent[1] && i != p; ++j) std::swap(a(i, j), a(p, j));
}

template <class T>
[[gnu::noinline, gnu::cold]] constexpr void scale_row(const Matrix<T>& a, Index i, T power_of_two) {
  for (Index j = 0; j < a.extent[1]; ++j) a(i, j) *= real_part(power_of_two);
}

// Chooses and applies S, given the size of each row in S's place. Rows meet in the middle of their range, which leaves
// the most room for columns that differ in size too.
template <class T>
[[gnu::noinline]] constexpr void balance_rows(const Factors<T>& f) {
  const Index n = f.order();
  bool extreme = false;
  for (Index i = 0; i < n; ++i) extreme = extreme || !is_moderate(f.scale(i));
  if (!extreme) {
    for (Index i = 0; i < n; ++i) f.scale(i) = T(1);
    return;
  }
  constexpr int limit = max_exponent<T> - 16;
  const auto clamped = [](int e) { return e < -limit ? -limit : e > limit ? limit : e; };
  const auto exponent = [&](Index i) { return is_finite(f.scale(i)) ? exponent_of(f.scale(i)) : max_exponent<T>; };
  int low = exponent(0);
  int high = low;
  for (Index i = 1; i < n; ++i)
    low = exponent(i) < low ? exponent(i) : low, high = exponent(i) > high ? exponent(i) : high;
  const int level = clamped((low + high) / 2) / 8 * 7;
  for (Index i = 0; i < n; ++i) scale_row(f.lu, i, f.scale(i) = shifted(T(1), clamped(level - exponent(i))));
}

// The largest of x[first], ..., x[end - 1]. A NaN wins, so that it cannot pass for a zero pivot.
template <class T>
constexpr Index largest(const T* x, Index stride, Index first, Index end) {
  Index best = first;
  auto top = magnitude(x[first * stride]);
  for (Index i = first + 1; i < end; ++i) {
    const auto size = magnitude(x[i * stride]);
    if (size != size) return i;
    best = size > top ? i : best;
    top = size > top ? size : top;
  }
  return best;
}

template <class T>
[[gnu::noinline]] constexpr void factor_plain(const Factors<T>& f, const Matrix<T>& a) {
  const Index n = f.order();
  const Matrix<T>& lu = f.lu;
  copy_matrix(lu, a);
  for (Index i = 0; i < n; ++i) f.scale(i) = lu(i, largest(&lu(i, 0), 1, 0, n));
  balance_rows(f);
  for (Index j = 0; j < n; ++j) {
    f.set_swapped(j, largest(&lu(0, j), lu.stride[0], j, n));
    swap_rows(lu, j, f.swapped(j));
    for (Index i = j + 1; i < n; ++i) {
      if (lu(j, j) != T(0)) lu(i, j) = quotient(lu(i, j), lu(j, j));
      for (Index k = j + 1; k < n; ++k) lu(i, k) = minus_times(lu(i, k), lu(i, j), lu(j, k));
    }
  }
}

// A panel's columns are eliminated in a transposed copy, where each lies side by side.
template <class T>
constexpr Index factor_scratch(Index n) {
  return panel_width<T> * padded(n, sizeof(T));
}

template <class T>
PULLBACK_INLINE void swap_strips(const Matrix<T>& a, Index i, Index p) {
  for (Index k = 0; k < a.extent[1] && p != i; k += strip_width<T>) {
    const Strip<T> displaced = load_strip(&a(i, k));
    store_strip(&a(i, k), load_strip(&a(p, k)));
    store_strip(&a(p, k), displaced);
  }
}

// `largest` for a padded column that is zero before `first`.
template <class T>
PULLBACK_INLINE Index largest_in_panel(const T* column, Index first, Index end) {
  if constexpr (Real<T>) {
    Strip<T> sizes{};
    const Index start = first - first % strip_width<T>;
    for (Index i = start; i < end; i += strip_width<T>)
      sizes = math::at_least(math::abs(load_strip(column + i)), sizes);
    const T best = lane_max(sizes);
    for (Index i = start; i < end && best > 0; i += strip_width<T>) {
      if (!any(math::abs(load_strip(column + i)) == best)) continue;
      while (math::abs(column[i]) != best) ++i;
      return i;
    }
  }
  return largest(column, 1, first, end);
}

// Eliminates `width` columns from `first` on. A finished row goes back to the matrix and leaves zeros in the panel, so
// that whole strips can be worked.
template <class T>
void factor_panel(const Factors<T>& f, Index first, Index width, T* scratch) {
  const Index n = f.order();
  const Index height = n - first;
  const Matrix<T> home = part(f.lu, first, first, height, width);
  const Matrix<T> panel = padded_matrix(scratch, width, height);
  const Index step = panel.stride[0];
  copy_padded(panel, home.flipped());
  for (Index j = 0; j < width; ++j) {
    T* column = &panel(j, 0);
    const Index p = largest_in_panel(column, j, height);
    f.set_swapped(first + j, first + p);
    swap_strips(f.lu, first + j, first + p);
    T* row = &home(j, 0);
    for (Index k = 0; k < width; ++k) {
      T* other = scratch + k * step;
      row[k] = other[p];
      other[p] = other[j];
      other[j] = T(0);
    }
    const T pivot = row[j] == T(0) ? T(1) : row[j];
    const bool inverts = Real<T> && math::has_fma && is_moderate(pivot);
    const auto pivots = splat<Strip<T>>(real_part(pivot));
    const auto inverses = splat<Strip<T>>(inverts ? 1 / real_part(pivot) : 0);
    for (Index i = (j + 1) - (j + 1) % strip_width<T>; i < height; i += strip_width<T>) {
      const Strip<T> x = load_strip(column + i);
      const Strip<T> multipliers = inverts ? exact_quotient(x, pivots, inverses) : divided(x, pivot);
      store_strip(column + i, multipliers);
      for (Index k = j + 1; k < width; ++k) {
        T* other = scratch + k * step + i;
        store_strip(other, minus_multiple(load_strip(other), row[k], multipliers));
      }
    }
  }
  if (height > width)
    copy_padded(part(home, width, 0, height - width, width), part(panel, 0, width, width, height - width).flipped());
}

// Toledo's recursion (1997): nearly all the work is in products.
template <class T>
void factor_columns(const Factors<T>& f, Index first, Index width, T* scratch) {  // NOLINT(misc-no-recursion)
  if (width <= panel_width<T>) return factor_panel(f, first, width, scratch);
  const Index left = rounded_up(width / 2, panel_width<T>);
  const Index middle = first + left;
  const Index below = f.order() - middle;
  const Matrix<T> top = part(f.lu, first, middle, left, width - left);
  factor_columns(f, first, left, scratch);
  substitute_rows(top, part(f.lu, first, first, left, left), Diagonal::unit);
  subtract_product(part(f.lu, middle, middle, below, width - left), part(f.lu, middle, first, below, left), top);
  factor_columns(f, middle, width - left, scratch);
}

// A matrix of a few strips is eliminated row by row in place: a panel would cost more to set up than it saves.
template <Real T>
void factor_by_rows(const Factors<T>& f) {
  using V = Strip<T>;
  const Index n = f.order();
  const Matrix<T> lu = f.lu;
  V position{};
  for (int lane = 0; lane < lanes<V>; ++lane) position[lane] = T(lane);
  for (Index j = 0; j < n; ++j) {
    const Index p = largest(&lu(0, j), lu.stride[0], j, n);
    f.set_swapped(j, p);
    swap_strips(lu, j, p);
    const Index first = j - j % lanes<V>;
    const T pivot = lu(j, j) == 0 ? 1 : lu(j, j);
    const V pivot_row = load_strip(&lu(j, first));
    for (Index i = j + 1; i < n; ++i) {
      const T multiplier = lu(i, j) / pivot;
      const V row = load_strip(&lu(i, first));
      const V done = select(position == T(j - first), splat<V>(multiplier), row);
      store_strip(&lu(i, first), select(position > T(j - first), minus_multiple(row, multiplier, pivot_row), done));
      for (Index k = first + lanes<V>; k < n; k += lanes<V>)
        store_strip(&lu(i, k), minus_multiple(load_strip(&lu(i, k)), multiplier, load_strip(&lu(j, k))));
    }
  }
}

template <class T>
[[gnu::noinline]] constexpr void factor(const Factors<T>& f, const Matrix<T>& a, T* scratch) {
  const Index n = f.order();
  if (std::is_constant_evaluated() || n <= max_small) return factor_plain(f, a);
  for (Index i = 0; i < n; ++i) {
    if (const Index rows = least(copy_band, n - i); i % copy_band == 0)  // Rows are measured while they are in cache.
      copy_padded(part(f.lu, i, 0, rows, n), part(a, i, 0, rows, n));
    Strip<T> sizes{};
    for (Index j = 0; j < n; j += strip_width<T>) sizes += math::abs(load_strip(&f.lu(i, j)));
    f.scale(i) = lane_sum(sizes);
  }
  balance_rows(f);
  if constexpr (Real<T>)
    if (n <= 24) return factor_by_rows(f);
  factor_columns(f, 0, n, scratch);
}

// x = A^-1 b or A^-T b, given that no pivot is zero. `scratch` has `working_size`.
template <bool large, class T>
constexpr void solve_with(const Matrix<T>& x, const Factors<T>& f, const Matrix<T>& b, bool transpose, T* scratch) {
  const Index n = f.order();
  const Matrix<T> work = working_copy<large>(x, b, scratch);
  if (!transpose) {
    for (Index i = 0; i < n; ++i)
      if (f.scale(i) != T(1)) scale_row(work, i, f.scale(i));
    for (Index i = 0; i < n; ++i)
      if (f.swapped(i) != i) swap_rows(work, i, f.swapped(i));
  }
  substitute<large>(work, transpose ? f.upper().flipped() : f.lower());
  substitute<large>(work, transpose ? f.lower().flipped() : f.upper());
  if (transpose) {
    for (Index i = n - 1; i >= 0; --i)
      if (f.swapped(i) != i) swap_rows(work, i, f.swapped(i));
    for (Index i = 0; i < n; ++i)
      if (f.scale(i) != T(1)) scale_row(work, i, f.scale(i));
  }
  copy_back<large>(x, work);
}

template <class T>
constexpr LongProduct<T> determinant_of(const Factors<T>& f) {
  LongProduct<T> det;
  for (Index i = 0; i < f.order(); ++i) {
    det.multiply(f.swapped(i) == i ? f.lu(i, i) : -f.lu(i, i));
    if (f.scale(i) != T(1)) det.exponent -= exponent_of(f.scale(i)) - 1;
  }
  return det;
}

// The factors of a small matrix, on the stack.
template <class T>
class SmallFactors {
 public:
  explicit constexpr SmallFactors(const Matrix<T>& a) : order_(a.extent[0]) { factor_plain(get(), a); }
  constexpr Factors<T> get() { return {{storage_, {}, {max_small, 1}}, order_}; }

 private:
  Index order_;
  T storage_[(max_small + 2) * max_small]{};
};

}  // namespace pullback::detail::linalg
