#include "support/catch.hpp"

#include <cmath>
#include <complex>
#include <cstdint>
#include <vector>

#include "pullback/kernels/pack.hpp"

namespace {

using namespace pullback::detail;

static_assert(Packed<Pack<float, 2>> && !Packed<double> && !Packed<double*> && !Packed<std::vector<double>>);
static_assert(lanes<Pack<std::int8_t, 16>> == 16 && lanes<double> == 1 && lanes<std::complex<double>> == 1);
static_assert(std::is_same_v<ElementOf<Pack<float, 4>>, float> && std::is_same_v<ElementOf<bool>, bool>);
static_assert([] {
  double x = 0;
  store_first(&x, lanewise([](double a, double b) { return a * b; }, splat<double>(2), 3.0), 1);
  return any(lane_sum(select(x > 0, load<double>(&x), 0.0)) == 6);
}());

template <class V>
void check_pack() {
  using T = ElementOf<V>;
  constexpr int n = lanes<V>;
  CAPTURE(n, sizeof(T));
  T source[n + 1];
  for (int i = 0; i <= n; ++i) source[i] = static_cast<T>(i);
  const V v = load<V>(source + 1);  // 1, 2, ..., from an address that is not aligned for V.
  bool right = lane_sum(v) == static_cast<T>(0.5 * n * (n + 1));
  T target[n + 1] = {};
  store(target + 1, lanewise([](T a, T b) { return static_cast<T>(a + b); }, v, splat<V>(3)));
  for (int i = 1; i <= n; ++i) right = right && target[i] == static_cast<T>(i) + 3;
  CHECK(right);
  CHECK(!any(v > splat<V>(n)));

  for (int count = 1; count <= n; ++count) {
    CAPTURE(count);
    const std::vector<T> exact(source + 1, source + 1 + count);  // A sanitizer sees any read past it.
    const V first = load_first<V>(exact.data(), count);
    T stored[n] = {};
    store_first(stored, v, count);
    Pack<std::int8_t, n> flags{};
    flags[count - 1] = 1;
    const V picked = select(flags != 0, v, splat<V>(-1));
    const auto narrowed = select(v == splat<V>(count), splat<decltype(flags)>(1), decltype(flags){});
    for (int i = 0; i < n; ++i) {
      right = right && first[i] == (i < count ? v[i] : v[0]) && stored[i] == (i < count ? v[i] : 0);
      right = right && picked[i] == (i == count - 1 ? v[i] : -1) && narrowed[i] == flags[i];
    }
    CHECK((right && any(flags != 0) && any(v == splat<V>(count))));
  }
}

}  // namespace

TEST_CASE("packs load, store, select and reduce at every width", "[pack]") {
  check_pack<Pack<double, pack_bytes / 8>>();
  check_pack<Pack<float, pack_bytes / 4>>();
  check_pack<Pack<float, pack_bytes / 8>>();
  check_pack<Pack<double, 2>>();
  check_pack<Pack<float, 2>>();
  check_pack<Pack<std::int64_t, pack_bytes / 8>>();
  check_pack<Pack<std::int32_t, pack_bytes / 8>>();
  check_pack<Pack<std::int8_t, 8>>();
}

TEST_CASE("splat keeps the sign of zero", "[pack]") {
  CHECK(std::signbit(splat<Pack<double, 2>>(-0.0)[1]));
  CHECK(!std::signbit(splat<Pack<float, 4>>(0.0)[3]));
}
