#include "linalg/matrices.hpp"
#include "pullback/kernels/linalg/arrays.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace {

using namespace matrices;
namespace linalg = pullback::detail::linalg;
using pullback::detail::dynamic;
using Complex = std::complex<double>;

template <class T>
struct Factored {
  Batch<T> a;
  Batch<T> factors{a.count, linalg::factor_rows(a.rows, true), linalg::factor_length(a.rows, sizeof(T))};
  Scratch context;

  explicit Factored(Batch<T> given) : a(std::move(given)) { linalg::factor_all(context, factors.view(), a.view()); }

  Batch<T> solve(Batch<T> b, bool transpose = false) {
    Batch<T> x = b;
    linalg::solve_all<dynamic>(context, x.view(), a.view(), factors.view(), b.view(), {transpose});
    return x;
  }
  Batch<T> det() {
    Batch<T> y{a.count, 1, 1};
    linalg::determinant_all<dynamic>(context, y.numbers(), a.view(), factors.view());
    return y;
  }
  template <class... G>
  Batch<T> cofactors(G... direction) {
    Batch<T> y = a;
    Batch<T> ones{a.count, 1, 1, std::vector<T>(std::size_t(a.count), T(1))};
    linalg::cofactor_all<dynamic>(context, y.view(), ones.numbers(), a.view(), factors.view(), direction.view()...);
    return y;
  }
};

template <class T>
auto entries(const Batch<T>& x, bool transpose = false) {
  return [&x, transpose](Index k, Index i, Index j) { return transpose ? x.at(k, j, i) : x.at(k, i, j); };
}

// Small orders come in batches that fill some packs and part of one.
Index count_for(Index n) { return n <= 4 ? 37 : n <= 8 ? 11 : n <= 20 ? 2 : 1; }

// The sum of `rank` outer products, plus noise.
Batch<double> near_rank(Index count, Index n, Index rank, double noise) {
  Batch<double> a = uniform<double>(1, count, n, n);
  Batch<double> u = uniform<double>(2, count, n, 2 * n);
  for (Index k = 0; k < count; ++k) {
    for (Index e = 0; e < n * n; ++e) {
      a(k, e / n, e % n) *= noise;
      for (Index r = 0; r < rank; ++r) a(k, e / n, e % n) += u(k, e / n, r) * u(k, e % n, n + r);
    }
  }
  return a;
}

}  // namespace

TEMPLATE_TEST_CASE("Solves leave a residual of a few roundings", "[linalg]", float, double, Complex) {
  using T = TestType;
  for (const Index n : {1, 2, 3, 4, 5, 8, 9, 17, 33, 141}) {
    Factored<T> f(uniform<T>(1, count_for(n), n, n));
    for (const Index columns : {1, 3, 19}) {
      const Batch<T> b = uniform<T>(2, count_for(n), n, columns);
      for (const bool transpose : {false, true}) {
        CAPTURE(n, columns, transpose);
        CHECK(residual(entries(f.a, transpose), f.solve(b, transpose), entries(b), n) < 8);
      }
    }
  }
}

TEST_CASE("Small solves pivot in one matrix of a batch, at any step", "[linalg]") {
  Batch<double> a = uniform<double>(3, 64, 4, 4);
  for (Index k = 0; k < 64; ++k)
    for (Index i = 0; i < 4; ++i) a(k, i, i) += 8;
  for (Index step = 0; step < 3; ++step)
    for (Index j = 0; j < 4; ++j) a(17 * step, step, j) = j == 3 ? 1 : 1e-9 * a(17 * step, step, j);
  const Batch<double> b = uniform<double>(4, 64, 4, 1);
  for (const bool transpose : {false, true})
    CHECK(residual(entries(a, transpose), Factored(a).solve(b, transpose), entries(b), 4) < 8);
}

TEST_CASE("Small solves stay backward stable on nearly singular matrices", "[linalg]") {
  for (const Index rank : {1, 2, 3}) {
    Factored<double> f(near_rank(37, 4, rank, 1e-11));
    Batch<double> b{37, 4, 1};  // In the range of the large singular values, which defeats Cramer's rule.
    for (Index e = 0; e < 37 * 4; ++e) b(e / 4, e % 4, 0) = f.a(e / 4, e % 4, 0) + f.a(e / 4, e % 4, 2);
    CHECK(residual(entries(f.a), f.solve(b), entries(b), 4) < 8);
  }
}

