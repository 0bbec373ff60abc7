// ADOL-C: each scalar loop is recorded once, in memory, and a call replays it forward and in reverse. The loop with a
// plain `if` is recorded on every call, since its tape holds for one path alone.
#include <adolc/adolc.h>

#include "scalar_loops.hpp"
#include "workload.hpp"

namespace {

template <class Loop, short tag, bool replays>
struct Taped : Loop {
  bool recorded = false;

  double value_and_gradient() {
    const auto n = int(this->x.size());
    double value = 0;
    if (recorded && replays) {
      zos_forward(tag, 1, n, /*keep=*/1, this->x.data(), &value);
    } else {
      constexpr unsigned buffer = 1 << 21;  // No tape goes to a file.
      trace_on(tag, /*keep=*/1, buffer, buffer, buffer, buffer);
      {
        scalar_loops::Vector<adouble> inputs(n);
        for (int i = 0; i < n; ++i) inputs[i] <<= this->x[i];
        adouble result = Loop::function(inputs);
        result >>= value;
      }
      trace_off();
      recorded = true;
    }
    double one = 1;
    fos_reverse(tag, 1, n, &one, this->dx.data());
    return value;
  }
};

using scalar_loops::FisherPde, scalar_loops::Recurrence, scalar_loops::RosenbrockChain;
const bool added = bench::peer<RosenbrockChain, Taped<RosenbrockChain, 1, true>>() &&
                   bench::peer<FisherPde, Taped<FisherPde, 2, true>>() &&
                   bench::peer<Recurrence, Taped<Recurrence, 3, false>>();

}  // namespace
