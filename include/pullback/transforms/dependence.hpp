// Which results depend on which variables, by structure: a forward sweep whose tangents are marks, NaN or zero.
//
// A NaN survives any linear op, so views, gathers, scatters and loops carry marks by their own forward rules. Every
// other rule is replaced by one that reads no floating-point value, and an op that is not named here joins all its
// marks. The sweep also logs the integers that steer it. Two calls with equal logs have one pattern.
#pragma once

#include <vector>

#include "pullback/execution/context.hpp"
#include "pullback/ops/column_norm.hpp"
#include "pullback/ops/indexed/segment.hpp"
#include "pullback/ops/linalg.hpp"
#include "pullback/ops/sparse/dense_product.hpp"
#include "pullback/ops/tensor/convolution.hpp"
#include "pullback/scopes/loop_rules.hpp"

namespace pullback::detail {

template <class Int>
struct SteeringLog {
  std::vector<Int> entries;
};

// Appends a size, an index, a choice or an array of them to the workspace's log.
struct Witness : CheckOp<trait::pinned | trait::serial> {
  static constexpr const char* name = "witness";
  template <class Int, class X>
  static void run(auto& context, Int& y, X x) {
    std::vector<Int>& log = context.memory->workspace().template attached<SteeringLog<Int>>().entries;
    if constexpr (is_view<X>) {
      Block<X::rank> all{{}, Order::row_major, 0, x.size()};
      for (int axis = 0; axis < X::rank; ++axis) log.push_back(all.extent[axis] = x.extent[axis]);
      for_each_run(x, all, [&](const auto* first, Index stride, Index /*position*/, Index count) {
        for (Index i = 0; i < count; ++i) log.push_back(first[i * stride]);
      });
    } else {
      log.push_back(x);
    }
    y = 0;
  }
};

template <Handle V>
class Dependence {
 public:
  // A `Forward::Override`.
  static constexpr bool visit(Forward& forward, int id) {
    const V y{forward.builder(), id};
    if (y.template is<Switch>()) return mark_switch(forward, y);
    if (y.template is<EndLoop>()) witness(trips_of(y));
    if (y.template is<Apex>()) return forward.set(y, forward.tangent(y.input(0))), true;  // It adds no new entry.
    const bool pointwise = y.has(kind::elementwise) || y.template is<ColumnNorm>();
    if ((y.has(kind::closer | kind::alias) && !pointwise) || !forward.is_active(id) || forward.tangent(y)) return false;

    Values marks = y.inputs();
    bool moves = false;
    for (Value& x : marks) x = forward.tangent(x).with_mask(false), moves = moves || x;
    if (!moves) return true;
    if (pointwise) return forward.set(y, joined(marks, y)), true;
    witness_shape(y);
    if (y.has(trait::linear)) return witness_indices(y), false;
    if (!y.has(trait::multiple)) return forward.set(y, mark(y, y, marks)), true;
    for (const V result : projections_of(y, forward.end()))
      if (is_differentiable(result.type())) witness_shape(result), forward.set(result, mark(y, result, marks));
    return true;
  }

  static constexpr void witness_shape(V x) {
    for (const V n : x.shape()) witness(n);
  }

 private:
  static constexpr void witness(V x) {
    if (!x.is_constant()) add_step<Witness>(x.builder, Type::i64, {x});
  }

  static constexpr void witness_indices(V step) {
    for (const V x : step.inputs())
      if (x.type() != Type::none && !is_differentiable(x.type())) witness(x);
  }

  // Marks that are scalars or shaped like y, as one for y.
  static constexpr Value joined(const Values& marks, V y) {
    V all;
    for (const V one : marks) {
      if (!one) continue;
      const V own = converted(one, y.type());
      all = !all || all == own ? own : all + own;
    }
    return all && all.rank() < y.rank() ? fill(all, y.shape()) : all;
  }

  static constexpr Value whole(V marks) {
    return marks && marks.rank() > 0 ? sum(marks, all_axes(marks.rank())) : marks;
  }

