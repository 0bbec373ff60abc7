"""Checks the random programs of COUNT seeds, from SEED on, against their oracles."""

import argparse
import resource
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import ceil
from pathlib import Path

from program import source
from toolchain import RUN_SECONDS, Failure, Toolchain, run

# Programs in one file share their instantiations, but the compiler's memory grows with their number.
BATCH_SIZE = 6


@dataclass(frozen=True)
class Outcome:
    seed: int
    output: str
    fault: str = ""


def check(seeds: list[int], toolchain: Toolchain, scratch: Path) -> list[Outcome]:
    path = scratch / f"programs_{seeds[0]}_{len(seeds)}.cpp"
    path.write_text(source(seeds))
    try:
        executable = toolchain.build(path)
    except Failure as failure:
        if len(seeds) == 1:
            return [Outcome(seeds[0], str(failure), "does not compile")]
        named = [seed for seed in seeds if f"program_{seed}::" in str(failure)]
        rest = [seed for seed in seeds if seed not in named]
        parts = [*([seed] for seed in named), rest] if named and rest else [[seed] for seed in seeds]
        return [outcome for part in parts for outcome in check(part, toolchain, scratch)]
    outcomes = []
    for seed in seeds:
        try:
            outcomes.append(Outcome(seed, run([str(executable), str(seed)], RUN_SECONDS)))
        except Failure as failure:
            outcomes.append(Outcome(seed, str(failure), "fails"))
    executable.unlink()
    return outcomes


def report(outcome: Outcome, toolchain: Toolchain, build: Path) -> None:
    """Prints the program as a source file, with what went wrong as its first comment, and keeps a copy."""
    path = build / f"program_{outcome.seed}.cpp"
    lines = outcome.output.splitlines()
    errors = [line for line in lines if "error" in line.lower()]
    notes = [f"Program {outcome.seed} {outcome.fault}:", *(f"  {line[:300]}" for line in errors[:4] or lines[-4:])]
    notes.append(toolchain.command_by_hand(path))
    text = "".join(f"// {note}\n" for note in notes) + source([outcome.seed])
    path.write_text(text)
    print(text, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("seed", metavar="SEED", type=int)
    parser.add_argument("count", metavar="COUNT", type=int)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--jobs", type=int, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.seed < 0 or options.count < 1 or options.jobs < 1:
        parser.error("SEED must not be negative, and COUNT and JOBS must be positive")

    seeds = list(range(options.seed, options.seed + options.count))
    size = min(BATCH_SIZE, ceil(len(seeds) / options.jobs))
    batches = [seeds[first : first + size] for first in range(0, len(seeds), size)]
    toolchain = Toolchain(options.build)
    outcomes: list[Outcome] = []
    with tempfile.TemporaryDirectory(dir=options.build) as scratch, ThreadPoolExecutor(options.jobs) as pool:
        for task in [pool.submit(toolchain.prepare_header), pool.submit(toolchain.prepare_oracle)]:
            task.result()
        for batch in pool.map(lambda part: check(part, toolchain, Path(scratch)), batches):
            outcomes += batch
            for outcome in batch:
                if outcome.fault:
                    report(outcome, toolchain, options.build)

    failed = [outcome.seed for outcome in outcomes if outcome.fault]
    tried, skipped = (sum(o.output.count(f"{word} sizes") for o in outcomes) for word in ("trying", "skipping"))
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{len(seeds)} programs, {tried} calls checked, {skipped} skipped near a kink or as ill-conditioned, "
        f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU. Failed: {', '.join(map(str, failed)) or 'none'}.",
        file=sys.stderr,
    )
    return int(bool(failed))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failure as failure:
        sys.exit(str(failure))
