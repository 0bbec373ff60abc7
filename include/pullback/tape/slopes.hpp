// An element-wise op's value, slopes and curvatures on plain numbers, derived from its rule at compile time.
//
// Each op is lowered and swept once, into a short listing. A statement chains the listings of its ops, so a new kind
// of statement costs no program of its own.
#pragma once

#include "pullback/execution/registers.hpp"
#include "pullback/ops/elementwise.hpp"
#include "pullback/passes/reverse.hpp"

namespace pullback::detail {

// Lines 0 to `arity - 1` are the operands.
struct SlopeListing {
  static constexpr int most = 4;  // operands
  static constexpr int absent = -1;

  // The bits of `Line::serves`.
  static constexpr unsigned for_value = 1;
  static constexpr unsigned for_slope(int i) { return 2U << i; }
  static constexpr unsigned for_curvature(int i, int j) { return 2U << (most + most * i + j); }

  struct Line {
    Name op;
    Type type;
    int input[most];
    std::int64_t attribute;
    unsigned serves;
  };
  Line lines[128];
  int size;
  int value;
  int slope[most];
  int curvature[most][most];
  bool is_polynomial;  // Its slopes are finite wherever its operands are, and it ignores none of them.
};

// `Recipe::lower` on `arity` numbers of one type.
template <class Recipe, Type type, int... k>
constexpr SlopeListing list_slopes(std::integer_sequence<int, k...> /*operands*/) {
  constexpr int arity = sizeof...(k);
  Builder builder;
  const Values operands{given<Argument>(&builder, type, 0, nullptr, k)...};
  const Values x{variable(operands[k])...};
  const auto gradient = [&](Value y) {
    Reverse reverse(&builder, x);
    if (y) reverse.accumulate(y, constant(y, 1));
    reverse.run();
    return Values{reverse.cotangent(x[k])...};
  };
  const Value y = Recipe::lower(x[k]...);
  const Values slopes = gradient(y);
  const Values curvatures[] = {gradient(slopes[k])...};

  List<unsigned> serves(builder.size);
  serves[y.id] = SlopeListing::for_value;
  for (int i = 0; i < arity; ++i) {
    serves[slopes[i].id] |= SlopeListing::for_slope(i);
    for (int j = 0; j < arity; ++j) serves[curvatures[i][j].id] |= SlopeListing::for_curvature(i, j);
  }
  for (int id = builder.size - 1; id > 0; --id)
    for (int i = 0; i < (builder.has(id, kind::alias) ? 1 : builder.steps[id].count); ++i)
      serves[builder.input(id, i)] |= serves[id];

  SlopeListing listing{};
  listing.is_polynomial = true;
  List<int> line(builder.size);
  line[0] = SlopeListing::absent;
  for (int id = 1; id < builder.size; ++id) {
    const Step& step = builder.steps[id];
    if (step.has(kind::alias)) {
      line[id] = line[builder.input(id, 0)];
    } else if (serves[id] != 0 || id <= arity) {
      SlopeListing::Line& next = listing.lines[line[id] = listing.size++];
      next = {step.op->id, step.type, {}, step.attribute, id <= arity ? 0 : serves[id]};
      for (int i = 0; i < step.count; ++i) next.input[i] = line[builder.input(id, i)];
      if (step.has(trait::costly | trait::masks)) listing.is_polynomial = false;
    }
  }
  listing.value = line[y.id];
  for (int i = 0; i < arity; ++i) {
    listing.slope[i] = line[slopes[i].id];
    for (int j = 0; j < arity; ++j) listing.curvature[i][j] = line[curvatures[i][j].id];
  }
  return listing;
}

template <class Recipe, class T, int arity>
struct Slopes {
  static constexpr SlopeListing listing = list_slopes<Recipe, type_of<T>>(UpTo<arity>{});

  // Fills the lines that serve a bit of `wanted` and none of `done`.
  template <unsigned wanted, unsigned done = 0>
  PULLBACK_INLINE static constexpr void run(T* lines) {
    run_lines<wanted, done>(lines, UpTo<listing.size>{});
  }

 private:
  // k if that line is due, and otherwise -1, so that all lines that are not share one instantiation.
  static constexpr int due(int k, unsigned wanted, unsigned done) {
    return (listing.lines[k].serves & wanted) != 0 && (listing.lines[k].serves & done) == 0 ? k : -1;
  }

  template <unsigned wanted, unsigned done, int... k>
  PULLBACK_INLINE static constexpr void run_lines(T* lines, std::integer_sequence<int, k...> /*all*/) {
    (run_line<due(k, wanted, done)>(lines), ...);
  }

  template <int k>
  PULLBACK_INLINE static constexpr void run_line([[maybe_unused]] T* lines) {
    if constexpr (k >= 0) {
      constexpr SlopeListing::Line line = listing.lines[k];
      using D = DefinitionOf<line.op>;
      if constexpr (std::same_as<D, Constant>) lines[k] = T(constant_value<Native<line.type>>(line.attribute));
      else apply_line<D, k>(lines, UpTo<D::arity>{});
    }
  }

  template <class D, int k, int... i>
  PULLBACK_INLINE static constexpr void apply_line(T* lines, std::integer_sequence<int, i...> /*inputs*/) {
    lines[k] = T(D::apply(read<listing.lines[k].input[i]>(lines)...));
  }

  template <int k>
  PULLBACK_INLINE static constexpr auto read(const T* lines) {
    return static_cast<Native<listing.lines[k].type>>(lines[k]);
  }
};

}  // namespace pullback::detail
