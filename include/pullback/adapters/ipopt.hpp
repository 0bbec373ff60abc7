// Ipopt: a `TNLP` from an objective and constraints, with a sparse Jacobian and the exact sparse Hessian.
#pragma once

#include <Eigen/SparseCore>
#include <IpTNLP.hpp>

#include "pullback/support/warnings.hpp"

PULLBACK_DETAIL_BEGIN_QUIET

#include "pullback/adapters/objective.hpp"

namespace pullback {
namespace detail {

// Takes the objective's factor and the multipliers after the data.
template <class F, class G>
struct Lagrangian {
  [[no_unique_address]] F f;
  [[no_unique_address]] G g;

  template <class... A>
  constexpr auto operator()(const A&... arguments) const {
    constexpr int count = sizeof...(A) - 2;
    return [&]<int... k>(std::integer_sequence<int, k...>) {
      return nth<count>(arguments...) * f(nth<k>(arguments...)...) +
             nth<count + 1>(arguments...).dot(g(nth<k>(arguments...)...));
    }(UpTo<count>{});
  }
};

// The entries that Ipopt was told of, which it takes to be the same at every point.
class DeclaredEntries {
 public:
  void declare(const Eigen::SparseMatrix<double>& matrix, bool lower) {
    lower_ = lower;
    rows_.clear(), cols_.clear();
    for_each(matrix, [&](int row, int col, double /*value*/) { rows_.push_back(row), cols_.push_back(col); });
  }

  Ipopt::Index size() const { return Ipopt::Index(rows_.size()); }

  bool write_positions(Ipopt::Index* rows, Ipopt::Index* cols) const {
    std::copy(rows_.begin(), rows_.end(), rows);
    std::copy(cols_.begin(), cols_.end(), cols);
    return true;
  }

  void write_values(const Eigen::SparseMatrix<double>& matrix, double* values) const {
    std::size_t next = 0;
    std::fill_n(values, rows_.size(), 0.0);
    for_each(matrix, [&](int row, int col, double value) {
      while (next < rows_.size() && std::pair(cols_[next], rows_[next]) < std::pair(col, row)) ++next;
      if (next < rows_.size() && rows_[next] == row && cols_[next] == col) values[next] = value;
      else if (value != 0)
        fail<IndexError>("ipopt",
                         "the entry (%d, %d) was not in the pattern at the start; an index, a loop's length or a "
                         "branch on arrays follows the variables",
                         row, col);
    });
  }

 private:
  void for_each(const Eigen::SparseMatrix<double>& matrix, const auto& visit) const {
    for (int col = 0; col < matrix.cols(); ++col)
      for (Eigen::SparseMatrix<double>::InnerIterator entry(matrix, col); entry; ++entry)
        if (!lower_ || entry.index() >= col) visit(entry.index(), col, entry.value());
  }

  bool lower_ = false;
  std::vector<int> rows_;
  std::vector<int> cols_;
};

}  // namespace detail

// Minimises `f(parameters, data...)` under bounds on the parameters and on `g(parameters, data...)`, which may return a
// tuple. Both are flattened. Until the bounds are set, the parameters are free and g must be zero.
template <class F, class G, detail::Operands Parameters, detail::Operands... Data>
class IpoptProblem : public Ipopt::TNLP, detail::BoundData<Parameters, Data...> {
  using Index = Ipopt::Index;

 public:
  Eigen::VectorXd lower, upper;
  Eigen::VectorXd constraint_lower, constraint_upper;
  // The start, and after a solve its result, from which the next would start.
  detail::OwnedOf<Parameters> solution;
  Eigen::VectorXd multipliers;
  double value = 0;

  // Evaluates g at `start`, to count the constraints.
  IpoptProblem(const F& f, const G& g, const Parameters& start, const Data&... data)
      : detail::BoundData<Parameters, Data...>(start, data...),
        solution(this->unflatten(this->start())),
        f_{{f}},
        g_{{g}} {
    upper.setConstant(this->size(), std::numeric_limits<double>::infinity());
    lower = -upper;
    this->call(eval(g_).into(work_, constraints_), this->start());
    constraint_lower = constraint_upper = multipliers = Eigen::VectorXd::Zero(constraints_.size());
  }

  bool get_nlp_info(Index& n, Index& m, Index& jacobian_size, Index& hessian_size, IndexStyleEnum& style) override {
    n = Index(this->size()), m = Index(constraints_.size()), style = C_STYLE;
    const auto declare = [&] {
      Eigen::VectorXd x = flatten(solution).template cast<double>();
      const Eigen::VectorXd ones = Eigen::VectorXd::Ones(m);
      // Checked here, since Ipopt leaks memory if `get_bounds_info` fails.
      check_size("solution", x, n), check_size("lower", lower, n), check_size("upper", upper, n);
      check_size("constraint_lower", constraint_lower, m), check_size("constraint_upper", constraint_upper, m);
      move_inside_bounds(x);
      jacobian_entries_.declare(jacobian_at(x.data()), false);
      hessian_entries_.declare(hessian_at(x.data(), 1, ones.data()), true);
      jacobian_size = jacobian_entries_.size(), hessian_size = hessian_entries_.size();
      return true;
    };
    return detail::succeeds(declare, false);
  }

  bool get_bounds_info(Index n, double* x_lower, double* x_upper, Index m, double* g_lower, double* g_upper) override {
    return detail::succeeds([&] {
      give("lower", lower, x_lower, n), give("upper", upper, x_upper, n);
      give("constraint_lower", constraint_lower, g_lower, m), give("constraint_upper", constraint_upper, g_upper, m);
      return true;
    });
  }

