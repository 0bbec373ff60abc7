// Simplifies scalar steps further than the builder may: x * 0 is 0 even for an infinite x, and a zero's sign is free.
// So a model's zeros and ones vanish from the code, and from its derivatives.
#pragma once

#include <vector>

#include "pullback/generate/scalar_ops.hpp"
#include "pullback/ops/reduction.hpp"
#include "pullback/passes/audit.hpp"

namespace pullback::detail {

// Negations move outwards, where a sum absorbs them and where products that differ only in sign become one.
template <Handle V>
Value simplified_product(V a, V b) {
  if (a.equals(0) || b.equals(0)) return constant(a, 0);
  if (a.equals(-1) || b.equals(-1)) return -(a.equals(-1) ? b : a);
  if (a.template is<Negate>()) return -V(simplified_product(a.input(0), b));
  if (b.template is<Negate>()) return -V(simplified_product(a, b.input(0)));
  return a * b;
}
template <Handle V>
Value simplified_sum(V a, V b, bool subtracts) {
  if (b.equals(0)) return a;
  if (a.equals(0)) return subtracts ? -b : b;
  if (b.template is<Negate>()) return simplified_sum(a, b.input(0), !subtracts);
  if (a.template is<Negate>()) return subtracts ? -(a.input(0) + b) : b - a.input(0);
  return subtracts ? a - b : a + b;
}

// The element-wise `op` on scalars.
template <Handle V>
Value simplified(const Op* op, Type type, const V* x, int count) {
  Builder* builder = x->builder;
  if (std::all_of(x, x + count, [](V one) { return one.is_constant(); })) {
    if (const ScalarOp* known = find_scalar_op<V>(op->id))
      return constant(builder, type, known->value(x[0].number(), x[count / 2].number(), x[count - 1].number()));
  }
  const auto is = [op]<class D>(D) { return op->id == hash_of<D>(); };
  if (is(Mul{})) return simplified_product(x[0], x[1]);
  if (is(Add{}) || is(Sub{})) return simplified_sum(x[0], x[1], is(Sub{}));
  if (is(GuardedMul{}) && (x[0].is_constant() || x[1].equals(0) || x[1].equals(-1)))
    return simplified_product(x[0], x[1]);
  if (is(Div{}) && x[0].equals(0)) return x[0];
  if ((is(And{}) || is(Or{})) && (x[0].is_constant() || x[1].is_constant())) {
    const int fixed = int(x[1].is_constant());
    return x[fixed].equals(0) == is(And{}) ? x[fixed] : x[1 - fixed];
  }
  return builder->add(op, type, x, count, nullptr, 0, 0);
}

// The inputs that a step's value needs, as a half-open range.
template <Handle V>
std::pair<int, int> needed_inputs(V y) {
  if (y.has(kind::alias) || y.template is<WithoutSlope>()) return {0, 1};
  if (y.template is<Norm>()) return {1, 2};
  return {0, y.step().count};
}

// The steps that `roots` need, in order, short of those that `visit` has seen. It marks a step, and tells whether that
// was new.
std::vector<int> unvisited_steps(Builder& builder, std::vector<int> roots, const auto& visit) {
  std::vector<int> found;
  while (!roots.empty()) {
    const int id = roots.back();
    roots.pop_back();
    if (!visit(id)) continue;
    found.push_back(id);
    const auto [first, last] = needed_inputs(builder[id]);
    for (int k = first; k < last; ++k) roots.push_back(builder.input(id, k));
  }
  std::sort(found.begin(), found.end());
  return found;
}

inline std::vector<int> ids_of(const Values& values) {
  std::vector<int> ids;
  for (const Value& x : values) ids.push_back(x.id);
  return ids;
}

// Copies values into a program of plain arithmetic. Variables and other aliases are gone there, so all paths and all
// derivatives share what they have in common.
template <Handle V = Value>
class Simplifier {
 public:
  explicit Simplifier(Builder* traced) : traced_(traced) { code_.deriving = true; }

  Builder& code() { return code_; }

  Values operator()(const Values& values) {
    copies_.resize(std::size_t(traced_->size));
    const auto visit = [this](int id) {
      int& known = copies_[std::size_t(id)];
      return known == 0 && std::exchange(known, -1) == 0;
    };
    for (const int id : unvisited_steps(*traced_, ids_of(values), visit))
      copies_[std::size_t(id)] = copy((*traced_)[id]).id;
    Values copies = values;
    for (Value& x : copies) x = copy_of(x);
    return copies;
  }

  // How many operations these values, of the copy, take.
  int count_operations(const Values& values) {
    std::vector<char> seen(std::size_t(code_.size));
    const auto visit = [&](int id) { return code_.steps[id].count > 0 && !std::exchange(seen[std::size_t(id)], 1); };
    return int(unvisited_steps(code_, ids_of(values), visit).size());
  }

 private:
  V copy_of(V x) { return code_[copies_[std::size_t(x.id)]]; }

  V copy(V y) {
    const Step& step = y.step();
    if (step.rank > 0) refuse(step);
    if (y.is_constant()) return constant(&code_, step.type == Type::boolean ? Type::boolean : Type::f64, y.number());
    if (y.template is<Input>()) return add_step<Input>(&code_, Type::f64, {}, {}, y.attribute());
    if (y.has(kind::alias) || y.template is<WithoutSlope>() || y.template is<HiddenApex>()) return copy_of(y.input(0));
    if (y.template is<Generic>()) return constant(&code_, Type::f64, std::sqrt(double(y.attribute()) + 1.7));
    if (y.template is<Norm>()) return copy_as(&Registered<Sqrt>::op, Type::f64, {y.input(1)});
    if (y.template is<Digamma>()) return copy_as(&Registered<Polygamma>::op, Type::f64, {constant(y, 0), y.input(0)});
    if (y.template is<MissingSlope>()) return map<MissingSlope>(V(constant(&code_, Type::f64, 0)));
    if (find_scalar_op<V>(step.op->id) == nullptr || (step.type != Type::f64 && step.type != Type::boolean))
      refuse(step);
    return copy_as(step.op, step.type, y.inputs());
  }

  V copy_as(const Op* op, Type type, Values inputs) {
    for (Value& x : inputs) x = x.is_constant() ? copy(x) : copy_of(x);
    const V y = simplified(op, type, static_cast<const V*>(inputs.begin()), inputs.size());
    for (const V x : inputs)
      if (x.template is<MissingSlope>() && !y.is_constant()) return x;
    return y;
  }

  [[noreturn]] static void refuse(const Step& step) {
    fail<Error>(generate_label,
                "pb::%s on these operands has no scalar code (it needs the step '%s'); write it with Eigen or a loop",
                step.label, step.op->name);
  }

  Builder* traced_;
  Builder code_;
  std::vector<int> copies_;
};

}  // namespace pullback::detail
