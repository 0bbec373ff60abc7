// A taped function's steps in a program, and their rules.
//
// The steps do not know the function's type, which a hash could not tell from another's. Their first input is the
// address of a `Session`. The others are a ticket, the active and the passive leaves, and the job's seeds.
#pragma once

#include "pullback/passes/reverse.hpp"
#include "pullback/tape/session.hpp"

namespace pullback::detail {

// A step's attribute.
struct TapeCounts {
  std::int16_t active;
  std::int16_t passive;
  std::int16_t results;
  std::int16_t needs;  // of the first run's tape, or of a step's own

  static constexpr TapeCounts of(std::int64_t attribute) {
    return {std::int16_t(attribute), std::int16_t(attribute >> 16), std::int16_t(attribute >> 32),
            std::int16_t(attribute >> 48)};
  }
  constexpr std::int64_t attribute() const {
    return active | std::int64_t(passive) << 16 | std::int64_t(results) << 32 | std::int64_t(needs) << 48;
  }
  constexpr int first_seed() const { return 2 + active + passive; }

  TapeInputs inputs(Workspace& work, Index ticket, Ports leaves) const {
    return {work, ticket, leaves.first(std::size_t(active)), leaves.subspan(std::size_t(active), std::size_t(passive))};
  }
};

inline Index& integer_at(const Port& port) { return *static_cast<Index*>(port.data); }
template <class T>
Session<T>& session_at(const Port& port) {
  return *std::bit_cast<Session<T>*>(std::intptr_t(integer_at(port)));
}

// The first run, which may throw. It has no ticket among its inputs, and gives one, then two extents for each result.
template <class T>
struct TapeStart : CheckOp<trait::multiple | trait::serial | trait::data_dependent> {
  static constexpr const char* name = tape_label;

  static void run(auto& context, const auto&... operand) {
    const Port ports[] = {port_of(operand)...};
    start(*context.memory, TapeCounts::of(context.attribute), ports);
  }

 private:
  static void start(Memory& memory, TapeCounts counts, Ports ports) {
    const std::size_t extents = 2 * std::size_t(counts.results);
    Session<T>& session = session_at<T>(ports[1 + extents]);
    integer_at(ports[0]) =
        session.start(counts.inputs(memory.workspace(), 0, ports.subspan(2 + extents)), counts.needs, memory);
    for (std::size_t k = 0; k < extents; ++k) integer_at(ports[1 + k]) = session.extents()[k];
  }
};

// A rule cannot refuse, since it is compiled whether or not it is used. So it leaves a step whose kernel does.
template <bool third_order>
struct TapeRefusal : CheckOp<> {
  static constexpr const char* name = tape_label;
  template <class Context>
  static void run(Context& /*context*/, Index& /*y*/, Index /*session*/) {
    static_assert(!third_order || refused<Context>,
                  "pullback: a taped function has first and second derivatives only; write it as a static function.");
    static_assert(third_order || refused<Context>,
                  "pullback: a taped function takes a differentiated argument as plain numbers; declare the parameter "
                  "with pb::Var or auto.");
  }
};

// In the program of a tape's node, the same is left for the sweep to refuse, since only a second derivative reads it.
struct NodeRefusal : CheckOp<trait::serial> {
  static constexpr const char* name = tape_label;
  static void run(auto& context, Index& y, Index /*session*/) {
    y = 0, context.memory->workspace().template attached<ThirdOrder>().was_met = true;
  }
};
// Follows the reverse sweep in the program of a tape's node. Nothing reads it.
struct NodeSwept : GivenOp<> {
  static constexpr const char* name = tape_label;
};

constexpr Values refuse_third_order(Handle auto session) {
  bool in_node = false;
  for (int id = 1; id < session.builder->size; ++id)
    in_node = in_node || (*session.builder)[id].template is<NodeSwept>();
  if (in_node) add_step<NodeRefusal>(session.builder, Type::i64, {session});
  else add_step<TapeRefusal<true>>(session.builder, Type::i64, {session});
  return {};
}

template <class T, Job job>
struct TapeStep;

// Emits a job, and gives its results.
template <class T, Job job>
constexpr Values tape_step(Values inputs, TapeCounts counts, const Values& seeds, const List<Values>& shapes) {
  inputs.append(seeds);
  const Value step = add_step<TapeStep<T, job>>(Type::none, inputs, {}, counts.attribute());
  Values results(shapes.size());
  for (int k = 0; k < shapes.size(); ++k) results[k] = add_result(step, k, type_of<T>, shapes[k]);
  return results;
}

// A step as its rules see it.
template <class T>
class TapeSite {
 public:
  constexpr explicit TapeSite(const Site& in) : in_(in), counts_(TapeCounts::of(in.attribute)) {
    if (varies(2 + counts_.active, counts_.passive)) add_step<TapeRefusal<false>>(Type::i64, {in[0]});
  }

