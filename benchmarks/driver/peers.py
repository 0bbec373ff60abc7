"""Builds the peers' programs, and says how to run each peer that is present.

They do not depend on the library and take minutes to compile. So each object is kept under a hash of what it was made
from, and one folder can serve many checkouts.
"""

import hashlib
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from toolchain import BENCHMARKS, COMPILER, LAUNCHER, package_flags

NAMES = ["Stan Math", "CppAD", "Ceres jets", "JAX", "TensorFlow", "ADOL-C", "Sacado"]


def text_with_includes(source):
    text = (BENCHMARKS / source).read_text()
    return text + "".join(map(text_with_includes, re.findall(r'^#include "(.+)"', text, re.M)))


def has_header(name, *flags):
    probe = subprocess.run([COMPILER, *flags, "-E", "-xc++", "-"], input=f"#include <{name}>".encode(), capture_output=True)
    return probe.returncode == 0


class Builder:
    def __init__(self, folder, flags):
        self.folder, self.flags = folder, ["-std=c++20", "-w", *flags]
        self.pool = ThreadPoolExecutor(int(os.environ["JOBS"]))
        folder.mkdir(parents=True, exist_ok=True)

    def make(self, name, identity, arguments):
        output = self.folder / f"{name}-{hashlib.sha256(repr((COMPILER, identity)).encode()).hexdigest()[:12]}"
        if not output.exists():
            print(f"Building {name}", file=sys.stderr)
            partial = output.with_suffix(f".{os.getpid()}")
            subprocess.run([*LAUNCHER, COMPILER, *arguments, "-o", partial], check=True)
            partial.rename(output)
        return output

    def program(self, name, sources, flags, libraries):
        """`sources` are pairs of a file and its own flags; `flags` go to all of them."""

        def compile_one(source, own_flags):
            options = [*self.flags, *flags, *own_flags]
            arguments = [*options, f"-I{BENCHMARKS}", "-c", BENCHMARKS / source]
            return self.make(Path(source).stem + "_object", (options, text_with_includes(source)), arguments)

        objects = list(self.pool.map(lambda pair: compile_one(*pair), sources))
        return self.make(name, ([path.name for path in objects], libraries), [*objects, *libraries])

    def peer(self, name, sources, eigen, flags, libraries):
        harness = [("harness/main.cpp", []), ("harness/twins.cpp", [])]
        own = [(f"peers/{source}", flags) for source in sources]
        return self.program(name, own + harness, eigen, [*libraries, *package_flags("--libs", "benchmark")])


def commands(folder, flags):
    """Maps the name of each peer that is present to the command that times it."""
    builder, found = Builder(folder, flags), {}
    prefix, python_prefix = Path(os.environ["PULLBACK_PEERS_PREFIX"]), Path(os.environ["PULLBACK_PYTHON_PEERS_PREFIX"])
    eigen = package_flags("--cflags", "eigen3")
    conda_includes, conda_libraries = [f"-isystem{prefix}/include"], [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]

    stan = prefix / "bin/cmdstan/stan"
    if stan.exists():
        math = stan / "lib/stan_math"
        bundled = [math, stan / "src", *math.glob("lib/boost_*"), *math.glob("lib/sundials_*/include")]
        # What Stan's makefiles define, with their one option for speed that holds on every compiler.
        options = ["-D_REENTRANT", "-DTBB_INTERFACE_NEW", "-DBOOST_DISABLE_ASSERTS", "-DSTAN_NO_RANGE_CHECKS"]
        options += [f"-isystem{path}" for path in bundled] + conda_includes
        own_eigen = [f"-isystem{path}" for path in math.glob("lib/eigen_*")]
        sources = ["stan_scalar.cpp", "stan_matrix.cpp", "stan_ode.cpp"]
        found["Stan Math"] = [builder.peer("stan", sources, own_eigen, options, [*conda_libraries, "-ltbb"])]
    if (prefix / "include/cppad").exists():
        found["CppAD"] = [builder.peer("cppad", ["cppad.cpp"], eigen, conda_includes, [*conda_libraries, "-lcppad_lib"])]
    if has_header("ceres/version.h"):
        found["Ceres jets"] = [builder.peer("ceres", ["ceres.cpp"], eigen, [], [])]
    if has_header("adolc/adolc.h"):
        found["ADOL-C"] = [builder.peer("adolc", ["adolc.cpp"], eigen, [], ["-ladolc"])]
    trilinos = "-isystem/usr/include/trilinos"
    if has_header("Sacado_trad.hpp", trilinos):
        found["Sacado"] = [builder.peer("sacado", ["sacado.cpp"], eigen, [trilinos], [])]
    for name, module in ("JAX", "jax"), ("TensorFlow", "tensorflow"):
        if any(python_prefix.glob(f"lib/python3*/site-packages/{module}")):
            sources = [("peers/export_inputs.cpp", []), ("harness/twins.cpp", [])]
            exporter = builder.program("export_inputs", sources, eigen, [])
            found[name] = [python_prefix / "bin/python", "-B", BENCHMARKS / f"peers/{module}_peer.py", exporter]
    return found
