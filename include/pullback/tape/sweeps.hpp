// The sweeps over a finished tape, in one direction or in several at once.
//
// A sweep multiplies plainly, and is done again with guards only if a NaN comes out. A second derivative is a forward
// sweep, then the curvatures as seeds, and then a backward sweep.
#pragma once

#include "pullback/kernels/strided.hpp"
#include "pullback/tape/recording.hpp"

namespace pullback::detail {

// One number for each direction.
template <class T, int count>
struct Directions {
  using Part = std::conditional_t<count == 1, T, Widest<T, std::max(count* int(sizeof(T)), 16)>>;
  static constexpr int parts = count / lanes<Part>;
  T at[unsigned(count)];

  PULLBACK_INLINE bool is_zero() const {
    auto some = load<Part>(at) != Part{};
#pragma GCC unroll 4
    for (int k = 1; k < parts; ++k) some |= load<Part>(at + k * lanes<Part>) != Part{};
    return !any(some);
  }
};

// The same in registers.
template <class T, int count, bool guarded>
struct Carried {
  using Stored = Directions<T, count>;
  using Part = typename Stored::Part;
  Part part[unsigned(Stored::parts)]{};

  PULLBACK_INLINE static Part times(T factor, Part x) {
    if constexpr (guarded) return guarded_product(factor, x);
    else return factor * x;
  }
#define PULLBACK_EACH_PART _Pragma("GCC unroll 4") for (int k = 0; k < Stored::parts; ++k)
  PULLBACK_INLINE void read(const Stored& x) { PULLBACK_EACH_PART part[k] = load<Part>(x.at + k * lanes<Part>); }
  PULLBACK_INLINE void write(Stored& y) const { PULLBACK_EACH_PART store(y.at + k * lanes<Part>, part[k]); }
  PULLBACK_INLINE void add(T factor, const Stored& x) {
    PULLBACK_EACH_PART part[k] += times(factor, load<Part>(x.at + k * lanes<Part>));
  }
  PULLBACK_INLINE void add_to(Stored& y, T factor) const {
    PULLBACK_EACH_PART store(y.at + k * lanes<Part>, Part(load<Part>(y.at + k * lanes<Part>) + times(factor, part[k])));
  }
#undef PULLBACK_EACH_PART
};

// Arrays have one element for each statement.
template <class T, int count, bool guarded = false>
class Sweeps {
  static_assert(count == 1 || !guarded);

 public:
  using Lanes = Directions<T, count>;

  // `scratch` is a free buffer's number.
  Sweeps(Tape<T>& tape, int scratch) : tape_(tape), scratch_(scratch) {}

  // Statements whose cotangent is zero are skipped.
  [[gnu::noinline]] void backward(Lanes* g) const {
    const EdgeCount* const counts = tape_.edge_counts();
    const Edge<T>* edge = tape_.last_edge();
    Index s = tape_.size() - 1;
    for (const TapeNode<T>* node = tape_.last_node();; node = node->earlier) {
      for (const Index stop = node != nullptr ? node->first_result - 1 : tape_.probe(); s > stop; --s) {
        const Edge<T>* next = edge;
        edge -= Index(counts[s]);
        if (g[s].is_zero()) continue;
        Carried<T, count, guarded> own;
        own.read(g[s]);
        while (next != edge) --next, own.add_to(g[next->operand], next->slope);
      }
      if (node == nullptr) return;
      for (int lane = 0; lane < count; ++lane) pull_node(*node, g, lane);
    }
  }

  // The tangents up to the probe's are given.
  [[gnu::noinline]] void forward(Lanes* t) const {
    const EdgeCount* const counts = tape_.edge_counts();
    const Edge<T>* edge = tape_.first_edge();
    Index s = tape_.probe() + 1;
    for (const TapeNode<T>* node = tape_.first_node();; node = node->later) {
      for (const Index stop = node != nullptr ? node->first_result + node->result_count : tape_.size(); s < stop; ++s) {
        Carried<T, count, guarded> own;
        for (const Edge<T>* last = edge + Index(counts[s]); edge != last; ++edge)
          own.add(edge->slope, t[edge->operand]);
        own.write(t[s]);
      }
      if (node == nullptr) return;
      for (int lane = 0; lane < count; ++lane) push_node(*node, t, lane, nullptr, nullptr);
    }
  }

