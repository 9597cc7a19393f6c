"""`evaluate`: from whatever a user hands over to a backtest, and its scores."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import count
from math import gcd
from pathlib import Path

import numpy as np
import pandas as pd

from roadcast.errors import RoadcastError
from roadcast.evaluation.backtest import Backtest, Source
from roadcast.evaluation.baselines import BASELINES
from roadcast.evaluation.forecasts import ModelForecasts
from roadcast.evaluation.scores import Evaluation
from roadcast.evaluation.table import TableForecasts
from roadcast.evaluation.truth import Truth
from roadcast.forecasting.alignment import Time, without_strays
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.intervals import DEFAULT_LEVEL, check_level
from roadcast.forecasting.pretrained import load_fitted
from roadcast.forecasting.units import check_unit
from roadcast.network import Network, describe_span
from roadcast.network.clock import Integers
from roadcast.network.spans import Span, steps_in
from roadcast.progress import logger
from roadcast.sources import Data, as_network
from roadcast.sources.files.finding import TABLE_ENDINGS, ArrowStream, File, Frame, Location

Scorable = Forecaster | Frame | Location
"""A model, a table of forecasts, or the path of either."""

Against = Scorable | Sequence[Scorable] | Mapping[str, Scorable]
Opened = Forecaster | Frame | File

LONGEST_UNTHINNED_HORIZON = 288  # steps
THINNED_ISSUES_PER_HORIZON = 48


def evaluate(
    forecaster: Scorable,
    network: Network | Data,
    *,
    against: Against = (),
    since: Time | None = None,
    every: Span | None = None,
    horizon: Span | None = None,
    level: float = DEFAULT_LEVEL,
    keep_suspect: bool = False,
) -> Evaluation:
    """Score a model, or a table of anyone's forecasts, beside three baselines on the same cells.

    Real zeros are scored, and missing or distrusted readings are counted as left out.

    Args:
        forecaster: A model, or a table with the columns sensor, issued, time and forecast, and
            optionally lower and upper, in the data's unit. The path of either will do.
        network: The readings, as `fit` takes them. Those before the first issue time feed the
            baselines.
        against: Other models or tables to compare with: one, a list, or a dictionary by name.
        since: The first issue time. By default, the end of every model's own data.
        every: The time or steps between issue times. By default a model is scored from every
            slot, unless its horizon is over 288 steps, and a table from all its issue times.
        horizon: Score only this far ahead. By default, as far as all the forecasts reach.
        level: The intervals' coverage in percent: asked of a model, and expected of a table.
        keep_suspect: Score readings that look faulty too, unless they are impossible.
    """
    entries = open_entries(forecaster, against)
    return Evaluation.of(
        plan_backtest(entries, network, since, every, horizon, level, keep_suspect)
    )


def plan_backtest(
    entries: Mapping[str, Opened],
    network: Network | Data,
    since: Time | None = None,
    every: Span | None = None,
    horizon: Span | None = None,
    level: float = DEFAULT_LEVEL,
    keep_suspect: bool = False,
) -> Backtest:
    """Check `evaluate`'s arguments, and settle which cells are to be scored."""
    check_level(level)
    data = without_strays(as_network(network, model_network(entries)))
    models = [each for each in entries.values() if isinstance(each, Forecaster)]
    aligned = models[0].aligned(data) if models else data
    subject, *rivals = sources = [
        _model_source(name, each, data, aligned)
        if isinstance(each, Forecaster)
        else TableForecasts.read(name, each, aligned, level)
        for name, each in entries.items()
    ]
    steps, horizon_notes = _horizon(sources, horizon, aligned.clock.step)
    issues, issue_notes = _issues(sources, aligned, since, every, steps)
    for model in models:
        check_unit(model.network, model.aligned(data), issues)
    truth = Truth.of(_as_scored(aligned, subject), "impossible" if keep_suspect else "health")
    by_name = {rival.name: rival for rival in rivals}
    return Backtest(truth, issues, steps, subject, by_name, level, horizon_notes + issue_notes)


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
        if name is None and isinstance(opened, Forecaster):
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
    if isinstance(given, Forecaster | pd.DataFrame | ArrowStream):
        return given
    if not isinstance(given, str | os.PathLike):
        raise RoadcastError(
            f"Cannot score a {type(given).__name__}; give a model, a table of forecasts or a path."
        )
    file = File(Path(given).expanduser())
    return file if file.ending in TABLE_ENDINGS else load_fitted(given)


