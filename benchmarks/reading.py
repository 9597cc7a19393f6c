"""Time `roadcast.read` on a long CSV, beside a bare Arrow read and a pandas pivot.

    python benchmarks/reading.py [--rows 20000000] [--sensors 500] [--by-sensor]

Each reader runs in a process of its own, so that the peak memory is its alone.
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow.csv

from roadcast.sources import read
from roadcast.writing import write_table

BYTES_IN_MAXRSS = 1 if sys.platform == "darwin" else 1024


def long_rows(rows: int, sensors: int, by_sensor: bool) -> Iterator[pd.DataFrame]:
    random = np.random.default_rng(0)
    times = pd.date_range("2024-01-01", periods=rows // sensors, freq="5min")
    ids = pd.CategoricalIndex([f"S{number:05}" for number in range(sensors)])
    for first in range(0, len(times) * sensors, 1_000_000):
        row = np.arange(first, min(first + 1_000_000, len(times) * sensors))
        sensor, slot = np.divmod(row, len(times)) if by_sensor else np.divmod(row, sensors)[::-1]
        speed = random.uniform(5, 75, len(row)).round(1)
        yield pd.DataFrame({"timestamp": times[slot], "sensor": ids[sensor], "speed": speed})


def with_roadcast(path: Path) -> int:
    return read(path).readings.size


def with_arrow_and_pivot(path: Path) -> int:
    rows = pyarrow.csv.read_csv(path).to_pandas()
    return rows.pivot(index="timestamp", columns="sensor", values="speed").size


def measure(reader: Callable[[Path], int], path: Path) -> str:
    started = time.perf_counter()
    cells = reader(path)
    seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * BYTES_IN_MAXRSS
    return f"{reader.__name__:<22}{cells:>12,} cells{seconds:>7.1f} s{peak / 1e9:>7.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the reading of a long CSV.")
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--sensors", type=int, default=500)
    parser.add_argument("--by-sensor", action="store_true", help="sort rows by sensor, not time")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        path = Path(folder, "long.csv")
        started = time.perf_counter()
        write_table(long_rows(arguments.rows, arguments.sensors, arguments.by_sensor), path)
        print(f"Wrote {path.stat().st_size / 1e6:.0f} MB in {time.perf_counter() - started:.1f} s")
        for reader in (with_arrow_and_pivot, with_roadcast):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                print(process.submit(measure, reader, path).result())


if __name__ == "__main__":
    main()
