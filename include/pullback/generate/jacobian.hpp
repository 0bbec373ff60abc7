// The Jacobian of scalar steps, by rows or by columns, whichever leaves fewer operations. An entry that is zero by
// structure is never computed.
#pragma once

#include "pullback/generate/tracer.hpp"

namespace pullback::detail {

// By columns. Empty if the builder is full first.
template <Handle V>
Values swept_jacobian(const Values& ys, const Values& xs, bool by_rows, bool symmetric) {
  Builder* builder = xs[0].builder;
  const int rows = ys.size();
  const bool repeats = rows > 1 && xs.size() > 1;
  const V one = constant(xs[0], 1);
  Values entries(rows * xs.size());
  for (int k = 0; k < (by_rows ? rows : xs.size()); ++k) {
    if (by_rows) {
      Reverse reverse(builder, xs, repeats, ys[k].id + 1);
      reverse.accumulate(ys[k], one);
      reverse.run();
      for (int j = 0; j < xs.size(); ++j) entries[j * rows + k] = reverse.gradient(xs[j]);
    } else {
      const Forward forward(builder, {xs[k]}, {one}, ys, repeats);
      for (int i = 0; i < rows; ++i) entries[k * rows + i] = forward.tangent_or_zeros(ys[i]);
    }
    if (builder->full()) return {};
  }
  for (int j = 0; symmetric && j < rows; ++j)
    for (int i = 0; i < j; ++i) entries[j * rows + i] = entries[i * rows + j];
  return entries;
}

// By columns. `xs` are variables.
template <Handle V = Value>
Values cheapest_jacobian(const Values& ys, const Values& xs, bool symmetric = false) {
  if (ys.empty() || xs.empty()) return {};
  auto& tracer = BasicTracer<V>::current();
  Builder* builder = tracer.traced();
  tracer.spend(std::int64_t(ys.size()) * xs.size());
  const int start = builder->size;
  bool by_rows = ys.size() <= xs.size();
  Values best = swept_jacobian<V>(ys, xs, by_rows, symmetric);
  tracer.spend();

  // The other way takes more sweeps, and is given up once it has made far more steps.
  const int limit = builder->limit;
  const int middle = builder->size;
  if (std::max(ys.size(), xs.size()) <= 32 * std::min(ys.size(), xs.size())) {
    builder->limit = middle + std::min(3 * (middle - start) + 100, (limit - middle) / 2);
    const Values other = swept_jacobian<V>(ys, xs, !by_rows, symmetric);
    builder->limit = limit;
    const auto cost = [&](Values entries) {
      Simplifier<V> simplifier(builder);
      entries.append(ys);
      return simplifier.count_operations(simplifier(entries));
    };
    if (!other.empty() && cost(other) < cost(best)) best = other, by_rows = !by_rows;
  }
  if (!by_rows) audit_forward(V(xs[0]), xs, ys);
  return best;
}

}  // namespace pullback::detail
