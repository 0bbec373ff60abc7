// Losses over data that is sharded among MPI ranks.
//
// A value is either common to all ranks or a rank's own. `broadcast` takes a common value into each rank's own work,
// and `all_reduce` sums own values into a common one, so each is the other's rule. They run only under `mpi::on`, where
// all ranks agree on every collective before it starts. A rank that has failed says so at the next agreement.
#pragma once

#include <algorithm>
#include <climits>
#include <exception>

#include <mpi.h>

#include "pullback/pullback.hpp"

namespace pullback::detail::ranks {

// The communicator of the call under way, attached to its workspace.
struct Session {
  MPI_Comm comm = MPI_COMM_NULL;
  bool agreed_failure = false;
};

enum class Act : std::uint8_t { finish, all_reduce, broadcast };

// What a rank is about to do: the act, its root, the element type and the extents.
using Intent = std::array<std::int64_t, 11>;

// A failure as it travels to the other ranks.
struct Report {
  int kind = 0;
  char message[300]{};

  Report() = default;
  Report(int error_kind, const char* text) : kind(error_kind) { std::snprintf(message, sizeof message, "%s", text); }

  [[noreturn]] void raise(int rank) const {
    const char* format = "rank %d failed: %s";
    if (kind == 1) fail<ShapeError>("mpi", format, rank, message);
    if (kind == 2) fail<IndexError>("mpi", format, rank, message);
    if (kind == 3) fail<NumericError>("mpi", format, rank, message);
    if (kind == 4) fail<LimitError>("mpi", format, rank, message);
    fail<Error>("mpi", format, rank, message);
  }
};

inline void require_success(Session& session, int status) {
  if (status == MPI_SUCCESS) return;
  session.agreed_failure = true;  // Nothing more can be sent.
  fail<Error>("mpi", "a collective returned the error code %d", status);
}

// Returns if all ranks have this intent, or if this rank has a failure to report. Otherwise it throws on every rank.
inline void agree(Session& session, const Intent& intent, const Report* failure = nullptr) {
  int rank = 0;
  MPI_Comm_rank(session.comm, &rank);
  // One maximum gives the greatest and the least of each entry, and the lowest rank that has failed.
  constexpr std::size_t count = Intent{}.size();
  std::int64_t votes[2 * count + 1];
  for (std::size_t k = 0; k < count; ++k) votes[k] = intent[k], votes[count + k] = -intent[k];
  votes[2 * count] = failure != nullptr ? INT_MAX - rank : 0;
  require_success(session, MPI_Allreduce(MPI_IN_PLACE, votes, 2 * count + 1, MPI_INT64_T, MPI_MAX, session.comm));

  if (votes[2 * count] != 0) {
    const int failed = INT_MAX - int(votes[2 * count]);
    Report report = failure != nullptr ? *failure : Report{};
    require_success(session, MPI_Bcast(&report, sizeof report, MPI_BYTE, failed, session.comm));
    session.agreed_failure = true;
    if (failure == nullptr) report.raise(failed);
    return;
  }
  for (std::size_t k = 0; k < count; ++k) {
    const auto least = Index(-votes[count + k]), greatest = Index(votes[k]);
    if (least == greatest) continue;
    session.agreed_failure = true;
    if (k < 3)
      fail<Error>("mpi",
                  "the ranks have reached different collectives; give all the same roots, branches and loop counts");
    fail<ShapeError>("mpi", "a collective's operand has sizes from %td to %td on axis %d among the ranks", least,
                     greatest, int(k - 3));
  }
}

template <Number T>
MPI_Datatype datatype() {
  if constexpr (Complex<T>) return datatype<typename T::value_type>();
  else if constexpr (Real<T>) return sizeof(T) == 4 ? MPI_FLOAT : MPI_DOUBLE;
  else return sizeof(T) == 4 ? MPI_INT32_T : MPI_INT64_T;
}

template <class T, int Rank>
void communicate(const Scratchpad& context, Act act, Index root, View<T, Rank> y) {
  Session& session = context.memory->workspace().attached<Session>();
  if (session.comm == MPI_COMM_NULL)
    fail<Error>(context.label,
                "there is no communicator; call the function as pb::mpi::on(comm, pb::grad(f))(arguments...)");
  int size = 0;
  MPI_Comm_size(session.comm, &size);
  if (root < 0 || root >= size) fail<IndexError>(context.label, "the root %td is not one of the %d ranks", root, size);
  Intent intent{std::int64_t(act), root, std::int64_t(type_of<T>) + 16 * Rank};
  std::copy_n(y.extent, Rank, intent.begin() + 3);
  agree(session, intent);
  constexpr Index longest = INT_MAX / 2;  // MPI counts in `int`.
  for (Index done = 0; done < y.size(); done += longest) {
    const int count = int(std::min(longest, y.size() - done)) * (Complex<T> ? 2 : 1);
    require_success(session,
                    act == Act::broadcast
                        ? MPI_Bcast(y.data + done, count, datatype<T>(), int(root), session.comm)
                        : MPI_Allreduce(MPI_IN_PLACE, y.data + done, count, datatype<T>(), MPI_SUM, session.comm));
  }
}

constexpr void assign(auto& y, const auto& x) {
  if constexpr (is_view<std::remove_cvref_t<decltype(x)>>) copy_array(y, x);
  else y = x;
}

inline constexpr Traits collective = trait::check | trait::pinned | trait::linear | trait::has_pull;

struct AllReduce;

// A common value as each rank's own. It is `broadcast` for a value that all ranks are known to hold.
struct Share {
  static constexpr const char* name = "share";
  static constexpr Traits traits = trait::alias | trait::has_pull | trait::has_push;
  static constexpr Value of(Handle auto x) { return emit<Share>(x.builder, x.type(), {x}, x.shape()); }
  static constexpr auto push(const auto* tangents, auto /*y*/, const auto& /*in*/) { return of(tangents[0]); }
  static constexpr auto pull(auto g, auto /*y*/, const auto& /*in*/) { return summed(g); }
};

struct Broadcast {
  static constexpr const char* name = "broadcast";
  static constexpr Traits traits = collective;
  static void run(auto& context, auto&& y, auto x, Index root) {
    assign(y, x);
    communicate(context, Act::broadcast, root, as_view(y));
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& /*in*/) { return summed(g); }
};

// Stands where the derivative would count a common term once for each rank, or miss the other ranks' parts.
struct Mixed {
  static constexpr const char* name = "mixed";
  static constexpr Traits traits = trait::check | trait::pinned;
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
    if (y.step().derived || !y.has(trait::has_pull | trait::result) ||
        (y.type() != Type::none && !is_differentiable(y.type())))
      continue;
    int kind = 0;
    for (int k = 0; k < y.step().count; ++k) kind |= kinds[y.input(k).id];
    if (kind == (own | common) || (kind == common && y.is<AllReduce>())) return true;
    kinds[id] = y.is<AllReduce>() ? common : y.is<Broadcast>() ? own : kind;
  }
  return false;
}

