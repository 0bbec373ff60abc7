// Sweeps every real function against the C library in long double, over special values and the whole range.
//
// With PULLBACK_ULP_SAMPLES=n in the environment it draws n arguments and prints the errors of docs/accuracy.md.
#include "support/catch.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <random>
#include <vector>

#include "pullback/kernels/math.hpp"

namespace {

namespace detail = pullback::detail;
namespace math = detail::math;
using Long = long double;
using Reference = Long (*)(Long, Long);

const char* const requested_samples = std::getenv("PULLBACK_ULP_SAMPLES");

template <class T>
struct Arguments {
  std::vector<T> x;
  std::vector<T> y;
};

template <class T>
Arguments<T> draw_arguments() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> special{Limits::quiet_NaN()};
  for (const T value : {T(0), Limits::denorm_min(), Limits::min() / 2, Limits::min(), Limits::epsilon(), T(0.5),
                        std::nextafter(T(0.5), T(0)), T(1), T(1.5), T(2), T(2.5), T(3), 1 / Limits::epsilon() + 1,
                        std::log(Limits::max()), Limits::max(), Limits::infinity()}) {
    special.insert(special.end(), {value, -value});
  }
  Arguments<T> arguments;
  for (const T x : special) {
    for (const T y : special) {
      arguments.x.push_back(x);
      arguments.y.push_back(y);
    }
  }
  std::mt19937_64 random(1);
  const auto uniform = [&] { return static_cast<double>(random() >> 11) * 0x1p-52 - 1; };
  const auto draw = [&](std::size_t kind) {
    switch (kind % 10) {
      case 0: return std::ldexp(uniform(), static_cast<int>(uniform() * (Limits::max_exponent + 25)) - 25);
      case 1: return std::ldexp(uniform(), static_cast<int>(uniform() * 30));
      case 2: return uniform();
      case 3: return uniform() * 3;
      case 4: return uniform() * 8;
      case 5: return uniform() * 45;
      case 6: return uniform() * Limits::max_exponent * 0.85;  // Where exponentials leave the range.
      case 7: return std::copysign(1 + std::ldexp(uniform(), static_cast<int>(uniform() * 25) - 25), uniform());
      case 8: return std::round(std::ldexp(uniform(), static_cast<int>(uniform() * 10) + 12)) * (math::pi / 2);
      default: return std::round(uniform() * 40) / 2;
    }
  };
  // The kind changes only now and then, so that whole packs take the fast path of a kernel that has a slow one.
  const std::size_t count = requested_samples != nullptr ? std::strtoul(requested_samples, nullptr, 10) : 4000;
  for (std::size_t i = 0; i < count || arguments.x.size() % 16 != 0; ++i) {
    const double x = draw(i / 40);
    double y = draw(i / 400);
    // Powers over the whole range, whatever the base.
    if (i % 4 == 0) y = uniform() * Limits::max_exponent / (std::abs(std::log2(std::abs(x))) + 1e-30);
    arguments.x.push_back(static_cast<T>(x));
    arguments.y.push_back(static_cast<T>(y));
  }
  return arguments;
}

// In units of the last place of the exact result. A wrong NaN, infinity or sign of zero is an infinite error.
template <class T>
double ulps(T got, Long want) {
  using Limits = std::numeric_limits<T>;
  const T nearest = static_cast<T>(want);
  if (std::isnan(got) || std::isnan(want)) return std::isnan(got) == std::isnan(want) ? 0 : HUGE_VAL;
  if (std::isinf(got) || std::isinf(nearest)) return got == nearest ? 0 : HUGE_VAL;
  if (want == 0) return got == 0 && std::signbit(got) == std::signbit(want) ? 0 : HUGE_VAL;
  const int exponent = std::max(std::ilogb(want), Limits::min_exponent - 1);
  return static_cast<double>(std::ldexp(std::abs(got - want), Limits::digits - 1 - exponent));
}

template <class T>
struct Form {
  const char* name;
  std::size_t lanes;
  void (*apply)(const T* x, const T* y, T* out);
};

template <class V, class F>
Form<detail::ElementOf<V>> form(const char* name) {
  return {name, detail::lanes<V>, [](const auto* x, const auto* y, auto* out) {
            detail::store(out, F{}(detail::load<V>(x), detail::load<V>(y)));
          }};
}

template <class T>
void sweep(const char* name, Reference reference, double bound, std::initializer_list<Form<T>> forms) {
  static const Arguments<T> arguments = draw_arguments<T>();
  const auto& [x, y] = arguments;
  std::vector<Long> want(x.size());
  std::vector<T> got(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) want[i] = reference(x[i], y[i]);
  for (const Form<T>& each : forms) {
    for (std::size_t i = 0; i < x.size(); i += each.lanes) each.apply(&x[i], &y[i], &got[i]);
    double worst = 0;
    std::size_t at = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (const double error = ulps(got[i], want[i]); error > worst) {
        worst = error;
        at = i;
      }
    }
    if (requested_samples != nullptr) std::printf("%s %s %.2f\n", name, each.name, worst);
    std::array<char, 200> place{};
    std::snprintf(place.data(), place.size(), "%s(%.17g, %.17g) as %s is %.17g, not %.19Lg", name, x[at], y[at],
                  each.name, got[at], want[at]);
    INFO(place.data());
    // Where long double is no wider than double, the reference has errors of its own.
    CHECK(worst <= bound + (sizeof(Long) > sizeof(double) ? 0 : 4));
  }
}

