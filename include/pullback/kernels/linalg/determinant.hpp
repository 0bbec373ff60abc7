// Determinants and cofactor matrices of stacks. Small matrices are expanded by minors, and pivoted where that is
// doubtful. Others have stored factors.
#pragma once

#include "pullback/kernels/linalg/cofactor.hpp"
#include "pullback/kernels/linalg/minors.hpp"
#include "pullback/kernels/math/pack_log.hpp"

namespace pullback::detail::linalg {

template <class T>
[[gnu::noinline, gnu::cold]] constexpr LongProduct<T> pivoted_determinant(Stack<T> a, Index k) {
  return determinant_of(SmallFactors<T>(item(a, k)).get());
}

// Calls `expand(k, matrices)` on each pack of matrices, and `careful(k)` on those that it returns as doubtful.
template <int N, class V, class T>
PULLBACK_INLINE constexpr void expand_each(const Stack<T>& a, const auto& expand, const auto& careful) {
  const Lanes<V> matrices(a);
  for (Index k = 0; k < a.extent[0]; k += lanes<V>) {
    V m[unsigned(N * N)];
    matrices.template read<N, N>(k, m);
    if (may_expand<N>(m)) for_doubtful<V>(expand(k, m), a, k, careful);
    else careful(k);
  }
}

template <int N, class V, class T>
[[gnu::flatten]] constexpr void determinants_small(const Stack<T>& out, const Stack<T>& a) {
  const Lanes<V> results(out);
  const auto expand = [&](Index k, const V* m) PULLBACK_INLINE_LAMBDA {
    V det{};
    const auto doubtful = expand_determinant<N>(det, m);
    results.template write<1, 1>(k, &det);
    return doubtful;
  };
  expand_each<N, V>(a, expand, [&](Index k) { out(k, 0, 0) = pivoted_determinant(a, k).value(); });
}

template <class T>
constexpr void determinants_large(const Stack<T>& out, const Stack<T>& factors, Index n) {
  for (Index k = 0; k < out.extent[0]; ++k) out(k, 0, 0) = determinant_of(Factors<T>(item(factors, k), n)).value();
}

// As in `cofactors_large`, a weight of zero gives zeros. A batch compiles the `large` code anyway, and so shares it.
template <bool large, class T>
[[gnu::noinline, gnu::cold]] constexpr void pivoted_cofactors(Stack<T> out, Stack<T> a, T weight, Index k) {
  if (weight == T(0)) return fill_matrix(item(out, k), weight);
  T numbers[CofactorScratch<T>::number_count(max_small, 0, large)]{};
  Index integers[CofactorScratch<T>::integer_count(max_small, 0)]{};
  CofactorDerivative<large, T>(item(a, k), 0, {numbers, integers}).write(item(out, k), weight);
}

// out = weight times the cofactor matrix.
template <int N, class V, class T>
[[gnu::flatten]] constexpr void cofactors_small(const Stack<T>& out, const Stack<T>& a, const Stack<T>& weight) {
  const Lanes<V> weights(weight);
  const Lanes<V> results(out);
  const auto expand = [&](Index k, const V* m) PULLBACK_INLINE_LAMBDA {
    V w{};
    weights.template read<1, 1>(k, &w);
    V c[unsigned(N * N)];
    const auto doubtful = expand_cofactors<N>(c, m);
    PULLBACK_UNROLL
    for (int e = 0; e < N * N; ++e) c[e] = times(w, c[e]);
    results.template write<N, N>(k, c);
    return doubtful;
  };
  expand_each<N, V>(a, expand, [&](Index k) { pivoted_cofactors<Packed<V>>(out, a, weight(k, 0, 0), k); });
}

// det = sign exp(log_size), where the sign of a complex number lies on the unit circle.
template <class V>
PULLBACK_INLINE constexpr void split_determinant(V& sign, RealPart<V>& log_size, V det) {
  if constexpr (Complex<V>) {
    const auto size = math::hypot(det.real(), det.imag());
    sign = size == 0 ? V(0) : det / size;
    log_size = math::log(size);
  } else {
    sign = math::sign(det);
    log_size = math::log(math::abs(det));
  }
}

template <class T>
constexpr void split_determinant(T& sign, RealPart<T>& log_size, const LongProduct<T>& det) {
  split_determinant(sign, log_size, det.fraction);
  if (is_finite(log_size)) log_size += RealPart<T>(double(det.exponent) * 0.6931471805599453);
}

// By elimination, so that a matrix has sign 0 just when `solve_small` refuses it.
template <int N, class V, class T>
[[gnu::flatten]] constexpr void log_determinants_small(const Stack<T>& sign, const Stack<RealPart<T>>& log_size,
                                                       const Stack<T>& a) {
  const auto careful = [&](Index k) { split_determinant(sign(k, 0, 0), log_size(k, 0, 0), pivoted_determinant(a, k)); };
  const Lanes<V> matrices(a);
  for (Index k = 0; k < a.extent[0]; k += lanes<V>) {
    if (std::is_constant_evaluated()) {
      for (int lane = 0; lane < lanes_at<V>(a, k); ++lane) careful(k + lane);
      continue;
    }
    const SmallLu<N, V> lu(matrices, k);
    V signs{};
    RealPart<V> logs{};
    split_determinant(signs, logs, lu.determinant());
    Lanes<V>(sign).template write<1, 1>(k, &signs);
    Lanes<RealPart<V>>(log_size).template write<1, 1>(k, &logs);
    for_doubtful<V>(lu.doubtful(), a, k, careful);
  }
}

template <class T>
constexpr void log_determinants_large(const Stack<T>& sign, const Stack<RealPart<T>>& log_size, const Stack<T>& factors,
                                      Index n) {
  for (Index k = 0; k < sign.extent[0]; ++k)
    split_determinant(sign(k, 0, 0), log_size(k, 0, 0), determinant_of(Factors<T>(item(factors, k), n)));
}

}  // namespace pullback::detail::linalg
