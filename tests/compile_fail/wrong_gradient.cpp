// Expect: derived 3
#include "pullback/pullback.hpp"

namespace pb = pullback;

constexpr auto f = [](auto a, auto x) { return a + x[2] * pb::stop_gradient(x[2]); };
static_assert(pb::verified<pb::check_gradient(f, 1.0, std::array{1.0, 2.0, 3.0})>);
