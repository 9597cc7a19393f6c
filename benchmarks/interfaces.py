"""Time a command's start, and each feature through Python, the command line and HTTP.

    python benchmarks/interfaces.py [start | SENSORS ...]

Commands are also given as multiples of `python -c "import torch, pandas"`, timed in the same run.
Python's time is that of a second call, on data in memory. HTTP's is a slot's post and the answer.
"""

import os
import subprocess
import sys
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp
from unittest.mock import patch

from service import server, step
from timing import command, seconds

import roadcast
from roadcast.datasets.happenings import as_table
from roadcast.writing import write_table

ROUNDS = 3
SMALL, LARGE = 20, 1000  # hourly sensors, with a year of history
FITTED_DAYS, HELD_BACK_DAYS = 21, 3
POSTS = 3  # for each feature


def importing():
    line = [sys.executable, "-c", "import torch, pandas"]
    return seconds(partial(subprocess.run, line, check=True), 1, 0)


def start(folder):
    """Forecasts from a network of METR-LA's size, and from one of Berlin's."""
    fine, hourly = folder / "fine.parquet", folder / "hourly.parquet"
    for path, network, days, horizon in (
        (fine, roadcast.simulate(207, 119), 3, 12),
        (hourly, roadcast.simulate(232, 700, 60, "flow"), 14, "7d"),
    ):
        write_table(network.to_frame(), path)
        day = network.clock.slots_per_day  # a short fit runs as a long one does
        learned = network.between(network.stop - (days + 7) * day, network.stop - 7 * day)
        roadcast.fit(learned, effort="quick", horizon=horizon).save(path.with_suffix(".roadcast"))
    lines = {
        "--help": ["--help"],
        "forecast, 5 minutes": ["forecast", fine.with_suffix(".roadcast"), fine],
        "forecast pretrained": ["forecast", "pretrained", fine],
        "forecast, hourly for 7 days": ["forecast", hourly.with_suffix(".roadcast"), hourly],
    }
    rounds = [[importing(), *(command(*line)[0] for line in lines.values())] for _ in range(ROUNDS)]
    imports, *commands = map(median, zip(*rounds, strict=True))
    print(f"Importing torch and pandas takes {imports:.2f} s.")
    for name, taken in zip(lines, commands, strict=True):
        print(f"{name:<28}{taken:6.2f} s{taken / imports:6.2f} imports")

    tiny = folder / "tiny.csv"
    write_table(roadcast.simulate(4, 14, 60, "flow").to_frame(), tiny)
    for line in (
        ["forecast", "pretrained", tiny, "--horizon=7d"],
        ["fit", tiny, "-o", folder / "tiny.roadcast", "--horizon=7d", "--effort=quick"],
    ):
        with patch.dict(os.environ, NUMBA_CACHE_DIR=mkdtemp(dir=folder)):
            extra = command(*line)[0] - command(*line)[0]
        print(
            f"{f'compiling, in a first {line[0]}':<28}{extra:6.2f} s{extra / imports:6.2f} imports"
        )


def features(sensors, folder):
    """Yield each feature's name, its Python call, its command, and its seconds over HTTP."""
    whole = roadcast.simulate(sensors, 365, 60, "flow", seed=7, known="weather")
    data, weather, saved = folder / "data.parquet", folder / "rain.csv", folder / "model"
    feed = whole.between(whole.stop - 24, whole.stop)
    write_table(whole.between(whole.start, feed.start).to_frame(), data)
    write_table(as_table(whole.known), weather)
    network, pretrained = roadcast.read(data, unit="veh"), roadcast.load("pretrained")
    reading, known = [data, "--unit=veh"], [data, "--known", weather]

    yield "inspect", lambda: roadcast.inspect(network), ["inspect", *reading], None
    recent = network.between(network.stop - FITTED_DAYS * 24, network.stop)
    fit = partial(roadcast.fit, recent, known=weather, effort="quick", horizon="7d")
    until = network.times[-1 - HELD_BACK_DAYS * 24]
    yield "fit, 3 weeks", lambda: fit(until=until).save(saved), None, None
    model = roadcast.load(saved)
    write_table(recent.to_frame(), newer := folder / "newer.parquet")
    line = ["fit", newer, "--known", weather, "--from", saved, "-o", folder / "updated"]
    yield "fit --from", lambda: fit(start_from=model), [*line, "--effort=quick"], None
    yield (
        "evaluate --against",
        lambda: roadcast.evaluate(
            model, network, known=weather, against="pretrained", every="1d", horizon="1d"
        ).to_dict(),
        ["evaluate", saved, *known, "--against=pretrained", "--every=1d", "--horizon=1d", "--json"],
        None,
    )

    with ExitStack() as servers:

        @cache
        def serving(name, *options):
            options = ["--history", *map(str, options)]
            client, _ = servers.enter_context(server(name, mkdtemp(dir=folder), *options))
            return client, iter(feed.slots)

        for name, forecaster, options, arguments, path in (
            ("pretrained", pretrained, {}, ["pretrained", *reading], ""),
            (
                "pretrained, 7 days",
                pretrained,
                {"horizon": "7d"},
                ["pretrained", *reading, "--horizon=7d"],
                "",
            ),
            ("7 days, --known", model, {"known": weather}, [saved, *known], ""),
            (
                "--total --groups",
                model,
                {"known": weather, "total": "1d", "groups": "all"},
                [saved, *known],
                "?total=1d&group=all",
            ),
        ):
            client, slots = serving(*arguments)
            times = [step(client, feed, next(slots), f"/forecast{path}")[0] for _ in range(POSTS)]
            call = partial(forecaster.forecast, network, **options)
            flags = [f"--{key}={options[key]}" for key in ("total", "groups") if key in options]
            yield name, call, ["forecast", *arguments, *flags], median(times)


def print_features(sensors, folder):
    imports = importing()
    print(f"\n{f'{sensors:,} hourly sensors':<22} Python s  command s  imports     GB   HTTP s")
    for name, call, line, over_http in features(sensors, folder):
        in_python = seconds(call, 1, warm_up=0 if name.startswith("fit") else 1)
        taken, gigabytes = command(*line) if line else (None, None)
        cells = (in_python, taken, taken and taken / imports, gigabytes, over_http)
        texts = ("" if cell is None else f"{cell:.3f}" for cell in cells)
        print("{:<22}{:>9}{:>11}{:>9}{:>7}{:>9}".format(name, *texts), flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("start", SMALL, LARGE):
        with TemporaryDirectory() as scratch:
            start(Path(scratch)) if part == "start" else print_features(int(part), Path(scratch))
