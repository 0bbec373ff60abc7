// Refuses the compiler flags that change what floating-point code means. The kernels round by adding and subtracting
// a large number, and the rules test for NaN, infinities and the sign of zero.
#pragma once

#define PULLBACK_DETAIL_FAST_MATH \
  "pullback: -ffast-math, -Ofast and their parts would make its results wrong; add -fno-fast-math for this file."

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || \
    defined(__NO_SIGNED_ZEROS__)
static_assert(false, PULLBACK_DETAIL_FAST_MATH);
#elif defined(__GCC_IEC_559) && __GCC_IEC_559 > 0 && __GCC_IEC_559_COMPLEX == 0
static_assert(false,
              "pullback: -fcx-limited-range and -fcx-fortran-rules would make its results wrong; drop the flag.");
#elif defined(__clang__) && defined(__OPTIMIZE__) && !defined(__CUDA__) && __has_attribute(error)
namespace pullback::detail {

// Clang has no macro for the parts. Each expression below is a constant only if the optimiser may break IEEE 754.
[[gnu::error(PULLBACK_DETAIL_FAST_MATH)]] void refuse_fast_math();
[[gnu::used]] inline void probe_fast_math(double x) {
  using Bits = unsigned long long;
  if (__builtin_constant_p(((x + 0x1p52) - 0x1p52) - x) || __builtin_constant_p(x != x) ||
      __builtin_constant_p(x * 3 == __builtin_huge_val()) ||
      __builtin_constant_p(__builtin_bit_cast(Bits, x + 0.0) == __builtin_bit_cast(Bits, x)) ||
      __builtin_constant_p(__builtin_bit_cast(Bits, x / 3) == __builtin_bit_cast(Bits, x * (1. / 3))))
    refuse_fast_math();
}

}  // namespace pullback::detail
#endif
#undef PULLBACK_DETAIL_FAST_MATH

static_assert(sizeof(0.1) == sizeof(double),
              "pullback: -fsingle-precision-constant would make its results wrong; drop the flag.");
