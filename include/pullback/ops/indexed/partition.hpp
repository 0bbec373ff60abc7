// Splitting rows into parts, and stitching parts together. Both are gathers by a plan, so their rules scatter the other
// way, and a part that nobody reads costs nothing.
#pragma once

#include "pullback/ops/indexed/gather.hpp"

namespace pullback {
namespace detail {

// One more than a count, which must not wrap around.
struct Fenceposts : CheckOp<trait::shape_check> {
  static constexpr const char* name = "fenceposts";
  static constexpr void run(auto& context, Index& y, Index count) {
    if (__builtin_add_overflow(count, 1, &y)) fail<LimitError>(context.label, "the count %td is too large", count);
  }
};

struct Partitioning {
  static constexpr const char* name = "dynamic_partition";
  template <Handle V>
  static constexpr Value lower(V data, V partitions, V num_partitions) {
    const Labelled<V> all(data, partitions);
    const Value count = count_from(num_partitions);
    const Value ids = CheckedIds::of(all.ids, count, Role::partitions);
    const Value length = ids.extent(0);
    const Value posts = add_step<Fenceposts>(data.builder, Type::i64, {count});
    const Value plan = add_step<PartitionPlan>(data.builder, Type::none, {ids, count});
    const Value order = add_result(plan, 0, Type::i64, {length});
    const Value offsets = add_result(plan, 1, Type::i64, {posts});
    return bundle(data.builder, {gather_slices(all.rows, order), offsets});
  }
};

struct PartOfRows {
  static constexpr const char* name = "part";
  template <Handle V>
  static constexpr Value lower(V rows, V offsets, V which) {
    const V p = within(V(converted(which, Type::i64)), integer(rows.builder, 1), V(offsets.extent(0)) - 1, 0);
    const V start = item(offsets, p);
    Values counts = rows.shape();
    counts[0] = V(item(offsets, p + 1)) - start;
    // Gathering from the data itself means that the sorted rows are never stored.
    if (rows.template is<Gather>() && rows.attribute() == 0 && is_plan(V(rows.input(1)), offsets))
      return gather_slices(V(rows.input(0)), take<Slice>(V(rows.input(1)), {start}, {counts[0]}));
    return slice(rows, starts_at(start, 0, rows.rank()), counts);
  }
};

struct PartCount {
  static constexpr const char* name = "size";
  template <Handle V>
  static constexpr Value lower(V offsets) {
    return V(offsets.extent(0)) - 1;
  }
};

// The last writer of each row is found first, so the others get no cotangent.
template <Handle V>
constexpr Value stitch(V ids, V rows) {
  return gather_slices(rows, LastPosition::of(ids));
}

template <Type id_type, Type type>
struct Stitching {
  static constexpr const char* name = "dynamic_stitch";
  template <Handle V>
  static constexpr Value lower(V first, Handle auto... rest) {
    const Values given{first, rest...};
    Values ids;
    Values rows;
    for (int k = 0, count = given.size() / 2; k < count; ++k) {
      const Labelled<V> one(converted(V(given[count + k]), type), converted(V(given[k]), id_type));
      ids.push(one.ids);
      rows.push(one.rows);
    }
    const auto joined = [](const Values& parts) -> V {
      return parts.size() == 1 ? parts[0] : concat(V(parts[0]), parts, 0);
    };
    return stitch(joined(ids), joined(rows));
  }
};

struct SameParts : CheckOp<trait::data_dependent> {
  static constexpr const char* name = "same_parts";
  static constexpr void run(auto& context, Index& y, View<Index, 1> a, View<Index, 1> b) {
    if (a.extent[0] != b.extent[0])
      fail<ShapeError>(context.label, "there are %td parts of indices and %td of data", a.extent[0] - 1,
                       b.extent[0] - 1);
    for (Index p = 1; p < a.extent[0]; ++p)
      if (a(p) != b(p))
        fail<ShapeError>(context.label, "part %td has %td rows of indices and %td of data", p - 1, a(p) - a(p - 1),
                         b(p) - b(p - 1));
    y = 0;
  }
};

struct StitchingParts {
  static constexpr const char* name = "dynamic_stitch";
  template <Handle V>
  static constexpr Value lower(V indices, V index_offsets, V data, V data_offsets) {
    if (index_offsets != data_offsets) add_step<SameParts>(data.builder, Type::i64, {index_offsets, data_offsets});
    const Labelled<V> all(data, indices);
    return stitch(all.ids, all.rows);
  }
};

}  // namespace detail

// What `pb::dynamic_partition` returns: `parts[p]` is part p, for a plain or traced p.
template <class Rows, class Offsets>
class Parts {
 public:
  constexpr Parts() = default;
  constexpr Parts(Rows rows, Offsets offsets) : rows_(std::move(rows)), offsets_(std::move(offsets)) {}

