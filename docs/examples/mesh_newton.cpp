// Flags: -O0
// Newton's method on a triangle mesh: a rubber washer, glued at its rim, whose hub is turned by a right angle. The
// energy is a sum over triangles, so its Hessian is assembled from theirs. It is not convex, and each triangle's
// Hessian is projected to be positive semidefinite, which makes every step go downhill.
#include <cmath>
#include <cstdio>
#include <numbers>

#include <Eigen/Geometry>
#include <Eigen/SparseCholesky>
#include <pullback/pullback.hpp>

#include "svg.hpp"

namespace pb = pullback;

// Points are pairs of numbers, end to end. Those on the hub and the rim are held, and come last.
struct Mesh {
  Eigen::VectorXd held;
  Eigen::MatrixX3i corners;
  Eigen::MatrixX4d rest;  // the inverse of each triangle's edges at rest
  Eigen::VectorXd areas;
};
PULLBACK_STRUCT(Mesh, held, corners, rest, areas)

constexpr auto energy = [](auto free, auto mesh) {
  auto points = pb::concat(free, mesh.held);
  auto neo_hookean = [&](auto corner, auto rest, auto area) {
    auto point = [&](int k) { return pb::segment<2>(points, 2 * corner(k)); };
    auto F = pb::stack(point(1) - point(0), point(2) - point(0)).transpose() * pb::reshaped<2, 2>(rest);
    auto swelling = log(F.determinant());
    return area * (0.5 * (F.squaredNorm() - 2) - swelling + 2 * swelling * swelling);
  };
  return pb::map(neo_hookean, mesh.corners, mesh.rest, mesh.areas).sum();
};

constexpr int rings = 10, spokes = 32, free_count = 2 * (rings - 2) * spokes;
constexpr double pi = std::numbers::pi;

int vertex(int ring, int spoke) { return (ring + rings - 1) % rings * spokes + spoke % spokes; }

// Each ring is turned by a share of the hub's angle, and each spoke by `wobble` times a number of its own.
Eigen::Matrix2Xd washer(double angle, double wobble) {
  Eigen::Matrix2Xd points(2, rings * spokes);
  for (int ring = 0; ring < rings; ++ring) {
    const double out = ring / (rings - 1.0);
    for (int spoke = 0; spoke < spokes; ++spoke) {
      const double turn =
          2 * pi * spoke / spokes + angle * (1 - out) + wobble * out * (1 - out) * std::sin(spoke * 2.0);
      points.col(vertex(ring, spoke)) = (0.4 + 0.6 * out) * Eigen::Vector2d(std::cos(turn), std::sin(turn));
    }
  }
  return points;
}

Mesh triangulate(const Eigen::Matrix2Xd& at_rest, const Eigen::VectorXd& held) {
  constexpr int count = 2 * (rings - 1) * spokes;
  Mesh mesh{held, Eigen::MatrixX3i(count, 3), Eigen::MatrixX4d(count, 4), Eigen::VectorXd(count)};
  for (int t = 0; t < count; ++t) {
    const int ring = t / 2 / spokes, spoke = t / 2 % spokes;
    const int a = vertex(ring + t % 2, spoke + t % 2), b = vertex(ring + 1, spoke), c = vertex(ring, spoke + 1);
    Eigen::Matrix2d edges;
    edges << at_rest.col(b) - at_rest.col(a), at_rest.col(c) - at_rest.col(a);
    mesh.corners.row(t) << a, b, c;
    mesh.rest.row(t) = Eigen::Matrix2d(edges.inverse()).reshaped().transpose();
    mesh.areas[t] = std::abs(edges.determinant()) / 2;
  }
  return mesh;
}

void draw(const Mesh& mesh, const Eigen::Matrix2Xd& points) {
  Svg svg("mesh_newton.svg", -1.1, -1.1, 1.1, 1.1);
  for (const auto& corner : mesh.corners.rowwise()) {
    for (int k = 0; k < 3; ++k) {
      const Eigen::Vector2d from = points.col(corner[k]), to = points.col(corner[(k + 1) % 3]);
      svg.line(from.x(), from.y(), to.x(), to.y(), (1 - from.norm()) / 0.61);
    }
  }
}

int main() {
  Eigen::Matrix2Xd points = washer(pi / 2, 0.2);
  const Mesh mesh = triangulate(washer(0, 0), points.reshaped().tail(points.size() - free_count));
  Eigen::VectorXd free = points.reshaped().head(free_count);
  const auto hessian = pb::sparse_hessian(energy, pb::project_terms);
  Eigen::SimplicialLLT<Eigen::SparseMatrix<double>> solver;
  for (int iteration = 0; iteration < 200; ++iteration) {
    const auto [value, gradient] = pb::value_and_grad(energy)(free, mesh);
    std::printf("iteration %2d: energy %.12f, gradient %.1e\n", iteration, value, gradient.norm());
    if (gradient.norm() < 1e-6) {
      // The start was uneven, but the answer must be as round as the washer.
      points.reshaped().head(free_count) = free;
      const Eigen::RowVectorXd radii = points.middleCols(vertex(rings / 2, 0), spokes).colwise().norm();
      const double error = radii.maxCoeff() - radii.minCoeff();
      std::printf("the middle ring is a circle to within %.1e\n", error);
      draw(mesh, points);
      return error < 1e-5 ? 0 : 1;
    }
    if (solver.compute(hessian(free, mesh)).info() != Eigen::Success) break;
    Eigen::VectorXd step = solver.solve(-gradient);
    // A triangle that flips has the energy NaN.
    while (!(pb::eval(energy)(free + step, mesh) <= value * (1 + 1e-14))) step /= 2;
    free += step;
  }
  std::fprintf(stderr, "Newton's method has not converged\n");
  return 1;
}
