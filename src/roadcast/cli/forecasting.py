"""The command that forecasts."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from roadcast.cli import options
from roadcast.cli.options import Source, reads_data

if TYPE_CHECKING:
    pass


@reads_data
def forecast(
    model: options.ModelFile,
    source: Source,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FILE", help="CSV, Parquet, JSON or GeoJSON."),
    ] = None,
    at: Annotated[str | None, Option(metavar="TIME", help="Issue it from this time.")] = None,
    since: options.Since = None,
    every: options.Every = "1",
    horizon: options.Horizon = None,
    level: options.Level = 80,
    parts: Annotated[bool, Option("--parts", help="Add the model's own workings.")] = False,
) -> None:
    """Forecast every sensor from the latest reading."""
    from roadcast.forecasting.intervals import check_level
    from roadcast.forecasting.model_file import load
    from roadcast.writing import check_table_path, write_table

    check_level(level)
    if output is not None:
        source.check_output(output, model)
        check_table_path(output)
    forecaster = load(model)
    network = source.read(like=forecaster.network)
    blocks = forecaster.forecast_blocks(
        network, forecaster.issues(network, at, since, every), horizon=horizon
    )
    places = network.sensors.combine_first(forecaster.network.sensors)
    tables = (block.to_frame(level, parts) for block in blocks)
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")  # as in a file, so that every id survives
    write_table(tables, output or sys.stdout, coordinates=places)
