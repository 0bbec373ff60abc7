#include "pullback/pullback.hpp"

namespace pb = pullback;

const Eigen::VectorXd point(3);
const Eigen::VectorXi labels(3);

#if CASE == 1
// Expect: an integer argument has no derivative
const auto slopes = pb::grad<1>([](auto v, auto i) { return pb::unsorted_segment_sum(v, i, 2).sum(); })(point, labels);
#elif CASE == 2
// Expect: indices must be integers
const auto slopes = pb::grad([](auto v) { return pb::gather(v, v).sum(); })(point);
#endif
