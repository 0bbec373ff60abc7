// Sharing by hand, for functions that are not frozen.
#pragma once

#include "pullback/call/record.hpp"

namespace pullback {
namespace detail {

struct Let {
  static constexpr const char* name = "let";
  static constexpr Value open(Value shared) { return shared; }
  static constexpr Value close(Value /*shared*/, Value results) { return results; }
};

}  // namespace detail

// `fn(x)`, in which x is computed once however often it is used.
template <detail::Operands X, class Fn>
constexpr auto let(const X& x, const Fn& fn) {
  using namespace detail;
  if constexpr (!AnyTraced<X>) {
    return fn(x);
  } else {
    auto* trace = trace_of(x);
    const auto opened = open<Let, Fn>(bundle_of(trace, x));
    const auto result = fn(unbundle<X>(bound(opened)));
    return unbundle<std::remove_const_t<decltype(result)>>(close<Let>(opened, bundle_of(trace, result)));
  }
}

}  // namespace pullback
