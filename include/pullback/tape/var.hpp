// The scalar that records. A statement's right side is a `VarExpr`, which becomes one entry when a `Var` receives it.
//
// A `VarExpr` is its expression tree with the chain rule already applied: a value, and a slope for each Var below it.
// So it owns all it needs, and its type tells only the number of leaves, which keeps Eigen's many statements cheap to
// compile. Tangents are computed throughout, but only the slow way reads them, and the compiler moves them there.
#pragma once

#include <compare>

#include "pullback/ops/operators.hpp"
#include "pullback/tape/recording.hpp"
#include "pullback/tape/slopes.hpp"

namespace pullback {

template <detail::Real T>
class Var;
template <detail::Real T, int N>
class VarExpr;

namespace detail {

// A longer statement is recorded in parts.
inline constexpr int max_leaves = 12;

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

namespace detail {

// The element-wise `Recipe` at one point. Bit i of `active` tells whether operand i is a Var.
template <class Recipe, class T, int arity, unsigned active>
struct Linearised {
  using Rule = Slopes<Recipe, T, arity>;
  static constexpr const SlopeListing& listing = Rule::listing;
  static constexpr bool is_polynomial = listing.is_polynomial;

  static constexpr bool varies(int i) { return (active >> i & 1) != 0 && listing.slope[i] != SlopeListing::absent; }
  static constexpr bool bends(int i, int j) {
    return varies(i) && varies(j) && listing.curvature[i][j] != SlopeListing::absent;
  }
  static constexpr unsigned lines_of(int order) {
    unsigned bits = order == 1 ? SlopeListing::for_value : 0;
    for (int i = 0; i < arity; ++i)
      for (int j = 0; j < arity; ++j) {
        if (order == 1 && varies(i)) bits |= SlopeListing::for_slope(i);
        if (order == 2 && bends(i, j)) bits |= SlopeListing::for_curvature(i, j);
      }
    return bits;
  }

  PULLBACK_INLINE static T times(T a, T b) {
    if constexpr (is_polynomial) return a * b;
    else return guarded_product(a, b);
  }

  T lines[unsigned(listing.size)];
  T tangents[unsigned(arity)];

