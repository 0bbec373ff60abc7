"""Runs clang-tidy over the project: tidy.py BUILD_DIR JOBS [REGEX].

Much of a file's cost is walking Eigen and Catch2, so files with equal flags are joined into batches, each file in a
namespace of its own.
"""

import json
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BATCH_SIZE = 8
CONFIG = Path(__file__).resolve().parent.parent / ".clang-tidy"
# What cannot move into another namespace.
NEEDS_GLOBAL_SCOPE = re.compile(r"^// Shared:|^namespace \w[\w:]* \{|^template <>|^struct \w+::|^#(if|define)", re.M)


def tidy(source, flags):
    command = ["clang-tidy-19", "--quiet", f"--config-file={CONFIG}", str(source), "--", *flags, "-w"]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def joined(sources):
    includes = [line for source in sources for line in re.findall(r'^#include [<"][^>"]+[>"]', source.read_text(), re.M)]
    lines = list({line[len("#include <") : -1]: line for line in includes}.values())
    for i, source in enumerate(sources):
        lines += [f"namespace file{i} {{", f'#include "{source}"  // NOLINT', "}"]
    return "\n".join(lines) + "\n"


def check(sources, flags, scratch):
    """Returns clang-tidy's complaints about the sources."""
    if len(sources) > 1:
        scratch.write_text(joined(sources))
        result = tidy(scratch, [*flags, f"-iquote{sources[0].parent}"])
    else:
        result = tidy(sources[0], flags)
    print("clang-tidy:", *(source.name for source in sources), "FAILED" * bool(result.returncode), flush=True)
    scratch.with_suffix(".log").write_text(result.stdout)
    return (result.stdout or f"clang-tidy ended with status {result.returncode}\n") if result.returncode else ""


def batches(build, pattern):
    groups = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        generated = build in source.parents and source.name != "all_headers.cpp"
        if generated or source.parent.name == "compile_fail" or not re.search(pattern, str(source)):
            continue
        flags = shlex.split(entry["command"])[1:-4]  # Without the compiler and "-o OBJECT -c SOURCE".
        flags = tuple(flag for flag in flags if not re.match("-[WO]", flag))
        groups[flags, source if NEEDS_GLOBAL_SCOPE.search(source.read_text()) else source.parent].append(source)
    for (flags, _), sources in groups.items():
        for start in range(0, len(sources), BATCH_SIZE):
            yield sources[start : start + BATCH_SIZE], flags


def main(build, jobs, pattern=""):
    build = Path(build)
    longest_first = sorted(batches(build, pattern), key=lambda batch: -len(batch[0]))
    with ThreadPoolExecutor(int(jobs)) as pool:
        runs = [pool.submit(check, *batch, build / f"batch{i}.cpp") for i, batch in enumerate(longest_first)]
    output = re.sub(r"^\d+ (warning|error).* generated\.\n", "", "".join(run.result() for run in runs), flags=re.M)
    # A fault in a header comes back from every file that includes it.
    findings = re.split(r"^(?=\S+:\d+:\d+: error:)", output, flags=re.M)
    print(*{finding.partition("\n")[0]: finding for finding in findings}.values(), sep="", end="")
    return any(run.result() for run in runs)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
