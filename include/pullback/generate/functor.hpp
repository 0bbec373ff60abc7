// `pb::generate_ceres`: the kernels of a Ceres functor, one for each expression that its paths compute. See probe.hpp.
#pragma once

#include <functional>

#include "pullback/generate/examples.hpp"
#include "pullback/generate/jacobian.hpp"
#include "pullback/generate/probe.hpp"
#include "pullback/generate/writer.hpp"

namespace pullback {
namespace symbolic {

// Traces, and keeps the hashes that `Probing` will. Collected numbers are the last of the tracer's arguments.
struct TracingProbe {
  struct Tag : Probing::Tag {
    Tracing::Tag traced;
    int run = 0;  // that collected it
  };

  static constexpr Tag fixed(double x) { return {Probing::fixed(x), Tracing::fixed(x)}; }
  static constexpr bool is_constant(const Tag& /*x*/) { return false; }

  static constexpr Tag given(double x, bool is_integer) {
    using detail::Tracer;
    if (Probing::is_fixed(x, is_integer) || std::is_constant_evaluated() || !Tracer::is_running()) return fixed(x);
    Tracer& tracer = Tracer::current();
    std::vector<double>& numbers = tracer.point().back();
    const int k = int(numbers.size());
    tracer.spend(), numbers.push_back(x);
    const detail::Value step = detail::Input::of(tracer.traced(), int(tracer.point().size()) - 1, k);
    return {Probing::input(x, -1, k), Tracing::tag_of(step), tracer.run_count()};
  }

  template <class D>
  static constexpr Tag apply(const auto&... x) {
    return {{0, Probing::hash_of<D>(x...)}, Tracing::apply<D>(fresh(x)...), std::max({x.run...})};
  }
  template <class D>
  static constexpr bool compare(const Tag& a, const Tag& b) {
    return Tracing::compare<D>(fresh(a), fresh(b));
  }

