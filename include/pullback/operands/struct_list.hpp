// `std::vector` and `std::array` of adapted structs. Their length and their members' sizes may differ from call to
// call, so a program sees three flat vectors: the floating-point numbers, the integers, and a table of where each
// member lies.
//
// A row of the table has, for each leaf of one struct, its offset and then its extents. Matrices lie by column.
#pragma once

#include "pullback/operands/struct.hpp"

namespace pullback::detail {

enum class Packing : std::uint8_t { reals, integers, table };

template <class S, class Leaves = std::make_integer_sequence<int, leaf_count<S>()>>
struct StructLayout;
template <class S, int... k>
struct StructLayout<S, std::integer_sequence<int, k...>> {
  static constexpr Type real_type = common_type<form::Scalar<Type::f32>, form::Scalar<FormOf<LeafOf<S, k>>::type>...>();
  // Where the entries of leaf n start in a row.
  static constexpr int column(int n) { return (0 + ... + (k < n ? 1 + FormOf<LeafOf<S, k>>::rank : 0)); }
  static constexpr int width = column(sizeof...(k));
};

template <class List>
concept StructList = Adapted<typename List::value_type> && !Adapted<List> && requires(List& x) { x.data(); };

// Calls `visit` on each element of a leaf, in the order in which it is packed.
template <class T>
constexpr void for_each_packed(T& x, const auto& visit) {
  using Form = FormOf<T>;
  if constexpr (Number<T>) {
    visit(x);
  } else if constexpr (requires { Plain<T>::by_element; }) {
    for (Index k = 0; k < Form::rows * Form::cols; ++k)
      visit(Plain<T>::element(x, k % Form::rows * Form::cols + k / Form::rows));
  } else if constexpr (const auto all = Plain<T>::target(x); EigenForm<Form> && Form::rank == 2) {
    for (Index j = 0; j < all.extent[1]; ++j)
      for (Index i = 0; i < all.extent[0]; ++i) visit(all(i, j));
  } else {
    for (Index k = 0, size = all.size(); k < size; ++k) visit(all.data[k]);
  }
}

template <class T>
constexpr Index extent_of_leaf([[maybe_unused]] T& x, int axis) {
  if constexpr (Number<T> || requires { Plain<T>::by_element; }) return FormOf<T>::extents[axis];
  else return Plain<T>::target(x).extent[axis];
}

// One of the three vectors.
template <StructList List, Packing packing>
struct PackedList {
  List* list;
};

template <bool is_literal>
struct MaybeLiteral {};
template <>
struct MaybeLiteral<true> {
  static constexpr bool literal = true;
};

template <class List, Packing packing>
    struct Plain<PackedList<List, packing>> : MaybeLiteral < requires {
  std::tuple_size<List>::value;
} && !any_leaf<IsRunTimeOnly, typename List::value_type>()> {
  using Part = PackedList<List, packing>;
  using Layout = StructLayout<typename List::value_type>;
  static constexpr Type type = packing == Packing::reals ? Layout::real_type : Type::i64;
  using Element = Native<type>;
  using Form = form::Dense<type, Kind::matrix, dynamic, 1>;
  using Owned = Eigen::VectorX<Element>;

  // Calls `visit` on each of the vector's numbers, where it lies in the list.
  static constexpr void for_each(const Part& x, const auto& visit) {
    Index offsets[2]{};
    for (auto& item : *x.list) {
      for_each_leaf(item, [&]<class T>(auto /*position*/, T& leaf) {
        constexpr bool is_real = is_differentiable(FormOf<T>::type);
        if constexpr (packing == Packing::table) {
          Index size = 1;
          visit(offsets[int(is_real)]);
          for (int axis = 0; axis < FormOf<T>::rank; ++axis) {
            const Index n = extent_of_leaf(leaf, axis);
            visit(n), size *= n;
          }
          offsets[int(is_real)] += size;
        } else if constexpr (is_real == (packing == Packing::reals)) {
          for_each_packed(leaf, visit);
        }
      });
    }
  }

  // `allocate(count)` gives the memory.
  static constexpr View<Element, 1> pack(const Part& x, const auto& allocate) {
    Index count = 0;
    for_each(x, [&count](const auto& /*number*/) { ++count; });
    const auto all = dense_view(allocate(count), Order::row_major, count);
    Element* next = all.data;
    for_each(x, [&next](const auto& number) { *next++ = Element(number); });
    return all;
  }
  static View<Element, 1> view(const Part& x, const Arena& arena) {
    return pack(x, [&](Index count) { return arena.array<Element>(count); });
  }

  // As an output, the first part takes the results of all three.
  static constexpr int assembles = packing == Packing::reals ? 3 : 0;
  static constexpr View<Element, 1> target(const Part& /*x*/) { return {}; }
  static constexpr void assemble(const Part& x, const Arena& /*arena*/, const View<Element, 1>& reals,
                                 const View<Index, 1>& integers, const View<Index, 1>& table) {
    const Index count = table.size() / Layout::width;
    if constexpr (requires { x.list->resize(1); }) x.list->resize(std::size_t(count));
    if (Index(x.list->size()) != count)
      fail<ShapeError>("into", "the output has %zu structs, where the result has %td", x.list->size(), count);
    Index entry = 0;
    for (auto& item : *x.list) {
      for_each_leaf(item, [&]<class T>(auto /*position*/, T& leaf) {
        Index next = table(entry++);
        Index extent[unsigned(FormOf<T>::rank + 1)]{};
        for (int axis = 0; axis < FormOf<T>::rank; ++axis) extent[axis] = table(entry++);
        if constexpr (requires { Plain<T>::resize(leaf, extent); }) Plain<T>::resize(leaf, extent);
        for_each_packed(leaf, [&]<class E>(E& number) {
          if constexpr (is_differentiable(FormOf<T>::type)) number = E(reals(next++));
          else number = E(integers(next++));
        });
      });
    }
  }
};

}  // namespace pullback::detail