TEST_CASE("A repeated row is singular at any size, and the message says where", "[linalg]") {
  for (const Index n : {2, 3, 4, 7, 40, 150}) {
    Batch<double> a = uniform<double>(3, n < 100 ? 11 : 1, n, n);
    const Index bad = a.count * 9 / 10;
    for (Index j = 0; j < n; ++j) a(bad, n - 1, j) = a(bad, 0, j);
    Factored<double> f(a);
    CAPTURE(n);
    CHECK_THROWS_WITH(f.solve(Batch<double>{a.count, n, 1}),
                      ContainsSubstring("[" + std::to_string(bad) + "] is singular"));
    CHECK(f.det()(bad, 0, 0) == 0);
  }
}

TEMPLATE_TEST_CASE("Determinants and cofactors equal the minors", "[linalg]", float, double, Complex) {
  using T = TestType;
  for (const Index n : {1, 2, 3, 4, 5, 9}) {
    Factored<T> f(uniform<T>(4, count_for(n), n, n));
    const Batch<T> det = f.det();
    const Batch<T> c = f.cofactors();
    Batch<T> sign = det;
    Batch<linalg::RealPart<T>> log_size{det.count, 1, 1};
    linalg::log_determinant_all<dynamic>(f.context, sign.numbers(), log_size.numbers(), f.a.view(), f.factors.view());
    Worst worst;
    for (Index k = 0; k < det.count; ++k) {
      const long double size = 1 + std::abs(det.at(k, 0, 0));
      worst.note(std::abs(det.at(k, 0, 0) - minor(f.a, k)) / size);
      worst.note(std::abs(sign.at(k, 0, 0) * std::exp(log_size.at(k, 0, 0)) - minor(f.a, k)) / size);
      for (Index e = 0; e < n * n; ++e)
        worst.note(std::abs(c.at(k, e / n, e % n) - cofactor(f.a, k, e / n, e % n)) / size);
    }
    CAPTURE(n);
    CHECK(worst.error < 40 * eps<T>);
  }
}

// An expansion by minors alone would be wrong in the first digit here.
TEST_CASE("Determinants of nearly rank-one matrices keep the digits that pivoting keeps", "[linalg]") {
  for (const Index n : {3, 4, 6}) {
    Factored<double> f(near_rank(37, n, 1, 1e-9));
    const Batch<double> det = f.det();
    const Batch<double> c = f.cofactors();
    Worst worst;
    for (Index k = 0; k < 37; ++k) {
      worst.note(std::abs(det.at(k, 0, 0) - minor(f.a, k)) / std::pow(1e-9L, n - 1));
      for (Index e = 0; e < n * n; ++e)
        worst.note(std::abs(c.at(k, e / n, e % n) - cofactor(f.a, k, e / n, e % n)) / std::pow(1e-9L, n - 2));
    }
    CAPTURE(n);
    CHECK(worst.error < 1e-5);
  }
}

