// Orders the live steps into actions, and fuses.
//
// Each scope runs in phases. A phase runs its single steps, then one fused loop for each shape. A step joins the first
// phase that has its inputs, so that value and gradient share a loop wherever no reduction lies between them. Cheap
// steps then move to their first user's phase, which spares storing them.
#pragma once

#include "pullback/passes/dead_code.hpp"

namespace pullback::detail {

struct Action {
  enum Sort : std::uint8_t { scalars, single, loop };
  Sort sort;
  int first;  // in `Schedule::order`
  int count;
};

constexpr bool is_in_loop(const Step& step) {
  return (step.traits & (kind::source | kind::sink)) != 0 || ((step.traits & kind::elementwise) != 0 && step.rank > 0);
}

// The step whose action computes this one: itself, or the one that fills it. 0 for what the caller gives.
constexpr int runner_of(const Program& program, const Placement* places, int id) {
  const Step& step = program.steps[id];
  if ((step.traits & (kind::given | kind::opener)) == 0) return id;
  if (step.has(kind::opener)) return places[id].closer;
  return step.has(kind::result) ? program.input(id, 0) : places[step.scope].closer;
}

// The step that has a fused loop's shape.
constexpr int domain_of(const Program& program, const Placement* places, int id) {
  return program.has(id, kind::sink) ? places[program.input(id, 0)].leader : id;
}

// Whether a sink updates the result of another in the same fused loop. Both then add into one array.
constexpr bool is_chained(const Program& program, const Placement* places, int id) {
  return program.has(id, kind::sink) && program.has(id, trait::updates) &&
         places[places[program.input(id, 1)].leader].action == places[id].action;
}

class Schedule {
 public:
  List<int> order;
  List<Action> actions;

  constexpr Schedule(const Program& program, Placement* places)
      : program_(program), places_(places), list_(program.size), nodes_(list_.begin()) {
    edges_.push({});
    for (int id = program.size - 1; id > 0; --id)
      if (places[id].live) connect(id);
    for_each_output_operand(program, places, [this](int id) { places_[id].stored = true, ++nodes_[id].readers; });
    if (has_loops_) chain_sinks(), assign_phases();
    arrange(0);
    for (int id = 1; id < program.size; ++id)
      if (places[id].closer != 0 && places[id].live) arrange(id);
  }

 private:
  struct Edge {
    int input;
    bool fusable;
    int next;
  };
  struct Node {
    int edges;
    int readers;
    int phase;
    int latest;  // the last phase that serves every user, plus one
    bool in_loop;
    bool movable;
    int group;
    int equal;  // the check that found this extent equal to another
    int next_in_scope;
    int first_in_scope;
  };

  // An edge joins two steps of one scope: what a loop or a branch reads, its closer reads.
  constexpr void connect(int id) {
    const Step& step = program_.steps[id];
    const int runner = runner_of(program_, places_, id);
    Node& node = nodes_[id];
    places_[id].action = -1;
    if ((step.traits & kind::constant) != 0) return;
    const bool is_scalar = step.rank == 0 && (step.traits & kind::elementwise) != 0;
    if (runner == id) {
      node.next_in_scope = nodes_[step.scope].first_in_scope;
      nodes_[step.scope].first_in_scope = id;
      node.in_loop = is_in_loop(step);
      has_loops_ = has_loops_ || node.in_loop;
      has_gathers_ = has_gathers_ || (step.has(kind::source) && step.has(trait::data_dependent));
    }
    if (step.rank > 0 && (!node.in_loop || step.has(kind::sink))) places_[id].stored = true;
    if (runner == 0) return;
    for (int k = 0; k < step.count + step.rank; ++k) {
      const int input = places_[program_.operands[step.first + k]].leader;
      const Step& from = program_.steps[input];
      if (input == 0 || (from.traits & kind::constant) != 0) continue;
      if (from.rank == 0 && (!is_scalar || from.scope != step.scope)) places_[input].stored = true;
      ++nodes_[input].readers;
      // The usual case: both are steps of one scope that run by themselves.
      if (is_scalar && from.scope == step.scope && (from.traits & kind::given) == 0) {
        edges_.push({input, false, node.edges});
        node.edges = edges_.size() - 1;
        continue;
      }
      if (step.has(kind::size_equality)) nodes_[input].equal = id;
      int user = runner;
      while (program_.steps[user].scope > from.scope) user = places_[program_.steps[user].scope].closer;
      const bool streams = node.in_loop && (step.has(kind::sink) ? k == 0 : step.has(kind::elementwise));
      const bool fusable = streams && user == id && is_in_loop(from) && !from.has(kind::sink);
      if (from.rank > 0 && !fusable) places_[input].stored = true;
      const int maker = runner_of(program_, places_, input);
      if (program_.steps[user].scope != from.scope || maker == 0 || maker == user ||
          program_.steps[maker].scope != from.scope)
        continue;
      edges_.push({maker, fusable, nodes_[user].edges});
      nodes_[user].edges = edges_.size() - 1;
    }
  }

