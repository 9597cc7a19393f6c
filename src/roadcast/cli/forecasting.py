"""The command that forecasts."""

import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from roadcast.cli import options
from roadcast.cli.options import Source, reads_data
from roadcast.progress import logger

if TYPE_CHECKING:
    from roadcast.forecasting.block import ForecastBlock
    from roadcast.network import Network


@reads_data
def forecast(
    model: options.ModelFile,
    source: Source,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FILE", help="CSV, Parquet, JSON or GeoJSON."),
    ] = None,
    at: Annotated[
        str | None, Option(metavar="TIME|now", help="Issue it from this time, or the present.")
    ] = None,
    max_age: Annotated[
        str | None, Option(metavar="SPAN", help="Fail if the readings are older, such as 30min.")
    ] = None,
    since: options.Since = None,
    every: options.Every = None,
    horizon: options.Horizon = None,
    total: options.Total = None,
    groups: options.Groups = None,
    level: options.Level = 80,
    parts: Annotated[bool, Option("--parts", help="Split it into parts that add up.")] = False,
) -> None:
    """Forecast every sensor from the latest readings."""
    from roadcast.forecasting.intervals import check_level
    from roadcast.writing import check_table_path, write_table

    check_level(level)
    if output is not None:
        source.check_output(output, model, *map(Path, filter(None, [groups])))
        check_table_path(output)
    from roadcast.forecasting.pretrained import load
    from roadcast.forecasting.totals.adding import tables_of

    loaded = load(model)
    network = source.read(like=loaded.network)
    forecaster = loaded.for_data(network, horizon, total)
    network, totals, planned = forecaster.planned(
        network, at, since, 1 if every is None else every, horizon, max_age, total, groups
    )

    def blocks() -> Iterator["ForecastBlock"]:
        for block in planned:
            yield block
        logger.info("%s", _summary(block, network))

    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")  # as in a file, so that every id survives
    places = network.sensors.combine_first(forecaster.network.sensors)
    places = places if totals is None else totals.groups.places(places)
    write_table(tables_of(blocks(), totals, level, parts), output or sys.stdout, coordinates=places)


def _summary(block: "ForecastBlock", network: "Network") -> str:
    """When the last forecast was issued, how old its readings are, and the sensors' states."""
    import numpy as np

    from roadcast.forecasting.alignment import age_of, describe_age, last_real_slot
    from roadcast.health import FAULTS

    clock, issue = network.clock, int(block.issues[-1])
    last = last_real_slot(network.between(network.start, issue + 1), now=issue)
    seconds = age_of(clock, last)
    if seconds >= -clock.step:  # an interval that is under way has no age yet
        age = f"{describe_age(max(seconds, 0))} old"
    else:
        age = f"{describe_age(-seconds)} ahead of the clock"
    counts = zip(np.bincount(block.health[-1]), FAULTS, strict=False)
    states = ", ".join(f"{count:,} {state}" for count, state in counts if count)
    return (
        f"Issued at {clock.time(issue)}. The last readings, of {clock.time(last)}, are {age}. "
        f"Sensors: {states}."
    )