TEST_CASE("Rows or columns of wildly different size change no digit", "[linalg]") {
  const int patterns[][6] = {{530, 530, -530, -530, 0, 0}, {-560, -560, 330, 330, 1, 2},   {330, 330, -560, -560, 1, 2},
                             {-900, 0, 0, 900, 3, -3},     {-300, -300, -300, -300, 0, 0}, {300, 300, 300, 300, 0, 0}};
  for (const Index n : {4, 6}) {
    for (const auto& shifts : patterns) {
      for (const bool by_row : {false, true}) {
        const Batch<double> plain = uniform<double>(5, 9, n, n);
        Batch<double> a = plain;
        int total = 0;
        for (Index i = 0; i < n; ++i) total += shifts[i];
        for (Index e = 0; e < 9 * n * n; ++e)
          a.data[std::size_t(e)] = std::ldexp(a.data[std::size_t(e)], shifts[by_row ? e / n % n : e % n]);
        Factored<double> f(a);
        const Batch<double> det = f.det();
        const Batch<double> c = f.cofactors();
        Worst worst;
        const auto compare = [&](Wide got, Wide unscaled, int shift) {
          const auto want = double(std::ldexp(unscaled.real(), shift));
          if (got.real() != want) worst.note(std::abs(got.real() - want) / (std::abs(want) + 1e-300L));
        };
        for (Index k = 0; k < 9; ++k) {
          compare(det.at(k, 0, 0), minor(plain, k), total);
          for (Index e = 0; e < n * n; ++e)
            compare(c.at(k, e / n, e % n), cofactor(plain, k, e / n, e % n), total - shifts[by_row ? e / n : e % n]);
        }
        // Scaling the equations leaves the solution alone.
        const Batch<double> b = uniform<double>(6, 9, n, 1);
        Batch<double> scaled = b;
        for (Index e = 0; e < 9 * n; ++e) scaled(e / n, e % n, 0) *= std::ldexp(1.0, shifts[e % n]);
        CAPTURE(n, shifts[0], shifts[2], by_row);
        CHECK(worst.error < 1e-10);
        CHECK(residual(entries(plain, !by_row), f.solve(scaled, !by_row), entries(b), n) < 1000);
      }
    }
  }
}

// A cofactor of order 5 is a quartic in t along A + t G, so this five-point difference is exact.
TEST_CASE("The cofactor matrix has the right first and second derivatives at every rank", "[linalg]") {
  for (const Index n : {1, 2, 3, 5}) {
    for (Index rank = 0; rank <= n; ++rank) {
      Factored<double> f(near_rank(1, n, rank, 0));
      const Batch<double> g = uniform<double>(7, 1, n, n);
      const Batch<double> first = f.cofactors(g);
      const Batch<double> second = f.cofactors(g, g);
      const auto along = [&](long double t, Index e) {
        Batch<long double> moved{1, n, n};
        for (std::size_t i = 0; i < g.data.size(); ++i) moved.data[i] = f.a.data[i] + t * g.data[i];
        return cofactor(moved, 0, e / n, e % n).real();
      };
      Worst worst;
      for (Index e = 0; e < n * n; ++e) {
        const long double y[] = {along(-2, e), along(-1, e), along(0, e), along(1, e), along(2, e)};
        worst.note(std::abs(first.at(0, e / n, e % n) - (y[0] - 8 * y[1] + 8 * y[3] - y[4]) / 12));
        worst.note(std::abs(second.at(0, e / n, e % n) - (16 * (y[1] + y[3]) - 30 * y[2] - y[0] - y[4]) / 12));
      }
      CAPTURE(n, rank);
      CHECK(worst.error < 1e-13);
    }
  }
}

TEMPLATE_TEST_CASE("Cholesky factors and triangular solves read one triangle", "[linalg]", float, double, Complex) {
  using T = TestType;
  for (const Index n : {1, 2, 3, 4, 5, 17, 75}) {
    Batch<T> a = uniform<T>(8, count_for(n), n, n);
    for (Index e = 0; e < a.count * n; ++e) {
      a(e / n, e % n, e % n) = linalg::RealPart<T>(2 * n);
      for (Index j = e % n + 1; j < n; ++j) a(e / n, e % n, j) = linalg::not_a_number<T>;
    }
    const auto hermitian = [&](Index k, Index i, Index j) { return i >= j ? a.at(k, i, j) : std::conj(a.at(k, j, i)); };
    Scratch context;
    Batch<T> l = a;
    linalg::cholesky_all<dynamic>(context, l.view(), a.view());
    CAPTURE(n);
    const auto conjugate = [&](Index k, Index i, Index j) { return std::conj(l.at(k, j, i)); };
    Batch<T> adjoint = l;
    for (Index e = 0; e < a.count * n * n; ++e)
      adjoint.data[std::size_t(e)] = linalg::conjugated(l(e / n / n, e % n, e / n % n));
    CHECK(residual(entries(l), adjoint, hermitian, n) < 8);
    for (const Index columns : {1, 6}) {
      Batch<T> b = uniform<T>(9, a.count, n, columns);
      Batch<T> x = b;
      linalg::solve_all_positive<dynamic>(context, x.view(), l.view(), b.view(), false);
      CHECK(residual(hermitian, x, entries(b), n) < 16);
      linalg::solve_all_triangles<dynamic>(context, x.view(), adjoint.view(), b.view(), false,
                                           linalg::Diagonal::stored);
      CHECK(residual(conjugate, x, entries(b), n) < 8);
    }
    a(a.count - 1, n - 1, n - 1) = T(-1);
    CHECK_THROWS_WITH(linalg::cholesky_all<dynamic>(context, l.view(), a.view()),
                      ContainsSubstring("[" + std::to_string(a.count - 1) + "] is not positive definite"));
  }
}

