// The shared rule test. One function applies many ops to the same arguments, so their cotangents accumulate, and one
// set of programs serves them all.
#pragma once

#include <vector>

#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace rules {

namespace pb = pullback;
using Eigen::Index, Eigen::MatrixXd;
using Leaves = std::vector<MatrixXd>;

template <class T>
MatrixXd as_matrix(const T& x) {
  if constexpr (std::is_arithmetic_v<T>) {
    return MatrixXd::Constant(1, 1, static_cast<double>(x));
  } else if constexpr (requires { x.rows(); }) {
    const auto& plain = x.eval();
    MatrixXd m(x.rows(), x.cols());
    for (Index k = 0; k < m.size(); ++k) m.data()[k] = static_cast<double>(plain.coeff(k % m.rows(), k / m.rows()));
    return m;
  } else {
    MatrixXd m(x.size(), as_matrix(x[0]).size());
    for (Index k = 0; k < m.size(); ++k) m.data()[k] = as_matrix(x[std::size_t(k % m.rows())]).data()[k / m.rows()];
    return m;
  }
}

// Numbers, Eigen expressions and std::arrays, or tuples of them, each as a matrix.
Leaves leaves(const auto&... x) {
  Leaves all;
  (pb::detail::for_each_leaf(x, [&](auto /*position*/, const auto& leaf) { all.push_back(as_matrix(leaf)); }), ...);
  return all;
}

MatrixXd weighted_sum(const Leaves& terms);

// A sum of results of one shape, each with its own weight. It compiles several times faster than a tuple of them.
constexpr auto mix(const auto& first, const auto&... rest) {
  if constexpr (sizeof...(rest) == 0 && pb::Traced<std::remove_cvref_t<decltype(first)>>) {
    return first;
  } else if constexpr (pb::Traced<std::remove_cvref_t<decltype(first)>>) {
    return first + 0.875 * mix(rest...);
  } else {
    return weighted_sum({as_matrix(first), as_matrix(rest)...});
  }
}

// A std::array does not tell a row from a column, so `oriented` is false for those.
void check_close(const char* what, const Leaves& got, const Leaves& want, double tolerance, bool oriented = true);
// Checks <a, b> = <c, d>.
void check_duality(const Leaves& a, const Leaves& b, const Leaves& c, const Leaves& d);

template <class T>
T random_like(T x, std::uint64_t seed) {
  Index k = 0;
  pb::detail::for_each_real(x, [&]<class E>(E& element) { element = E(pb::detail::random_weight(seed, k++)); });
  return x;
}

template <class T>
auto in_float(const T& x) {
  if constexpr (std::same_as<T, double>) {
    return static_cast<float>(x);
  } else if constexpr (std::is_integral_v<T>) {
    return x;
  } else if constexpr (requires { x.rows(); }) {
    Eigen::Matrix<float, T::RowsAtCompileTime, T::ColsAtCompileTime> y;
    y.resize(x.rows(), x.cols());
    for (Index k = 0; k < x.size(); ++k) y.data()[k] = static_cast<float>(x.data()[k]);
    return y;
  }
}

// A copy of a vector or matrix, in rows, with `gap` unused elements between neighbours.
template <class T>
auto by_rows(const T& x, Index gap, std::vector<std::vector<double>>& memory) {
  if constexpr (std::is_arithmetic_v<T>) {
    return x;
  } else {
    using Rows = std::conditional_t<T::ColsAtCompileTime == 1, T, Eigen::Matrix<double, -1, -1, Eigen::RowMajor>>;
    double* data = memory.emplace_back(std::size_t(x.size() * (gap + 1)), std::nan("")).data();
    for (Index k = 0; k < x.size(); ++k) data[k * (gap + 1)] = x.coeff(k / x.cols(), k % x.cols());
    return Eigen::Map<const Rows, 0, Eigen::Stride<-1, -1>>(data, x.rows(), x.cols(), {x.cols() * (gap + 1), gap + 1});
  }
}

// Checks f's value, its first and second derivatives under random cotangents, forward mode, `float`, and other layouts
// of the arguments. These are doubles, `VectorXd` or `MatrixXd`.
template <int... I, class F, class... A>
void check_in(std::integer_sequence<int, I...> /*all*/, const F& f, const Leaves& want, const A&... x) {
  const auto value = pb::eval(f)(x...);
  check_close("value", leaves(value), want, 1e-12);
  const auto u = random_like(value, 1);
  const auto [again, gradient] = pb::vjp<I...>(f)(x..., u);
  const Leaves pulled = leaves(again, gradient);
  check_close("value with gradient", leaves(again), want, 1e-12);

  CHECK(pb::check_hessian<I...>(f, x...));

  const auto v = random_like(gradient, 2);
  check_duality(leaves(u), leaves(std::get<1>(pb::jvp<I...>(f)(x..., v))), leaves(gradient), leaves(v));

  check_close("float", leaves(pb::vjp<I...>(f)(in_float(x)..., u)), pulled, 2e-4);

  for (const Index gap : {0, 1}) {
    std::vector<std::vector<double>> memory;
    check_close("by rows", leaves(pb::vjp<I...>(f)(by_rows(x, gap, memory)..., u)), pulled, 1e-12);
  }
}

template <class F, class... A>
void check(const F& f, const Leaves& want, const A&... x) {
  check_in(std::make_integer_sequence<int, sizeof...(A)>{}, f, want, x...);
}

// For a function in Eigen's own vocabulary, which Eigen evaluates for reference. Eigen offsets a null pointer in the
// blocks of an empty matrix, so there the modes and layouts are compared only with one another.
void check_against_eigen(const auto& f, const auto&... x) {
  check(f, ((x.size() == 0) || ...) ? leaves(pb::eval(f)(x...)) : leaves(f(x...)), x...);
}

template <std::size_t Rows, std::size_t Cols = 0>
constexpr auto fixed(std::uint64_t seed) {
  std::conditional_t<Cols == 0, std::array<double, Rows>, std::array<std::array<double, Cols>, Rows>> x{};
  Index k = 0;
  pb::detail::for_each_real(x, [&](double& e) { e = pb::detail::random_weight(seed, k) * 0.4 + double(k) / 997, ++k; });
  return x;
}

// On small fixed sizes, which are unrolled: f's rule in a static_assert, and its value as a constant.
template <auto f, auto... x>
void check_constant(const Leaves& want) {
  static_assert(pb::verified<pb::check_gradient(f, x...)>);
  constexpr auto value = pb::eval(f)(x...);
  check_close("constant", leaves(value), want, 1e-13, false);
}

// Sizes that are empty, below one pack, across packs, and across a fused loop's buffered blocks.
inline constexpr std::pair<Index, Index> shapes[] = {{0, 3}, {3, 0}, {1, 1}, {2, 3}, {9, 17}, {67, 19}, {2, 1031}};

}  // namespace rules
