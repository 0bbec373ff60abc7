// Where the entries of a sparse tensor lie. A pattern is checked once and never changes, so it cannot go stale.
#pragma once

#include <memory>
#include <vector>

#include "pullback/kernels/ids.hpp"
#include "pullback/operands/structure.hpp"
#include "pullback/operands/tensor.hpp"

namespace pullback {
namespace detail {

// The entries' positions along one axis. At 32 bits they cost the loops that read them half the traffic.
template <Id Int>
struct SharedIds {
  std::shared_ptr<const std::vector<Int>> ids;
};
inline constexpr Index max_narrow_extent = std::numeric_limits<std::int32_t>::max();

template <Id Int>
struct Plain<SharedIds<Int>> {
  using Form = form::Tensor<Type::i32, 1>;
  using Owned = Tensor<Int, 1>;
  static constexpr bool borrows = true;
  static View<Int, 1> view(const SharedIds<Int>& x, const Arena& arena) {
    const auto& ids = *arena.copy(x)->ids;  // The pattern may be a local that dies before the program runs.
    return dense_view(const_cast<Int*>(ids.data()), Order::row_major, ids.size());
  }
};

// No dense operand may be as long as an axis beyond 32 bits, so along one only the order of the positions matters.
template <Id Int, Id Wide>
SharedIds<Int> narrow_ids(std::vector<Wide> wide, Index extent) {
  if (extent > max_narrow_extent) {
    const auto all = [](std::vector<Wide>& x) { return dense_view(x.data(), Order::row_major, x.size()); };
    std::vector<Wide> order(wide.size());
    std::vector<Wide> ranks(wide.size());
    sort_order(order.data(), ranks.data(), all(wide));
    rank_keys(all(ranks), all(wide), all(order));
    wide.swap(ranks);
  }
  return {std::make_shared<const std::vector<Int>>(wide.begin(), wide.end())};
}

template <class T>
concept IndexMatrix = PlainOperand<T> && is_integer(FormOf<T>::type) &&
                      (EigenDense<T> || (FormOf<T>::kind == Kind::tensor && FormOf<T>::rank == 2));

// A pattern inside a traced function: the ids of each axis, then the extents.
template <class... Part>
struct TracedPattern {
  std::tuple<Part...> parts;
};

}  // namespace detail

// Copies are cheap, and share their memory.
template <int Rank>
class Pattern {
  static_assert(Rank >= 1 && Rank <= detail::max_rank, "pullback: a pattern's rank is 1 to 8.");
  using Narrow = detail::Delayed<std::int32_t, Pattern>;
  using Wide = detail::Delayed<detail::Index, Pattern>;

 public:
  // No entries, in a shape of zeros.
  Pattern() { ids_.fill(detail::narrow_ids<Narrow, Wide>({}, 0)); }

  // Row k of `indices` is where entry k lies. Entries may come in any order, and may repeat.
  template <detail::IndexMatrix Indices>
  Pattern(const Indices& indices, const detail::Extents<Rank>& extents) : shape_(extents) {
    if constexpr (detail::EigenDense<Indices>) read(indices.eval(), indices.rows(), indices.cols());
    else read(indices, indices.extent(0), indices.extent(1));
  }
  template <detail::IndexMatrix Indices, class Shape>
    requires requires(const Shape& extents) { requires std::integral<std::remove_cvref_t<decltype(*extents.begin())>>; }
  Pattern(const Indices& indices, const Shape& extents) : Pattern(indices, to_extents(extents)) {}

  // Moving would leave a pattern without ids.
  Pattern(const Pattern&) = default;
  Pattern& operator=(const Pattern&) = default;
  ~Pattern() = default;

  // The number of entries.
  detail::Index size() const { return detail::Index(ids_[0].ids->size()); }
  const detail::Extents<Rank>& shape() const { return shape_; }

 private:
  friend detail::Structure<Pattern>;

  static detail::Extents<Rank> to_extents(const auto& given) {
    if (std::cmp_not_equal(given.size(), Rank))
      detail::fail<ShapeError>("Pattern", "the shape has %td extents, where %d are expected",
                               detail::Index(given.size()), Rank);
    detail::Extents<Rank> extents;
    std::transform(given.begin(), given.end(), extents.begin(), [](auto n) { return detail::to_index(n); });
    return extents;
  }

  void read(const auto& indices, detail::Index count, detail::Index columns) {
    using namespace detail;
    if (columns != Rank)
      fail<ShapeError>("Pattern", "the indices have %td columns, where %d are expected", columns, Rank);
    if (count > max_narrow_extent)
      fail<LimitError>("Pattern", "%td entries are more than %td", count, max_narrow_extent);
    for (int axis = 0; axis < Rank; ++axis) {
      const Index n = shape_[std::size_t(axis)];
      if (n < 0) fail<ShapeError>("Pattern", "extent %d is %td, which is negative", axis, n);
      std::vector<Wide> wide(static_cast<std::size_t>(count));
      for (Index k = 0; k < count; ++k) {
        const Index i = wide[std::size_t(k)] = to_index(indices(k, axis));
        if (i < 0 || i >= n) fail<IndexError>("Pattern", "indices[%td, %d] is %td, outside [0, %td)", k, axis, i, n);
      }
      ids_[std::size_t(axis)] = narrow_ids<Narrow>(std::move(wide), n);
    }
  }

  std::array<detail::SharedIds<Narrow>, std::size_t(Rank)> ids_;
  detail::Extents<Rank> shape_{};
};

namespace detail {

template <class... Part>
struct Structure<TracedPattern<Part...>> {
  static constexpr int size = sizeof...(Part);
  template <int k>
  static constexpr auto& get(auto& x) {
    return std::get<std::size_t(k)>(x.parts);
  }
  template <class... Other>
  using Owned = TracedPattern<Other...>;
  template <class... Other>
  static constexpr TracedPattern<Other...> traced(const Other&... part) {
    return {{part...}};
  }
};

template <int Rank>
struct Structure<Pattern<Rank>> : Structure<TracedPattern<>> {
  static constexpr int size = 2 * Rank;
  template <int k>
  static constexpr auto& get(auto& x) {
    if constexpr (k < Rank) return x.ids_[k];
    else return x.shape_[k - Rank];
  }
};

template <class T>
concept AnyPattern = std::is_base_of_v<Structure<TracedPattern<>>, Structure<T>> ||
                     requires(const T& x) { []<class... Part>(const TracedPattern<Part...>&) {}(x); };

}  // namespace detail
}  // namespace pullback
