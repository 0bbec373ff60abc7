// Losses over data that is sharded among MPI ranks.
//
// A value is either common to all ranks or a rank's own. `broadcast` takes a common value into each rank's own work,
// and `all_reduce` sums own values into a common one, so each is the other's rule. They run only under `mpi::on`.
#pragma once

#include "pullback/support/warnings.hpp"

PULLBACK_DETAIL_BEGIN_QUIET

#include "pullback/adapters/mpi/agreement.hpp"
#include "pullback/pullback.hpp"

namespace pullback::detail::ranks {

constexpr void assign(auto& y, const auto& x) {
  if constexpr (is_view<std::remove_cvref_t<decltype(x)>>) copy_array(y, x);
  else y = x;
}

struct AllReduce;

// A common value as each rank's own. It is `broadcast` for a value that all ranks are known to hold.
struct Share : AliasOp<trait::has_push> {
  static constexpr const char* name = "share";
  static constexpr Value of(Handle auto x) { return add_step<Share>(x.builder, x.type(), {x}, x.shape()); }
  static constexpr auto push(const auto* tangents, auto /*y*/, const auto& /*in*/) { return of(tangents[0]); }
  static constexpr auto pull(auto g, auto /*y*/, const auto& /*in*/) { return summed(g); }
};

struct Broadcast : KernelOp<trait::check | trait::pinned | trait::serial | trait::linear> {
  static constexpr const char* name = "broadcast";
  static void run(auto& context, auto&& y, auto x, Index root) {
    assign(y, x);
    communicate(context, Act::broadcast, root, as_view(y));
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& /*in*/) { return summed(g); }
};

// Stands where the derivative would count a common term once for each rank, or miss the other ranks' parts.
struct Mixed : CheckOp<trait::pinned | trait::serial> {
  static constexpr const char* name = "mixed";
  static void run(auto& /*context*/, Index& /*y*/) {
    fail<Error>("mpi",
                "a result of all_reduce meets a rank's own value; broadcast it first, or write the common term with "
                "the value from before broadcast");
  }
};

// Whether the user's steps use a result of `all_reduce` as a rank's own value, along a path that has a derivative.
constexpr bool mixes(Builder* builder) {
  constexpr int own = 1, common = 2;
  List<int> kinds(builder->size);
  for (int id = 1; id < builder->size; ++id) {
    const Value y{builder, id};
    if (y.step().derived || y.has(trait::no_derivative | kind::back_edge) ||
        (y.type() != Type::none && !is_differentiable(y.type())))
      continue;
    int kind = 0;
    for (int k = 0; k < y.step().count; ++k) kind |= kinds[y.input(k).id];
    if (kind == (own | common) || (kind == common && y.is<AllReduce>())) return true;
    kinds[id] = y.is<AllReduce>() ? common : y.is<Broadcast>() ? own : kind;
  }
  return false;
}

struct AllReduce : KernelOp<trait::check | trait::pinned | trait::serial | trait::linear> {
  static constexpr const char* name = "all_reduce";
  static void run(auto& context, auto&& y, auto x) {
    assign(y, x);
    communicate(context, Act::all_reduce, 0, as_view(y));
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& /*in*/) {
    if (mixes(g.builder)) add_step<Mixed>(g.builder, Type::i64, {});
    return Share::of(g);
  }
};

}  // namespace pullback::detail::ranks

namespace pullback::detail {

constexpr Value summed(Handle auto x) { return add_step<ranks::AllReduce>(x.builder, x.type(), {x}, x.shape()); }

namespace ranks {

struct Reducing {
  static constexpr const char* name = "all_reduce";
  static constexpr Value lower(Handle auto x) { return summed(x); }
};

struct Broadcasting {
  static constexpr const char* name = "broadcast";
  static constexpr Value lower(Handle auto x, Handle auto root) {
    return add_step<Broadcast>(x.builder, x.type(), {x, converted(root, Type::i64)}, x.shape());
  }
};

// Records `Recipe` on each leaf of a structure. A braced list runs in order, which is the order of the collectives.
template <class Recipe, class T>
constexpr auto on_leaves(const T& x, const auto&... more) {
  if constexpr (Composite<T>) {
    return [&]<int... k>(std::integer_sequence<int, k...>) {
      const std::tuple parts{0, on_leaves<Recipe>(Structure<T>::template get<k>(x), more...)...};
      return Structure<T>::traced(std::get<k + 1>(parts)...);
    }(PartsOf<T>{});
  } else {
    static_assert(Traced<T>,
                  "pullback: collectives take expressions; call them inside the function that pb::mpi::on runs.");
    static_assert(FormOf<T>::type != Type::boolean, "pullback: collectives take numbers; write pb::cast<int>(mask).");
    return record<Recipe, StrongForm<T>>(x, more...);
  }
}

template <class Transformed>
struct OnRanks {
  MPI_Comm comm;
  Transformed transformed;

  template <class... Out>
  auto into(Workspace& work, Out&&... outputs) const {
    return [ranks = comm, &work, call = transformed.into(work, std::forward<Out>(outputs)...)](
               const auto&... arguments) { together(ranks, work, [&] { call(arguments...); }); };
  }

  auto operator()(const auto&... arguments) const {
    Workspace work;
    decltype(transformed(arguments...)) result{};
    into(work, result)(arguments...);
    return result;
  }
};

}  // namespace ranks
}  // namespace pullback::detail

namespace pullback::mpi {

// The sum of x over all ranks, on every rank. x may be a tuple or a struct.
template <detail::Operands T>
constexpr auto all_reduce(const T& x) {
  return detail::ranks::on_leaves<detail::ranks::Reducing>(x);
}

// The root's x, on every rank. Every rank's gradient in x is the whole one: the sum of all ranks' parts.
template <detail::Operands T, detail::IntegerOperand Root = int>
constexpr auto broadcast(const T& x, const Root& root = 0) {
  return detail::ranks::on_leaves<detail::ranks::Broadcasting>(x, root);
}

// A transformed function, such as `pb::grad(f)`, that all ranks of `comm` call together. If one throws, all do.
template <class Rule, class F>
auto on(MPI_Comm comm, const detail::Transform<Rule, F>& transformed) {
  return detail::ranks::OnRanks<detail::Transform<Rule, F>>{comm, transformed};
}

}  // namespace pullback::mpi

PULLBACK_DETAIL_END_QUIET
