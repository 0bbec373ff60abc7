// `sparse_jacobian` and `sparse_hessian`. To call them, include <Eigen/SparseCore>.
//
// The Hessian of a sum of local terms is assembled from theirs, by term_hessians.hpp. For any other matrix,
// dependence.hpp makes a program that shows the pattern, and kernels/colouring.hpp finds and colours the pattern with
// it. The workspace keeps both. A later call checks that its sizes and indices are the same, and takes one forward
// derivative for each colour, and one reverse derivative for each long row.
#pragma once

#include <atomic>

#include "pullback/kernels/colouring.hpp"
#include "pullback/ops/sparse/eigen.hpp"
#include "pullback/passes/audit.hpp"
#include "pullback/transforms/dependence.hpp"
#include "pullback/transforms/flatten.hpp"
#include "pullback/transforms/grad.hpp"
#include "pullback/transforms/term_hessians.hpp"

namespace pullback {
namespace detail {

// A product with the matrix or with its pattern, from the right (forward) or from the left (backward).
enum class SeedPass : std::uint8_t { forward, marks, backward, marks_backward };

// Closes a derivative with that product, given the flat seed.
template <std::uint64_t x_tensors, std::uint64_t y_tensors, SeedPass pass>
struct Seeding {
  static constexpr const char* name = "sparse_jacobian";
  template <Handle V>
  static constexpr Value close(V variables, V results, V seed) {
    const Flat<V> x{variables.inputs(), x_tensors};
    const Flat<V> y{results.inputs(), y_tensors};
    if constexpr (pass == SeedPass::forward || pass == SeedPass::marks) {
      return pushed(x, y, seed);
    } else if constexpr (pass == SeedPass::backward) {
      return pulled(x, y, seed);
    } else {
      // Marks are sums of marks, so they go back the way they came.
      const V probe = variable(V(zeros(seed, {x.size()})));
      return pulled(Flat<V>{{probe}, 0}, Flat<V>{{pushed(x, y, probe)}, 0}, seed);
    }
  }

 private:
  // Seeds are masked, so that an infinite slope spoils only its own entry.
  template <Handle V>
  static constexpr Value pushed(const Flat<V>& x, const Flat<V>& y, V seed) {
    constexpr bool marking = pass != SeedPass::forward;
    Values tangents = x.split(conform(seed, {x.size()}));
    for (Value& one : tangents) one.masked = !marking;
    Forward::Override override{};
    if constexpr (marking) {
      for (const V leaf : x.leaves) Dependence<V>::witness_shape(leaf);
      for (const V leaf : y.leaves) Dependence<V>::witness_shape(leaf);
      override = {true, &Dependence<V>::visit};
    }
    const Forward forward(seed.builder, x.leaves, tangents, y.leaves, false, override);
    if constexpr (!marking) audit_forward(seed, x.leaves, y.leaves);
    Values parts;
    for (const Value& leaf : y.leaves) parts.push(forward.tangent_or_zeros(leaf));
    return y.joined(parts, Type::f64);
  }

  template <Handle V>
  static constexpr Value pulled(const Flat<V>& x, const Flat<V>& y, V seed) {
    const Values cotangents = y.split(conform(seed, {y.size()}));
    Reverse reverse(seed.builder, x.leaves);
    for (int k = 0; k < cotangents.size(); ++k) reverse.accumulate(y.leaves[k], cotangents[k].with_mask(true));
    reverse.run();
    Values parts;
    for (const Value& leaf : x.leaves) parts.push(reverse.gradient(leaf));
    return x.joined(parts, Type::f64);
  }
};

struct VaryingInPattern : Varying {
  static constexpr Value open(Handle auto arguments) {
    arguments.builder->patterned = true;
    return Varying::open(arguments);
  }
};

template <class F, SeedPass pass, int... Which>
struct AlongSeed {
  [[no_unique_address]] F f;

