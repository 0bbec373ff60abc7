// Fisher's equation by explicit differences, on the tape.
#include "taped_workload.hpp"

namespace {

const bool added = bench::workload<scalar_loops::FisherPde, bench::Taped<scalar_loops::FisherPde>>();

}  // namespace
