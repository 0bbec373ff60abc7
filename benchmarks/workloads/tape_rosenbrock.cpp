// A Rosenbrock chain of 1,000 variables as a scalar loop, on the tape.
#include "taped_workload.hpp"

namespace {

const bool added = bench::workload<scalar_loops::RosenbrockChain, bench::Taped<scalar_loops::RosenbrockChain>>();

}  // namespace
