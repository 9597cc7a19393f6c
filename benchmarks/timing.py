"""Clocks that the benchmarks share."""

import os
import subprocess
import sys
import time

import numpy as np
import torch

GIGABYTES_IN_MAXRSS = 1e-9 if sys.platform == "darwin" else 1.024e-6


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
    line, began = [sys.executable, "-m", "roadcast", *map(str, arguments)], time.perf_counter()
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        complaints = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(complaints.decode())
    return time.perf_counter() - began, usage.ru_maxrss * GIGABYTES_IN_MAXRSS


def matrix_rate(dtype=torch.float32):
    """GFLOP/s of a 2048 x 2048 product, by which times on different machines can be compared."""
    matrix = torch.randn(2048, 2048).to(dtype)
    return 2 * 2048**3 / seconds(lambda: matrix @ matrix, 10) / 1e9
