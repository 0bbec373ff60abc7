// The two sparse workloads at ten times the size. Their twins have their sizes in their code, so the large matrix is
// block diagonal: ten twins take a block each, with arrays of their own, and the library takes the whole.
#include <pullback/pullback.hpp>

#include "workload.hpp"

namespace {

namespace pb = pullback;
using hand_written::Coo, hand_written::SparseMul, hand_written::Spmm;

constexpr int blocks = 10;

// The dense operand of a twin, and its gradient.
auto dense_of(SparseMul& twin) { return std::tie(twin.d, twin.dd); }
auto dense_of(Spmm& twin) { return std::tie(twin.B, twin.dB); }

pb::Pattern<2> block_diagonal(const Coo& block) {
  Eigen::ArrayX2i at(blocks * Coo::entries, 2);
  for (int k = 0; k < blocks; ++k)
    at.middleRows(k * Coo::entries, Coo::entries) << block.row + k * Coo::side, block.col + k * Coo::side;
  return {at, {blocks * Coo::side, blocks * Coo::side}};
}

template <class Twin>
struct Tenfold {
  using Dense = std::remove_reference_t<std::tuple_element_t<0, decltype(dense_of(std::declval<Twin&>()))>>;

  std::vector<Twin> twins{blocks};
  pb::Pattern<2> pattern = block_diagonal(twins[0]);
  Eigen::ArrayXd v = twins[0].v.replicate(blocks, 1), dv = v;
  Dense x = std::get<0>(dense_of(twins[0])).replicate(blocks, 1), dx = x;
  pb::Workspace work;

  void inputs(auto visit) { visit(v, dv), visit(x, dx); }
  std::size_t workspace_bytes() const { return work.bytes(); }

  // For the check alone, which reads the gradients where the library puts its own.
  double by_hand() {
    double value = 0;
    for (int k = 0; Twin & twin : twins) {
      value += twin.value_and_gradient();
      dv.middleRows(k * Coo::entries, Coo::entries) = twin.dv;
      dx.middleRows(k++ * Coo::side, Coo::side) = std::get<1>(dense_of(twin));
    }
    return value;
  }
};

template <class Twin>
bool tenfold(auto loss) {
  using State = Tenfold<Twin>;
  const auto info = bench::twin_info<Twin>();
  const auto by_library = [loss](State& s) {
    double value = 0;
    pb::value_and_grad<0, 1>(loss).into(s.work, value, s.dv, s.dx)(s.v, s.x, s.pattern);
    return value;
  };
  const auto prepare = [by_library, info] {
    const auto state = std::make_shared<State>();
    std::vector<bench::Side> sides;  // The twins as harness/twins.cpp compiles them.
    for (Twin& twin : state->twins) sides.push_back(info.side(twin));
    const auto repeat = [sides](long calls) {
      for (long i = 0; i < calls; ++i)
        for (const bench::Side& side : sides) side.repeat(1);
    };
    const auto numbers = bench::make_side(*state, [](State& s) { return s.by_hand(); }).numbers;
    return bench::make_trial(state, bench::make_side(*state, by_library), {repeat, numbers});
  };
  bench::add({"tenfold", info.name, info.target, bench::Results::equal, prepare});
  return true;
}

const bool added = tenfold<SparseMul>([](auto v, auto d, auto pattern) {
                     return 0.5 * pb::sparse_dense_mul(pb::sparse(pattern, v), d).values().square().sum();
                   }) &&
                   tenfold<Spmm>([](auto v, auto B, auto pattern) {
                     return 0.5 * pb::sparse_dense_matmul(pb::sparse(pattern, v), B).square().sum();
                   });

}  // namespace
