// Eigen's statements: assignment to a variable or to a part of one, `setZero` and its kin, `swap` and the comma
// initialiser. The members of `Expr` call these.
#pragma once

#include "pullback/ops/making.hpp"
#include "pullback/ops/write_through.hpp"

namespace pullback::detail {

// A value in the form of what it is assigned to. A scalar fills an array, whose shape `target` gives.
template <class To, class From, bool keeps_size>
struct Assigning {
  static constexpr const char* name = "assign";
  template <Handle V>
  static constexpr Value lower(V target, V x) {
    x = converted(x, To::type);
    if constexpr (To::rank == 0) return From::rank == 0 ? x : reshape(x, {});
    else if constexpr (From::rank == 0) return fill(x, target.shape());
    else if constexpr (To::rank == 2 && From::rank == 1) x = as_matrix<From>(x);
    else if constexpr (To::rank == 1 && From::rank == 2) x = from_matrix<To>(x, 1);
    Values shape = x.shape();
    for (int axis = 0; axis < To::rank; ++axis)
      if (keeps_size || To::extents[axis] != dynamic) shape[axis] = target.extent(axis);
    return conform(x, shape);
  }
};

template <class To, class From>
constexpr bool is_assignable() {
  constexpr bool by_rank = To::rank == 0
                               ? SingleForm<From>
                               : From::rank == 0 || From::rank == To::rank || (EigenForm<To> && EigenForm<From>);
  constexpr bool by_size =
      !EigenForm<To> || !EigenForm<From> ||
      (To::rank == 1 && From::rank == 1 ? sizes_fit(To::extents[0], From::extents[0])
                                        : sizes_fit(To::rows, From::rows) && sizes_fit(To::cols, From::cols));
  constexpr bool by_type =
      is_differentiable(To::type) >= is_differentiable(From::type) && is_complex(To::type) >= is_complex(From::type);
  return demand<by_rank && by_size, Mistake::assigned_shape, To, From>() &&
         demand<by_type, Mistake::assigned_type, To, From>() &&
         demand<!mixes_precision<To, From>, Mistake::mixed_precision, To, From>();
}

// Whether these belong to a frozen trace. If not, says why the function is not frozen.
template <class... X>
constexpr bool can_update() {
  constexpr Name tree = shared_tree<X...>;
  if constexpr (tree == unnamed) return true;
  else if constexpr (tree == foreign || call_of<tree> == 0)
    return demand<tree == unnamed, Mistake::updating_with_captures, void>();
  else
    return demand<false,
                  std::is_empty_v<Defined<call_of<tree>>> ? Mistake::updating_at_run_time
                                                          : Mistake::updating_with_captures,
                  void>();
}

// What the views from the variable down to `part` make of `whole`.
constexpr Value viewed(const form::Binding& part, Value whole) {
  const form::ViewLink& link = part.link_;
  Value in[form::ViewLink::most_operands]{link.of_variable ? whole : viewed(*link.parent, whole)};
  for (int k = 1; k < link.count; ++k) in[k] = {whole.builder, part.located_(link.operands[k])};
  return link.count == 0 ? in[0] : link.lower(in);
}

template <Handle V>
constexpr void write_part(const form::Binding& part, V value, bool adds) {
  const form::Binding* last = &part;
  while (last->link_.parent != nullptr && !last->link_.of_variable) last = last->link_.parent;
  FrozenTrace* trace = part.live_trace_();
  if (last->link_.parent == nullptr) return trace->report(Mistake::assigning_temporary);
  auto& variable = const_cast<form::Binding&>(*last->link_.parent);  // It came as a variable that is not const.
  const V whole = variable.value_();
  if (value.id == ghost || whole.id == ghost) return variable.rebind_(ghost);
  variable.rebind_(WriteThrough<V>::into(whole, [&](V x) { return viewed(part, x); }, value, adds).id);
}

template <class Target, bool is_variable>
class CommaInitializer;

// Puts an item of a comma initialiser into `whole`. The place holds the row, the column and the height of the band of
// rows that is being filled.
template <class Whole, class Item>
struct Placing {
  static constexpr const char* name = "comma initialiser";
  template <Handle V>
  static constexpr Value lower(V state, V item) {
    const V whole = state.input(0);
    const V wraps = equal(V(state.input(2)), V(as_matrix<Whole>(whole)).extent(1));
    const V row = where(wraps, V(state.input(1)) + V(state.input(3)), state.input(1));
    const V col = where(wraps, 0, state.input(2));
    // As in Eigen, a vector goes into a vector whichever way it lies.
    V block = as_matrix<std::conditional_t<Whole::rank == 1 && Item::rank == 1, Whole, Item>>(
        V(converted(item, Whole::type)));
    const V height = same_size(V(where(V(equal(col, 0)), block.extent(0), state.input(3))), block.extent(0));
    const auto view = [&](V x) { return slice(V(as_matrix<Whole>(x)), {row, col}, block.shape()); };
    return bundle(item.builder,
                  {WriteThrough<V>::into(whole, view, block, false), row, col + V(block.extent(1)), height});
  }
};

struct StartingCommas {
  static constexpr const char* name = "comma initialiser";
  static constexpr Value lower(Value whole) {
    const Value zero = integer(whole.builder, 0);
    return bundle(whole.builder, {whole, zero, zero, zero});
  }
};

template <class Whole>
struct FinishingCommas {
  static constexpr const char* name = "comma initialiser";
  template <Handle V>
  static constexpr Value lower(V state) {
    const V all = as_matrix<Whole>(V(state.input(0)));
    same_size(V(all.extent(0)), V(state.input(1)) + V(state.input(3)), 1, 0);
    same_size(V(all.extent(1)), state.input(2), 1, 1);
    return state.input(0);
  }
};

namespace form {

// `target` is a variable if `is_variable`, and otherwise a part of one.
template <bool is_variable, class Form, Name Tree, class X>
constexpr void assign(const Expr<Form, Tree>& target, const X& x, [[maybe_unused]] bool adds = false) {
  if constexpr (can_update<Expr<Form, Tree>, X>() && demand<Operand<X>, Mistake::assigned_type, Form, X>()) {
    if constexpr (is_assignable<Form, FormOf<X>>()) {
      const auto value = record<Assigning<Form, FormOf<X>, !is_variable>, Form>(target, x);
      if constexpr (is_variable) const_cast<Expr<Form, Tree>&>(target).rebind_(value);
      else write_part(target, value.value_(), adds);
    }
  }
}

// `target op= x`. A part is added to in place, which also counts an index that repeats.
template <bool is_variable, char op, class Form, Name Tree, class X>
constexpr void update(const Expr<Form, Tree>& target, const X& x) {
  if constexpr (!can_update<Expr<Form, Tree>, X>()) return;
  else if constexpr (op == '*') assign<is_variable>(target, target * x);
  else if constexpr (op == '/') assign<is_variable>(target, target / x);
  else if constexpr (!is_variable && Form::rank > 0 && op == '+') assign<false>(target, x, true);
  else if constexpr (!is_variable && Form::rank > 0) assign<false>(target, -lift(target.live_trace_(), x), true);
  else if constexpr (op == '+') assign<is_variable>(target, target + x);
  else assign<is_variable>(target, target - x);
}

template <bool is_variable, EigenForm Form, Name Tree>
constexpr void set_identity(const Expr<Form, Tree>& target) {
  assign<is_variable>(target, record<Making<Filling::identity, Form>, Form>(1, target.rows(), target.cols()));
}

template <bool is_variable, EigenForm Form, Name Tree, Operand X>
constexpr auto start_commas(const Expr<Form, Tree>& target, const X& first) {
  return CommaInitializer<Expr<Form, Tree>, is_variable>(target, first);
}

// Either may be a variable or a part of one.
template <class A, class B>
  requires Traced<std::remove_cvref_t<A>> && Traced<std::remove_cvref_t<B>>
constexpr void swap(A&& a, B&& b) {
  const auto first = a.eval();
  std::forward<A>(a) = b.eval();
  std::forward<B>(b) = first;
}

// `A << x` on a plain Eigen matrix, which cannot hold a traced value. They are not constexpr, so that an error names
// the line.
template <class Derived, Traced X>
Eigen::CommaInitializer<Derived> operator<<(Eigen::DenseBase<Derived>& plain, const X& /*x*/) {
  return refuse<Mistake::plain_matrix, Delayed<void, X>>(), plain << typename Derived::Scalar();
}
template <class Derived, Traced X>
Eigen::CommaInitializer<Derived>& operator,(Eigen::CommaInitializer<Derived>& items, const X& /*x*/) {
  return refuse<Mistake::plain_matrix, Delayed<void, X>>(), items;
}
template <class Derived, Traced X>
Eigen::CommaInitializer<Derived>& operator,(Eigen::CommaInitializer<Derived>&& items, const X& /*x*/) {
  return refuse<Mistake::plain_matrix, Delayed<void, X>>(), items;
}

}  // namespace form

// What `A << x` returns. The matrix is assigned when the statement ends.
template <class Target, bool is_variable>
class CommaInitializer {
  using Form = FormOf<Target>;
  static constexpr bool works = can_update<Target>();

