// The front end of element-wise ops: how operands of different types and shapes meet.
//
// A `Rule` is a `Map` op, or a struct with a `name` and `of(Value...)` that combines several.
#pragma once

#include "pullback/call/record.hpp"
#include "pullback/primitives/sum.hpp"

namespace pullback::detail {

// The element types that an op works on. Others are promoted, or refused.
enum class Domain : std::uint8_t { any, numbers, ordered, floating, real, logical };

template <Domain domain, class... F>
constexpr Type operand_type() {
  constexpr Type type = common_type<F...>();
  demand<!mixes_precision<F...>, Mistake::mixed_precision, F...>();
  static_assert(!is_complex(type) || (domain != Domain::ordered && domain != Domain::real),
                "pullback: this op takes real numbers; write pb::real(z) or pb::abs(z).");
  if (domain == Domain::logical) return Type::boolean;
  if (domain == Domain::floating || domain == Domain::real) return is_differentiable(type) ? type : Type::f64;
  return domain != Domain::any && type == Type::boolean ? Type::i64 : type;
}

template <Type type, class... F>
constexpr auto joint_form() {
  constexpr auto largest = [](auto... n) {
    int most = dynamic;
    ((most = n > most ? n : most), ...);
    return most;
  };
  if constexpr (((F::kind == Kind::tensor) || ...)) {
    return form::Tensor<type, largest(F::rank...)>{};
  } else if constexpr ((EigenForm<F> || ...)) {
    constexpr int rows = largest((EigenForm<F> ? F::rows : dynamic)...);
    constexpr int cols = largest((EigenForm<F> ? F::cols : dynamic)...);
    demand<((!EigenForm<F> || (sizes_fit(F::rows, rows) && sizes_fit(F::cols, cols))) && ...), Mistake::fixed_sizes,
           F...>();
    static_assert(
        rows != 1 || cols != 1 || ((F::rank == 0 || !RowForm<F>) && ...) || ((F::rank == 0 || F::rows == 1) && ...),
        "pullback: a row vector meets a column vector; write .transpose() on one of them.");
    return form::Dense<type, ((F::kind == Kind::array) || ...) ? Kind::array : Kind::matrix, rows, cols>{};
  } else if constexpr ((F::weak && ...)) {
    return form::Literal<type>{};
  } else {
    return form::Scalar<type>{};
  }
}
template <Type type, class... F>
using JointForm = decltype(joint_form<type, F...>());

// An Eigen value with both its axes.
template <class Form>
constexpr Value as_matrix(Handle auto x) {
  if constexpr (Form::rank == 2) return x;
  const Value one = integer(x.builder, 1);
  const Value n = Form::rank == 0 ? one : x.extent(0);
  return Form::rows == 1 ? broadcast(x, {one, n}, 1) : broadcast(x, {n, one}, 2);
}

// A matrix at the rank that its form has.
template <class Form>
constexpr Value from_matrix(Handle auto x, int operand = 0) {
  if constexpr (Form::rank == 2) return x;
  constexpr int axis = Form::rows == 1 ? 0 : 1;
  Values shape = x.shape();
  shape[axis] = integer(x.builder, 1);
  return item(decltype(x)(conform(x, shape, operand)), integer(x.builder, 0), axis);
}

// Brings the arrays among the operands to one shape: by NumPy's rule for tensors, and by checking for Eigen's types.
template <class Joint, Handle V>
constexpr void bring_together(V* x, int count) {
  Values shape;
  if constexpr (Joint::kind == Kind::tensor) {
    for (int axis = 0; axis < Joint::rank; ++axis) {
      V n = integer(x->builder, 1);
      for (int k = 0; k < count; ++k)
        if (const int own = axis - Joint::rank + x[k].rank(); own >= 0) n = joint_size(n, x[k].extent(own), axis);
      shape.push(n);
    }
    for (int k = 0; k < count; ++k)
      if (x[k].rank() > 0) x[k] = broadcast(x[k], shape, all_axes(Joint::rank - x[k].rank()));
  } else {
    for (int k = 0; k < count; ++k) {
      if (x[k].rank() == 0) continue;
      if constexpr (Joint::rank == 1) {
        if (x[k].rank() == 2) x[k] = from_matrix<Joint>(x[k], k);
      }
      if (shape.empty()) shape = x[k].shape();
      else x[k] = conform(x[k], shape, k);
    }
  }
}

// The first `masks` operands are truth values, and the others become `type`.
template <class Rule, Type type, class Joint, int masks = 0>
struct Elementwise {
  static constexpr const char* name = Rule::name;
  using Unsigned = std::conditional_t<Joint::type == Type::u32, std::uint32_t, std::uint64_t>;
  template <Handle... V>
  static constexpr Value lower(V... x) {
    int k = 0;
    ((x = converted(x, k++ < masks ? Type::boolean : type)), ...);
    if constexpr (Joint::rank > 0 && sizeof...(V) > 1) {
      std::common_type_t<V...> all[] = {x...};
      bring_together<Joint>(all, k);
      k = 0;
      ((x = all[k++]), ...);
    }
    if constexpr (!is_unsigned(Joint::type) && requires { Rule::arity; }) return map<Rule>(x...);
    else if constexpr (!is_unsigned(Joint::type)) return Rule::of(x...);
    else if constexpr (requires { Rule::arity; }) return in_range_of<Unsigned>(map<Rule>(x...));
    else return in_range_of<Unsigned>(Rule::of(x...));
  }
};

template <class Rule, Domain domain, Operand... X>
constexpr auto elementwise(const X&... x) {
  constexpr Type type = operand_type<domain, FormOf<X>...>();
  constexpr Type result = [] {
    if constexpr (requires { Rule::result_type(type); }) return Rule::result_type(type);
    else return type;
  }();
  using Joint = JointForm<result, FormOf<X>...>;
  return record<Elementwise<Rule, type, Joint>, Joint>(x...);
}

}  // namespace pullback::detail

// These define `name` for rules, in `detail`, and for users. Write them in the namespace `pullback`.
#define PULLBACK_DETAIL_UNARY(name, Op, domain)                        \
  namespace detail {                                                   \
  constexpr Value name(Handle auto x) { return map<Op>(x); }           \
  }                                                                    \
  constexpr auto name(const detail::Operand auto& x) {                 \
    return detail::elementwise<detail::Op, detail::Domain::domain>(x); \
  }
#define PULLBACK_DETAIL_BINARY(name, Op, domain)                                      \
  namespace detail {                                                                  \
  constexpr Value name(Handle auto a, Value b) { return map<Op>(a, b); }              \
  }                                                                                   \
  constexpr auto name(const detail::Operand auto& a, const detail::Operand auto& b) { \
    return detail::elementwise<detail::Op, detail::Domain::domain>(a, b);             \
  }
