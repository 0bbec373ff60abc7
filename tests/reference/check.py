"""Checks docs/reference.md against the public names that Clang finds: check.py CLANG [FLAG...].

`check.py --write-index` brings the page's index up to date.
"""

import re
import subprocess
import sys
from itertools import groupby
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs/reference.md"
INDEX = "## Index\n"
# Namespaces, and template parameters that Clang lists as members of the namespace.
NOT_NAMES = {"detail", "mpi", "on_tape", "se3", "so3", "symbolic", "report", "T"}


def declared(command: list[str]) -> set[str]:
    source = "".join(f'#include "{path}"\n' for path in sorted(ROOT.glob("include/pullback/**/*.hpp")))
    command = [*command, "-std=c++20", "-w", "-fsyntax-only", "-Xclang", "-ast-list", "-xc++", "-"]
    listing = subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout
    listing = re.sub(r"on_tape::(?=Var(Expr)?\b)", "", listing)  # Clang does not list what a using-declaration adds.
    return set(re.findall(r"^pullback::((?:mpi::|se3::|so3::)?\w+)$", listing, re.MULTILINE)) - NOT_NAMES


def entries(body: str) -> list[tuple[str, str]]:
    """Each name in a first column, and the anchor of its section."""
    found, anchor = [], ""
    for line in body.splitlines():
        if line.startswith("## "):
            anchor = re.sub(r"[^\w -]", "", line[3:]).lower().replace(" ", "-")
        elif line.startswith("| `"):
            found += [
                (name, anchor) for name in dict.fromkeys(re.findall(r"(?:^|, )`([\w:]+)", line.split(" | ")[0][2:]))
            ]
    return sorted(found, key=lambda entry: (entry[0].lower(), entry[0]))


def index(listed: list[tuple[str, str]]) -> str:
    groups = groupby(listed, key=lambda entry: entry[0][0].lower())
    return "\n" + "".join(
        "- " + ", ".join(f"[{name}](#{anchor})" for name, anchor in group) + "\n" for _, group in groups
    )


def main(arguments: list[str]) -> int:
    body, old_index = PAGE.read_text().split(INDEX)
    listed = entries(body)
    if arguments == ["--write-index"]:
        PAGE.write_text(body + INDEX + index(listed))
        return 0
    names = [name for name, _ in listed if not name.startswith("PULLBACK_")]
    public = declared(arguments)
    faults = [f"{name} has no entry" for name in sorted(public - set(names))]
    faults += [f"{name} has an entry, but does not exist" for name in sorted(set(names) - public)]
    faults += [f"{name} has several entries" for name in sorted(set(names)) if names.count(name) > 1]
    if old_index != index(listed):
        faults.append("The index is out of date: run tests/reference/check.py --write-index")
    print(*faults or [f"{len(public)} names have an entry each"], sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
