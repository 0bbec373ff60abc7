// Constant evaluation, the gamma family, complex arguments and the functions that a sweep in ulps does not suit.
#include "support/catch.hpp"

#include <cmath>
#include <complex>
#include <limits>

#include "pullback/kernels/math.hpp"

namespace {

namespace detail = pullback::detail;
namespace math = detail::math;
using Doubles = detail::Pack<double, detail::pack_bytes / 8>;
using Floats = detail::Pack<float, detail::pack_bytes / 4>;

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double undefined = std::numeric_limits<double>::quiet_NaN();

constexpr bool near(double got, double want, double tolerance = 1e-15) {
  if (want != want) return got != got;
  return got == want || (math::is_finite(want) && math::abs(got - want) <= tolerance * math::abs(want));
}

// Expected values from mpmath.
static_assert(near(math::exp(-700.5), 5.980196118639791e-305));
static_assert(near(math::expm1(1e-05), 1.0000050000166668e-05));
static_assert(near(math::log(5e-324), -744.4400719213812));
static_assert(near(math::log1p(-1e-10), -1.00000000005e-10));
static_assert(near(math::sin(1e+22), -0.8522008497671888));
static_assert(near(math::cos(1.7e+308), 0.803536056087918));
static_assert(near(math::cos(5.319372648326541e+255), -4.687165924254628e-19));
static_assert(near(math::tan(1.5707963267948966), 1.633123935319537e+16));
static_assert(near(math::acos(-0.3), 1.8754889808102941));
static_assert(near(math::sinh(710.0), 1.1169973830808555e+308));
static_assert(near(math::tanh(0.5), 0.46211715726000974) && near(math::tanh(-2.0), -0.9640275800758169));
static_assert(near(math::tanh_slope(20.0), 1.6993417021166355e-17));
static_assert(near(math::softplus(-40.0), 4.248354255291589e-18));
static_assert(near(math::erfc(26.0), 5.663192408856143e-296));
static_assert(near(math::lgamma(-0.5), 1.2655121234846454));
static_assert(near(math::digamma(1.0), -0.5772156649015329));

static_assert(math::pow(3.0, 4.0) == 81 && math::pow(-2.0, -3.0) == -0.125 && math::pow(0.0, 0.0) == 1);
static_assert(math::sqrt(49.0) == 7 && math::cbrt(-27.0) == -3 && math::log2(8.0) == 3 && math::log10(1000.0) == 3);
static_assert(math::exp(710.0) == inf && math::exp(-745.0) == 0x1p-1074 && math::exp(89.0F) == inf);
static_assert(math::log(0.0) == -inf && math::is_nan(math::log(-1.0)) && math::div(-1.0, 0.0) == -inf);
static_assert(math::mul(1e200, -1e200) == -inf && math::mul(1e-200, 1e-200) == 0 && math::mul(1e30F, 1e30F) == inf);
static_assert(math::is_nan(math::sub(inf, inf)) && math::is_nan(math::mul(0.0, inf)) && math::add(1e308, 1e308) == inf);
static_assert(math::ldexp(0.75, -1073) == 0x1p-1073 && math::ldexp(1.0F, 128) == inf && math::ldexp(3.0, 4) == 48);
static_assert([] {
  int exponent = 0;
  return math::frexp(-0x3p-1074, &exponent) == -0.75 && exponent == -1072;
}());

// No argument may make a function stop being a constant expression, and NaN must come through.
template <class T>
constexpr bool survives(T x) {
  const T results[] = {
      math::abs(x),          math::sign(x),        math::floor(x),    math::ceil(x),       math::round(x),
      math::trunc(x),        math::sqrt(x),        math::rsqrt(x),    math::cbrt(x),       math::exp(x),
      math::expm1(x),        math::log(x),         math::log1p(x),    math::log2(x),       math::log10(x),
      math::sin(x),          math::cos(x),         math::tan(x),      math::asin(x),       math::acos(x),
      math::atan(x),         math::sinh(x),        math::cosh(x),     math::tanh(x),       math::asinh(x),
      math::acosh(x),        math::atanh(x),       math::erf(x),      math::erfc(x),       math::lgamma(x),
      math::digamma(x),      math::sigmoid(x),     math::softplus(x), math::tanh_slope(x), math::sigmoid_slope(x),
      math::polygamma(1, x), math::polygamma(2, x)};
  for (const T result : results) {
    if (x != x && result == result) return false;
  }
  return true;
}

template <class T>
constexpr bool survives(T x, T y) {
  const T results[] = {math::add(x, y), math::sub(x, y),   math::mul(x, y),       math::div(x, y), math::min(x, y),
                       math::max(x, y), math::atan2(x, y), math::logaddexp(x, y), math::pow(x, y), math::hypot(x, y)};
  for (int i = 0; i < 8; ++i) {  // pow(1, NaN) and hypot(inf, NaN) are numbers.
    if ((x != x || y != y) && results[i] == results[i]) return false;
  }
  return true;
}

template <class T>
constexpr bool survives_extremes() {
  using Limits = std::numeric_limits<T>;
  const T extremes[] = {0, Limits::denorm_min(), 0.5, 1, 720, Limits::max(), Limits::infinity(), Limits::quiet_NaN()};
  for (const T x : extremes) {
    if (!survives(x) || !survives(-x)) return false;
    for (const T y : extremes) {
      if (!survives(x, y) || !survives(-x, y) || !survives(x, -y)) return false;
    }
  }
  return true;
}
static_assert(survives_extremes<double>());
static_assert(survives_extremes<float>());

template <class V>
void check_divide_by() {
  using T = detail::ElementOf<V>;
  using Limits = std::numeric_limits<T>;
  const auto agrees = [](T x, T divisor) {
    const T got = math::divide_by(detail::splat<V>(x), divisor, 1 / divisor)[0];
    const T want = x / divisor;
    return want != want ? got != got : got == want && std::signbit(got) == std::signbit(want);
  };
  int wrong = 0;
  for (int x = -100; x <= 100; ++x) {
    for (int divisor = -100; divisor <= 100; ++divisor) wrong += agrees(T(x), T(divisor)) ? 0 : 1;
  }
  CHECK(wrong == 0);
  const T extremes[] = {0,  Limits::denorm_min(), Limits::min(),      1,
                        49, Limits::max(),        Limits::infinity(), Limits::quiet_NaN()};
  for (const T x : extremes) {
    for (const T divisor : extremes) {
      CAPTURE(x, divisor);
      CHECK((agrees(x, divisor) && agrees(-x, divisor) && agrees(x, -divisor)));
    }
  }
}

}  // namespace

