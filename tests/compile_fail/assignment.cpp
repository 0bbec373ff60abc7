#include <optional>

#include "pullback/pullback.hpp"

namespace pb = pullback;

double mistake() {
  const Eigen::VectorXd v;
  const Eigen::MatrixXd m;
#if CASE == 1
  // Expect: a part of a traced value cannot be assigned to
  return pb::eval([](auto x) {
    x(0) = x(0) * x(1);
    return x.sum();
  })(v);
#elif CASE == 2
  // Expect: a part of a traced value cannot be assigned to
  return pb::eval([](auto A, auto d) {
    A.diagonal() = A.diagonal() + d;
    return A.determinant();
  })(m, v);
#elif CASE == 3
  // Expect: a part of a traced value cannot be assigned to
  return pb::eval([](auto A) {
    auto row = A.row(0).array();
    row = 2 * row;
    return A.sum();
  })(m);
#elif CASE == 4
  // Expect: cannot assign to a traced variable from outside
  return pb::eval([](auto x) {
    auto lp = 0 * x(0);
    const auto body = [&](auto state, auto i) {
      lp = lp + x(i) * x(i);
      return state;
    };
    return pb::fold(x.size(), body, 0.0) + lp;
  })(v);
#elif CASE == 5
  // Expect: cannot assign to a traced variable from outside
  return pb::eval([](auto x, auto other) {
    auto y = x;
    pb::cond(x > 0, [&] { return y = other; }, [&] { return x; });
    return y;
  })(1.0, 2.0);
#elif CASE == 6
  // Expect: a traced value is used outside the loop's body
  return pb::eval([](auto x) {
    std::optional<decltype(x)> kept;
    pb::fold(3, [&](auto state, auto) { return kept.emplace(state * x); }, x);
    return *kept;
  })(1.0);
#elif CASE == 7
  // Expect: can be assigned to only in a frozen function
  return pb::eval([&](auto x) {
    auto y = v[0] * x;
    pb::cond(x > 0, [&] { return y = v[1] * x, x; }, [&] { return x; });
    return y;
  })(1.0);
#elif CASE == 8
  // Expect: a part of a traced value cannot be assigned to
  return pb::eval([](auto A) {
    pb::triangularView<Eigen::Lower>(A) = pb::triangularView<Eigen::Lower>(A * A);
    return A.sum();
  })(m);
#endif
}