  static constexpr Value mark(V step, V y, Values marks) {
    if (step.has(kind::reduction) || step.template is<Norm>())
      return reduce<Sum>(V(marks[0]), y.shape(), step.attribute());
    if (is_one_of<SegmentExtreme<true>, SegmentExtreme<false>, SegmentProduct>(step))
      return witness_indices(step), sum_by_id(V(marks[0]), step.input(1), y.extent(0));
    if (is_one_of<MatVec, VecMat, MatMul, BatchProduct, SparseTimesDense, SampledProduct, Recurrence,
                  SegmentRecurrence>(step) ||
        is_one_of<Convolve<Convolved::output>, Convolve<Convolved::images>, Convolve<Convolved::filters>>(step))
      return mark_product(y, marks);
    if (is_one_of<Determinant, LogDeterminant, Cofactors, Inverse<true>, Inverse<false>, Cholesky, Eigh, Solve<ByLu>,
                  Solve<ByTriangle>, Solve<ByHermitian>, Solve<ByCholesky>>(step) ||
        is_one_of<PolarRotation, OrthogonalFactor, PseudoInverse, MatrixExponential, MatrixRoot, Lyapunov<true>,
                  Lyapunov<false>>(step))
      return mark_matrices(step, y, marks);
    for (Value& one : marks) one = whole(one);
    return joined(marks, y);
  }

  // Sums of products carry a NaN exactly where they should, once no factor is zero.
  static constexpr Value mark_product(V y, Values marks) {
    witness_indices(y);
    for (int k = 0; k < marks.size(); ++k) {
      const V x = y.input(k);
      marks[k] = !is_differentiable(x.type()) ? x : marks[k] ? V(marks[k]) + 1 : fill(V(constant(x, 1)), x.shape());
    }
    const V product = with_inputs(y, marks, y.shape());
    return product - product;
  }

  // Each matrix of a batch is dense, and apart from the others.
  static constexpr Value mark_matrices(V step, V y, Values marks) {
    const int batch = (is_one_of<Determinant, LogDeterminant, Eigh>(step) ? step.input(0) : y).rank() - 2;
    for (int k = 0; k < marks.size(); ++k) {
      V one = marks[k];
      if (!one) continue;
      if (k > 0 || !step.template is<Cofactors>()) one = sum(one, std::int64_t(3) << (one.rank() - 2));
      marks[k] = broadcast(one, y.shape(), all_axes(batch - one.rank()) | (all_axes(y.rank()) & ~all_axes(batch)));
    }
    return joined(marks, y);
  }

  // Branches on scalars and small arrays count all at once, so that the pattern does not follow the choice. Joining the
  // marks of a large array would make it dense, so a switch that reads one follows the choice, and logs it.
  static constexpr bool mark_switch(Forward& forward, V closing) {
    const Values merges = projections_of(closing, forward.end());
    List<Values> sources;
    for (const V merge : merges) {
      sources.push(marks_behind(forward, closing, merge));
      for (const V one : sources.back())
        if (one.rank() > 0 && !is_small(one)) return witness(closing.input(0)), false;
    }
    for (int n = 0; n < merges.size(); ++n) {
      for (Value& one : sources[n]) one = whole(one);
      if (!sources[n].empty()) witness_shape(merges[n]), forward.set(merges[n], joined(sources[n], merges[n]));
    }
    return true;
  }

  // The marks of all that a result of a switch reads from outside.
  static constexpr Values marks_behind(const Forward& forward, V closing, V merge) {
    Builder* builder = closing.builder;
    const int first = closing.input(1).id;
    List<bool> read(closing.id - first);
    Values marks;
    const auto note = [&](Value x) {
      if (x.id >= first && x.id < closing.id && !builder->visible(x.id)) read[x.id - first] = true;
      else if (const Value one = forward.tangent(x); one && marks.find(one) < 0) marks.push(one.with_mask(false));
    };
    for (int k = 1; k < merge.step().count && forward.is_active(merge.id); ++k) note(merge.input(k));
    for (int id = closing.id - 1; id >= first; --id) {
      const V x{builder, id};
      if (!read[id - first] || (!forward.is_active(id) && !x.has(kind::closer))) continue;
      for (const Value& input : x.inputs()) note(input);
      for (int inner = x.template is<EndLoop>() ? x.input(0).id : id; inner < id; ++inner) note({builder, inner});
    }
    return marks;
  }
};

}  // namespace pullback::detail