TEST_CASE("divide_by agrees with division", "[math]") {
  check_divide_by<Doubles>();
  check_divide_by<Floats>();
}

TEST_CASE("packs give exact powers and logarithms of whole numbers", "[math]") {
  const auto pack = [](double x) { return detail::splat<Doubles>(x); };
  int wrong = 0;
  for (int base = -40; base <= 40; ++base) {
    double power = 1;
    for (int n = 0; n < 50 && std::abs(power) < 0x1p53; ++n, power *= base) {
      wrong += math::pow(pack(base), pack(n))[0] == power ? 0 : 1;
      if (base == 2) wrong += math::log2(pack(power))[0] == n ? 0 : 1;
      if (base == 10) wrong += math::log10(pack(power))[0] == n ? 0 : 1;
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("logaddexp handles infinities and large gaps", "[math]") {
  const double cases[][3] = {{0, 0, std::log(2.0)},
                             {1, 2, std::log(std::exp(1.0) + std::exp(2.0))},
                             {1e300, 1e300, 1e300},
                             {0, -50, std::exp(-50.0)},
                             {-inf, -inf, -inf},
                             {inf, inf, inf},
                             {inf, -inf, inf},
                             {-inf, 3, 3},
                             {inf, 3, inf},
                             {undefined, 3, undefined},
                             {undefined, inf, undefined}};
  for (const auto& row : cases) {
    CAPTURE(row[0], row[1]);
    for (const int first : {0, 1}) {
      const double x = row[first];
      const double y = row[1 - first];
      CHECK(near(math::logaddexp(x, y), row[2]));
      CHECK(near(math::logaddexp(detail::splat<Doubles>(x), detail::splat<Doubles>(y))[1], row[2]));
      CHECK(near(math::logaddexp(detail::splat<Floats>(x), detail::splat<Floats>(y))[1], static_cast<float>(row[2]),
                 4e-7));
    }
  }
}

TEST_CASE("masks, sines and cosines agree between packs and scalars", "[math]") {
  for (const double x : {0.0, -2.5, 1e22, inf, -inf, undefined}) {
    CAPTURE(x);
    const auto pack = detail::splat<Doubles>(x);
    CHECK(detail::any(math::is_nan(pack)) == std::isnan(x));
    CHECK(detail::any(math::is_finite(pack)) == std::isfinite(x));
    CHECK(math::is_finite(x) == std::isfinite(x));
    CHECK((near(math::sin(pack)[1], std::sin(x)) && near(math::sin(x), std::sin(x))));
    CHECK((near(math::cos(pack)[1], std::cos(x)) && near(math::cos(x), std::cos(x))));
  }
}

TEST_CASE("lgamma is accurate, in relative terms for positive arguments", "[math]") {
  for (int i = 1; i < 2000; ++i) {
    for (const double x :
         {i / 128.0, std::exp(i * 0.7 - 700), 1 + std::ldexp(1, -i / 40), 2 - std::ldexp(1, -i / 40), -i / 37.3}) {
      const auto want = static_cast<double>(std::lgamma(static_cast<long double>(x)));
      const double tolerance = std::isinf(want) ? 0 : 1.5e-15 * (std::abs(want) + (x < 0 ? 2 : 0));
      const double own = math::constant::lgamma(x);
      const double packed = math::lgamma(detail::splat<Doubles>(x))[1];
      if (!(std::abs(own - want) <= tolerance && std::abs(packed - want) <= tolerance) &&
          !(own == want && packed == want))
        FAIL("x = " << x);
    }
  }
  for (const double x : {0.0, -3.0, inf, -inf, 1e308}) CHECK(math::constant::lgamma(x) == inf);
}

TEST_CASE("each lane of lgamma and digamma takes its own path", "[math]") {
  using Floats = detail::Pack<float, detail::pack_bytes / 4>;
  for (int i = 0; i < 1000; ++i) {
    Doubles x{};
    Floats narrow{};
    for (int k = 0; k < detail::lanes<Floats>; ++k) narrow[k] = std::exp(float((i * 7 + k * 131) % 1000 - 500) / 100);
    for (int k = 0; k < detail::lanes<Doubles>; ++k) x[k] = narrow[k];
    const int k = i % detail::lanes<Doubles>;
    const int n = i % detail::lanes<Floats>;
    // The scalar digamma is checked below.
    if (std::abs(math::lgamma(x)[k] - std::lgamma(x[k])) > 2e-15 * std::abs(std::lgamma(x[k])) ||
        std::abs(math::digamma(x)[k] - math::digamma(x[k])) > 4e-15 * std::abs(math::digamma(x[k])) ||
        !(std::abs(math::digamma(narrow)[n] - math::digamma(narrow[n])) <= 2e-7F * std::abs(math::digamma(narrow[n]))))
      FAIL("i = " << i);
  }
}

TEST_CASE("digamma and polygamma match mpmath", "[math]") {
  const struct {
    int order;
    double x;
    double want;
  } cases[] = {{0, 1e-08, -100000000.57721564},
               {0, 0.7, -1.2200235536979347},
               {0, 1.4616321449683622, -9.241265521729427e-17},
               {0, 2.0, 0.42278433509846713},
               {0, 9.9, 2.2411803166063815},
               {0, 10.0, 2.251752589066721},
               {0, 1000000000000000.0, 34.538776394910684},
               {0, -0.5, 0.03648997397857652},
               {0, -7.3, 4.33730730551005},
               {0, -1e-09, 999999999.4227843},
               {1, 1e-08, 1.0000000000000002e+16},
               {1, 1.0, 1.6449340668482264},
               {1, 12.9, 0.08060155300131694},
               {1, 1e+200, 1e-200},
               {1, -0.5, 8.934802200544679},
               {1, -100.25, 19.729283325349364},
               {2, 0.3, -75.27253658872604},
               {2, 50.0, -0.0004080799893375969},
               {2, -0.5, -0.82879664423432},
               {2, -3.9, -1998.710665266113},
               {3, -2.2, 3768.52054063475},
               {6, 1.5, -43.457923803023284},
               {20, 30.0, -4.786085204571764e-13},
               {60, 2.0, -3.60865292200867e+63},
               {0, 0, -inf},
               {0, -2, undefined},
               {0, inf, inf},
               {1, -2, inf},
               {2, -2, undefined},
               {3, inf, 0},
               {1, 1e-200, inf},
               {-1, 1, undefined}};
  for (const auto& row : cases) {
    CAPTURE(row.order, row.x, row.want, math::polygamma(row.order, row.x));
    CHECK(near(math::polygamma(row.order, row.x), row.want, 4e-15));
    CHECK(near(math::polygamma(row.order, detail::splat<Doubles>(row.x))[1], row.want, 4e-15));
  }
  CHECK(near(math::digamma(detail::splat<Floats>(1))[1], -0.5772156649015329, 1e-7));
}

TEST_CASE("complex functions match their definitions", "[math]") {
  using Z = std::complex<double>;
  using Long = std::complex<long double>;
  const auto close = [](Z got, Long want) { return std::abs(Long(got) - want) <= 4e-15L * std::abs(want); };
  for (const Z z : {Z(0.3, -0.4), Z(-0.2, 0.9), Z(-30, 2), Z(40, 7)}) {
    CAPTURE(z);
    const Long w = z;
    CHECK((math::exp(z) == std::exp(z) && math::atanh(z) == std::atanh(z)));
    CHECK(close(math::rsqrt(z), 1.0L / std::sqrt(w)));
    CHECK(close(math::expm1(z), std::exp(w) - 1.0L));
    CHECK(close(math::log1p(z), std::log(1.0L + w)));
    CHECK(close(math::log2(z), std::log(w) / std::log(2.0L)));
    CHECK(close(math::pow(z, Z(1.5, -1)), std::pow(w, Long(1.5, -1))));
    CHECK(close(math::sigmoid(z), 1.0L / (1.0L + std::exp(-w))));
    CHECK(close(math::softplus(z),
                z.real() < -25 ? std::exp(w) - std::exp(2.0L * w) / 2.0L : std::log(1.0L + std::exp(w))));
    CHECK(close(math::tanh_slope(z), 1.0L / (std::cosh(w) * std::cosh(w))));
    CHECK(close(math::sigmoid_slope(z), 1.0L / (2.0L + 2.0L * std::cosh(w))));
  }
  const Z tiny(1e-20, -3e-20);
  CHECK((close(math::expm1(tiny), tiny) && close(math::log1p(tiny), tiny)));
  CHECK((math::pow(Z(0), Z(0)) == Z(1) && math::pow(Z(0), Z(2)) == Z(0)));
  CHECK((math::is_nan(Z(1, undefined)) && !math::is_finite(Z(inf, 0)) && math::is_finite(tiny)));
  CHECK(math::sigmoid(std::complex<float>(0)) == 0.5F);
}
