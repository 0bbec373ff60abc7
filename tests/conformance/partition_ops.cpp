#include "conformance/tensors.hpp"

namespace conformance {
namespace {

void add_to(NamedArrays& sums, const NamedArrays& terms) {
  for (const auto& [name, term] : terms) {
    const auto [sum, is_new] = sums.emplace(name, term);
    auto& all = std::get<std::vector<double>>(sum->second.elements);
    for (std::size_t k = 0; !is_new && k < all.size(); ++k) all[k] += term.values<double>().at(k);
  }
}

// Part by part, since their number is known only at run time.
const Register partition_runner("dynamic_partition", [](const Case& c) {
  const Array& data = c.input("data");
  const Array& partitions = c.input("partitions");
  const Integer count = c.integer("num_partitions");
  Result result;
  for (Integer p = 0; p < count; ++p) {
    Case one = c;
    if (!c.expects_error()) {
      one.cotangents = {c.cotangent(std::size_t(p))};
      one.expected.outputs = {c.expected.outputs.at(std::size_t(p))};
    }
    Result part = differentiate(
        one, {"data"}, [](auto x, auto ids, auto n, auto k) { return pb::dynamic_partition(x, ids, n)[k]; },
        std::tuple{tensor<3>(data, as_rows(data.shape, partitions.rank(), 2))}, tensor<2, Integer>(partitions), count,
        p);
    restore_shape(one, part, [](const Shape& shape) { return as_rows(shape, 1, 1); });
    result.outputs.push_back(part.outputs.at(0));
    add_to(result.gradients, part.gradients);
    add_to(result.hvp, part.hvp);
  }
  return result;
});

// Always with four parts, of which those that the case lacks are empty.
const Register stitch_runner("dynamic_stitch", [](const Case& c) {
  if (c.inputs.size() > 8) throw std::invalid_argument("the runner takes at most four parts");
  const Array no_ids({0}, std::vector<Integer>{});
  const Array no_data({0, as_rows(c.input("data_0").shape, c.input("indices_0").rank(), 1).back()},
                      std::vector<double>{});
  const auto input = [&](const std::string& name, const Array& absent) -> const Array& {
    return c.inputs.contains(name) ? c.input(name) : absent;
  };
  const auto ids = [&](const std::string& m) { return tensor<2, Integer>(input("indices_" + m, no_ids)); };
  const auto data = [&](const std::string& m) {
    const Array& x = input("data_" + m, no_data);
    return tensor<3>(x, as_rows(x.shape, input("indices_" + m, no_ids).rank(), 2));
  };
  Result result = differentiate(
      c, {"data_0", "data_1", "data_2", "data_3"},
      [](auto a, auto b, auto d, auto e, auto indices) { return pb::dynamic_stitch(indices, std::tuple{a, b, d, e}); },
      std::tuple{data("0"), data("1"), data("2"), data("3")}, std::tuple{ids("0"), ids("1"), ids("2"), ids("3")});
  restore_shape(c, result, [](const Shape& shape) { return as_rows(shape, 1, 1); });
  return result;
});

}  // namespace
}  // namespace conformance
