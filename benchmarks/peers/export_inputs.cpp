// Writes one twin's inputs and results to standard output, for the peers in Python: export_inputs WORKLOAD.
//
// Each array is a line "ROLE ROWS COLUMNS" and then its elements as raw doubles in row-major order. The roles are
// `input` (differentiated), `data` (not differentiated) and `expected`.
#include <cstdio>
#include <string>

#include "workload.hpp"

namespace {

void write(const char* role, const double* elements, Eigen::Index rows, Eigen::Index columns) {
  std::printf("%s %td %td\n", role, rows, columns);
  std::fwrite(elements, sizeof(double), static_cast<std::size_t>(rows * columns), stdout);
}

template <class Array>
void write(const char* role, const Array& array) {
  std::vector<double> flat;
  for (Eigen::Index i = 0; i < array.rows(); ++i)
    for (Eigen::Index j = 0; j < array.cols(); ++j) flat.push_back(array(i, j));
  write(role, flat.data(), array.rows(), array.cols());
}

template <class Twin, class... Members>
bool write_if_named(const std::string& name, Members... data) {
  const auto info = bench::twin_info<Twin>();
  if (name != info.name) return false;
  Twin twin = info.make(false);
  if constexpr (requires { twin.jacobian; }) write("input", twin.x);
  else twin.inputs([](const auto& input, const auto&) { write("input", input); });
  (write("data", twin.*data), ...);
  for (const auto& flat : info.side(twin).numbers()) write("expected", flat.data(), std::ssize(flat), 1);
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  using namespace hand_written;
  const std::string name = argc == 2 ? argv[1] : "";
  const bool found = write_if_named<Rosenbrock2>(name) || write_if_named<Reproject>(name, &Reproject::observed) ||
                     write_if_named<Lse>(name) || write_if_named<NormalLpdf>(name) ||
                     write_if_named<Logistic>(name, &Logistic::X, &Logistic::y) ||
                     write_if_named<Mlp>(name, &Mlp::X, &Mlp::label) || write_if_named<Det4>(name, &Det4::weight) ||
                     write_if_named<Solve4>(name) || write_if_named<Solve128>(name) ||
                     write_if_named<Segment>(name, &Segment::id) || write_if_named<SparseMul>(name, &Coo::col) ||
                     write_if_named<Spmm>(name, &Coo::row, &Coo::col) ||
                     write_if_named<Partition>(name, &Partition::part) || write_if_named<Recurrence>(name);
  if (!found) std::fprintf(stderr, "'%s' is not a workload\n", name.c_str());
  return found ? 0 : 1;
}
