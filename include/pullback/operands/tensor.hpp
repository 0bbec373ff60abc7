// Row-major arrays of static rank and run-time extents: `Tensor` owns its elements and `view` borrows them.
#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <utility>

#include "pullback/operands/plain.hpp"

namespace pullback {
namespace detail {

inline constexpr int max_rank = 8;

template <int Rank>
using Extents = std::array<Index, std::size_t(Rank)>;

// The number of elements, once the extents are known to be sound and their bytes countable.
template <std::size_t Rank>
constexpr Index checked_size(const char* op, const std::array<Index, Rank>& shape, Index element_bytes) {
  bool empty = false;
  int axis = 0;
  for (const Index n : shape) {
    if (n < 0) fail<ShapeError>(op, "extent %d is %td, which is negative", axis, n);
    empty = empty || n == 0;
    ++axis;
  }
  if (empty) return 0;
  Index bytes = element_bytes;
  for (const Index n : shape)
    if (__builtin_mul_overflow(bytes, n, &bytes)) fail<LimitError>(op, "the size overflows at an extent of %td", n);
  return bytes / element_bytes;
}

// What an owning and a borrowing tensor share.
template <int Rank>
class Shaped {
  static_assert(Rank >= 0 && Rank <= max_rank, "pullback: a tensor's rank is at most 8.");

 public:
  static constexpr int rank = Rank;

  constexpr Shaped() = default;
  constexpr Shaped(const char* op, const Extents<Rank>& extents, Index element_bytes)
      : shape_(extents), size_(checked_size(op, extents, element_bytes)) {}

  constexpr const Extents<Rank>& shape() const { return shape_; }
  constexpr Index size() const { return size_; }
  constexpr Index extent(int axis) const {
    if (axis < 0 || axis >= Rank) fail<IndexError>("extent", "axis %d is outside a tensor of rank %d", axis, Rank);
    return shape_[std::size_t(axis)];
  }

 protected:
  constexpr Index offset(const Extents<Rank>& index) const {
    Index flat = 0;
    for (int axis = 0; axis < Rank; ++axis) {
      const Index i = index[std::size_t(axis)];
      const Index n = shape_[std::size_t(axis)];
      if (i < 0 || i >= n) fail<IndexError>("tensor", "index %td on axis %d is outside [0, %td)", i, axis, n);
      if (size_ > 0) flat = flat * n + i;
    }
    return flat;
  }

 private:
  Extents<Rank> shape_{};
  Index size_ = Rank == 0 ? 1 : 0;
};

}  // namespace detail

// What `pb::view` returns. T may be const.
template <class T, int Rank>
  requires detail::Number<std::remove_const_t<T>>
class TensorView : public detail::Shaped<Rank> {
 public:
  using Scalar = std::remove_const_t<T>;

  constexpr TensorView(T* elements, const detail::Extents<Rank>& extents)
      : detail::Shaped<Rank>("view", extents, sizeof(T)), data_(elements) {
    if (elements == nullptr && this->size() > 0)
      detail::fail<ShapeError>("view", "the pointer is null, but there are %td elements", this->size());
  }

  constexpr T* data() const { return data_; }
  constexpr T* begin() const { return data_; }
  constexpr T* end() const { return data_ + this->size(); }

  template <std::integral... Int>
    requires(sizeof...(Int) == Rank)
  constexpr T& operator()(Int... index) const {
    return data_[this->offset({detail::to_index(index)...})];
  }

 private:
  T* data_;
};

template <class T, std::integral... Extent>
constexpr TensorView<T, int(sizeof...(Extent))> view(T* data, Extent... extent) {
  return {data, {detail::to_index(extent)...}};
}
template <class T, std::size_t Rank>
constexpr TensorView<T, int(Rank)> view(T* data, const std::array<detail::Index, Rank>& shape) {
  return {data, shape};
}

template <detail::Number T, int Rank>
class Tensor : public detail::Shaped<Rank> {
  using Base = detail::Shaped<Rank>;
  using Storage = Eigen::Array<T, Eigen::Dynamic, 1>;  // aligned, and real bools unlike std::vector

 public:
  using Scalar = T;

