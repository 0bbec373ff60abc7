// Reductions. Each is a `Reduction`: a struct with a `name`, a `domain` and `of(x, axes)`, where `axes` is a bit set.
#pragma once

#include "pullback/ops/cast.hpp"
#include "pullback/ops/complex.hpp"
#include "pullback/ops/indexed/part_sums.hpp"
#include "pullback/ops/indexed/winners.hpp"
#include "pullback/ops/noticed.hpp"

namespace pullback {
namespace detail {

// Undoes the loss of axes in a reduction of x.
constexpr Value spread(Handle auto y, Value x, std::int64_t axes) { return broadcast(y, x.shape(), axes); }

struct SumOf {
  static constexpr const char* name = "sum";
  static constexpr Domain domain = Domain::numbers;
  static constexpr Value of(Handle auto x, std::int64_t axes) { return written_sum(x, axes); }
};
struct MeanOf {
  static constexpr const char* name = "mean";
  static constexpr Domain domain = Domain::floating;
  static constexpr Value of(Handle auto x, std::int64_t axes) {
    return written_sum(x, axes) / converted(count_along(x, axes), x.type());
  }
};

// Tied entries share the cotangent equally. An empty array gives an infinity.
template <bool largest>
struct Extreme {
  static constexpr const char* name = largest ? "maxCoeff" : "minCoeff";
  static constexpr Traits more_traits = trait::masks;
  static constexpr Domain domain = Domain::ordered;
  using Pairwise = std::conditional_t<largest, Max, Min>;
  template <class T>
  static constexpr T identity() {
    using Limits = std::numeric_limits<T>;
    if constexpr (Real<T>) return largest ? -Limits::infinity() : Limits::infinity();
    else return largest ? Limits::min() : Limits::max();
  }
  static constexpr auto pull(auto g, auto y, const auto& in) {
    const auto x = in[0];
    const auto chosen = map<Or>(equal(x, spread(y, x, in.attribute)), map<IsNan>(x));
    return where(chosen, spread(g / sum(converted(chosen, x.type()), in.attribute), x, in.attribute), 0);
  }
  static constexpr Value of(Handle auto x, std::int64_t axes) {
    return through_winners(decltype(x)(reduce<Extreme>(x, axes)), x, axes);
  }
};

template <bool every>
struct Truth {
  static constexpr const char* name = every ? "all" : "any";
  static constexpr Traits more_traits = trait::no_derivative;
  static constexpr Domain domain = Domain::logical;
  using Pairwise = std::conditional_t<every, And, Or>;
  template <class T>
  static constexpr T identity() {
    return every;
  }
  static constexpr Value of(Handle auto x, std::int64_t axes) { return reduce<Truth>(x, axes); }
};

// y[0] = 0 or 1, and y[i + 1] = a[i] y[i] + b[i] along an axis. Its rule is itself, run from the other end.
struct Recurrence : KernelOp<> {
  static constexpr const char* name = "recurrence";
  static constexpr std::int64_t backward = 16;
  static constexpr std::int64_t from_one = 32;
  static constexpr std::int64_t spreads_nan = 64;  // Zero times NaN is NaN, as a value needs and a cotangent does not.
  template <class T, int Rank>
  static constexpr void run(auto& context, View<T, Rank> y, View<T, Rank> a, View<T, Rank> b) {
    const std::int64_t code = context.attribute;
    recur(y, a, b, int(code & 15), (code & backward) != 0, T((code & from_one) != 0 ? 1 : 0),
          (code & spreads_nan) == 0);
  }
  static constexpr Value of(Handle auto a, Value b, std::int64_t code) {
    return add_step<Recurrence>(a.builder, a.type(), {a, b}, b.shape(), code).with_mask(b.masked);
  }
  static constexpr auto pull(auto g, auto y, const auto& in) {
    const auto later = decltype(g)(of(in[0], g, (in.attribute ^ backward) & ~(from_one | spreads_nan)));
    return Cotangents{{later * y, later}};
  }
};

// An entry's slope is the product of those before it and those after it, so zeros need no special case.
struct Product {
  static constexpr const char* name = "prod";
  static constexpr Traits more_traits = 0;
  static constexpr Domain domain = Domain::numbers;
  using Pairwise = Mul;
  template <class T>
  static constexpr T identity() {
    return T(1);
  }
  static constexpr auto pull(auto g, auto /*y*/, const auto& in) {
    const auto x = in[0];
    const std::int64_t code = std::countr_zero(std::uint64_t(in.attribute)) | Recurrence::from_one;
    const auto others = decltype(g)(Recurrence::of(x, zeros_like(x), code)) *
                        Recurrence::of(x, zeros_like(x), code | Recurrence::backward);
    return spread(g, x, in.attribute) * others;
  }
  static constexpr Value of(Handle auto x, std::int64_t axes) {
    for (int axis = x.rank() - 1; axis >= 0; --axis)
      if ((axes >> axis & 1) != 0) x = reduce<Product>(x, 1 << axis);
    return x;
  }
};

struct SquaredNormOf : RealValued {
  static constexpr const char* name = "squaredNorm";
  static constexpr Domain domain = Domain::numbers;
  static constexpr Value of(Handle auto x, std::int64_t axes) {
    return written_sum(decltype(x)(SquaredModulus::of(x)), axes);
  }
};

// The root of input 1, the sum of input 0's squares, unless that overflowed or underflowed. The gradient at 0 is 0.
struct Norm : KernelOp<trait::has_push>, Cone, RealValued {
  static constexpr const char* name = "norm";
  static constexpr Domain domain = Domain::floating;
  template <class T, int Rank>
  PULLBACK_INLINE static constexpr void run(auto& context, auto&& y, View<T, Rank> x, auto squares) {
    if constexpr (is_view<decltype(squares)>) {
      if (std::is_constant_evaluated())
        fill_array(y, 0);  // It may not pass on even an unused value that was never set.
      if (!take_roots(y, squares)) mend_norms(y, squares, x, context.attribute);
    } else if (is_safe_square(squares)) {
      y = math::sqrt(squares);
    } else {
      T norm = 0;
      add_to_norms(repeated(norm, x), x);
      y = norm;
    }
  }
  static constexpr auto pull(auto g, auto y, const auto& in) {
    const auto divisor = as_divisor(y);
    const auto along_x = spread(g, in[0], in.attribute) * (in[0] / spread(divisor, in[0], in.attribute));
    return Apex::of(along_x, in[0], g, y, in.attribute);
  }
  static constexpr Value of(Handle auto x, std::int64_t axes) {
    if (is_complex(x.type())) x = Modulus::of(x);
    if (axes == 0) return map<Abs>(x);
    const Value squares = stop_gradient(decltype(x)(sum(x * x, axes)));
    return add_step<Norm>(x.builder, x.type(), {x, squares}, squares.shape(), axes);
  }
};

// As for `Norm`, the gradient at 0 is 0.
template <int p>
struct LpNormOf : RealValued {
  static constexpr const char* name = "lpNorm";
  static constexpr Domain domain = Domain::floating;
  template <Handle V>
  static constexpr Value of(V x, std::int64_t axes) {
    const V sizes = is_complex(x.type()) ? Modulus::of(x) : map<Abs>(x);
    // The norm is homogeneous, so any scale is exact, and the largest entry keeps every power in range.
    const V top = reduce<Extreme<true>>(V(stop_gradient(sizes)), axes);
    const V scale = where(V(map<And>(V(map<IsFinite>(top)), V(greater(top, 0)))), top, 1);
    const V powers = sum(V(pow(V(sizes / V(spread(scale, sizes, axes))), constant(sizes, p))), axes);
    return where(V(equal(powers, 0)), 0, scale * V(pow(powers, constant(powers, 1.0 / p))));
  }
};

// x - top, which is 0 even if both are infinite.
struct Gap : Map<2> {
  static constexpr const char* name = "gap";
  template <class V>
  PULLBACK_INLINE static constexpr V apply(V x, V top) {
    return select(x == top, V{}, math::sub(x, top));
  }
  static constexpr auto pull(auto g, auto /*y*/, auto /*x*/, auto /*top*/) { return Cotangents{{g}}; }
};

// Where every entry is -inf, all weights are 0, and so is their total.
constexpr Value shift_for(Handle auto top) {
  return where(decltype(top)(equal(top, -std::numeric_limits<double>::infinity())), 0, top);
}
constexpr Value one_for_zero(Handle auto total) {
  return total + decltype(total)(converted(decltype(total)(equal(total, 0)), total.type()));
}

// What the exponential reductions share. Shifting by the largest entry keeps every exponential at most 1.
template <Handle V>
struct Shifted {
  V shift, gaps, weights, total, log_total;

