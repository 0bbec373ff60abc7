// Products of a recorded function's Jacobian or Hessian with a vector.
//
// A Jacobian asks for one row or column after another. Where it says that more will come, one sweep finds several, and
// the others are read from there.
#pragma once

#include <span>

#include "pullback/tape/sweeps.hpp"

namespace pullback::detail {

// For y = f(x), with cotangents g and tangents t and u.
enum class Job : std::uint8_t {
  value,      // y
  pull,       // g' dy/dx
  push,       // dy/dx t
  pull_push,  // g' d2y/dx2 t
  push_push,  // u' d2y/dx2 t, for each element of y
};

template <class T>
struct Outcome {
  T value;
  T tangent;
  Statement statement;
};

template <class T>
class Derivatives {
 public:
  enum Slot : std::uint8_t {
    first = Tape<T>::first_free,
    second,
    adjoints,
    weights,
    scratch,
    blocks,
    first_free = int(blocks) + 3
  };

  // For a new recording.
  void reset(Tape<T>& tape, std::span<const Outcome<T>> results) { *this = {}, tape_ = &tape, results_ = results; }

  Index input_count() const { return tape_->probe() - 1; }
  Index result_count() const { return Index(results_.size()); }

  // Sets the g of later `pull_push` jobs.
  void weigh(const T* g) {
    if (weights_ != nullptr && std::equal(g, g + result_count(), weights_)) return;
    check_holes();
    weights_ = nullptr, blocks_[2] = {};
    Single* const all = adjoints_ = zeros<1>(adjoints);
    for (Index i = 0; i < result_count(); ++i) all[result(i)].at[0] += g[i];
    Sweeps<T, 1, true>(*tape_, scratch).backward(all);
    add_apexes();
    weights_ = buffer<T>(weights, result_count() + 1);
    std::copy_n(g, result_count(), weights_);
  }

  // `job` is `pull`, `push` or `pull_push`, and `seed` its g or t.
  template <Job job, bool more_to_come>
  void apply(const T* seed, T* answer) {
    check_holes();
    if constexpr (more_to_come) {
      if (from_block<job>(seed, answer)) return;
    }
    const auto sow = [seed](Index i, Single& x) { x.at[0] += seed[i]; };
    if (!reap<job, 1>(swept<job, 1, false>(sow), answer)) reap<job, 1>(swept<job, 1, true>(sow), answer);
  }

 private:
  using Single = Directions<T, 1>;
  // The answers for the unit seeds from `first` on.
  struct Block {
    Index first = -1;
    T* answers = nullptr;
    bool is_usable = false;
  };

  template <Job job>
  Index seed_count() const {
    return job == Job::pull ? result_count() : input_count();
  }
  template <Job job>
  Index answer_count() const {
    return job == Job::push ? result_count() : input_count();
  }
  Index result(Index i) const { return results_[std::size_t(i)].statement; }

  template <class Item>
  Item* buffer(int slot, Index size) {
    return tape_->memory().template buffer<Item>(slot, size, tape_label);
  }
  template <int count>
  Directions<T, count>* zeros(int slot, Index how_many = -1) {
    auto* all = buffer<Directions<T, count>>(slot, tape_->size());
    std::fill_n(all, how_many < 0 ? tape_->size() : how_many, Directions<T, count>{});
    return all;
  }

  // A forward sweep would also run the nodes that nothing reads, which may throw.
  void check_holes() {
    const bool pushes_nodes = tape_->pass().goes_forward && tape_->first_node() != nullptr;
    if (is_checked_ || (tape_->all_holes().size == 0 && !pushes_nodes)) return;
    bool* reached = buffer<bool>(first, tape_->size());
    std::fill_n(reached, tape_->size(), false);
    for (const Outcome<T>& y : results_) reached[y.statement] = true;
    mark_reached(*tape_, reached);
    is_checked_ = true;
  }

