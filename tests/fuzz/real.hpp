// The oracle's number: a dual number over long double, on a tape. The dual part gives tangents, a sweep back over the
// tape gives gradients, and the dual part of those is the Hessian's product. It shares no code with the library.
#pragma once

#include <cstddef>
#include <vector>

namespace oracle {

struct Dual {
  long double value = 0;
  long double tangent = 0;
};

struct Real {
  Dual x;
  std::size_t node = 0;  // 0 for a constant
};

// One evaluation. Each operation is disturbed by up to `noise`, which shows how much rounding can change the results.
struct Record {
  long double noise = 0;
  long double largest = 0;
  std::vector<int> choices;  // the side of each kink
};

void begin_record(long double noise);
const Record& record();

Real constant(long double value);
Real variable(long double value, long double tangent);
// A function of `a`, from its value and its first two derivatives there.
Real chain(Real a, long double value, long double slope, long double curvature);
// -1, 0 or 1, as a is less than, equal to or greater than b.
int compare(Real a, Real b);
// The derivative of y in each node of the tape.
std::vector<Dual> sweep(Real y);

Real operator+(Real a, Real b);
Real operator-(Real a, Real b);
Real operator*(Real a, Real b);
Real operator/(Real a, Real b);

}  // namespace oracle