  static constexpr const Tracing::Tag& fresh(const Tag& x) {
    if (x.run != 0 && x.run != detail::Tracer::current().run_count())
      detail::fail<Error>(detail::generate_label, "the functor keeps a static of its scalar type; make that a double");
    return x.traced;
  }
};

}  // namespace symbolic

namespace detail {

// One call of a functor.
struct FunctorCall {
  std::uint64_t path;
  Values residuals;
};

// The name without its `::`, if it is one of a type.
inline std::string unqualified(const std::string& name) {
  std::string joined;
  for (std::size_t start = 0, end = 0; end != std::string::npos; start = end + 2) {
    end = name.find("::", start);
    const std::string part = name.substr(start, end - start);
    if (!is_identifier(part))
      fail<Error>(generate_label, "'%.80s' is not the name of a type; give a template an alias", name.c_str());
    joined += part + '_';
  }
  return joined;
}

// `sizes` has the number of residuals and then each block's size. `call` takes the blocks' variables.
template <Handle V = Value>
std::string generate_kernels(const GenerateOptions& options, Examples examples, const std::vector<Index>& sizes,
                             const std::function<FunctorCall(const Grids&)>& call) {
  const std::string inner = unqualified(options.name) + "generated";
  ArraySizes arrays{{sizes.begin() + 1, sizes.end()}, {sizes[0]}};
  const std::size_t blocks = arrays.in.size();
  for (std::size_t k = 0; k < blocks; ++k) {
    if (const Index size = std::ssize(examples.shapes[k].elements); size != arrays.in[k])
      fail<ShapeError>(generate_label, "the example of block %zu has %td numbers, where %td are expected", k, size,
                       arrays.in[k]);
    arrays.out.push_back(sizes[0] * arrays.in[k]);
  }
  arrays.in.push_back(0);
  for (Point& point : examples.points) point.emplace_back();

  BasicTracer<V> tracer(options);
  std::uint64_t path = 0;
  std::size_t numbers = 0;
  const auto run = [&] {
    Grids variables = examples.inputs(tracer.traced());
    for (Grid<Value>& grid : variables)
      for (Value& x : grid.elements) x = variable(V(x));
    const FunctorCall made = call(variables);
    path = made.path, numbers = std::max(numbers, tracer.point().back().size());
    const Values entries = cheapest_jacobian<V>(made.residuals, flattened(variables));
    Values results = made.residuals;
    const int rows = results.size();
    for (int k = 0, left = 0; k < int(blocks); left += int(arrays.in[std::size_t(k++)]))
      for (int row = 0; row < rows; ++row)
        for (int col = 0; col < arrays.in[std::size_t(k)]; ++col) results.push(entries[(left + col) * rows + row]);
    return results;
  };
  std::map<std::uint64_t, Path> kernels;
  tracer.explore(examples.points, examples.all_paths, run, [&](Path found) {
    found.decisions.clear();  // The probe makes them.
    kernels.try_emplace(path, std::move(found));
  });

  HeaderWriter<V> writer(tracer, inner);
  const auto each_block = [&](const char* array) {
    return listed(blocks, [&](std::size_t k) { return array + ('[' + std::to_string(k) + ']'); });
  };
  std::string cases;
  for (const auto& [hash, found] : kernels) {
    const std::string name = "path" + std::to_string(hash);
    DecisionTree tree;
    tree.add(found);
    writer.add_function(name, std::move(tree), arrays);
    cases += "    if (path == " + std::to_string(hash) + "U)\n      return ::" + inner + "::" + name + "(" +
             each_block("blocks") + ", numbers, residuals, " + each_block("jacobians") + ");\n";
  }
  return writer.finish(
      "// The kernels that pb::ceres_cost runs for " + options.name + ".\n" +
          "// Include it after <pullback/adapters/ceres.hpp> and that type.\n",
      "template <>\nstruct pullback::CeresKernel<::" + options.name +
          "> {\n  using Sizes = std::integer_sequence<int, " +
          listed(sizes.size(), [&](std::size_t k) { return std::to_string(sizes[k]); }) +
          ">;\n  static constexpr int most_numbers = " + std::to_string(numbers) +
          ";\n\n  static bool run(unsigned long long path, const double* const* blocks, const double* numbers,\n"
          "                  double* residuals, double* const* jacobians) {\n" +
          cases + "    return false;\n  }\n};\n");
}

template <int count, int... size, class F>
std::string generate_functor(const GenerateOptions& options, const F& f, const Examples& examples) {
  using namespace symbolic;
  return generate_kernels(options, examples, {count, size...}, [&](const Grids& variables) {
    std::array<Symbol<double, TracingProbe>, std::size_t(count)> residuals;
    const bool succeeds = call_functor<size...>(f, residuals, [&](int block, int k) {
      const Value x = variables[std::size_t(block)].elements[std::size_t(k)];
      return TracingProbe::Tag{Probing::input(0, block, k), Tracing::tag_of(x)};
    });
    FunctorCall made{Probing::path_of(residuals, int(Tracer::current().point().back().size())), {}};
    for (const auto& y : residuals) made.residuals.push(Tracing::step_of(TracingProbe::fresh(y.tag_)));
    if (!succeeds) made.residuals[0] = map<MissingSlope>(made.residuals[0]);  // So the path gets no kernel.
    return made;
  });
}

}  // namespace detail

// The text of a header that lets `pb::ceres_cost` run kernels for this type of functor, whose name is given. The
// numbers are those of `ceres_cost`, and the examples are one vector for each block.
template <int Residuals, int... BlockSize, detail::CeresFunctor<BlockSize...> F, detail::RealOperands... A>
  requires(Residuals > 0 && sizeof...(A) == sizeof...(BlockSize) && (detail::Operand<A> && ...))
std::string generate_ceres(const GenerateOptions& options, const F& functor, const A&... examples) {
  detail::Examples one{{}, {}, true};
  one.add(examples...);
  return detail::generate_functor<Residuals, BlockSize...>(options, functor, one);
}
// The same with only the paths that these examples take.
template <int Residuals, int... BlockSize, detail::CeresFunctor<BlockSize...> F, detail::Operand... A>
  requires(Residuals > 0 && sizeof...(A) == sizeof...(BlockSize))
std::string generate_ceres(const GenerateOptions& options, const F& functor, const PathsOf<A...>& paths) {
  return detail::generate_functor<Residuals, BlockSize...>(options, functor, paths.examples_);
}
template <int Residuals, int... BlockSize, detail::CeresFunctor<BlockSize...> F, class... A>
std::string generate_ceres(const std::convertible_to<std::string> auto& name, const F& functor, const A&... examples) {
  return pullback::generate_ceres<Residuals, BlockSize...>(GenerateOptions{name}, functor, examples...);
}

}  // namespace pullback
