// Cases of one matrix run on Eigen's types. The others run on tensors of rank 4, padded with leading axes of size 1.
#include <pullback/pullback.hpp>

#include "conformance/case.hpp"

namespace {

namespace pb = pullback;
using namespace conformance;

template <class T, bool batched>
struct Layout {
  // `tail` says whether x holds matrices (2 axes) or one number for each (none).
  template <int tail>
  static auto operand(const Array& x) {
    const T* data = x.values<T>().data();
    if constexpr (batched) {
      std::array<std::ptrdiff_t, 2 + tail> shape{1, 1};
      std::copy_backward(x.shape.begin(), x.shape.end(), shape.end());
      return pb::Tensor<T, 2 + tail>(pb::view(data, shape));
    } else if constexpr (tail == 2) {
      using Rows = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
      return Eigen::MatrixX<T>(Rows::Map(data, x.extent(0), x.extent(1)));
    } else {
      return *data;
    }
  }

  template <class X>
  static Array array(const X& x, int rank) {
    if constexpr (batched) {
      const bool padded = std::all_of(x.shape().begin(), x.shape().end() - rank, [](auto n) { return n == 1; });
      return {Shape(padded ? x.shape().end() - rank : x.shape().begin(), x.shape().end()), x.data()};
    } else if constexpr (std::same_as<X, T>) {
      return Array(x);
    } else {
      return {{x.rows(), x.cols()}, Eigen::MatrixX<T>(x.transpose()).data()};
    }
  }
};

bool flag(const Case& c, const char* first, const char* second) {
  return c.attributes.contains(first) ? c.flag(first) : c.attributes.contains(second) && c.flag(second);
}

// f takes the tuple (a, b) and two flags, and ignores what its op lacks. Its last result has the cotangent.
template <class T, bool batched, int tail>
Result run_on(const Case& c, auto f) {
  using L = Layout<T, batched>;
  const auto pair = [](const NamedArrays& x) {
    return std::tuple(L::template operand<2>(x.at("a")), L::template operand<2>(x.at(x.contains("b") ? "b" : "a")));
  };
  const auto inputs = pair(c.inputs);
  const bool first = flag(c, "lower", "adjoint_a");
  const bool second = flag(c, "adjoint", "adjoint_b");
  const int rank = std::max(c.input("a").rank(), c.inputs.contains("b") ? c.input("b").rank() : 0) - 2 + tail;
  // A case that must be refused has no cotangent. Its stand-in fits wherever the inputs' shapes do.
  const Array stand_in = tail == 0 ? Array(Shape{}, std::vector<T>(1)) : c.input(c.inputs.contains("b") ? "b" : "a");
  const auto cotangent = L::template operand<tail>(c.expects_error() ? stand_in : c.cotangents.back());
  const auto pulled = [](auto x, auto p, auto q, auto seed) {
    const auto last = [](auto... more) {
      const auto all = decltype(f){}(more...);
      return std::get<std::tuple_size_v<decltype(all)> - 1>(all);
    };
    return std::tuple(decltype(f){}(x, p, q), std::get<1>(pb::vjp(last)(x, p, q, seed)));
  };

  Result result;
  const auto store = [&](NamedArrays& to, const auto& both) {
    to["a"] = L::array(std::get<0>(both), c.input("a").rank());
    if (c.inputs.contains("b")) to["b"] = L::array(std::get<1>(both), c.input("b").rank());
  };
  const auto store_first_order = [&](const auto& all) {
    std::apply([&](const auto&... y) { (result.outputs.push_back(L::array(y, rank)), ...); }, std::get<0>(all));
    store(result.gradients, std::get<1>(all));
  };
  try {
    if constexpr (std::same_as<T, Complex>) {
      store_first_order(pb::eval(pulled)(inputs, first, second, cotangent));
    } else {
      const auto [all, tangents] =
          pb::jvp(pulled)(inputs, first, second, cotangent, pair(c.expects_hvp() ? c.tangents : c.inputs));
      store_first_order(all);
      store(result.hvp, std::get<1>(tangents));
    }
  } catch (const pb::Error& error) {
    // Only the op's own refusal counts, and not one of the stand-in.
    if (std::string(error.what()).starts_with("pullback: " + c.op + ":")) throw;
    throw std::logic_error(error.what());
  }
  return result;
}

template <int tail, bool has_complex_cases>
Register runner(const char* op, auto f) {
  return {op, [f](const Case& c) {
            const bool batched =
                std::any_of(c.inputs.begin(), c.inputs.end(), [](auto& x) { return x.second.rank() > 2; });
            if constexpr (has_complex_cases)
              if (c.input("a").holds<Complex>())
                return batched ? run_on<Complex, true, tail>(c, f) : run_on<Complex, false, tail>(c, f);
            return batched ? run_on<double, true, tail>(c, f) : run_on<double, false, tail>(c, f);
          }};
}

using std::get, std::tuple;
const Register all[] = {
    runner<0, true>("det", [](auto x, auto, auto) { return tuple(pb::det(get<0>(x))); }),
    runner<0, false>("slogdet", [](auto x, auto, auto) { return pb::slogdet(get<0>(x)); }),
    runner<2, true>("inverse", [](auto x, auto, auto) { return tuple(pb::inverse(get<0>(x))); }),
    runner<2, false>("cholesky", [](auto x, auto, auto) { return tuple(pb::cholesky(get<0>(x))); }),
    runner<2, true>("solve",
                    [](auto x, auto, auto adjoint) { return tuple(pb::solve(get<0>(x), get<1>(x), adjoint)); }),
    runner<2, false>("triangular_solve",
                     [](auto x, auto lower, auto adjoint) {
                       return tuple(pb::triangular_solve(get<0>(x), get<1>(x), lower, adjoint));
                     }),
    runner<2, true>("matmul", [](auto x, auto first,
                                 auto second) { return tuple(pb::matmul(get<0>(x), get<1>(x), first, second)); }),
};

}  // namespace
