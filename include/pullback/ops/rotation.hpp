// Rotations and rigid motions as arithmetic on scalars, so that they unroll, vectorise inside `map`, and have every
// derivative. Each formula is written in the squared angle, which is smooth at the identity where the angle is not, and
// a series stands in for it near there.
#pragma once

#include "pullback/ops/piecewise.hpp"
#include "pullback/ops/product.hpp"
#include "pullback/ops/trigonometric.hpp"

namespace pullback::detail::rotation {

template <Handle V>
struct Vector {
  V x, y, z;

  // Elements `first`, `first + step` and `first + 2 step` of a.
  static constexpr Vector in(V a, int first = 0, int step = 1) {
    return {element(a, first), element(a, first + step), element(a, first + 2 * step)};
  }
  constexpr Values elements() const { return {x, y, z}; }
  constexpr Vector operator+(const Vector& b) const { return {x + b.x, y + b.y, z + b.z}; }
  constexpr Vector operator-(const Vector& b) const { return {x - b.x, y - b.y, z - b.z}; }
  constexpr Vector operator*(const auto& s) const { return {x * s, y * s, z * s}; }
  constexpr V dot(const Vector& b) const { return x * b.x + y * b.y + z * b.z; }
  constexpr Vector cross(const Vector& b) const { return {y * b.z - z * b.y, z * b.x - x * b.z, x * b.y - y * b.x}; }
};

// By rows.
template <Handle V>
struct Matrix {
  Vector<V> row[3];

  // The top left corner of a.
  static constexpr Matrix in(V a) {
    const int width = int(a.extent(1).attribute());
    return {{Vector<V>::in(a), Vector<V>::in(a, width), Vector<V>::in(a, 2 * width)}};
  }
  constexpr Values elements() const {
    Values all;
    for (const Vector<V>& one : row) all.append(one.elements());
    return all;
  }
  constexpr Matrix transposed() const {
    return {{{row[0].x, row[1].x, row[2].x}, {row[0].y, row[1].y, row[2].y}, {row[0].z, row[1].z, row[2].z}}};
  }
  constexpr Vector<V> operator*(const Vector<V>& v) const { return {row[0].dot(v), row[1].dot(v), row[2].dot(v)}; }
  constexpr Matrix operator*(const Matrix& b) const {
    const Matrix columns = b.transposed();
    return {{columns * row[0], columns * row[1], columns * row[2]}};
  }
  // The axis of its difference from its transpose.
  constexpr Vector<V> twist() const { return {row[2].y - row[1].z, row[0].z - row[2].x, row[1].x - row[0].y}; }
};

// `closed`, or below `limit` the polynomial in z with these coefficients, the highest first.
template <Handle V>
constexpr V with_series(V z, V closed, double limit, const List<double>& coefficients) {
  V series = constant(z, coefficients[0]);
  for (int k = 1; k < coefficients.size(); ++k) series = series * z + coefficients[k];
  return where(V(less(z, limit)), series, closed);
}

// The same with the sum of (-z)^j / (2j + k)!, which for k = 0 and 1 is cos(x) and sin(x) / x at z = x^2.
template <Handle V>
constexpr V with_circular_series(V z, V closed, int k) {
  List<double> coefficients(7);
  double term = k == 3 ? 1.0 / 6 : 1;
  for (int j = 0; j < 7; ++j) coefficients[6 - j] = term, term /= -(2 * j + k + 1) * (2 * j + k + 2);
  return with_series(z, closed, 0.0625, coefficients);
}

// sin(x) / x at half the angle whose square is z.
template <Handle V>
constexpr V half_sinc(V z) {
  const V half = sqrt(z * 0.25);
  return with_circular_series(V(z * 0.25), V(sin(half)) / half, 1);
}

// The formulas take it to have length 1, as Eigen's do, unless they say otherwise.
template <Handle V>
struct Quaternion {
  Vector<V> v;
  V w;

  static constexpr Quaternion in(V coefficients) { return {Vector<V>::in(coefficients), element(coefficients, 3)}; }

  static constexpr Quaternion exp(const Vector<V>& turn) {
    const V z = turn.dot(turn);
    return {turn * (half_sinc(z) * 0.5), with_circular_series(V(z * 0.25), V(cos(V(sqrt(z * 0.25)))), 0)};
  }

  // A multiple of r's quaternion q: that column of 4 q q^T which has the largest diagonal entry (Shepperd, 1978).
  static constexpr Quaternion along(const Matrix<V>& r) {
    const V trace = r.row[0].x + r.row[1].y + r.row[2].z;
    const Vector<V> twist = r.twist();
    const V xy = r.row[0].y + r.row[1].x;
    const V xz = r.row[0].z + r.row[2].x;
    const V yz = r.row[1].z + r.row[2].y;
    const Vector<V> squares = Vector<V>{r.row[0].x, r.row[1].y, r.row[2].z} * 2;
    const V offset = 1 - trace;
    const Quaternion columns[] = {{{squares.x + offset, xy, xz}, twist.x},
                                  {{xy, squares.y + offset, yz}, twist.y},
                                  {{xz, yz, squares.z + offset}, twist.z}};
    const V diagonal[] = {columns[0].v.x, columns[1].v.y, columns[2].v.z};
    Quaternion q{twist, 1 + trace};
    V best = where(V(greater(trace, 0)), 4, q.w);  // As in Eigen, so that the signs agree.
    for (int k = 0; k < 3; ++k) {
      const V wins = greater(diagonal[k], best);
      const Quaternion& c = columns[k];
      q = {{where(wins, c.v.x, q.v.x), where(wins, c.v.y, q.v.y), where(wins, c.v.z, q.v.z)}, where(wins, c.w, q.w)};
      best = where(wins, diagonal[k], best);
    }
    return q;
  }

