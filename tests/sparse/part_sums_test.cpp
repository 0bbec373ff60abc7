// Sums over the parts of a partition, which need not form the parts.
#include "pullback/pullback.hpp"
#include "support/close.hpp"

namespace pb = pullback;
using Eigen::ArrayXd, Eigen::ArrayXi;

namespace {

template <class Data = ArrayXd>
bool forms_parts(const auto& f) {
  return pb::show(f, Data(), ArrayXi()).find("partition_plan") != std::string::npos;
}

}  // namespace

TEST_CASE("a sum over one part ignores the rows of the others") {
  const auto f = pb::value_and_grad([](auto x, auto ids) {
    const auto parts = pb::dynamic_partition(x, ids, 4);
    return parts[0].square().sum() + (parts[2] * 3).sum() + parts[3].square().sum();
  });
  const double infinity = std::numeric_limits<double>::infinity();
  const auto [value, dx] = f(ArrayXd{{2, std::nan(""), 5, infinity, -1}}, ArrayXi{{0, 1, 2, 1, 0}});
  CHECK(value == 4 + 15 + 1);
  CHECK(close(dx, ArrayXd{{4, 0, 3, 0, -2}}));
  CHECK_FALSE(forms_parts(f));
  CHECK_THROWS_AS(f(ArrayXd{{1, 2}}, ArrayXi{{0, 4}}), pb::IndexError);
}

TEST_CASE("parts are formed where each would otherwise work on all rows") {
  const auto each_part = [](auto term) {
    return [term](auto x, auto ids) {
      const auto parts = pb::dynamic_partition(x, ids, 100);
      return pb::fold(parts.size(), [&](auto total, auto p) { return total + term(parts[p], p); }, 0.0);
    };
  };
  CHECK_FALSE(forms_parts(each_part([](auto part, auto p) { return p * part.square().sum(); })));
  CHECK(forms_parts(each_part([](auto part, auto p) { return (part - p).square().sum(); })));
  CHECK(forms_parts(each_part([](auto part, auto) { return exp(part).sum(); })));
  CHECK(forms_parts(each_part(
      [](auto part, auto p) { return pb::cond(p > 0, [&] { return part.square().sum(); }, [] { return 0.0; }); })));
}

// Their squares are a row of the sums of all parts, which has gaps where those are stored by column.
TEST_CASE("the norms of a part's columns neither overflow nor underflow") {
  const auto norms = pb::eval([](auto x, auto ids) { return pb::dynamic_partition(x, ids, 2)[1].colwise().norm(); });
  const Eigen::MatrixXd x{{3, 3e-200, 3e200}, {1, 1, 1}, {4, 4e-200, 4e200}, {1, 1, 1}};
  const Eigen::RowVectorXd y = norms(x, ArrayXi{{1, 0, 1, 0}});
  CHECK(close(y(0), 5.0));
  CHECK(close(y(1) * 1e200, 5.0));
  CHECK(close(y(2) / 1e200, 5.0));
}

TEST_CASE("only few parts, or short rows, get a table of sums") {
  const auto f = [](auto x, auto ids) { return pb::dynamic_partition(x, ids, 100'000)[7].square().sum(); };
  const Eigen::MatrixXd x = Eigen::MatrixXd::Constant(2, 1000, 3);
  pb::Workspace work;
  double value = 0;
  pb::eval(f).into(work, value)(x, ArrayXi{{7, 8}});
  CHECK(value == 9000);
  CHECK(work.bytes() < 2'000'000);
  CHECK_FALSE(forms_parts<Eigen::MatrixX3d>(f));
  CHECK_FALSE(forms_parts<Eigen::MatrixXd>(
      [](auto v, auto ids) { return pb::dynamic_partition(v, ids, 2)[1].square().sum(); }));
}
