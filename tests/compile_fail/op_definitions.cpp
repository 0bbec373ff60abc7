// An op's struct must have the members that its kind and its traits call for.
#include "pullback/pullback.hpp"

namespace pullback::detail {

#if CASE == 1
// Expect: an op has a rule named `pull`
struct Twice : Map<1> {
  static constexpr const char* name = "twice";
  static constexpr auto apply(auto x) { return x + x; }
  static constexpr auto pul(auto g, auto /*y*/, auto /*x*/) { return g * 2; }
};
#elif CASE == 2
// Expect: lacks a member that its kind needs
struct Twice : KernelOp<trait::no_derivative> {
  static constexpr const char* name = "twice";
  static constexpr void rum(auto& /*context*/, double& y, double x) { y = x + x; }
};
#elif CASE == 3
// Expect: a trait without its member, or a member without its trait
struct Twice : Map<1, trait::no_derivative | trait::has_rewrite> {
  static constexpr const char* name = "twice";
  static constexpr auto apply(auto x) { return x + x; }
  static constexpr Value rewirte(Value y) { return y; }
};
#elif CASE == 4
// Expect: a trait without its member, or a member without its trait
struct Twice : Map<1, trait::no_derivative> {
  static constexpr const char* name = "twice";
  static constexpr auto apply(auto x) { return x + x; }
  static constexpr Value rewrite(Value y) { return y; }
};
#endif

static_assert(Registered<Twice>::op.name != nullptr);

}  // namespace pullback::detail
