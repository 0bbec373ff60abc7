#include "pullback/pullback.hpp"

namespace pb = pullback;

const Eigen::VectorXd x(3);
const Eigen::VectorXi ids(3);

#if CASE == 1
// Expect: an integer argument has no derivative
const auto g = pb::grad<1>([](auto v, auto i) { return pb::unsorted_segment_sum(v, i, 2).sum(); })(x, ids);
#elif CASE == 2
// Expect: indices must be integers
const auto g = pb::grad([](auto v) { return pb::gather(v, v).sum(); })(x);
#endif
