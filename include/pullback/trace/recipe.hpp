// A recipe's `lower`, as a function on an array of operands that a pointer can name.
#pragma once

#include <utility>

#include "pullback/program/builder.hpp"

namespace pullback::detail {

template <class Recipe, class Indices>
struct Lowering;
template <class Recipe, std::size_t... k>
struct Lowering<Recipe, std::index_sequence<k...>> {
  static constexpr Value lower(const Value* operands) { return Recipe::lower(operands[k]...); }
};

}  // namespace pullback::detail
