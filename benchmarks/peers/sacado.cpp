// Sacado's reverse mode, Rad, which records on every call.
#include <Sacado_trad.hpp>

#include "scalar_loops.hpp"
#include "workload.hpp"

namespace {

using Scalar = Sacado::Rad::ADvar<double>;

template <class Loop>
struct Taped : Loop {
  double value_and_gradient() {
    scalar_loops::Vector<Scalar> inputs(this->x.size());
    for (Eigen::Index i = 0; i < inputs.size(); ++i) inputs[i] = this->x[i];
    Scalar result = Loop::function(inputs);
    Scalar::Outvar_Gradcomp(result);
    for (Eigen::Index i = 0; i < inputs.size(); ++i) this->dx[i] = inputs[i].adj();
    return result.val();
  }
};

template <class... Loops>
bool add_loops() {
  return (bench::peer<Loops, Taped<Loops>>() && ...);
}

const bool added = add_loops<scalar_loops::RosenbrockChain, scalar_loops::Recurrence, scalar_loops::FisherPde>();

}  // namespace