  template <class... A>
  constexpr auto operator()(const auto& seed, const A&... arguments) const {
    const auto opened = Chosen<Which...>::template open_variables<F, VaryingInPattern>(arguments...);
    const auto value = Chosen<Which...>::call(f, opened, UpTo<sizeof...(A)>{}, arguments...);
    using Recipe = Seeding<flat_layout<std::tuple<Nth<Which, A...>...>>(),
                           flat_layout<std::remove_const_t<decltype(value)>>(), pass>;
    return close<Recipe, form::Dense<Type::f64, Kind::matrix, dynamic, 1>>(opened, bundle_of(opened.trace_, value),
                                                                           seed);
  }
};

// Whether a forward pass adds up many numbers, as a long row must, and can be taken backward as well. Other functions
// are spared compiling the backward passes.
template <class Source>
constexpr bool may_have_long_rows() {
  bool sums = false;
  for (int id = 1; id < Source::lowered.size; ++id) {
    const Step& step = Source::lowered.steps[id];
    if (step.has(trait::serial)) return false;
    const bool scatters = step.has(kind::sink) && step.op->id != hash_of<Put<Slice>>();
    const bool multiplies = step.has(trait::costly) && !step.has(kind::elementwise);
    sums = sums || (step.derived && (scatters || multiplies || step.has(kind::loop)));
  }
  return sums && Source::lowered.size < 1500;
}

template <class F, bool projects, bool loops, int... Which>
struct SumsInCells {
  [[no_unique_address]] F f;

  template <class... A>
  constexpr auto operator()(const auto& assembly, const A&... arguments) const {
    const auto opened = Chosen<Which...>::template open_variables<F, VaryingInPattern>(arguments...);
    const auto value = Chosen<Which...>::call(f, opened, UpTo<sizeof...(A)>{}, arguments...);
    using Recipe = Assembling<flat_layout<std::tuple<Nth<Which, A...>...>>(), projects, loops>;
    return close<Recipe, form::Dense<Type::f64, Kind::matrix, dynamic, 1>>(opened, bundle_of(opened.trace_, value),
                                                                           assembly);
  }
};

// Whether the program of a `SumsInCells` has found local terms.
template <class Source>
constexpr bool has_local_terms() {
  bool found = false;
  for (int id = 1; id < Source::lowered.size; ++id)
    found = found || Source::lowered.steps[id].op->id == hash_of<CountCells>();
  return found;
}

template <class Int>
void give_pattern(auto& result, Index rows, const Lists<Int>& pattern) {
  if (result.rows() != rows || result.cols() != pattern.size() || !result.isCompressed())
    result.resize(rows, pattern.size());
  result.resizeNonZeros(Index(pattern.items.size()));
  std::copy(pattern.starts.begin(), pattern.starts.end(), result.outerIndexPtr());
  std::copy(pattern.items.begin(), pattern.items.end(), result.innerIndexPtr());
}

struct FlatSize {
  constexpr auto operator()(const auto&... x) const { return Flatten{}(std::tuple{x...}).size(); }
};

// What a workspace keeps for one function.
template <class Which>
struct SparsePlan {
  using Numbers = std::vector<Delayed<double, Which>>;
  using Log = SteeringLog<Delayed<Index, Which>>;

  bool valid = false;
  Log steering;
  Colouring<Which> colouring;
  Numbers seed;
  Numbers product;
  Numbers long_row_values;

  // `run(call, pass)` fills `product` from `seed`.
  struct Passes {
    void (*run)(const void* call, SeedPass pass);
    const void* call;
    bool go_backward;
  };

  template <class Matrix>
  void evaluate(Workspace& work, Matrix& result, Index cols, bool symmetric, const Passes& passes) {
    struct State {
      Log& log;
      SparsePlan& plan;
      const Passes& passes;
      Index rows;
    } state{work.attached<Log>(), *this, passes, 0};
    const auto mark = [](void* erased) -> const double* {
      const State& own = *static_cast<State*>(erased);
      own.log.entries.clear();
      own.passes.run(own.passes.call, SeedPass::marks);
      return own.plan.product.data();
    };
    const auto mark_back = [](void* erased, Index row) -> const double* {
      const State& own = *static_cast<State*>(erased);
      own.log.entries.clear();
      return own.plan.run_back(own.passes, SeedPass::marks_backward, own.rows, row, __builtin_nan(""));
    };
    seed.assign(std::size_t(cols), 0);
    mark(&state);
    const Index rows = state.rows = Index(product.size());
    if (!valid || state.log.entries != steering.entries) {
      valid = false;
      steering = state.log;
      colouring = Colouring<Which>(rows, cols, symmetric,
                                   {seed.data(), mark, &state, passes.go_backward ? +mark_back : nullptr},
                                   work.limits.bytes, symmetric ? "sparse_hessian" : "sparse_jacobian");
      valid = true;
    }

    long_row_values.clear();
    for (Which k = 0; k < colouring.long_row_columns.size(); ++k) {
      const double* row = run_back(passes, SeedPass::backward, rows, colouring.long_rows[std::size_t(k)], 1);
      for (const Which j : colouring.long_row_columns[k]) long_row_values.push_back(row[j]);
    }
    seed.assign(std::size_t(cols), 0);
    for (Which colour = 0; colour == 0 || colour < colouring.seeds.size(); ++colour) {
      const bool exists = colour < colouring.seeds.size();
      if (exists) set_seeds(colour, 1);
      passes.run(passes.call, SeedPass::forward);
      if (colour == 0) give_pattern(result, rows, colouring.pattern);  // Only now can nothing fail.
      if (!exists) break;
      set_seeds(colour, 0);
      const Which* source = colouring.sources.data() + colouring.targets.start(colour);
      auto* values = result.valuePtr();
      for (const Which target : colouring.targets[colour])
        values[target] = typename Matrix::Scalar(product[std::size_t(*source++)]);
    }
    for (std::size_t e = 0; e < long_row_values.size(); ++e)
      result.valuePtr()[colouring.long_row_targets[e]] = typename Matrix::Scalar(long_row_values[e]);
  }

