// Second derivatives at the tip of a cone r = |x|: of abs, hypot or a norm.
//
// The rule gives x the cotangent g x / r, which is taken as 0 at r = 0. If g vanishes there too, as for cos(r), the
// function is smooth and that cotangent is g'(r) x to first order. No product of slopes shows this, so a step adds it.
#pragma once

#include "pullback/passes/forward.hpp"

namespace pullback::detail {

// g'(r), for inputs g and r. It is always rewritten, and is a step only so that each pair is swept for once.
struct ApexSlope : GivenOp<trait::has_rewrite | trait::no_derivative> {
  static constexpr const char* name = "apex_slope";
  template <Handle V>
  static constexpr Value rewrite(V y) {
    const V g = y.input(0);
    const V r = y.input(1);
    const V seed = converted(V(equal(r, 0)), r.type()).with_mask(true);
    const Value slope = Forward(y.builder, {r}, {seed}, {g}).tangent(g);
    return slope ? slope : constant(g, 0);
  }
};

// Throws where its input holds.
struct HiddenApex : Map<1, trait::check | trait::no_derivative> {
  static constexpr const char* name = "apex";
  PULLBACK_INLINE static constexpr auto apply(auto rests) {
    if (any(rests))
      fail<NumericError>(name,
                         "this second derivative of a norm or abs at 0 is lost in forward mode, or out of a loop or "
                         "branch; write squaredNorm() or square(x)");
    return rests;
  }
};

// Input 0, the cotangent of input 1, x. Inputs 2 and 3 are g and r, which lack the axes in the attribute's low byte.
// If x is one element of a small array, the next byte is one more than its place in r.
struct Apex : AliasOp<trait::has_push> {
  static constexpr const char* name = "apex";
  static constexpr std::int64_t masked = 1 << 16;  // A zero of g may mean "ignored".

  template <Handle V>
  static constexpr Cotangents pull(V h, V /*y*/, const Site& in) {
    return {{h, in.active[1] && in.active[2] ? times_curvature(h, in) : Value{}}};
  }
  template <Handle V>
  static constexpr Value push(const V* t, V /*y*/, const Site& in) {
    return sum_of_present(t[0], V(t[1] && t[2] ? times_curvature(t[1], in) : Value{}));
  }

  template <Handle V>
  static constexpr Value of(V cotangent, V x, V g, V r, std::int64_t axes = 0) {
    if (unfilled(g).is_constant() || cotangent.rank() != x.rank()) return cotangent;
    const std::int64_t flag = g.masked ? masked : 0;
    if (!is_small(x))
      return add_step<Apex>(x.builder, x.type(), {cotangent, x, g, r}, x.shape(), axes | flag)
          .with_mask(cotangent.masked);
    Values all(unrolled_size(x.shape()));
    const int cols = int(x.extent(x.rank() - 1).attribute());
    for (int k = 0; k < all.size(); ++k) {
      const int place = r.rank() == 0 ? 0 : axes == 1 ? k % cols : k / cols;
      const Values inputs{element(cotangent, k), element(x, k), g, r};
      all[k] = add_step<Apex>(x.builder, x.type(), inputs, {}, (place + 1) << 8 | flag).with_mask(cotangent.masked);
    }
    return from_elements(x, all, x.shape());
  }

 private:
  template <Handle V>
  static constexpr Value times_curvature(V v, const Site& in) {
    const V g = in[2];
    const V r = in[3];
    const V rests = map<And>(V(equal(r, 0)), V(equal(g, 0)));
    if (!Activity(r.builder, {r})[g.id]) {
      if (r.builder->scope != 0 && !(in.attribute & masked)) map<HiddenApex>(rests);
      return {};
    }
    const V slope = add_step<ApexSlope>(g.builder, g.type(), {g, r}, g.shape());
    const V curvature = where(rests, slope, 0).with_mask(true);
    const int place = int(in.attribute >> 8 & 255);
    const V own = place != 0 ? element(curvature, place - 1) : broadcast(curvature, in[1].shape(), in.attribute & 255);
    return (own.with_mask(true) * v).with_mask(v.masked);
  }
};

// Input 0, the tangent of input 1, r. Its own cotangent is g, but what would have to go to x is no longer at hand.
struct ApexTangent : AliasOp<trait::audited> {
  static constexpr const char* name = "apex_tangent";

  template <Handle V>
  static constexpr Cotangents pull(V g, V /*y*/, const Site& in) {
    const V r = in[1];
    if (in.active[1] && g.rank() == r.rank() && Activity(r.builder, {r})[g.id]) {
      const V bends = not_equal(V(add_step<ApexSlope>(g.builder, g.type(), {g, r}, g.shape())), 0);
      map<HiddenApex>(V(map<And>(V(map<And>(V(equal(r, 0)), V(equal(g, 0)))), bends)));
    }
    return {{g}};
  }
};

// What the ops that are cones share.
struct Cone {
  template <Handle V>
  static constexpr Value push(const V* tangents, V r, const Site& in) {
    return as_tangent(V(tangents_by_rule(r, in, tangents)[0]), r);
  }
  template <Handle V>
  static constexpr Value as_tangent(V t, V r) {
    return t ? add_step<ApexTangent>(r.builder, r.type(), {t, r}, r.shape()).with_mask(t.masked) : t;
  }
  // r, or infinity at the tip, so that a quotient by it is 0 there.
  static constexpr Value as_divisor(Handle auto r) {
    return where(equal(r, 0), std::numeric_limits<double>::infinity(), r);
  }
};

}  // namespace pullback::detail
