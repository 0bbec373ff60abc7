// What a gradient check finds, and its wording, which is the same at run time and in a compile error.
#pragma once

#include <iosfwd>
#include <string>

#include "pullback/kernels/differences.hpp"
#include "pullback/operands/tensor.hpp"

namespace pullback {

struct GradientReport {
  bool passed = true;
  bool resolved = true;  // If not, the rounding of the function hides the slope, which then does not pass.
  int order = 1;
  // The worst comparison, which is in one number if `count` is 1, and otherwise along a direction in `count` of them.
  int argument = -1;
  int part = -1;  // among the numbers and arrays of a tuple or struct
  int rank = 0;
  std::ptrdiff_t position[detail::max_rank]{};
  std::ptrdiff_t count = 0;
  bool imaginary = false;
  double derived = 0;
  double numeric = 0;
  double allowed = 0;  // the largest gap between the two that would pass

  constexpr operator bool() const { return passed; }  // NOLINT(google-explicit-constructor): it is a verdict first.
  std::string text() const;

  template <class Traits>
  friend auto& operator<<(std::basic_ostream<char, Traits>& stream, const GradientReport& report) {
    return stream << report.text();
  }
};

namespace detail {

template <std::size_t N = 400>
struct Sentence {
  char text[N]{};
};

class Wording {
 public:
  Sentence<> sentence;
  int cuts[6]{};  // where its clauses end

  constexpr explicit Wording(const GradientReport& report) {
    put(report.order == 1 ? "the gradient " : "the second derivative ");
    if (report.argument < 0) {
      put(report.passed ? "has no elements to check" : "cannot be checked where the value is not finite");
      cuts[1] = size_;
      return;
    }
    put(report.passed     ? "passes; it is worst "
        : report.resolved ? "is wrong "
                          : "is lost in rounding "),
        cuts[1] = size_;
    put("in argument "), whole(report.argument);
    if (report.part >= 0) put(", part "), whole(report.part);
    cuts[2] = size_;
    if (report.count > 1) put(", along a random direction");
    for (int axis = 0; axis < report.rank && report.count == 1; ++axis)
      put(axis == 0 ? " at (" : ", "), whole(report.position[axis]), put(axis + 1 == report.rank ? ")" : "");
    if (report.imaginary) put(", imaginary part");
    cuts[3] = size_, put(": derived "), real(report.derived, 10);
    cuts[4] = size_, put(", numeric "), real(report.numeric, 10), cuts[5] = size_;
    put(", allowed gap "), real(report.allowed, 2);
    if (!report.resolved) put("; drop the large terms that hide it, or check at another point");
  }

 private:
  constexpr void put(const char* words) {
    while (*words != 0) sentence.text[size_++] = *words++;
  }
  constexpr void whole(Index n) {
    if (n >= 10) whole(n / 10);
    sentence.text[size_++] = char('0' + n % 10);
  }
  // As printf's %g.
  constexpr void real(double x, int digits) {
    if (x != x) return put("nan");
    if (x < 0) put("-"), x = -x;
    if (x == 0 || x == differences::infinity) return put(x == 0 ? "0" : "inf");
    int exponent = 0;
    for (; x >= 10; x /= 10) ++exponent;
    for (; x < 1; x *= 10) --exponent;
    Index unit = 1;
    for (int k = 1; k < digits; ++k) unit *= 10;
    Index rest = (Index(2 * x * double(unit)) + 1) / 2;
    if (rest >= 10 * unit) rest /= 10, ++exponent;
    const bool plain = exponent >= -4 && exponent < digits;
    const int point = plain ? exponent : 0;
    for (int k = point; k < 0; ++k) put(k == point ? "0." : "0");
    for (int k = 0; rest != 0 || k <= point; ++k, rest %= unit, unit = unit > 1 ? unit / 10 : 1)
      put(k == point + 1 && k > 0 ? "." : ""), whole(rest / unit);
    if (!plain) put(exponent < 0 ? "e-" : "e"), whole(exponent < 0 ? -exponent : exponent);
  }

  int size_ = 0;
};

template <GradientReport report, int k>
constexpr auto clause() {
  constexpr Wording all(report);
  Sentence<std::size_t(all.cuts[k + 1] > all.cuts[k] ? all.cuts[k + 1] - all.cuts[k] : 0) + 1> some;
  for (int i = all.cuts[k]; i < all.cuts[k + 1]; ++i) some.text[i - all.cuts[k]] = all.sentence.text[i];
  return some;
}

// The compiler prints the sentence as part of this function's name: in clauses, since Clang cuts long strings short.
template <auto... clauses>
void report_failure() {
  static_assert(sizeof...(clauses) == 0, "pullback: a derivative differs from finite differences; correct the rule.");
}

template <GradientReport report>
constexpr bool verify() {
  if constexpr (!report.passed)
    (void)&report_failure<clause<report, 0>(), clause<report, 1>(), clause<report, 2>(), clause<report, 3>(),
                          clause<report, 4>()>;
  return true;
}

}  // namespace detail

inline std::string GradientReport::text() const { return detail::Wording(*this).sentence.text; }

// `static_assert(pb::verified<pb::check_gradient(f, x)>)` fails with the position and both numbers in view.
template <GradientReport report>
inline constexpr bool verified = detail::verify<report>();

}  // namespace pullback
