"""Clocks that the benchmarks share."""

import subprocess
import sys
import time

import numpy as np
import torch

GIGABYTES_IN_MAXRSS = 1e-9 if sys.platform == "darwin" else 1.024e-6
# A child's peak memory starts at its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def seconds(work, repeats=5, warm_up=1):
    """The median time of a call."""
    times = []
    for _ in range(warm_up + repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return float(np.median(times[warm_up:]))


def command(*arguments):
    """The seconds and peak gigabytes of one roadcast command, start-up included."""
    line = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "roadcast", *map(str, arguments)]
    finished = subprocess.run(line, capture_output=True, text=True)
    if finished.returncode:
        raise RuntimeError(finished.stderr)
    spent, peak = map(float, finished.stdout.split())
    return spent, peak * GIGABYTES_IN_MAXRSS


def matrix_rate(dtype=torch.float32):
    """GFLOP/s of a 2048 x 2048 product, by which times on different machines can be compared."""
    matrix = torch.randn(2048, 2048).to(dtype)
    return 2 * 2048**3 / seconds(lambda: matrix @ matrix, 10) / 1e9
