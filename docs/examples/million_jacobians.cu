// Evaluates a million pose-graph residuals and Jacobians in a CUDA kernel, checks them against the CPU, and times both.
// The function is the one that generators/edge_error.cpp prints, and this file needs neither pullback nor Eigen.
// Generator: generators/edge_error.cpp
// Flags: -O2
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "generated/edge_error.hpp"

constexpr std::size_t edges = 1'000'000;
constexpr std::size_t inputs = 14 + 7 + 36;  // two poses, the measured one, and the weights
constexpr std::size_t outputs = 6 + 6 * 14;  // the residual and its Jacobian

// Number k of every edge lies in one row, so that neighbouring threads read neighbouring addresses.
__host__ __device__ bool evaluate(const double* in, double* out, std::size_t edge) {
  double x[inputs], y[outputs];
  for (std::size_t k = 0; k < inputs; ++k) x[k] = in[k * edges + edge];
  if (!edge_error(x, x + 14, x + 21, y, y + 6)) return false;
  for (std::size_t k = 0; k < outputs; ++k) out[k * edges + edge] = y[k];
  return true;
}

__global__ void evaluate_all(const double* in, double* out, int* failures) {
  const std::size_t edge = std::size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (edge < edges && !evaluate(in, out, edge)) atomicAdd(failures, 1);
}

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

template <class Work>
double milliseconds(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

int main() {
  if (int devices = 0; cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0)
    return std::puts("Skipped: there is no GPU"), 0;

  std::vector<double> in(inputs * edges), on_cpu(outputs * edges), on_gpu(outputs * edges);
  std::mt19937 dice(1);
  for (double& x : in) x = std::uniform_real_distribution(-1.0, 1.0)(dice);

  double *device_in = nullptr, *device_out = nullptr;
  int *device_failures = nullptr, failures = 0;
  check(cudaMalloc(&device_in, in.size() * sizeof(double)));
  check(cudaMalloc(&device_out, on_gpu.size() * sizeof(double)));
  check(cudaMalloc(&device_failures, sizeof(int)));
  check(cudaMemset(device_failures, 0, sizeof(int)));
  check(cudaMemcpy(device_in, in.data(), in.size() * sizeof(double), cudaMemcpyHostToDevice));
  const auto launch = [&] {
    evaluate_all<<<unsigned(edges + 127) / 128, 128>>>(device_in, device_out, device_failures);
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
  };
  launch();  // The first launch also loads the code.
  const double gpu = milliseconds(launch);
  check(cudaMemcpy(on_gpu.data(), device_out, on_gpu.size() * sizeof(double), cudaMemcpyDeviceToHost));
  check(cudaMemcpy(&failures, device_failures, sizeof(int), cudaMemcpyDeviceToHost));

  const double cpu = milliseconds([&] {
    for (std::size_t edge = 0; edge < edges; ++edge) failures += !evaluate(in.data(), on_cpu.data(), edge);
  });
  std::size_t differing = 0;
  for (std::size_t k = 0; k < on_cpu.size(); ++k) differing += !(std::abs(on_cpu[k] - on_gpu[k]) < 1e-11);
  std::printf("GPU %.2f ms, one CPU core %.0f ms; %zu numbers differ\n", gpu, cpu, differing);
  return failures == 0 && differing == 0 ? 0 : 1;
}
