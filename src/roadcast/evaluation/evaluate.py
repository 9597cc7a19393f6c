"""`evaluate`: from whatever a user hands over to a backtest, and its scores."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import pandas as pd

from roadcast.errors import RoadcastError
from roadcast.evaluation.backtest import Backtest, Source
from roadcast.evaluation.baselines import BASELINES
from roadcast.evaluation.forecasts import ModelForecasts
from roadcast.evaluation.schedule import shared_horizon, shared_issues
from roadcast.evaluation.scores import Evaluation
from roadcast.evaluation.table import TableForecasts
from roadcast.evaluation.totals import TotalsBacktest
from roadcast.evaluation.truth import Truth
from roadcast.forecasting.alignment import Time, without_strays
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.intervals import DEFAULT_LEVEL, check_level
from roadcast.forecasting.pretrained import Pretrained, load
from roadcast.forecasting.totals.groups import GroupsData
from roadcast.forecasting.totals.plan import Totals
from roadcast.forecasting.units import check_unit
from roadcast.network import Network
from roadcast.network.network import reindexed
from roadcast.network.spans import Span
from roadcast.sources import Data, KnownData, as_network
from roadcast.sources.files.finding import TABLE_ENDINGS, ArrowStream, File, Frame, Location

Scorable = Forecaster | Pretrained | Frame | Location
"""A model, a table of forecasts, the path of either, or the name "pretrained"."""

Against = Scorable | Sequence[Scorable] | Mapping[str, Scorable]
Opened = Forecaster | Pretrained | Frame | File


def evaluate(
    forecaster: Scorable,
    network: Network | Data,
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
) -> Evaluation:
    """Score a model, or a table of anyone's forecasts, beside three baselines on the same cells.

    Real zeros are scored, and missing or distrusted readings are counted as left out.

    Args:
        forecaster: A model, or a table with the columns sensor, issued, time and forecast, and
            optionally lower and upper, in the data's unit. The path of either will do,
            and so will "pretrained".
        network: The readings, as `fit` takes them. Those before the first issue time feed the
            baselines.
        known: Weather, events or closures: a path, a table or a list of them.
        against: Other models or tables to compare with: one, a list, or a dictionary by name.
        since: The first issue time. By default, the end of every model's own data; for
            `pretrained`, a week into the data, or a day if it is short.
        every: The time or steps between issue times. By default a model is scored from every
            slot, unless that would be slow, and a table from all its issue times.
        horizon: Score only this far ahead. By default, as far as all the forecasts reach, or
            12 steps for `pretrained` alone.
        total: Score the totals of whole local days, such as "1d" or "7d". By default they are
            issued as each day ends.
        groups: Score groups of sensors: a table of `sensor` and `group`, its path, or "all".
        level: The intervals' coverage in percent: asked of a model, and expected of a table.
        keep_suspect: Score readings that look faulty too, unless they are impossible.
    """
    entries = open_entries(forecaster, against)
    network = as_network(network, model_network(entries), known)
    return Evaluation.of(
        plan_backtest(entries, network, since, every, horizon, level, keep_suspect, total, groups)
    )


def plan_backtest(
    entries: Mapping[str, Opened],
    network: Network | Data,
    since: Time | None = None,
    every: Span | None = None,
    horizon: Span | None = None,
    level: float = DEFAULT_LEVEL,
    keep_suspect: bool = False,
    total: Span | None = None,
    groups: GroupsData | None = None,
) -> Backtest:
    """Check `evaluate`'s arguments, and settle which cells are to be scored."""
    check_level(level)
    data = without_strays(as_network(network, model_network(entries)))
    fitted = [each for each in entries.values() if isinstance(each, Forecaster)]
    if any(model.network.clock.holidays == data.clock.holidays for model in fitted):
        data = replace(data, clock=replace(data.clock, holidays=None))  # so each keeps its own
    aligned = fitted[0].aligned(data) if fitted else data
    subject, *rivals = sources = _sources(entries, data, aligned, horizon, level, total)
    steps, horizon_notes = shared_horizon(sources, horizon, aligned.clock.step)
    issues, issue_notes = shared_issues(sources, aligned, since, every, steps, total is not None)
    for model in fitted:
        check_unit(model.network, model.aligned(data), issues)
    truth = Truth.of(_as_scored(aligned, subject), "impossible" if keep_suspect else "health")
    by_name = {rival.name: rival for rival in rivals}
    cells = Backtest(truth, issues, steps, subject, by_name, level, horizon_notes + issue_notes)
    if total is None and groups is None:
        return cells
    return TotalsBacktest.of(cells, Totals.asked(truth.network, total, groups))


