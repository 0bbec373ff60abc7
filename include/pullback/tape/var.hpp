// The scalar that records. A statement's right side is a `VarExpr`, which becomes one entry when a `Var` receives it.
//
// A `VarExpr` is its expression tree with the chain rule already applied: a value, and a slope for each Var below it.
// So it owns all it needs, and its type tells only the number of leaves, which keeps Eigen's many statements cheap to
// compile.
#pragma once

#include "pullback/operands/plain.hpp"
#include "pullback/tape/recording.hpp"

// Stronger than [[likely]]: values stay in registers, and are saved only on the way that calls out.
#define PULLBACK_NEARLY_ALWAYS(test) __builtin_expect_with_probability(test, 1, 0.9999)

namespace pullback {

// A namespace of their own keeps the library's other names out of the lookup in a user's call.
namespace on_tape {
template <detail::Real T>
class Var;
template <detail::Real T, int N>
class VarExpr;
}  // namespace on_tape
using namespace on_tape;  // NOLINT(google-build-using-namespace)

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

// The scalar of generate/, which shares the tape's care for Eigen's algorithms.
template <class X>
inline constexpr bool is_symbolic = false;
template <class X>
concept Symbolic = is_symbolic<std::remove_cvref_t<X>>;
// A real scalar whose zero may have a slope.
template <class X>
concept Sloped = VarLike<X> || Symbolic<X>;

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
  Statement operand[unsigned(N)];
};

// Writes one statement at the head, which has room.
template <class T, int N>
PULLBACK_INLINE VarKey append_statement(TapeHead& head, const Leaves<T, N>& leaves) {
  auto* const first = static_cast<Edge<T>*>(head.next);
  int count = 0;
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
    if (!repeats) first[count].slope = slope, first[count++].operand = leaves.operand[k];
  }
  const VarKey last = ++head.last;
  head.next = first + count, head.counts[Statement(last)] = EdgeCount(count);
  return last;
}

}  // namespace detail

namespace on_tape {

// What Var and VarExpr share. Members that end in an underscore are the library's.
template <class T, class Derived>
class VarBase {
 public:
  using Real = T;

  T value_{};
  detail::VarKey key_ = 0;
  // Only in a forward derivative that keeps no tape. With +0, GCC would clear small matrices by a slow string
  // instruction.
  T tangent_ = -T{};

  PULLBACK_INLINE constexpr T value() const { return value_; }
  template <detail::Arithmetic U>
  constexpr explicit operator U() const {
    return static_cast<U>(value_);
  }

#define PULLBACK_UPDATE(op)                         \
  template <class X>                                \
    requires detail::VarOperands<Derived, X>        \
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

// A float or double that remembers how it was computed. One made from a number is a constant, and needs no tape.
template <detail::Real T>
class Var : public VarBase<T, Var<T>> {
 public:
  constexpr Var() = default;
  template <detail::Arithmetic U>
  PULLBACK_INLINE constexpr Var(U x) {  // NOLINT(google-explicit-constructor): it stands in for a double.
    this->value_ = static_cast<T>(x);
  }
  template <int N>
  PULLBACK_INLINE constexpr Var(const VarExpr<T, N>& x) {  // NOLINT(google-explicit-constructor)
    this->value_ = x.value_;
    if (!std::is_constant_evaluated()) record(x);
  }
  PULLBACK_INLINE constexpr Var(T x, T tangent, detail::VarKey key) : VarBase<T, Var>{x, key, tangent} {}

  template <int N>
  PULLBACK_INLINE constexpr Var& operator=(const VarExpr<T, N>& x) {
    return *this = Var(x);
  }

 private:
  template <int N>
  PULLBACK_INLINE void record(const VarExpr<T, N>& x) {
    using namespace detail;
    TapeHead& head = current_head;
    const bool fits = std::uintptr_t(head.next) + N * sizeof(Edge<T>) <= std::uintptr_t(head.end);
    if (PULLBACK_NEARLY_ALWAYS((x.key_ ^ head.last) >> 32 == 0 && fits)) {
      this->key_ = append_statement(head, x.leaves_);
    } else if (x.key_ != 0) {
      Edge<T> copy[unsigned(N)];  // so that x itself stays in registers
#pragma GCC unroll 16
      for (int k = 0; k < N; ++k) copy[k].slope = x.leaves_.slope[k], copy[k].operand = x.leaves_.operand[k];
      this->key_ = Tape<T>::add_slowly(x.key_, copy, N);
      this->tangent_ = x.tangent_;
    }
  }
};

// The result of an operation on Vars. It can do all that a Var can, so `auto y = a * b;` is an ordinary variable.
// Its key is the OR of its leaves', unless its call goes op by op, where it is a statement already.
template <detail::Real T, int N>
class VarExpr : public VarBase<T, VarExpr<T, N>> {
 public:
  detail::Leaves<T, N> leaves_{};

  constexpr VarExpr() = default;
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
    this->value_ = recorded.value_, this->tangent_ = recorded.tangent_, this->key_ = recorded.key_;
    leaves_ = {{1}, {detail::Statement(recorded.key_)}};
    return *this;
  }
};

}  // namespace on_tape
}  // namespace pullback
