// The ways in which a generated program holds an argument or an output. `view()` is what the library gets.
#pragma once

#include <Eigen/Core>
#include <cmath>
#include <tuple>
#include <type_traits>
#include <vector>

#include "trial.hpp"

namespace fuzz {

template <class X>
Table table_of(const X& x) {
  if constexpr (std::is_arithmetic_v<X>) {
    return {1, 1, {x}};
  } else if constexpr (requires { x.rows(); }) {
    Table table{x.rows(), x.cols(), {}};
    for (Index j = 0; j < table.cols; ++j)
      for (Index i = 0; i < table.rows; ++i) table.elements.push_back(x.coeff(i, j));
    return table;
  } else {
    return {std::ssize(x), 1, {x.begin(), x.end()}};
  }
}

template <class X>
std::vector<Table> tables_of(const X& x) {
  return {table_of(x)};
}
template <class... X>
std::vector<Table> tables_of(const std::tuple<X...>& parts) {
  std::vector<Table> all;
  const auto append = [&](const std::vector<Table>& more) { all.insert(all.end(), more.begin(), more.end()); };
  std::apply([&](const auto&... x) { (append(tables_of(x)), ...); }, parts);
  return all;
}

// An output starts with the right shape, and with NaN so that a missed element shows.
inline Table blank(Table table) {
  for (long double& x : table.elements) x = NAN;
  return table;
}

template <class X>
void copy_table(const Table& table, X&& x) {
  using T = typename std::remove_reference_t<X>::Scalar;
  const long double* next = table.elements.data();
  for (Index j = 0; j < table.cols; ++j)
    for (Index i = 0; i < table.rows; ++i) x.coeffRef(i, j) = static_cast<T>(*next++);
}

// A scalar, an Eigen matrix or a std::vector.
template <class X>
class Whole {
 public:
  Whole() = default;
  explicit Whole(const Table& table) {
    if constexpr (std::is_arithmetic_v<X>) {
      x_ = static_cast<X>(table.elements[0]);
    } else if constexpr (requires { x_.rows(); }) {
      x_.resize(table.rows, table.cols);
      copy_table(table, x_);
    } else {
      for (const long double x : table.elements) x_.push_back(static_cast<typename X::value_type>(x));
    }
  }
  X& view() { return x_; }
  Table table() const { return table_of(x_); }

 private:
  X x_{};
};

// A part of a larger array of NaN, which a read outside the part spreads and a write outside it disturbs.
template <class M, int step>
class Strided {
 public:
  using Stride = Eigen::Stride<Eigen::Dynamic, step == 1 ? 1 : Eigen::Dynamic>;

  explicit Strided(const Table& table)
      : outer_(step * (M::IsRowMajor ? table.cols : table.rows) + 3),
        memory_(std::size_t(outer_ * (M::IsRowMajor ? table.rows : table.cols) + 1), NAN),
        view_(memory_.data() + 1, table.rows, table.cols, Stride(outer_, step)) {
    copy_table(table, view_);
  }
  Eigen::Map<M, 0, Stride>& view() { return view_; }

  Table table() const {
    Index numbers = 0;
    for (const auto x : memory_) numbers += Index(!std::isnan(x));
    if (numbers > view_.size()) fail("a write outside the output");
    return table_of(view_);
  }

 private:
  Index outer_;
  std::vector<typename M::Scalar> memory_;
  Eigen::Map<M, 0, Stride> view_;
};

}  // namespace fuzz
