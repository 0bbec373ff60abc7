// Values as they enter and leave a scope: a small array goes as its scalars, so that they stay in registers.
#pragma once

#include "pullback/primitives/small.hpp"

namespace pullback::detail {

constexpr Values pieces_of(Handle auto x) {
  if (is_small(x)) return elements_of(x, unrolled_size(x.shape()));
  return {x};
}

// An array like x, made of `change(piece)` for each of its pieces.
template <Handle V>
constexpr Value map_pieces(V x, const auto& change) {
  Values pieces = pieces_of(x);
  for (Value& piece : pieces) piece = change(V(piece));
  return is_small(x) ? from_elements(V(pieces[0]), pieces, x.shape()) : pieces[0];
}

// x, with the elements of a small array read in the current scope.
constexpr Value in_pieces(Handle auto x) {
  return map_pieces(x, [](Value piece) { return piece; });
}

// The scalars that x lists, or x itself.
constexpr Values listed_in(Value x) {
  if (x.is<Elements>()) return x.inputs();
  return {x};
}

}  // namespace pullback::detail
