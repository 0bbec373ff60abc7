"""A random function as it grows: its inputs, and blocks of statements in the library's words and the oracle's."""

import re
from dataclasses import dataclass, field
from random import Random

from ops import Op
from shapes import SIZE_NAMES, Bindings, Extent, Shape, match, resolve

LITERALS = ("0.3125", "0.6875", "1.375", "-0.4375")  # exact in float
MOST_ARGUMENTS = 4
DEEPEST = 2  # of scopes in scopes


def indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


@dataclass
class Value:
    name: str
    shape: Shape
    used: bool = False

    def read(self) -> str:
        self.used = True
        return self.name

    def extent(self, axis: int) -> str:
        return f"{self.name}.{'size' if len(self.shape) == 1 else ('rows', 'cols')[axis]}()"


@dataclass
class Input:
    name: str
    shape: Shape  # for ids, their number and their range
    role: str  # as in trial.hpp
    captured: bool = False


@dataclass
class Function:
    rng: Random
    weights: dict[Op, float]
    captures: bool
    differentiated_twice: bool
    inputs: list[Input] = field(default_factory=list)
    arguments: list[Value] = field(default_factory=list)
    least: list[tuple[Extent, int]] = field(default_factory=list)
    # The extents whose product is the cost of each statement.
    costs: list[Shape] = field(default_factory=list)
    in_float: bool = False
    has_matrices: bool = False
    names: int = 0

    def new_name(self, prefix: str = "v") -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def is_full(self) -> bool:
        """Compile time grows with the statements, and faster in a second derivative."""
        return self.names >= (7 if self.differentiated_twice else 12)

    def add_input(self, shape: Shape, role: str, captured: bool = False) -> str:
        self.inputs.append(Input(f"x{len(self.inputs)}", shape, role, captured))
        self.least += [(extent, 0) for extent in shape]
        return self.inputs[-1].name

    def add_argument(self, shape: Shape) -> Value:
        name = self.add_input(shape, "variable" if not self.arguments or self.rng.random() < 0.6 else "data")
        self.arguments.append(Value(name.replace("x", "a"), shape))
        self.costs.append(shape)
        self.has_matrices |= len(shape) == 2
        return self.arguments[-1]

    def random_shape(self, rank: int) -> Shape:
        return tuple(Extent((name,)) for name in self.rng.choices(SIZE_NAMES, (3, 2, 1), k=rank))


