// The scalar that generated code is traced on. An operation adds a step, and a comparison asks which way to go.
//
// Its `Mode` does both. `Tracing` is here, and probe.hpp has the modes that run Ceres' functors.
#pragma once

#include <compare>

#include "pullback/generate/tracer.hpp"
#include "pullback/tape/var.hpp"

namespace pullback {

// A namespace of their own keeps the library's other names out of the lookup in a user's call.
namespace symbolic {

struct Tracing {
  // A constant, which needs no tracer, or a step.
  struct Tag {
    double number = 0;
    int id = 0;
    unsigned serial = 0;
  };

  static constexpr Tag fixed(double x) { return {x}; }
  static constexpr Tag given(double x, bool /*is_integer*/) { return {x}; }
  static constexpr bool is_constant(const Tag& x) { return x.id == 0; }

  template <detail::Handle V>
  static Tag tag_of(V x) {
    return x.is_constant() ? Tag{x.number()} : Tag{0, x.id, detail::BasicTracer<V>::current().serial()};
  }
  template <detail::Handle V = detail::Value>
  static V step_of(const Tag& x) {
    auto& tracer = detail::BasicTracer<V>::current();
    if (x.id == 0) return constant(tracer.traced(), detail::Type::f64, x.number);
    if (x.serial != tracer.serial()) tracer.refuse_stale();
    return {tracer.traced(), x.id};
  }

  template <class D, class... Tags>
  static constexpr Tag apply(const Tags&... x) {
    using namespace detail;
    if ((is_constant(x) && ...)) return {value_of_op<D>(x.number...)};
    const Value inputs[] = {step_of(x)...};
    Tracer::current().spend();
    return tag_of(simplified(&Registered<D>::op, D::result_type(Type::f64), inputs, sizeof...(x)));
  }
  template <class D>
  static constexpr bool compare(const Tag& a, const Tag& b) {
    if (is_constant(a) && is_constant(b)) return D::apply(a.number, b.number);
    const detail::Value first = step_of(a);
    return detail::Tracer::current().compare<D>(first, step_of(b));
  }
};

template <detail::Real T, class Mode = Tracing>
class Symbol;

}  // namespace symbolic
using symbolic::Symbol;

namespace detail {

template <class X>
inline constexpr bool is_symbol = false;
template <class T, class Mode>
inline constexpr bool is_symbol<Symbol<T, Mode>> = true;
// The other modes leave Eigen's algorithms as they are, since they must compute what Ceres' jets do.
template <class T>
inline constexpr bool is_symbolic<Symbol<T>> = true;

// The type of the first Symbol. Clang asks for it even where there is none.
template <class First, class... Rest>
constexpr auto* symbol_among() {
  if constexpr (is_symbol<First> || sizeof...(Rest) == 0) return static_cast<First*>(nullptr);
  else return symbol_among<Rest...>();
}
template <class... X>
using SymbolIn = std::remove_pointer_t<decltype(symbol_among<X...>())>;

// Numbers and Symbols of one type, with at least one Symbol.
template <class... X>
concept SymbolOperands = (is_symbol<X> || ...) && ((std::same_as<X, SymbolIn<X...>> || Arithmetic<X>) && ...);

// The element-wise op D on them.
template <class D, class... X>
constexpr SymbolIn<X...> symbolic_map(const X&... x) {
  using S = SymbolIn<X...>;
  return S::of_(S::Mode_::template apply<D>(S(x).tag_...));
}

}  // namespace detail

namespace symbolic {

// Stands in for a float or a double. Members that end in an underscore are the library's.
template <detail::Real T, class Mode>
class Symbol {
 public:
  using Real = T;
  using Mode_ = Mode;
  typename Mode::Tag tag_{};

  constexpr Symbol() = default;
  template <detail::Arithmetic U>
  constexpr Symbol(U x)  // NOLINT(google-explicit-constructor): it stands in for a double.
      : tag_(Mode::given(double(static_cast<T>(x)), !std::floating_point<U>)) {}
  static constexpr Symbol of_(const typename Mode::Tag& tag) {
    Symbol x;
    x.tag_ = tag;
    return x;
  }

  // Only a constant has one.
  constexpr T value() const {
    if (!is_constant_())
      detail::fail<Error>(detail::generate_label,
                          "a Symbol is read as a plain number, which would fix it at the example's; keep it a Symbol");
    return static_cast<T>(tag_.number);
  }
  template <detail::Arithmetic U>
  constexpr explicit operator U() const {
    if constexpr (std::same_as<U, bool>) return *this != 0;
    else return static_cast<U>(value());
  }

  constexpr bool is_constant_() const { return Mode::is_constant(tag_); }
  Symbol without_slope_(const Symbol& sources, const char* reason) const {
    if (detail::Tracer::is_running()) detail::Tracer::current().note_missing_slope(reason);
    return detail::symbolic_map<detail::WithoutSlope>(*this, sources);
  }

  Symbol& operator+=(const Symbol& x) { return *this = *this + x; }
  Symbol& operator-=(const Symbol& x) { return *this = *this - x; }
  Symbol& operator*=(const Symbol& x) { return *this = *this * x; }
  Symbol& operator/=(const Symbol& x) { return *this = *this / x; }
  Symbol& operator++() { return *this += 1; }
  Symbol& operator--() { return *this -= 1; }
  Symbol operator++(int) { return std::exchange(*this, *this + 1); }
  Symbol operator--(int) { return std::exchange(*this, *this - 1); }
  constexpr Symbol operator+() const { return *this; }
  constexpr Symbol operator-() const { return detail::symbolic_map<detail::Negate>(*this); }
  bool operator!() const { return *this == 0; }
};

#define PULLBACK_SYMBOL_OPERATOR(op, D)                                    \
  template <class A, class B>                                              \
    requires detail::SymbolOperands<A, B>                                  \
  constexpr detail::SymbolIn<A, B> operator op(const A & a, const B & b) { \
    return detail::symbolic_map<detail::D>(a, b);                          \
  }
PULLBACK_SYMBOL_OPERATOR(+, Add)
PULLBACK_SYMBOL_OPERATOR(-, Sub)
PULLBACK_SYMBOL_OPERATOR(*, Mul)
PULLBACK_SYMBOL_OPERATOR(/, Div)
#undef PULLBACK_SYMBOL_OPERATOR

#define PULLBACK_SYMBOL_COMPARISON(op, D)                               \
  template <class A, class B>                                           \
    requires detail::SymbolOperands<A, B>                               \
  constexpr bool operator op(const A& a, const B& b) {                  \
    using S = detail::SymbolIn<A, B>;                                   \
    return S::Mode_::template compare<detail::D>(S(a).tag_, S(b).tag_); \
  }
PULLBACK_SYMBOL_COMPARISON(==, Equal)
PULLBACK_SYMBOL_COMPARISON(!=, NotEqual)
PULLBACK_SYMBOL_COMPARISON(<, Less)
PULLBACK_SYMBOL_COMPARISON(<=, LessEqual)
PULLBACK_SYMBOL_COMPARISON(>, Greater)
PULLBACK_SYMBOL_COMPARISON(>=, GreaterEqual)
#undef PULLBACK_SYMBOL_COMPARISON

template <class A, class B>
  requires detail::SymbolOperands<A, B>
std::partial_ordering operator<=>(const A& a, const B& b) {
  using Order = std::partial_ordering;
  return a < b ? Order::less : a > b ? Order::greater : a == b ? Order::equivalent : Order::unordered;
}

}  // namespace symbolic
}  // namespace pullback