template <class F>
void check(const char* name, Reference reference, double bound) {
  sweep<double>(name, reference, bound,
                {form<double, F>("double"), form<detail::Pack<double, detail::pack_bytes / 8>, F>("double-pack"),
                 form<detail::Pack<double, 2>, F>("double-pair")});
  sweep<float>(name, reference, bound,
               {form<float, F>("float"), form<detail::Pack<float, detail::pack_bytes / 4>, F>("float-pack"),
                form<detail::Pack<float, 2>, F>("float-pair")});
}

#define CHECK_FUNCTION(name, arguments, reference, bound)                                \
  check<decltype([](auto x, [[maybe_unused]] auto y) { return math::name arguments; })>( \
      #name, [](Long x, [[maybe_unused]] Long y) -> Long { return reference; }, bound)

#define CHECK_CONSTANT(name, arguments, reference, bound)                                                          \
  sweep<double>(                                                                                                   \
      #name, [](Long x, [[maybe_unused]] Long y) -> Long { return reference; }, bound,                             \
      {form<double, decltype([](double x, [[maybe_unused]] double y) { return math::constant::name arguments; })>( \
          "constant")})

#define CHECK_STANDARD(name, arguments, bound)                 \
  CHECK_FUNCTION(name, arguments, std::name arguments, bound); \
  CHECK_CONSTANT(name, arguments, std::name arguments, bound)

Long softplus(Long x) { return x > 50 ? x + std::exp(-x) : std::log1p(std::exp(x)); }
Long sech_squared(Long x) { return 1 / std::cosh(x) / std::cosh(x); }

}  // namespace

TEST_CASE("rounding and comparing functions are exact", "[math]") {
  CHECK_STANDARD(abs, (x), 0);
  CHECK_STANDARD(floor, (x), 0);
  CHECK_STANDARD(ceil, (x), 0);
  CHECK_STANDARD(round, (x), 0);
  CHECK_STANDARD(trunc, (x), 0);
  CHECK_FUNCTION(sign, (x), x > 0 ? 1 : x < 0 ? -1 : x, 0);
  CHECK_FUNCTION(min, (x, y), std::isunordered(x, y) ? x + y : x < y ? x : y, 0);
  CHECK_FUNCTION(max, (x, y), std::isunordered(x, y) ? x + y : x > y ? x : y, 0);
}

TEST_CASE("constant arithmetic gives the IEEE result", "[math]") {
  CHECK_CONSTANT(add, (x, y), static_cast<double>(x) + static_cast<double>(y), 0);
  CHECK_CONSTANT(sub, (x, y), static_cast<double>(x) - static_cast<double>(y), 0);
  CHECK_CONSTANT(mul, (x, y), static_cast<double>(x) * static_cast<double>(y), 0);
  CHECK_CONSTANT(div, (x, y), static_cast<double>(x) / static_cast<double>(y), 0);
}

TEST_CASE("roots and powers are accurate", "[math]") {
  CHECK_STANDARD(sqrt, (x), 0.501);
  CHECK_STANDARD(cbrt, (x), 4);
  CHECK_STANDARD(hypot, (x, y), 1.5);
  CHECK_STANDARD(pow, (x, y), 2);
  CHECK_FUNCTION(rsqrt, (x), 1 / std::sqrt(x), 1.5);
}

TEST_CASE("exponentials and logarithms are accurate", "[math]") {
  CHECK_STANDARD(exp, (x), 1.5);
  CHECK_STANDARD(expm1, (x), 3);
  CHECK_STANDARD(log, (x), 2);
  CHECK_STANDARD(log1p, (x), 2);
  CHECK_STANDARD(log2, (x), 2.5);
  CHECK_STANDARD(log10, (x), 2.5);
}

TEST_CASE("circular functions are accurate", "[math]") {
  CHECK_STANDARD(sin, (x), 2.5);
  CHECK_STANDARD(cos, (x), 2.5);
  // Called directly, since only builds with a fused multiply-add use it.
  sweep<double>("sin", [](Long x, Long) { return std::sin(x); }, 1.5,
                {form<double, decltype([](double x, double) { return math::fused_sincos(x).sin; })>("double-fused")});
  sweep<double>("cos", [](Long x, Long) { return std::cos(x); }, 1.5,
                {form<double, decltype([](double x, double) { return math::fused_sincos(x).cos; })>("double-fused")});
  CHECK_STANDARD(tan, (x), 4);
  CHECK_STANDARD(asin, (x), 3);
  CHECK_STANDARD(acos, (x), 3);
  CHECK_STANDARD(atan, (x), 2.5);
  CHECK_STANDARD(atan2, (x, y), 3);
}

TEST_CASE("hyperbolic functions are accurate", "[math]") {
  CHECK_STANDARD(sinh, (x), 3);
  CHECK_STANDARD(cosh, (x), 2.5);
  CHECK_FUNCTION(tanh, (x), std::tanh(x), 4);
  CHECK_STANDARD(asinh, (x), 3);
  CHECK_STANDARD(acosh, (x), 3);
  CHECK_STANDARD(atanh, (x), 3);
  CHECK_FUNCTION(tanh_slope, (x), sech_squared(x), 6);
}

TEST_CASE("the logistic family is accurate in its tails", "[math]") {
  CHECK_FUNCTION(sigmoid, (x), 1 / (1 + std::exp(-x)), 4);
  CHECK_FUNCTION(sigmoid_slope, (x), sech_squared(x / 2) / 4, 6);
  CHECK_FUNCTION(softplus, (x), softplus(x), 3);
}

TEST_CASE("error functions are accurate", "[math]") {
  CHECK_STANDARD(erf, (x), 2.5);
  CHECK_STANDARD(erfc, (x), 6);
}