class Block:
    """The function's statements, or those of a loop's body or a branch, which also see the values around them."""

    def __init__(self, function: Function, outer: "Block | None" = None, loop: Shape = ()) -> None:
        self.function = function
        self.rng = function.rng
        self.outer = outer
        self.depth: int = outer.depth + 1 if outer else 0
        self.loops: Shape = (outer.loops if outer else ()) + loop
        self.values: list[Value] = []
        self.traced: list[str] = []
        self.oracle: list[str] = []

    def visible(self) -> list[Value]:
        return (self.outer.visible() if self.outer else self.function.arguments) + self.values

    def declare(self, shape: Shape, name: str = "") -> Value:
        self.values.append(Value(name or self.function.new_name(), shape))
        self.function.costs.append(self.loops + shape)
        self.function.has_matrices |= len(shape) == 2
        return self.values[-1]

    def define(self, shape: Shape, traced: str, oracle: str = "") -> Value:
        value = self.declare(shape)
        self.traced.append(f"const auto {value.name} = {traced};")
        self.oracle.append(f"const Array {value.name} = {oracle or traced.replace('pb::', '')};")
        return value

    def choose(self, candidates: list[Value]) -> Value:
        """Prefers what nothing reads yet and what is near, which makes chains, and otherwise shares a value."""
        weights = [(1 if value.used else 4) * (3 if value in self.values else 1) for value in candidates]
        chosen = self.rng.choices(candidates, weights)[0]
        chosen.used = True
        return chosen

    def pick(self, pattern: str, bindings: Bindings, may_add: bool = True) -> Value | None:
        """A value that fits the pattern, or a new argument. Binds the pattern's letters."""
        candidates = [value for value in self.visible() if match(pattern, value.shape, bindings) is not None]
        if may_add and len(self.function.arguments) < MOST_ARGUMENTS and (not candidates or self.rng.random() < 0.2):
            self.bind(pattern, bindings)
            candidates = [self.function.add_argument(resolve(pattern, bindings))]
        if not candidates:
            return None
        value = self.choose(candidates)
        bindings.update(match(pattern, value.shape, bindings) or {})
        return value

    def bind(self, pattern: str, bindings: Bindings) -> None:
        """Gives the free letters extents, mostly those of other values, so that loops can fuse."""
        known = [(extent,) for value in self.visible() for extent in value.shape]
        for letter in re.findall(r"\b[a-z]\b", pattern):
            if letter not in bindings:
                bindings[letter] = self.rng.choice([*known, self.function.random_shape(1)])

    def traced_extent(self, extent: Extent) -> str:
        holders = [v.extent(axis) for v in self.visible() for axis, own in enumerate(v.shape) if own == extent]
        return self.rng.choice(holders) if holders else self.function.add_argument((extent,)).extent(0)

    def add_op(self) -> None:
        weights = self.function.weights
        while not self.try_op(self.rng.choices(list(weights), list(weights.values()))[0]):
            pass

    def try_op(self, op: Op) -> bool:
        if op.first_order and self.function.differentiated_twice:
            return False
        operands, result = op.signature.split(" -> ")
        first, *others = operands.split(", ")
        bindings: Bindings = {}
        lead = self.pick(first, bindings, may_add=False)
        if lead is None or any(not extent.sizes and extent.offset < op.least for extent in lead.shape):
            return False
        names = [lead.name, *(self.operand(pattern, bindings) for pattern in others)]
        if not all(names):
            return False
        self.bind(result, bindings)
        extents = {letter: shape[0] for letter, shape in bindings.items() if letter != "*"}
        self.function.least += [(extent, op.least) for extent in lead.shape]
        self.function.in_float |= op.in_float
        if not re.search("ids|segments", operands):  # Ids cost no more than the operands and the result.
            self.function.costs.append(self.loops + resolve(op.cost or " ".join(extents), bindings))
        literal = self.rng.choice(LITERALS)
        traced = {letter: self.traced_extent(e) for letter, e in extents.items() if f"{{{letter}}}" in op.traced}
        self.define(
            resolve(result, bindings),
            op.traced.format(*names, c=literal, **traced),
            (op.oracle or op.traced.replace("pb::", "")).format(*names, c=literal, **extents),
        )
        return True

    def operand(self, pattern: str, bindings: Bindings) -> str:
        """The operand's name, or nothing if there is none to be had."""
        mark, _, rest = pattern.partition(" ")
        role = {"data": "data", "ids": "ids", "segments": "ids_with_drops"}.get(mark)
        if role is None:
            value = self.pick(pattern, bindings)
            return value.name if value else ""
        self.bind(rest, bindings)
        shape = resolve(rest, bindings)
        if role == "ids":
            if not shape[1].sizes and shape[1].offset < 1:
                return ""
            self.function.least.append((shape[1], 1))
        same = [x.name for x in self.function.inputs if (x.shape, x.role) == (shape, role)]
        if role != "data" and same and self.rng.random() < 0.5:
            return self.rng.choice(same)
        self.function.has_matrices |= role == "data" and len(shape) == 2
        return self.function.add_input(shape, role, self.function.captures and self.rng.random() < 0.6)

    def absorb(self, result: Value, values: list[Value]) -> Value:
        """Works those of the values that nothing reads into the result, so that pruning cannot drop them."""
        for value in [value for value in values if not value.used and value is not result]:
            if value.shape not in ((), result.shape):
                value = self.total(value)
            result = self.define(result.shape, f"{result.read()} {self.rng.choice('++-*')} {value.read()}")
        result.used = True
        return result

    def total(self, value: Value) -> Value:
        # A plain sum gives every element the same cotangent, which would hide misplaced ones.
        f = self.rng.choice(("pb::square", "pb::sin", ""))
        return self.define((), f"{f}({value.read()}).sum()", f"sum({f.removeprefix('pb::')}({value.name}))")

    def finish(self, shape: Shape) -> Value:
        """The block's result, in the shape of some value that it sees."""
        return self.absorb(self.choose([value for value in self.visible() if value.shape == shape]), self.values)
