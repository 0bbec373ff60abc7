// `pb::ref`: plain data that a traced function reads in place, and may address with traced indices.
#pragma once

#include "pullback/core/trace.hpp"

namespace pullback {
namespace detail {

template <PlainOperand T>
struct Borrowed {
  const T* object;

  template <class... Key>
  constexpr auto operator()(const Key&... index) const {
    if constexpr (AnyTraced<Key...>) return lift(trace_of(index...), *this)(index...);
    else if constexpr (requires { (*object)(index...); }) return (*object)(index...);
    else return object->begin()[(index + ...)];
  }
  constexpr auto operator[](const auto& index) const { return (*this)(index); }
};

template <class T>
struct Plain<Borrowed<T>> {
  using Form = typename Plain<T>::Form;
  using Owned = typename Plain<T>::Owned;
  static constexpr bool borrows = true;
  static auto view(const Borrowed<T>& x, const Keeper& keeper) { return Plain<T>::view(*x.object, keeper); }
};

template <class T>
concept InMemory = EigenDense<T> && (T::Flags & Eigen::DirectAccessBit) != 0;

template <class Object>
using StridedMap = Eigen::Map<const Object, Eigen::Unaligned, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;

// An Eigen object in every way. Its views stay borrowed, and any other expression of it is evaluated when traced.
template <class Object>
class BorrowedDense : public StridedMap<Object> {
  const StridedMap<Object>& plain() const { return *this; }

  template <class T>
  static auto still_borrowed(const T& x) {
    if constexpr (InMemory<T>) return BorrowedDense<typename T::PlainObject>(x.derived());
    else return x;
  }

 public:
  template <InMemory T>
  explicit BorrowedDense(const T& x)
      : StridedMap<Object>(
            x.data(), x.rows(), x.cols(),
            {Object::IsRowMajor ? x.rowStride() : x.colStride(), Object::IsRowMajor ? x.colStride() : x.rowStride()}) {}

#define PULLBACK_VIEW(member)                                                             \
  template <class... A>                                                                   \
  auto member(const A&... more) const {                                                   \
    if constexpr (AnyTraced<A...>) return lift(trace_of(more...), *this).member(more...); \
    else return still_borrowed(plain().member(more...));                                  \
  }
#define PULLBACK_SIZED_VIEW(member)                                                                             \
  PULLBACK_VIEW(member)                                                                                         \
  template <int First, int... N, class... A>                                                                    \
  auto member(const A&... more) const {                                                                         \
    if constexpr (AnyTraced<A...>) return lift(trace_of(more...), *this).template member<First, N...>(more...); \
    else return still_borrowed(plain().template member<First, N...>(more...));                                  \
  }
  // clang-format off
  PULLBACK_VIEW(array) PULLBACK_VIEW(matrix) PULLBACK_VIEW(transpose) PULLBACK_VIEW(row) PULLBACK_VIEW(col)
  PULLBACK_VIEW(operator()) PULLBACK_VIEW(dot) PULLBACK_VIEW(cwiseProduct)
  PULLBACK_SIZED_VIEW(head) PULLBACK_SIZED_VIEW(tail) PULLBACK_SIZED_VIEW(segment) PULLBACK_SIZED_VIEW(block)
      auto operator[](const auto& index) const { return (*this)(index); }
  // clang-format on
#undef PULLBACK_VIEW
#undef PULLBACK_SIZED_VIEW
};

template <class Object>
struct Plain<BorrowedDense<Object>> : Plain<StridedMap<Object>> {
  static constexpr bool borrows = true;
};

// A temporary of such a type takes its elements with it.
template <class T>
concept MayOwnElements =
    !InMemory<T> || std::is_base_of_v<Eigen::PlainObjectBase<T>, T> || std::is_base_of_v<Eigen::RefBase<T>, T>;

}  // namespace detail

// Lets a traced function read `x` in place, where it would otherwise copy it. Its elements must outlive the call.
template <detail::PlainOperand T>
  requires requires(const T& x, const detail::Keeper& keeper) { detail::Plain<T>::view(x, keeper); }
constexpr auto ref(const T& x) {
  if constexpr (detail::InMemory<T>) return detail::BorrowedDense<typename T::PlainObject>(x);
  else return detail::Borrowed<T>{&x};
}
template <detail::PlainOperand T>
  requires detail::MayOwnElements<T>
void ref(const T&& temporary) = delete;

}  // namespace pullback
