// Arithmetic on values, as rules write it.
//
// A product or quotient whose first operand is masked is guarded: its zeros stay zeros against an infinite or NaN
// slope. So a rule writes `g * slope`, and needs no more care. Rewrites keep the floating-point result, except that in
// steps made by rules the sign of a zero is free.
#pragma once

#include "pullback/primitives/map.hpp"
#include "pullback/support/error.hpp"

namespace pullback::detail {

constexpr bool is_power_of_two(Value x) {
  return x.is_constant() && is_differentiable(x.type()) && (x.attribute() & 0xfffffffffffff) == 0 &&
         math::abs(x.number()) > 1e-9 && math::abs(x.number()) < 1e9;
}
constexpr bool ignores_zero_sign(Value y) { return y.step().derived || is_integer(y.type()); }

struct Mul;

constexpr bool is_scaled_exactly(Handle auto x) { return x.template is<Mul>() && is_power_of_two(x.input(1)); }

// a + b, where either may be absent.
template <Handle V>
constexpr Value sum_of_present(V a, V b) {
  return a.id == 0 ? b : b.id == 0 ? a : a + b;
}

struct Negate : Map<1, trait::has_rewrite> {
  static constexpr const char* name = "negate";
  template <class V>
  PULLBACK_INLINE static constexpr V apply(V x) {
    if constexpr (math::Whole<V>) return math::sub(V{}, x);
    else return -x;
  }
  static constexpr auto pull(auto g, auto /*y*/, auto /*x*/) { return -g; }
  static constexpr Value rewrite(Handle auto y) {
    const auto x = y.input(0);
    if (x.template is<Negate>()) return x.input(0);
    if (y.step().derived && x.template is<Mul>() && x.input(1).rank() == 0 &&
        (x.rank() > 0 || x.input(1).is_constant()))
      return x.input(0) * -x.input(1);
    return folded<Negate>(y);
  }
};

struct Add : Map<2, trait::has_rewrite | trait::has_push> {
  static constexpr const char* name = "add";
  template <class V>
  PULLBACK_INLINE static constexpr V apply(V a, V b) {
    return math::add(a, b);
  }
  static constexpr auto pull(auto g, auto /*y*/, auto /*a*/, auto /*b*/) { return Cotangents{{g, g}}; }
  static constexpr Value push(const auto* t, auto /*y*/, const Site& /*in*/) { return sum_of_present(t[0], t[1]); }
  static constexpr Value rewrite(Handle auto y) {
    const auto a = y.input(0);
    const auto b = y.input(1);
    const Step& first = y.builder->steps[a.id];
    const Step& second = y.builder->steps[b.id];
    const bool derived = y.builder->steps[y.id].derived;
    if (a.id == b.id && derived) return a * 2;
    // A factor below 1 stays inside, where it may keep the sum from overflowing.
    if (derived && first.op->id == second.op->id && is_scaled_exactly(b) && is_scaled_exactly(a) &&
        math::abs(a.input(1).number()) >= 1) {
      if (a.input(1) == b.input(1)) return (a.input(0) + b.input(0)) * a.input(1);
      if (a.input(1).equals(-b.input(1).number())) return (a.input(0) - b.input(0)) * a.input(1);
    }
    if (((first.traits | second.traits) & kind::constant) == 0) return {};
    if (ignores_zero_sign(y) && (a.equals(0) || b.equals(0))) return b.equals(0) ? a : b;
    return folded<Add>(y);
  }
};

struct Sub : Map<2, trait::has_rewrite> {
  static constexpr const char* name = "subtract";
  template <class V>
  PULLBACK_INLINE static constexpr V apply(V a, V b) {
    return math::sub(a, b);
  }
  static constexpr auto pull(auto g, auto /*y*/, auto /*a*/, auto /*b*/) { return Cotangents{{g, -g}}; }
  static constexpr Value rewrite(Handle auto y) {
    const auto b = y.input(1);
    return !b.is_constant() ? Value{} : b.attribute() == 0 ? y.input(0) : folded<Sub>(y);
  }
};

struct Mul : Map<2, trait::has_rewrite | trait::has_push> {
  static constexpr const char* name = "multiply";
  template <class V>
  PULLBACK_INLINE static constexpr V apply(V a, V b) {
    return math::mul(a, b);
  }
  static constexpr auto pull(auto g, auto /*y*/, auto a, auto b) {
    if (a != b) return Cotangents{{g * b, g * a}};
    // The rows of a Jacobian share twice a scalar. For an array, a factor that stays outside can leave a sum.
    return Cotangents{{a.rank() == 0 && g.rank() == 0 ? g * (a * 2) : g * a * 2}};
  }
  // Without it, forward mode would make both cotangents for each tangent.
  template <Handle V>
  static constexpr Value push(const V* t, V y, const Site& in) {
    const V a = in.inputs[0];
    const V b = in.inputs[1];
    if (a.id == b.id) return pull(t[0], y, a, b).of[0];
    return t[1].id == 0 ? t[0] * b : t[0].id == 0 ? t[1] * a : V(t[0] * b) + V(t[1] * a);
  }
  static constexpr Value rewrite(Handle auto y) {
    const auto b = y.input(1);
    if (!b.is_constant()) return {};
    const auto a = y.input(0);
    if (b.equals(1)) return a;
    if (y.step().derived && a.template is<Negate>()) return a.input(0) * -b;
    if (y.step().derived && a.template is<Mul>() && a.input(1).is_constant() &&
        (is_power_of_two(b) || is_power_of_two(a.input(1))))
      return a.input(0) * (a.input(1) * b);
    return folded<Mul>(y);
  }
};

struct Div : Map<2, trait::has_rewrite | trait::costly> {
  static constexpr const char* name = "divide";
  template <class V>
  PULLBACK_INLINE static constexpr V apply(V a, V b) {
    return math::div(a, b);
  }
  // Never squares b, which could overflow.
  static constexpr auto pull(auto g, auto y, auto /*a*/, auto b) {
    const auto scaled = g / b;
    return Cotangents{{scaled, -(scaled * y)}};
  }
  static constexpr Value rewrite(Handle auto y) {
    const auto a = y.input(0);
    const auto b = y.input(1);
    if (!b.is_constant() || is_complex(y.type())) return {};
    if (a.is_constant()) return constant(y, math::div(a.number(), b.number()));
    return is_power_of_two(b) ? a * (1 / b.number()) : Value{};
  }
};

// An array over a scalar, by way of the scalar's inverse, which is input 2. Several times faster than dividing.
struct DivideBy : Map<3> {
  static constexpr const char* name = "divide_by";
  template <class V>
  PULLBACK_INLINE static constexpr V apply(V a, V b, [[maybe_unused]] V inverse) {
    if constexpr (Packed<V>) return math::divide_by(a, b[0], inverse[0]);
    else return math::div(a, b);
  }
  static constexpr auto pull(auto g, auto y, auto /*a*/, auto b, auto /*inverse*/) {
    return Cotangents{{g / b, -(g * y / b)}};
  }
};

// y, a product or quotient of a, unless a is zero. A scalar asks only once y is NaN, which keeps its code straight.
template <class V>
PULLBACK_INLINE constexpr V keeping_zero(V a, V y) {
  if constexpr (Real<V>) {
    if (!math::is_nan(y)) [[likely]]
      return y;
  }
  return select(a == V{}, a, y);
}

// These two are ops of their own because `where(a == 0, 0, a * b)` has the wrong derivative in a.
struct GuardedMul : Map<2, trait::has_rewrite> {
  static constexpr const char* name = "guarded_multiply";
  template <class V>
  PULLBACK_INLINE static constexpr V apply(V a, V b) {
    return keeping_zero(a, math::mul(a, b));
  }
  static constexpr auto pull(auto g, auto /*y*/, auto a, auto b) {
    return Cotangents{{g.with_mask(true) * b, a.with_mask(true) * g.with_mask(false)}};
  }
  static constexpr Value rewrite(Handle auto y) {
    const auto a = y.input(0);
    const auto b = y.input(1);
    if (a.equals(0)) return zeros_like(y);
    return a.is_constant() || (b.is_constant() && math::is_finite(b.number())) ? a * b : Value{};
  }
};

struct GuardedDiv : Map<2, trait::has_rewrite | trait::costly> {
  static constexpr const char* name = "guarded_divide";
  template <class V>
  PULLBACK_INLINE static constexpr V apply(V a, V b) {
    return keeping_zero(a, math::div(a, b));
  }
  static constexpr auto pull(auto g, auto y, auto /*a*/, auto b) {
    return Cotangents{{g.with_mask(true) / b, -(y.with_mask(true) * (g.with_mask(true) / b).with_mask(false))}};
  }
  static constexpr Value rewrite(Handle auto y) {
    const auto a = y.input(0);
    const auto b = y.input(1);
    if (a.equals(0)) return zeros_like(y);
    return a.is_constant() || (b.is_constant() && math::abs(b.number()) > 0) ? a / b : Value{};
  }
};

// Integer division, which rounds towards zero as in C++.
template <bool remainder>
struct Quotient : Map<2, trait::check | trait::has_rewrite | trait::no_derivative> {
  static constexpr const char* name = remainder ? "remainder" : "quotient";
  template <class V>
  PULLBACK_INLINE static constexpr V apply(V a, V b) {
    const auto one_lane = []<class T>(T x, T y) -> T {
      if (y == 0) fail<NumericError>(name, "the integer %td is divided by zero", Index(x));
      if (y == -1) return remainder ? 0 : math::sub(T(0), x);
      return remainder ? x % y : x / y;
    };
    return lanewise(one_lane, a, b);
  }
  static constexpr Value rewrite(Handle auto y) {
    const auto a = y.input(0);
    const auto b = y.input(1);
    if (!a.is_constant() || !b.is_constant() || b.equals(0) || b.equals(-1)) return {};
    return constant_bits(y.builder, y.type(), apply(a.attribute(), b.attribute()));
  }
};

constexpr Value unfilled(Value x) { return x.builder->steps[x.id].rank > 0 && x.is<Fill>() ? x.input(0) : x; }

// Commutative ops keep constants last, and scalars after arrays, so that equal steps are found.
constexpr bool comes_first(Value a, Value b) {
  const Step* steps = a.builder->steps;
  if ((steps[a.id].rank | steps[b.id].rank) != 0) a = unfilled(a), b = unfilled(b);
  const Step& x = steps[a.id];
  const Step& y = steps[b.id];
  if (((x.traits ^ y.traits) & kind::constant) != 0) return (y.traits & kind::constant) != 0;
  return x.rank != y.rank ? x.rank > y.rank : a.id <= b.id;
}

template <Handle V>
constexpr Value operator-(V x) {
  return map<Negate>(x).with_mask(x.masked);
}
template <Handle V>
constexpr Value operator+(V a, V b) {
  return {a.builder, (a.id <= b.id ? map<Add>(a, b) : map<Add>(b, a)).id, a.masked && b.masked};
}
template <Handle V>
constexpr Value operator-(V a, V b) {
  return map<Sub>(a, b).with_mask(a.masked && b.masked);
}
template <Handle V>
constexpr Value operator*(V a, V b) {
  if (a.masked || b.masked) return (a.masked ? map<GuardedMul>(a, b) : map<GuardedMul>(b, a)).with_mask(true);
  return comes_first(a, b) ? map<Mul>(a, b) : map<Mul>(b, a);
}
template <Handle V>
constexpr Value operator/(V a, V b) {
  if (a.masked) return map<GuardedDiv>(a, b).with_mask(true);
  const V divisor = unfilled(b);
  if (unfilled(a).rank() == 0 || divisor.rank() > 0 || is_small(a) || is_complex(a.type()) || is_power_of_two(divisor))
    return map<Div>(a, b);
  if (a.builder->deriving && is_scaled_exactly(a) && !divisor.is_constant()) return a.input(0) / (divisor / a.input(1));
  return map<DivideBy>(a, divisor, V(map<Div>(V(constant(a, 1)), divisor)));
}

// Not a constraint: before testing that, Clang would declare an operator on two numbers, which is an error.
#define PULLBACK_WITH_NUMBER(op)                           \
  template <class V, std::enable_if_t<Handle<V>, int> = 0> \
  constexpr Value operator op(V a, double b) {             \
    return a op V(constant(a, b));                         \
  }                                                        \
  template <class V, std::enable_if_t<Handle<V>, int> = 0> \
  constexpr Value operator op(double a, V b) {             \
    return V(constant(b, a)) op b;                         \
  }
PULLBACK_WITH_NUMBER(+)
PULLBACK_WITH_NUMBER(-)
PULLBACK_WITH_NUMBER(*)
PULLBACK_WITH_NUMBER(/)
#undef PULLBACK_WITH_NUMBER

// The number of elements of x along the axes in a bit set.
constexpr Value count_along(Handle auto x, std::int64_t axes) {
  decltype(x) count = integer(x.builder, 1);
  for (int axis = 0; axis < x.rank(); ++axis)
    if ((axes >> axis & 1) != 0) count = count * x.extent(axis);
  return count;
}
constexpr Value size_of(Handle auto x) { return count_along(x, all_axes(x.rank())); }

}  // namespace pullback::detail