def open_entries(subject: Scorable, against: Against = ()) -> dict[str, Opened]:
    """The subject and then its rivals, each under a name of its own, with model files loaded."""
    rivals: list[tuple[str | None, Scorable]]
    if isinstance(against, Mapping):
        rivals = [(str(name), each) for name, each in against.items()]
    elif isinstance(against, Sequence) and not isinstance(against, str):
        rivals = [(None, each) for each in against]
    else:
        rivals = [(None, against)]
    entries: dict[str, Opened] = {}
    for name, given in [(None, subject), *rivals]:
        opened = _opened(given)
        if name is None and isinstance(opened, Forecaster | Pretrained):
            # Two files of one kind of model are told apart by their own names.
            name = Path(given).name if rivals and isinstance(given, str | Path) else opened.name
        name = name or (opened.path.name if isinstance(opened, File) else "the table")
        taken = {"model", *BASELINES, *entries} if entries else set()
        variants = (name if number == 1 else f"{name} ({number})" for number in count(1))
        entries[next(each for each in variants if each not in taken)] = opened
    return entries


def model_network(entries: Mapping[str, Opened]) -> Network | None:
    """The first model's own data, which says how later data is to be read."""
    return next((each.network for each in entries.values() if isinstance(each, Forecaster)), None)


def _opened(given: Scorable) -> Opened:
    if isinstance(given, Forecaster | Pretrained | pd.DataFrame | ArrowStream):
        return given
    if not isinstance(given, str | os.PathLike):
        raise RoadcastError(
            f"Cannot score a {type(given).__name__}; give a model, a table of forecasts or a path."
        )
    file = File(Path(given).expanduser())
    return file if file.ending in TABLE_ENDINGS else load(given)


def _sources(
    entries: Mapping[str, Opened],
    data: Network,
    aligned: Network,
    horizon: Span | None,
    level: float,
    total: Span | None,
) -> list[Source]:
    """`aligned` is the data as the first fitted model sees it, whose clock and ids all share."""
    sources: dict[str, Source] = {}
    for name, each in entries.items():
        if isinstance(each, Forecaster):
            sources[name] = _model_source(name, each, data, aligned)
        elif not isinstance(each, Pretrained):
            in_own_unit = replace(aligned, measure=data.measure)
            sources[name] = table = TableForecasts.read(name, each, in_own_unit, level)
            if total is not None:
                table.check_not_totals()
    if horizon is None:  # `pretrained` has none of its own, so it takes the others'
        horizon = min((source.horizon for source in sources.values()), default=None)
    for name, each in entries.items():
        if isinstance(each, Pretrained):
            sources[name] = ModelForecasts(name, each.for_data(aligned, horizon, total), aligned)
    return [sources[name] for name in entries]


def _model_source(name: str, model: Forecaster, data: Network, aligned: Network) -> ModelForecasts:
    own = model.aligned(data).clock
    if own.timezone != aligned.clock.timezone:
        raise RoadcastError(
            f"{name} has the time zone {own.timezone} and the other model "
            f"{aligned.clock.timezone}; write its forecasts to a table, and compare with that."
        )
    return ModelForecasts(name, model, data)


def _as_scored(network: Network, subject: Source) -> Network:
    """The readings, with the subject's sensors first and what it knows of them."""
    measure, sensors = network.measure, network.sensors
    if isinstance(subject, ModelForecasts):
        own = subject.forecaster.network
        measure, sensors = own.measure, sensors.combine_first(own.sensors)
    ids = subject.sensors.append(network.sensors.index.difference(subject.sensors, sort=False))
    if not ids.equals(network.sensors.index):
        network = replace(reindexed(network, ids), graph=None)
    return replace(network, sensors=sensors.reindex(ids), measure=measure)
