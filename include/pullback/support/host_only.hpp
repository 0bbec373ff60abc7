// Programs run on the host. Where device code calls a host function through a `__host__ __device__` one, nvcc only
// warns, and drops the call. So an entry point claims to serve both, and leaves a line that the device's assembler
// refuses.
#pragma once

#ifdef __NVCC__
#define PULLBACK_DETAIL_ENTRY_POINT __host__ __device__
#else
#define PULLBACK_DETAIL_ENTRY_POINT
#endif

#ifdef __CUDA_ARCH__
#define PULLBACK_DETAIL_HOST_ONLY \
  if (!__builtin_is_constant_evaluated()) asm volatile("pullback_runs_on_the_host__for_device_code_use_pb_generate;")
#else
#define PULLBACK_DETAIL_HOST_ONLY static_assert(true)
#endif
