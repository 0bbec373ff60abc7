// Changes of element type, and the parts of a complex number. With cotangents conjugated, these are the only ops that
// are not holomorphic; all are linear, which gives their forward rules.
#pragma once

#include "pullback/primitives/logic.hpp"

namespace pullback::detail {

// Between integers and real numbers, or between complex precisions. The engine names the target type.
template <Type To>
struct Convert : Map<1, is_differentiable(To) ? trait::linear : trait::no_derivative> {
  static constexpr const char* name = "convert";
  static constexpr Type result_type(Type /*operand*/) { return To; }
  template <class V>
  PULLBACK_INLINE static constexpr auto apply(V x) {
    using Y = Native<To>;
    if constexpr (is_integer(To) && (!math::Whole<V> || sizeof(Y) < sizeof(ElementOf<V>)))
      return lanewise([](auto lane) { return math::to_integer<Y>(lane); }, x);
    else if constexpr (Packed<V>) return __builtin_convertvector(x, Pack<Y, lanes<V>>);
    else return static_cast<Y>(x);
  }
  static constexpr auto pull(auto g, auto /*y*/, auto x) { return converted(g, x.type()); }
};

// An integer x, which must lie between the bounds of the user's type. C++ would wrap around where it does not.
struct InRange : Map<3, trait::check | trait::has_rewrite | trait::no_derivative> {
  static constexpr const char* name = "in_range";
  template <class V>
  PULLBACK_INLINE static constexpr V apply(V x, V low, V high) {
    if (any(x < low) || any(x > high)) {
      lanewise([](auto lane, auto least, auto most) { return check_range(lane, least, most), lane; }, x, low, high);
    }
    return x;
  }
  static constexpr Value rewrite(Handle auto y) {
    const auto x = y.input(0);
    const bool fits = x.attribute() >= y.input(1).attribute() && x.attribute() <= y.input(2).attribute();
    return x.is_constant() && fits ? x : Value{};
  }
};

template <std::integral T, Handle V>
constexpr Value in_range_of(V x) {
  using Limits = std::numeric_limits<T>;
  return map<InRange>(x, V(integer(x.builder, Limits::min())), V(integer(x.builder, to_index(Limits::max()))));
}

struct MakeComplex : Map<2, trait::linear> {
  static constexpr const char* name = "complex";
  static constexpr Type result_type(Type operand) { return complex_of(operand); }
  static constexpr auto apply(auto re, auto im) { return std::complex(re, im); }
  static constexpr auto pull(auto g, auto /*y*/, auto /*re*/, auto /*im*/) { return Cotangents{{real(g), -imag(g)}}; }
};
struct RealPart : Map<1, trait::linear> {
  static constexpr const char* name = "real";
  static constexpr Type result_type(Type operand) { return real_of(operand); }
  static constexpr auto apply(auto z) { return z.real(); }
  static constexpr auto pull(auto g, auto /*y*/, auto z) { return converted(g, z.type()); }
};
struct ImagPart : Map<1, trait::linear> {
  static constexpr const char* name = "imag";
  static constexpr Type result_type(Type operand) { return real_of(operand); }
  static constexpr auto apply(auto z) { return z.imag(); }
  static constexpr auto pull(auto g, auto /*y*/, auto /*z*/) {
    return map<MakeComplex>(decltype(g)(constant(g, 0)), -g).with_mask(g.masked);
  }
};
struct Conjugate : Map<1, trait::linear> {
  static constexpr const char* name = "conj";
  static constexpr auto apply(auto z) { return std::conj(z); }
  static constexpr auto pull(auto g, auto /*y*/, auto /*z*/) { return conj(g); }
};

constexpr Value real(Handle auto z) { return is_complex(z.type()) ? map<RealPart>(z).with_mask(z.masked) : z; }
constexpr Value imag(Handle auto z) {
  return is_complex(z.type()) ? map<ImagPart>(z).with_mask(z.masked) : zeros_like(z);
}
constexpr Value conj(Handle auto z) { return is_complex(z.type()) ? map<Conjugate>(z).with_mask(z.masked) : z; }

// A complex number gives a real type its real part.
template <Handle V>
constexpr Value converted(V x, Type to) {
  const Type from = x.type();
  to = stored_type(to);
  if (from == to) return x;
  if (x.is_constant() &&
      (is_differentiable(to) || (is_integer(to) && !is_differentiable(from) && math::abs(x.number()) < 2e9)))
    return constant(x.builder, to, x.number()).with_mask(x.masked);
  if (to == Type::boolean) return not_equal(x, 0);
  if (from == Type::boolean) return where(x, constant(x.builder, to, 1), 0);
  if (is_complex(from) && !is_complex(to)) return converted(V(real(x)), to);
  if (is_complex(to)) {
    const V re = converted(V(real(x)), real_of(to));
    return map<MakeComplex>(re, converted(V(imag(x)), real_of(to))).with_mask(x.masked);
  }
  if (from == Type::i64 && to == Type::i32) x = in_range_of<std::int32_t>(x);
  const Value y = to == Type::f64   ? map<Convert<Type::f64>>(x)
                  : to == Type::f32 ? map<Convert<Type::f32>>(x)
                  : to == Type::i64 ? map<Convert<Type::i64>>(x)
                                    : map<Convert<Type::i32>>(x);
  return y.with_mask(x.masked);
}

constexpr Value stop_gradient(Handle auto x) {
  if (x.is_constant() || !is_differentiable(x.type())) return x;
  if (!is_small(x)) return add_step<StopGradient>(x.builder, x.type(), {x}, x.shape());
  Values all = elements_of(x, unrolled_size(x.shape()));
  for (Value& one : all) one = stop_gradient(decltype(x)(one));
  return from_elements(x, all, x.shape());
}

// The value of `accurate` with the derivatives of `smooth`.
constexpr Value surrogate(Handle auto accurate, Value smooth) {
  return add_step<Surrogate>(accurate.builder, smooth.type(), {accurate, smooth}, smooth.shape());
}

}  // namespace pullback::detail