  template <int i>
  PULLBACK_INLINE T slope() const {
    constexpr int line = listing.slope[i];
    if constexpr (varies(i)) return lines[line];
    else return 0;
  }
  template <int i, int j = 0>
  PULLBACK_INLINE T slope_tangent() const {
    if constexpr (j == arity) {
      return -T{};  // Adding this zero is free.
    } else if constexpr (bends(i, j)) {
      constexpr int line = listing.curvature[i][j];
      return times(lines[line], tangents[j]) + slope_tangent<i, j + 1>();
    } else {
      return slope_tangent<i, j + 1>();
    }
  }
};

// The chain rule for one operand, whose leaves go to `y` from `first` on.
template <class Local, class T, int N, class X>
PULLBACK_INLINE void chain([[maybe_unused]] Leaves<T, N>& y, [[maybe_unused]] int first, [[maybe_unused]] T slope,
                           [[maybe_unused]] const X& x) {
  if constexpr (Pending<X>) {
#pragma GCC unroll 16
    for (int k = 0; k < leaves_in<X>; ++k) {
      y.slope[first + k] = Local::times(slope, x.leaves_.slope[k]);
      y.operand[first + k] = x.leaves_.operand[k];
    }
  } else if constexpr (VarLike<X>) {
    y.slope[first] = slope, y.operand[first] = x.statement_;
  }
}

// The tangent of the same.
template <class Local, class T, int N, class X>
PULLBACK_INLINE void chain_tangents([[maybe_unused]] VarExpr<T, N>& y, [[maybe_unused]] int first,
                                    [[maybe_unused]] T slope, [[maybe_unused]] T slope_tangent,
                                    [[maybe_unused]] const X& x) {
  if constexpr (VarLike<X>) y.tangent_ += Local::times(slope, x.tangent_);
  if constexpr (Pending<X>) {
#pragma GCC unroll 16
    for (int k = 0; k < leaves_in<X>; ++k)
      y.leaves_.slope_tangent[first + k] =
          Local::times(slope, x.leaves_.slope_tangent[k]) + Local::times(slope_tangent, x.leaves_.slope[k]);
  } else if constexpr (VarLike<X>) {
    y.leaves_.slope_tangent[first] = slope_tangent;
  }
}

template <class T, class X>
PULLBACK_INLINE T tangent_in([[maybe_unused]] const X& x) {
  if constexpr (VarLike<X>) return x.tangent_;
  else return 0;
}
template <class T, class X>
PULLBACK_INLINE TapeHead<T>* head_in([[maybe_unused]] const X& x) {
  if constexpr (VarLike<X>) return x.tape_.get();
  else return nullptr;
}
// A temporary passes its hold on, which saves counting twice. Gives the number of holds taken.
template <class X>
PULLBACK_INLINE int take_hold([[maybe_unused]] X&& x) {
  if constexpr (Pending<X> && !std::is_reference_v<X>) return int(x.release_() != nullptr);
  else return 0;
}

// How an operand travels, so that operands that differ in no way that matters share their code.
template <class T, class X>
using Passed = std::conditional_t<
    !VarLike<X>, T,
    std::conditional_t<Pending<X> && std::same_as<X, std::remove_cvref_t<X>>, X&&, const std::remove_cvref_t<X>&>>;

template <class T, int count, class Local, int... i, class... X>
PULLBACK_INLINE VarExpr<T, count> chained(Local& local, std::integer_sequence<int, i...> /*positions*/, X&&... x) {
  constexpr int value = Local::listing.value;
  TapeHead<T>* head = nullptr;
  ((head = joint_head(head, head_in<T>(x))), ...);
  VarExpr<T, count> y;
  y.value_ = local.lines[value];
  int first = 0;
  ((chain<Local>(y.leaves_, first, local.template slope<i>(), x), first += leaves_in<X>), ...);
  if (Local::is_polynomial || (head != nullptr && head->has_tangents)) {
    Local::Rule::template run<Local::lines_of(2), Local::lines_of(1)>(local.lines);
    first = 0;
    ((chain_tangents<Local>(y, first, local.template slope<i>(), local.template slope_tangent<i>(), x),
      first += leaves_in<X>),
     ...);
  }
  const int taken = (take_hold(static_cast<X&&>(x)) + ...);
  if (head != nullptr && taken != 1) head->holders += std::size_t(1 - taken);
  y.tape_.exchange(head);
  return y;
}

// One element-wise op on numbers and Vars.
template <class Recipe, class T, int... i, class... X>
PULLBACK_INLINE auto operate(std::integer_sequence<int, i...> positions, X&&... x) {
  constexpr int count = (leaves_in<X> + ...);
  if constexpr (count > max_leaves) {
    return operate<Recipe, T>(positions, std::conditional_t<(leaves_in<X> > 1), Var<T>, X&&>(static_cast<X&&>(x))...);
  } else {
    using Local = Linearised<Recipe, T, sizeof...(X), ((unsigned(VarLike<X>) << i) | ...)>;
    constexpr int value = Local::listing.value;
    Local local{{number_in<T>(x)...}, {tangent_in<T>(x)...}};
    Local::Rule::template run<Local::lines_of(1)>(local.lines);
    if constexpr (Local::listing.lines[value].type == Type::boolean) {
      return local.lines[value] != 0;
    } else if constexpr (!(Local::varies(i) || ...)) {
      return Var<T>(local.lines[value]);
    } else {
      return chained<T, count>(local, positions, static_cast<X&&>(x)...);
    }
  }
}

template <class Rule, class T, int masks = 0>
using ScalarRecipe = Elementwise<Rule, type_of<T>, form::Scalar<type_of<T>>, masks>;

}  // namespace detail

#define PULLBACK_VAR_OPERATOR(op, Rule)                                                                 \
  template <class A, class B>                                                                           \
    requires detail::VarOperands<A, B>                                                                  \
  PULLBACK_INLINE auto operator op(A&& a, B&& b) {                                                      \
    using T = detail::RealIn<A, B>;                                                                     \
    return detail::operate<detail::ScalarRecipe<detail::Rule, T>, T>(                                   \
        detail::UpTo<2>{}, static_cast<detail::Passed<T, A>>(a), static_cast<detail::Passed<T, B>>(b)); \
  }
PULLBACK_VAR_OPERATOR(+, Add)
PULLBACK_VAR_OPERATOR(-, Sub)
PULLBACK_VAR_OPERATOR(*, Times)
PULLBACK_VAR_OPERATOR(/, Over)
#undef PULLBACK_VAR_OPERATOR

template <detail::VarLike X>
PULLBACK_INLINE auto operator-(X&& x) {
  using T = detail::RealIn<X>;
  return detail::operate<detail::ScalarRecipe<detail::Negate, T>, T>(detail::UpTo<1>{},
                                                                     static_cast<detail::Passed<T, X>>(x));
}
template <detail::VarLike X>
PULLBACK_INLINE X operator+(const X& x) {
  return x;
}

// Comparisons see values alone, and as C++ would: a Var<float> meets a double as a double.
#define PULLBACK_VAR_COMPARISON(op)                                                                      \
  template <class A, class B>                                                                            \
    requires detail::VarOperands<A, B>                                                                   \
  PULLBACK_INLINE constexpr auto operator op(const A& a, const B& b) {                                   \
    using T = decltype(detail::RealIn<A, B>{} + std::conditional_t<std::floating_point<A>, A, float>{} + \
                       std::conditional_t<std::floating_point<B>, B, float>{});                          \
    return detail::number_in<T>(a) op detail::number_in<T>(b);                                           \
  }
PULLBACK_VAR_COMPARISON(==)
PULLBACK_VAR_COMPARISON(!=)
PULLBACK_VAR_COMPARISON(<)
PULLBACK_VAR_COMPARISON(<=)
PULLBACK_VAR_COMPARISON(>)
PULLBACK_VAR_COMPARISON(>=)
PULLBACK_VAR_COMPARISON(<=>)
#undef PULLBACK_VAR_COMPARISON

}  // namespace pullback