  // Sums commute, so a sink need not wait for the one that it updates, if nothing else reads that.
  constexpr void chain_sinks() {
    const auto adds = [this](int id) { return program_.has(id, kind::sink) && program_.has(id, trait::updates); };
    for (int id = 1; id < program_.size; ++id) {
      if (!nodes_[id].in_loop || !adds(id)) continue;
      const int base = places_[program_.input(id, 1)].leader;
      if (!adds(base) || nodes_[base].readers > 1) continue;
      const int a = domain_of(program_, places_, id);
      const int b = domain_of(program_, places_, base);
      bool alike = program_.steps[a].rank == program_.steps[b].rank;
      for (int axis = 0; alike && axis < program_.steps[a].rank; ++axis)
        alike = program_.extent(a, axis) == program_.extent(b, axis);
      for (int e = nodes_[id].edges; alike && e != 0; e = edges_[e].next)
        if (edges_[e].input == base) edges_[e].fusable = true;
    }
  }

  constexpr void place_early() {
    for (int id = 1; id < program_.size; ++id) {
      Node& node = nodes_[id];
      for (int e = node.edges; e != 0; e = edges_[e].next) {
        const Node& input = nodes_[edges_[e].input];
        const int ready = input.phase + int(input.in_loop && !edges_[e].fusable);
        if (ready > node.phase) node.phase = ready;
      }
      node.movable = node.in_loop && !program_.has(id, trait::costly | kind::sink | trait::check);
      for (int e = node.edges; e != 0 && node.movable; e = edges_[e].next) {
        const Node& input = nodes_[edges_[e].input];
        node.movable = !edges_[e].fusable || input.movable || input.phase < node.phase;
      }
    }
  }

  // A total that nothing waits for joins the phase where its gather is needed again, so the gather is never stored.
  constexpr void delay_totals() {
    constexpr int never = 1 << 20;
    List<int> due(program_.size);     // the last phase that delays nothing but scalars, counted back from `never`
    List<int> needed(program_.size);  // the first phase where more than a total reads it, counted likewise
    for (int id = program_.size - 1; id > 0; --id) {
      const Node& node = nodes_[id];
      const bool flexible = program_.steps[id].rank == 0 && program_.has(id, kind::elementwise | kind::reduction) &&
                            !program_.has(id, trait::check);
      if (!flexible) due[id] = never - node.phase;
      const int need = node.movable && !places_[id].stored ? needed[id] : flexible ? 0 : never - node.phase;
      for (int e = node.edges; e != 0; e = edges_[e].next) {
        const int input = edges_[e].input;
        const int limit = due[id] + int(nodes_[input].in_loop && !edges_[e].fusable);
        if (limit > due[input]) due[input] = limit;
        if (edges_[e].fusable && need > needed[input]) needed[input] = need;
      }
    }
    List<int> wanted(program_.size);
    for (int id = 1; id < program_.size; ++id) {
      Node& node = nodes_[id];
      if (node.movable && program_.has(id, kind::source) && !places_[id].stored && needed[id] != 0)
        wanted[id] = never - needed[id];
      for (int e = node.edges; e != 0; e = edges_[e].next)
        if (edges_[e].fusable && nodes_[edges_[e].input].movable && wanted[edges_[e].input] > wanted[id])
          wanted[id] = wanted[edges_[e].input];
      if (program_.has(id, kind::reduction) && wanted[id] > node.phase && wanted[id] <= never - due[id])
        node.phase = wanted[id];
    }
    place_early();
  }

  constexpr void assign_phases() {
    place_early();
    if (has_gathers_) delay_totals();
    for (int id = program_.size - 1; id > 0; --id) {
      Node& node = nodes_[id];
      if (node.movable && node.latest != 0 && !places_[id].stored) node.phase = node.latest - 1;
      for (int e = node.edges; e != 0; e = edges_[e].next) {
        Node& input = nodes_[edges_[e].input];
        const int latest = node.phase + int(edges_[e].fusable);
        if (input.latest == 0 || latest < input.latest) input.latest = latest;
      }
    }
    for (int id = 1; id < program_.size; ++id)
      for (int e = nodes_[id].edges; e != 0; e = edges_[e].next)
        if (edges_[e].fusable && nodes_[edges_[e].input].phase != nodes_[id].phase)
          places_[edges_[e].input].stored = true;
  }