  template <Job job, int count, bool guarded>
  const Directions<T, count>* swept(const auto& sow) {
    const Sweeps<T, count, guarded> sweeps(*tape_, scratch);
    auto* const all = zeros<count>(first, job == Job::pull ? -1 : tape_->probe() + 1);
    for (Index i = 0, size = seed_count<job>(); i < size; ++i) sow(i, all[job == Job::pull ? result(i) : i + 1]);
    if constexpr (job == Job::pull) {
      return sweeps.backward(all), all;
    } else if constexpr (job == Job::push) {
      return sweeps.forward(all), all;
    } else {
      auto* const bent = zeros<count>(second);
      return sweeps.second(adjoints_, all, bent), bent;
    }
  }

  // Copies the answers, direction by direction, and tells whether none is NaN.
  template <Job job, int count>
  bool reap(const Directions<T, count>* all, T* answers) const {
    bool spoilt = false;
    for (Index i = 0, size = answer_count<job>(); i < size; ++i) {
      for (int lane = 0; lane < count; ++lane) {
        const T x = answers[lane * size + i] = all[job == Job::push ? result(i) : i + 1].at[lane];
        spoilt |= x != x;
      }
    }
    return !spoilt;
  }

  template <Job job, int count>
  bool fill(Block& block) {
    const std::size_t bytes = std::size_t(tape_->size() + answer_count<job>()) * count * sizeof(T);
    if (bytes > tape_->memory().capacity(first) && 4 * bytes > tape_->memory().spare()) return false;
    const auto sow = [first_seed = block.first](Index i, Directions<T, count>& x) {
      if (i >= first_seed && i < first_seed + count) x.at[i - first_seed] += 1;
    };
    block.answers = buffer<T>(int(blocks) + int(job) - 1, count * answer_count<job>());
    return reap<job, count>(swept<job, count, false>(sow), block.answers);
  }

  // Serves a seed that is zero outside one block.
  template <Job job>
  bool from_block(const T* seed, T* answer) {
    constexpr Index width = 8;
    const T* const end = seed + seed_count<job>();
    const auto counts = [](T x) { return x != 0; };
    const Index start = (std::find_if(seed, end, counts) - seed) / width * width;
    const Index count = std::min(width, seed_count<job>() - start);
    if (count < 2 || std::any_of(seed + start + count, end, counts)) return false;
    Block& block = blocks_[int(job) - 1];
    if (block.first != start) {
      block = {start};
      block.is_usable = count <= 4 ? fill<job, 4>(block) : fill<job, width>(block);
    }
    if (!block.is_usable) return false;
    const Index size = answer_count<job>();
    std::fill_n(answer, size, T{});
    for (Index lane = 0; lane < count; ++lane) {
      const T factor = seed[start + lane];
      for (Index i = 0; factor != 0 && i < size; ++i)
        answer[i] += guarded_product(factor, block.answers[lane * size + i]);
    }
    return true;
  }

  // Where r = sqrt(s) is 0 and so is its cotangent, as for cos(r), the cotangent of s is the limit of g / 2r: half the
  // curvature in r. Each such r has an edge to the probe, along which that is found. Roots of roots take more rounds.
  void add_apexes() {
    for (int round = 0; round < 3 && tape_->all_apexes().size > 0; ++round) {
      const Sweeps<T, 1, true> sweeps(*tape_, scratch);
      Single* const t = zeros<1>(first);
      Single* const h = zeros<1>(second);
      t[tape_->probe()].at[0] = 1;
      sweeps.second(adjoints_, t, h);
      std::fill_n(t, tape_->size(), Single{});
      bool some = false;
      for (const auto& apex : tape_->all_apexes()) {
        if (adjoints_[apex.root].at[0] != 0 || adjoints_[apex.square].at[0] != 0 || h[apex.root].at[0] == 0) continue;
        t[apex.square].at[0] += h[apex.root].at[0] / 2, some = true;
      }
      if (!some) return;
      sweeps.backward(t);
      for (Index s = 0; s < tape_->size(); ++s) adjoints_[s].at[0] += t[s].at[0];
    }
  }

  Tape<T>* tape_ = nullptr;
  std::span<const Outcome<T>> results_;
  bool is_checked_ = false;
  T* weights_ = nullptr;
  Single* adjoints_ = nullptr;
  Block blocks_[3];
};

}  // namespace pullback::detail