  constexpr auto operator[](const detail::IntegerOperand auto& p) const {
    return detail::record<detail::PartOfRows, detail::FormOf<Rows>>(rows_, offsets_, p);
  }
  constexpr auto size() const {
    return detail::record<detail::PartCount, detail::form::Literal<detail::Type::i64>>(offsets_);
  }

  // All parts, one after another. Part p has the rows from offsets()[p] up to offsets()[p + 1].
  constexpr const Rows& rows() const { return rows_; }
  constexpr const Offsets& offsets() const { return offsets_; }

 private:
  friend detail::Structure<Parts>;
  Rows rows_;
  Offsets offsets_;
};

template <class Rows, class Offsets>
struct detail::Structure<Parts<Rows, Offsets>> {
  static constexpr int size = 2;
  template <int k>
  static constexpr auto& get(auto& x) {
    if constexpr (k == 0) return x.rows_;
    else return x.offsets_;
  }
  template <class... Part>
  using Owned = decltype(Parts{std::declval<Part>()...});
  static constexpr auto traced(const auto& rows, const auto& offsets) { return Parts{rows, offsets}; }
};

// Part p stacks the slices data[i...] with partitions[i...] == p, in row-major order.
template <detail::Operand Data, detail::Operand Ids>
constexpr auto dynamic_partition(const Data& data, const Ids& partitions,
                                 const detail::IntegerOperand auto& num_partitions) {
  using namespace detail;
  static_assert(rank_after_ids<Data, Ids>() >= 0);
  using Offsets = form::Dense<Type::i64, Kind::matrix, dynamic, 1>;
  auto [rows, offsets] =
      RecordingSeveral<Partitioning, decltype(form_of_rows<Data, Ids>()), Offsets>{}(data, partitions, num_partitions);
  return Parts{std::move(rows), std::move(offsets)};
}

// out[indices[m][i...]] = data[m][i...], in order of m. The last writer of a row wins, and unwritten rows are 0.
template <detail::Operand... Ids, detail::Operand... Data>
constexpr auto dynamic_stitch(const std::tuple<Ids...>& indices, const std::tuple<Data...>& data) {
  using namespace detail;
  static_assert(sizeof...(Ids) == sizeof...(Data) && sizeof...(Data) > 0,
                "pullback: dynamic_stitch takes as many indices as data; give two tuples of one length.");
  using FirstIds = std::tuple_element_t<0, std::tuple<Ids...>>;
  using FirstData = std::tuple_element_t<0, std::tuple<Data...>>;
  static_assert(
      ((rank_after_ids<Data, Ids>() == rank_after_ids<FirstData, FirstIds>()) && ...),
      "pullback: dynamic_stitch takes slices of one rank; reshape each data to its indices' shape and the slice's.");
  constexpr Type type = operand_type<Domain::numbers, FormOf<Data>...>();
  constexpr Type id_type = ((FormOf<Ids>::type == Type::i32) && ...) ? Type::i32 : Type::i64;
  using Form = decltype(form_of_rows<FirstData, FirstIds, type>());
  return std::apply(
      [&](const auto&... ids) {
        return std::apply([&](const auto&... x) { return record<Stitching<id_type, type>, Form>(ids..., x...); }, data);
      },
      indices);
}

template <class Ids, class IdOffsets, class Data, class DataOffsets>
constexpr auto dynamic_stitch(const Parts<Ids, IdOffsets>& indices, const Parts<Data, DataOffsets>& data) {
  using namespace detail;
  static_assert(rank_after_ids<Data, Ids>() >= 0);
  return record<StitchingParts, decltype(form_of_rows<Data, Ids>())>(indices.rows(), indices.offsets(), data.rows(),
                                                                     data.offsets());
}

}  // namespace pullback
