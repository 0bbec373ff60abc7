// Flags: -O0
// Newton's method on the area of a triangle mesh: a soap film on a wire. The wire lies on Scherk's minimal surface,
// which is therefore the answer. The Hessian's pattern is found from the triangles once, and then only refilled.
#include <cstdio>

#include <Eigen/SparseCholesky>
#include <pullback/pullback.hpp>

#include "svg.hpp"

namespace pb = pullback;

// Triangle t has the corners a[t], b[t] and c[t]. The vertices on the wire come last.
struct Mesh {
  Eigen::ArrayXd x, y, wire;
  std::vector<int> a, b, c;
};
PULLBACK_STRUCT(Mesh, x, y, wire, a, b, c)

constexpr auto area = [](auto heights, auto mesh) {
  auto z = pb::concat(heights.array(), mesh.wire);
  auto edges = [mesh](auto v) { return std::pair{v(mesh.b) - v(mesh.a), v(mesh.c) - v(mesh.a)}; };
  auto [ux, vx] = edges(mesh.x);
  auto [uy, vy] = edges(mesh.y);
  auto [uz, vz] = edges(z);
  return 0.5 * sqrt(square(uy * vz - uz * vy) + square(uz * vx - ux * vz) + square(ux * vy - uy * vx)).sum();
};

constexpr int side = 21, inner = (side - 2) * (side - 2);

Eigen::ArrayXd scherk(const Mesh& mesh) { return log(cos(mesh.y) / cos(mesh.x)); }

Mesh square_mesh() {
  Mesh mesh;
  mesh.x = mesh.y = Eigen::ArrayXd(side * side);
  Eigen::MatrixXi vertex(side, side);
  for (int i = 0, next_inner = 0, next_on_wire = inner; i < side; ++i) {
    for (int j = 0; j < side; ++j) {
      const int v = vertex(i, j) = i % (side - 1) == 0 || j % (side - 1) == 0 ? next_on_wire++ : next_inner++;
      mesh.x[v] = 2.4 * i / (side - 1) - 1.2, mesh.y[v] = 2.4 * j / (side - 1) - 1.2;
      if (i == 0 || j == 0) continue;
      for (const int corner : {vertex(i - 1, j), vertex(i, j - 1)})
        mesh.a.push_back(corner), mesh.b.push_back(vertex(i - 1, j - 1)), mesh.c.push_back(v);
    }
  }
  mesh.wire = scherk(mesh).tail(side * side - inner);
  return mesh;
}

void draw(const Mesh& mesh, const Eigen::VectorXd& heights) {
  Eigen::ArrayXd z(side * side);
  z << heights, mesh.wire;
  const Eigen::ArrayXd across = 0.9 * mesh.x + 0.45 * mesh.y, up = 0.45 * mesh.y - 0.2 * mesh.x + 0.8 * z;
  Svg svg("mesh_newton.svg", -1.8, -1.5, 1.8, 1.5);
  for (std::size_t t = 0; t < mesh.a.size(); ++t)
    for (const int to : {mesh.b[t], mesh.c[t]})
      svg.line(across[mesh.a[t]], up[mesh.a[t]], across[to], up[to], 0.5 + 0.45 * z[to]);
}

int main() {
  const Mesh mesh = square_mesh();
  const auto hessian = pb::sparse_hessian(area);
  Eigen::SimplicialLDLT<Eigen::SparseMatrix<double>> solver;
  Eigen::VectorXd heights = Eigen::VectorXd::Zero(inner);
  for (int iteration = 0; iteration < 50; ++iteration) {
    const auto [value, gradient] = pb::value_and_grad(area)(heights, mesh);
    std::printf("iteration %2d: area %.12f, gradient %.1e\n", iteration, value, gradient.norm());
    if (gradient.norm() < 1e-10) {
      const double error = (heights.array() - scherk(mesh).head(inner)).abs().maxCoeff();
      std::printf("at most %.1e from Scherk's surface\n", error);
      draw(mesh, heights);
      return error < 5e-3 ? 0 : 1;
    }
    Eigen::VectorXd step = solver.compute(hessian(heights, mesh)).solve(-gradient);
    while (pb::eval(area)(heights + step, mesh) > value * (1 + 1e-14)) step /= 2;
    heights += step;
  }
  std::fprintf(stderr, "Newton's method has not converged\n");
  return 1;
}
