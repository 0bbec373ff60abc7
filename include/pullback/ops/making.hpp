// Traced values from plain numbers: `scalar`, `zeros`, `ones`, `identity` and `arange`.
#pragma once

#include "pullback/ops/product.hpp"
#include "pullback/ops/tensor/axes.hpp"

namespace pullback {
namespace detail {

// 0, 1, 2 and so on.
struct Iota : KernelOp<trait::no_derivative> {
  static constexpr const char* name = "iota";
  template <class T>
  static constexpr void run(auto& /*context*/, View<T, 1> y) {
    for (Index i = 0; i < y.extent[0]; ++i) y.data[i] = T(i);
  }
};

constexpr Value iota(Handle auto count, Type type) {
  Values all(unrolled_size({count}));
  for (int k = 0; k < all.size(); ++k) all[k] = constant(count.builder, type, k);
  return all.empty() ? add_step<Iota>(count.builder, type, {}, {count})
                     : from_elements(decltype(count)(all[0]), all, {count});
}

enum class Filling : std::uint8_t { filled, identity, counting };

// `factor` times the pattern.
template <Filling pattern, class Form>
struct Making {
  static constexpr const char* name = pattern == Filling::filled     ? "fill"
                                      : pattern == Filling::identity ? "identity"
                                                                     : "arange";
  template <Handle V>
  static constexpr Value lower(V factor, V down, V across) {
    const V rows = Form::rows == dynamic ? count_from(down) : integer(down.builder, Form::rows);
    const V cols = Form::cols == dynamic ? count_from(across) : integer(down.builder, Form::cols);
    Values shape{RowForm<Form> ? cols : rows};
    if (Form::rank == 2) shape.push(cols), volume(rows, shape);
    factor = converted(factor, Form::type);
    if constexpr (pattern == Filling::filled) return fill(factor, shape);
    if constexpr (pattern == Filling::counting) return V(iota(rows, Form::type)) * factor;
    Values all(unrolled_size(shape));
    for (int k = 0; k < all.size(); ++k)
      all[k] = k / cols.attribute() == k % cols.attribute() ? factor : constant(factor, 0);
    if (!all.empty()) return from_elements(factor, all, shape);
    const V length = where(V(less(rows, cols)), rows, cols);
    return from_matrix<Form>(V(put<Diagonal>(V(fill(factor, {length})), zeros(factor, {rows, cols}), {})));
  }
};

namespace form {

// A value whose sizes are plain. In a frozen function it is an expression like any other. In any other it waits for a
// traced operand, whose trace then records it.
template <Filling pattern, class Form>
class Made : public Expr<Form, unnamed> {
  using Base = Expr<Form, unnamed>;

 public:
  using Factor = std::conditional_t<is_differentiable(Form::type), double, Index>;

  constexpr Made(Factor factor, Index rows, Index cols)
      : Base(on_island(factor, rows, cols)), factor_(factor), rows_(rows), cols_(cols), first_handle_(this->handle_) {}
  constexpr Made(const Made&) = default;
  using Base::operator=;
  constexpr Made& operator=(const Made& other) & { return Base::operator=(static_cast<const Base&>(other)), *this; }

  constexpr auto recorded_in(Recorder* recorder) const {
    if (this->handle_ != first_handle_) needs_run_time<Form>(nullptr);  // It has been assigned to.
    return record<Making<pattern, Form>, Form>(lift(recorder, factor_), rows_, cols_);
  }
  constexpr Made scaled(Factor by) const { return Made(*this, by); }

 private:
  constexpr Made(const Made& other, Factor by)
      : Base(product(other, by)),
        factor_(other.factor_ * by),
        rows_(other.rows_),
        cols_(other.cols_),
        first_handle_(other.handle_ == other.first_handle_ ? this->handle_ : 0) {}

  // The builtin, unlike the standard function, keeps these out of an unoptimised executable too.
  static constexpr Base on_island(Factor factor, Index rows, Index cols) {
    if (!__builtin_is_constant_evaluated()) return {nullptr, ghost};
    const Island island;
    return record<Making<pattern, Form>, Form>(lift(island.trace, factor), rows, cols);
  }
  static constexpr Base product(const Base& x, Factor by) {
    if (!__builtin_is_constant_evaluated()) return {nullptr, ghost};
    return x * by;
  }

