"""Makes the program of a seed: a random function, its oracle, and the calls that compare them."""

from random import Random

from body import Block, Function, Input, indented
from ops import draw_weights
from scopes import grow
from shapes import SIZE_NAMES, Shape
from sizes import choose_sizes
from transforms import TRANSFORMS


class Program:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.rng = rng = Random(seed)
        self.transform = rng.choices(TRANSFORMS, [transform.weight for transform in TRANSFORMS])[0]
        self.function = Function(
            rng, draw_weights(rng), captures=rng.random() < 0.3, differentiated_twice=self.transform.twice
        )
        self.single = rng.random() < 0.3
        self.block = Block(self.function)
        self.function.add_argument(self.function.random_shape(rng.choice((1, 1, 2))))
        grow(self.block, rng.randint(2, 6), rng.choice((0, 0, 0.2, 0.35)))
        result = self.block.values[-1]
        if self.transform.scalar_result and result.shape:
            result = self.block.total(result)
        if self.function.captures:
            factor = self.function.add_input((), "data", captured=True)
            result = self.block.define(result.shape, f"{result.read()} * {factor}")
        self.result = self.block.absorb(result, self.block.visible())
        self.fixed, self.trials = choose_sizes(self.function, self.transform.most_cost)
        # The chance that a type leaves a fixed size to run time, where a check then finds it.
        self.loose = rng.choice((0, 0.3, 0.5))
        self.variables = [k for k, x in enumerate(self.function.inputs) if x.role == "variable"]
        self.wanted = [(quantity, 0) for quantity in self.transform.of_result]
        self.wanted += [(self.transform.of_variables, k) for k in self.variables if self.transform.of_variables]

    def text(self) -> str:
        precisions = ("float", "double") if self.single else ("double", "float")
        lines = [
            f"namespace program_{self.seed} {{",
            f"using T = {precisions[0]};",
            f"using Other = {precisions[1]};",
            "",
            *self.oracle(),
            "",
            *self.run(),
            "}",
        ]
        return "\n".join(lines) + "\n"

    def oracle(self) -> list[str]:
        body = [
            "using namespace oracle;",
            f"[[maybe_unused]] const auto [{', '.join(SIZE_NAMES)}] = sizes;",
            *(f"[[maybe_unused]] const Array& x{k} = inputs[{k}];" for k in range(len(self.function.inputs))),
            *(f"const Array& {a.name} = {a.name.replace('a', 'x')};" for a in self.function.arguments),
            *self.block.oracle,
            f"return {self.result.name};",
        ]
        head = "oracle::Array expected(const Sizes& sizes, const std::vector<oracle::Array>& inputs) {"
        return [head, *indented(body), "}"]

    def traced(self) -> list[str]:
        parameters = ", ".join(f"[[maybe_unused]] auto {x.name}" for x in self.function.inputs if not x.captured)
        body = [
            f"const auto {a.name} = {a.name.replace('a', 'x')}{'.array()' if a.shape else ''};"
            for a in self.function.arguments
        ]
        head = f"const auto f = [{'&' if self.function.captures else ''}]({parameters}) {{"
        return [head, *indented([*body, *self.block.traced, f"return {self.result.name};"]), "};"]

    def run(self) -> list[str]:
        inputs = ", ".join(
            f"{{Input::{x.role}, {', '.join(map(str, (*x.shape, 1, 1)[:2]))}}}" for x in self.function.inputs
        )
        wanted = ", ".join(f"{{Quantity::{quantity}, {k}}}" for quantity, k in self.wanted)
        epsilon = f"std::numeric_limits<{'float' if self.function.in_float else 'T'}>::epsilon()"
        weighted = str(self.transform.last_argument == "cotangent").lower()
        trials = ", ".join(f"{{{', '.join(map(str, sizes.values()))}}}" for sizes in self.trials)
        kept: list[str] = []
        body = [
            f"[[maybe_unused]] const auto [{', '.join(SIZE_NAMES)}] = sizes;",
            f"const Trial trial(expected, sizes, {epsilon}, {weighted},",
            f"                  {{{inputs}}},",
            f"                  {{{wanted}}});",
            "if (!trial.is_usable()) continue;",
            *(line for k, x in enumerate(self.function.inputs) for line in self.hold_input(k, x)),
            *self.traced(),
            *self.call(kept),
        ]
        loop = [f"for (const Sizes& sizes : std::vector<Sizes>{{{trials}}}) {{", *indented(body), "}"]
        return ["void run() {", *indented(kept + loop), "}"]

    def holder(self, shape: Shape, may_be_standard: bool = False) -> str:
        """A class of holders.hpp for a value of this shape."""
        if not shape:
            return "Whole<T>"
        extents = [str(self.fixed_extent(shape, axis)) for axis in range(len(shape))]
        if may_be_standard and extents == ["-1"] and self.rng.random() < 0.2:
            return "Whole<std::vector<T>>"
        order = "Eigen::RowMajor" if len(shape) == 2 and self.rng.random() < 0.5 else "Eigen::ColMajor"
        matrix = f"Eigen::Matrix<T, {', '.join([*extents, '1'][:2])}, {order}>"
        return self.rng.choices((f"Whole<{matrix}>", f"Strided<{matrix}, 1>", f"Strided<{matrix}, 2>"), (4, 1, 1))[0]

    def fixed_extent(self, shape: Shape, axis: int) -> int:
        """Eigen's -1 if it is not fixed. A matrix with a fixed extent of 1 is a vector, whose ops mean other things."""
        if any(name not in self.fixed for name in shape[axis].sizes) or self.rng.random() < self.loose:
            return -1
        size = shape[axis].at(self.fixed)
        return size if size > int(self.function.has_matrices) else -1

    def hold_input(self, k: int, x: Input) -> list[str]:
        if x.role.startswith("ids"):
            holder = f"Whole<{self.rng.choice(('std::vector<int>', 'std::vector<std::int64_t>', 'Eigen::VectorXi'))}>"
        else:
            holder = self.holder(x.shape, may_be_standard=not x.captured)
        lines = [f"{holder} in{k}(trial.input({k}));"]
        if x.captured:
            borrowed = x.shape and self.rng.random() < 0.5
            lines.append(f"const auto& {x.name} = {f'pb::ref(in{k}.view())' if borrowed else f'in{k}.view()'};")
        return lines

    def call(self, kept: list[str]) -> list[str]:
        """Calls the transform and checks its results. Adds to `kept` what lasts from one trial to the next."""
        inputs = self.function.inputs
        passed = [k for k, x in enumerate(inputs) if not x.captured]
        arguments = [f"in{k}.view()" for k in passed]
        lines = []
        if self.transform.last_argument == "tangent":
            lines += [f"{self.holder(inputs[k].shape)} tangent{k}(trial.tangent({k}));" for k in self.variables]
            tangents = ", ".join(f"tangent{k}.view()" for k in self.variables)
            arguments.append(tangents if len(self.variables) == 1 else f"std::tuple{{{tangents}}}")
        elif self.transform.last_argument == "cotangent":
            lines.append(f"{self.holder(self.result.shape)} cotangent(trial.cotangent());")
            arguments.append("cotangent.view()")
        transform = f"pb::{self.transform.name}<{', '.join(str(passed.index(k)) for k in self.variables)}>(f)"
        if self.rng.random() < 0.35:
            lines.append(f"const auto found = tables_of({transform}({', '.join(arguments)}));")
            return lines + [f"trial.check({r}, found.at({r}));" for r in range(len(self.wanted))]

        kept.append("pb::Workspace work;")
        outputs = [self.hold_output(r, kept, lines) for r in range(len(self.wanted))]
        views = ", ".join(f"{output}.view()" for output in outputs)
        lines.append(f"{transform}.into(work, {views})({', '.join(arguments)});")
        return lines + [f"trial.check({r}, {output}.table());" for r, output in enumerate(outputs)]

    def hold_output(self, r: int, kept: list[str], lines: list[str]) -> str:
        quantity, k = self.wanted[r]
        shape = self.result.shape if quantity in self.transform.of_result else self.function.inputs[k].shape
        if quantity == "jacobian":
            order = self.rng.choice(("Eigen::RowMajor", "Eigen::ColMajor"))
            holder = f"Whole<Eigen::Matrix<T, -1, -1, {order}>>" if shape or self.result.shape else "Whole<T>"
        elif quantity == self.transform.of_variables and self.rng.random() < 0.15:
            return f"in{k}"  # An output may overlap an input.
        else:
            holder = self.holder(shape, may_be_standard=True)
        if holder.startswith("Whole") and self.rng.random() < 0.5:
            kept.append(f"{holder} out{r};")
        else:
            lines.append(f"{holder} out{r}(blank(trial.expected({r})));")
        return f"out{r}"


def source(seeds: list[int]) -> str:
    """A source file that runs the program whose seed is its argument, or else all of them."""
    calls = [f"  if (argc < 2 || std::atoll(argv[1]) == {seed}) program_{seed}::run();" for seed in seeds]
    head = '#include "prelude.hpp"\n\nusing namespace fuzz;\n'
    tail = "\n".join(["int main(int argc, char** argv) {", *calls, "}", ""])
    return "\n".join([head, *(Program(seed).text() for seed in seeds), tail])
