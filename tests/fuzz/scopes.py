"""The statements that hold other statements. A new kind needs a function here and a row in SCOPES."""

from collections.abc import Callable

from assignments import add_variable
from body import DEEPEST, LITERALS, Block, Value, indented
from shapes import Extent, Shape


def grow(block: Block, statements: int, scope_chance: float) -> None:
    for done in range(statements):
        if done > 0 and block.function.is_full():
            return
        if not block.function.is_full() and block.depth < DEEPEST and block.rng.random() < scope_chance:
            block.rng.choices(list(SCOPES), list(SCOPES.values()))[0](block)
        else:
            block.add_op()


def grow_inner(block: Block) -> None:
    grow(block, block.rng.randint(0, 3), 0.1)


def define_lambda(block: Block, parameters: list[str], body: Block, result: str) -> str:
    name = block.function.new_name("f")
    head = f"const auto {name} = [&]({', '.join(f'[[maybe_unused]] auto {p}' for p in parameters)}) {{"
    block.traced += [head, *indented([*body.traced, f"return {result};"]), "};"]
    return name


def any_value(block: Block) -> Value:
    return block.choose(block.visible())


def any_array(block: Block) -> Value:
    return block.choose([value for value in block.visible() if value.shape])


def add_branches(block: Block, heads: list[str], call: str) -> None:
    """`heads` open the oracle's branches, and `call` is the library's up to its operands, with {} for the functions."""
    shape = any_value(block).shape
    operands = [any_value(block) for _ in range(block.rng.randint(0, 1))]
    name = block.function.new_name()
    branches = []
    block.oracle.append(f"Array {name} = 0.0;")
    for head in heads:
        body = Block(block.function, block)
        parameters = [body.declare(operand.shape).name for operand in operands]
        body.oracle += [f"const Array {p} = {x.name};" for p, x in zip(parameters, operands, strict=True)]
        grow_inner(body)
        result = body.finish(shape).name
        branches.append(define_lambda(block, parameters, body, result))
        block.oracle += [f"{head} {{", *indented([*body.oracle, f"{name} = {result};"]), "}"]
    start = call.replace("{}", ", ".join(branches))
    block.traced.append(f"const auto {name} = {', '.join([start, *(x.name for x in operands)])});")
    block.declare(shape, name)


def add_cond(block: Block) -> None:
    test = any_value(block)
    test = block.total(test) if test.shape else test
    bound = block.rng.choice(LITERALS)
    add_branches(block, [f"if (is_above({test.read()}, {bound}))", "else"], f"pb::cond({test.name} > {bound}, {{}}")


def add_select_case(block: Block) -> None:
    xs = any_array(block)
    heads = [f"if (({xs.shape[0]}) % 4 == 0)", f"else if (({xs.shape[0]}) % 4 == 1)", "else"]
    add_branches(block, heads, f"pb::select_case({xs.extent(0)} % 4, std::tuple{{{{}}}}")


def add_call(block: Block) -> None:
    operand = any_value(block)
    body = Block(block.function, block)
    parameter = body.declare(operand.shape).name
    grow(body, block.rng.randint(1, 3), 0.1)
    result = body.finish(body.values[-1].shape)
    f = define_lambda(block, [parameter], body, result.name)
    block.oracle += [f"const Array {parameter} = {operand.name};", *body.oracle]
    call = block.rng.choice((f"pb::checkpoint({f})({operand.name})", f"pb::let({operand.name}, {f})"))
    block.define(result.shape, call, result.name)


