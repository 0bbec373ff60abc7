// Counts the factorisations among the steps that a program runs.
#include <string_view>

#include "linalg/derivatives.hpp"

namespace {

template <class F, class... A>
int count_steps(std::string_view name, const F& f, const A&... /*arguments*/) {
  using namespace pb::detail;
  pb::Workspace work;
  Memory memory(work);
  int count = 0;
  with_program<SignatureOf<A...>>(f, memory.arena(), [&]<class Lowered, class Results>(const Recorder*, const int*) {
    const Program program = Lowered::lowered.view();
    const List<Placement> places = eliminate_dead_code(program);
    for (int id = 1; id < places.size(); ++id) count += int(places[id].live && program.steps[id].op->name == name);
  });
  return count;
}

const Eigen::MatrixXd a;
const Eigen::VectorXd b;

constexpr auto third_order = [](auto f) {
  return pb::grad([](auto m, auto v) { return pb::hvp(decltype(f){})(m, v, m).sum(); });
};

}  // namespace

TEST_CASE("Solves, determinants and their derivatives share one LU factorisation", "[linalg]") {
  const auto solves = [](auto m, auto v) { return pb::solve(m, v).dot(m.transpose().lu().solve(v)); };
  CHECK(count_steps("lu", third_order(solves), a, b) == 1);
  CHECK(count_steps("inverse", third_order(solves), a, b) == 0);
  CHECK(count_steps("solve", pb::grad<0, 1>(solves), a, b) == 4);

  const auto all = [](auto m, auto v) {
    return m.determinant() * std::get<1>(pb::slogdet(m)) + pb::solve(m, v, true).sum() + m.inverse().sum();
  };
  CHECK(count_steps("lu", pb::value_and_grad(all), a, b) == 1);
  CHECK(count_steps("lu", [](auto m) { return pb::det(m) + pb::det(2 * m); }, a) == 2);
}

TEST_CASE("The uses of llt share one factor, also in a function with state", "[linalg]") {
  const auto likelihood = [jitter = 1.5](auto m, auto v) {
    const auto llt = (jitter * m).llt();
    return v.dot(llt.solve(v)) + llt.matrixL().diagonal().array().log().sum() + llt.matrixU().solve(v).sum();
  };
  CHECK(count_steps("cholesky", pb::value_and_grad<0, 1>(likelihood), a, b) == 1);
}