 public:
  constexpr CommaInitializer(const Target& target, const auto& first) : target_(target), state_(start(target)) {
    if constexpr (works && !is_variable) {
      target_.link_ = target.link_;
      for (form::ViewLink* link = &target_.link_; link->parent != nullptr && !link->of_variable;) {
        parents_.push(new form::Binding(*link->parent));
        link->parent = parents_.back(), link = &parents_.back()->link_;
      }
    }
    *this, first;
  }
  CommaInitializer(const CommaInitializer&) = delete;
  CommaInitializer& operator=(const CommaInitializer&) = delete;
  constexpr ~CommaInitializer() {
    finish();
    for (const form::Binding* parent : parents_) delete parent;
  }

  template <Operand X>
  constexpr CommaInitializer& operator,([[maybe_unused]] const X& x) {
    if constexpr (works && can_update<X>()) state_ = record<Placing<Form, FormOf<X>>, form::Bundle>(state_, x);
    return *this;
  }
  constexpr Target finished() { return finish(), target_.eval(); }

 private:
  static constexpr auto start(const Target& target) { return record<StartingCommas, form::Bundle>(target); }
  constexpr void finish() {
    if (!std::exchange(is_finished_, true))
      form::assign<is_variable>(target_, record<FinishingCommas<Form>, Form>(state_));
  }

  // In a constant expression Clang destroys the statement's views before this, so it keeps copies of them.
  std::conditional_t<is_variable, const Target&, Target> target_;
  List<form::Binding*> parents_;
  decltype(start(std::declval<Target>())) state_;
  bool is_finished_ = false;
};

}  // namespace pullback::detail
