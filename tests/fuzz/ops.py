"""The table of ops. A new op needs a row here, and a function in oracle.hpp if those there cannot express it."""

from dataclasses import dataclass
from random import Random


@dataclass(frozen=True)
class Op:
    """One statement, in the library's words and in the oracle's.

    The signature has the patterns of shapes.py. An operand is an Eigen array or a scalar, unless it is marked:
      data i j    a new matrix without a derivative, which the function may capture
      ids i j     i new ids below j; `segments` may also be negative
    In the texts, {0} is an operand, {i} an extent and {c} a literal.
    """

    signature: str
    traced: str
    oracle: str = ""  # by default the traced text without `pb::`
    least: int = 0  # of each extent of the first operand
    weight: float = 1
    cost: str = ""  # the extents whose product is the oracle's work; by default each letter once
    in_float: bool = False  # rounds to float whatever the program's precision
    first_order: bool = False  # the oracle's second derivative does not apply


# Each keeps its operand inside the function's domain, and away from overflow.
ELEMENTWISE = [
    Op("*, * -> *", "{0} + {1}", weight=3),
    Op("*, * -> *", "{0} - {1}", weight=2),
    Op("*, * -> *", "{0} * {1}", weight=4),
    Op("*, * -> *", "{0} / (pb::square({1}) + 1)"),
    Op("*, scalar -> *", "{0} + {1}", weight=3),
    Op("*, scalar -> *", "{1} * {0}", weight=3),
    Op("*, scalar -> *", "{0} / (pb::square({1}) + 0.5)", weight=2),
    Op("* -> *", "{c} * {0}"),
    Op("* -> *", "{c} - {0}"),
    Op("* -> *", "{0} / {c}"),
    Op("* -> *", "-{0}"),
    *(Op("* -> *", f"pb::{f}({{0}})", weight=0.7) for f in ("square", "sin", "cos", "tanh", "sigmoid", "softplus")),
    *(Op("* -> *", f"pb::{f}({{0}})", weight=0.4) for f in ("cube", "atan", "erf", "abs", "relu")),
    Op("* -> *", "pb::exp(-pb::square({0}))"),
    Op("* -> *", "pb::sqrt(pb::square({0}) + 0.5)", weight=0.5),
    Op("* -> *", "pb::log1p(pb::square({0}))", "log(1 + square({0}))", weight=0.5),
    Op("*, * -> *", "pb::pow({0} * {0} + 1, pb::sin({1}))", "exp(sin({1}) * log({0} * {0} + 1))", weight=0.4),
    Op("*, * -> *", "pb::logaddexp({0}, {1})", "{0} + softplus({1} - {0})", weight=0.4),
    Op("*, * -> *", "pb::max({0}, {1})", weight=0.6),
    Op("* -> *", "pb::min({0}, {c})", weight=0.4),
    Op("* -> *", "pb::clamp({0}, -0.625, 0.375)", "min(max({0}, -0.625), 0.375)", weight=0.4),
    Op("*, *, * -> *", "pb::where({0} > {c}, {1}, {2})", "where_above({0}, {c}, {1}, {2})"),
    Op("*, scalar -> *", "pb::where({0} > {c}, {1}, {0})", "where_above({0}, {c}, {1}, {0})", weight=0.5),
    Op("*, * -> *", "{0} * pb::stop_gradient({1})", weight=0.4, first_order=True),
    Op("* -> *", "pb::cast<T>(pb::sin(pb::cast<Other>({0})))", "sin({0})", weight=0.4, in_float=True),
    Op("i, data i -> i", "{0} * {1}.array()", "{0} * {1}"),
    Op("i j, data i j -> i j", "{0} - {1}.array()", "{0} - {1}"),
]

