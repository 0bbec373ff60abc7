#include "conformance/tensors.hpp"

namespace conformance {
namespace {

PULLBACK_CASE_OP(unsorted_segment_sum);
PULLBACK_CASE_OP(unsorted_segment_mean);
PULLBACK_CASE_OP(unsorted_segment_sqrt_n);
PULLBACK_CASE_OP(unsorted_segment_prod);
PULLBACK_CASE_OP(unsorted_segment_max);
PULLBACK_CASE_OP(unsorted_segment_min);
const bool unsorted =
    register_all<unsorted_segment_sum, unsorted_segment_mean, unsorted_segment_sqrt_n, unsorted_segment_prod,
                 unsorted_segment_max, unsorted_segment_min>([](const Case& c, auto op) {
      const Array& data = c.input("data");
      const Array& ids = c.input("segment_ids");
      Result result = differentiate(c, {"data"}, op, std::tuple{tensor<2>(data, as_rows(data.shape, ids.rank(), 1))},
                                    tensor<1, Integer>(ids), c.integer("num_segments"));
      restore_shape(c, result, [](const Shape& shape) { return as_rows(shape, 1, 1); });
      return result;
    });

const Register segment_sum_runner("segment_sum", [](const Case& c) {
  const Array& data = c.input("data");
  Result result = differentiate(
      c, {"data"}, [](auto x, auto ids) { return pb::segment_sum(x, ids); },
      std::tuple{tensor<2>(data, as_rows(data.shape, 1, 1))}, tensor<1, Integer>(c.input("segment_ids")));
  restore_shape(c, result, [](const Shape& shape) { return as_rows(shape, 1, 1); });
  return result;
});

const Register gather_runner("gather", [](const Case& c) {
  const Array& params = c.input("params");
  const Array& indices = c.input("indices");
  const int axis = int(c.integer("axis"));
  const int added = 3 - params.rank();
  Result result = differentiate(
      c, {"params"}, [](auto x, auto i, auto k) { return pb::gather(x, i, k); }, std::tuple{tensor<3>(params)},
      tensor<2, Integer>(indices), axis + added);
  restore_shape(c, result, [&](Shape shape) {
    shape.insert(shape.begin() + axis, std::size_t(2 - indices.rank()), 1);
    return at_rank(shape, 4);
  });
  return result;
});

template <int depth>
Result gather_nd(const Case& c) {
  const Array& params = c.input("params");
  const Array& indices = c.input("indices");
  Result result = differentiate(
      c, {"params"}, [](auto x, auto i) { return pb::gather_nd<depth>(x, i); },
      std::tuple{tensor<depth + 1>(params, as_rows(params.shape, depth, depth))}, tensor<3, Integer>(indices));
  restore_shape(c, result, [&](const Shape& shape) { return as_rows(shape, indices.rank() - 1, 2); });
  return result;
}

template <int depth>
Result scatter_nd(const Case& c) {
  const Array& indices = c.input("indices");
  const Array& updates = c.input("updates");
  const auto shape = std::tuple_cat(extents<depth + 1>(as_rows(c.integers("shape"), depth, depth)));
  Result result = differentiate(
      c, {"updates"}, [](auto u, auto i, auto n) { return pb::scatter_nd(i, u, n); },
      std::tuple{tensor<3>(updates, as_rows(updates.shape, indices.rank() - 1, 2))}, tensor<3, Integer>(indices),
      shape);
  restore_shape(c, result, [](const Shape& expected) { return as_rows(expected, depth, depth); });
  return result;
}

template <auto... run>
Result by_depth(const Case& c) {
  return std::array{run...}.at(std::size_t(c.input("indices").shape.back() - 1))(c);
}
const Register gather_nd_runner("gather_nd", by_depth<gather_nd<1>, gather_nd<2>, gather_nd<3>>);
const Register scatter_nd_runner("scatter_nd", by_depth<scatter_nd<1>, scatter_nd<2>, scatter_nd<3>>);

}  // namespace
}  // namespace conformance
