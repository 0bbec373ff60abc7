// The elementwise math functions, each as overloads of one name in `pullback::detail::math`:
//
//   float, double   scalar*.hpp and gamma.hpp; in constant evaluation they call constant.hpp
//   packs of them   pack_*.hpp
//   std::complex    complex.hpp
//   integers        integer.hpp
//
// docs/accuracy.md lists their errors.
#pragma once

#include "pullback/kernels/math/complex.hpp"
#include "pullback/kernels/math/gamma.hpp"
#include "pullback/kernels/math/integer.hpp"
#include "pullback/kernels/math/pack_basic.hpp"
#include "pullback/kernels/math/pack_circular.hpp"
#include "pullback/kernels/math/pack_exp.hpp"
#include "pullback/kernels/math/pack_lanewise.hpp"
#include "pullback/kernels/math/pack_log.hpp"
#include "pullback/kernels/math/pack_logistic.hpp"
#include "pullback/kernels/math/pack_power.hpp"
#include "pullback/kernels/math/pack_special.hpp"
#include "pullback/kernels/math/scalar.hpp"
#include "pullback/kernels/math/scalar_logistic.hpp"