 private:
  const double* run_back(const Passes& passes, SeedPass pass, Index rows, Index row, double weight) {
    seed.assign(std::size_t(rows), 0);
    seed[std::size_t(row)] = weight;
    passes.run(passes.call, pass);
    return product.data();
  }

  void set_seeds(Which colour, double value) {
    for (const Which j : colouring.seeds[colour]) seed[std::size_t(j)] = value;
  }
};

template <class Function, class Signature>
struct SparsePlanFor : SparsePlan<int> {};

template <class Function, class Signature>
struct AssemblyFor : Assembly<Delayed<int, Function>> {
  std::vector<Delayed<double, Function>> sums;
};

enum class SparseMatrixOf : std::uint8_t { jacobian, hessian, projected_hessian };

// For a Hessian, F is the gradient.
template <class F, SparseMatrixOf sort, class Choice>
class SparseJacobian;
template <class F, SparseMatrixOf sort, int... Which>
class SparseJacobian<F, sort, Chosen<Which...>> {
  static constexpr bool symmetric = sort != SparseMatrixOf::jacobian;
  static constexpr bool projects = sort == SparseMatrixOf::projected_hessian;

 public:
  constexpr explicit SparseJacobian(const F& f) : f_(f) {}
  constexpr SparseJacobian(const SparseJacobian& other) : f_(other.f_) {}
  SparseJacobian& operator=(const SparseJacobian&) = delete;

  // Keeps the pattern in this object. A thread that finds it in use finds the pattern anew.
  template <class... A>
  auto operator()(const A&... arguments) const {
    if constexpr (accepts<A...>()) {
      Eigen::SparseMatrix<Native<FlatForm<std::tuple<Nth<Which, A...>...>>::type>, 0, int> result;
      struct Hold {
        std::atomic_flag* flag;
        ~Hold() {
          if (flag != nullptr) flag->clear();
        }
      } const hold{busy_.test_and_set() ? nullptr : &busy_};
      Workspace spare;
      fill(f_, hold.flag != nullptr ? work_ : spare, result, arguments...);
      return result;
    }
  }

  // In a trace: control/traced_sparse_jacobian.hpp.
  template <class... A>
    requires AnyTraced<A...>
  constexpr auto operator()(const A&... arguments) const {
    return Interception<SparseJacobian, A...>::call(f_, arguments...);
  }

  // The same function, which writes to `result` and keeps the pattern in `work`.
  template <Real T>
  auto into(Workspace& work, Eigen::SparseMatrix<T, 0, int>& result) const {
    return [f = f_, &work, &result]<class... A>(const A&... arguments) {
      if constexpr (accepts<A...>()) fill(f, work, result, arguments...);
    };
  }

 private:
  template <class... A>
  static constexpr bool accepts() {
    constexpr bool plain = (Operands<A> && ...) && !AnyTraced<A...>;
    static_assert(plain, "pullback: sparse_jacobian and sparse_hessian take operands, and only plain ones with .into.");
    if constexpr (!plain) return false;
    else
      return []<class... E>(const Group<E...>*) {
        return Chosen<Which...>::template accepts<F, sizeof...(E), E...>();
      }(static_cast<SignatureOf<A...>*>(nullptr));
  }