  constexpr int first_seed() const { return counts_.first_seed(); }
  constexpr Values x() const { return Values(in_.inputs + 2, counts_.active); }
  constexpr Values y() const { return Values(in_.results, counts_.results); }
  constexpr Values seeds() const { return in_.from(first_seed()); }
  constexpr bool x_varies() const { return varies(2, counts_.active); }
  constexpr bool seeds_vary() const { return varies(first_seed(), in_.count - first_seed()); }

  // A job on the same inputs, whose results are shaped like `like`. Gives none unless it is `wanted`.
  template <Job job>
  constexpr Values perform(bool wanted, const Values& like, Values first, const Values& second = {}) const {
    if (!wanted) return {};
    Builder* builder = in_[1].builder;
    TapeCounts counts = counts_;
    counts.needs = job == Job::pull ? need::backward : job == Job::push ? need::forward : need::second_order;
    if (in_.repeats) counts.needs |= need::many;
    if (in_[1].has(kind::result) && in_[1].input(0).template is<TapeStart<T>>())
      builder->steps[in_[1].input(0).id].attribute |= TapeCounts{0, 0, 0, counts.needs}.attribute();
    List<Values> shapes;
    for (const Value& one : like) shapes.push(one.shape());
    first.append(second);
    return tape_step<T, job>(Values(in_.inputs, first_seed()), counts, first, shapes);
  }

  // One cotangent for each input. Either list may be empty.
  constexpr Values cotangents(const Values& of_x, const Values& of_seeds = {}) const {
    Values all(in_.count);
    for (int k = 0; k < of_x.size(); ++k) all[2 + k] = of_x[k];
    for (int k = 0; k < of_seeds.size(); ++k) all[first_seed() + k] = of_seeds[k];
    return all;
  }

  // These derivatives of `like`, with zeros where they are absent.
  static constexpr Values filled(const Value* derivatives, Values like) {
    for (int k = 0; k < like.size(); ++k) like[k] = derivatives[k] ? derivatives[k] : zeros_like(like[k]);
    return like;
  }
  static constexpr Values added(Values a, const Values& b) {
    if (a.empty()) return b;
    for (int k = 0; k < b.size(); ++k) a[k] = a[k] + b[k];
    return a;
  }

 private:
  constexpr bool varies(int first, int count) const {
    for (int k = first; k < first + count; ++k)
      if (in_.active[k]) return true;
    return false;
  }

  const Site& in_;
  TapeCounts counts_;
};

template <class T, Job job>
struct TapeStep : KernelOp<trait::multiple | trait::pinned | trait::serial | trait::masks | trait::data_dependent |
                           trait::has_push> {
  static constexpr const char* name = job == Job::value  ? "taped_value"
                                      : job == Job::pull ? "taped_vjp"
                                      : job == Job::push ? "taped_jvp"
                                                         : "taped_second_order";
  // Pinned, since it may call the function, which must not run for a loop of no steps.

  static void run(auto& context, const auto&... operand) {
    const Port ports[] = {port_of(operand)...};
    constexpr TapeCounts counts = TapeCounts::of(std::remove_cvref_t<decltype(context)>::attribute);
    perform<(counts.needs & need::many) != 0>(context.memory->workspace(), counts, ports);
  }

