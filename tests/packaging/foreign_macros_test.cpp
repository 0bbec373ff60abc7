// Qt and <complex.h> define macros with everyday names. They must break none of our headers, and outlast them.
#define emit
#define slots
#define signals public
#define foreach for
#define forever for (;;)
#include <Eigen/Dense>
#define I (1 + 1)

#include <pullback/adapters/eigen_levenberg_marquardt.hpp>
#include <pullback/tape.hpp>

constexpr int imaginary_unit = I;
#undef I
#include "support/close.hpp"

namespace pb = pullback;

struct Line {
  double slope, offset;
};
PULLBACK_STRUCT(Line, slope, offset);

TEST_CASE("The macros of Qt and of C's complex numbers do not disturb the library") {
  emit CHECK(imaginary_unit == 2);
  const auto f = [](auto line) { return line.slope * line.offset; };
  CHECK(pb::grad(f)(Line{2, 3}).slope == 3);
  CHECK(pb::grad(pb::taped([](const auto& x) { return x * x; }))(3.0) == 6);
}
