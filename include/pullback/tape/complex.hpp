// std::complex of Vars, which Eigen's FFT and matrix functions compute with. The standard library's own would not take
// a VarExpr for a Var, and takes shortcuts where a part is zero.
#pragma once

#include <complex>

#include "pullback/tape/standard.hpp"

template <class T>
class std::complex<pullback::Var<T>> {
  using Var = pullback::Var<T>;

 public:
  using value_type = Var;

  constexpr complex() = default;
  complex(const Var& re, const Var& im) : re_(re), im_(im) {}
  template <class X>
    requires pullback::detail::VarLike<X> || pullback::detail::Arithmetic<X>
  explicit(pullback::detail::Arithmetic<X>) complex(const X& re) : re_(re) {}  // NOLINT(google-explicit-constructor)
  template <std::floating_point U>
  complex(const complex<U>& z) : re_(z.real()), im_(z.imag()) {}  // NOLINT(google-explicit-constructor)

  constexpr Var real() const { return re_; }
  constexpr Var imag() const { return im_; }
  void real(const Var& re) { re_ = re; }
  void imag(const Var& im) { im_ = im; }

  const complex& __rep() const { return *this; }  // NOLINT(bugprone-reserved-identifier): libstdc++'s functions ask.

  complex& operator=(pullback::detail::Arithmetic auto re) { return *this = complex(re); }
  complex& operator*=(pullback::detail::Arithmetic auto x) { return *this = {re_ * x, im_ * x}; }
  complex& operator/=(pullback::detail::Arithmetic auto x) { return *this = {re_ / x, im_ / x}; }
  complex& operator+=(const complex& z) { return *this = *this + z; }
  complex& operator-=(const complex& z) { return *this = *this - z; }
  complex& operator*=(const complex& z) { return *this = *this * z; }
  complex& operator/=(const complex& z) { return *this = *this / z; }

  template <pullback::detail::Arithmetic X>
  friend bool operator==(const complex& z, X x) {
    return z.re_ == x && z.im_ == 0;
  }
  friend complex operator+(const complex& a, const complex& b) { return {a.re_ + b.re_, a.im_ + b.im_}; }
  friend complex operator-(const complex& a, const complex& b) { return {a.re_ - b.re_, a.im_ - b.im_}; }
  friend complex operator*(const complex& a, const complex& b) {
    return {a.re_ * b.re_ - a.im_ * b.im_, a.re_ * b.im_ + a.im_ * b.re_};
  }
  friend complex operator/(const complex& a, const complex& b) {
    const T scale = std::max(std::abs(b.re_.value()), std::abs(b.im_.value()));  // Its square could overflow.
    const complex turned(b.re_ / scale, -b.im_ / scale);
    const complex top = a * turned;
    const Var bottom = b.re_ * turned.re_ - b.im_ * turned.im_;
    return {top.re_ / bottom, top.im_ / bottom};
  }

  friend Var abs(const complex& z) { return pullback::hypot(z.re_, z.im_); }
  friend Var norm(const complex& z) { return z.re_ * z.re_ + z.im_ * z.im_; }
  friend complex exp(const complex& z) {
    const Var size = pullback::exp(z.re_);
    return {size * pullback::cos(z.im_), size * pullback::sin(z.im_)};
  }
  friend complex log(const complex& z) { return {pullback::log(abs(z)), pullback::atan2(z.im_, z.re_)}; }
  friend complex pow(const complex& z, const complex& p) { return z.re_ == 0 && z.im_ == 0 ? z : exp(p * log(z)); }
  friend complex pow(const complex& z, const Var& p) { return pow(z, complex(p)); }
  template <int N>
  friend complex pow(const complex& z, const pullback::VarExpr<T, N>& p) {
    return pow(z, complex(p));
  }
  friend complex sqrt(const complex& z) {
    const bool is_right = z.re_ >= 0;
    const Var larger = pullback::sqrt((abs(z) + (is_right ? 1 : -1) * z.re_) / 2);
    if (larger == 0) return {larger, z.im_};
    const int sign = std::signbit(z.im_.value()) ? -1 : 1;
    return is_right ? complex(larger, z.im_ / (2 * larger)) : complex(sign * z.im_ / (2 * larger), sign * larger);
  }

 private:
  Var re_, im_;
};
