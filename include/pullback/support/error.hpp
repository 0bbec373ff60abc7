// The exceptions that the library throws. Without exceptions, a failure prints its message and aborts.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <new>
#include <stdexcept>

namespace pullback {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};
// Sizes that do not fit together.
struct ShapeError : Error {
  using Error::Error;
};
// An index or id out of range.
struct IndexError : Error {
  using Error::Error;
};
// A value that an op cannot work with, such as a singular matrix.
struct NumericError : Error {
  using Error::Error;
};
// More memory or more iterations than the workspace's limits allow.
struct LimitError : Error {
  using Error::Error;
};

namespace detail {

// `format` is printf's. Cold and out of line, so that a check costs its caller one comparison.
template <class Kind, class... Values>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const char* op, const char* format, Values... values) {
  char message[400];
  const auto used = static_cast<std::size_t>(std::snprintf(message, sizeof message, "pullback: %.80s: ", op));
  if constexpr (sizeof...(Values) == 0) std::snprintf(message + used, sizeof message - used, "%s", format);
  else std::snprintf(message + used, sizeof message - used, format, values...);
#ifdef __cpp_exceptions
  throw Kind(message);
#else
  std::fprintf(stderr, "%s\n", message);
  std::abort();
#endif
}

// Runs code that allocates `count` elements outside a workspace.
void allocate_or_fail([[maybe_unused]] const char* op, [[maybe_unused]] std::ptrdiff_t count, const auto& allocate) {
#ifdef __cpp_exceptions
  try {
    allocate();
  } catch (const std::bad_alloc&) {
    fail<LimitError>(op, "the system refused the memory for %td elements", count);
  }
#else
  allocate();
#endif
}

}  // namespace detail
}  // namespace pullback
