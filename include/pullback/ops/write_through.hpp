// Assignment through a view. The view's own recipe runs again on a stand-in for the whole value, and the steps that it
// adds show which elements it covers. So any view can be written through, and none needs a second description.
#pragma once

#include "pullback/ops/indexed/gather.hpp"
#include "pullback/primitives/overwrite.hpp"

namespace pullback::detail {

// Its input counts how often each element is named.
struct NamedOnce : CheckOp<trait::data_dependent> {
  static constexpr const char* name = "named_once";
  static constexpr void run(auto& context, Index& y, View<Index, 1> counts) {
    for (y = 0; y < counts.size(); ++y)
      if (counts(y) > 1) fail<IndexError>(context.label, "index %td is named twice; only += and -= may repeat one", y);
  }
};

template <Handle V>
class WriteThrough {
 public:
  // `whole` with `value` in the place of `view(whole)`, or added there. The value has that view's shape.
  static constexpr Value into(V whole, const auto& view, V value, bool adds) {
    if (is_small(whole)) {
      Values positions(unrolled_size(whole.shape()));
      for (int k = 0; k < positions.size(); ++k) positions[k] = integer(whole.builder, k);
      const V covered = view(V(from_elements(V(positions[0]), positions, whole.shape())));
      if ((covered.rank() == 0 || is_small(covered)) && !covered.template is<Gather>())
        return into_list(whole, covered, value, adds);
    }
    WriteThrough writer(whole);
    writer.write(view(writer.stand_in_), value, adds);
    return writer.current_;
  }

 private:
  constexpr explicit WriteThrough(V whole)
      : current_(whole), stand_in_(add_step<Variable>(whole.builder, whole.type(), {whole}, whole.shape())) {}

  // A position that is known only at run time chooses among all the elements.
  static constexpr Value into_list(V whole, V covered, V value, bool adds) {
    Values all = elements_of(whole, unrolled_size(whole.shape()));
    for (int j = 0, count = covered.rank() == 0 ? 1 : unrolled_size(covered.shape()); j < count; ++j) {
      const V position = element(covered, j);
      const bool known = position.is_constant();
      for (int k = known ? int(position.attribute()) : 0, end = known ? k + 1 : all.size(); k < end; ++k) {
        const V next = adds ? V(all[k]) + V(element(value, j)) : element(value, j);
        all[k] = known ? next : where(V(equal(position, k)), next, all[k]);
      }
    }
    return from_elements(whole, all, whole.shape());
  }

  // The view y of the stand-in, of the value as it is by now.
  constexpr V read(V y) const {
    if (y == stand_in_) return current_;
    Values inputs = y.inputs();
    for (int k = 0; k < (y.template is<Elements>() ? inputs.size() : 1); ++k) inputs[k] = read(inputs[k]);
    return with_inputs(y, inputs, y.shape());
  }

  constexpr void write(V y, V value, bool adds) {
    if (y == stand_in_) {
      current_ = adds ? current_ + value : value;
    } else if (y.template is<Elements>()) {
      const Values all = elements_of(value, y.step().count);  // All are read before any is written.
      for (int k = 0; k < all.size(); ++k) write(y.input(k), all[k], adds);
    } else if (y.template is<Take<Slice>>()) {
      write_part<Slice>(y, value, adds);
    } else if (y.template is<Take<Diagonal>>()) {
      write_part<Diagonal>(y, value, adds);
    } else if (y.template is<Gather>()) {
      write(y.input(0), scattered(y, value, adds), false);
    } else if (y.template is<Permute>() || y.template is<Flip>()) {
      // These move every element once, so their rule undoes them.
      const Value parent = y.input(0);
      Value back;
      y.step().op->pull({y, nullptr, &parent, nullptr, 1, y.attribute(), false}, &value, &back);
      write(parent, back, adds);
    } else {
      write(y.input(0), reshape_unchecked(value, y.input(0).shape()), adds);  // It only changed the shape.
    }
  }

  template <class Place>
  constexpr void write_part(V y, V value, bool adds) {
    const Values starts = y.inputs().from(1);
    const V base = read(y.input(0));
    // A view of the base would keep it from being updated in place.
    const V own = detached(value);
    write(y.input(0),
          adds ? put<Place>(own, base, starts, y.attribute()) : Overwrite<Place>::of(own, base, starts, y.attribute()),
          false);
  }

  constexpr V scattered(V y, V value, bool adds) const {
    const V base = read(y.input(0));
    const V ids = y.input(1);
    const int axis = int(y.attribute());
    if (adds) return scatter_add(value, base, ids, axis);
    const V counts = Histogram::of(ids, base.extent(axis));
    add_step<NamedOnce>(ids.builder, Type::i64, {counts});
    const V named = broadcast(V(greater(counts, 0)), base.shape(), all_axes(base.rank()) & ~(1 << axis));
    return where(named, scatter_add(value, zeros_like(base), ids, axis), base);
  }

  V current_;
  V stand_in_;
};

}  // namespace pullback::detail
