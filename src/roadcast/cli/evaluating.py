"""The command that scores forecasts."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from roadcast.cli import options
from roadcast.cli.options import Source, reads_data
from roadcast.cli.printing import print_json


@reads_data
def evaluate(
    model: Annotated[
        str, Argument(metavar="MODEL", help="A model file, `pretrained`, or a table of forecasts.")
    ],
    source: Source,
    against: Annotated[
        list[str] | None,
        Option(metavar="OTHER", help="Another model or table to compare with; repeatable."),
    ] = None,
    since: options.Since = None,
    every: options.Every = None,
    horizon: options.Horizon = None,
    total: options.Total = None,
    groups: options.Groups = None,
    level: options.Level = 80,
    keep_suspect: Annotated[
        bool, Option("--keep-suspect", help="Score readings that look faulty too.")
    ] = False,
    robustness: options.Robustness = False,
    report: options.Report = None,
    title: options.Title = None,
    json: options.Json = False,
) -> None:
    """Score a model or a table of forecasts, beside the baselines and any rivals."""
    from roadcast.cli.scorecard import print_evaluation, print_robustness
    from roadcast.evaluation import robustness as corrupted
    from roadcast.evaluation.evaluate import model_network, open_entries, plan_backtest
    from roadcast.evaluation.scores import Evaluation
    from roadcast.report.pages import report_backtest

    if report is not None:
        source.check_output(report, *map(Path, filter(None, [model, groups, *(against or ())])))
    entries = open_entries(model, against or ())
    network = source.read(like=model_network(entries))
    backtest = plan_backtest(
        entries, network, since, every, horizon, level, keep_suspect, total, groups
    )
    rises = corrupted.robustness(backtest.model_blocks) if robustness else None
    if report is None:
        evaluation = Evaluation.of(backtest)
    else:
        evaluation = report_backtest(backtest, report, title)
    if json:
        extra = {} if rises is None else {"robustness": rises.to_dict("records")}
        print_json(evaluation.to_dict() | extra)
    else:
        print_evaluation(evaluation)
        if rises is not None:
            print_robustness(evaluation.names["model"], rises)