  static constexpr Values pull(const Value* g, const Value* /*y*/, const Site& in) {
    using S = TapeSite<T>;
    const S site(in);
    const Values x = site.x();
    const Values seeds = site.seeds();
    if constexpr (job == Job::value) {
      return site.cotangents(site.template perform<Job::pull>(true, x, S::filled(g, site.y())));
    } else if constexpr (job == Job::pull) {
      const Values t = S::filled(g, x);
      return site.cotangents(site.template perform<Job::pull_push>(site.x_varies(), x, seeds, t),
                             site.template perform<Job::push>(site.seeds_vary(), seeds, t));
    } else if constexpr (job == Job::push) {
      const Values w = S::filled(g, site.y());
      return site.cotangents(site.template perform<Job::pull_push>(site.x_varies(), x, w, seeds),
                             site.template perform<Job::pull>(site.seeds_vary(), x, w));
    } else {
      return refuse_third_order(in[0]);
    }
  }

  static constexpr Values push(const Value* tangents, Value /*y*/, const Site& in) {
    using S = TapeSite<T>;
    const S site(in);
    const Values t = S::filled(tangents + 2, site.x());
    if constexpr (job == Job::value) {
      return site.template perform<Job::push>(true, site.y(), t);
    } else if constexpr (job == Job::pull || job == Job::push) {
      // The step is linear in its seeds.
      constexpr Job second = job == Job::pull ? Job::pull_push : Job::push_push;
      Values like = site.x();
      if (job == Job::push) like = site.y();
      const Values seeds = site.seeds();
      const Values by_seeds =
          site.template perform<job>(site.seeds_vary(), like, S::filled(tangents + site.first_seed(), seeds));
      return S::added(site.template perform<second>(site.x_varies(), like, seeds, t), by_seeds);
    } else {
      return refuse_third_order(in[0]);
    }
  }

 private:
  template <bool many>
  static void perform(Workspace& work, TapeCounts counts, Ports ports) {
    const auto count = std::size_t(job == Job::pull || job == Job::pull_push ? counts.active : counts.results);
    const Ports in = ports.subspan(count);
    session_at<T>(in[0]).template perform<job, many>(counts.inputs(work, integer_at(in[1]), in.subspan(2)),
                                                     in.subspan(std::size_t(counts.first_seed())), ports.first(count));
  }
};

// The recipe of a call. `body` only gives the calls of two functions different types.
template <class T, Name body, class Active, class... ResultForm>
struct Taping;
template <class T, Name body, bool... is_active, class... ResultForm>
struct Taping<T, body, std::integer_sequence<bool, is_active...>, ResultForm...> {
  static constexpr const char* name = tape_label;

  static constexpr Value lower(Value session, Value leaves) {
    constexpr bool active[] = {is_active..., false};
    constexpr int count = (0 + ... + int(is_active));
    constexpr TapeCounts counts{count, int(sizeof...(is_active)) - count, sizeof...(ResultForm), 0};
    Values inputs{session};
    for (const bool wanted : {true, false})
      for (int k = 0; k < int(sizeof...(is_active)); ++k)
        if (active[k] == wanted) inputs.push(leaves.input(k));

    const Value start = add_step<TapeStart<T>>(Type::none, inputs, {}, counts.attribute());
    for (int k = 0; k <= 2 * counts.results; ++k) add_result(start, k, Type::i64);
    List<Values> shapes;
    const auto add_shape = [&](int rank, const int* extents) {
      Values shape(rank);
      for (int axis = 0; axis < rank; ++axis)
        shape[axis] = extents[axis] == dynamic ? start.result(1 + 2 * shapes.size() + axis)
                                               : integer(session.builder, extents[axis]);
      shapes.push(shape);
    };
    (add_shape(ResultForm::rank, ResultForm::extents), ...);
    return bundle(session.builder,
                  tape_step<T, Job::value>({session, start.result(0)}, counts, inputs.from(1), shapes));
  }
};

}  // namespace pullback::detail
