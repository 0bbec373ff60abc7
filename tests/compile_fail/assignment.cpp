#include <optional>

#include "pullback/pullback.hpp"

namespace pb = pullback;

auto not_constexpr(auto x) { return x * x; }

double mistake() {
  const Eigen::VectorXd v;
  const Eigen::MatrixXd m;
#if CASE == 1
  // Expect: a named block or view cannot be assigned to
  return pb::eval([](auto A) {
    auto row = A.row(0).array();
    row *= 2;
    return A.sum();
  })(m);
#elif CASE == 2
  // Expect: only a variable that is not const, or a part of one, can be assigned to
  return pb::eval([](auto x) {
    (2 * x)(0) = 1;
    return x.sum();
  })(v);
#elif CASE == 3
  // Expect: a triangular or diagonal view cannot be assigned to
  return pb::eval([](auto A) {
    pb::triangularView<Eigen::Lower>(A) = pb::triangularView<Eigen::Lower>(A * A);
    return A.sum();
  })(m);
#elif CASE == 4
  // Expect: changes plain C++ state
  return pb::eval([](auto x) {
    auto lp = pb::scalar(0.0);
    double t = 0;
    pb::loop(x.size(), [&](auto i) { t += 0.1, lp += t * x(i); });
    return lp;
  })(v);
#elif CASE == 5
  // Expect: or a value that has met no traced one yet
  return pb::eval([](auto x) {
    auto sign = pb::scalar(1.0);
    pb::cond(x < 0, [&] { sign = -1.0; });
    return sign * x;
  })(1.0);
#elif CASE == 6
  // Expect: a traced value is used outside the loop's body
  return pb::eval([](auto x) {
    std::optional<decltype(x)> kept;
    pb::fold(3, [&](auto state, auto) { return kept.emplace(state * x); }, x);
    return *kept;
  })(1.0);
#elif CASE == 7
  // Expect: because the function captures something
  return pb::eval([&](auto x) {
    x(0) += v[0];
    return x.sum();
  })(v);
#elif CASE == 8
  // Expect: because the function calls something that is not constexpr
  return pb::eval([](auto x) {
    auto lp = 2 * x;
    lp += not_constexpr(x);
    return lp;
  })(1.0);
#elif CASE == 9
  // Expect: write pb::zeros(n) or pb::identity(n) for Eigen's
  return pb::eval([](auto A) { return (A + Eigen::MatrixXd::Identity(A.rows(), A.rows())).sum(); })(m);
#elif CASE == 10
  // Expect: a plain Eigen matrix cannot hold traced values
  return pb::eval([](auto x) {
    Eigen::Vector2d a;
    a << 1, x;
    return (a * x).sum();
  })(1.0);
#elif CASE == 11
  // Expect: pb::where(flag, a, b) for flag ? a : b
  const bool flag = v.size() > 0;
  return pb::eval([flag](auto x) { return x * (flag ? x : x * x); })(1.0);
#elif CASE == 12
  // Expect: a plain number cannot be updated with a traced value
  return pb::eval([](auto x) {
    double sum = 0;
    sum += x;
    return sum * x;
  })(1.0);
#elif CASE == 13
  // Expect: the body of pb::map cannot assign
  return pb::eval([](auto x) {
    auto last = x(0);
    return pb::map([&](auto item) { return last = item; }, x).sum() + last;
  })(v);
#elif CASE == 14
  // Expect: the assigned value has another rank or fixed size
  return pb::eval([](auto x) {
    auto y = pb::head<3>(x);
    y = pb::head<2>(x);
    return y.sum();
  })(v);
#endif
}
