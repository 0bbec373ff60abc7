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
  enum { RequireInitialization = 1 };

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
