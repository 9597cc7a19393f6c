"""The reports of a backtest and of a benchmark."""

from os import PathLike
from pathlib import Path

from roadcast.evaluation.backtest import Backtest
from roadcast.evaluation.evaluate import (
    Against,
    Scorable,
    model_network,
    open_entries,
    plan_backtest,
)
from roadcast.evaluation.leaderboard import Leaderboard
from roadcast.evaluation.scores import Evaluation
from roadcast.files import check_writable
from roadcast.forecasting.alignment import Time
from roadcast.forecasting.intervals import DEFAULT_LEVEL
from roadcast.forecasting.totals.groups import GroupsData
from roadcast.network import Network, describe_span
from roadcast.network.spans import Span
from roadcast.report.details import Details
from roadcast.report.document import Block, Table, Text, write_document
from roadcast.report.sections import Sections
from roadcast.report.verdict import benchmark_verdict, verdict
from roadcast.sources import Data, KnownData, as_network


def write_report(
    forecaster: Scorable,
    network: Network | Data,
    path: str | PathLike[str],
    *,
    known: KnownData = None,
    against: Against = (),
    since: Time | None = None,
    every: Span | None = None,
    horizon: Span | None = None,
    total: Span | None = None,
    groups: GroupsData | None = None,
    level: float = DEFAULT_LEVEL,
    keep_suspect: bool = False,
    title: str | None = None,
) -> Evaluation:
    """Evaluate as `evaluate` does, and write what was found as one HTML file.

    Args:
        forecaster: A model, a table of forecasts, or the path of either.
        network: The readings, as `fit` takes them.
        path: The file to write.
        known: Weather, events or closures: a path, a table or a list of them.
        against: Other models or tables to compare with.
        since: The first issue time.
        every: The time or steps between issue times.
        horizon: Score only this far ahead.
        total: Score the totals of whole days, such as "1d".
        groups: Score groups of sensors.
        level: The intervals' coverage in percent.
        keep_suspect: Score readings that look faulty too.
        title: The page's heading.
    """
    check_writable(Path(path))
    entries = open_entries(forecaster, against)
    network = as_network(network, model_network(entries), known)
    backtest = plan_backtest(
        entries, network, since, every, horizon, level, keep_suspect, total, groups
    )
    return report_backtest(backtest, path, title)


def report_backtest(backtest: Backtest, path: str | PathLike[str], title: str | None) -> Evaluation:
    details = Details(backtest)
    evaluation = Evaluation.of(backtest, [details])
    blocks = [verdict(evaluation), *Sections(evaluation, details)]
    title = title or f"How well {backtest.subject.name} forecasts {_subject(evaluation.network)}"
    write_document(path, title, _scope(backtest), blocks)
    return evaluation


def write_benchmark_report(
    leaderboard: Leaderboard, path: str | PathLike[str], title: str | None = None
) -> None:
    """The leaderboard, then the report of the best model asked for, on the protocol's cells."""
    asked = {result.trial.model for result in leaderboard.results}
    firsts = [runs[0] for runs in leaderboard.by_model().values() if runs[0].trial.is_fitted]
    best = next((run for run in firsts if run.trial.model in asked), firsts[0])
    backtest = best.trial.protocol.backtest(best.forecaster)
    details = Details(backtest)
    evaluation = Evaluation.of(backtest, [details])
    introduction = Text(
        f"{best.trial.model} in detail",
        f"The rest of this page is about its run with seed {best.trial.seed}. The usual pattern "
        "here is kept up to date and smoothed, so it may beat the leaderboard's climatology.",
    )
    blocks: list[Block] = [benchmark_verdict(leaderboard), *_leaderboards(leaderboard)]
    blocks += [introduction, *Sections(evaluation, details)]
    title = title or f"Benchmark of {_subject(evaluation.network)}"
    write_document(path, title, _scope(backtest), blocks)


def _leaderboards(leaderboard: Leaderboard) -> list[Table]:
    return [
        Table(
            "Leaderboard" if fold == 100 else f"Leaderboard on the first {fold}% of the data",
            leaderboard.table(fold).drop(columns=["WAPE %", "MB", "ms/batch"], errors="ignore"),
            f"{leaderboard.heading(fold)}.",
        )
        for fold in sorted(leaderboard.protocols, reverse=True)
    ]


def _subject(network: Network) -> str:
    return network.benchmark.upper() if network.benchmark else network.measure.quantity or "traffic"


def _scope(backtest: Backtest) -> str:
    network = backtest.truth.network
    first, last = (f"{time:%d %b %Y %H:%M}" for time in backtest.issued_between)
    count = f"{len(network.sensors):,} {backtest.members}{'s' * (len(network.sensors) != 1)}"
    cadence = f"{backtest.label} every {describe_span(network.clock.step)}"
    return f"{count} · {cadence} · forecasts issued {first} to {last}"
