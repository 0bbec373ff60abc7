// How a kernel is matched to a Ceres functor, whose data members and branches can change from call to call.
//
// Each call first runs the functor on a probe: a Symbol that holds its value and a hash of its whole expression. Every
// plain number that becomes one is collected, and enters the hash only by its position. A kernel is the straight code
// of one hash, and takes those numbers as arguments. Where the functor is inlined, the hashes are constants, and only
// the values that decide a branch are computed.
#pragma once

#include "pullback/generate/eigen/scalar.hpp"

namespace pullback {
namespace detail {

PULLBACK_INLINE constexpr std::uint64_t mixed_hash(std::uint64_t hash, std::uint64_t more) {
  hash = (hash ^ hash >> 31) * 0x9e3779b97f4a7c15 + more;
  return (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9;
}

}  // namespace detail

namespace symbolic {

struct Probing {
  struct Tag {
    double number = 0;
    std::uint64_t hash = detail::mixed_hash(1, 0);  // that of the fixed number 0
  };

  static constexpr Tag fixed(double x) { return {x, detail::mixed_hash(1, std::bit_cast<std::uint64_t>(x))}; }
  // Element k of a block of parameters. Block -1 is that of the collected numbers.
  static constexpr Tag input(double x, int block, int k) {
    return {x, detail::mixed_hash(detail::mixed_hash(2, std::uint64_t(block)), std::uint64_t(k))};
  }
  // Eigen's own `Scalar(0)` and `Scalar(2)` are worth folding. They enter the hash by value, so a member is safe.
  static constexpr bool is_fixed(double x, bool is_integer) { return is_integer && x >= -2 && x <= 2; }
  static constexpr bool is_constant(const Tag& /*x*/) { return false; }

  // Where one call collects its numbers.
  struct Log {
    double* numbers;
    int room;
    int count;
  };
  static inline thread_local constinit Log log{};

  static constexpr Tag given(double x, bool is_integer) {
    if (is_fixed(x, is_integer) || std::is_constant_evaluated() || log.numbers == nullptr) return fixed(x);
    if (log.count < log.room) log.numbers[log.count] = x;
    return input(x, -1, log.count++);
  }

  template <class D>
  static constexpr std::uint64_t hash_of(const auto&... x) {
    std::uint64_t hash = std::integral_constant<std::uint64_t, detail::hash_of_text(D::name)>::value;
    return ((hash = detail::mixed_hash(hash, x.hash)), ...);
  }
  template <class D>
  static constexpr Tag apply(const auto&... x) {
    return {detail::value_of_op<D>(x.number...), hash_of<D>(x...)};
  }
  template <class D>
  static constexpr bool compare(const Tag& a, const Tag& b) {
    return D::apply(a.number, b.number);
  }

  // Names what a call has computed.
  template <class S, std::size_t size>
  static std::uint64_t path_of(const std::array<S, size>& residuals, int numbers) {
    auto hash = std::uint64_t(numbers);
#pragma GCC unroll 16
    for (const S& residual : residuals) hash = detail::mixed_hash(hash, residual.tag_.hash);
    return hash;
  }
};

}  // namespace symbolic

// A header from `pb::generate_ceres` specialises this for its functor.
template <class Functor>
struct CeresKernel {};

namespace detail {

// A function of `const T*` for each block and `T*` for the residuals, as `ceres::AutoDiffCostFunction` takes.
template <class F, int... size>
concept CeresFunctor = requires(const F& f, const double* block, double* residuals) {
  { f.template operator()<double>((void(size), block)..., residuals) } -> std::convertible_to<bool>;
};

// Calls a functor on the blocks `make(block, k)`.
template <int... size, class F, class S, std::size_t count>
bool call_functor(const F& f, std::array<S, count>& residuals, const auto& make) {
  const auto block_of = [&]<int... k>(int block, std::integer_sequence<int, k...>) {
    return std::array<S, sizeof...(k)>{S::of_(make(block, k))...};
  };
  return [&]<int... block>(std::integer_sequence<int, block...>) {
    return f(static_cast<const S*>(block_of(block, UpTo<size>{}).data())..., residuals.data());
  }(UpTo<sizeof...(size)>{});
}

}  // namespace detail
}  // namespace pullback