  constexpr void arrange(int scope) {
    places_[scope].first_action = actions.size();
    List<List<int>> stages;
    for (int id = nodes_[scope].first_in_scope; id != 0; id = nodes_[id].next_in_scope) {
      const int stage = 2 * nodes_[id].phase + int(nodes_[id].in_loop);
      while (stages.size() <= stage) stages.push({});
      stages[stage].push(id);
    }
    for (int stage = 0; stage < stages.size(); ++stage) {
      if (stage % 2 == 1) {
        fuse(stages[stage], scope);
        continue;
      }
      sequence(stages[stage]);
    }
    places_[scope].action_count = actions.size() - places_[scope].first_action;
  }

  // Scalar steps wait until a single step needs one, so that they form few and long runs.
  constexpr void sequence(const List<int>& steps) {
    constexpr int waits = -2;
    List<int> waiting;
    const auto flush = [&] {
      if (!waiting.empty()) actions.push({Action::scalars, order.size(), 0});
      for (const int id : waiting) append(id);
      waiting = {};
    };
    for (const int id : steps) {
      if ((program_.steps[id].traits & kind::elementwise) != 0) {
        waiting.push(id), places_[id].action = waits;
        continue;
      }
      // A loop or a branch comes after all that is written before it, which keeps few values alive across it.
      bool is_due = program_.has(id, kind::closer);
      for (int e = nodes_[id].edges; e != 0; e = edges_[e].next)
        is_due = is_due || places_[edges_[e].input].action == waits;
      if (is_due) flush();
      actions.push({Action::single, order.size(), 0});
      append(id);
    }
    flush();
  }

  constexpr void append(int id) {
    order.push(id);
    ++actions.back().count;
    places_[id].action = actions.size() - 1;
  }

  constexpr int group_of(int id) const {
    while (nodes_[id].group != 0) id = nodes_[id].group;
    return id;
  }
  constexpr void unite(int a, int b) {
    a = group_of(a), b = group_of(b);
    if (a != b) nodes_[a < b ? b : a].group = a < b ? a : b;
  }

  // The step that stands for this extent, given the checks that have run by then.
  constexpr int extent_class(int extent, int scope, int phase) const {
    while (const int check = nodes_[extent].equal) {
      const int checked_in = program_.steps[check].scope;
      if (checked_in == scope ? nodes_[check].phase > phase
                              : checked_in != 0 || nodes_[check].phase > 0 || check > scope)
        break;
      extent = check;
    }
    const bool fixed =
        program_.has(extent, kind::size_equality) && program_.has(program_.input(extent, 0), kind::constant);
    return fixed ? program_.input(extent, 0) : extent;
  }

  constexpr bool are_alike(int a, int b, int scope, int phase) const {
    bool alike = program_.steps[a].rank == program_.steps[b].rank && program_.steps[a].type == program_.steps[b].type;
    for (int axis = 0; alike && axis < program_.steps[a].rank; ++axis)
      alike =
          extent_class(program_.extent(a, axis), scope, phase) == extent_class(program_.extent(b, axis), scope, phase);
    return alike;
  }

  constexpr void fuse(const List<int>& steps, int scope) {
    List<int> leaders;
    for (const int id : steps) {
      const int phase = nodes_[id].phase;
      for (int e = nodes_[id].edges; e != 0; e = edges_[e].next)
        if (edges_[e].fusable && nodes_[edges_[e].input].phase == phase) unite(id, edges_[e].input);
      if (nodes_[id].group != 0) continue;
      for (const int leader : leaders)
        if (are_alike(domain_of(program_, places_, leader), domain_of(program_, places_, id), scope, phase))
          unite(leader, id);
      if (nodes_[id].group == 0) leaders.push(id);
    }
    for (const int leader : leaders) {
      if (nodes_[leader].group != 0) continue;
      actions.push({Action::loop, order.size(), 0});
      for (const int id : steps)
        if (group_of(id) == leader) append(id);
    }
  }

  const Program& program_;
  Placement* places_;
  List<Node> list_;
  Node* nodes_;
  List<Edge> edges_;
  bool has_loops_ = false;
  bool has_gathers_ = false;
};

}  // namespace pullback::detail
