// Prints the functions that kernels_test.cpp calls.
#include <iostream>

#include "generate/cases.hpp"
#include "pullback/generate.hpp"

namespace pb = pullback;
using Eigen::VectorXd;
using S = pb::Symbol<double>;
using Symbols = cases::Vector<S>;
using Function = std::function<Symbols(const Symbols&)>;

namespace {

// A `cases::Kernel`.
std::string to_second_order(const std::string& name, const Function& f, const auto& example) {
  const auto digest = [&](const Symbols& x) { return cases::digest(f(x)); };
  const auto all = [&](const Symbols& x) { return std::tuple{f(x), pb::jacobian(f)(x), pb::hessian(digest)(x)}; };
  std::cout << pb::generate(name, all, example);
  return name + "<double>, ";
}

void print_cases() {
  std::string table;
  for (int seed = 0; seed < cases::random_programs; ++seed)
    table += to_second_order(
        "random" + std::to_string(seed), [&](const Symbols& x) { return cases::random_program(seed, x); },
        VectorXd(VectorXd::Zero(3)));
  std::cout << "inline constexpr cases::Kernel random_kernels[] = {" << std::exchange(table, "") << "};\n";

  for (int k = 0; k < int(cases::Algorithm::count); ++k) {
    const auto algorithm = cases::Algorithm(k);
    const VectorXd general = cases::general_point();
    table += to_second_order(
        "algorithm" + std::to_string(k), [&](const Symbols& x) { return cases::run(algorithm, x); },
        pb::paths_of(general).and_of(cases::special_point(algorithm)));
  }
  std::cout << "inline constexpr cases::Kernel algorithm_kernels[] = {" << table << "};\n";
  to_second_order("chain", cases::chain<S>, VectorXd(VectorXd::Zero(2)));
}

}  // namespace

int main() {
  print_cases();
  const Eigen::Vector2d pair(1, 2);

  const auto wave = [](const auto& x) { return sin(2 * x); };
  std::cout << pb::generate("third_slope", pb::grad(pb::grad(pb::grad(wave))), 0.F);

  const auto energy = [](const auto& x, const auto& k) { return k * x(0) * x(0) * x(1); };
  const auto spread = [](const auto& x) { return x * x(0); };
  const auto transforms = [&](const auto& x, const auto& k, const auto& t) {
    return std::tuple{pb::value_and_grad<0, 1>(energy)(x, k), pb::hvp(energy)(x, k, t), pb::jvp(spread)(x, t),
                      std::get<1>(pb::vjp(spread)(x, t))};
  };
  std::cout << pb::generate("transforms", transforms, pair, 1.0, pair);
  std::cout << pb::generate(
      "static_ops", pb::grad([](auto x) { return pb::sum(pb::square(x.array())) + pb::sum(pb::softplus(x.array())); }),
      pair);
  std::cout << pb::generate(
      "transposed", [](const auto& a) { return a.transpose(); }, Eigen::Matrix<double, 2, 3>::Zero());

  const auto guarded = [](const S& x) {
    if (x < -1) throw std::domain_error("too low");
    return x < 0 ? -x * x : x < 1 ? x * x * x : sqrt(x);
  };
  std::cout << pb::generate("pieces", pb::value_and_grad(guarded), 0.5);
  std::cout << pb::generate("some_pieces", guarded, pb::paths_of(0.5).and_of(-0.5));
  std::cout << pb::generate("unit_slope", pb::jacobian([](const auto& x) { return x.normalized(); }), pair);
}
