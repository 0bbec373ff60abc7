// Shared: the comparisons of support/rules.hpp, which all files of this folder use.
#include "support/rules.hpp"

namespace rules {

MatrixXd weighted_sum(const Leaves& terms) {
  MatrixXd total = terms.back();
  for (auto term = terms.rbegin() + 1; term != terms.rend(); ++term) {
    REQUIRE(term->size() == total.size());
    for (Index i = 0; i < total.size(); ++i) total.data()[i] = term->data()[i] + 0.875 * total.data()[i];
  }
  return total;
}

void check_close(const char* what, const Leaves& got, const Leaves& want, double tolerance, bool oriented) {
  REQUIRE(got.size() == want.size());
  for (std::size_t k = 0; k < got.size(); ++k) {
    const MatrixXd& a = got[k];
    const MatrixXd& b = want[k];
    INFO(what << ", result " << k << " of shape " << a.rows() << " x " << a.cols());
    const bool is_vector = !oriented && a.cols() == 1 && b.rows() == 1;
    REQUIRE(((a.rows() == b.rows() && a.cols() == b.cols()) || (is_vector && a.size() == b.size())));
    double scale = 1;
    for (Index i = 0; i < b.size(); ++i)
      if (std::isfinite(b.data()[i])) scale = std::max(scale, std::abs(b.data()[i]));
    for (Index i = 0; i < b.size(); ++i) {
      const double x = a.data()[i];
      const double y = b.data()[i];
      if (x == y || (std::isnan(x) && std::isnan(y)) || std::abs(x - y) <= tolerance * scale) continue;
      FAIL_CHECK("element " << i << " is " << x << ", where " << y << " is expected");
      break;
    }
  }
}

void check_duality(const Leaves& a, const Leaves& b, const Leaves& c, const Leaves& d) {
  double gap = 0;
  double scale = 0;
  const auto add = [&](const Leaves& left, const Leaves& right, double sign) {
    REQUIRE(left.size() == right.size());
    for (std::size_t k = 0; k < left.size(); ++k) {
      REQUIRE(left[k].size() == right[k].size());
      for (Index i = 0; i < left[k].size(); ++i) {
        const double term = left[k].data()[i] * right[k].data()[i];

        gap += sign * term, scale += std::abs(term);
      }
    }
  };
  add(a, b, 1), add(c, d, -1);
  CHECK((std::isfinite(scale) && std::abs(gap) <= 1e-12 * scale));
}

}  // namespace rules
