// A neo-Hookean solid of 6,000 tetrahedra: the gradient and the sparse Hessian of a sum of local terms.
#include <algorithm>
#include <vector>

#include <Eigen/LU>
#include <Eigen/SparseCore>
#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace {

namespace pb = pullback;
using Eigen::Dynamic, Eigen::Map, Eigen::Matrix, Eigen::Matrix3d, Eigen::RowMajor, Eigen::Vector3d, Eigen::VectorXd;

constexpr auto energy = [](auto x, auto corners, auto rest) {
  auto element = [&](auto t, auto b) {
    auto v = [&](int k) { return pb::segment<3>(x, 3 * t(k)); };
    auto F = pb::stack(v(1) - v(0), v(2) - v(0), v(3) - v(0)).transpose() * pb::reshaped<3, 3>(b);
    auto l = log(F.determinant());
    return 0.5 * (F.squaredNorm() - 3) - l + 5 * l * l;
  };
  return pb::map(element, corners, rest).sum();
};

struct Mesh {
  Matrix<int, Dynamic, 4, RowMajor> corners;
  Matrix<double, Dynamic, 9, RowMajor> rest;  // the inverse of each element's edges at rest
  VectorXd x;
};

// A cube of n^3 cells, each cut into six, and then shaken.
Mesh cube(int n) {
  const int s = n + 1;
  Mesh mesh{decltype(Mesh::corners)(6 * n * n * n, 4), decltype(Mesh::rest)(6 * n * n * n, 9), VectorXd(3 * s * s * s)};
  for (int v = 0; v < s * s * s; ++v)
    mesh.x.segment<3>(3 * v) = Eigen::Vector3i(v / (s * s), v / s % s, v % s).cast<double>();
  for (int cell = 0, e = 0; cell < n * n * n; ++cell) {
    int strides[] = {1, s, s * s};
    do {
      Matrix3d edges;
      mesh.corners(e, 0) = (cell / (n * n) * s + cell / n % n) * s + cell % n;
      for (int a = 0; a < 3; ++a) {
        mesh.corners(e, a + 1) = mesh.corners(e, a) + strides[a];
        edges.col(a) = mesh.x.segment<3>(3 * mesh.corners(e, a + 1)) - mesh.x.segment<3>(3 * mesh.corners(e, 0));
      }
      mesh.rest.row(e++) = Matrix3d(edges.inverse()).reshaped().transpose();
    } while (std::next_permutation(strides, strides + 3));
  }
  mesh.x += 0.1 * VectorXd::Random(mesh.x.size());
  return mesh;
}

using Local = Matrix<double, 12, 12>;

// Flattened, so that the size of this file cannot cost it its inlining.
[[gnu::flatten]] double by_hand(const Mesh& mesh, int e, Matrix<double, 3, 4>& g, Local* H) {
  Matrix3d edges;
  for (int a = 0; a < 3; ++a)
    edges.col(a) = mesh.x.segment<3>(3 * mesh.corners(e, a + 1)) - mesh.x.segment<3>(3 * mesh.corners(e, 0));
  const Map<const Matrix3d> B(&mesh.rest(e, 0));
  const Matrix3d F = edges * B;
  const double l = std::log(F.determinant()), k = 10 * l - 1;
  Matrix<double, 3, 4> G;
  G << -B.transpose().rowwise().sum(), B.transpose();
  const Matrix<double, 3, 4> W = F.inverse().transpose() * G;
  g = F * G + k * W;
  for (int a = 0; H && a < 4; ++a)
    for (int b = 0; b < 4; ++b) {
      Matrix3d h = 10 * W.col(a) * W.col(b).transpose() - k * W.col(b) * W.col(a).transpose();
      h.diagonal().array() += G.col(a).dot(G.col(b));
      H->block<3, 3>(3 * a, 3 * b) = h;
    }
  return 0.5 * (F.squaredNorm() - 3) - l + 5 * l * l;
}

template <int cells>
struct Gradient {
  Mesh mesh = cube(cells);
  VectorXd g = VectorXd(mesh.x.size());
  pb::Workspace work;

  void inputs(const auto& visit) { visit(mesh.x, g); }  // The harness compares g.
  std::size_t workspace_bytes() const { return work.bytes(); }

  double derived() {
    double value = 0;
    pb::value_and_grad(energy).into(work, value, g)(mesh.x, mesh.corners, mesh.rest);
    return value;
  }
  double hand_written() {
    double value = 0;
    g.setZero();
    Matrix<double, 3, 4> local;
    for (int e = 0; e < mesh.corners.rows(); ++e) {
      value += by_hand(mesh, e, local, nullptr);
      for (int a = 0; a < 4; ++a) g.segment<3>(3 * mesh.corners(e, a)) += local.col(a);
    }
    return value;
  }
};

// Both sides fill one matrix, whose pattern the hand-written one has made.
template <int cells>
struct Hessian {
  Mesh mesh = cube(cells);
  Eigen::SparseMatrix<double> H{mesh.x.size(), mesh.x.size()};
  std::vector<int> places;
  pb::Workspace work;

  Hessian() {
    std::vector<Eigen::Triplet<double>> entries;
    for (int e = 0; e < mesh.corners.rows(); ++e)
      for (int j = 0; j < 12; ++j)
        for (int i = 0; i < 12; ++i)
          entries.emplace_back(3 * mesh.corners(e, i / 3) + i % 3, 3 * mesh.corners(e, j / 3) + j % 3, 1);
    H.setFromTriplets(entries.begin(), entries.end());
    for (const auto& entry : entries) places.push_back(int(&H.coeffRef(entry.row(), entry.col()) - H.valuePtr()));
  }

  void inputs(const auto& visit) {
    auto values = H.coeffs();
    visit(mesh.x, values);
  }
  std::size_t workspace_bytes() const { return work.bytes(); }

  double derived() {
    pb::sparse_hessian(energy).into(work, H)(mesh.x, mesh.corners, mesh.rest);
    return H.coeffs()[0];
  }
  double hand_written() {
    H.coeffs().setZero();
    Matrix<double, 3, 4> unused;
    Local local;
    const int* place = places.data();
    for (int e = 0; e < mesh.corners.rows(); ++e, place += 144) {
      by_hand(mesh, e, unused, &local);
      for (int k = 0; k < 144; ++k) H.valuePtr()[place[k]] += local(k);
    }
    return H.coeffs()[0];
  }
};

template <class State>
bool compare(const char* name, double target) {
  return bench::comparison<State>(
      name, target, bench::Results::equal, [](State& s) { return s.derived(); },
      [](State& s) { return s.hand_written(); });
}

const bool added = compare<Gradient<10>>("elasticity: gradient over hand-written", 1) &&
                   compare<Hessian<10>>("elasticity: sparse Hessian over hand-written", 2) &&
                   compare<Gradient<22>>("elasticity, tenfold: gradient over hand-written", 0) &&
                   compare<Hessian<22>>("elasticity, tenfold: sparse Hessian over hand-written", 0);

}  // namespace
