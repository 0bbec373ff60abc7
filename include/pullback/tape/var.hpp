// The scalar that records. A statement's right side is a `VarExpr`, which becomes one entry when a `Var` receives it.
//
// A `VarExpr` is its expression tree with the chain rule already applied: a value, and a slope for each Var below it.
// So it owns all it needs, and its type tells only the number of leaves, which keeps Eigen's many statements cheap to
// compile.
#pragma once

#include "pullback/core/operand.hpp"
#include "pullback/tape/recording.hpp"

namespace pullback {

template <detail::Real T>
class Var;
template <detail::Real T, int N>
class VarExpr;

namespace detail {

template <class X>
struct VarTraits {
  using Real = void;
  static constexpr int leaves = 0;
  static constexpr bool is_pending = false;
};
template <class T>
struct VarTraits<Var<T>> {
  using Real = T;
  static constexpr int leaves = 1;
  static constexpr bool is_pending = false;
};
template <class T, int N>
struct VarTraits<VarExpr<T, N>> {
  using Real = T;
  static constexpr int leaves = N;
  static constexpr bool is_pending = true;
};
template <class X>
inline constexpr int leaves_in = VarTraits<std::remove_cvref_t<X>>::leaves;

template <class X>
concept VarLike = leaves_in<X> > 0;
template <class X>
concept Pending = VarTraits<std::remove_cvref_t<X>>::is_pending;
template <class X>
concept Arithmetic = std::is_arithmetic_v<std::remove_cvref_t<X>> || std::is_enum_v<std::remove_cvref_t<X>>;
// Numbers and Vars, with at least one Var.
template <class... X>
concept VarOperands = (VarLike<X> || ...) && ((VarLike<X> || Arithmetic<X>) && ...);

template <class... R>
constexpr auto shared_precision() {
  constexpr bool single = (std::same_as<R, float> || ...);
  static_assert(!single || !(std::same_as<R, double> || ...),
                "pullback: Var<float> and Var<double> do not mix; give the differentiated arguments one precision.");
  return std::conditional_t<single, float, double>{};
}
template <class... X>
using RealIn = decltype(shared_precision<typename VarTraits<std::remove_cvref_t<X>>::Real...>());

template <class T, class X>
PULLBACK_INLINE constexpr T number_in(const X& x) {
  if constexpr (VarLike<X>) return x.value();
  else return static_cast<T>(x);
}

template <class T, int N>
struct Leaves {
  T slope[unsigned(N)];
  T slope_tangent[unsigned(N)];
  Statement operand[unsigned(N)];
};

// A destructor that is called out of line, if only after an exception, would keep every temporary in memory.
#define PULLBACK_INLINE_LIFETIME(Class)                               \
  PULLBACK_INLINE constexpr Class() = default;                        \
  PULLBACK_INLINE constexpr Class(const Class&) = default;            \
  PULLBACK_INLINE constexpr Class& operator=(const Class&) = default; \
  PULLBACK_INLINE constexpr ~Class() = default;

// What Var and VarExpr share. Members that end in an underscore are the library's.
template <class T, class Derived>
class VarBase {
 public:
  using Real = T;

  T value_{};
  T tangent_{};
  Hold<T> tape_;

  PULLBACK_INLINE_LIFETIME(VarBase)

  PULLBACK_INLINE constexpr T value() const { return value_; }
  template <Arithmetic U>
  constexpr explicit operator U() const {
    return static_cast<U>(value_);
  }

#define PULLBACK_UPDATE(op)                         \
  template <class X>                                \
    requires VarOperands<Derived, X>                \
  PULLBACK_INLINE Derived& operator op##=(X && x) { \
    return self() = self() op static_cast<X&&>(x);  \
  }
  PULLBACK_UPDATE(+)
  PULLBACK_UPDATE(-)
  PULLBACK_UPDATE(*)
  PULLBACK_UPDATE(/)
#undef PULLBACK_UPDATE
  Derived& operator++() { return *this += 1; }
  Derived& operator--() { return *this -= 1; }
  Derived operator++(int) { return std::exchange(self(), self() + 1); }
  Derived operator--(int) { return std::exchange(self(), self() - 1); }
  constexpr bool operator!() const { return value_ == 0; }

 private:
  PULLBACK_INLINE Derived& self() { return static_cast<Derived&>(*this); }
};

}  // namespace detail

// A float or double that remembers how it was computed. One made from a number is a constant, and needs no tape.
template <detail::Real T>
class Var : public detail::VarBase<T, Var<T>> {
 public:
  detail::Statement statement_ = 0;

  PULLBACK_INLINE_LIFETIME(Var)