REDUCTIONS = [
    *(
        op
        for shape in ("i", "i j")
        for op in (
            Op(f"{shape} -> scalar", "{0}.sum()", "sum({0})", weight=2),
            Op(f"{shape} -> scalar", "{0}.mean()", "mean({0})", least=1, weight=0.5),
            Op(f"{shape} -> scalar", "{0}.matrix().squaredNorm()", "sum(square({0}))", weight=0.5),
            Op(f"{shape} -> scalar", "{0}.maxCoeff()", "largest({0})", least=1, weight=0.5),
            Op(f"{shape} -> scalar", "pb::logsumexp({0})", least=1, weight=0.5),
        )
    ),
    Op("i -> scalar", "(pb::sin({0}) + 2).matrix().norm()", "sqrt(sum(square(sin({0}) + 2)))", least=1, weight=0.5),
    Op("i -> scalar", "pb::cos({0}).prod()", "prod(cos({0}))", weight=0.5),
    Op("i, i -> scalar", "{0}.matrix().dot({1}.matrix())", "sum({0} * {1})"),
    Op("i -> i", "pb::softmax({0})"),
    Op("i -> i", "pb::log_softmax({0})", "{0} - logsumexp({0})", least=1, weight=0.5),
    Op("i -> i", "pb::cumsum({0})"),
    Op("i j -> i", "{0}.rowwise().sum()", "by_row(sum, {0})", weight=3),
    Op("i j -> j", "{0}.colwise().sum().transpose()", "transposed(by_column(sum, {0}))", weight=3),
    Op("i j -> i", "{0}.rowwise().minCoeff()", "by_row(smallest, {0})", least=1),
    Op("i j -> j", "{0}.colwise().maxCoeff().transpose()", "transposed(by_column(largest, {0}))", least=1),
    Op("i j -> j", "{0}.colwise().mean().transpose()", "transposed(by_column(mean, {0}))", least=1),
    Op("i j -> i", "pb::logsumexp({0}.rowwise())", "by_row(logsumexp, {0})", least=1),
    Op("i j -> i j", "pb::softmax({0})", "by_row(softmax, {0}, {j})"),
    Op("i j -> i j", "pb::cumsum({0}.colwise())", "by_column(cumsum, {0}, {i})"),
    Op("i j, i -> i j", "{0}.colwise() + {1}", "{0} + {1}", weight=2),
    Op("i j, j -> i j", "{0}.rowwise() * {1}.transpose()", "{0} * transposed({1})", weight=2),
]

PRODUCTS = [
    Op("i j, j -> i", "({0}.matrix() * {1}.matrix()).array()", "product({0}, {1})", weight=4),
    Op("i j, i -> j", "({0}.matrix().transpose() * {1}.matrix()).array()", "product(transposed({0}), {1})", weight=3),
    Op("j, data i j -> i", "({1} * {0}.matrix()).array()", "product({1}, {0})", weight=2),
    Op("i j, j l -> i l", "({0}.matrix() * {1}.matrix()).array()", "product({0}, {1})", weight=2),
    Op("i, j -> i j", "({0}.matrix() * {1}.matrix().transpose()).array()", "product({0}, transposed({1}))"),
    Op("i j, i -> i j", "({1}.matrix().asDiagonal() * {0}.matrix()).array()", "{0} * {1}", weight=0.5),
    Op("i i -> i", "{0}.matrix().diagonal().array()", "diagonal({0})"),
]

PARTS = [
    Op("i -> scalar", "{0}(0)", "row({0}, 0)", least=1),
    Op("i -> scalar", "{0}({i} - 1)", "row({0}, {i} - 1)", least=1),
    Op("i j -> scalar", "{0}({i} - 1, 0)", "block({0}, {i} - 1, 0, 1, 1)", least=1),
    Op("i -> i-1", "{0}.head({i} - 1)", "block({0}, 0, 0, {i} - 1, 1)", least=1),
    Op(
        "i, i -> i-1",
        "{0}.tail({i} - 1) * {1}.head({i} - 1)",
        "block({0}, 1, 0, {i} - 1, 1) * block({1}, 0, 0, {i} - 1, 1)",
        least=1,
        weight=2,
    ),
    Op("i -> i-2", "{0}.segment(1, {i} - 2)", "block({0}, 1, 0, {i} - 2, 1)", least=2),
    Op("i -> 2", "pb::tail<2>({0})", "block({0}, {i} - 2, 0, 2, 1)", least=2),
    Op("i j -> j", "{0}.row({i} - 1).transpose()", "row({0}, {i} - 1)", least=1),
    Op("i j -> i", "{0}.col(0)", "block({0}, 0, 0, {i}, 1)", least=1),
    Op("i j -> i-1 j", "{0}.bottomRows({i} - 1)", "block({0}, 1, 0, {i} - 1, {j})", least=1),
    Op("i j -> i-1 j-1", "{0}.block(0, 1, {i} - 1, {j} - 1)", "block({0}, 0, 1, {i} - 1, {j} - 1)", least=1),
    Op("i j -> 2 2", "pb::block<2, 2>({0}, {i} - 2, 0)", "block({0}, {i} - 2, 0, 2, 2)", least=2, weight=0.5),
    Op("i j -> j i", "{0}.transpose()", "transposed({0})", weight=2),
    Op("i j -> j i", "{0}.reshaped({j}, {i})", "reshaped({0}, {j}, {i})"),
    Op("i -> i", "{0}.reverse()", "reversed({0})"),
    Op("i j -> i j", "{0}.reverse()", "reversed({0})", weight=0.5),
    Op("i -> i j", "{0}.replicate(1, {j})", "tiled({0}, 1, {j})"),
    Op("i, j -> i+j", "pb::concat({0}, {1}).array()", "joined({0}, {1})"),
    Op("i, scalar -> i+1", "pb::concat({1}, {0}).array()", "joined({1}, {0})", weight=0.5),
    Op("i j, l j -> i+l j", "pb::concat({0}, {1}).array()", "joined({0}, {1})", weight=0.5),
    Op("scalar, scalar -> 2", "pb::stack({0}, {1}).array()", "joined({0}, {1})", weight=0.5),
    Op("i, i -> 2 i", "pb::stack({0}, {1}).array()", "joined(transposed({0}), transposed({1}))", weight=0.5),
]