  template <bool loops = false, class... A>
  static void fill(const F& f, Workspace& work, auto& result, const A&... arguments) {
    if constexpr (symmetric) {
      const SumsInCells<std::remove_cvref_t<decltype(f.function())>, projects, loops, Which...> sums{f.function()};
      const auto choose = [&]<class Source, class Results>(const Recorder* /*recorder*/, const int* /*handles*/) {
        constexpr bool found = has_local_terms<Source>() && CanPlan<Source>;
        // A program may be short enough to derive and yet too long to plan.
        constexpr bool retries = has_local_terms<Source>() && !found && !loops;
        static_assert(found || retries || !projects,
                      "pullback: only a sum of local terms can be projected; write it as the sum of a pb::map that "
                      "pb::show does not call scalar, with at most 32 variables in a term, and few enough steps "
                      "for the compiler's constant expressions.");
        if constexpr (found) assemble(sums, work, result, arguments...);
        else if constexpr (retries) fill<true>(f, work, result, arguments...);
        else if constexpr (!projects) colour<Delayed<std::false_type, Source>>(f, work, result, arguments...);
      };
      Memory memory(work);
      // The terms' Hessians may pass the limits where one direction does not.
      const auto too_long = [&]<class Tried>(Tried /*sharing*/) {
        colour<Delayed<std::false_type, Tried>>(f, work, result, arguments...);
      };
      if constexpr (projects) with_program<SignatureOf<Index, A...>>(sums, memory.arena(), choose);
      else with_program<SignatureOf<Index, A...>>(sums, memory.arena(), choose, too_long);
    } else {
      const auto choose = [&]<class Source, class Results>(const Recorder* /*recorder*/, const int* /*handles*/) {
        colour<std::bool_constant<may_have_long_rows<Source>()>>(f, work, result, arguments...);
      };
      Memory memory(work);
      with_program<SignatureOf<std::vector<double>, A...>>(AlongSeed<F, SeedPass::forward, Which...>{f}, memory.arena(),
                                                           choose);
    }
  }

  template <class... A>
  static void assemble(const auto& sums, Workspace& work, auto& result, const A&... arguments) {
    auto& assembly = work.attached<AssemblyFor<SparseJacobian, SignatureOf<A...>>>();
    evaluate_into(sums, work, assembly.sums, std::bit_cast<Index>(static_cast<Assembly<int>*>(&assembly)),
                  arguments...);
    give_pattern(result, assembly.pattern.size(), assembly.pattern);
    assembly.write(result.valuePtr(), assembly.sums.data());
  }

  template <class GoBackward, class... A>
  static void colour(const F& f, Workspace& work, auto& result, const A&... arguments) {
    auto& plan = work.attached<SparsePlanFor<SparseJacobian, SignatureOf<A...>>>();
    Index cols = 0;
    evaluate_into(FlatSize{}, work, cols, nth<Which>(arguments...)...);
    const auto call = [&](SeedPass wanted) {
      const auto offer = [&]<SeedPass pass>() {
        if (pass == wanted) evaluate_into(AlongSeed<F, pass, Which...>{f}, work, plan.product, plan.seed, arguments...);
      };
      offer.template operator()<SeedPass::forward>(), offer.template operator()<SeedPass::marks>();
      if constexpr (GoBackward::value)
        offer.template operator()<SeedPass::backward>(), offer.template operator()<SeedPass::marks_backward>();
    };
    const auto run = [](const void* erased, SeedPass pass) { (*static_cast<decltype(&call)>(erased))(pass); };
    plan.evaluate(work, result, cols, symmetric, {run, &call, GoBackward::value});
  }

  [[no_unique_address]] F f_;
  mutable Workspace work_;
  mutable std::atomic_flag busy_;
};

}  // namespace detail

// The Jacobian as an `Eigen::SparseMatrix`, with a row for each number in f's result and a column for each in the
// arguments Which, in the order of `pb::flatten`. It stores every entry that is not zero by structure.
template <int... Which, class F>
constexpr auto sparse_jacobian(const F& f) {
  return detail::SparseJacobian<F, detail::SparseMatrixOf::jacobian, detail::Choose<Which...>>(f);
}

// The Hessian in the same way, with both triangles.
template <int... Which, class F>
constexpr auto sparse_hessian(const F& f) {
  using namespace detail;
  return SparseJacobian<decltype(grad<Which...>(f)), SparseMatrixOf::hessian, Choose<Which...>>(grad<Which...>(f));
}

struct ProjectTerms {};
inline constexpr ProjectTerms project_terms;

// For a sum of local terms: the sum of the positive semidefinite matrices that are nearest to the terms' Hessians.
template <int... Which, class F>
constexpr auto sparse_hessian(const F& f, ProjectTerms /*tag*/) {
  using namespace detail;
  using Gradient = decltype(grad<Which...>(f));
  return SparseJacobian<Gradient, SparseMatrixOf::projected_hessian, Choose<Which...>>(grad<Which...>(f));
}

}  // namespace pullback
