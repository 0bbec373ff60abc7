// The expression tree of a function that is not frozen. A node's type spells one level, with its children by name, and
// describes itself in a constant, so that replay.hpp can walk any tree with a plain loop.
#pragma once

#include <utility>

#include "pullback/program/leaves.hpp"
#include "pullback/trace/recipe.hpp"

namespace pullback::detail {

// The lowest bit of a name tells whether the tree holds run-time data.
constexpr bool holds_data(Name tree) { return (tree & 1) != 0; }

struct TreeInfo {
  enum Role : std::uint8_t { node, binder, bound, argument, captured };
  Role role;
  Name name;
  Name call = 0;  // of the function whose arguments the tree reads, if it reads any
  const char* label = "";
  Value (*lower)(const Value* children) = nullptr;
  const TreeInfo* const* children = nullptr;
  int count = 0;
  int weight = 0;  // how many nodes hold data when none is shared
  Name opening = 0;
  int position = 0;
  Type type = Type::none;
  int rank = 0;
  const int* extents = nullptr;
};

template <class Tree, bool data>
struct Naming {
  static constexpr Name name = (hash_of<Tree>() & ~Name(3)) | 2 | Name(data);
  static constexpr TreeInfo info = Tree::describe(name);
  // Reading `info` here builds it before any parent's, which keeps the instantiation shallow.
  static_assert(sizeof(Define<name, Naming>) > 0 && info.name == name);
};

namespace tree {

template <class Recipe, Name... Children>
struct Node {
  static constexpr const TreeInfo* children[] = {&Defined<Children>::info...};
  static constexpr TreeInfo describe(Name name, TreeInfo::Role role = TreeInfo::node) {
    const int weight = (int(holds_data(name)) + ... + Defined<Children>::info.weight);
    using Call = Lowering<Recipe, std::make_index_sequence<sizeof...(Children)>>;
    return {role,
            name,
            (Defined<Children>::info.call | ...),
            Recipe::name,
            &Call::lower,
            children,
            sizeof...(Children),
            weight < 1 << 20 ? weight : 1 << 20};
  }
};

// Like a node, but its first child is bound while the others are replayed.
template <class Recipe, Name... Children>
struct Binder {
  static constexpr TreeInfo describe(Name name) { return Node<Recipe, Children...>::describe(name, TreeInfo::binder); }
};

// Stands for the `opening` of the binder around it: an inner function's own arguments.
template <Name opening>
struct Bound {
  static constexpr TreeInfo describe(Name name) {
    return {.role = TreeInfo::bound, .name = name, .call = Defined<opening>::info.call, .opening = opening};
  }
};

template <class Form, int position, Name call = 0>
struct Argument {
  static constexpr TreeInfo describe(Name name) {
    return {.role = TreeInfo::argument, .name = name, .call = call, .position = position};
  }
};

template <class Form>
struct Captured {
  static constexpr TreeInfo describe(Name name) {
    return {.role = TreeInfo::captured,
            .name = name,
            .weight = 1,
            .type = Form::type,
            .rank = Form::rank,
            .extents = Form::extents};
  }
};

}  // namespace tree
}  // namespace pullback::detail
