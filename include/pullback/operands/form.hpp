// What the front end knows of an expression: its element type and how Eigen would see it. The flat program knows only
// ranks and extents, so matrices, arrays and tensors share one set of ops.
//
// Forms have a namespace of their own because argument-dependent lookup on an expression searches it. Functions that
// exist only as Eigen's members (`minCoeff`, `cwiseProduct`) live there too.
#pragma once

#include "pullback/support/type.hpp"

namespace pullback::detail {

enum class Kind : std::uint8_t { scalar, matrix, array, tensor, bundle };

namespace form {

template <Type T, Kind K, int Rank>
struct Basic {
  static constexpr Type type = T;
  static constexpr Kind kind = K;
  static constexpr int rank = Rank;
  static constexpr bool weak = false;
  static constexpr int rows = 1;
  static constexpr int cols = 1;
  static constexpr int extents[8] = {dynamic, dynamic, dynamic, dynamic, dynamic, dynamic, dynamic, dynamic};
};

template <Type T>
struct Scalar : Basic<T, Kind::scalar, 0> {};

// A plain number, or arithmetic on such and on sizes. It takes the precision of what it meets.
template <Type T>
struct Literal : Basic<T, Kind::scalar, 0> {
  static constexpr bool weak = true;
};

// Vectors, row or column, have rank 1.
template <Type T, Kind K, int Rows, int Cols>
struct Dense : Basic<T, K, Rows == 1 || Cols == 1 ? 1 : 2> {
  static constexpr int rows = Rows;
  static constexpr int cols = Cols;
  static constexpr int extents[2] = {Rows == 1 ? Cols : Rows, Cols};
};

template <Type T, int Rank>
struct Tensor : Basic<T, Kind::tensor, Rank> {};

struct Bundle : Basic<Type::none, Kind::bundle, 0> {};

}  // namespace form

template <class F>
concept EigenForm = F::kind == Kind::matrix || F::kind == Kind::array;
// A scalar, or a matrix known to be 1 by 1, which Eigen also treats as one.
template <class F>
concept SingleForm = F::rank == 0 || (EigenForm<F> && F::rows == 1 && F::cols == 1);
template <class F>
concept VectorForm = F::rank == 1;
template <class F>
concept RowForm = EigenForm<F> && F::rows == 1 && F::cols != 1;

template <class F, Type T>
constexpr auto retype() {
  if constexpr (F::kind == Kind::scalar) return form::Scalar<T>{};
  else if constexpr (F::kind == Kind::tensor) return form::Tensor<T, F::rank>{};
  else return form::Dense<T, F::kind, F::rows, F::cols>{};
}
template <class F, Type T>
using Retyped = decltype(retype<F, T>());

// F's type and kind at another size. A tensor or a scalar gives a matrix.
template <class F, int Rows, int Cols>
using Resized = form::Dense<F::type, F::kind == Kind::array ? Kind::array : Kind::matrix, Rows, Cols>;

// A vector that lies the way F does.
template <class F, int Size>
using VectorLike =
    std::conditional_t<F::kind == Kind::tensor, F, Resized<F, RowForm<F> ? 1 : Size, RowForm<F> ? Size : 1>>;

constexpr bool sizes_fit(int a, int b) { return a == dynamic || b == dynamic || a == b; }
constexpr int known_size(int a, int b) { return a == dynamic ? b : a; }
constexpr int size_product(int a, int b) { return a == dynamic || b == dynamic ? dynamic : a * b; }

// The element type in which operands meet. Arrays set the precision, then scalars, and literals follow.
template <class... F>
constexpr Type common_type() {
  Type best = Type::boolean;
  int strongest = -1;
  bool complex = false;
  // A signed 64-bit operand makes the result signed, and so exact, where C++ would make it unsigned.
  const auto width = [](Type t) { return t == Type::i64 ? 3 : t == Type::u64 ? 2 : int(t == Type::u32); };
  auto meet = [&](Type type, bool weak, int rank) {
    const int strength = (is_differentiable(type) ? 6 : is_integer(type) ? 3 : 0) + (weak ? 0 : rank == 0 ? 1 : 2);
    complex = complex || is_complex(type);
    const bool wider = is_unsigned(best) || is_unsigned(type) ? width(type) > width(best) : real_of(type) > best;
    if (strength > strongest || (strength == strongest && wider)) best = real_of(type), strongest = strength;
  };
  // Integers take the wider type, whatever their rank, unless they are literals.
  (meet(F::type, F::weak, is_integer(F::type) ? 1 : F::rank), ...);
  return complex ? complex_of(best) : best;
}

template <class... F>
inline constexpr bool mixes_precision =
    ((F::rank > 0 && real_of(F::type) == Type::f32) || ...) && ((F::rank > 0 && real_of(F::type) == Type::f64) || ...);

}  // namespace pullback::detail
