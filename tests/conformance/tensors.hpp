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

inline Result at_own_rank(const Case& c, Result result, int rank) {
  restore_shape(c, result, [rank](const Shape& shape) { return at_rank(shape, rank); });
  return result;
}

template <class Op>
struct Weighted {
  constexpr auto operator()(const auto& x, const auto& rest, const auto& cotangent) const {
    const auto y = std::apply(Op{}, std::tuple_cat(x, rest));
    return (pb::reshape(y, y.size()) * pb::slice(cotangent, {0}, {y.size()})).sum();
  }
};

template <class... Op>
struct TwoOrders {
  constexpr auto operator()(const auto& x, const auto& rest, const auto& cotangent, const auto& tangent) const {
    return std::make_tuple(std::tuple{std::apply(Op{}, std::tuple_cat(x, rest)),
                                      pb::jvp(pb::grad(Weighted<Op>{}))(x, rest, cotangent, tangent)}...);
  }
};

// Ops of one signature share a program, and a case reads the results of the one that is `chosen`.
template <class... Op>
struct OneOf {
  std::size_t chosen;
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

// Calls the op on the views `x`, which are the inputs of these names, and then on `rest`.
template <class... Op, class... X, class... Rest>
Result differentiate(const Case& c, const std::vector<std::string>& names, OneOf<Op...> op, const std::tuple<X...>& x,
                     const Rest&... rest) {
  return [&]<std::size_t... k>(std::index_sequence<k...>) {
    const std::vector<double> g = flat_cotangents(c);
    const std::vector<double> zeros(g.size());
    const auto along = [&](const auto& like, const std::string& name) {
      return pb::view((c.tangents.contains(name) ? c.tangent(name).values<double>() : zeros).data(), like.shape());
    };
    const auto all = pb::eval(TwoOrders<Op...>{})(x, std::tuple<Rest...>{rest...}, pb::view(g.data(), g.size()),
                                                  std::tuple{along(std::get<k>(x), names[k])...});
    const auto [y, derivatives] =
        std::apply([&](const auto&... one) { return *std::array{&one...}.at(op.chosen); }, all);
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
template <std::default_initializable Op, class... X, class... Rest>
  requires std::is_empty_v<Op>
Result differentiate(const Case& c, const std::vector<std::string>& names, Op /*op*/, const std::tuple<X...>& x,
                     const Rest&... rest) {
  return differentiate(c, names, OneOf<Op>{0}, x, rest...);
}

// A function object that calls pb::`op`, under the name that the cases give it.
#define PULLBACK_CASE_OP(op)                                                   \
  struct op {                                                                  \
    static constexpr const char* name = #op;                                   \
    constexpr auto operator()(const auto&... x) const { return pb::op(x...); } \
  }

// Registers `run(c, OneOf<Op...>)` for each op.
template <class... Op>
bool register_all(auto run) {
  std::size_t k = 0;
  (Register(Op::name, [run, op = OneOf<Op...>{k++}](const Case& c) { return run(c, op); }), ...);
  return true;
}

}  // namespace conformance
