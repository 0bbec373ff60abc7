// A recurrence of 1,000 steps with a plain `if`, on the tape.
#include "taped_workload.hpp"

namespace {

const bool added = bench::workload<scalar_loops::Recurrence, bench::Taped<scalar_loops::Recurrence>>();

}  // namespace
