// Collectives that cannot hang. All ranks agree on each before it starts, and a rank that has failed says so at the
// next agreement.
#pragma once

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <exception>

#include <mpi.h>

#include "pullback/execution/context.hpp"

namespace pullback::detail::ranks {

// The communicator of the call under way, attached to its workspace.
struct Session {
  MPI_Comm comm = MPI_COMM_NULL;
  bool agreed_failure = false;
};

enum class Act : std::uint8_t { finish, all_reduce, broadcast };

// What a rank is about to do: the act, its root, the element type and the extents.
using Intent = std::array<std::int64_t, 11>;

enum class Failure : std::uint8_t { other, shape, index, numeric, limit };

// A failure as it travels to the other ranks.
struct Report {
  Failure kind = Failure::other;
  char message[300]{};

  Report() = default;
  Report(Failure error_kind, const char* text) : kind(error_kind) {
    std::snprintf(message, sizeof message, "%s", text);
  }

  [[noreturn]] void raise(int rank) const {
    const char* format = "rank %d failed: %s";
    if (kind == Failure::shape) fail<ShapeError>("mpi", format, rank, message);
    if (kind == Failure::index) fail<IndexError>("mpi", format, rank, message);
    if (kind == Failure::numeric) fail<NumericError>("mpi", format, rank, message);
    if (kind == Failure::limit) fail<LimitError>("mpi", format, rank, message);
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
  const auto report = [&](Failure kind, const char* message) {
    const Report failure(kind, message);
    if (!scope.session.agreed_failure) agree(scope.session, {}, &failure);
  };
#ifdef __cpp_exceptions
  try {
    call();
  } catch (const ShapeError& error) {
    report(Failure::shape, error.what()), throw;
  } catch (const IndexError& error) {
    report(Failure::index, error.what()), throw;
  } catch (const NumericError& error) {
    report(Failure::numeric, error.what()), throw;
  } catch (const LimitError& error) {
    report(Failure::limit, error.what()), throw;
  } catch (const std::exception& error) {
    report(Failure::other, error.what()), throw;
  } catch (...) {
    report(Failure::other, "an unknown exception"), throw;
  }
#else
  static_cast<void>(report), call();  // A failure aborts, and the launcher then ends the other ranks.
#endif
  agree(scope.session, {std::int64_t(Act::finish)});
}

}  // namespace pullback::detail::ranks
