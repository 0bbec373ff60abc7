// Compares a gradient with finite differences. It sees arguments as one flat list of real numbers, and no types.
#pragma once

#include <bit>
#include <utility>

#include "pullback/support/list.hpp"
#include "pullback/transforms/report.hpp"

namespace pullback {

struct CheckOptions {
  double tolerance = 0;    // relative; by default 1e-7, or 1e-4 if an argument or a result is `float`
  std::uint64_t seed = 0;  // of the random directions and cotangents
};

namespace detail {

// Of either sign and between 1 and 2 in size. It has few digits, so that a step along it is exact.
constexpr double random_weight(std::uint64_t seed, Index k) {
  std::uint64_t bits = (seed * 0xd1342543de82ef95 + std::uint64_t(k) + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return (1 + double(bits >> 58 & 31) / 32) * ((bits >> 63) != 0 ? -1 : 1);
}

// One number or dense array among the arguments.
struct Stretch {
  int argument;
  int part;
  int first;
  int count;
  int width;  // real numbers in each element
  int rank;
  Index extent[max_rank];
  Index stride[max_rank];
};

// A subclass fills the lists and gives `value_at`.
class Comparison : differences::Line {
 public:
  constexpr GradientReport run(const CheckOptions& options, bool single_precision) {
    seed_ = options.seed;
    precision_ = single_precision ? differences::Precision{0x1p-23, 1e-4, 0x1p-9, 0x1p-22}
                                  : differences::Precision{0x1p-52, 1e-7, 0x1p-18, 0x1p-51};
    if (options.tolerance > 0) precision_.tolerance = options.tolerance;
    moved_ = point;
    direction_ = List<double>(point.size());
    resting_ = List<bool>(point.size());
    for (int i = 0; i < point.size(); ++i) {
      if (!differences::is_finite(gradient[i])) continue;
      steepest_ = differences::larger(steepest_, differences::size(gradient[i] * unit_of(point[i], false)));
      largest_slope_ = differences::larger(largest_slope_, differences::size(gradient[i]));
    }
    // A compiler allows a constant expression only so many operations.
    bool frugal = std::is_constant_evaluated();  // NOLINT(misc-const-correctness): const would make it true.
    Finding worst;
    for (const Stretch& x : stretches) {
      const bool singly = x.count == 1 || (frugal ? point.size() <= 4 : x.count <= 64);
      for (int k = 0; k < (singly ? x.count : frugal ? 1 : 4) && x.count > 0; ++k) {
        const Finding one = singly ? compare(x, x.first + k, 1) : in_groups(x);
        if (one.badness > worst.badness) worst = one;
        ++seed_;
      }
    }
    return report_of(worst);
  }

 protected:
  List<Stretch> stretches;
  List<double> point;
  List<double> gradient;

  constexpr ~Comparison() = default;
  virtual constexpr differences::Sample value_at(const double* numbers) = 0;

 private:
  struct Finding {
    const Stretch* stretch = nullptr;
    int first = 0;
    int count = 0;
    double derived = 0;
    differences::Estimate numeric;
    double allowed = 0;
    double badness = -1;  // over 1 fails
    bool resolved = true;
    bool coarse = false;
  };

  // The power of two that steps in x are measured in: x's own size, or at least 1 if `coarse`.
  static constexpr double unit_of(double x, bool coarse) {
    const double power = std::bit_cast<double>(std::bit_cast<std::uint64_t>(x) & 0x7ff0000000000000);
    return power == 0 || power == differences::infinity || (coarse && power < 1) ? 1 : power;
  }

  constexpr differences::Sample at(double step) override {
    for (int i = first_; i < last_; ++i)
      if (differences::is_finite(point[i])) moved_[i] = point[i] + step * direction_[i];
    const differences::Sample sample = value_at(moved_.begin());
    for (int i = first_; i < last_; ++i) moved_[i] = point[i];
    return sample;
  }

  constexpr Finding along(const Stretch& x, int first, int count, bool coarse) {
    using namespace differences;
    first_ = first, last_ = first + count;
    Finding found{&x, first, count, 0, {}, 0, infinity, true, coarse};
    Precision precision = precision_;
    double longest = 0;
    for (int i = first_; i < last_; ++i) {
      const bool rests = count > 1 && resting_[i];
      direction_[i] = rests ? 0 : unit_of(point[i], coarse) * (count == 1 ? 1 : random_weight(seed_, i));
      longest = larger(longest, size(direction_[i]));
      if (rests || !is_finite(found.derived)) continue;
      found.derived = is_finite(gradient[i]) ? found.derived + gradient[i] * direction_[i] : gradient[i];
    }
    if (count == 1 && point[first] == 0) precision.least_step *= precision.least_step;

    // Most comparisons end here, after two values.
    Estimate& numeric = found.numeric = central(*this, precision.first_step, precision);
    const bool settled = is_finite(found.derived) && numeric.exists() &&
                         (found.derived == 0 ? numeric.flat && central(*this, 0x1p-4, precision).flat
                                             : size(found.derived - numeric.slope) + numeric.rounding <=
                                                   precision.tolerance * size(numeric.slope));
    if (!settled) numeric = best_estimate(*this, precision, found.derived != 0);
    if (numeric.exists() && is_finite(found.derived)) {
      // Differences that do not converge, as at a jump, excuse nothing. The last term is the rule's own rounding.
      const double cap = 1e-3 * larger(larger(1, numeric.magnitude), size(found.derived));
      found.allowed = precision.tolerance * size(numeric.slope) + 4 * (numeric.error() < cap ? numeric.error() : cap) +
                      16 * precision.epsilon * (numeric.magnitude + steepest_);
      const double gap = size(found.derived - numeric.slope);
      if (gap > found.allowed) found.allowed += 64 * precision.epsilon * curvature(*this);
      found.badness = gap == 0 ? 0 : gap * 1e-30 < found.allowed ? gap / found.allowed : 1e30;
      if (found.badness <= 1 && !is_resolved(found, longest)) found.badness = 1, found.resolved = false;
    }
    if (count == 1) {
      const double unit = direction_[first];
      found.derived = gradient[first], found.allowed /= unit;
      if (numeric.exists()) numeric.slope /= unit, numeric.truncation /= unit, numeric.rounding /= unit;
    }
    return found;
  }

  // Whether a wrong slope would have shown: the allowed gap is small beside the slope, beside how much the slope
  // changes nearby, as at a minimum, or beside the rest of the gradient.
  constexpr bool is_resolved(const Finding& found, double unit) {
    using namespace differences;
    constexpr double fraction = 0.1;
    if (found.allowed <= fraction * (found.derived == 0 ? unit : size(found.derived))) return true;
    const double others = 16 * precision_.tolerance * steepest_;
    if (found.allowed <= others && found.allowed / unit <= 16 * precision_.tolerance * largest_slope_) return true;
    return found.allowed <= fraction * (curvature(*this) - 0x1p15 * precision_.epsilon * found.numeric.magnitude);
  }

  // A direction says nothing of the numbers whose share is below its allowed gap, so those get one of their own.
  constexpr Finding in_groups(const Stretch& x) {
    Finding worst;
    for (int i = x.first; i < x.first + x.count; ++i) resting_[i] = false;
    for (int moving = x.count, before = 0; moving > 0 && moving != before && worst.badness <= 1;) {
      const Finding group = compare(x, x.first, x.count);
      const Finding one = narrowed(group);
      if (one.badness > worst.badness) worst = one;
      before = std::exchange(moving, 0);
      for (int i = x.first; i < x.first + x.count && one.badness <= 1; ++i) {
        const double share = differences::size(gradient[i] * unit_of(point[i], group.coarse));
        resting_[i] = resting_[i] || share > 16 * group.allowed;
        moving += int(!resting_[i]);
      }
    }
    return worst;
  }

  // Steps in proportion to a tiny number may be lost in the function's value, and then larger ones say more.
  constexpr Finding compare(const Stretch& x, int first, int count) {
    const Finding fine = along(x, first, count, false);
    bool tiny = false;
    for (int i = first; i < first + count; ++i)
      tiny = tiny || ((count == 1 || !resting_[i]) && unit_of(point[i], false) < 0x1p-6);
    if (!tiny || !fine.numeric.exists() || (fine.resolved && fine.numeric.is_sharp(precision_.tolerance))) return fine;
    const Finding coarse = along(x, first, count, true);
    if (!fine.resolved && coarse.resolved && coarse.badness <= 1) return coarse;
    const bool fits = count == 1 ? coarse.numeric.agrees_with(fine.numeric)
                                 : !fine.resolved || (fine.numeric.flat && fine.derived != 0);
    return coarse.numeric.is_sharp(precision_.tolerance) && (fits || coarse.badness <= 1) ? coarse : fine;
  }

  // Halves a direction that fails until one number is left, or neither half fails alone.
  constexpr Finding narrowed(Finding found) {
    while (found.badness > 1 && found.count > 1) {
      const int half = found.count / 2;
      const Finding low = compare(*found.stretch, found.first, half);
      const Finding high = compare(*found.stretch, found.first + half, found.count - half);
      if (low.badness <= 1 && high.badness <= 1) break;
      found = low.badness >= high.badness ? low : high;
    }
    return found;
  }

  static constexpr GradientReport report_of(const Finding& found) {
    GradientReport report;
    if (found.badness < 0) return report;
    const Stretch& x = *found.stretch;
    report.passed = found.badness <= 1 && found.resolved, report.resolved = found.resolved;
    report.argument = x.argument, report.part = x.part, report.rank = x.rank, report.count = found.count;
    report.imaginary = found.count == 1 && (found.first - x.first) % x.width == 1;
    for (int axis = 0; axis < x.rank; ++axis)
      report.position[axis] =
          x.extent[axis] == 1 ? 0 : (found.first - x.first) / x.width / x.stride[axis] % x.extent[axis];
    report.derived = found.derived, report.numeric = found.numeric.slope, report.allowed = found.allowed;
    return report;
  }

  differences::Precision precision_{};
  std::uint64_t seed_ = 0;
  double steepest_ = 0;  // over one unit
  double largest_slope_ = 0;
  List<bool> resting_;  // left out of the direction
  List<double> moved_;
  List<double> direction_;
  int first_ = 0;
  int last_ = 0;
};

}  // namespace detail
}  // namespace pullback
