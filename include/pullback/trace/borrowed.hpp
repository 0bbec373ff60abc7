// `pb::constant` and `pb::ref`: plain data that a traced function reads in place, and may address with traced indices.
#pragma once

#include <memory>

#include "pullback/trace/record.hpp"
#include "pullback/trace/replayed/frame.hpp"

namespace pullback {
namespace detail {

// An element of `object`, which `self` stands for.
template <class Self, class T, class... Key>
constexpr auto element_at(const Self& self, const T& object, const Key&... index) {
  if constexpr (AnyTraced<Key...>) return lift(trace_of(index...), self)(index...);
  else if constexpr (requires { object(index...); }) return object(index...);
  else if constexpr (sizeof...(Key) == 2) return [&](auto i, auto j) { return object.begin()[i].begin()[j]; }(index...);
  else return object.begin()[(index + ...)];
}

#define PULLBACK_INDEXING(object)                                                                       \
  constexpr auto operator()(const auto&... index) const { return element_at(*this, object, index...); } \
  constexpr auto operator[](const auto& index) const { return element_at(*this, object, index); }

template <PlainOperand T>
struct Borrowed {
  const T* object;
  bool is_local;  // It dies before the program runs, and so is copied after all.
  PULLBACK_INDEXING(*object)
};

template <PlainOperand T>
struct Shared {
  std::shared_ptr<const T> object;
  auto size() const { return object->size(); }
  PULLBACK_INDEXING(*object)
};

// A std::array is its own constant, which keeps a function frozen.
template <PlainOperand T>
struct IndexedArray : T {
  PULLBACK_INDEXING(static_cast<const T&>(*this))
};
#undef PULLBACK_INDEXING

template <class T>
struct PlainInPlace {
  using Form = typename Plain<T>::Form;
  using Owned = typename Plain<T>::Owned;
  static constexpr bool borrows = true;
};
template <class T>
struct Plain<Borrowed<T>> : PlainInPlace<T> {
  static auto view(const Borrowed<T>& x, const Arena& arena) {
    auto all = Plain<T>::view(*x.object, arena);
    return x.is_local ? kept_copy(all, arena) : all;
  }
};
template <class T>
struct Plain<Shared<T>> : PlainInPlace<T> {
  static auto view(const Shared<T>& x, const Arena& arena) { return Plain<T>::view(*arena.copy(x)->object, arena); }
};
template <class T>
struct Plain<IndexedArray<T>> : Plain<T> {};

template <class Object>
using StridedMap = Eigen::Map<const Object, Eigen::Unaligned, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;

// Eigen's `colwise()` or `rowwise()`, which still knows that its matrix is borrowed.
template <class Vectors, class Dense>
struct BorrowedVectors : Vectors {
  Dense matrix;
  const Dense& _expression() const { return matrix; }
};

// An Eigen object in every way. Its views stay borrowed, and any other expression of it is evaluated when traced.
template <class Object>
class BorrowedDense : public StridedMap<Object> {
  const StridedMap<Object>& plain() const { return *this; }

  template <class T>
  auto still_borrowed(const T& x) const {
    if constexpr (InMemory<T>) return BorrowedDense<typename T::PlainObject>(x.derived(), owner);
    else return x;
  }

 public:
  std::shared_ptr<const void> owner;  // of the elements, or null if they are the caller's

  template <InMemory T>
  explicit BorrowedDense(const T& x, std::shared_ptr<const void> keeps = {})
      : StridedMap<Object>(
            x.data(), x.rows(), x.cols(),
            {Object::IsRowMajor ? x.rowStride() : x.colStride(), Object::IsRowMajor ? x.colStride() : x.rowStride()}),
        owner(std::move(keeps)) {}

  auto colwise() const { return BorrowedVectors<decltype(plain().colwise()), BorrowedDense>{plain().colwise(), *this}; }
  auto rowwise() const { return BorrowedVectors<decltype(plain().rowwise()), BorrowedDense>{plain().rowwise(), *this}; }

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
  static auto view(const BorrowedDense<Object>& x, const Arena& arena) {
    if (x.owner != nullptr) arena.copy(x.owner);
    return Plain<StridedMap<Object>>::view(x, arena);
  }
};

// A temporary of such a type takes its elements with it.
template <class T>
concept MayOwnElements =
    !InMemory<T> || std::is_base_of_v<Eigen::PlainObjectBase<T>, T> || std::is_base_of_v<Eigen::RefBase<T>, T>;

// Whether the object that has x's elements is a local of the traced function. A map may stand for one.
template <class T>
bool dies_with_trace(const T& x) {
  if constexpr (requires { x.nestedExpression(); }) return dies_with_trace(x.nestedExpression());
  else if constexpr (requires { Frame::holds(x.data()); }) return Frame::holds(&x) || Frame::holds(x.data());
  else return Frame::holds(&x);
}

template <class T>
concept Viewable = PlainOperand<T> && requires(const T& x, const Arena& arena) { Plain<T>::view(x, arena); };

}  // namespace detail

// A copy of `x` that a traced function reads in place, also at traced indices. Copies of it share their elements.
template <detail::PlainOperand T>
  requires(!detail::Number<T>)
constexpr auto constant(const T& x) {
  using namespace detail;
  using Owned = typename Plain<T>::Owned;
  if constexpr (requires { Plain<T>::literal; }) {
    return IndexedArray<Owned>{x};
  } else if constexpr (EigenDense<T>) {
    const auto copy = std::make_shared<const Owned>(x);
    return BorrowedDense<Owned>(*copy, copy);
  } else if constexpr (std::constructible_from<Owned, const T&>) {
    return Shared<Owned>{std::make_shared<const Owned>(x)};
  } else {
    using Vector = std::vector<std::remove_cvref_t<decltype(*x.begin())>>;
    return Shared<Vector>{std::make_shared<const Vector>(x.begin(), x.end())};
  }
}

// Lets a traced function read `x` in place, where it would otherwise copy it. Its elements must outlive the call,
// unless `x` is a local variable of the traced function, which is copied.
template <detail::Viewable T>
constexpr auto ref(const T& x) {
  using namespace detail;
  if constexpr (!InMemory<T>) return Borrowed<T>{&x, !std::is_constant_evaluated() && dies_with_trace(x)};
  else if constexpr (requires { x.owner; }) return x;
  else return dies_with_trace(x) ? pullback::constant(x) : BorrowedDense<typename T::PlainObject>(x);
}
template <detail::PlainOperand T>
  requires detail::MayOwnElements<T>
void ref(const T&& temporary) = delete;

}  // namespace pullback
