"""The reports of a backtest and of a benchmark."""

from os import PathLike
from pathlib import Path

import pandas as pd

from roadcast.evaluation.backtest import Evaluation, evaluate, observe, unseen_issues
from roadcast.evaluation.benchmark import Leaderboard
from roadcast.files import check_writable
from roadcast.forecasting.alignment import Time
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.intervals import DEFAULT_LEVEL
from roadcast.network import Network, describe_span
from roadcast.report.details import Details
from roadcast.report.document import Block, Table, Text, write_document
from roadcast.report.sections import Sections
from roadcast.report.verdict import verdict

LEADERBOARD_COLUMNS = {
    "model": "model",
    "track": "track",
    "mae": "MAE",
    "mae_std": "± over seeds",
    "rmse": "RMSE",
    "mape": "MAPE (%)",
    "gap": "gap to the row above",
    "significant": "significant",
    "parameters": "parameters",
    "fit_seconds": "fit (s)",
}


def write_report(
    forecaster: Forecaster,
    network: Network,
    path: str | PathLike[str],
    *,
    since: Time | None = None,
    level: float = DEFAULT_LEVEL,
    title: str | None = None,
) -> Evaluation:
    """Evaluate as `evaluate` does, and write what was found as one HTML file."""
    check_writable(Path(path))
    issues = unseen_issues(forecaster, forecaster.aligned(network), since)
    sensors = _sensors(forecaster, network)
    details = Details(sensors.index, forecaster.network.clock, issues, level)
    evaluation = evaluate(forecaster, network, since=since, level=level, observers=[details])
    blocks = [verdict(evaluation), *Sections(evaluation, details, sensors), *_notes(evaluation)]
    title = title or f"How well {forecaster.name} forecasts {_subject(network)}"
    write_document(path, title, _scope(evaluation, sensors), blocks)
    return evaluation


def write_benchmark_report(leaderboard: Leaderboard, path: str | PathLike[str]) -> None:
    """The leaderboard, then the report of the best model asked for, on the protocol's cells."""
    asked = {result.trial.model for result in leaderboard.results}
    ranked = leaderboard.by_model(max(each.trial.protocol.fold for each in leaderboard.results))
    best = next(runs[0] for model, runs in ranked.items() if model in asked)
    forecaster, protocol = best.forecaster, best.trial.protocol
    network, issues = protocol.network, protocol.split.test
    evaluation = Evaluation(forecaster, network, issues, DEFAULT_LEVEL)
    details = Details(network.sensors.index, network.clock, issues, DEFAULT_LEVEL)
    observe(protocol.forecast_blocks(forecaster), len(issues), [evaluation.add, details])
    blocks = [
        verdict(evaluation),
        *_leaderboards(leaderboard),
        *Sections(evaluation, details, network.sensors),
        *_notes(evaluation),
    ]
    title = f"Benchmark of {_subject(network)}: {forecaster.name}, seed {best.trial.seed}"
    write_document(path, title, _scope(evaluation, network.sensors), blocks)


def _leaderboards(leaderboard: Leaderboard) -> list[Table]:
    trial, frame = leaderboard.results[0].trial, leaderboard.to_frame()
    note = f"Test errors in {trial.protocol.network.measure.label}, "
    note += f"split {'/'.join(map(str, trial.protocol.shares))}. Elsewhere on this page, the usual "
    note += "pattern is the model's own, which may score better than the climatology here."
    if trial.budget != 1:
        note += f" Trained for {trial.budget:g} of each recipe's epochs."
    if frame["cut_short"].any():
        note += f" * Cut short by the limit of {trial.minutes:g} minutes."
    frame["model"] = frame["model"].mask(frame["cut_short"], frame["model"] + "*")
    frame[["parameters", "fit_seconds"]] = frame[["parameters", "fit_seconds"]].round().astype(int)
    return [
        Table(
            "Leaderboard" if fold == 100 else f"Leaderboard on the first {fold}% of the data",
            runs.filter(items=list(LEADERBOARD_COLUMNS))
            .dropna(axis=1, how="all")
            .rename(columns=LEADERBOARD_COLUMNS),
            note,
        )
        for fold, runs in list(frame.groupby("fold"))[::-1]
    ]


def _sensors(forecaster: Forecaster, network: Network) -> pd.DataFrame:
    """As a block orders them: the model's, then any that are new to it."""
    known = forecaster.network.sensors
    ids = known.index.append(network.sensors.index.difference(known.index, sort=False))
    return network.sensors.combine_first(known).reindex(ids)


def _subject(network: Network) -> str:
    return network.benchmark.upper() if network.benchmark else network.measure.quantity or "traffic"


def _scope(evaluation: Evaluation, sensors: pd.DataFrame) -> str:
    clock = evaluation.network.clock
    first, last = (f"{clock.time(evaluation.issues[end]):%d %b %Y %H:%M}" for end in (0, -1))
    count = f"{len(sensors):,} sensor{'s' * (len(sensors) != 1)}"
    cadence = f"{evaluation.measure.label} every {describe_span(clock.step)}"
    return f"{count} · {cadence} · forecasts issued {first} to {last}"


def _notes(evaluation: Evaluation) -> list[Block]:
    notes = list(evaluation.network.notes)
    if evaluation.issues.start < evaluation.forecaster.record.stop - 1:
        notes.insert(0, "The model was fitted on part of this period, so the scores flatter it.")
    return [Text("Notes on the data", "\n\n".join(notes))] if notes else []
