// An op whose rule the user wrote, as steps.
//
// Rules run after the trace has ended, when the user's function is out of reach. So the rule is traced at once, on
// placeholders, in a scope that nothing closes and that therefore never runs. Each sweep copies it from there.
#pragma once

#include "pullback/control/leafwise.hpp"
#include "pullback/scopes/scope.hpp"
#include "pullback/transforms/transform.hpp"

namespace pullback::detail {

// The attribute keeps the builder's `deriving` from before.
struct RuleScope : OpenerOp<> {
  static constexpr const char* name = "rule";
};
struct Placeholder : GivenOp<trait::pinned | trait::unique | trait::no_derivative> {
  static constexpr const char* name = "placeholder";
};

// It never runs: its results only stand in for the derivatives of its first inputs, the pieces of the op's value. The
// pieces of the op's operands follow, and last the traced rule. That is a bundle of its scope, a cotangent and a value
// for each result, the cotangents that it gives, and its checks.
struct CustomRule : GivenOp<trait::multiple> {
  static constexpr const char* name = "custom";

  template <Handle V>
  static constexpr Values pull(const V* g, const V* results, const Site& in) {
    const int count = int(in.attribute);
    const V rule = in[in.count - 1];
    const V scope = rule.input(0);
    Clone clone(scope, rule.id);
    for (const Value& x : rule.inputs().from(1)) clone.require(x);
    List<bool> masked(rule.id - scope.id);
    bool masks = true;
    for (int k = 0; k < count; ++k) {
      clone.replace(rule.input(1 + k), g[k] ? g[k] : V(zeros_like(results[k])));
      clone.replace(rule.input(1 + count + k), result(V(in[k]), results[k]));
      masked[rule.input(1 + k).id - scope.id] = !g[k] || g[k].masked;
      masks = masks && (!g[k] || g[k].masked);
    }
    // Whatever is multiplied by an ignored cotangent must give zero, as in the library's own rules.
    clone.run(
        [&](V original, V copy) -> Value {
          const auto is_masked = [&](V x) { return x.id > scope.id && masked[x.id - scope.id]; };
          const auto operand = [&](int k) { return clone(original.input(k)).with_mask(is_masked(original.input(k))); };
          bool any = false;
          for (const V x : original.inputs()) any = any || is_masked(x);
          masked[original.id - scope.id] = any;
          if (any && original.template is<Mul>()) return V(operand(0)) * V(operand(1));
          if (any && (original.template is<Div>() || original.template is<DivideBy>()))
            return V(operand(0)) / V(operand(1));
          return copy;
        },
        true);
    Values pulled(g, count);  // The value function may read traced values that are not operands.
    for (int k = count; k + 1 < in.count; ++k) pulled.push(clone(rule.input(1 + count + k)).with_mask(masks));
    return pulled;
  }

  static constexpr Value result(Handle auto value, Value stand_in) {
    return is_differentiable(value.type()) ? surrogate(value, stand_in) : value;
  }
};

template <Handle V>
constexpr Values all_pieces(V leaves) {
  Values pieces;
  for (const V x : leaves.inputs()) pieces.append(pieces_of(x));
  return pieces;
}

// Appends values shaped like `leaves`, made of the pieces from `next` on.
template <Handle V>
constexpr void append_like(Values& out, V leaves, const Values& pieces, int next) {
  for (const V x : leaves.inputs()) out.push(map_pieces(x, [&](V /*piece*/) { return pieces[next++]; }));
}

struct Stopping {
  static constexpr const char* name = "custom";
  template <Handle V>
  static constexpr Value lower(V leaves) {
    Values stopped = leaves.inputs();
    for (Value& x : stopped) x = stop_gradient(V(x));
    return bundle(leaves.builder, stopped);
  }
};

struct Customizing {
  static constexpr const char* name = "custom";

  // Gives the leaves of the rule's cotangent, output and operands, and then three values for `close`.
  template <Handle V>
  static constexpr Value open(V values, V operands) {
    Builder* builder = values.builder;
    const Values pieces = all_pieces(values);
    all_pieces(operands);  // Reads the elements of small arrays while still outside.
    const Value scope = enter<RuleScope>(values, {}, builder->deriving);
    builder->deriving = true;
    Values placeholders;
    for (int k = 0; k < 2 * pieces.size(); ++k) {
      const V like = pieces[k % pieces.size()];
      placeholders.push(add_step<Placeholder>(like.builder, like.type(), {scope}, like.shape()));
    }
    Values opened;
    append_like(opened, values, placeholders, 0);
    for (Value& g : opened) g = conj(V(g));
    append_like(opened, values, placeholders, pieces.size());
    opened.append(operands.inputs());
    opened.append({scope, values, operands});
    return bundle(builder, opened);
  }

  template <Handle V>
  static constexpr Value close(V opened, V cotangents) {
    Builder* builder = opened.builder;
    const Values kept = opened.inputs().from(opened.step().count - 3);
    const V scope = kept[0];
    const V values = kept[1];
    const V operands = kept[2];
    // As seen from outside, since a check in the rule may have made an array small.
    builder->scope = scope.step().scope;
    Values inputs = all_pieces(values);
    List<int> sizes;
    for (const V x : operands.inputs()) sizes.push(is_small(x) ? unrolled_size(x.shape()) : 0);
    builder->scope = scope.id;
    const int count = inputs.size();

    Values rule{scope};
    for (int k = 0; k < 2 * count; ++k) rule.push((*builder)[scope.id + 1 + k]);
    for (int k = 0; k < operands.step().count; ++k) {
      const V x = operands.input(k);
      V g = cotangents.input(k);
      if (g.rank() != x.rank() && (g.rank() == 0 || x.rank() == 0)) g = x.rank() == 0 ? total(g) : fill(g, x.shape());
      g = is_differentiable(x.type()) ? conj(V(seed_for(x, g, k))) : x;
      if (sizes[k] == 0) rule.push(g);
      else rule.append(elements_of(g, sizes[k]));
    }
    for (int id = scope.id + 1; id < builder->size; ++id)
      if (builder->steps[id].scope == scope.id && builder->has(id, trait::check)) rule.push((*builder)[id]);
    const Value traced_rule = bundle(builder, rule);
    builder->deriving = scope.attribute() != 0;
    leave(scope);

    inputs.append(all_pieces(operands));
    inputs.push(traced_rule);
    const Value op = add_step<CustomRule>(opened.builder, Type::none, inputs, {}, count);
    for (int k = 0; k < count; ++k) add_result(op, k, inputs[k].type(), inputs[k].shape());
    for (int k = 0; k < count; ++k) inputs[k] = CustomRule::result(V(inputs[k]), op.result(k));
    Values results;
    append_like(results, values, inputs, 0);
    return bundle(builder, results);
  }
};

}  // namespace pullback::detail
