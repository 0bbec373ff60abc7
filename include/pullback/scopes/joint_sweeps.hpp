// Forward sweeps in several directions over the same steps. They stop together at each loop, so that one copy of it
// carries all their tangents and computes the state once.
#pragma once

#include "pullback/passes/abreast.hpp"
#include "pullback/scopes/loop.hpp"

namespace pullback::detail {

// The tangents of one value in each direction, marked to go in packs if they are scalars.
template <Handle V>
constexpr Values marked_abreast(V like, Values tangents) {
  for (int first = 0; like.rank() == 0 && first + 1 < tangents.size(); first += abreast_count) {
    const int last = first + abreast_count < tangents.size() ? first + abreast_count : tangents.size();
    V all;
    for (int d = first; d < last; ++d) all = sum_of_present(all, V(tangents[d]));
    all = stop_gradient(all);
    for (int d = first; d < last; ++d) tangents[d] = map<Abreast>(V(tangents[d]), all).with_mask(tangents[d].masked);
  }
  return tangents;
}

template <Handle V>
class JointSweeps {
 public:
  constexpr JointSweeps() = default;
  JointSweeps(const JointSweeps&) = delete;
  JointSweeps& operator=(const JointSweeps&) = delete;
  constexpr ~JointSweeps() {
    for (const Forward* sweep : sweeps_) delete sweep;
  }

  constexpr Forward& add(Builder* builder, const Values& variables, const Values& tangents, const Values& results,
                         bool repeats, Forward::Override override = {}) {
    sweeps_.push(new Forward(Forward::Paused{}, builder, variables, tangents, results, repeats, override));
    return *sweeps_.back();
  }
  constexpr const Forward& operator[](int k) const { return *sweeps_[k]; }

  // `first` is a step before all the variables' users.
  constexpr void run(V first) {
    for (int id = first.id, end = first.builder->size; id < end && sweeps_.size() > 1; ++id) {
      const V x{first.builder, id};
      if (!x.has(kind::closer) || !x.template is<EndLoop>()) continue;
      List<Forward*> waiting;
      for (Forward* sweep : sweeps_)
        if (sweep->stop_at(id)) waiting.push(sweep);
      const Deriving deriving(x.builder);
      x.builder->label = x.step().label;
      if (!waiting.empty() && !x.builder->full()) push_loop(waiting, x);
    }
    for (Forward* sweep : sweeps_) sweep->finish();
  }

 private:
  List<Forward*> sweeps_;
};

}  // namespace pullback::detail