  Factor factor_;
  Index rows_;
  Index cols_;
  int first_handle_;
};

template <Filling pattern, class Form, Real T>
  requires(is_differentiable(Form::type))
constexpr auto operator*(const Made<pattern, Form>& x, const T& by) {
  return x.scaled(by);
}
template <Real T, Filling pattern, class Form>
  requires(is_differentiable(Form::type))
constexpr auto operator*(const T& by, const Made<pattern, Form>& x) {
  return x.scaled(by);
}

}  // namespace form

template <Filling pattern, class Form>
inline constexpr bool is_expr<form::Made<pattern, Form>> = true;
template <Filling pattern, class Form>
struct FormFor<form::Made<pattern, Form>> {
  using type = Form;
};

template <Filling pattern, class T, int Rows, int Cols, IntegerOperand R, IntegerOperand C>
constexpr auto make_array(int factor, const R& rows, const C& cols) {
  using Form = form::Dense<type_of<T>, Kind::matrix, Rows, Cols>;
  if constexpr (AnyTraced<R, C>) return record<Making<pattern, Form>, Form>(factor, rows, cols);
  else return form::Made<pattern, Form>(factor, to_index(rows), to_index(cols));
}

}  // namespace detail

// A traced number, to start a sum from. It is a `double` unless x is a `float`, or T names a type.
template <class T = void, detail::Operand X>
  requires(detail::FormOf<X>::rank == 0)
constexpr auto scalar(const X& x) {
  using namespace detail;
  using Given = Native<FormOf<X>::type>;
  using Own =
      std::conditional_t<!std::is_void_v<T>, T, std::conditional_t<is_differentiable(type_of<Given>), Given, double>>;
  using Form = form::Scalar<std::same_as<Own, std::int32_t> ? Type::i64 : type_of<Own>>;
  if constexpr (Traced<X>) return record<Converting<Form::type>, Form>(x);
  else return Expr<Form, unnamed>(x);
}

// Each takes its sizes fixed, as in `zeros<3>()` and `zeros<float, 3, 3>()`, or as operands, as in `zeros(n)` and
// `zeros<float>(rows, cols)`. `across` is the number of columns if only one size is given.
#define PULLBACK_MAKER(name, pattern, factor, across)                                                             \
  template <detail::Number T, int Rows, int Cols = (across) == 1 ? 1 : Rows>                                      \
  constexpr auto name() {                                                                                         \
    return detail::make_array<detail::Filling::pattern, T, Rows, Cols>(factor, Rows, Cols);                       \
  }                                                                                                               \
  template <int Rows, int Cols = (across) == 1 ? 1 : Rows, detail::Number T = double>                             \
  constexpr auto name() {                                                                                         \
    return name<T, Rows, Cols>();                                                                                 \
  }                                                                                                               \
  template <int Rows, detail::Number T>                                                                           \
  constexpr auto name() {                                                                                         \
    return name<T, Rows>();                                                                                       \
  }                                                                                                               \
  template <detail::Number T = double>                                                                            \
  constexpr auto name(const detail::IntegerOperand auto& size) {                                                  \
    return detail::make_array<detail::Filling::pattern, T, detail::dynamic, across>(factor, size, size);          \
  }                                                                                                               \
  template <detail::Number T = double>                                                                            \
  constexpr auto name(const detail::IntegerOperand auto& rows, const detail::IntegerOperand auto& cols) {         \
    return detail::make_array<detail::Filling::pattern, T, detail::dynamic, detail::dynamic>(factor, rows, cols); \
  }
PULLBACK_MAKER(zeros, filled, 0, 1)
PULLBACK_MAKER(ones, filled, 1, 1)
PULLBACK_MAKER(identity, identity, 1, detail::dynamic)
#undef PULLBACK_MAKER

// The vector of 0, 1, ... up to but not including the size.
template <int Size, detail::Number T = double>
constexpr auto arange() {
  return detail::make_array<detail::Filling::counting, T, Size, 1>(1, Size, 1);
}
template <detail::Number T, int Size>
constexpr auto arange() {
  return arange<Size, T>();
}
template <detail::Number T = double>
constexpr auto arange(const detail::IntegerOperand auto& size) {
  return detail::make_array<detail::Filling::counting, T, detail::dynamic, 1>(1, size, 1);
}

}  // namespace pullback
