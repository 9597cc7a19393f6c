"""Fit a simulated year of 15-minute speeds at growing sizes, through the command line.

python benchmarks/scale.py [SENSORS ...]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import command, seconds

import roadcast
from roadcast.writing import write_table

TESTED_DAYS, TESTED_EVERY = 3, 11  # steps


def measure(sensors, folder):
    network = roadcast.simulate(sensors, days=365 + TESTED_DAYS, step_minutes=15, seed=3)
    year = network.between(network.start, network.stop - 96 * TESTED_DAYS)
    write_table(year.to_frame(), folder / "readings.parquet")
    write_table(network.sensors, folder / "sensors.csv")
    fit_seconds, gigabytes = command("fit", folder, "-o", folder.parent / "model", "--unit=km/h")
    model = roadcast.load(folder.parent / "model")
    maes = (
        roadcast.evaluate(model, network, every=TESTED_EVERY).to_frame()["mae"].round(3).to_dict()
    )
    latency = 1000 * seconds(lambda: model.forecast(year))
    print(
        f"{sensors:,} sensors: fit {fit_seconds:.0f} s, {gigabytes:.1f} GB; "
        f"forecast {latency:.0f} ms; MAE {maes}",
        flush=True,
    )


def main(sizes=(100, 1000, 10_000)):
    for sensors in sizes:
        with TemporaryDirectory() as scratch:
            (folder := Path(scratch, "data")).mkdir()
            measure(sensors, folder)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or (100, 1000, 10_000))
