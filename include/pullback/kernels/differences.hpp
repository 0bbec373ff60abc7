// The slope of a function of one variable at 0, from its values alone, with an error bar.
//
// No one step size suits every function: large ones meet curvature, kinks and the end of the domain, and small ones
// rounding. So the search starts at a likely step and walks both ways until an estimate is sharp. Steps are powers of
// two, so that adding one to an argument is exact.
#pragma once

#include <limits>

namespace pullback::detail::differences {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

constexpr double size(double x) { return x < 0 ? -x : x; }
constexpr double larger(double a, double b) { return a < b ? b : a; }
constexpr bool is_finite(double x) { return x == x && size(x) < infinity; }

struct Sample {
  double value;
  double magnitude;  // of the terms in the value, which sets its rounding error
};

class Line {
 public:
  virtual constexpr Sample at(double step) = 0;

 protected:
  constexpr ~Line() = default;
};

struct Precision {
  double epsilon;
  double tolerance;  // an estimate whose relative error is below this is sharp
  double first_step;
  double least_step;
};

struct Estimate {
  double slope = std::numeric_limits<double>::quiet_NaN();
  double truncation = infinity;
  double rounding = 0;
  double magnitude = 0;
  bool flat = false;  // no value changed

  constexpr double error() const { return 2.5 * truncation + rounding; }
  constexpr bool exists() const { return truncation < infinity; }
  constexpr bool is_sharp(double tolerance) const { return exists() && !flat && error() <= tolerance * size(slope); }
  constexpr bool agrees_with(const Estimate& other) const {
    return !exists() || !other.exists() || size(slope - other.slope) <= 4 * (error() + other.error());
  }
};

// Arithmetic that overflows or makes a NaN is no constant expression, so such values are kept out of it.
constexpr Estimate central(Line& line, double step, const Precision& precision) {
  const Sample up = line.at(step);
  const Sample down = line.at(-step);
  if (!is_finite(up.magnitude) || !is_finite(down.magnitude)) return {};
  const double change = up.value / 2 - down.value / 2;
  const double magnitude = larger(up.magnitude, down.magnitude);
  if (size(change) > 1e306 * step || precision.epsilon * magnitude > 1e306 * step) return {};
  return {change / step, 0, precision.epsilon * magnitude / step, magnitude, change == 0};
}

// How much the slope changes over a unit step. At a minimum, an argument's last bit moves the slope by that times
// epsilon.
constexpr double curvature(Line& line) {
  constexpr double step = 0x1p-6;
  const Sample samples[] = {line.at(step), line.at(-step), line.at(0)};
  for (const Sample& sample : samples)
    if (!is_finite(sample.magnitude) || sample.magnitude > 1e300) return 0;
  return size(samples[0].value + samples[1].value - 2 * samples[2].value) / (step * step);
}

// Richardson's extrapolation of three central differences, which is exact to sixth order.
constexpr Estimate extrapolated(Line& line, double step, const Precision& precision) {
  Estimate d[3];
  for (int k = 0; k < 3; ++k) {
    d[k] = central(line, step * (1 << k), precision);
    if (!d[k].exists()) return {};
  }
  const double fine = d[0].slope + (d[0].slope - d[1].slope) / 3;
  const double coarse = d[1].slope + (d[1].slope - d[2].slope) / 3;
  return {fine + (fine - coarse) / 15, size(fine - coarse), d[0].rounding, d[2].magnitude,
          d[0].flat && d[1].flat && d[2].flat};
}

// If a slope is expected, values that do not change may only be too coarse to show it, and count as a last resort.
constexpr Estimate best_estimate(Line& line, const Precision& precision, bool expects_slope) {
  constexpr double stride = 8;
  constexpr double last_step = 1.0 / 8;
  const auto informs = [&](const Estimate& e) { return e.exists() && !(e.flat && expects_slope); };
  const Estimate first = extrapolated(line, precision.first_step, precision);
  Estimate best = first;
  Estimate next = first;
  for (double step = precision.first_step / stride; step >= precision.least_step; step /= stride) {
    if (best.is_sharp(precision.tolerance) || next.truncation <= next.rounding) break;
    next = extrapolated(line, step, precision);
    // Where they disagree, the larger step has passed over something.
    if (informs(next) &&
        (next.error() < best.error() || (!next.agrees_with(best) && 10 * next.error() < size(next.slope))))
      best = next;
  }
  for (double step = precision.first_step * stride; step <= last_step && first.exists(); step *= stride) {
    if (best.is_sharp(precision.tolerance)) break;
    next = extrapolated(line, step, precision);
    if (!next.exists()) break;
    if (!informs(best) || (informs(next) && next.error() < best.error() && next.agrees_with(best))) best = next;
  }
  return best;
}

}  // namespace pullback::detail::differences