  template <detail::Arithmetic U>
  PULLBACK_INLINE constexpr Var(U x) {  // NOLINT(google-explicit-constructor): it stands in for a double.
    this->value_ = static_cast<T>(x);
  }
  template <int N>
  PULLBACK_INLINE Var(const VarExpr<T, N>& x) {  // NOLINT(google-explicit-constructor)
    record(x);
    this->tape_ = x.tape_;
  }
  template <int N>
  PULLBACK_INLINE Var(VarExpr<T, N>&& x) {  // NOLINT(google-explicit-constructor)
    record(x);
    this->tape_.exchange(x.release_());
  }
  PULLBACK_INLINE constexpr Var(T x, T tangent, detail::TapeHead<T>* head, detail::Statement statement)
      : statement_(statement) {
    this->value_ = x, this->tangent_ = tangent, this->tape_ = detail::Hold<T>(head);
  }

  template <int N>
  PULLBACK_INLINE Var& operator=(const VarExpr<T, N>& x) {
    record(x);
    this->tape_ = x.tape_;
    return *this;
  }

 private:
  template <int N>
  PULLBACK_INLINE void record(const VarExpr<T, N>& x) {
    detail::TapeHead<T>* const head = x.tape_.get();
    if (head == nullptr) {
      statement_ = 0, this->tangent_ = 0;
    } else if (head->end - head->next >= N) [[likely]] {
      statement_ = append(*head, x.leaves_), this->tangent_ = 0;
    } else {
      detail::Leaves<T, N> copy;  // so that x itself stays in registers
#pragma GCC unroll 16
      for (int k = 0; k < N; ++k) {
        copy.slope[k] = x.leaves_.slope[k], copy.slope_tangent[k] = x.leaves_.slope_tangent[k];
        copy.operand[k] = x.leaves_.operand[k];
      }
      statement_ = detail::Tape<T>::add_slowly(head, copy.slope, copy.slope_tangent, copy.operand, N);
      this->tangent_ = x.tangent_;
    }
    this->value_ = x.value_;
  }

  template <int N>
  PULLBACK_INLINE static detail::Statement append(detail::TapeHead<T>& head, const detail::Leaves<T, N>& leaves) {
    const detail::Statement statement = ++head.last;
    detail::Edge<T>* next = head.next;
    // A Var that the compiler can see twice, as in `x * x`, takes one edge.
    const auto same = [&](int j, int k) PULLBACK_INLINE_LAMBDA {
      const bool equal = leaves.operand[j] == leaves.operand[k];
      return __builtin_constant_p(equal) && equal;
    };
#pragma GCC unroll 16
    for (int k = 0; k < N; ++k) {
      T slope = leaves.slope[k];
      bool repeats = false;
#pragma GCC unroll 16
      for (int j = 0; j < N; ++j) {
        if (j < k && same(j, k)) repeats = true;
        if (j > k && same(j, k)) slope += leaves.slope[j];
      }
      if (!repeats) *next++ = {slope, leaves.operand[k], statement};
    }
    head.next = next;
    return statement;
  }
};

// The result of an operation on Vars. It can do all that a Var can, so `auto y = a * b;` is an ordinary variable.
template <detail::Real T, int N>
class VarExpr : public detail::VarBase<T, VarExpr<T, N>> {
 public:
  detail::Leaves<T, N> leaves_{};

  PULLBACK_INLINE_LIFETIME(VarExpr)

  template <detail::Arithmetic U>
  VarExpr(U x) {  // NOLINT(google-explicit-constructor)
    this->value_ = static_cast<T>(x);
  }
  // Only the way to fewer leaves is implicit, so that `test ? a * b : c` has one meaning.
  template <detail::VarLike X>
  explicit(detail::leaves_in<X> <= N) VarExpr(const X& x) {  // NOLINT(google-explicit-constructor)
    *this = x;
  }

  template <detail::VarLike X>
  VarExpr& operator=(const X& x) {
    const Var<T>& recorded = x;
    this->value_ = recorded.value_, this->tangent_ = recorded.tangent_, this->tape_ = recorded.tape_;
    leaves_ = {{1}, {}, {recorded.statement_}};
    return *this;
  }

  // Makes this a constant, and hands its hold on the tape to the caller.
  PULLBACK_INLINE detail::TapeHead<T>* release_() {
#pragma GCC unroll 16
    for (int k = 0; k < N; ++k) leaves_.operand[k] = 0;
    this->tangent_ = 0;
    return this->tape_.exchange(nullptr);
  }
};

#undef PULLBACK_INLINE_LIFETIME

}  // namespace pullback
