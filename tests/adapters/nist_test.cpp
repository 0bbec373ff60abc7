// Needs: ceres, nist
// Fits NIST's 27 nonlinear regressions from both starting points, with our Jacobians and with Ceres' own, under the
// same settings. Prints the correct digits of each fit's worst parameter; four count as solved.
#include <fstream>
#include <numbers>
#include <sstream>

#include <ceres/autodiff_cost_function.h>
#include <ceres/problem.h>
#include <ceres/solver.h>

#include "pullback/adapters/ceres.hpp"
#include "support/catch.hpp"

namespace pb = pullback;

namespace {

struct Observation {
  double y, x, second_x;
};

struct Dataset {
  std::vector<double> starts[2], certified;
  std::vector<Observation> observations;

  // The parameters are on lines "b1 = start start certified deviation", and the data follow line 60.
  explicit Dataset(const std::string& name) {
    std::ifstream file(PULLBACK_NIST_DIR "/" + name + ".dat");
    std::string text, label, sign;
    for (int number = 1; std::getline(file, text); ++number) {
      std::istringstream line(text);
      double first = 0, second = 0, third = 0;
      if (number > 60 && line >> first >> second) {
        line >> third;
        observations.push_back({name == "Nelson" ? std::log(first) : first, second, third});
      } else if (number > 40 && line >> label >> sign >> first >> second >> third && sign == "=") {
        starts[0].push_back(first), starts[1].push_back(second), certified.push_back(third);
      }
    }
    // Roszman1's arctangent has two readings, whose b1 differ by 1. Ours is atan2.
    if (name == "Roszman1" && !certified.empty() && certified[0] < 1) certified[0] += 1;
  }
};

using MakeCost = ceres::CostFunction* (*)(const Observation&);

double correct_digits(const Dataset& data, std::vector<double> b, MakeCost make_cost) {
  ceres::Problem problem;
  for (const Observation& one : data.observations) problem.AddResidualBlock(make_cost(one), nullptr, b.data());
  ceres::Solver::Options options;
  options.linear_solver_type = ceres::DENSE_QR;
  options.logging_type = ceres::SILENT;
  options.max_num_iterations = 10000;
  options.function_tolerance = options.gradient_tolerance = options.parameter_tolerance = 1e-16;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);
  double worst = 1e-11;  // The certified values have eleven digits.
  for (std::size_t k = 0; k < b.size(); ++k)
    worst = std::max(worst, std::isfinite(b[k]) ? std::abs(b[k] / data.certified[k] - 1) : 1);
  return std::max(0.0, -std::log10(worst));
}

struct Tally {
  int problems = 0, ours = 0, theirs = 0;

  void add(const char* name, std::size_t size, MakeCost by_pullback, MakeCost by_ceres) {
    const Dataset data(name);
    REQUIRE((data.certified.size() == size && data.observations.size() > size));
    std::printf("%-10s", name);
    for (const std::vector<double>& start : data.starts) {
      const double our_digits = correct_digits(data, start, by_pullback),
                   their_digits = correct_digits(data, start, by_ceres);
      std::printf("%12.1f%7.1f", our_digits, their_digits);
      ours += our_digits >= 4, theirs += their_digits >= 4;
    }
    std::printf("\n");
    ++problems;
  }
};

// One formula serves both: it gets an expression from us, and a pointer to jets from Ceres.
template <class Model>
constexpr auto predict(const auto& b, const auto& x, const auto& second_x) {
  if constexpr (requires { Model{}(b, x, second_x); }) return Model{}(b, x, second_x);
  else return Model{}(b, x);
}

template <class Model>
struct OnJets {
  Observation one;
  template <class T>
  bool operator()(const T* b, T* residual) const {
    *residual = predict<Model>(b, one.x, one.second_x) - one.y;
    using std::isfinite;
    return isfinite(*residual);  // As ours does, which spares a page of warnings.
  }
};

template <class Model>
struct OnExpressions {
  constexpr auto operator()(auto b, auto x, auto second_x, auto y) const { return predict<Model>(b, x, second_x) - y; }
};

template <int size, class Model>
void fit(Tally& tally, std::initializer_list<const char*> names, Model /*model*/) {
  const MakeCost ours = [](const Observation& one) {
    return pb::ceres_cost<1, size>(OnExpressions<Model>{}, one.x, one.second_x, one.y);
  };
  const MakeCost theirs = [](const Observation& one) -> ceres::CostFunction* {
    return new ceres::AutoDiffCostFunction<OnJets<Model>, 1, size>(new OnJets<Model>{one});
  };
  for (const char* name : names) tally.add(name, size, ours, theirs);
}

