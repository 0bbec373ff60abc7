// The arguments that a function is traced at.
#pragma once

#include "pullback/generate/operand.hpp"

namespace pullback {
namespace detail {

template <class Leaf>
using IsNoRealArgument = std::bool_constant<!requires { requires is_differentiable(FormOf<Leaf>::type); }>;
template <class X>
concept RealOperands = Operands<X> && !any_leaf<IsNoRealArgument, X>();

template <class Leaf>
using IsDoublePrecision = std::bool_constant<FormOf<Leaf>::type == Type::f64>;

struct Examples {
  std::vector<Grid<double>> shapes;  // of each leaf
  std::vector<Point> points;
  bool all_paths;

  void add(const auto&... arguments) {
    std::vector<Grid<double>> grids;
    const auto number = [](auto x) { return double(x); };
    (for_each_leaf(arguments, [&](auto /*position*/, const auto& leaf) { grids.push_back(grid_of(leaf, number)); }),
     ...);
    if (points.empty()) shapes = grids;
    Point& point = points.emplace_back();
    for (const Grid<double>& grid : grids) {
      if (grid.rows != shapes[point.size()].rows || grid.cols != shapes[point.size()].cols)
        fail<ShapeError>(generate_label, "argument %zu of example %zu has another size than in the first", point.size(),
                         points.size() - 1);
      point.push_back(grid.elements);
    }
  }

  // The steps that read the generated function's arguments.
  Grids inputs(Builder* builder) const {
    Grids all;
    for (const Grid<double>& shape : shapes) {
      Grid<Value> grid{shape.rows, shape.cols, {}};
      for (Index k = 0; k < shape.rows * shape.cols; ++k)
        grid.elements.push_back(Input::of(builder, int(all.size()), k));
      all.push_back(grid);
    }
    return all;
  }
};

}  // namespace detail

// Example arguments, of which only the paths are generated.
template <class... A>
class PathsOf {
 public:
  detail::Examples examples_{{}, {}, false};

  // Adds the path of another example.
  PathsOf& and_of(const A&... arguments) & { return examples_.add(arguments...), *this; }
  PathsOf and_of(const A&... arguments) && { return std::move(and_of(arguments...)); }
};

template <detail::RealOperands... A>
PathsOf<detail::OwnedOf<A>...> paths_of(const A&... arguments) {
  PathsOf<detail::OwnedOf<A>...> paths;
  paths.examples_.add(arguments...);
  return paths;
}

}  // namespace pullback