  constexpr Values elements() const { return {v.x, v.y, v.z, w}; }
  constexpr V squared_norm() const { return v.dot(v) + w * w; }
  constexpr Quaternion scaled(V s) const { return {v * s, w * s}; }
  constexpr Quaternion normalized() const { return scaled(rsqrt(squared_norm())); }
  constexpr Quaternion conjugate() const { return {{-v.x, -v.y, -v.z}, w}; }
  constexpr Quaternion inverse() const { return conjugate().scaled(1 / squared_norm()); }
  constexpr Quaternion operator*(const Quaternion& b) const {
    return {b.v * w + v * b.w + v.cross(b.v), w * b.w - v.dot(b.v)};
  }
  constexpr Vector<V> operator*(const Vector<V>& p) const {
    const Vector<V> twice = v.cross(p) * 2;
    return p + twice * w + v.cross(twice);
  }
  constexpr Matrix<V> matrix() const {
    const Vector<V> t = v * 2;
    return {{{1 - (t.y * v.y + t.z * v.z), t.y * v.x - t.z * w, t.z * v.x + t.y * w},
             {t.y * v.x + t.z * w, 1 - (t.x * v.x + t.z * v.z), t.z * v.y - t.x * w},
             {t.z * v.x - t.y * w, t.z * v.y + t.x * w, 1 - (t.x * v.x + t.y * v.y)}}};
  }

  // For any length. The tangent of a quarter of the angle is at most 1, so nothing is singular at a half turn.
  constexpr Vector<V> log() const {
    const V length = sqrt(squared_norm());
    const Vector<V> quarter = v * V(1 / (w + V(where(V(less(w, 0)), -length, length))));
    const V z = quarter.dot(quarter);
    const V tangent = sqrt(z);
    List<double> coefficients(9);
    for (int j = 0; j < 9; ++j) coefficients[8 - j] = (j % 2 == 0 ? 1.0 : -1.0) / (2 * j + 1);
    return quarter * (with_series(z, V(atan(tangent)) / tangent, 0.006, coefficients) * 4);
  }
  constexpr Quaternion slerp(V t, const Quaternion& b) const { return *this * exp((conjugate() * b).log() * t); }
};

// p -> r p + t
template <Handle V>
struct Motion {
  Matrix<V> r;
  Vector<V> t;

  static constexpr Motion in(V a) { return {Matrix<V>::in(a), Vector<V>::in(a, 3, 4)}; }

  static constexpr Motion exp(const Vector<V>& shift, const Vector<V>& turn) {
    const auto q = Quaternion<V>::exp(turn);
    const V z = turn.dot(turn);
    const V sinc = half_sinc(z);
    const V third = with_circular_series(z, (1 - sinc * q.w) / z, 3);
    return {q.matrix(), shift + q.v.cross(shift) * sinc + turn.cross(turn.cross(shift)) * third};
  }

  constexpr Values elements() const {
    const V zero = constant(t.x, 0);
    Values all;
    for (int i = 0; i < 3; ++i) all.append(r.row[i].elements()), all.push(t.elements()[i]);
    all.append({zero, zero, zero, constant(zero, 1)});
    return all;
  }
  constexpr Motion inverse() const { return {r.transposed(), r.transposed() * t * -1}; }
  constexpr Vector<V> operator*(const Vector<V>& p) const { return r * p + t; }
  constexpr Motion operator*(const Motion& b) const { return {r * b.r, *this * b.t}; }
  constexpr Motion after(const Matrix<V>& turn) const { return {r * turn, t}; }
  constexpr Motion before(const Matrix<V>& turn) const { return {turn * r, turn * t}; }

  // The shift, and then the turn.
  constexpr Values log() const {
    const auto q = Quaternion<V>::along(r);
    const Vector<V> turn = q.log();
    const V z = turn.dot(turn);
    // (1 - (angle / 2) cot(angle / 2)) / angle^2, whose series has Bernoulli's numbers.
    List<double> coefficients(7);
    double factorial = 1;
    for (int j = 0; j < 7; ++j)
      factorial *= (2 * j + 1) * (2 * j + 2), coefficients[6 - j] = math::abs(math::constant::bernoulli[j]) / factorial;
    const V factor = with_series(z, 1 / z - q.w / (q.v.dot(turn) * 2), 0.25, coefficients);
    const Vector<V> across = turn.cross(t);
    Values all = (t - across * 0.5 + turn.cross(across) * factor).elements();
    all.append(turn.elements());
    return all;
  }
};

}  // namespace pullback::detail::rotation
