"""Commands that compare models under a fixed protocol."""

import math
from functools import partial
from typing import Annotated

from typer import Option

from roadcast.cli import options
from roadcast.cli.options import Source, parse_settings, reads_data
from roadcast.cli.printing import print_json


@reads_data
def benchmark(
    source: Source,
    models: Annotated[str, Option(metavar="A,B", help="The models to compare.")] = "anchornet",
    protocol: Annotated[
        str, Option(metavar="standard|planning", help="The next steps, or the next day and week.")
    ] = "standard",
    track: Annotated[
        str | None, Option(metavar="open|window", help="By default, each model's own.")
    ] = None,
    split: Annotated[
        str | None, Option(metavar="70/10/20", help="Training, validation and test shares.")
    ] = None,
    seeds: Annotated[int, Option(metavar="N", min=1, max=1000, help="Fits of each model.")] = 1,
    folds: Annotated[
        bool, Option("--folds", help="Also run on the first 40, 60 and 80% of the data.")
    ] = False,
    effort: options.Effort = "standard",
    horizon: options.Horizon = None,
    settings: options.Settings = None,
    budget: options.Budget = 1.0,
    minutes: options.Minutes = math.inf,
    device: options.Device = None,
    runs: options.Runs = None,
    fresh: options.Fresh = False,
    robustness: options.Robustness = False,
    report: options.Report = None,
    title: options.Title = None,
    json: options.Json = False,
) -> None:
    """Fit and score models under a fixed protocol, and say which gaps are significant."""
    from roadcast.cli.scorecard import print_leaderboard, print_robustness
    from roadcast.evaluation import robustness as corrupted
    from roadcast.evaluation.benchmark import benchmark
    from roadcast.report.pages import write_benchmark_report
    from roadcast.training.devices import Processes

    if report is not None:
        source.check_output(report)
    leaderboard = benchmark(
        source.read(),
        models,
        protocol=protocol,  # type: ignore[arg-type]
        track=track,  # type: ignore[arg-type]
        split=split,
        seeds=seeds,
        folds=folds,
        effort=effort,
        horizon=horizon,
        settings=parse_settings(settings),
        budget=budget,
        minutes=minutes,
        device=device,
        runs=runs,
        fresh=fresh,
    )
    if not Processes.launched().leads:
        return
    listed = leaderboard.to_list()
    if not json:
        print_leaderboard(leaderboard)
    for result, entry in zip(leaderboard.results, listed, strict=True) if robustness else ():
        if not result.trial.is_fitted:
            continue
        rises = corrupted.robustness(
            partial(result.trial.protocol.forecast_blocks, result.forecaster)
        )
        entry["robustness"] = rises.to_dict("records")
        if not json:
            print_robustness(f"{entry['model']} (seed {entry['seed']})", rises)
    if json:
        print_json(listed)
    if report is not None:
        write_benchmark_report(leaderboard, report, title)
