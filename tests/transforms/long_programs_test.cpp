// Programs that need no special compiler flags, however long or however much they share.
#include "pullback/pullback.hpp"
#include "support/catch.hpp"

namespace pb = pullback;

namespace {

constexpr auto halved(auto y) { return (y + y) / 2; }
template <int times>
constexpr auto repeated(auto y) {
  if constexpr (times == 0) return y;
  else return repeated<times - 1>(halved(y));
}

template <int... k>
constexpr auto horner(auto x, std::integer_sequence<int, k...> /*terms*/) {
  struct Term {
    decltype(x) factor;
    constexpr auto operator->*(decltype(x) rest) const { return 1 + factor * rest; }
  };
  return ((static_cast<void>(k), Term{x})->*...->*(1 + x));
}

}  // namespace

TEST_CASE("a value used twice is computed once") {
  STATIC_REQUIRE(pb::grad([](auto y) { return repeated<60>(y); })(3.0) == 1);
}

TEST_CASE("a polynomial of degree 200 is one expression") {
  CHECK(pb::value_and_grad([](auto x) { return horner(x, std::make_integer_sequence<int, 199>{}); })(1.0) ==
        std::tuple(201.0, 20100.0));
}

TEST_CASE("a program may have over 2,000 steps") {
  constexpr auto geometric = [](auto x) {
    auto sum = 1 + x;
    for (int degree = 2; degree <= 420; ++degree) sum = 1 + x * sum;
    return sum;
  };
  CHECK(pb::grad(geometric)(1.0) == 420.0 * 421 / 2);
}