class Loop:
    """What all loops share: a body, one or two states or none, and the oracle's `for`."""

    def __init__(self, block: Block, count: Extent, states: int) -> None:
        self.block = block
        self.count = count
        self.body = Block(block.function, block, (count,))
        self.counter = block.function.new_name("i")
        self.state = block.function.new_name("s")
        self.firsts = [any_value(block) for _ in range(states)]
        self.finals = [block.function.new_name() for _ in self.firsts]
        self.states = [
            self.body.define(first.shape, self.part(self.state, k), self.finals[k])
            for k, first in enumerate(self.firsts)
        ]

    def part(self, state: str, k: int) -> str:
        return state if len(self.firsts) == 1 else f"std::get<{k}>({state})"

    @staticmethod
    def pack(values: list[Value]) -> str:
        return values[0].name if len(values) == 1 else f"std::tuple{{{', '.join(v.name for v in values)}}}"

    def budget(self) -> str:
        return self.block.rng.choice(("", "", "", ", pb::Budget{1}", ", pb::Budget{400}"))

    def add_item(self, xs: Value, traced: str) -> None:
        self.body.define(xs.shape[1:], traced, f"row({xs.name}, {self.counter})")

    def next_states(self) -> list[Value]:
        """Mostly bounded or additive, since other recurrences soon overflow."""
        nexts = []
        for state in self.states:
            value = self.body.finish(state.shape)
            text = self.block.rng.choice(("pb::tanh({1})", "{0} + pb::sin({1})", "0.5 * ({0} - {1})", ""))
            nexts.append(self.body.define(state.shape, text.format(state.read(), value.name)) if text else value)
            nexts[-1].used = True
        return nexts

    def close(self, nexts: list[Value], last_state: str) -> None:
        block, i = self.block, self.counter
        block.oracle += [f"Array {name} = {first.name};" for name, first in zip(self.finals, self.firsts, strict=True)]
        updates = [f"{name} = {value.name};" for name, value in zip(self.finals, nexts, strict=True)]
        block.oracle += [
            f"for (Index {i} = 0; {i} < {self.count}; ++{i}) {{",
            *indented(self.body.oracle + updates),
            "}",
        ]
        for k, (name, first) in enumerate(zip(self.finals, self.firsts, strict=True)):
            block.traced.append(f"const auto {name} = {self.part(last_state, k)};")
            block.declare(first.shape, name)

    def define(self, call: str) -> str:
        name = self.block.function.new_name("r")
        self.block.traced.append(f"const auto {name} = {call};")
        return name

    def stack_output(self) -> tuple[Value, str]:
        """A scalar or vector of the body, and the name of the oracle's stack of them."""
        output = any_value(self.body)
        output = self.body.total(output) if len(output.shape) == 2 else output
        output = self.body.absorb(output, [] if self.states else self.body.values)
        name = self.block.function.new_name()
        self.block.oracle.append(f"Array {name}({self.count}, {output.shape[0] if output.shape else 1});")
        self.body.oracle.append(f"{name}.set_row({self.counter}, {output.name});")
        return output, name

    def declare_stack(self, name: str, output: Value, traced: str) -> None:
        self.block.traced.append(f"const auto {name} = {traced}.array();")
        shape: Shape = (self.count, *output.shape)
        self.block.declare(shape, name)


def add_fold(block: Block) -> None:
    xs = any_array(block) if block.rng.random() < 0.6 else None
    count = xs.shape[0] if xs else Extent(offset=block.rng.choice((0, 1, 3, 5)))
    loop = Loop(block, count, block.rng.choice((1, 1, 2)))
    if xs:
        index = f"({loop.counter})"
        loop.add_item(xs, xs.name + (index if len(xs.shape) == 1 else f".row{index}.transpose()"))
    grow_inner(loop.body)
    nexts = loop.next_states()
    f = define_lambda(block, [loop.state, loop.counter], loop.body, loop.pack(nexts))
    call = f"pb::fold({xs.extent(0) if xs else count}, {f}, {loop.pack(loop.firsts)}{loop.budget()})"
    loop.close(nexts, loop.define(call))


def add_while(block: Block) -> None:
    xs = any_array(block)
    loop = Loop(block, xs.shape[0], 1)
    grow_inner(loop.body)
    nexts = loop.next_states()
    both = block.function.new_name("s")
    loop.body.traced.insert(0, f"const auto {loop.state} = std::get<0>({both});")
    f = define_lambda(block, [both], loop.body, f"std::tuple{{{nexts[0].name}, std::get<1>({both}) + 1}}")
    test = f"[&](auto both) {{ return std::get<1>(both) < {xs.extent(0)}; }}"
    call = f"pb::while_loop({test}, {f}, std::tuple{{{loop.firsts[0].name}, Index(0)}}{loop.budget()})"
    loop.close(nexts, f"std::get<0>({loop.define(call)})")


def add_scan(block: Block) -> None:
    xs = any_array(block)
    loop = Loop(block, xs.shape[0], block.rng.choice((1, 1, 2)))
    item = block.function.new_name("e")
    loop.add_item(xs, item)
    grow_inner(loop.body)
    output, stack = loop.stack_output()
    nexts = loop.next_states()
    f = define_lambda(block, [loop.state, item], loop.body, f"std::pair{{{loop.pack(nexts)}, {output.name}}}")
    result = loop.define(f"pb::scan({f}, {loop.pack(loop.firsts)}, {xs.name}{loop.budget()})")
    loop.close(nexts, f"std::get<0>({result})")
    loop.declare_stack(stack, output, f"std::get<1>({result})")


def add_map(block: Block) -> None:
    arrays = [any_array(block)]
    if block.rng.random() < 0.4:
        arrays.append(block.choose([value for value in block.visible() if value.shape[:1] == arrays[0].shape[:1]]))
    loop = Loop(block, arrays[0].shape[0], 0)
    items = [block.function.new_name("e") for _ in arrays]
    for xs, item in zip(arrays, items, strict=True):
        loop.add_item(xs, item)
    grow_inner(loop.body)
    output, stack = loop.stack_output()
    f = define_lambda(block, items, loop.body, output.name)
    loop.close([], "")
    loop.declare_stack(stack, output, f"pb::map({f}, {', '.join(xs.name for xs in arrays)})")


def add_assignments(block: Block) -> None:
    if block.function.captures:  # Only a frozen function may assign.
        block.add_op()
    else:
        add_variable(block, grow_inner)


SCOPES: dict[Callable[[Block], None], float] = {
    add_cond: 3,
    add_fold: 3,
    add_scan: 2,
    add_map: 2,
    add_select_case: 0.5,
    add_while: 1,
    add_call: 1,
    add_assignments: 8,
}
