// Which steps depend on some others in a way that has a derivative.
#pragma once

#include "pullback/core/builder.hpp"

namespace pullback::detail {

constexpr int first_id(const Values& values, int otherwise) {
  for (const Value& x : values) otherwise = x.id < otherwise ? x.id : otherwise;
  return otherwise;
}

class Activity {
 public:
  constexpr Activity(Builder* builder, const Values& sources)
      : first_(first_id(sources, builder->size)), active_(builder->size - first_) {
    for (const Value& x : sources) active_[x.id - first_] = true;
    bool* active = active_.begin();
    for (int id = first_, end = builder->size; id < end; ++id) {
      const Step& step = builder->steps[id];
      if (active[id - first_] || !step.has(trait::has_pull | trait::result | trait::follows)) continue;
      if (step.type != Type::none && step.type < Type::f32) continue;
      for (const int* in = builder->operands + step.first, *last = in + step.count; in != last; ++in)
        if (*in >= first_ && active[*in - first_]) active[id - first_] = true;
      if (step.has(trait::follows) && active[id - first_] && !(*this)[builder->input(id, 0)]) {
        id = builder->input(id, 0);  // A loop's state becomes active in a later iteration, so its body is read again.
        active[id - first_] = true;
      }
    }
  }
  constexpr bool operator[](int id) const {
    return id >= first_ && id - first_ < active_.size() && active_[id - first_];
  }
  constexpr int first() const { return first_; }
  constexpr int end() const { return first_ + active_.size(); }

 private:
  int first_;
  List<bool> active_;
};

}  // namespace pullback::detail
