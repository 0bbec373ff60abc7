// Runs a case whose arrays are real tensors, through one program for its value, gradients and second derivatives.
//
// Every traced function costs compile time. So attributes are arguments, and most runners view a case's arrays at one
// rank, with axes of size 1 added or neighbouring axes merged. tests/tensor/ and tests/sparse/ cover the other ranks.
#pragma once

#include <pullback/pullback.hpp>

#include "conformance/case.hpp"

namespace conformance {

namespace pb = pullback;

// The axes from `first` up to `last`, at the given rank: ones go in front, or the leading axes are merged.
inline Shape at_rank(const Shape& shape, int rank, int first = 0, int last = -1) {
  Shape part(shape.begin() + first, last < 0 ? shape.end() : shape.begin() + last);
  while (std::cmp_less(part.size(), rank)) part.insert(part.begin(), 1);
  while (std::cmp_greater(part.size(), rank)) part.at(1) *= part[0], part.erase(part.begin());
  return part;
}

// The first `count` axes at the given rank, then all others as one.
inline Shape as_rows(const Shape& shape, int count, int rank) {
  Shape rows = at_rank(shape, rank, 0, count);
  rows.push_back(at_rank(shape, 1, count)[0]);
  return rows;
}

template <int Rank>
std::array<std::ptrdiff_t, std::size_t(Rank)> extents(const Shape& shape) {
  if (shape.size() != Rank) throw std::invalid_argument("the runner expects another rank");
  std::array<std::ptrdiff_t, std::size_t(Rank)> all{};
  std::copy(shape.begin(), shape.end(), all.begin());
  return all;
}

template <int Rank, class T = double>
auto tensor(const Array& x, const Shape& shape) {
  return pb::view(x.values<T>().data(), extents<Rank>(shape));
}
template <int Rank, class T = double>
auto tensor(const Array& x) {
  return tensor<Rank, T>(x, at_rank(x.shape, Rank));
}

inline Array to_array(double x) { return Array(x); }
template <int Rank>
Array to_array(const pb::Tensor<double, Rank>& x) {
  return {Shape(x.shape().begin(), x.shape().end()), x.data()};
}

// Gives the output the shape that the case expects, if that is the one that `seen` has at the runner's rank.
inline void restore_shape(const Case& c, Result& result, auto seen) {
  if (c.expects_error()) return;
  const Shape& expected = c.expected.outputs.at(0).shape;
  if (result.outputs.at(0).shape == seen(expected)) result.outputs[0].shape = expected;
}

template <class Op>
struct Weighted {
  constexpr auto operator()(const auto& x, const auto& rest, const auto& cotangent) const {
    const auto y = std::apply(Op{}, std::tuple_cat(x, rest));
    return (pb::reshape(y, y.size()) * pb::slice(cotangent, {0}, {y.size()})).sum();
  }
};

template <class Op>
struct TwoOrders {
  constexpr auto operator()(const auto& x, const auto& rest, const auto& cotangent, const auto& tangent) const {
    return std::tuple{std::apply(Op{}, std::tuple_cat(x, rest)),
                      pb::jvp(pb::grad(Weighted<Op>{}))(x, rest, cotangent, tangent)};
  }
};

// The cotangents one after another, with zeros to spare: a case that is to be refused has none, and must not be refused
// for that.
inline std::vector<double> flat_cotangents(const Case& c) {
  std::vector<double> flat;
  for (const Array& one : c.cotangents)
    flat.insert(flat.end(), one.values<double>().begin(), one.values<double>().end());
  flat.resize(flat.size() + 4096);
  return flat;
}

// Calls `Op` on the views `x`, which are the inputs of these names, and then on `rest`.
template <class Op, class... X, class... Rest>
Result differentiate(const Case& c, const std::vector<std::string>& names, Op /*op*/, const std::tuple<X...>& x,
                     const Rest&... rest) {
  return [&]<std::size_t... k>(std::index_sequence<k...>) {
    const auto along = [&]<class View>(const View& like, const std::string& name) {
      using Owned = pb::Tensor<double, View::rank>;
      const auto found = c.tangents.find(name);
      if (found != c.tangents.end()) return Owned(pb::view(found->second.values<double>().data(), like.shape()));
      return Owned(like.shape());
    };
    const std::vector<double> g = flat_cotangents(c);
    const auto [y, derivatives] = pb::eval(TwoOrders<Op>{})(
        x, std::tuple<Rest...>{rest...}, pb::view(g.data(), g.size()), std::tuple{along(std::get<k>(x), names[k])...});
    Result result{{to_array(y)}, {}, {}};
    const auto keep = [&](NamedArrays& to, const auto& derivative, const auto& like, const std::string& name) {
      Array& kept = to[name] = to_array(derivative);
      if (std::ranges::equal(kept.shape, like.shape()) && c.inputs.contains(name)) kept.shape = c.input(name).shape;
    };
    (keep(result.gradients, std::get<k>(std::get<0>(derivatives)), std::get<k>(x), names[k]), ...);
    (keep(result.hvp, std::get<k>(std::get<1>(derivatives)), std::get<k>(x), names[k]), ...);
    return result;
  }(std::index_sequence_for<X...>{});
}

}  // namespace conformance
