// All of pullback that needs only Eigen and Boost.Hana. README.md shows how to use it, and docs/architecture.md how it
// works.
#pragma once

// GCC reports a template's parameter as shadowing any global that the user declares later, and its own AVX-512
// intrinsics as reading unset values. Each header compiled alone still gets both warnings.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include "pullback/core/mistakes.hpp"
// The rest, in order.
#include "pullback/control/cond.hpp"
#include "pullback/control/custom.hpp"
#include "pullback/control/scan.hpp"
#include "pullback/core/borrowed.hpp"
#include "pullback/core/struct.hpp"
#include "pullback/ops/indexed/partition.hpp"
#include "pullback/ops/let.hpp"
#include "pullback/ops/linalg.hpp"
#include "pullback/ops/product.hpp"
#include "pullback/ops/sparse/operators.hpp"
#include "pullback/ops/special.hpp"
#include "pullback/ops/tensor/reduce.hpp"
#include "pullback/ops/vectorwise.hpp"
#include "pullback/transforms/check_finite.hpp"
#include "pullback/transforms/check_gradient.hpp"
#include "pullback/transforms/flatten.hpp"
#include "pullback/transforms/jacobian.hpp"
#include "pullback/transforms/jvp.hpp"
#include "pullback/transforms/show.hpp"
#include "pullback/transforms/sparse_jacobian.hpp"

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif
