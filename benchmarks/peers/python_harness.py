"""What the peers in Python share: PEER.py EXPORT_INPUTS [--check] WORKLOAD... checks and times, as harness/main.cpp does.

Import this before the peer, whose thread pools take their size from the processors that it may use.
"""

import io
import json
import os
import subprocess
import sys
import time

os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", TF_CPP_MIN_LOG_LEVEL="3")

import numpy as np

INTEGER_DATA = {"mlp": [1], "segment": [0], "sparse_mul": [0], "spmm": [0, 1], "partition": [0]}


def load(exporter, name):
    """Returns the workload's differentiated inputs, its other data, and the expected value and gradients."""
    stream = io.BytesIO(subprocess.check_output([exporter, name]))
    arrays = {"input": [], "data": [], "expected": []}
    while line := stream.readline():
        role, rows, columns = line.decode().split()
        flat = np.frombuffer(stream.read(8 * int(rows) * int(columns)))
        arrays[role].append(flat if "1" in (rows, columns) else flat.reshape(int(rows), int(columns)))
    for i in INTEGER_DATA.get(name, []):
        arrays["data"][i] = arrays["data"][i].astype(np.int32)
    return arrays.values()


def best_nanoseconds(call):
    def batch(calls):
        start = time.perf_counter_ns()
        for _ in range(calls):
            call()
        return (time.perf_counter_ns() - start) / calls

    estimate = min(batch(1), batch(1))
    batches = 30 if estimate <= 1e8 else 4  # As in harness/main.cpp.
    return min(batch(max(1, int(4e6 / estimate))) for _ in range(batches))


def main(losses, compile_call):
    """`compile_call(name, loss, inputs, data)` returns a call that gives the finished value and gradients."""
    exporter, *names = sys.argv[1:]
    status = 0
    for name in filter(losses.__contains__, names):
        inputs, data, expected = load(exporter, name)
        call = compile_call(name, losses[name], inputs, data)
        errors = [
            np.abs(np.ravel(got) - want).max() / max(np.abs(want).max(), 1e-280)
            for got, want in zip(call(), expected, strict=True)
        ]
        if not all(error <= 1e-9 for error in errors):
            print(f"{name}: the results differ from the twin's by {errors}", file=sys.stderr)
            status = 1
        elif "--check" not in names:
            print(json.dumps({"kind": "peer", "name": name, "time": best_nanoseconds(call)}), flush=True)
    sys.exit(status)
