"""Measures the compiler's processor seconds and peak memory, each program beside the one that it is judged against."""

import os
import re
import subprocess
import sys

import tables
from toolchain import BENCHMARKS, LAUNCHER, ROOT, package_flags

COMPILERS, LEVELS = ["g++", "clang++-19"], ["-O0", "-O2"]
STEPS = [250, 500, 1000, 2000]
# A layer is a sine, a product and a sum. Its rule adds a cosine, three products and two sums.
STEPS_PER_LAYER = 9


def chain_program(steps):
    layers = round(steps / STEPS_PER_LAYER)
    body = "".join(f"  auto h{i + 1} = sin(h{i}) * w + h{i};\n" for i in range(layers))
    return f"""#include <pullback/pullback.hpp>
constexpr auto chain = [](auto h0, auto w) {{
{body}  return h{layers}.sum();
}};
double run(const Eigen::ArrayXd& x, const Eigen::ArrayXd& w) {{
  const auto [value, dx, dw] = pullback::value_and_grad<0, 1>(chain)(x, w);
  return value + dx[0] + dw[0];
}}
"""


def baseline_with_only(twin):
    """hand_written.hpp without the other twins, whose cost would pad both sides and pull the ratio towards 1."""
    text = (BENCHMARKS / "baselines/hand_written.hpp").read_text()
    keep = {twin, "Coo"} if twin in ("SparseMul", "Spmm") else {twin}
    if twin not in ("Det4", "Solve4"):
        text = re.sub(r"^using Quad = .*?(?=^// sum over k)", "", text, flags=re.M | re.S)
    return re.sub(r"^struct (\w+).*?^};", lambda found: found[0] * (found[1] in keep), text, flags=re.M | re.S)


def inputs_alone(text):
    """The same without the hand-written gradient, which a user of the library would not compile."""
    text = re.sub(r"^using Quad = .*?(?=^// sum over k)", "", text, flags=re.M | re.S)
    member = r"^  (?:template <bool Gradient> )?(?:\[\[gnu::flatten\]\] )?double (\w+)\(\) \{(?:[^\n]*\}$|.*?^  \}$)"
    return re.sub(member, r"  double \1();", text, flags=re.M | re.S)


def twin_program(twin):
    return f"""#include "workload.hpp"
struct ByHand : hand_written::{twin} {{
  double value_and_gradient() {{ return {twin}::value_and_gradient(); }}
}};
const bool added = bench::workload<hand_written::{twin}, ByHand>();
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def programs(folder):
    """Yields each row's name, source, reference source, and target at -O2."""
    eigen_only = BENCHMARKS / "compile/eigen_only.cpp"
    for steps in STEPS:
        source = write(folder / f"chain{steps}.cpp", chain_program(steps))
        yield f"{steps} steps, over Eigen alone", source, eigen_only, 8 if steps == 1000 else 0
    for case in 1, 2, 3:
        source = write(folder / f"dense{case}.cpp", f'#define CASE {case}\n#include "compile/small_dense.cpp"\n')
        yield f"small dense function {case}, over Eigen alone", source, eigen_only, 8
    one, two = (write(folder / f"blocks{n}.cpp", f'#define BLOCKS {n}\n#include "compile/transformer.cpp"\n') for n in (1, 2))
    yield "transformer block, over Eigen alone", one, eigen_only, 7
    yield "two transformer blocks, over one", two, one, 2
    yield "example", ROOT / "docs/examples/logistic.cpp", BENCHMARKS / "compile/logistic_by_hand.cpp", 2
    for source in sorted(BENCHMARKS.glob("workloads/*.cpp")):
        if found := re.search(r"bench::workload<hand_written::(\w+)", source.read_text()):
            ours, theirs = folder / source.stem, folder / source.stem / "twin"
            baseline = baseline_with_only(found[1])
            for side, text in (ours, inputs_alone(baseline)), (theirs, baseline):
                write(side / "baselines/hand_written.hpp", text)
                write(side / "workload.hpp", (BENCHMARKS / "workload.hpp").read_text())  # Beside it, to include it.
            copy = write(ours / source.name, source.read_text())
            yield source.stem, copy, write(theirs / "twin.cpp", twin_program(found[1])), 1.5


def measure(compiler, level, source):
    """Returns seconds and megabytes, or None if the source does not compile."""
    print(f"Compiling {source.name}: {compiler} {level} -g", file=sys.stderr)
    flags = ["-std=c++20", level, "-g", '-DPULLBACK_WDBC_CSV=""', *package_flags("--cflags", "eigen3")]
    flags += [f"-I{path}" for path in (BENCHMARKS, ROOT / "include")]
    process = subprocess.Popen([*LAUNCHER, compiler, *flags, "-c", source, "-o", os.devnull])
    _, status, usage = os.wait4(process.pid, 0)
    return None if status else (usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def best_of(rounds, compiler, level, sources):
    """Takes the sources in turns, so that a slow spell of the machine cannot fall on one alone."""
    turns = [[measure(compiler, level, source) for source in sources] for _ in range(rounds)]
    return [min(each) if all(each) else None for each in zip(*turns)]


def report(folder, pattern, rounds, failures):
    text, listed = "", list(programs(folder))
    for compiler in COMPILERS:
        for level in LEVELS:
            rows = []
            for name, source, reference, target in listed:
                label = f"{name} {compiler} {level}"
                if not re.search(pattern, label):
                    continue
                ours, theirs = best_of(rounds, compiler, level, (source, reference))
                if not ours or not theirs:
                    failures.append(label)
                    continue
                ratio = ours[0] / theirs[0]
                figures = [cell for seconds, megabytes in (ours, theirs) for cell in (f"{seconds:.1f}", f"{megabytes:.0f}")]
                rows.append([name, *figures, f"{ratio:.2f}", tables.verdict(ratio, target if level == "-O2" else 0)])
            header = [f"{compiler} {level} -g", "Seconds", "Peak MB", "Reference seconds", "Reference MB", "Ratio", "At most"]
            text += tables.markdown(header, rows)
    return text or f"No row was measured for '{pattern}'.\n"
