// Each hand-written twin's name, its target (our time over the twin's), and how it grows to ten times the size.
#include "scalar_loops.hpp"
#include "workload.hpp"

namespace bench {
namespace {

using namespace hand_written;

void grow(Lse& t) { t.dx = t.x = uniform(1, 10 * t.x.size(), 1, -3, 3); }
void grow(NormalLpdf& t) { t.dx = t.x = uniform(2, 10 * t.x.size(), 1, -3, 3); }
void grow(Recurrence& t) { t.steps *= 10; }

void grow(Logistic& t) {
  t.X = uniform(3, 10 * t.X.rows(), t.X.cols());
  t.e = t.z = t.y = integers(4, t.X.rows(), 2).cast<double>();
}

// The batch size is a constant of the twin, so the hidden layer grows.
void grow(Mlp& t) {
  const Index width = 10 * t.W1.cols();
  t.dW1 = t.W1 = uniform(8, t.W1.rows(), width) / 4;
  t.dW2 = t.W2 = uniform(9, width, t.W2.cols()) / 4;
  t.db1 = t.b1 = uniform(10, 1, width) / 4;
  t.dH = t.H = MatrixXd::Zero(Mlp::batch, width);
}

void grow(Det4& t) {
  t.dA = t.A = uniform(12, 10 * t.A.rows(), 16);
  t.weight = uniform(13, t.A.rows());
}

void grow(Solve4& t) {
  t.dA = t.A = t.A.replicate(10, 1).eval();
  t.db = t.b = uniform(15, t.A.rows(), 4);
}

// Ten times the elements.
void grow(Solve128& t) {
  constexpr int n = 404;
  t.dA = t.A = uniform(16, n, n) + 32 * MatrixXd::Identity(n, n);
  t.G = t.X = t.dB = t.B = uniform(17, n, t.B.cols());
}

void grow(Segment& t) {
  const Index n = 10 * t.x.rows();
  t.dx = t.x = uniform(18, n, 16);
  t.id = (integers(19, n, 20) == 0).select(-1, integers(20, n, 1000));
}

void grow(Partition& t) {
  t.dx = t.x = uniform(25, 10 * t.x.rows(), 8);
  t.part = integers(26, t.x.rows(), 4);
}

// The other twins have their sizes in their types.
template <class Twin>
concept Grows = requires(Twin& twin) { grow(twin); };

template <class Twin>
TwinInfo<Twin> describe(const char* name, double target) {
  const auto make = [](bool tenfold) {
    Twin twin{};
    if constexpr (Grows<Twin>) {
      if (tenfold) grow(twin);
    }
    return twin;
  };
  const auto side = [](Twin& twin) { return make_side(twin, [](Twin& t) { return t.value_and_gradient(); }); };
  return {name, target, make, Grows<Twin>, side};
}

}  // namespace

// clang-format off
template <> TwinInfo<Rosenbrock2> twin_info() { return describe<Rosenbrock2>("rosenbrock2", 1.05); }
template <> TwinInfo<Reproject> twin_info() { return describe<Reproject>("reproject", 1.25); }
template <> TwinInfo<Lse> twin_info() { return describe<Lse>("lse", 1.05); }
template <> TwinInfo<NormalLpdf> twin_info() { return describe<NormalLpdf>("normal_lpdf", 1.05); }
template <> TwinInfo<Logistic> twin_info() { return describe<Logistic>("logistic", 1.05); }
template <> TwinInfo<Mlp> twin_info() { return describe<Mlp>("mlp", 1.05); }
template <> TwinInfo<Det4> twin_info() { return describe<Det4>("det4", 1.25); }
template <> TwinInfo<Solve4> twin_info() { return describe<Solve4>("solve4", 2); }
template <> TwinInfo<Solve128> twin_info() { return describe<Solve128>("solve128", 1.05); }
template <> TwinInfo<Segment> twin_info() { return describe<Segment>("segment", 1.05); }
template <> TwinInfo<SparseMul> twin_info() { return describe<SparseMul>("sparse_mul", 1.25); }
template <> TwinInfo<Spmm> twin_info() { return describe<Spmm>("spmm", 1.25); }
template <> TwinInfo<Partition> twin_info() { return describe<Partition>("partition", 1.5); }
template <> TwinInfo<Recurrence> twin_info() { return describe<Recurrence>("recurrence", 1.05); }

// A tape's targets are those of a tape.
template <> TwinInfo<scalar_loops::RosenbrockChain> twin_info() { return describe<scalar_loops::RosenbrockChain>("tape_rosenbrock", 15); }
template <> TwinInfo<scalar_loops::Recurrence> twin_info() { return describe<scalar_loops::Recurrence>("tape_recurrence", 0); }
template <> TwinInfo<scalar_loops::FisherPde> twin_info() { return describe<scalar_loops::FisherPde>("tape_pde", 10); }
// clang-format on

}  // namespace bench