  bool get_starting_point(Index n, bool wants_x, double* x, bool wants_z, double* z_lower, double* z_upper, Index m,
                          bool wants_lambda, double* lambda) override {
    return detail::succeeds([&] {
      if (wants_x) give("solution", flatten(solution).template cast<double>(), x, n);
      if (wants_lambda) give("multipliers", multipliers, lambda, m);
      if (wants_z && z_lower_.size() == 0) z_lower_ = z_upper_ = Eigen::VectorXd::Zero(n);
      if (wants_z) give("z", z_lower_, z_lower, n), give("z", z_upper_, z_upper, n);
      return true;
    });
  }

  bool eval_f(Index /*n*/, const double* x, bool /*new_x*/, double& result) override {
    return detail::succeeds([&] { return this->call(eval(f_).into(work_, result), at(x)), true; });
  }

  bool eval_grad_f(Index n, const double* x, bool /*new_x*/, double* gradient) override {
    return detail::succeeds(
        [&] { return this->call(grad(f_).into(work_, detail::VectorMap(gradient, n)), at(x)), true; });
  }

  bool eval_g(Index /*n*/, const double* x, bool /*new_x*/, Index m, double* g) override {
    return detail::succeeds([&] { return this->call(eval(g_).into(work_, detail::VectorMap(g, m)), at(x)), true; });
  }

  bool eval_jac_g(Index /*n*/, const double* x, bool /*new_x*/, Index /*m*/, Index /*size*/, Index* rows, Index* cols,
                  double* values) override {
    if (values == nullptr) return jacobian_entries_.write_positions(rows, cols);
    return detail::succeeds([&] { return jacobian_entries_.write_values(jacobian_at(x), values), true; });
  }

  bool eval_h(Index /*n*/, const double* x, bool /*new_x*/, double factor, Index /*m*/, const double* lambda,
              bool /*new_lambda*/, Index /*size*/, Index* rows, Index* cols, double* values) override {
    if (values == nullptr) return hessian_entries_.write_positions(rows, cols);
    return detail::succeeds([&] { return hessian_entries_.write_values(hessian_at(x, factor, lambda), values), true; });
  }

  void finalize_solution(Ipopt::SolverReturn /*status*/, Index n, const double* x, const double* z_lower,
                         const double* z_upper, Index m, const double* /*g*/, const double* lambda, double result,
                         const Ipopt::IpoptData* /*data*/, Ipopt::IpoptCalculatedQuantities* /*quantities*/) override {
    if (x == nullptr) return;  // The solve has failed before its first iterate.
    solution = this->unflatten(at(x));
    multipliers = detail::ConstVectorMap(lambda, m);
    z_lower_ = detail::ConstVectorMap(z_lower, n), z_upper_ = detail::ConstVectorMap(z_upper, n);
    value = result;
  }

 private:
  static void check_size(const char* name, const Eigen::VectorXd& x, Index size) {
    if (x.size() != size)
      detail::fail<ShapeError>("ipopt", "%s has %td numbers, where %d are expected", name, x.size(), int(size));
  }
  static void give(const char* name, const Eigen::VectorXd& x, double* to, Index size) {
    check_size(name, x, size);
    detail::VectorMap(to, size) = x;
  }

  // As Ipopt does with its default `bound_push` and `bound_frac`, before it evaluates anything.
  void move_inside_bounds(Eigen::VectorXd& x) const {
    for (detail::Index i = 0; i < x.size(); ++i) {
      const auto margin = [&](double bound) {
        return 0.01 * std::min(std::max(1.0, std::abs(bound)), upper(i) - lower(i));
      };
      if (std::isfinite(lower(i))) x(i) = std::max(x(i), lower(i) + margin(lower(i)));
      if (std::isfinite(upper(i))) x(i) = std::min(x(i), upper(i) - margin(upper(i)));
    }
  }

  detail::ConstVectorMap at(const double* x) const { return {x, this->size()}; }

  const Eigen::SparseMatrix<double>& jacobian_at(const double* x) {
    this->call(sparse_jacobian(g_).into(work_, jacobian_), at(x));
    return jacobian_;
  }
  const Eigen::SparseMatrix<double>& hessian_at(const double* x, double factor, const double* lambda) {
    const detail::Lagrangian<decltype(f_), decltype(g_)> lagrangian{f_, g_};
    this->call(sparse_hessian(lagrangian).into(work_, hessian_), at(x), factor,
               detail::ConstVectorMap(lambda, constraints_.size()));
    return hessian_;
  }

  detail::ToDouble<detail::OfFlat<F>> f_;
  detail::ToFlat<detail::OfFlat<G>> g_;
  Workspace work_;
  Eigen::VectorXd constraints_, z_lower_, z_upper_;
  Eigen::SparseMatrix<double> jacobian_, hessian_;
  detail::DeclaredEntries jacobian_entries_, hessian_entries_;
};

// A new `IpoptProblem`, in the pointer that Ipopt counts its owners with. Pass it to `OptimizeTNLP` as
// `GetRawPtr(problem)`.
template <class F, class G, detail::Operands Parameters, detail::Operands... Data>
Ipopt::SmartPtr<IpoptProblem<F, G, Parameters, Data...>> ipopt_problem(const F& f, const G& g, const Parameters& start,
                                                                       const Data&... data) {
  return new IpoptProblem<F, G, Parameters, Data...>(f, g, start, data...);
}

}  // namespace pullback

PULLBACK_DETAIL_END_QUIET
