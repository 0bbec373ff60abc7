// Joins paths into a tree of conditions. A comparison that changes no result leaves no trace in it.
#pragma once

#include <array>

#include "pullback/generate/tracer.hpp"

namespace pullback::detail {

class DecisionTree {
 public:
  // A leaf has no condition.
  struct Node {
    int condition = 0;
    std::array<std::size_t, 2> next{};  // by outcome; 0 where no path goes on
    std::vector<int> results;
    auto operator<=>(const Node&) const = default;
  };

  void add(const Path& path) {
    std::size_t at = 1;
    for (const auto* decisions : {&path.decisions, &path.checks})
      for (const auto [condition, outcome] : *decisions) {
        if (nodes_[at].condition != 0 && nodes_[at].condition != condition)
          fail<Error>(generate_label, "the function does not compute the same thing each time that it is called");
        nodes_[at].condition = condition;
        if (nodes_[at].next[outcome] == 0) nodes_[at].next[outcome] = nodes_.size(), nodes_.emplace_back();
        at = nodes_[at].next[outcome];
      }
    nodes_[at].results = path.results;
  }

  // Call it after the last `add`. Gives the root.
  std::size_t merge_equal_branches() {
    std::map<Node, std::size_t> known;
    std::vector<std::size_t> stands_for(nodes_.size());
    for (std::size_t at = nodes_.size() - 1; at > 0; --at) {
      Node& node = nodes_[at];
      node.next = {stands_for[node.next[0]], stands_for[node.next[1]]};
      const bool is_idle = node.condition != 0 && node.next[0] == node.next[1];
      stands_for[at] = is_idle ? node.next[0] : known.try_emplace(node, at).first->second;
    }
    return stands_for[1];
  }

  const Node& operator[](std::size_t at) const { return nodes_[at]; }

 private:
  std::vector<Node> nodes_ = std::vector<Node>(2);  // A node comes before those that follow it.
};

}  // namespace pullback::detail