  Tensor() : elements_(Storage::Zero(this->size())) {}
  // Zeros.
  explicit Tensor(const detail::Extents<Rank>& extents)
      : Base("Tensor", extents, sizeof(T)), elements_(Storage::Zero(this->size())) {}
  template <std::integral... Extent>
    requires(sizeof...(Extent) == Rank && Rank > 0)
  explicit Tensor(Extent... extents) : Tensor(detail::Extents<Rank>{detail::to_index(extents)...}) {}
  // `elements` come in row-major order.
  Tensor(const detail::Extents<Rank>& extents, std::initializer_list<T> elements) : Tensor(extents) {
    if (std::cmp_not_equal(elements.size(), this->size()))
      detail::fail<ShapeError>("Tensor", "%zu elements were given for a size of %td", elements.size(), this->size());
    std::copy(elements.begin(), elements.end(), data());
  }
  template <class U>
    requires std::same_as<const U, const T>
  explicit Tensor(const TensorView<U, Rank>& other) : Tensor(other.shape()) {
    std::copy(other.begin(), other.end(), data());
  }

  Tensor(const Tensor&) = default;
  Tensor(Tensor&& other) noexcept(Rank > 0) : Tensor() { swap(other); }
  Tensor& operator=(const Tensor& other) {
    elements_ = other.elements_;  // first, since it may throw
    Base::operator=(other);
    return *this;
  }
  Tensor& operator=(Tensor&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Tensor() = default;

  // Keeps the elements if their number stays the same, and otherwise sets them to zero.
  void resize(const detail::Extents<Rank>& extents) {
    const Base next("Tensor", extents, sizeof(T));
    if (next.size() != this->size()) Storage(Storage::Zero(next.size())).swap(elements_);
    Base::operator=(next);
  }

  T* data() { return elements_.data(); }
  const T* data() const { return elements_.data(); }
  T* begin() { return data(); }
  T* end() { return data() + this->size(); }
  const T* begin() const { return data(); }
  const T* end() const { return data() + this->size(); }

  template <std::integral... Int>
    requires(sizeof...(Int) == Rank)
  T& operator()(Int... index) {
    return data()[this->offset({detail::to_index(index)...})];
  }
  template <std::integral... Int>
    requires(sizeof...(Int) == Rank)
  const T& operator()(Int... index) const {
    return data()[this->offset({detail::to_index(index)...})];
  }

 private:
  void swap(Tensor& other) noexcept {
    std::swap(static_cast<Base&>(*this), static_cast<Base&>(other));
    elements_.swap(other.elements_);
  }

  Storage elements_;
};

namespace detail {

// The plain value of a tensor result.
template <Type T, int Rank>
struct OwnedTensor {
  using type = pullback::Tensor<Native<T>, Rank>;
};

// Dense elements of any number type as a program reads them: in place, or widened into memory kept for the call.
template <int Rank, Number T>
constexpr View<Native<type_of<T>>, Rank> native_view(const T* data, const auto& shape, Order order,
                                                     [[maybe_unused]] const Arena& arena) {
  View<Native<type_of<T>>, Rank> all{};
  for (int axis = 0; axis < Rank; ++axis) all.extent[axis] = Index(shape[std::size_t(axis)]);
  all.make_dense(order);
  if constexpr (NativeNumber<T>) all.data = const_cast<T*>(data);
  else all.data = kept_vector<T>(arena, all.size(), [data](std::size_t i) { return data[i]; }).data;
  return all;
}

template <class Array, class T, int Rank>
struct PlainTensor {
  using Form = form::Tensor<user_type_of<T>, Rank>;
  using Owned = pullback::Tensor<T, Rank>;

  static constexpr auto view(const Array& x, const Arena& arena) {
    return native_view<Rank, T>(x.data(), x.shape(), Order::row_major, arena);
  }
  static constexpr View<T, Rank> target(auto& x) {
    View<T, Rank> all{x.data(), {}, {}};
    std::copy(x.shape().begin(), x.shape().end(), all.extent);
    all.make_dense(Order::row_major);
    return all;
  }
};

template <class T, int Rank>
struct Plain<pullback::Tensor<T, Rank>> : PlainTensor<pullback::Tensor<T, Rank>, T, Rank> {
  static void resize(pullback::Tensor<T, Rank>& x, const Index* extent) {
    Extents<Rank> shape;
    std::copy_n(extent, Rank, shape.begin());
    x.resize(shape);
  }
};

template <class T, int Rank>
struct Plain<TensorView<T, Rank>> : PlainTensor<TensorView<T, Rank>, std::remove_const_t<T>, Rank> {};

}  // namespace detail
}  // namespace pullback
