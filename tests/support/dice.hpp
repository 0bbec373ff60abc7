// Seeded random sizes and tensors, and what naive references need to walk and compare them.
#pragma once

#include <pullback/operands/tensor.hpp>
#include <random>

#include "support/close.hpp"

class Dice {
 public:
  // From `low` to `high`, both included.
  long operator()(long low, long high) {
    return low + static_cast<long>(bits_() % static_cast<unsigned long>(high - low + 1));
  }

  // Multiples of 1/4 in [-2, 2], so that zeros and ties are common.
  template <class... Extent>
  pullback::Tensor<double, sizeof...(Extent)> tensor(Extent... extents) {
    pullback::Tensor<double, sizeof...(Extent)> x(extents...);
    for (double& element : x) element = static_cast<double>((*this)(-8, 8)) / 4;
    return x;
  }

  template <class T, class... Extent>
  pullback::Tensor<T, sizeof...(Extent)> ids(long low, long high, Extent... extents) {
    pullback::Tensor<T, sizeof...(Extent)> x(extents...);
    for (T& element : x) element = static_cast<T>((*this)(low, high));
    return x;
  }

 private:
  std::mt19937 bits_{1};
};

template <std::size_t Rank>
void for_each_index(const std::array<std::ptrdiff_t, Rank>& shape, const auto& visit, auto... outer) {
  if constexpr (sizeof...(outer) == Rank) visit(outer...);
  else
    for (long i = 0; i < shape[sizeof...(outer)]; ++i) for_each_index(shape, visit, outer..., i);
}

template <int Rank>
bool close(const pullback::Tensor<double, Rank>& got, const pullback::Tensor<double, Rank>& want) {
  return got.shape() == want.shape() &&
         std::equal(got.begin(), got.end(), want.begin(), [](double a, double b) { return close(a, b); });
}
