// The parts, modulus and angle of a number that may be complex.
#pragma once

#include "pullback/ops/piecewise.hpp"
#include "pullback/ops/trigonometric.hpp"

namespace pullback {
namespace detail {

struct RealValued {
  static constexpr Type result_type(Type operand) { return real_of(operand); }
};
struct RealOf : RealValued {
  static constexpr const char* name = "real";
  static constexpr Value of(Handle auto z) { return real(z); }
};
struct ImagOf : RealValued {
  static constexpr const char* name = "imag";
  static constexpr Value of(Handle auto z) { return imag(z); }
};
struct ConjugateOf {
  static constexpr const char* name = "conj";
  static constexpr Value of(Handle auto z) { return conj(z); }
};
struct Modulus : RealValued {
  static constexpr const char* name = "abs";
  static constexpr Value of(Handle auto z) { return hypot(real(z), imag(z)); }
};
struct SquaredModulus : RealValued {
  static constexpr const char* name = "abs2";
  static constexpr Value of(Handle auto z) {
    return is_complex(z.type()) ? real(z) * real(z) + imag(z) * imag(z) : z * z;
  }
};
struct Angle : RealValued {
  static constexpr const char* name = "arg";
  static constexpr Value of(Handle auto z) { return atan2(imag(z), real(z)); }
};

}  // namespace detail

constexpr auto real(const detail::Operand auto& z) {
  return detail::elementwise<detail::RealOf, detail::Domain::any>(z);
}
constexpr auto imag(const detail::Operand auto& z) {
  return detail::elementwise<detail::ImagOf, detail::Domain::any>(z);
}
constexpr auto conj(const detail::Operand auto& z) {
  return detail::elementwise<detail::ConjugateOf, detail::Domain::any>(z);
}
constexpr auto arg(const detail::Operand auto& z) {
  return detail::elementwise<detail::Angle, detail::Domain::floating>(z);
}
constexpr auto abs2(const detail::Operand auto& z) {
  return detail::elementwise<detail::SquaredModulus, detail::Domain::numbers>(z);
}
constexpr auto complex(const detail::Operand auto& re, const detail::Operand auto& im) {
  return detail::elementwise<detail::MakeComplex, detail::Domain::real>(re, im);
}

template <detail::Operand X>
constexpr auto abs(const X& x) {
  using namespace detail;
  return elementwise<std::conditional_t<is_complex(FormOf<X>::type), Modulus, Abs>, Domain::numbers>(x);
}

namespace detail::form {
constexpr auto conjugate(const Traced auto& z) { return pullback::conj(z); }
constexpr auto cwiseAbs(const Traced auto& x) { return pullback::abs(x); }
constexpr auto cwiseAbs2(const Traced auto& x) { return pullback::abs2(x); }
}  // namespace detail::form

}  // namespace pullback