INDEXED = [
    Op("i, ids j i -> j", "pb::gather({0}, {1})", weight=4),
    Op("i, ids j i, ids j i -> j", "{0}({1}) * {0}({2})", "gather({0}, {1}) * gather({0}, {2})", weight=2),
    Op("i l, ids j i -> j l", "pb::gather({0}, {1})", weight=3),
    Op("l i, ids j i -> l j", "{0}(Eigen::indexing::all, {1})", "transposed(gather(transposed({0}), {1}))"),
    *(
        Op(
            signature,
            f"pb::unsorted_segment_{f}({{0}}, {{1}}, {{j}})",
            f"by_segment({f}, {{0}}, {{1}}, {{j}})",
            weight=w,
        )
        for signature in ("i, segments i j -> j", "i l, segments i j -> j l")
        for f, w in (("sum", 4), ("mean", 1))
    ),
    # An empty segment's maximum is the lowest number, which `relu` takes to the oracle's 0.
    Op(
        "i, segments i j -> j",
        "pb::relu(pb::unsorted_segment_max({0}, {1}, {j}))",
        "relu(by_segment(largest, {0}, {1}, {j}))",
    ),
    Op(
        "i, ids i j -> scalar",
        "pb::sin(pb::dynamic_partition({0}, {1}, {j})[0]).sum()",
        "row(by_segment(sum, sin({0}), {1}, {j}), 0)",
    ),
    Op(
        "i, ids i j -> scalar",
        "pb::square(pb::dynamic_partition({0}, {1}, {j})[{j} - 1]).sum()",
        "row(by_segment(sum, square({0}), {1}, {j}), {j} - 1)",
    ),
]

# Steps with several results, and inner functions whose oracle is a formula.
COMPOUND = [
    *(
        Op(
            "i j, i -> i",
            "({0}.matrix() * {0}.matrix().transpose() + ({1} * {1} + 1).matrix().asDiagonal())"
            f".{factors}().solve({{1}}.matrix()).array()",
            "solve(product({0}, transposed({0})) + identity({i}) * ({1} * {1} + 1), {1})",
            weight=0.5,
            cost="i i i j",
        )
        for factors in ("lu", "llt")
    ),
    Op("i, i -> i", "pb::grad([&](auto p) {{ return (pb::sin(p) * {1}).sum(); }})({0})", "cos({0}) * {1}"),
    Op(
        "*, * -> *",
        "std::get<1>(pb::jvp([&](auto p) {{ return pb::sin(p * {0}); }})({0}, {1}))",
        "cos({0} * {0}) * {0} * {1}",
        weight=0.5,
    ),
    Op(
        "i, j, scalar -> scalar",
        "pb::sin(pb::cond({2} > {c}, [&] {{ return {0}.head({i}); }}, [&] {{ return {1}.head({j}); }})).sum()",
        "sum(sin(is_above({2}, {c}) ? {0} : {1}))",
        weight=0.5,
    ),
]


def taped(body: str) -> str:
    """A call of ordinary code on the first operand, which is `x` there."""
    return "pb::taped([](const auto& x) {{ using std::sin; " + body + " }})({0})"


TAPED = [
    Op("scalar -> scalar", taped("return x * sin(x) / (1 + x * x);"), "{0} * sin({0}) / (1 + {0} * {0})"),
    Op("i j -> i j", taped("return (x * x.sin() + 2 * x).eval();"), "{0} * sin({0}) + 2 * {0}", weight=0.5),
    Op(
        "i -> i",
        taped("auto y = x.sin().eval(); for (Index k = 1; k < y.size(); ++k) y(k) += y(k - 1); return y;"),
        "cumsum(sin({0}))",
    ),
    Op("i -> i", taped("return (pb::softmax(x.eval()) * x).eval();"), "softmax({0}) * {0}", weight=0.5),
    Op(
        "i -> i",
        taped("return (x * x + 1).matrix().asDiagonal().toDenseMatrix().llt().solve(x.matrix()).array().eval();"),
        "{0} / ({0} * {0} + 1)",
        least=1,
        weight=0.3,
        cost="i i i",
    ),
]

FAMILIES = (ELEMENTWISE, REDUCTIONS, PRODUCTS, PARTS, INDEXED, COMPOUND, TAPED)


def draw_weights(rng: Random) -> dict[Op, float]:
    """One program's weights. Favouring a few ops makes them meet each other, which equal chances rarely would."""
    factors = [rng.choice((0.2, 1, 1, 4)) for _ in FAMILIES]
    return {
        op: op.weight * factor * rng.choice((0.1, 0.1, 1, 3))
        for family, factor in zip(FAMILIES, factors, strict=True)
        for op in family
    }
