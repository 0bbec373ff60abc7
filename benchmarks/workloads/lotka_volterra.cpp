#include <pullback/pullback.hpp>

#include "lotka_volterra.hpp"

namespace pb = pullback;

namespace {

constexpr auto slope = [](auto /*t*/, auto y, auto k) {
  return pb::stack((k(0) - k(1) * y(1)) * y(0), (k(3) * y(0) - k(2)) * y(1));
};
constexpr auto loss = [](auto x, auto times) {
  constexpr pb::Tolerance tolerance{LotkaVolterra::tolerance, LotkaVolterra::tolerance};
  return pb::ode(slope, pb::tail<2>(x), times, pb::head<4>(x), tolerance).bottomRows(times.size() - 1).squaredNorm();
};

struct Ours : LotkaVolterra {
  pb::Workspace work;
  double value = 0;

  double value_and_gradient() { return pb::value_and_grad(loss).into(work, value, dx)(x, times), value; }
  double value_alone() { return pb::eval(loss).into(work, value)(x, times), value; }
};

const bool added = LotkaVolterra::add_row<Ours>("solver") &&
                   bench::comparison<Ours>(
                       "Lotka-Volterra: gradient over value", 0, bench::Results::different,
                       [](Ours& s) { return s.value_and_gradient(); }, [](Ours& s) { return s.value_alone(); });

}  // namespace
