// A user's function that a solver calls many times. Like a custom rule, it is traced once, on placeholders, in a scope
// that never runs. Each call copies it from there.
#pragma once

#include "pullback/control/custom_rule.hpp"

namespace pullback::detail {

// Its definition is one value, a bundle of three: the parameters, the results and the checks.
template <Handle V>
class Subroutine {
 public:
  constexpr explicit Subroutine(V definition) : definition_(definition) {}

  // Enters the scope, and gives the bundle of parameters shaped like these values.
  static constexpr V begin(const Values& like) {
    const V scope = enter<RuleScope>(V(like[0]), {}, like[0].builder->deriving);
    Values parameters;
    for (const V x : like) {
      Values pieces = listed_in(x);
      for (Value& piece : pieces) piece = add_step<Placeholder>(x.builder, piece.type(), {scope}, piece.shape());
      parameters.push(x.template is<Elements>() ? from_elements(x, pieces, x.shape()) : pieces[0]);
    }
    return bundle(scope.builder, parameters);
  }
  static constexpr Subroutine end(V parameters, const Values& results) {
    Builder* builder = parameters.builder;
    const V scope = (*builder)[parameters.step().scope];
    Values checks;
    for (int id = scope.id + 1; id < builder->size; ++id)
      if (builder->has(id, trait::check) && builder->encloses(scope.id, builder->steps[id].scope))
        checks.push((*builder)[id]);
    const Values parts{parameters, bundle(builder, results), bundle(builder, checks)};
    leave(scope);
    return Subroutine(bundle(builder, parts));
  }

  constexpr V definition() const { return definition_; }
  constexpr Values results() const { return definition_.input(1).inputs(); }
  constexpr int length() const { return definition_.id - definition_.input(0).id; }

  // The floating-point values that it reads from outside.
  constexpr Values captures() const {
    const Clone clone = required(true);
    Values found;
    for (const Value& x : clone.outside())
      if (is_differentiable(x.type())) found.push(x);
    return found;
  }

  // Its results for these arguments, with other values for its `captures()`. The checks may be left out at a point
  // where they have run before.
  constexpr Values operator()(const Values& arguments, const Values& captured, bool checks = true) const {
    Clone clone = required(checks);
    for (int k = 0; k < arguments.size(); ++k) {
      const V parameter = definition_.input(0).input(k);
      const Values pieces = listed_in(parameter);
      for (int i = 0; i < pieces.size(); ++i)
        clone.replace(pieces[i], parameter == pieces[i] ? arguments[k] : element(V(arguments[k]), i));
    }
    if (!captured.empty()) {
      const Values originals = captures();
      for (int k = 0; k < originals.size(); ++k) clone.replace(originals[k], captured[k]);
    }
    clone.run([](Value /*original*/, Value copy) { return copy; }, checks);
    Values copies = results();
    for (Value& y : copies) y = clone(y);
    return copies;
  }

 private:
  constexpr Clone required(bool checks) const {
    Clone clone((*definition_.builder)[definition_.input(0).step().scope], definition_.id);
    for (const Value& y : results()) clone.require(y);
    if (checks)
      for (const Value& check : definition_.input(2).inputs()) clone.require(check);
    return clone;
  }

  V definition_;
};

struct DefiningSubroutine {
  static constexpr const char* name = "subroutine";

  // Gives the parameters, the operands, and then the parameters' bundle for `close`.
  template <Handle V>
  static constexpr Value open(V like, V operands) {
    Values all = like.inputs();
    all.append(operands.inputs());
    for (Value& x : all) x = in_pieces(V(x));
    const V parameters = Subroutine<V>::begin(all.slice(0, like.step().count));
    Values opened = parameters.inputs();
    opened.append(all.from(opened.size()));
    opened.push(parameters);
    return bundle(like.builder, opened);
  }
  template <Handle V>
  static constexpr Value close(V opened, V results) {
    return Subroutine<V>::end(opened.input(opened.step().count - 1), results.inputs()).definition();
  }
};

template <class Result, class Definition>
struct TracedSubroutine {
  using Returns = Result;
  Definition definition;
};

// Traces `fn(parameters..., operands...)`, for parameters shaped like the parts of `like`.
template <class Trace, class Fn, class... Like, class... A>
constexpr auto trace_subroutine(Trace* trace, const Fn& fn, const std::tuple<Like...>& like, const A&... operands) {
  const auto opened = open<DefiningSubroutine, Fn>(bundle_of(trace, like), bundle_of(trace, operands...));
  const auto result = std::apply(fn, unbundle<std::tuple<Like..., A...>>(bound(opened)));
  const auto definition = close<DefiningSubroutine>(opened, bundle_of(trace, result));
  return TracedSubroutine<std::remove_const_t<decltype(result)>, std::remove_const_t<decltype(definition)>>{definition};
}

}  // namespace pullback::detail
