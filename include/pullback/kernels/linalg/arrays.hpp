// The kernels on arrays of any rank, whose last two axes are the matrix. Start reading here.
//
// `N` is the order if it is fixed and small, and otherwise `dynamic`. Each call takes one of three routes, and compiles
// only those that it can take:
//
//   small fixed order    unrolled; one matrix per lane if there are batch axes
//   one matrix           blocked
//   a batch              either, by its order at run time
//
// Only the blocked route reads `factors`. For a batch of middling order it has a short cut, in lane_lu.hpp.
// job.hpp says what a `context` is.
#pragma once

#include "pullback/kernels/linalg/cholesky.hpp"
#include "pullback/kernels/linalg/closed_form.hpp"
#include "pullback/kernels/linalg/determinant.hpp"
#include "pullback/kernels/linalg/eigh.hpp"
#include "pullback/kernels/linalg/fold.hpp"
#include "pullback/kernels/linalg/job.hpp"
#include "pullback/kernels/linalg/lane_lu.hpp"
#include "pullback/kernels/linalg/matmul.hpp"

namespace pullback::detail::linalg {

template <class T, int Rank>
constexpr Index order_of(const View<T, Rank>& a) {
  return a.extent[Rank - 1];
}

// Whether a batch of matrices of order n is unrolled, and so has no stored factors.
constexpr bool is_unrolled(Index n) { return n >= 1 && n <= max_small; }

// Calls `unrolled.template operator()<n, V>()` or `blocked(T{})`; the argument only delays its compilation.
template <int N, bool batched, class T>
PULLBACK_INLINE constexpr void route(Index n, const auto& unrolled, const auto& blocked) {
  using V = LanesOf<T, batched>;
  if constexpr (N != dynamic) {
    unrolled.template operator()<N, V>();
  } else if constexpr (!batched) {
    blocked(T{});
  } else {
    if (n == 1) unrolled.template operator()<1, V>();
    else if (n == 2) unrolled.template operator()<2, V>();
    else if (n == 3) unrolled.template operator()<3, V>();
    else if (n == 4) unrolled.template operator()<4, V>();
    else blocked(T{});
  }
}

template <class T, int Rank>
inline constexpr bool may_use_lanes = Real<T> && Rank > 2;

// Whether lane_lu.hpp takes the batch whose result is x. The whole batch decides, so that threads change no bit.
template <class T, int Rank>
constexpr bool uses_lanes(const View<T, Rank>& x) {
  const Index rows = x.extent[Rank - 2];
  const Index columns = x.extent[Rank - 1];
  return !std::is_constant_evaluated() && rows > max_small && rows <= max_in_lanes<T> && columns > 0 &&
         columns <= max_in_lanes<T> && 2 * x.size() >= lanes<Widest<T>> * rows * columns;
}

// For light kernels, which refuse nothing and need no threads.
constexpr void for_all_stacks(const auto& kernel, const auto&... x) {
  for_each_stack("", [&](const auto&... stack) { return kernel(stack...), Refusal{}; }, x...);
}

// The extents in which `factor_all` stores the factors of each matrix.
constexpr Index factor_rows(Index n, bool batched) { return n == 0 || (batched && is_unrolled(n)) ? 0 : n + 2; }
constexpr Index factor_length(Index n, Index bytes) { return padded(n, bytes); }

template <class T, int Rank>
constexpr void factor_all(auto& context, const View<T, Rank>& factors, const View<T, Rank>& a) {
  const Index n = order_of(a);
  if (factors.size() == 0 || a.extent[Rank - 2] != n) return;  // This step does not wait for the check of its shape.
  const auto job = job_for(context, a, n);
  const auto scratch = job.template scratch<T>(factor_scratch<T>(n));
  const auto kernel = [&](int part, const Stack<T>& f, const Stack<T>& m) {
    const auto one = [&](Index k) { factor(Factors<T>(item(f, k), n), item(m, k), scratch[part]); };
    if constexpr (may_use_lanes<T, Rank>)
      if (uses_lanes(a)) return factor_in_lanes(f, m, one);
    for (Index k = 0; k < m.extent[0]; ++k) one(k);
  };
  job.run(kernel, factors, a);
}

template <int N, class T, int Rank>
constexpr void solve_all(auto& context, const View<T, Rank>& x, const auto& a, const auto& factors, const auto& b,
                         SolveMode mode) {
  const Index n = order_of(a);
  const auto job = job_for(context, x, 2 * n + 24);
  route<N, (Rank > 2), T>(
      n,
      [&]<int M, class V>() { job.run([&](int, const auto&... s) { return solve_small<M, V>(s..., mode); }, x, a, b); },
      [&]<class U>(U) {
        const auto scratch = job.template scratch<U>(working_size<U>(n, order_of(x)));
        const auto kernel = [&](int part, const Stack<U>& to, const Stack<U>& f, const Stack<U>& from) {
          Refusal refusal;
          const auto one = [&](Index k) {
            if (!refusal) refusal = solve_item<true>(to, Factors<U>(item(f, k), n), from, k, mode, scratch[part]);
          };
          if constexpr (may_use_lanes<U, Rank>)
            if (uses_lanes(x)) return solve_in_lanes(to, f, from, mode.transpose, one), refusal;
          for (Index k = 0; k < to.extent[0]; ++k) one(k);
          return refusal;
        };
        job.run(kernel, x, factors, b);
      });
}

template <int N, class T, int Rank>
constexpr void invert_all(auto& context, const View<T, Rank>& y, const auto& a, const auto& factors, SolveMode mode) {
  if (y.size() == 0) return;
  const Index n = order_of(a);
  T line[2 * max_small - 1]{};
  solve_all<N>(context, y, a, factors, identity(n <= max_small ? line : context.template scratch<T>(2 * n), n), mode);
}

// x may be b.
template <int N, class T, int Rank>
constexpr void solve_all_triangles(auto& context, const View<T, Rank>& x, const auto& a, const auto& b, bool lower,
                                   Diagonal diagonal) {
  const Index n = order_of(a);
  const auto job = job_for(context, x, n + 12);
  route<N, (Rank > 2), T>(
      n,
      [&]<int M, class V>() {
        job.run([&](int, const auto&... s) { return solve_small_triangles<M, V>(s..., lower, diagonal); }, x, a, b);
      },
      [&]<class U>(U) {
        const auto scratch = job.template scratch<U>(working_size<U>(n, order_of(x)));
        job.run([&](int part, const auto&... s) { return solve_triangles<true>(s..., lower, diagonal, scratch[part]); },
                x, a, b);
      });
}

// x = A^-1 b or A^-T b for A = l l^H, whose transpose is its conjugate. x is dense.
template <int N, class T, int Rank>
constexpr void solve_all_positive(auto& context, const View<T, Rank>& x, const auto& l, const auto& b, bool transpose) {
  const auto conjugate = [&] {
    for (Index e = 0; Complex<T> && e < x.size(); ++e) x.data[e] = conjugated(x.data[e]);
  };
  if (Complex<T> && transpose) {
    const auto copy = [](const Stack<T>& to, const Stack<T>& from) {
      for (Index k = 0; k < to.extent[0]; ++k) copy_matrix(item(to, k), item(from, k));
    };
    for_all_stacks(copy, x, b);
    conjugate();
    solve_all_triangles<N>(context, x, l, x, true, Diagonal::stored);
  } else {
    solve_all_triangles<N>(context, x, l, b, true, Diagonal::stored);
  }
  conjugate();
  solve_all_triangles<N>(context, x, transposed(l), x, false, Diagonal::stored);
  if (!transpose) conjugate();
}

// Zeroes each column of x whose column of b is zero, whatever the matrix held.
constexpr void keep_zero_columns(const auto& x, const auto& b) {
  for_all_stacks(
      []<class T>(const Stack<T>& to, const Stack<T>& from) {
        for (Index k = 0; k < to.extent[0] && to.extent[1] > 0; ++k)
          for (Index j = 0; j < to.extent[2]; ++j)
            if (is_zero(part(item(from, k), 0, j, to.extent[1], 1)))
              fill_matrix(part(item(to, k), 0, j, to.extent[1], 1), T(0));
      },
      x, b);
}

template <int N, class T, int Rank>
constexpr void cholesky_all(auto& context, const View<T, Rank>& l, const View<T, Rank>& a) {
  const Index n = order_of(a);
  const auto job = job_for(context, l, n);
  route<N, (Rank > 2), T>(
      n, [&]<int M, class V>() { job.run([](int, const auto&... s) { return cholesky_small<M, V>(s...); }, l, a); },
      [&]<class U>(U) {
        const auto scratch = job.template scratch<U>(l.size() == 0 ? 0 : cholesky_scratch<U>(n));
        job.run([&](int part, const auto&... s) { return cholesky_large(s..., scratch[part]); }, l, a);
      });
}

template <int N, class T, int Rank>
constexpr void determinant_all(auto& context, const View<T, Rank - 2>& det, const View<T, Rank>& a,
                               const auto& factors) {
  const Index n = order_of(a);
  route<N, (Rank > 2), T>(
      n,
      [&]<int M, class V>() {
        job_for(context, a, n).run([](int, const auto&... s) { determinants_small<M, V>(s...); }, as_matrices(det), a);
      },
      [&]<class U>(U) {
        for_all_stacks([&](const auto&... s) { determinants_large<U>(s..., n); }, as_matrices(det), factors);
      });
}

template <int N, class T, int Rank>
constexpr void log_determinant_all(auto& context, const auto& sign, const auto& log_size, const View<T, Rank>& a,
                                   const auto& factors) {
  const Index n = order_of(a);
  route<N, (Rank > 2), T>(
      n,
      [&]<int M, class V>() {
        const auto kernel = [](int, const auto&... s) { log_determinants_small<M, V>(s...); };
        job_for(context, a, 2 * n).run(kernel, as_matrices(sign), as_matrices(log_size), a);
      },
      [&]<class U>(U) {
        for_all_stacks([&](const auto&... s) { log_determinants_large<U>(s..., n); }, as_matrices(sign),
                       as_matrices(log_size), factors);
      });
}

// Gives each part its `CofactorScratch`. `cofactors_by_inverse` needs less: a working copy and an identity.
template <class T>
constexpr auto cofactor_scratch(const auto& job, Index n, int directions) {
  const auto numbers = job.template scratch<T>(CofactorScratch<T>::number_count(n, directions, true));
  const auto integers = job.template scratch<Index>(CofactorScratch<T>::integer_count(n, directions));
  return [=](int part) { return CofactorScratch<T>{numbers[part], integers[part]}; };
}

// out = weight times the cofactor matrix, or times its derivative along each of `directions` in turn.
template <int N, class T, int Rank>
constexpr void cofactor_all(auto& context, const View<T, Rank>& out, const View<T, Rank - 2>& weight,
                            const View<T, Rank>& a, const auto& factors, const auto&... directions) {
  if (out.size() == 0) return;
  constexpr int count = sizeof...(directions);
  const Index n = order_of(a);
  const auto job = job_for(context, out, count > 0 ? 40 * n : 2 * n);
  if constexpr (count == 0) {
    route<N, (Rank > 2), T>(
        n,
        [&]<int M, class V>() {
          job.run([](int, const auto&... s) { cofactors_small<M, V>(s...); }, out, a, as_matrices(weight));
        },
        [&]<class U>(U) {
          const auto scratch = cofactor_scratch<U>(job, n, 0);
          const auto kernel = [&](int part, const Stack<U>& to, const Stack<U>& m, const Stack<U>& f,
                                  const Stack<U>& w) {
            const auto one = [&](Index k) {
              cofactors_large(item(to, k), item(m, k), Factors<U>(item(f, k), n), w(k, 0, 0), scratch(part));
            };
            if constexpr (may_use_lanes<U, Rank>)
              if (uses_lanes(out)) return cofactors_in_lanes(to, f, w, one);
            for (Index k = 0; k < to.extent[0]; ++k) one(k);
          };
          job.run(kernel, out, a, factors, as_matrices(weight));
        });
  } else if constexpr (N == dynamic) {
    const auto scratch = cofactor_scratch<T>(job, n, count);
    const auto kernel = [&](int part, const Stack<T>& to, const Stack<T>& m, const Stack<T>& w, const auto&... g) {
      const Stack<T> all[] = {g...};
      cofactor_derivatives<true>(to, m, w, all, count, scratch(part));
    };
    job.run(kernel, out, a, as_matrices(weight), directions...);
  } else {
    const auto kernel = [&](int, const Stack<T>& to, const Stack<T>& m, const Stack<T>& w, const auto&... g) {
      T numbers[CofactorScratch<T>::number_count(N, count, false)]{};
      Index integers[CofactorScratch<T>::integer_count(N, count)]{};
      const Stack<T> all[] = {g...};
      cofactor_derivatives<false>(to, m, w, all, count, {numbers, integers});
    };
    job.run(kernel, out, a, as_matrices(weight), directions...);
  }
}

template <class T, int Rank>
void eigh_all(auto& context, const View<RealPart<T>, Rank - 1>& values, const View<T, Rank>& vectors,
              const View<T, Rank>& a) {
  if (a.size() == 0) return;
  using Solver = Eigensolver<T>;
  const Index n = order_of(a);
  const auto job = job_for(context, a, 10 * n + 100);
  const auto numbers = job.template scratch<T>(Solver::number_count(n));
  const auto reals = job.template scratch<RealPart<T>>(Solver::real_count(n));
  const auto kernel = [&](int part, const Stack<RealPart<T>>& w, const Stack<T>& v, const Stack<T>& m) {
    Refusal refusal;
    for (Index k = 0; k < m.extent[0] && !refusal; ++k) {
      refusal = Solver(n, numbers[part], reals[part]).run(item(w, k), item(v, k), item(m, k));
      refusal.item = k;
    }
    return refusal;
  };
  job.run(kernel, as_columns(values), vectors, a);
}

// c = scale a b, summed over the batch axes along which only the dense c is broadcast. With `guarded`, zeros win
// against infinities and NaNs; the fast product serves unless its result shows that it met one.
template <bool guarded, class T, int Rank, int RankA, int RankB>
constexpr void multiply_all(auto& context, const View<T, Rank>& c, const View<T, RankA>& a, const View<T, RankB>& b,
                            RealPart<T> scale) {
  const Index size = c.size();
  if (size == 0) return;
  constexpr int axes = (RankA > RankB ? RankA : RankB) - 2;
  bool adds = false;
  for (int back = 0; back < axes; ++back)
    adds = adds || (batch_extent(c, back) == 1 && (batch_extent(a, back) != 1 || batch_extent(b, back) != 1));
  const auto job = job_for(context, c, 2 * order_of(a));
  const auto run = [&](const auto& kernel) {
    for (Index e = 0; adds && e < size; ++e) c.data[e] = T(0);
    job.run([&](int part, const auto&... s) { kernel(part, Product<T>{s..., scale, adds}); }, c, a, b);
  };
  const auto scratch = job.template scratch<T>(product_scratch<T>(c.extent[Rank - 2], order_of(a), order_of(c)));
  run([&](int part, const Product<T>& p) { multiply_stacks<(axes > 0)>(p, scratch[part]); });
  if constexpr (guarded)
    if (!all_finite(c.data, size)) run([](int, const Product<T>& p) { multiply_plain(p, true); });
}

}  // namespace pullback::detail::linalg