def _model_source(name: str, model: Forecaster, data: Network, aligned: Network) -> ModelForecasts:
    own = model.aligned(data).clock
    if own.timezone != aligned.clock.timezone:
        raise RoadcastError(
            f"{name} has the time zone {own.timezone} and the other model "
            f"{aligned.clock.timezone}; write its forecasts to a table, and compare with that."
        )
    return ModelForecasts(name, model, data)


def _as_scored(network: Network, subject: Source) -> Network:
    """The readings with the subject's sensors first, and in its unit."""
    measure, sensors = network.measure, network.sensors
    if isinstance(subject, ModelForecasts):
        own = subject.forecaster.network
        measure, sensors = own.measure, sensors.combine_first(own.sensors)
    ids = subject.sensors.append(network.sensors.index.difference(subject.sensors, sort=False))
    factor = np.float32(network.measure.factor_to(measure, network.clock.step))
    if ids.equals(network.sensors.index) and factor == 1:
        return replace(network, sensors=sensors.reindex(ids), measure=measure)
    readings = np.full((len(network), len(ids)), np.nan, np.float32)
    readings[:, ids.get_indexer(network.sensors.index)] = network.readings * factor
    graph = network.graph if ids.equals(network.sensors.index) else None
    sensors = sensors.reindex(ids)
    return replace(network, readings=readings, sensors=sensors, measure=measure, graph=graph)


def _horizon(sources: list[Source], asked: Span | None, step: int) -> tuple[int, tuple[str, ...]]:
    shortest = min(sources, key=lambda source: source.horizon)
    reach = f"{shortest.name} forecasts only {describe_span(shortest.horizon * step)} ahead"
    if asked is None:
        is_cut = shortest.horizon < sources[0].horizon
        return shortest.horizon, (f"Later steps are not scored, as {reach}.",) * is_cut
    steps = steps_in(asked, step, "horizon")
    if steps > shortest.horizon:
        raise RoadcastError(f"The horizon {asked} is too long, as {reach}; shorten --horizon.")
    return steps, ()


def _issues(
    sources: list[Source], network: Network, since: Time | None, every: Span | None, horizon: int
) -> tuple[Integers, tuple[str, ...]]:
    """The slots to score from, and a note on any that were passed over without being asked."""
    models = [each for each in sources if isinstance(each, ModelForecasts)]
    tables = [each for each in sources if isinstance(each, TableForecasts)]
    clock, notes = network.clock, []
    first = _first_issue(models, network, since, horizon)
    if first >= network.stop - 1:
        raise RoadcastError("No reading follows the first issue time; give more data.")
    issues = reduce(
        np.intersect1d, [each.issued for each in tables], np.arange(first, network.stop - 1)
    )
    if every is not None and len(issues):
        origin = issues[0] if since is None else first
        issues = issues[(issues - origin) % steps_in(every, clock.step, "spacing of issues") == 0]
    elif not tables and horizon > LONGEST_UNTHINNED_HORIZON:
        # Sharing no factor with a day, the spacing visits every time of day in turn.
        spacings = count(horizon // THINNED_ISSUES_PER_HORIZON)
        issues = issues[:: next(each for each in spacings if gcd(each, clock.slots_per_day) == 1)]
    if not len(issues):
        raise RoadcastError(
            f"No issue time from {clock.time(first)} to {clock.time(network.stop - 2)} is in "
            f"{' and in '.join(each.name for each in tables)}; check the times, or give --since."
        )
    for table in tables:
        if unused := len(np.unique(table.issued)) - len(issues):
            notes.append(
                f"{unused:,} of the {unused + len(issues):,} issue times in {table.name} are "
                "not among those scored."
            )
    for model in models:
        if issues[0] < model.fitted_to:
            ends = clock.time(model.fitted_to)
            logger.warning(
                "%s was fitted on data up to %s, so scores flatter it.", model.name, ends
            )
    return issues, tuple(notes)


def _first_issue(
    models: list[ModelForecasts], network: Network, since: Time | None, horizon: int
) -> int:
    # A table's forecast may have been issued before the data starts, and still reach into it.
    earliest = network.start if models else network.start - horizon
    if since is not None:
        network.since(since)  # refuses a time after the data
        return max(network.clock.slot(since), earliest)
    fitted_to = max((model.fitted_to for model in models), default=earliest)
    if network.stop - 1 <= fitted_to:
        raise RoadcastError(
            f"The data has nothing after {network.clock.time(fitted_to)}, where the model's own "
            "data ends; hold some back with `roadcast fit --until TIME`, or use "
            "`roadcast benchmark`."
        )
    return max(fitted_to, earliest)
