// The kinds of op. An op's struct derives from one of these, and `OpDefinition` says which members it must then have.
// docs/adding-an-op.md describes each member. The element-wise kind, `Map`, is in primitives/map.hpp.
#pragma once

#include <concepts>

#include "pullback/program/op_traits.hpp"

namespace pullback::detail {

template <Traits All>
struct WithTraits {
  static constexpr Traits traits = All;
};

// Computes its whole result in one call.
template <Traits More = 0>
using KernelOp = WithTraits<More>;
// A kernel that validates sizes or indices. Other ops take its result as an input, and so never run ahead of it.
template <Traits More = 0>
using CheckOp = KernelOp<trait::check | trait::no_derivative | More>;
template <Traits More = 0>
using ViewOp = WithTraits<kind::view | More>;
template <Traits More = 0>
using SourceOp = WithTraits<kind::source | More>;
template <Traits More = 0>
using SinkOp = WithTraits<kind::sink | More>;
template <Traits More = 0>
using AliasOp = WithTraits<kind::alias | More>;
template <Traits More = trait::no_derivative>
using GivenOp = WithTraits<kind::given | More>;
template <Traits More = 0>
using ResultOp = GivenOp<kind::result | More>;
template <Traits More = 0>
using OpenerOp = WithTraits<kind::opener | trait::pinned | trait::unique | trait::no_derivative | More>;
using CloserOp =
    WithTraits<kind::closer | trait::pinned | trait::unique | trait::data_dependent | trait::no_derivative>;

// How a sink keeps the digits of a long sum of floats. Any but `never` also has `longest_sum`.
enum class LongSums : std::uint8_t {
  never,      // It adds few terms into each element, or does not add.
  in_double,  // It consumes the terms as doubles.
  by_blocks,  // It consumes floats, and its sums are moved to doubles after each block.
};

// `defines::run<D>` holds if D has any member named `run`, a template or not, since the name is then ambiguous here.
namespace defines {
// clang-format off
#define PULLBACK_MEMBERS(X)                                                                                         \
  X(name) X(apply) X(run) X(view) X(can_view) X(order) X(block) X(block_size) X(begin) X(consume) X(long_sums)      \
  X(moves_slices) X(move_pack) X(execute) X(pull) X(push) X(pull_scope) X(push_scope) X(rewrite)
// clang-format on
#define PULLBACK_FIELD(member) int member;
#define PULLBACK_CONCEPT(member) \
  template <class D>             \
  concept member = !requires { &Probe<D>::member; };
struct Names {
  PULLBACK_MEMBERS(PULLBACK_FIELD)
};
template <class D>
struct Probe : D, Names {};
PULLBACK_MEMBERS(PULLBACK_CONCEPT)
#undef PULLBACK_MEMBERS
#undef PULLBACK_FIELD
#undef PULLBACK_CONCEPT
}  // namespace defines

template <class D, Traits any>
concept Has = (D::traits & any) != 0;

// A source or a sink that reads or updates an array at places given by ids.
template <class D>
concept Indexed = Has<D, kind::source | kind::sink> && Has<D, trait::data_dependent>;

template <class D>
concept HasKernel =
    Has<D, kind::constant | kind::given | kind::alias | kind::opener> ||
    (Has<D, kind::elementwise> && defines::apply<D>) ||
    (Has<D, kind::view> && defines::view<D> && (!Has<D, trait::may_copy> || defines::run<D>)) ||
    (Has<D, kind::source> && defines::block<D>) ||
    (Has<D, kind::sink> && defines::consume<D> && defines::long_sums<D> &&
     (Has<D, trait::updates> || defines::begin<D>)) ||
    (Has<D, kind::closer> && defines::execute<D>) ||
    (!Has<D, kind::elementwise | kind::view | kind::source | kind::sink | kind::closer> && defines::run<D>);

// The sweeps themselves take derivatives through a step that is given, unless it brings a rule.
template <class D>
concept HasRule = (Has<D, kind::closer> && defines::pull_scope<D> && defines::push_scope<D>) ||
                  (!Has<D, kind::closer> && (defines::pull<D> || Has<D, trait::no_derivative | kind::given>));

// Each optional member comes with a trait, so that neither a misspelt nor an unannounced one is ignored.
template <class D>
concept MatchesItsTraits =
    Has<D, trait::has_push> == defines::push<D> && Has<D, trait::has_rewrite> == defines::rewrite<D> &&
    Has<D, trait::may_copy> == defines::can_view<D> && Has<D, trait::chooses_order> == defines::order<D> &&
    (Has<D, kind::source> && Has<D, trait::costly>) == defines::block_size<D> &&
    Indexed<D> == (defines::move_pack<D> && defines::moves_slices<D>);

template <class D>
concept OpDefinition = defines::name<D> && HasKernel<D> && HasRule<D> && MatchesItsTraits<D>;

}  // namespace pullback::detail
