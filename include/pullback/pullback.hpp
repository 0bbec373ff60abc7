// All of pullback that needs only Eigen and Boost.Hana. README.md shows how to use it, and docs/architecture.md how it
// works.
#pragma once

#include "pullback/support/warnings.hpp"

PULLBACK_DETAIL_BEGIN_QUIET

#include "pullback/support/mistakes.hpp"
// The rest, in order.
#include "pullback/control/coefficientwise.hpp"
#include "pullback/control/cond.hpp"
#include "pullback/control/custom.hpp"
#include "pullback/control/scan.hpp"
#include "pullback/control/solvers/ode.hpp"
#include "pullback/control/solvers/root.hpp"
#include "pullback/control/spectral.hpp"
#include "pullback/control/traced_sparse_jacobian.hpp"
#include "pullback/operands/struct.hpp"
#include "pullback/ops/arg_extreme.hpp"
#include "pullback/ops/homogeneous.hpp"
#include "pullback/ops/indexed/partition.hpp"
#include "pullback/ops/let.hpp"
#include "pullback/ops/linalg.hpp"
#include "pullback/ops/product.hpp"
#include "pullback/ops/sequence.hpp"
#include "pullback/ops/sort.hpp"
#include "pullback/ops/sparse/operators.hpp"
#include "pullback/ops/special.hpp"
#include "pullback/ops/struct_list.hpp"
#include "pullback/ops/tails.hpp"
#include "pullback/ops/tensor/convolution.hpp"
#include "pullback/ops/tensor/einsum.hpp"
#include "pullback/ops/tensor/reduce.hpp"
#include "pullback/ops/vectorwise.hpp"
#include "pullback/trace/borrowed.hpp"
#include "pullback/transforms/check_finite.hpp"
#include "pullback/transforms/check_gradient.hpp"
#include "pullback/transforms/flatten.hpp"
#include "pullback/transforms/jacobian.hpp"
#include "pullback/transforms/jvp.hpp"
#include "pullback/transforms/show.hpp"
#include "pullback/transforms/sparse_jacobian.hpp"

PULLBACK_DETAIL_END_QUIET
