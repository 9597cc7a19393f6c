"""Which issue times and steps a backtest scores, given what each of its sources can offer."""

from functools import reduce
from itertools import count
from math import ceil, gcd

import numpy as np

from roadcast.errors import RoadcastError
from roadcast.evaluation.backtest import Source
from roadcast.evaluation.forecasts import ModelForecasts
from roadcast.evaluation.table import TableForecasts
from roadcast.forecasting.alignment import Time
from roadcast.network import Clock, Network, describe_span
from roadcast.network.clock import HOUR, Integers
from roadcast.network.spans import Span, steps_in
from roadcast.progress import logger

Notes = tuple[str, ...]

LONGEST_UNTHINNED_HORIZON = 288  # steps
THINNED_ISSUES_PER_HORIZON = 48
MOST_SENSOR_HOURS = 300_000  # a day network runs once for each sensor and hour with an issue


def shared_horizon(sources: list[Source], asked: Span | None, step: int) -> tuple[int, Notes]:
    """The steps to score, and a note if a rival cuts the subject's short."""
    shortest = min(sources, key=lambda source: source.horizon)
    reach = f"{shortest.name} forecasts only {describe_span(shortest.horizon * step)} ahead"
    if asked is None:
        is_cut = shortest.horizon < sources[0].horizon
        return shortest.horizon, (f"Later steps are not scored, as {reach}.",) if is_cut else ()
    steps = steps_in(asked, step, "horizon")
    if steps > shortest.horizon:
        raise RoadcastError(f"The horizon {asked} is too long, as {reach}; shorten --horizon.")
    return steps, ()


def shared_issues(
    sources: list[Source],
    network: Network,
    since: Time | None,
    every: Span | None,
    horizon: int,
    whole_days: bool = False,
) -> tuple[Integers, Notes]:
    """The slots to score from, and notes on those that were passed over.

    Totals of `whole_days` are by default issued as each day ends, so that none has begun.
    """
    models = [each for each in sources if isinstance(each, ModelForecasts)]
    tables = [each for each in sources if isinstance(each, TableForecasts)]
    clock, notes = network.clock, []
    first = _first_issue(models, network, since, horizon)
    if first >= network.stop - 1:
        raise RoadcastError("No reading follows the first issue time; give more data.")
    slots = np.arange(first, network.stop - 1)
    issues = reduce(np.intersect1d, [table.issued for table in tables], slots)
    if whole_days and not tables and (every is None or since is None):
        ends = slots[np.diff(clock.calendar(range(first, network.stop)).day) > 0]
        if not len(ends):
            raise RoadcastError("No day begins after the first issue time; give more data.")
        issues = ends if every is None else slots[slots >= ends[0]]
    if every is not None and len(issues):
        origin = issues[0] if since is None else first
        spacing = steps_in(every, clock.step, "spacing of issues")
        issues = np.intersect1d(issues, clock.spaced(range(origin, network.stop, spacing)))
    elif (
        not (tables or whole_days)
        and (spacing := _quick_spacing(models, network, len(issues), horizon)) > 1
    ):
        issues = issues[::spacing]
        notes.append(
            f"To save time, forecasts were issued only every {describe_span(spacing * clock.step)}."
        )
    if not len(issues):
        raise RoadcastError(
            f"No issue time from {clock.time(first)} to {clock.time(network.stop - 2)} is in "
            f"{' and in '.join(each.name for each in tables)}; check the times, or give --since."
        )
    for table in tables:
        offered = len(np.unique(table.issued))
        if offered > len(issues):
            notes.append(f"Of the {offered:,} issue times in {table.name}, {len(issues):,} count.")
    for model in models:
        if issues[0] < model.fitted_to:
            seen = clock.time(model.fitted_to)
            logger.warning("%s has seen data up to %s, so scores flatter it.", model.name, seen)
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
    if any(model.is_blank for model in models):
        # It needs a day of readings. Where there are enough, the baselines get their week too.
        day = network.clock.slots_per_day
        earliest += (7 * day if len(network) >= 21 * day else day) - 1
    return max(fitted_to, earliest)


def _quick_spacing(
    models: list[ModelForecasts], network: Network, issues: int, horizon: int
) -> int:
    """The steps between issue times that keep a backtest to about a minute."""
    least = 1
    anchors = [model.forecaster.anchor for model in models]
    if any(anchor and anchor.networks.days for anchor in anchors):
        hours = issues * min(network.clock.step / HOUR, 1)
        if hours * len(network.sensors) > MOST_SENSOR_HOURS:
            least = ceil(issues * len(network.sensors) / MOST_SENSOR_HOURS)
    return issue_spacing(network.clock, horizon, least)


def issue_spacing(clock: Clock, horizon: int, least: int = 1) -> int:
    """The steps between issue times: `least`, or more for a very long horizon.

    Sharing no factor with a week, the spacing visits every time of the week in turn.
    """
    if horizon > LONGEST_UNTHINNED_HORIZON:
        least = max(least, horizon // THINNED_ISSUES_PER_HORIZON)
    week = 7 * clock.slots_per_day
    return next(spacing for spacing in count(least) if gcd(spacing, week) == 1)
