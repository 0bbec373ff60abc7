"""Times each workload beside its hand-written twin, after checking that both give the same numbers."""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import chart
import compile_time
import peers
import tables
from toolchain import BENCHMARKS, COMPILER, ROOT

ISA_FLAGS = {"native": ["-march=native"], "avx2": ["-mavx2", "-mfma"], "sse2": ["-march=x86-64"]}


def parse_options():
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("filter", nargs="?", default="", metavar="REGEX", help="build and run only the workloads whose name matches")
    add("--isa", choices=ISA_FLAGS, default="native", help="the instruction set (default: native)")
    add("--peers", action="store_true", help=f"also time {', '.join(peers.NAMES)}, Pinocchio and CasADi")
    add("--compile", action="store_true", help="measure compile times; REGEX then matches rows like 'lse g++ -O2'")
    add("--rounds", type=int, default=3, metavar="N", help="run everything N times; the best counts (default: 3)")
    add("--check", action="store_true", help="build and check the numbers, but time nothing")
    add("--launcher", type=shlex.split, default=[], metavar="COMMAND", help="prefix of each timed program, e.g. taskset")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def build_workloads(folder, flags, pattern):
    """Returns the programs of the files in workloads/ whose name matches."""
    names = sorted(path.stem for path in BENCHMARKS.glob("workloads/*.cpp") if re.search(pattern, path.stem))
    if not names:
        return []
    configure = ["bash", "-c", 'set -eo pipefail; root=$0; source "$root/cmake/commands.sh"; configure "$@"', ROOT]
    options = ["-DBUILD_TESTING=OFF", "-DPULLBACK_BENCHMARKS=ON", f"-DCMAKE_CXX_FLAGS={' '.join(flags)}"]
    options += [f"-DPULLBACK_FILTER=/({'|'.join(names)})[.]cpp"]
    subprocess.run([*configure, folder.name, *options], check=True, stdout=sys.stderr)
    subprocess.run(["ninja", "-C", folder, "-j", os.environ["JOBS"]], check=True, stdout=sys.stderr)
    programs = [folder / "benchmarks" / f"{name}_workload" for name in names]
    return [program for program in programs if program.exists()]


def run(label, command, failures):
    """Returns the rows that the command prints."""
    print(f"Running {label}", file=sys.stderr)
    # One thread, unless a row asks for more.
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    if result.returncode:
        failures.append(label)
    return [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")]


def best_of(rounds, commands, failures):
    """Returns each command's rows, with the best times. The commands take turns, so that a slow spell of the machine
    cannot fall on one alone."""
    best = {label: {} for label in commands}
    for _ in range(rounds):
        for label, command in commands.items():
            for row in run(label, command, failures) if label not in failures else []:
                known = best[label].setdefault((row["kind"], row["name"]), row)
                known.update({time: min(known[time], row[time]) for time in ("time", "reference") if time in row})
    return {label: list(rows.values()) for label, rows in best.items()}


def describe_machine(flags):
    cpuinfo = Path("/proc/cpuinfo")
    processor = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    compiler = subprocess.check_output([COMPILER, "--version"], text=True).splitlines()[0]
    return f"{processor[1] if processor else 'Unknown processor'}; {compiler}; {' '.join(flags)}"


def time_workloads(options, build, failures):
    flags = ["-O3", "-DNDEBUG", *ISA_FLAGS[options.isa]]
    folder = build / f"bench-{options.isa}"
    programs = build_workloads(folder, flags, options.filter)
    peer_folder = Path(os.environ.get("PULLBACK_PEER_BUILD", build / "peers"))
    peer_commands = peers.commands(peer_folder, flags) if options.peers else {}

    check = ["--check"] if options.check else []
    known = [*tables.WORKLOADS, *tables.TAPE_WORKLOADS, *tables.SOLVER_TARGETS]
    names = [name for name in known if re.search(options.filter, name)]
    ours = {program.name: [*options.launcher, program, *check] for program in programs}
    theirs = {peer: [*options.launcher, *command, *check, *names] for peer, command in peer_commands.items() if names}
    results = best_of(1 if options.check else options.rounds, ours | theirs, failures)
    rows = [row for label in ours for row in results[label]]
    peer_times = {peer: {row["name"]: row["time"] for row in results[peer]} for peer in theirs}
    if not programs and not peer_times:
        sys.exit(f"No workload matches '{options.filter}'.")
    if options.check:
        return

    machine = describe_machine(flags)
    report = machine + "\n\n" + tables.against_twins(rows)
    if options.peers:
        report += tables.against_peers(rows, peer_times, peers.NAMES)
    report += tables.medians(rows, peer_times)
    folder.mkdir(parents=True, exist_ok=True)
    publish(folder / "results.md", report)
    if options.peers and any(row["kind"] == "workload" for row in rows):
        # A partial run must not replace the manual's chart.
        whole = not options.filter and options.isa == "native" and not failures and len(peer_times) == len(peers.NAMES)
        path = (ROOT / "docs" if whole else folder) / "performance.svg"
        path.write_text(chart.draw(rows, peer_times, machine))
        print(f"Drew {path}", file=sys.stderr)


def publish(path, report):
    path.write_text(report)
    print(report, end="", flush=True)
    print(f"Wrote {path}", file=sys.stderr)


def main():
    options, build, failures = parse_options(), Path(os.environ["PULLBACK_BUILD"]), []
    try:
        if options.compile:
            folder = build / "bench-compile"
            publish(folder / "results.md", compile_time.report(folder, options.filter, options.rounds, failures))
        else:
            time_workloads(options, build, failures)
    except subprocess.CalledProcessError:
        failures.append("the build")
    if failures:
        sys.exit("Failed: " + ", ".join(failures))


if __name__ == "__main__":
    main()
