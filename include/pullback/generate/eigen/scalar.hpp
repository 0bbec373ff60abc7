// What makes Symbol an Eigen scalar that mixes with plain numbers.
#pragma once

#include <Eigen/Core>

#include "pullback/generate/standard.hpp"

namespace Eigen {

template <class T, class Mode>
struct NumTraits<pullback::Symbol<T, Mode>> : GenericNumTraits<pullback::Symbol<T, Mode>> {
  using Real = pullback::Symbol<T, Mode>;
  using NonInteger = Real;
  using Nested = Real;
  using Literal = T;
  // Eigen unrolls what is cheap. That turns a probe's hashes into constants, and only slows a generator's build.
  static constexpr int cost = pullback::detail::Symbolic<Real> ? 16 : 0;
  enum { RequireInitialization = 1, ReadCost = 1, AddCost = cost, MulCost = cost };

  static Real dummy_precision() { return Real::of_(Mode::fixed(double(NumTraits<T>::dummy_precision()))); }
  static int digits10() { return NumTraits<T>::digits10(); }
};

template <class T, class Mode, class Op>
struct ScalarBinaryOpTraits<pullback::Symbol<T, Mode>, T, Op> {
  using ReturnType = pullback::Symbol<T, Mode>;
};
template <class T, class Mode, class Op>
struct ScalarBinaryOpTraits<T, pullback::Symbol<T, Mode>, Op> {
  using ReturnType = pullback::Symbol<T, Mode>;
};

}  // namespace Eigen
