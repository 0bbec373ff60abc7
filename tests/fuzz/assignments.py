"""A variable, and the statements that update it: whole or in part, in a loop or in a branch."""

from collections.abc import Callable
from dataclasses import dataclass

from body import DEEPEST, LITERALS, Block, Value, indented
from shapes import Extent


@dataclass
class Variable:
    """Other statements see only its copies, so they need not know that it changes."""

    value: Value
    grow: Callable[[Block], None]  # adds some statements to a body

    def read(self, block: Block) -> Value:
        name = self.value.name
        return block.define(self.value.shape, f"{name}.eval()" if self.value.shape else name, name)

    def update(self, block: Block) -> None:
        kinds = [self.assign_whole, *([self.assign_half] if self.value.shape else [])]
        if block.depth < DEEPEST and not block.function.is_full():
            kinds += [self.in_branch, self.in_loop, *([self.by_rows] * 2 if self.value.shape else [])]
        block.rng.choice(kinds)(block)

    @staticmethod
    def operator(block: Block, old: str, new: str) -> tuple[str, str]:
        """A compound assignment, and the oracle's expression for its result."""
        sign = block.rng.choice(("", "+", "+", "-", "*"))
        return f"{sign}=", f"{old} {sign} {new}" if sign else new

    def assign_whole(self, block: Block) -> None:
        name = self.value.name
        new = block.finish(self.value.shape).name
        assign, result = self.operator(block, name, f"sin({new})")
        block.traced.append(f"{name} {assign} pb::sin({new});")
        block.oracle.append(f"{name} = {result};")

    def assign_half(self, block: Block) -> None:
        name, count = self.value.name, self.value.shape[0]
        new = block.finish(self.value.shape).name
        half = f"{self.value.extent(0)} / 2"
        top, bottom = ("head", "tail") if len(self.value.shape) == 1 else ("topRows", "bottomRows")
        assign, result = self.operator(block, f"row({name}, k)", f"sin(row({new}, ({count}) - ({count}) / 2 + k))")
        block.traced.append(f"{name}.{top}({half}) {assign} pb::sin({new}.{bottom}({half}));")
        block.oracle.append(f"for (Index k = 0; k < ({count}) / 2; ++k) {name}.set_row(k, {result});")

    def in_branch(self, block: Block) -> None:
        test = block.choose(block.visible())
        test = block.total(test) if test.shape else test
        bound = block.rng.choice(LITERALS)
        body = Block(block.function, block)
        self.grow(body)
        self.update(body)
        block.traced += [f"pb::cond({test.read()} > {bound}, [&] {{", *indented(body.traced), "});"]
        block.oracle += [f"if (is_above({test.name}, {bound})) {{", *indented(body.oracle), "}"]

    def in_loop(self, block: Block) -> None:
        arrays = [value for value in block.visible() if value.shape]
        xs = block.rng.choice(arrays)
        body = Block(block.function, block, xs.shape[:1])
        self.read(body)
        self.grow(body)
        self.update(body)
        close_loop(block, body, block.function.new_name("i"), xs.shape[0], xs.extent(0))

    def by_rows(self, block: Block) -> None:
        name, (count, *rest) = self.value.name, self.value.shape
        body = Block(block.function, block, (count,))
        i = block.function.new_name("i")
        body.define(tuple(rest), f"{name}.row({i}).transpose().eval()" if rest else f"{name}({i})", f"row({name}, {i})")
        self.grow(body)
        new = body.finish(tuple(rest)).name
        place = block.rng.choice(("{i}", "{n} - 1 - {i}", "({i} + 1) % {n}"))
        traced, plain = place.format(i=i, n=self.value.extent(0)), place.format(i=i, n=f"({count})")
        assign, result = self.operator(block, f"row({name}, {plain})", f"tanh({new})")
        target = f"{name}.row({traced}).transpose()" if rest else f"{name}({traced})"
        body.traced.append(f"{target} {assign} pb::tanh({new});")
        body.oracle.append(f"{name}.set_row({plain}, {result});")
        close_loop(block, body, i, count, self.value.extent(0))


def close_loop(block: Block, body: Block, i: str, count: Extent, traced_count: str) -> None:
    block.traced += [f"pb::loop({traced_count}, [&]([[maybe_unused]] auto {i}) {{", *indented(body.traced), "});"]
    block.oracle += [f"for (Index {i} = 0; {i} < {count}; ++{i}) {{", *indented(body.oracle), "}"]


def add_variable(block: Block, grow: Callable[[Block], None]) -> None:
    first = block.choose(block.visible())
    variable = Variable(Value(block.function.new_name("m"), first.shape), grow)
    block.traced.append(f"auto {variable.value.name} = {first.name}{'.eval()' if first.shape else ''};")
    block.oracle.append(f"Array {variable.value.name} = {first.name};")
    for _ in range(block.rng.randint(1, 2)):
        variable.update(block)
        variable.read(block)
