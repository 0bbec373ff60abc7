// This must not compile. Left to itself, nvcc would warn and make an empty kernel.
#include <pullback/pullback.hpp>

struct Wave {
  constexpr auto operator()(auto x) const { return x * sin(x); }
};
using Slope = decltype(pullback::grad(Wave{}));

template <class F>
__host__ __device__ double call(const F& f, double x) {
  return f(x);
}

__global__ void kernel(const Slope* slope, double* x) { *x = call(*slope, *x); }
