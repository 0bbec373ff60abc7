// `pb::generate`: traces a function on Symbols, and writes it as a header.
#pragma once

#include <functional>

#include "pullback/generate/examples.hpp"
#include "pullback/generate/writer.hpp"

namespace pullback {
namespace detail {

// Runs a pack's lanes one by one. Results wait until all lanes have them.
inline std::string by_lanes_text(const ArraySizes& arrays) {
  std::string gather;
  std::string scatter;
  std::vector<std::string> arguments;
  const auto copy = [&](const std::vector<Index>& sizes, const char* buffer, const auto& line) {
    Index start = 0;
    for (std::size_t k = 0; k < sizes.size(); start += sizes[k++]) {
      arguments.push_back(buffer + (" + " + std::to_string(start)));
      if (sizes[k] > 0)
        line("for (int i = 0; i < " + std::to_string(sizes[k]) + "; ++i) ", std::to_string(k), std::to_string(start));
    }
    return std::to_string(std::max<Index>(start, 1));
  };
  const std::string in = copy(arrays.in, "x", [&](auto loop, auto k, auto start) {
    gather += "    " + loop + "x[" + start + " + i] = in" + k + "[i][lane];\n";
  });
  const std::string out = copy(arrays.out, "y", [&](auto loop, auto k, auto start) {
    scatter += "  " + loop + "out" + k + "[i] = results[" + start + " + i];\n";
  });
  return "template <class T>\nPULLBACK_GENERATED_PART bool by_lanes(" + arrays.parameters() + ") {\n  Real<T> x[" + in +
         "], y[" + out + "];\n  T results[" + out + "]{};\n  for (int lane = 0; lane < lanes<T>; ++lane) {\n" + gather +
         "    if (!run<Real<T>>(" + listed(arguments.size(), [&](std::size_t k) { return arguments[k]; }) +
         ")) return false;\n    for (int i = 0; i < " + out + "; ++i) results[i][lane] = y[i];\n  }\n" + scatter +
         "  return true;\n}\n\n";
}

// Adds the arrays' sizes, and gives a line of comment for each.
template <class Element>
std::string describe_arrays(const char* prefix, const std::vector<Grid<Element>>& grids, std::vector<Index>& sizes) {
  std::string text;
  for (const Grid<Element>& grid : grids) {
    text += "//   " + (prefix + std::to_string(sizes.size())) + ": " + std::to_string(grid.rows) + " x " +
            std::to_string(grid.cols) + "\n";
    sizes.push_back(grid.rows * grid.cols);
  }
  return text;
}

// `call` takes the steps of the arguments, and gives those of the results.
template <Handle V = Value>
std::string generate_function(const GenerateOptions& options, const Examples& examples,
                              const std::function<Grids(const Grids&)>& call) {
  const std::string& name = options.name;
  if (!is_identifier(name) || name == "T" || name == "std" || name == "main")
    fail<Error>(generate_label, "the name '%.80s' is not an identifier that a function can have", name.c_str());
  BasicTracer<V> tracer(options);
  const Grids inputs = examples.inputs(tracer.traced());
  ArraySizes arrays;
  const std::string arguments = describe_arrays("in", inputs, arrays.in);
  std::string results;
  DecisionTree tree;
  const auto run = [&] {
    const Grids outputs = call(inputs);
    arrays.out.clear();
    const std::string shapes = describe_arrays("out", outputs, arrays.out);
    if (std::exchange(results, shapes) != shapes && tracer.run_count() > 1)
      fail<ShapeError>(generate_label, "the sizes of the results differ from path to path");
    return flattened(outputs);
  };
  tracer.explore(examples.points, examples.all_paths, run, [&](const Path& path) { tree.add(path); });

  const std::string inner = name + (name.back() == '_' ? "generated" : "_generated");
  HeaderWriter<V> writer(tracer, inner);
  std::string body = "  return " + inner + "::run(" + arrays.arguments() + ");\n";
  if (writer.add_function("run", std::move(tree), arrays)) {
    writer.add_text(by_lanes_text(arrays));
    body = "  if (" + inner + "::run(" + arrays.arguments() + ")) return true;\n" +
           "  if constexpr (std::is_floating_point_v<T>) return false;\n  else return " + inner + "::by_lanes(" +
           arrays.arguments() + ");\n";
  }
  return writer.finish(
      "// " + name + " reads and writes these arrays. Matrices lie by column.\n" + arguments + results +
          "// T is double, float, or a pack of either, declared with __attribute__((vector_size(BYTES))).\n"
          "// Where a path was not generated or a check fails, it returns false and writes nothing.\n",
      "template <class T>\n[[nodiscard]] PULLBACK_GENERATED inline bool " + name + "(" +
          arrays.list("const T* ", "T* ") + ") noexcept {\n" + body + "}\n");
}

template <class... A, class F>
std::string generate_at(const GenerateOptions& options, const F& f, const Examples& examples) {
  using S = Symbol<std::conditional_t<(any_leaf<IsDoublePrecision, A>() || ...), double, float>>;
  return generate_function(options, examples, [&](const Grids& inputs) {
    const auto call = [&](const auto&... x) {
      const auto value = f(x...);
      static_assert(Operands<std::remove_const_t<decltype(value)>>,
                    "pullback: a generated function returns scalars, Eigen objects or vectors, or a tuple of such.");
      return grids_of(value);
    };
    return std::apply(call, symbols_like<S, std::tuple<A...>>(inputs));
  });
}

}  // namespace detail

// The text of a header with f as a function of pointers. The examples give the sizes, and all paths are generated.
template <class F, class... A>
  requires(sizeof...(A) > 0)
std::string generate(const GenerateOptions& options, const F& f, const A&... examples) {
  static_assert((detail::RealOperands<A> && ...),
                "pullback: the arguments of a generated function are real scalars, vectors and matrices; capture all "
                "else, which is then a constant.");
  detail::Examples one{{}, {}, true};
  one.add(examples...);
  return detail::generate_at<A...>(options, f, one);
}
// The same with only the paths that these examples take.
template <class F, class... A>
std::string generate(const GenerateOptions& options, const F& f, const PathsOf<A...>& paths) {
  return detail::generate_at<A...>(options, f, paths.examples_);
}
template <class F, class... A>
std::string generate(const std::convertible_to<std::string> auto& name, const F& f, const A&... examples) {
  return pullback::generate(GenerateOptions{name}, f, examples...);
}

}  // namespace pullback