constexpr double pi = std::numbers::pi;
constexpr auto bell = [](auto x, auto centre, auto width) {
  return exp(-(x - centre) * (x - centre) / (width * width));
};
constexpr auto wave = [](auto x, auto period, auto c, auto s) {
  return c * cos(2 * pi * x / period) + s * sin(2 * pi * x / period);
};

}  // namespace

TEST_CASE("we solve as many NIST problems as Ceres' automatic differentiation") {
  std::printf("%-10s%19s%19s\n%-10s%12s%7s%12s%7s\n", "", "start 1", "start 2", "digits", "pullback", "Ceres",
              "pullback", "Ceres");
  Tally all;
  fit<3>(all, {"Bennett5"}, [](auto b, auto x) { return b[0] * pow(b[1] + x, -1.0 / b[2]); });
  fit<2>(all, {"BoxBOD", "Misra1a"}, [](auto b, auto x) { return b[0] * (1.0 - exp(-b[1] * x)); });
  fit<3>(all, {"Chwirut1", "Chwirut2"}, [](auto b, auto x) { return exp(-b[0] * x) / (b[1] + b[2] * x); });
  fit<2>(all, {"DanWood"}, [](auto b, auto x) { return b[0] * pow(x, b[1]); });
  fit<9>(all, {"ENSO"}, [](auto b, auto x) {
    return b[0] + wave(x, 12.0, b[1], b[2]) + wave(x, b[3], b[4], b[5]) + wave(x, b[6], b[7], b[8]);
  });
  fit<3>(all, {"Eckerle4"}, [](auto b, auto x) { return b[0] / b[1] * bell(x, b[2], std::numbers::sqrt2 * b[1]); });
  fit<8>(all, {"Gauss1", "Gauss2", "Gauss3"}, [](auto b, auto x) {
    return b[0] * exp(-b[1] * x) + b[2] * bell(x, b[3], b[4]) + b[5] * bell(x, b[6], b[7]);
  });
  fit<7>(all, {"Hahn1", "Thurber"}, [](auto b, auto x) {
    return (b[0] + x * (b[1] + x * (b[2] + x * b[3]))) / (1.0 + x * (b[4] + x * (b[5] + x * b[6])));
  });
  fit<5>(all, {"Kirby2"},
         [](auto b, auto x) { return (b[0] + x * (b[1] + x * b[2])) / (1.0 + x * (b[3] + x * b[4])); });
  fit<6>(all, {"Lanczos1", "Lanczos2", "Lanczos3"},
         [](auto b, auto x) { return b[0] * exp(-b[1] * x) + b[2] * exp(-b[3] * x) + b[4] * exp(-b[5] * x); });
  fit<4>(all, {"MGH09"}, [](auto b, auto x) { return b[0] * (x * x + x * b[1]) / (x * x + x * b[2] + b[3]); });
  fit<3>(all, {"MGH10"}, [](auto b, auto x) { return b[0] * exp(b[1] / (x + b[2])); });
  fit<5>(all, {"MGH17"}, [](auto b, auto x) { return b[0] + b[1] * exp(-x * b[3]) + b[2] * exp(-x * b[4]); });
  fit<2>(all, {"Misra1b"}, [](auto b, auto x) { return b[0] * (1.0 - pow(1.0 + b[1] * x / 2.0, -2.0)); });
  fit<2>(all, {"Misra1c"}, [](auto b, auto x) { return b[0] * (1.0 - pow(1.0 + 2.0 * b[1] * x, -0.5)); });
  fit<2>(all, {"Misra1d"}, [](auto b, auto x) { return b[0] * b[1] * x / (1.0 + b[1] * x); });
  fit<3>(all, {"Nelson"}, [](auto b, auto x, auto second_x) { return b[0] - b[1] * x * exp(-b[2] * second_x); });
  fit<3>(all, {"Rat42"}, [](auto b, auto x) { return b[0] / (1.0 + exp(b[1] - b[2] * x)); });
  fit<4>(all, {"Rat43"}, [](auto b, auto x) { return b[0] / pow(1.0 + exp(b[1] - b[2] * x), 1.0 / b[3]); });
  fit<4>(all, {"Roszman1"}, [](auto b, auto x) { return b[0] - b[1] * x - atan2(b[2], x - b[3]) / pi; });
  std::printf("solved of %d: pullback %d, Ceres %d\n", 2 * all.problems, all.ours, all.theirs);
  CHECK(all.problems == 27);
  CHECK(all.ours >= all.theirs);
  CHECK(all.theirs >= 50);  // Or the formulas or the reader are wrong, and the comparison says nothing.
}