TEMPLATE_TEST_CASE("Eigenvectors are orthonormal, with ascending eigenvalues", "[linalg]", float, double, Complex) {
  using T = TestType;
  for (const Index n : {1, 2, 3, 6, 35}) {
    Batch<T> a = uniform<T>(10, 4, n, n);  // random, all ones, the identity, and tiny
    for (Index e = 0; e < n * n; ++e)
      a(1, e / n, e % n) = 1, a(2, e / n, e % n) = T(e / n == e % n), a(3, e / n, e % n) *= 1e-30F;
    const auto hermitian = [&](Index k, Index i, Index j) {
      return i == j ? a.at(k, i, i).real() : i > j ? a.at(k, i, j) : std::conj(a.at(k, j, i));
    };
    Batch<T> v = a;
    Batch<linalg::RealPart<T>> values{4, n, 1};
    Scratch context;
    linalg::eigh_all(context, dense_view(values.data.data(), pullback::detail::Order::row_major, 4, n), v.view(),
                     a.view());
    CAPTURE(n);
    const auto rebuilt = [&](Index k, Index i, Index j) { return v.at(k, i, j) * values.at(k, j, 0); };
    const auto adjoint = [&](Index k, Index i, Index j) { return std::conj(v.at(k, j, i)); };
    CHECK(residual(hermitian, v, rebuilt, n) < 60);
    CHECK(residual(adjoint, v, [](Index, Index i, Index j) { return Wide(i == j); }, n) < 60);
    for (Index k = 0; k < 4; ++k) CHECK(std::is_sorted(values.data.begin() + k * n, values.data.begin() + (k + 1) * n));
  }
}

TEMPLATE_TEST_CASE("Batched products take any strides, and sum where asked", "[linalg]", float, double, Complex) {
  using T = TestType;
  const Index shapes[][3] = {{1, 1, 1}, {4, 1, 4}, {3, 1, 4}, {7, 1, 4},    {3, 3, 1},  {2, 3, 4},     {4, 4, 4},
                             {1, 4, 3}, {9, 5, 1}, {6, 1, 7}, {5, 140, 19}, {6, 7, 16}, {19, 90, 101}, {260, 25, 53}};
  for (const auto& [rows, depth, columns] : shapes) {
    for (const bool flipped : {false, true}) {
      const Index count = count_for(std::max(rows, depth));
      Batch<T> a = uniform<T>(11, count, flipped ? depth : rows, flipped ? rows : depth);
      Batch<T> b = uniform<T>(12, count, depth, columns);
      Batch<T> c{count, rows, columns};
      Batch<T> total{1, rows, columns};
      Scratch context;
      const auto left = flipped ? linalg::transposed(a.view()) : a.view();
      linalg::multiply_all<false>(context, c.view(), left, b.view(), 1);
      linalg::multiply_all<false>(context, total.view(), left, b.view(), -1);
      CAPTURE(rows, depth, columns, flipped);
      CHECK(residual(entries(a, flipped), b, entries(c), rows) < 4);
      Worst worst;
      for (Index e = 0; e < rows * columns; ++e) {
        Wide sum = total.at(0, e / columns, e % columns);
        for (Index k = 0; k < count; ++k) sum += c.at(k, e / columns, e % columns);
        worst.note(std::abs(sum));
      }
      CHECK(worst.error < 100 * eps<T>);
    }
  }
}
