"""Time each feature through Python and the command line, on a small network and a large one.

python benchmarks/interfaces.py [SENSORS ...]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from timing import command, seconds

import roadcast
from roadcast.writing import write_table


def measure(sensors, folder):
    network = roadcast.simulate(sensors, days=21, seed=7)
    data, saved, until = folder / "data.parquet", folder / "model", network.times[-3 * 288]
    write_table(network.to_frame(), data)
    fit = {"effort": "quick", "until": until}
    model = roadcast.fit(network, **fit)
    model.save(saved)
    features = {
        "inspect": (lambda: roadcast.inspect(roadcast.read(data)), ["inspect", data]),
        "convert": (
            lambda: write_table(roadcast.read(data).to_frame(), folder / "wide.csv"),
            ["convert", data, "-o", folder / "wide.csv"],
        ),
        "fit, quick": (
            lambda: roadcast.fit(network, **fit),
            ["fit", data, "-o", folder / "again", "--effort=quick", f"--until={until}"],
        ),
        "forecast": (lambda: model.forecast(network), ["forecast", saved, data]),
        "evaluate 3 days": (
            lambda: roadcast.evaluate(model, network).to_dict(),
            ["evaluate", saved, data, "--json"],
        ),
    }
    for name, (call, arguments) in features.items():
        in_python = seconds(call, 1, 0) if name.startswith("fit") else seconds(call, 3)
        yield name, sensors, in_python, *command(*arguments)
    report = ["evaluate", saved, data, "--report", folder / "report.html"]
    yield "evaluate --report", sensors, None, *command(*report)


def main(sizes=(20, 1000)):
    print(f"roadcast --help: {min(command('--help')[0] for _ in range(3)):.2f} s")
    with TemporaryDirectory() as folder:
        rows = [row for sensors in sizes for row in measure(sensors, Path(folder))]
    columns = ["feature", "sensors", "Python s", "command s", "command GB"]
    print(pd.DataFrame(rows, columns=columns).round(3).to_string(index=False))


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or (20, 1000))