  // Fills `h`, which is zero, with the tangents of the cotangents g.
  [[gnu::noinline]] void second(const Directions<T, 1>* g, Lanes* t, Lanes* h) const {
    forward(t);
    for (const auto& bend : tape_.all_bends()) {
      if (g[bend.statement].at[0] == 0) continue;
      Carried<T, count, guarded> along;
      along.read(t[bend.second]);
      along.add_to(h[bend.first], g[bend.statement].at[0] * bend.curvature);
    }
    for (const TapeNode<T>* node = tape_.first_node(); node != nullptr; node = node->later)
      for (int lane = 0; lane < count; ++lane) push_node(*node, t, lane, g, h);
    backward(h);
  }

 private:
  T* scratch(Index size) const { return tape_.memory().template buffer<T>(scratch_, size, tape_label); }

  void pull_node(const TapeNode<T>& node, Lanes* g, int lane) const {
    T* const seeds = scratch(node.result_count + node.input_count);
    T* const pulled = seeds + node.result_count;
    for (Index i = 0; i < node.result_count; ++i) seeds[i] = g[node.first_result + i].at[lane];
    if (std::all_of(seeds, pulled, [](T x) { return x == 0; })) return;
    node.pull(tape_.memory().workspace(), seeds, pulled);
    for (Index i = 0; i < node.input_count; ++i) g[node.inputs[i]].at[lane] += pulled[i];
  }

  // Sets the results' tangents, or with g, adds the node's curvature to h.
  void push_node(const TapeNode<T>& node, Lanes* t, int lane, const Directions<T, 1>* g, Lanes* h) const {
    if (!node.is_read) return;
    T* const seeds = scratch(2 * (node.result_count + node.input_count));
    T* const tangents = seeds + node.result_count;
    T* const pushed = tangents + node.input_count;
    T* const bent = pushed + node.result_count;
    for (Index i = 0; i < node.result_count; ++i) seeds[i] = g != nullptr ? g[node.first_result + i].at[0] : 0;
    for (Index i = 0; i < node.input_count; ++i) tangents[i] = t[node.inputs[i]].at[lane];
    const auto is_zero = [](T x) { return x == 0; };
    if (std::all_of(tangents, pushed, is_zero) || (g != nullptr && std::all_of(seeds, tangents, is_zero))) return;
    const bool bends = node.push(tape_.memory().workspace(), seeds, tangents, pushed, bent);
    if (g == nullptr) {
      for (Index i = 0; i < node.result_count; ++i) t[node.first_result + i].at[lane] = pushed[i];
    } else {
      if (!bends)
        fail<Error>(tape_label, "taped functions have derivatives to second order in all, inner ones included");
      for (Index i = 0; i < node.input_count; ++i) h[node.inputs[i]].at[lane] += bent[i];
    }
  }

  Tape<T>& tape_;
  int scratch_;
};

// Marks what the statements in `reached`, the results, depend on. Throws if that is a hole.
template <class T>
void mark_reached(const Tape<T>& tape, bool* reached) {
  const Edge<T>* edge = tape.last_edge();
  const TapeNode<T>* node = tape.last_node();
  for (Index s = tape.size() - 1; s > tape.probe(); --s) {
    for (const Edge<T>* first = edge - Index(tape.edge_counts()[s]); edge != first;)
      --edge, reached[edge->operand] |= reached[s];
    for (; node != nullptr && node->first_result >= s; node = node->earlier) {
      const bool* results = reached + node->first_result;
      node->is_read = std::find(results, results + node->result_count, true) != results + node->result_count;
      for (Index i = 0; node->is_read && i < node->input_count; ++i) reached[node->inputs[i]] = true;
    }
  }
  for (const auto& hole : tape.all_holes())
    if (reached[hole.first] && reached[hole.second]) fail<NumericError>(tape_label, hole.reason);
}

}  // namespace pullback::detail
