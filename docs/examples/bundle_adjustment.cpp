// Needs: ceres
// Bundle adjustment with Ceres: recovers cameras and points from noisy pictures, then times the Jacobians against those
// of Ceres' own automatic differentiation.
#include <chrono>
#include <cstdio>
#include <memory>
#include <random>

#include <ceres/autodiff_cost_function.h>
#include <ceres/problem.h>
#include <ceres/rotation.h>
#include <ceres/solver.h>
#include <pullback/adapters/ceres.hpp>

namespace pb = pullback;

// A camera is a rotation vector, a translation, a focal length and two coefficients of distortion.
constexpr auto reprojection = [](auto camera, auto point, auto seen) {
  auto w = pb::head<3>(camera);
  auto angle2 = w.squaredNorm();
  auto angle = sqrt(angle2);
  auto a = pb::where(angle2 > 1e-15, sin(angle) / angle, 1.0);
  auto b = pb::where(angle2 > 1e-15, (1 - cos(angle)) / angle2, 0.5);
  auto p = point + a * w.cross(point) + b * w.cross(w.cross(point)) + pb::segment<3>(camera, 3);
  auto q = pb::head<2>(p) * (-1 / p.z());
  auto r2 = q.squaredNorm();
  return camera(6) * (1 + r2 * (camera(7) + camera(8) * r2)) * q - seen;
};

// The same for Ceres' jets.
struct OnJets {
  Eigen::Vector2d seen;
  template <class T>
  bool operator()(const T* camera, const T* point, T* residual) const {
    T p[3];
    ceres::AngleAxisRotatePoint(camera, point, p);
    const T depth = -1.0 / (p[2] + camera[5]), u = (p[0] + camera[3]) * depth, v = (p[1] + camera[4]) * depth;
    const T r2 = u * u + v * v, scale = camera[6] * (1.0 + r2 * (camera[7] + camera[8] * r2));
    residual[0] = scale * u - seen[0], residual[1] = scale * v - seen[1];
    return true;
  }
};

// The residuals and both Jacobians end up in `numbers`.
double nanoseconds_per_call(const ceres::CostFunction& cost, const double* camera, const double* point,
                            std::array<double, 26>& numbers) {
  const double* blocks[] = {camera, point};
  double* jacobians[] = {&numbers[2], &numbers[20]};
  double best = INFINITY;
  for (int round = 0; round < 50; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < 1000; ++call) cost.Evaluate(blocks, numbers.data(), jacobians);
    best = std::min(best,
                    std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / 1000);
  }
  return best;
}

int main() {
  std::mt19937 random(1);
  const auto noise = [&](double size) { return std::normal_distribution<double>(0, size)(random); };
  std::vector<std::array<double, 9>> cameras(12);
  std::vector<std::array<double, 3>> points(300);
  for (auto& camera : cameras)
    camera = {noise(0.4), noise(0.4), noise(0.4), noise(0.5), noise(0.5), -8, 500, -0.05, 0.01};
  for (auto& point : points) point = {noise(1), noise(1), noise(1)};

  constexpr double pixel_noise = 0.5;
  ceres::Problem problem;
  for (auto& camera : cameras) {
    for (auto& point : points) {
      Eigen::Vector2d seen;
      OnJets{{noise(pixel_noise), noise(pixel_noise)}}(camera.data(), point.data(), seen.data());
      problem.AddResidualBlock(pb::ceres_cost<2, 9, 3>(reprojection, seen), nullptr, camera.data(), point.data());
    }
  }
  problem.SetParameterBlockConstant(cameras[0].data());  // It fixes the frame of reference.
  for (std::size_t k = 1; k < cameras.size(); ++k)
    for (std::size_t i = 0; i < 6; ++i) cameras[k][i] += noise(0.05);
  for (auto& point : points)
    for (double& x : point) x += noise(0.2);

  ceres::Solver::Options options;
  options.linear_solver_type = ceres::DENSE_SCHUR;
  options.minimizer_progress_to_stdout = true;
  options.num_threads = 2;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);
  const auto pixels = [&](double cost) { return std::sqrt(2 * cost / summary.num_residuals); };
  std::printf("error from %.1f to %.2f pixels, with noise of %.2f\n", pixels(summary.initial_cost),
              pixels(summary.final_cost), pixel_noise);

  const Eigen::Vector2d seen(10, 20);
  const std::unique_ptr<ceres::CostFunction> ours(pb::ceres_cost<2, 9, 3>(reprojection, seen));
  const std::unique_ptr<ceres::CostFunction> theirs(new ceres::AutoDiffCostFunction<OnJets, 2, 9, 3>(new OnJets{seen}));
  std::array<double, 26> our_numbers{}, their_numbers{};
  const double our_time = nanoseconds_per_call(*ours, cameras[1].data(), points[0].data(), our_numbers);
  const double their_time = nanoseconds_per_call(*theirs, cameras[1].data(), points[0].data(), their_numbers);
  std::printf("residuals and Jacobians: pullback %.0f ns, AutoDiffCostFunction %.0f ns\n", our_time, their_time);

  const bool agree =
      std::ranges::equal(our_numbers, their_numbers, [](double a, double b) { return std::abs(a - b) < 1e-9; });
  return agree && pixels(summary.final_cost) < pixel_noise ? 0 : 1;
}
