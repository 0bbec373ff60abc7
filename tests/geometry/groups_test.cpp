// Rotations and motions against Eigen's own classes, figures from Sophus, and the identity log(exp(x)) = x.
#include <pullback/geometry.hpp>

#include "support/close.hpp"

namespace pb = pullback;
using Eigen::Isometry3d, Eigen::Matrix3d, Eigen::Quaterniond, Eigen::Vector3d;
using Twist = Eigen::Vector<double, 6>;

namespace {

const Vector3d axis = Vector3d(2, -6, 3) / 7;

Twist twist_of(double angle) { return (Twist() << 1, -2, 0.5, angle * axis).finished(); }

Matrix3d hat(const Vector3d& v) { return Matrix3d{{0, -v.z(), v.y()}, {v.z(), 0, -v.x()}, {-v.y(), v.x(), 0}}; }

// Sophus's SE3d::exp(x).translation() and SE3d::leftJacobian(-x) * (1, ..., 6), at x = twist_of(angle).
struct FromSophus {
  double angle;
  std::array<double, 3> translation;
  std::array<double, 6> step;
};
constexpr FromSophus sophus[] = {
    {0, {1, -2, 0.5}, {8.25, 4, -3.5, 4, 5, 6}},
    {0.40000000000000002,
     {1.0748596575252614, -1.9409155932440634, 0.56826237516169886},
     {7.3338549416701184, 2.8001752139261513, -5.4814232032248134, 5.3276819883640165, 4.8806864107250894,
      4.8762514958741692}},
    {2,
     {1.1031269107178803, -1.7420452185966167, 0.94715828899484689},
     {-0.30097775813622274, -1.2312479836402617, -7.7112806263568139, 6.8883785277527432, 2.5403544013109762,
      -0.8448768825465427}},
    {3.141592652589793,
     {0.90549010672865859, -1.7160678201144575, 1.1308709552853127},
     {-4.617094065971024, -1.481218196136826, -3.8027176706776626, 4.4749644667858188, 0.48979591980298975,
      -3.3370511382512325}},
};

}  // namespace

TEST_CASE("se3::exp and its tangent Jacobian agree with Sophus", "[geometry]") {
  constexpr auto exp = [](auto x) { return pb::se3::exp(x); };
  for (const auto& [angle, translation, step] : sophus) {
    const Isometry3d motion(exp(twist_of(angle)));
    CHECK(close(motion.linear(), Eigen::AngleAxisd(angle, axis).matrix(), 1e-15));
    CHECK(close(motion.translation(), Vector3d(translation.data()), 1e-14));
    CHECK(close(pb::tangent_jacobian(exp)(twist_of(angle)) * Twist(1, 2, 3, 4, 5, 6), Twist(step.data()), 1e-13));
  }
}

TEST_CASE("log undoes exp to second order, from zero to a half turn", "[geometry]") {
  constexpr auto round_trip = [](auto x) { return pb::se3::log(pb::se3::exp(x)); };
  const Twist u = random_vector(6), v = random_vector(6, 2);
  for (const double angle : {0.0, 1e-200, 1e-8, 1e-3, 0.249, 0.251, 0.309, 0.31, 0.499, 0.501, 2.2, M_PI - 1e-12}) {
    for (const Vector3d& about : {axis, Vector3d(-1, 0, 0), Vector3d(0, 0.6, 0.8)}) {
      const Twist x = (Twist() << 1, -2, 0.5, angle * about).finished();
      const auto [here, moved] = pb::jvp(pb::vjp(round_trip))(x, u, v);
      CAPTURE(angle);
      CHECK((close(std::get<0>(here), x, 2e-15) && close(std::get<1>(here), u, 1e-14)));
      CHECK((close(std::get<0>(moved), v, 1e-14) && std::get<1>(moved).norm() < 2e-13));
    }
  }
  CHECK(close(pb::so3::log(Matrix3d(Vector3d(-1, 1, -1).asDiagonal())).cwiseAbs(), Vector3d(0, M_PI, 0), 1e-15));
  const Eigen::Vector3f small(1e-20F, 0, 0);
  CHECK(pb::so3::log(pb::so3::exp(small)) == small);
  const auto turned = pb::jacobian([](auto w, auto p) { return pb::so3::exp(w) * p; });
  CHECK(turned(Eigen::VectorXd::Zero(3).eval(), axis) == -hat(axis));
  CHECK_THROWS_AS(turned(Eigen::VectorXd::Zero(4).eval(), axis), pb::ShapeError);
}

TEST_CASE("Quaternions and isometries have Eigen's operations", "[geometry]") {
  const Quaterniond q(Eigen::AngleAxisd(2.5, axis)), far(-0.5, 0.5, 0.5, -0.5);
  const Isometry3d pose = Eigen::Translation3d(1, 2, 3) * far;
  const Vector3d p(0.5, -1, 2);
  const auto f = [=](auto r, auto t) {
    const auto mixed = (far * r.conjugate()).normalized().slerp(0.25, r * far.inverse()) * r.inverse();
    const auto moved = pose * (r * t).inverse() * t * r;
    return std::tuple{mixed, moved,
                      Vector3d::Ones().asDiagonal().toDenseMatrix() * r.toRotationMatrix() * (t * (r * p)),
                      r.angularDistance(far) + r.dot(far) + r.vec().sum() * r.w() + t.translation().x()};
  };
  const auto [mixed, moved, point, number] = pb::eval(f)(q, pose);
  CHECK(close(mixed.coeffs(), std::get<0>(f(q, pose)).coeffs()));
  CHECK(close(moved.matrix(), (pose * (q * pose).inverse() * pose * q).matrix()));
  CHECK(close(point, q * (pose * (q * p))));
  CHECK(close(number, std::get<3>(f(q, pose))));
  CHECK(close(pb::quaternion(q.matrix()).coeffs(), Quaterniond(q.matrix()).coeffs()));

  CHECK(pb::check_gradient([](auto r, auto t, auto x) { return pb::so3::log(r).dot(t * x); }, q, pose, p));
  const auto [by_turn, by_pose] =
      pb::tangent_jacobian<0, 1>([](auto r, auto t, auto x) { return t * (r * x); })(q, pose, p);
  CHECK(close(by_turn, -pose.linear() * q.matrix() * hat(p)));
  CHECK((close(by_pose.leftCols(3), pose.linear()) && close(by_pose.rightCols(3), -pose.linear() * hat(q * p))));
  CHECK(close(pb::tangent_jacobian([](auto r) { return r.inverse(); })(q), -q.matrix()));
  CHECK(close(pb::retract(q, Vector3d(0.5 * axis)).coeffs(), Quaterniond(Eigen::AngleAxisd(3, axis)).coeffs()));
}
