// Functions written as statements, beside the same as a fold and beside a hand-written adjoint.
#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace pb = pullback;
using Eigen::Index, Eigen::VectorXd;

namespace {

constexpr auto as_fold = [](auto x0, auto w, auto steps) {
  const auto step = [&](auto x, auto /*t*/) {
    return pb::cond(x.sum() > 0, [&] { return w * sin(x) - 0.5; }, [&] { return w * x + 0.5 * cos(x); });
  };
  return pb::fold(steps, step, x0).sum();
};

constexpr auto as_loop = [](auto x, auto w, auto steps) {
  pb::loop(steps, [&](auto /*t*/) {
    pb::cond(x.sum() > 0, [&] { x = w * sin(x) - 0.5; }, [&] { x = w * x + 0.5 * cos(x); });
  });
  return x.sum();
};

struct Recurrence : hand_written::Recurrence {
  pb::Workspace work;
  double run(const auto& f) {
    double value = 0;
    pb::value_and_grad<0, 1>(f).into(work, value, dx0, dw)(x0, w, steps);
    return value;
  }
};

// Thomas's algorithm for the diagonal b, the bands a below and c above it, and the right-hand side d.
constexpr auto thomas = [](auto b, auto d, auto a, auto c) {
  const auto n = b.size();
  pb::loop(n - 1, [&](auto i) {
    const auto m = a(i) / b(i);
    b(i + 1) -= m * c(i);
    d(i + 1) -= m * d(i);
  });
  d(n - 1) /= b(n - 1);
  pb::loop(n - 1, [&](auto k) {
    const auto i = n - 2 - k;
    d(i) = (d(i) - c(i) * d(i + 1)) / b(i);
  });
  return d.squaredNorm();
};

// The gradient is in b and d. Each call gives the value plus an entry of each gradient, so that the check sees them.
template <Index n>
struct Tridiagonal {
  VectorXd a = hand_written::uniform(41, n - 1), c = hand_written::uniform(42, n - 1);
  VectorXd b = hand_written::uniform(43, n, 1, 3, 5), d = hand_written::uniform(44, n);
  VectorXd db = b, dd = d, pivots = b, sides = d, x = d;
  pb::Workspace work;

  double traced() {
    double value = 0;
    pb::value_and_grad<0, 1>(thomas).into(work, value, db, dd)(b, d, a, c);
    return value + db[n / 3] + dd[n / 2];
  }

  // The same statements, and then their adjoints in reverse order.
  double by_hand() {
    pivots[0] = b[0], sides[0] = d[0];
    for (Index i = 0; i + 1 < n; ++i) {
      const double m = a[i] / pivots[i];
      pivots[i + 1] = b[i + 1] - m * c[i];
      sides[i + 1] = d[i + 1] - m * sides[i];
    }
    x[n - 1] = sides[n - 1] / pivots[n - 1];
    for (Index i = n - 2; i >= 0; --i) x[i] = (sides[i] - c[i] * x[i + 1]) / pivots[i];

    double carried = 0;
    for (Index i = 0; i < n; ++i) {
      dd[i] = (2 * x[i] + carried) / pivots[i];
      db[i] = -dd[i] * x[i];
      if (i + 1 < n) carried = -c[i] * dd[i];
    }
    for (Index i = n - 2; i >= 0; --i) {
      const double m = a[i] / pivots[i];
      db[i] += (dd[i + 1] * sides[i] + db[i + 1] * c[i]) * m / pivots[i];
      dd[i] -= m * dd[i + 1];
    }
    return x.squaredNorm() + db[n / 3] + dd[n / 2];
  }
  std::size_t workspace_bytes() const { return work.bytes(); }
};

template <Index n>
bool add_tridiagonal(const char* name) {
  return bench::comparison<Tridiagonal<n>>(
      name, 1.5, bench::Results::equal, [](auto& s) { return s.traced(); }, [](auto& s) { return s.by_hand(); });
}

const bool added = bench::comparison<Recurrence>(
                       "recurrence: pb::loop over fold", 1.1, bench::Results::equal,
                       [](Recurrence& s) { return s.run(as_loop); }, [](Recurrence& s) { return s.run(as_fold); }) &&
                   add_tridiagonal<100'000>("tridiagonal: 10^5 element updates over hand-written") &&
                   add_tridiagonal<1'000'000>("tridiagonal, tenfold: 10^6 element updates over hand-written");

}  // namespace
