// Dense linear algebra, on one matrix or on batches. docs/linear-algebra.md is the reference.
#pragma once

#include "pullback/ops/linalg/eigen.hpp"
#include "pullback/ops/linalg/eigh.hpp"
#include "pullback/ops/linalg/matrix_functions.hpp"
#include "pullback/ops/linalg/polar.hpp"
#include "pullback/ops/linalg/qr.hpp"
