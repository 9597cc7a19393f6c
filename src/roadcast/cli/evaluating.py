"""The command that scores forecasts."""

from functools import partial
from typing import TYPE_CHECKING

from roadcast.cli import options
from roadcast.cli.options import Source, reads_data
from roadcast.cli.printing import print_json

if TYPE_CHECKING:
    pass


@reads_data
def evaluate(
    model: options.ModelFile,
    source: Source,
    since: options.Since = None,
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
        rises = corrupted.robustness(
            partial(forecaster.forecast_blocks, network, evaluation.issues)
        )
    if json:
        extra = {} if rises is None else {"robustness": rises.to_dict("records")}
        return print_json(evaluation.to_dict() | extra)
    print_evaluation(evaluation)
    return None if rises is None else print_robustness(forecaster.name, rises)
