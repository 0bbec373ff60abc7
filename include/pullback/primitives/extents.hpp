// Checks on sizes and indices. Each is a step whose result is the checked number, so nothing runs ahead of its check.
#pragma once

#include "pullback/program/leaves.hpp"
#include "pullback/support/error.hpp"

namespace pullback::detail {

struct SameSize : CheckOp<trait::shape_check | kind::size_equality | trait::has_rewrite> {
  static constexpr const char* name = "same_size";
  static constexpr Value rewrite(Value y) {
    for (int k = 0; k < 2; ++k)
      if (!y.input(k).is_constant()) y.builder->equate(y.input(k).id, y.id);
    return {};
  }
  static constexpr void run(auto& context, Index& y, Index a, Index b) {
    constexpr auto code = std::remove_cvref_t<decltype(context)>::attribute;
    if (a != b)
      fail<ShapeError>(context.label, "operand %d has size %td on axis %d, where %td is expected", int(code >> 8),
                       (code & 1) != 0 ? a : b, int(code >> 1 & 127), (code & 1) != 0 ? b : a);
    y = a;
  }
};

// The size that both are. `actual` is that of an operand along an axis, which a message names.
constexpr Value same_size(Handle auto expected, Value actual, int operand = 1, int axis = 0) {
  Builder& builder = *expected.builder;
  const Value a = builder[builder.canonical(expected.id)];
  const Value b = builder[builder.canonical(actual.id)];
  if (a == b) return a;
  const bool swapped = b.is_constant() && !a.is_constant();
  const std::int64_t code = operand << 8 | axis << 1 | int(swapped);
  const Value check = add_step<SameSize>(expected.builder, Type::i64, {swapped ? b : a, swapped ? a : b}, {}, code);
  return builder[builder.canonical(check.id)];
}

// NumPy's rule for one axis, the attribute.
struct JointSize : CheckOp<trait::shape_check> {
  static constexpr const char* name = "joint_size";
  static constexpr void run(auto& context, Index& y, Index a, Index b) {
    if (a != b && a != 1 && b != 1)
      fail<ShapeError>(context.label, "sizes %td and %td on axis %d do not broadcast", a, b, int(context.attribute));
    y = a == 1 ? b : a;
  }
};

constexpr Value joint_size(Handle auto a, Value b, int axis) {
  const auto covers = [](Value wide, Value narrow) {
    const auto direct = [&](Value x) { return x == narrow || (x.is<JointSize>() && x.inputs().find(narrow) >= 0); };
    return narrow.equals(1) || direct(wide) ||
           (wide.is<JointSize>() && (direct(wide.input(0)) || direct(wide.input(1))));
  };
  return covers(a, b) ? a : covers(b, a) ? b : add_step<JointSize>(a.builder, Type::i64, {a, b}, {}, axis);
}

// Its result is the start of a range that lies within an extent.
struct Within : CheckOp<> {
  static constexpr const char* name = "within";
  static constexpr void run(auto& context, Index& y, Index start, Index count, Index extent) {
    if (start < 0 || count < 0 || count > extent || start > extent - count) {
      const int axis = int(context.attribute);
      if (count == 1)
        fail<IndexError>(context.label, "index %td on axis %d is outside the size %td", start, axis, extent);
      fail<IndexError>(context.label, "%td elements from %td on axis %d do not fit in the size %td", count, start, axis,
                       extent);
    }
    y = start;
  }
};

constexpr bool is_known_within(Value start, Value count, Value extent) {
  if (start.equals(0) && count == extent) return true;
  return start.is_constant() && count.is_constant() && extent.is_constant() && start.attribute() >= 0 &&
         count.attribute() >= 0 && start.attribute() <= extent.attribute() - count.attribute();
}

constexpr Value within(Handle auto start, Value count, Value extent, int axis) {
  if (is_known_within(start, count, extent)) return start;
  return add_step<Within>(start.builder, Type::i64, {start, count, extent}, {}, axis);
}

struct Count : CheckOp<trait::shape_check> {
  static constexpr const char* name = "count";
  static constexpr void run(auto& context, Index& y, Index n) {
    if (n < 0) fail<ShapeError>(context.label, "the count %td is negative", n);
    y = n;
  }
};

// An integer from the user, fit to be an extent.
constexpr Value checked_count(Handle auto n) {
  return n.is_constant() && n.attribute() >= 0 ? n : add_step<Count>(n.builder, Type::i64, {n});
}

// The extents of x that are not in the bit set `axes`.
constexpr Values shape_without(Value x, std::int64_t axes) {
  Values shape;
  for (int axis = 0; axis < x.rank(); ++axis)
    if ((axes >> axis & 1) == 0) shape.push(x.extent(axis));
  return shape;
}

constexpr std::int64_t all_axes(int rank) { return (std::int64_t(1) << rank) - 1; }

}  // namespace pullback::detail