  constexpr Shifted(V x, std::int64_t axes) {
    const V top = reduce<Extreme<true>>(V(stop_gradient(x)), axes);
    shift = shift_for(top);
    gaps = map<Gap>(x, V(spread(shift, x, axes)));
    weights = exp(gaps);
    // The largest entries are counted apart, so that log1p keeps the digits of the others.
    const V is_top = equal(gaps, 0);
    const V tops = sum(V(converted(is_top, x.type())), axes);
    const V others = sum(V(where(is_top, 0, weights)), axes);
    total = surrogate(tops + others, sum(weights, axes));
    log_total = surrogate(log1p(others + (tops - 1)), log(V(one_for_zero(total))));
  }
};

struct LogSumExpOf {
  static constexpr const char* name = "logsumexp";
  static constexpr Domain domain = Domain::real;
  static constexpr Value of(Handle auto x, std::int64_t axes) {
    const Shifted parts(x, axes);
    return parts.shift + parts.log_total;
  }
};

// These keep the shape of x.
struct SoftmaxOf {
  static constexpr const char* name = "softmax";
  static constexpr Domain domain = Domain::real;
  static constexpr Value of(Handle auto x, std::int64_t axes) {
    const Shifted parts(x, axes);
    return parts.weights * spread(1 / one_for_zero(sum(parts.weights, axes)), x, axes);
  }
};
struct LogSoftmaxOf {
  static constexpr const char* name = "log_softmax";
  static constexpr Domain domain = Domain::real;
  static constexpr Value of(Handle auto x, std::int64_t axes) {
    const Shifted parts(x, axes);
    return parts.gaps - spread(parts.log_total, x, axes);
  }
};
// As in Eigen, the zero vector stays as it is. It has no slope, since all around it have length 1.
struct NormalizedOf {
  static constexpr const char* name = "normalized";
  static constexpr Domain domain = Domain::floating;
  template <Handle V>
  static constexpr Value of(V x, std::int64_t axes) {
    const V norm = Norm::of(x, axes);
    const V is_zero = equal(norm, 0);
    const V y = x / V(spread(V(converted(V(where(is_zero, 1, norm)), x.type())), x, axes));
    return map<Jump>(V(spread(is_zero, x, axes)), y);
  }
};
struct CumsumOf {
  static constexpr const char* name = "cumsum";
  static constexpr Domain domain = Domain::numbers;
  static constexpr Value of(Handle auto x, std::int64_t axes) {
    if (axes == 0) return x;
    return x + Recurrence::of(fill(decltype(x)(constant(x, 1)), x.shape()), x, std::countr_zero(std::uint64_t(axes)));
  }
};
// It never divides, so its slopes are right with zeros.
struct CumprodOf {
  static constexpr const char* name = "cumprod";
  static constexpr Domain domain = Domain::numbers;
  static constexpr Value of(Handle auto x, std::int64_t axes) {
    if (axes == 0) return x;
    const int axis = std::countr_zero(std::uint64_t(axes));
    return x * Recurrence::of(x, zeros_like(x), axis | Recurrence::from_one | Recurrence::spreads_nan);
  }
};

template <class Reduction, class Form>
constexpr Type reduced_type() {
  constexpr Type type = operand_type<Reduction::domain, Form>();
  return std::is_base_of_v<RealValued, Reduction> ? real_of(type) : type;
}

template <class Reduction, Type type, std::int64_t axes>
struct Along {
  static constexpr const char* name = Reduction::name;
  static constexpr Value lower(Handle auto x) { return Reduction::of(decltype(x)(converted(x, type)), axes); }
};

// `Form` is the result's, apart from its element type.
template <class Reduction, std::int64_t axes, class Form, Operand X>
constexpr auto along(const X& x) {
  using Recipe = Along<Reduction, operand_type<Reduction::domain, FormOf<X>>(), axes>;
  return record<Recipe, Retyped<Form, reduced_type<Reduction, FormOf<X>>()>>(x);
}
template <class Reduction, Operand X>
constexpr auto whole(const X& x) {
  return along<Reduction, all_axes(FormOf<X>::rank), form::Scalar<Type::none>>(x);
}
template <class Reduction, Operand X>
constexpr auto along_last(const X& x) {
  return along<Reduction, (1 << FormOf<X>::rank) / 2, FormOf<X>>(x);
}

}  // namespace detail

constexpr auto sum(const detail::Operand auto& x) { return detail::whole<detail::SumOf>(x); }
constexpr auto mean(const detail::Operand auto& x) { return detail::whole<detail::MeanOf>(x); }
constexpr auto prod(const detail::Operand auto& x) { return detail::whole<detail::Product>(x); }
constexpr auto max(const detail::Operand auto& x) { return detail::whole<detail::Extreme<true>>(x); }
constexpr auto min(const detail::Operand auto& x) { return detail::whole<detail::Extreme<false>>(x); }
constexpr auto logsumexp(const detail::Operand auto& x) { return detail::whole<detail::LogSumExpOf>(x); }

template <detail::Operand X>
constexpr auto norm(const X& x) {
  static_assert(detail::FormOf<X>::rank > 0 || !detail::is_complex(detail::FormOf<X>::type),
                "pullback: norm of a complex scalar is its squared modulus in std; write pb::abs(z) or pb::abs2(z).");
  return detail::whole<detail::Norm>(x);
}

// Along a vector, or the last axis of a matrix or tensor.
constexpr auto softmax(const detail::Operand auto& x) { return detail::along_last<detail::SoftmaxOf>(x); }
constexpr auto log_softmax(const detail::Operand auto& x) { return detail::along_last<detail::LogSoftmaxOf>(x); }
constexpr auto cumsum(const detail::Operand auto& x) { return detail::along_last<detail::CumsumOf>(x); }
constexpr auto cumprod(const detail::Operand auto& x) { return detail::along_last<detail::CumprodOf>(x); }

template <detail::Operand X>
constexpr auto normalized(const X& x) {
  return detail::along<detail::NormalizedOf, detail::all_axes(detail::FormOf<X>::rank), detail::FormOf<X>>(x);
}

template <int p, detail::Operand X>
constexpr auto lpNorm(const X& x) {
  if constexpr (p == 1) return pullback::sum(pullback::abs(x));
  else if constexpr (p == 2) return pullback::norm(x);
  else if constexpr (p == Eigen::Infinity) return pullback::max(pullback::max(pullback::abs(x)), 0);
  else return detail::whole<detail::LpNormOf<p>>(x);
}

namespace detail::form {
constexpr auto maxCoeff(const Traced auto& x) { return pullback::max(x); }
constexpr auto minCoeff(const Traced auto& x) { return pullback::min(x); }
constexpr auto stableNorm(const Traced auto& x) { return pullback::norm(x); }
constexpr auto squaredNorm(const Traced auto& x) { return whole<SquaredNormOf>(x); }
constexpr auto all(const Traced auto& x) { return whole<Truth<true>>(x); }
constexpr auto any(const Traced auto& x) { return whole<Truth<false>>(x); }
constexpr auto count(const Traced auto& x) { return pullback::sum(pullback::cast<bool>(x)); }
}  // namespace detail::form

}  // namespace pullback
