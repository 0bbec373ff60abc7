// A `std::vector` or `std::array` of adapted structs inside a traced function. operands/struct_list.hpp has its layout.
#pragma once

#include "pullback/operands/struct_list.hpp"
#include "pullback/ops/tensor/axes.hpp"

namespace pullback {
namespace detail {

// The leaf of struct `index` whose entries start at that column of the table.
template <class Form, int column, int width>
struct Unpacking {
  static constexpr const char* name = "list of structs";
  template <Handle V>
  static constexpr Value lower(V numbers, V table, V index) {
    const V count = map<Quotient<false>>(V(table.extent(0)), V(integer(table.builder, width)));
    const V row = V(within(V(converted(index, Type::i64)), integer(table.builder, 1), count, 0)) * width;
    const V offset = item(table, row + column);
    if constexpr (Form::rank == 0) return converted(V(item(numbers, offset)), Form::type);
    Values shape;
    V size = integer(table.builder, 1);
    for (int axis = 0; axis < Form::rank; ++axis) {
      shape.push(Form::extents[axis] == dynamic ? item(table, row + (column + 1 + axis))
                                                : integer(table.builder, Form::extents[axis]));
      size = size * V(shape.back());
    }
    const V all = converted(V(take<Slice>(numbers, {offset}, {size})), Form::type);
    if constexpr (EigenForm<Form> && Form::rank == 2)
      return transposed(V(reshape_unchecked(all, {shape[1], shape[0]})));
    else return reshape_unchecked(all, shape);
  }
};

// Its inputs are two tables.
struct SameTable : CheckOp<trait::data_dependent> {
  static constexpr const char* name = "list of structs";
  static constexpr void run(auto& /*context*/, Index& y, View<Index, 1> a, View<Index, 1> b) {
    bool same = a.size() == b.size();
    for (y = 0; same && y < a.size(); ++y) same = a(y) == b(y);
    if (!same) fail<ShapeError>(name, "a tangent or cotangent has other sizes than the list that it belongs to");
  }
  template <Handle V>
  static constexpr Value lower(V reals, V a, V b) {
    return add_step<SameTable>(a.builder, Type::i64, {a, b}), reals;
  }
};

}  // namespace detail

// What a traced function gets for `List`. `list[i]` is one struct, for a plain or a traced i.
template <class List, class Reals, class Integers, class Table>
struct TracedList {
  Reals reals;
  Integers integers;
  Table table;

  constexpr auto operator[](const detail::IntegerOperand auto& i) const {
    return detail::rebuild<typename List::value_type>(Leaves<std::remove_cvref_t<decltype(i)>>{*this, i});
  }
  // Plain for a std::array, and traced for a std::vector.
  constexpr auto size() const {
    if constexpr (is_fixed) return detail::Index(std::tuple_size_v<List>);
    else return table.size() / detail::fixed_integer<Layout::width>(table.live_trace_());
  }
  constexpr auto front() const { return (*this)[0]; }
  constexpr auto back() const { return (*this)[size() - 1]; }

  // A range-based `for` over a std::array is traced once for each struct.
  class Iterator {
   public:
    constexpr Iterator(const TracedList* list, detail::Index i) : list_(list), i_(i) {}
    constexpr auto operator*() const { return (*list_)[i_]; }
    constexpr Iterator& operator++() { return ++i_, *this; }
    constexpr bool operator==(const Iterator& other) const { return i_ == other.i_; }

   private:
    const TracedList* list_;
    detail::Index i_;
  };
  constexpr Iterator begin() const { return {this, 0}; }
  constexpr Iterator end() const {
    if constexpr (detail::demand<is_fixed, detail::Mistake::size_steering, void>()) return {this, size()};
    else return begin();
  }

 private:
  using Layout = detail::StructLayout<typename List::value_type>;
  static constexpr bool is_fixed = requires { std::tuple_size<List>::value; };

  template <class Int>
  struct Leaves {
    const TracedList& list;
    const Int& index;
    template <int k, class Leaf>
    constexpr auto leaf() const {
      using Form = detail::StrongForm<Leaf>;
      using Recipe = detail::Unpacking<Form, Layout::column(k), Layout::width>;
      if constexpr (detail::is_differentiable(Form::type))
        return detail::record<Recipe, Form>(list.reals, list.table, index);
      else return detail::record<Recipe, Form>(list.integers, list.table, index);
    }
  };
};

namespace detail {

template <class List>
struct ListStructure {
  static constexpr int size = 3;
  template <class... Part>
  using Owned = List;
  template <class... Part>
  static constexpr TracedList<List, Part...> traced(const Part&... part) {
    return {part...};
  }
};

template <StructList List>
struct Structure<List> : ListStructure<List> {
  template <int k>
  static constexpr PackedList<List, Packing(k)> get(const List& x) {
    return {const_cast<List*>(&x)};  // It is written to only as an output.
  }
};

template <class List, class... Part>
struct Structure<TracedList<List, Part...>> : ListStructure<List> {
  template <int k>
  static constexpr auto& get(auto& x) {
    if constexpr (k == 0) return x.reals;
    else if constexpr (k == 1) return x.integers;
    else return x.table;
  }
  // A derivative has the table of what it belongs to.
  static constexpr bool has_layout = true;
  template <bool seed>
  static constexpr auto on_layout(const auto& x, const auto& other) {
    using Reals = FormOf<decltype(other.reals)>;
    if constexpr (!seed) return ListStructure<List>::traced(other.reals, other.integers, x.table);
    else
      return ListStructure<List>::traced(record<SameTable, Reals>(other.reals, x.table, other.table), other.integers,
                                         x.table);
  }
};

}  // namespace detail
}  // namespace pullback
