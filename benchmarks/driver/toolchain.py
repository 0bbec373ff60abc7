"""Where things are, and which compiler to call."""

import os
import shlex
import subprocess
from pathlib import Path

BENCHMARKS = Path(__file__).resolve().parent.parent
ROOT = BENCHMARKS.parent
*LAUNCHER, COMPILER = shlex.split(os.environ.get("CXX", "c++"))  # as in "ccache g++"
LAUNCHER = LAUNCHER or shlex.split(os.environ.get("CMAKE_CXX_COMPILER_LAUNCHER", ""))


def package_flags(option, package):
    flags = shlex.split(subprocess.check_output(["pkg-config", option, package], text=True))
    return ["-isystem" + flag[2:] if flag.startswith("-I") else flag for flag in flags]
