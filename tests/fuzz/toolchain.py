"""Compiles and runs generated sources, within limits on time and memory."""

import hashlib
import os
import shlex
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
INCLUDE = HERE.parent.parent / "include"
SUPPORT = sorted(HERE.glob("*.cpp"))
COMPILE_SECONDS = 180
COMPILE_KIB = 6 << 20
RUN_SECONDS = 60


class Failure(Exception):
    """A command failed. Holds what it printed."""


def run(command: list[str], seconds: int, kib: int | None = None) -> str:
    # The shell's limits also reach the processes that a compiler starts, and count only the processor's time.
    limits = f"ulimit -t {seconds}; " + (f"ulimit -v {kib}; " if kib else "")
    try:
        result = subprocess.run(
            ["sh", "-c", limits + 'exec "$@"', "sh", *command],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=4 * seconds,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise Failure(f"no end after {error.timeout:.0f} s") from error
    if result.returncode != 0:
        raise Failure(f"{result.stdout}exit status {result.returncode}")
    return result.stdout


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


class Toolchain:
    """Keeps a precompiled header and the oracle's objects in a folder for each compiler and set of flags."""

    def __init__(self, build: Path) -> None:
        eigen = run(["pkg-config", "--cflags", "eigen3"], RUN_SECONDS)
        compiler = shlex.split(os.environ.get("CXX") or "c++")
        self.command = [*compiler, "-std=c++20", "-O0", f"-I{INCLUDE}", f"-I{HERE}"]
        self.command += shlex.split(eigen.replace("-I/", "-isystem /")) + shlex.split(os.environ.get("CXXFLAGS", ""))
        self.folder = build / digest(repr([self.command, run([*compiler, "--version"], RUN_SECONDS)]).encode())
        self.folder.mkdir(parents=True, exist_ok=True)
        self.header = self.folder / "precompiled.hpp"
        self.objects = [self.folder / f"{source.stem}.o" for source in SUPPORT]

    def compile(self, *arguments: str | Path) -> None:
        run([*self.command, *map(str, arguments)], COMPILE_SECONDS, COMPILE_KIB)

    def refresh(self, target: Path, inputs: list[Path], *arguments: str | Path) -> None:
        """Builds the target unless its inputs are as they were. Clang refuses a header that was only touched."""
        stamp = target.with_suffix(".stamp")
        state = digest(repr([(path, path.stat().st_mtime_ns) for path in inputs]).encode())
        if not target.exists() or not stamp.exists() or stamp.read_text() != state:
            self.compile(*arguments, "-o", target)
            stamp.write_text(state)

    def prepare_header(self) -> None:
        if not self.header.exists():
            self.header.write_text('#include "prelude.hpp"\n')
        headers = sorted([self.header, *INCLUDE.rglob("*.hpp"), *HERE.glob("*.hpp")])
        self.refresh(self.header.with_suffix(".hpp.gch"), headers, "-x", "c++-header", self.header)

    def prepare_oracle(self) -> None:
        for source, target in zip(SUPPORT, self.objects, strict=True):
            self.refresh(target, [source, *sorted(HERE.glob("*.hpp"))], "-O1", "-c", source)

    def build(self, source: Path) -> Path:
        executable = source.with_suffix("")
        self.compile("-include", self.header, source, *self.objects, "-o", executable)
        return executable

    def command_by_hand(self, source: Path) -> str:
        return shlex.join([*self.command, str(source), *map(str, SUPPORT)])
