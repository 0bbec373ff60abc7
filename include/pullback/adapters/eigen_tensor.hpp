// Makes Eigen's Tensor, TensorFixedSize and TensorMap operands, in either storage order. An index means what it means
// to Eigen, and a gradient has its argument's storage order.
#pragma once

#include <unsupported/Eigen/CXX11/Tensor>

#include "pullback/support/warnings.hpp"

PULLBACK_DETAIL_BEGIN_QUIET

#include "pullback/operands/tensor.hpp"

namespace pullback::detail {

template <class Array, class Owner>
struct PlainEigenTensor {
  using Element = std::remove_const_t<typename Owner::Scalar>;
  static constexpr int rank = int(Owner::NumIndices);
  static constexpr Order order = int(Owner::Layout) == int(Eigen::RowMajor) ? Order::row_major : Order::column_major;
  using Form = form::Tensor<type_of<Element>, rank>;

  static auto view(const Array& x, const Arena& arena) {
    return native_view<rank, Element>(x.data(), shape_of(x), order, arena);
  }
  static View<Element, rank> target(Array& x) {
    View<Element, rank> all{x.data(), {}, {}};
    std::copy_n(shape_of(x).begin(), rank, all.extent);
    all.make_dense(order);
    return all;
  }

 private:
  static Extents<rank> shape_of([[maybe_unused]] const Array& x) {
    Extents<rank> shape{};
    // `dimension` takes a signed axis in a map and an unsigned one in a tensor.
    if constexpr (rank > 0)
      for (int axis = 0; axis < rank; ++axis) shape[std::size_t(axis)] = Index(x.dimension(std::uint8_t(axis)));
    return shape;
  }
};

template <Number T, int Rank, int Options, class Int>
struct Plain<Eigen::Tensor<T, Rank, Options, Int>>
    : PlainEigenTensor<Eigen::Tensor<T, Rank, Options, Int>, Eigen::Tensor<T, Rank, Options, Int>> {
  using Owned = Eigen::Tensor<T, Rank, Options, Int>;

  static void resize([[maybe_unused]] Owned& x, [[maybe_unused]] const Index* extent) {
    if constexpr (Rank > 0) {
      Eigen::array<Int, std::size_t(Rank)> shape;
      for (int axis = 0; axis < Rank; ++axis) shape[std::size_t(axis)] = Int(extent[axis]);
      x.resize(shape);
    }
  }
};

template <Number T, class Sizes, int Options, class Int>
struct Plain<Eigen::TensorFixedSize<T, Sizes, Options, Int>>
    : PlainEigenTensor<Eigen::TensorFixedSize<T, Sizes, Options, Int>, Eigen::TensorFixedSize<T, Sizes, Options, Int>> {
  using Owned = Eigen::TensorFixedSize<T, Sizes, Options, Int>;
};

template <class Mapped, int Options, template <class> class Pointer>
struct Plain<Eigen::TensorMap<Mapped, Options, Pointer>>
    : PlainEigenTensor<Eigen::TensorMap<Mapped, Options, Pointer>, Mapped> {
  using Owned = Eigen::Tensor<std::remove_const_t<typename Mapped::Scalar>, int(Mapped::NumIndices),
                              int(Mapped::Layout), typename Mapped::Index>;
};

}  // namespace pullback::detail

PULLBACK_DETAIL_END_QUIET
