// Some ops, such as `eigh` at repeated eigenvalues, have a derivative only under some functions of their results. Their
// reverse rules check that. A forward rule cannot see what follows it, so a reverse sweep goes along for its checks.
#pragma once

#include "pullback/passes/reverse.hpp"

namespace pullback::detail {

// Numbers between 1 and 2 that stand in no simple relation. The attribute tells one result's from another's.
struct Generic : KernelOp<trait::no_derivative> {
  static constexpr const char* name = "generic";
  static constexpr void run(auto& context, auto&& result) {
    const auto y = as_view(result);
    using T = typename decltype(y)::Element;
    auto bits = std::uint64_t(context.attribute);
    for (Index i = 0, size = y.size(); i < size; ++i) {
      bits = (bits + 1) * 0x9e3779b97f4a7c15, bits ^= bits >> 29;
      y.data[i] = T(1 + float(bits >> 44) * 0x1p-20F);
    }
  }
};

template <Handle V>
constexpr void audit_forward(V any, const Values& variables, const Values& results) {
  bool is_due = false;
  int last = 0;
  for (const V y : results) last = y.id > last ? y.id : last;
  for (int id = first_id(variable_steps(variables), last); id < last && !is_due; ++id)
    is_due = any.builder->has(id, trait::audited);
  if (!is_due) return;
  Reverse reverse(any.builder, variables);
  for (int k = 0; k < results.size(); ++k) {
    const V y = results[k];
    if (reverse.is_active(y.id))
      reverse.accumulate(y, add_step<Generic>(y.builder, y.type(), {}, y.shape(), k).with_mask(true));
  }
  reverse.run();
}

}  // namespace pullback::detail