struct AllReduce {
  static constexpr const char* name = "all_reduce";
  static constexpr Traits traits = collective;
  static void run(auto& context, auto&& y, auto x) {
    assign(y, x);
    communicate(context, Act::all_reduce, 0, as_view(y));
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& /*in*/) {
    if (mixes(g.builder)) emit<Mixed>(g.builder, Type::i64, {});
    return Share::of(g);
  }
};

}  // namespace pullback::detail::ranks

namespace pullback::detail {

constexpr Value summed(Handle auto x) { return emit<ranks::AllReduce>(x.builder, x.type(), {x}, x.shape()); }

namespace ranks {

struct Reducing {
  static constexpr const char* name = "all_reduce";
  static constexpr Value lower(Handle auto x) { return summed(x); }
};

struct Broadcasting {
  static constexpr const char* name = "broadcast";
  static constexpr Value lower(Handle auto x, Handle auto root) {
    return emit<Broadcast>(x.builder, x.type(), {x, converted(root, Type::i64)}, x.shape());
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

// Runs `call`, so that either all ranks return or all throw.
void together(MPI_Comm comm, Workspace& work, const auto& call) {
  int started = 0;
  MPI_Initialized(&started);
  if (started == 0 || comm == MPI_COMM_NULL)
    fail<Error>("mpi", "there is no communicator; call MPI_Init, and pass one that is not null");
  struct Scope {
    Session& session;
    ~Scope() { session = {}; }
  } const scope{work.attached<Session>() = {comm}};
  const auto report = [&](int kind, const char* message) {
    const Report failure(kind, message);
    if (!scope.session.agreed_failure) agree(scope.session, {}, &failure);
  };
#ifdef __cpp_exceptions
  try {
    call();
  } catch (const ShapeError& error) {
    report(1, error.what()), throw;
  } catch (const IndexError& error) {
    report(2, error.what()), throw;
  } catch (const NumericError& error) {
    report(3, error.what()), throw;
  } catch (const LimitError& error) {
    report(4, error.what()), throw;
  } catch (const std::exception& error) {
    report(0, error.what()), throw;
  } catch (...) {
    report(0, "an unknown exception"), throw;
  }
#else
  static_cast<void>(report), call();  // A failure aborts, and the launcher then ends the other ranks.
#endif
  agree(scope.session, {std::int64_t(Act::finish)});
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
