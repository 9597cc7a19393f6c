"""Commands that fit a model and use it."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from roadcast.cli import options
from roadcast.cli.options import Source, parse_settings, reads_data
from roadcast.cli.printing import print_json, print_scores
from roadcast.progress import logger

if TYPE_CHECKING:
    from roadcast.forecasting.forecaster import Forecaster

Since = Annotated[
    str | None, Option(metavar="TIME", help="Issue a forecast from every slot from then on.")
]


@reads_data
def fit(
    source: Source,
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The file to write.")],
    model: Annotated[
        str | None, Option(metavar="NAME", help="anchornet, unless you name another.")
    ] = None,
    effort: options.Effort = "standard",
    horizon: Annotated[
        str | None, Option(metavar="12|60min", help="How far ahead; 12 steps by default.")
    ] = None,
    until: Annotated[
        str | None, Option(metavar="TIME", help="Use no reading later than this.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", min=0, max=2**32)] = 0,
    device: options.Device = None,
    settings: options.Settings = None,
    earlier: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="Continue from an earlier model.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Finish a fit that was killed.")] = False,
    keep_suspect: Annotated[
        bool, Option("--keep-suspect", help="Use readings that look faulty too.")
    ] = False,
) -> None:
    """Fit a model, and score it beside the baselines on a held-back tail."""
    source.check_output(output)
    from roadcast.forecasting.fit import fit
    from roadcast.forecasting.model_file import load
    from roadcast.training.devices import Team

    start_from = None if earlier is None else load(earlier)
    network = source.read(like=start_from.network if start_from else None)
    logger.info("Read %s.", network)
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    forecaster = fit(
        network,
        model,
        effort=effort,
        horizon=horizon,
        until=until,
        seed=seed,
        device=device,
        settings=parse_settings(settings),
        keep_suspect=keep_suspect,
        start_from=start_from,
        checkpoint=checkpoint,
        resume=resume,
    )
    if Team.launched().leads:
        forecaster.save(output)
        checkpoint.unlink(missing_ok=True)
        logger.info("Fitted in %.0f s and saved to %s.", forecaster.record.seconds, output)
        print_validation(forecaster)


def print_validation(forecaster: "Forecaster") -> None:
    title = f"Errors on the validation tail, {forecaster.network.measure.label}"
    print_scores(title, forecaster.name, forecaster.record.validation)


@reads_data
def forecast(
    model: options.ModelFile,
    source: Source,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FILE", help="CSV, Parquet, JSON or GeoJSON."),
    ] = None,
    at: Annotated[str | None, Option(metavar="TIME", help="Issue it from this time.")] = None,
    since: Since = None,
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
    outlooks = forecaster.outlooks(network, forecaster.issues(network, at, since))
    places = network.sensors.combine_first(forecaster.network.sensors)
    tables = (outlook.to_frame(level, parts) for outlook in outlooks)
    write_table(tables, output or sys.stdout, coordinates=places)


@reads_data
def evaluate(
    model: options.ModelFile,
    source: Source,
    since: Since = None,
    level: options.Level = 80,
    robustness: options.Robustness = False,
    report: options.Report = None,
    json: options.Json = False,
) -> None:
    """Score a model on readings that follow its own, beside the baselines."""
    from roadcast.cli.scorecard import print_evaluation, print_robustness
    from roadcast.evaluation import backtest
    from roadcast.evaluation import robustness as corrupted
    from roadcast.forecasting.model_file import load
    from roadcast.report.pages import write_report

    if report is not None:
        source.check_output(report, model)
    forecaster = load(model)
    network = source.read(like=forecaster.network)
    if report is None:
        evaluation = backtest.evaluate(forecaster, network, since=since, level=level)
    else:
        evaluation = write_report(forecaster, network, report, since=since, level=level)
    rises = None
    if robustness:
        rises = corrupted.robustness(partial(forecaster.outlooks, network, evaluation.issues))
    if json:
        extra = {} if rises is None else {"robustness": rises.to_dict("records")}
        return print_json(evaluation.to_dict() | extra)
    print_evaluation(evaluation)
    return None if rises is None else print_robustness(forecaster.name, rises)
