// control.json, written with pb::cond and the loops.
#include "case.hpp"
#include "pullback/pullback.hpp"

namespace {

namespace pb = pullback;
using namespace conformance;
using Rows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class T>
T read(const Array& a) {
  if constexpr (std::is_same_v<T, double>) return a.scalar<double>();
  else return Eigen::Map<const T>(a.values<double>().data(), a.extent(0), a.rank() == 2 ? a.extent(1) : 1);
}

Array written(double x) { return Array(x); }
template <class T>
Array written(const T& x) {
  const Rows rows = x;
  return {T::ColsAtCompileTime == 1 ? Shape{x.size()} : Shape{x.rows(), x.cols()}, rows.data()};
}

// The tangent of an input, or zeros for a case that has none.
template <class T>
T direction(const Case& c, const std::string& key) {
  return c.expects_hvp() ? read<T>(c.tangent(key)) : T(0 * read<T>(c.input(key)));
}

// Runs `f(x, w, setting)` to second order, as one program.
template <class X, class F>
Result run(const Case& c, F f, auto setting) {
  const auto [first, second] = pb::jvp<0, 1>(pb::vjp<0, 1>(f))(
      read<X>(c.input("x")), read<double>(c.input("w")), setting, read<X>(c.cotangent()),
      std::tuple(direction<X>(c, "x"), direction<double>(c, "w")));
  const auto& [value, gradients] = first;
  const auto& products = std::get<1>(second);
  return {{written(value)},
          {{"x", written(std::get<0>(gradients))}, {"w", written(std::get<1>(gradients))}},
          {{"x", written(std::get<0>(products))}, {"w", written(std::get<1>(products))}}};
}

constexpr auto branches = [](auto x, auto w, auto /*unused*/) {
  return pb::cond(x.sum() > 0, [&] { return w * sin(x); }, [&] { return x.square() * exp(w); });
};
constexpr auto guarded_branch = [](auto x, auto w, auto /*unused*/) {
  return pb::cond(x > 0, [&](auto y) { return w * sqrt(y); }, [&](auto y) { return w * y * y; }, x);
};
constexpr auto guarded_select = [](auto x, auto w, auto /*unused*/) {
  return pb::where(x > 0, w * sqrt(x), w * x.square());
};
constexpr auto four = [](auto x, auto w, auto index) {
  return pb::select_case(index, std::tuple([&] { return w * x; }, [&] { return sin(w * x); }, [&] { return sqrt(x); },
                                           [&] { return x * exp(w); }));
};
constexpr auto grow = [](auto x, auto w, auto limit) {
  return pb::while_loop([&](auto y) { return y.square().sum() < limit; }, [&](auto y) { return w * y + sin(y) / 4; },
                        x);
};
constexpr auto branch_in_loop = [](auto x, auto w, auto steps) {
  const auto body = [&](auto y, auto /*i*/) {
    return pb::cond(y.sum() > 0, [&] { return w * sin(y) - 0.5; }, [&] { return w * y + cos(y) / 2; });
  };
  return pb::fold(steps, body, x);
};
constexpr auto loop_in_loop = [](auto x, auto w, auto steps) {
  const auto body = [&](auto y, auto /*i*/) {
    return pb::while_loop([](auto z) { return z.square().sum() > 1; }, [&](auto z) { return w * z; }, y + sin(y) / 2);
  };
  return pb::fold(steps, body, x);
};
constexpr auto loop_in_branch = [](auto x, auto w, auto limit) {
  return pb::cond(x.sum() > 0, [&] { return grow(x, w, limit); }, [&] { return w * cos(x); });
};
constexpr auto rnn = [](auto xs, auto h0, auto w) {
  const auto body = [&](auto h, auto x) {
    const auto next = tanh(w * h + x);
    return std::pair(next, next);
  };
  const auto [last, all] = pb::scan(body, h0, xs);
  return std::tuple(all, last);
};

Result run_rnn(const Case& c) {
  using Eigen::VectorXd;
  const auto [first, second] = pb::jvp<0, 1, 2>(pb::vjp<0, 1, 2>(rnn))(
      read<Rows>(c.input("xs")), read<VectorXd>(c.input("h0")), read<Rows>(c.input("w")),
      std::tuple(read<Rows>(c.cotangent(0)), read<VectorXd>(c.cotangent(1))),
      std::tuple(direction<Rows>(c, "xs"), direction<VectorXd>(c, "h0"), direction<Rows>(c, "w")));
  const auto named = [](const auto& parts) {
    return NamedArrays{
        {"xs", written(std::get<0>(parts))}, {"h0", written(std::get<1>(parts))}, {"w", written(std::get<2>(parts))}};
  };
  const auto& [all, last] = std::get<0>(first);
  return {{written(all), written(last)}, named(std::get<1>(first)), named(std::get<1>(second))};
}

using Eigen::ArrayXd;
const Register registered[] = {
    {"cond_branches", [](const Case& c) { return run<ArrayXd>(c, branches, 0); }},
    {"cond_guarded_sqrt", [](const Case& c) { return run<double>(c, guarded_branch, 0); }},
    {"select_guarded_sqrt", [](const Case& c) { return run<ArrayXd>(c, guarded_select, 0); }},
    {"switch_four", [](const Case& c) { return run<ArrayXd>(c, four, c.input("index").scalar<Integer>()); }},
    {"while_grow", [](const Case& c) { return run<ArrayXd>(c, grow, c.number("limit")); }},
    {"cond_in_while", [](const Case& c) { return run<ArrayXd>(c, branch_in_loop, c.integer("steps")); }},
    {"while_in_while", [](const Case& c) { return run<ArrayXd>(c, loop_in_loop, c.integer("steps")); }},
    {"while_in_cond", [](const Case& c) { return run<ArrayXd>(c, loop_in_branch, c.number("limit")); }},
    {"scan_rnn", run_rnn},
};

}  // namespace
