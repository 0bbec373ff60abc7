// Which steps depend on some others in a way that has a derivative.
#pragma once

#include "pullback/program/builder.hpp"

namespace pullback::detail {

constexpr int first_id(const Values& values, int otherwise) {
  for (const Value& x : values) otherwise = x.id < otherwise ? x.id : otherwise;
  return otherwise;
}

// The step after the last of these values, and after the results that belong with it.
constexpr int end_of(const Values& values) {
  int end = 1;
  for (const Value& x : values) end = x.id < end ? end : x.id + 1;
  while (!values.empty() && end < values[0].builder->size && values[0].builder->has(end, kind::result)) ++end;
  return end;
}

class Activity {
 public:
  // It covers the steps from the first source up to `end`, by default all.
  constexpr Activity(Builder* builder, const Values& sources, int end = 0)
      : first_(first_id(sources, builder->size)), end_(end > 0 ? end : builder->size) {
    for (const Value& x : sources) end_ = x.id < end_ ? end_ : x.id + 1;
    if (end_ < first_) end_ = first_;
    active_ = List<bool>(end_ - first_);
    for (const Value& x : sources) active_[x.id - first_] = true;
    bool* active = active_.begin();
    for (int id = first_; id < end_; ++id) {
      const Step& step = builder->steps[id];
      if (active[id - first_] || (step.traits & trait::no_derivative) != 0) continue;
      if (step.type != Type::none && step.type < Type::f32) continue;
      for (const int* in = builder->operands + step.first, *last = in + step.count; in != last; ++in)
        if (*in >= first_ && active[*in - first_]) active[id - first_] = true;
      if ((step.traits & kind::back_edge) != 0 && active[id - first_] && !(*this)[builder->input(id, 0)]) {
        id = builder->input(id, 0);  // A loop's state becomes active in a later iteration, so its body is read again.
        active[id - first_] = true;
      }
    }
  }
  constexpr bool operator[](int id) const { return id >= first_ && id < end_ && active_[id - first_]; }
  constexpr int first() const { return first_; }
  constexpr int end() const { return end_; }

 private:
  int first_;
  int end_;
  List<bool> active_;
};

}  // namespace pullback::detail
