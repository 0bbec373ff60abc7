// Code that is either inlined, or compiled once for all the steps that have the same types. passes/storage.hpp decides.
#pragma once

#include <type_traits>

namespace pullback::detail {

// `Job` has a static function `run`.
template <class Job>
struct Called {
  [[gnu::noinline]] static constexpr auto run(auto&&... arguments) { return Job::run(arguments...); }
};

template <bool out_of_line, class Job>
using CalledIf = std::conditional_t<out_of_line, Called<Job>, Job>;

}  // namespace pullback::detail
