"""Data given to a model: matching its clock and ids, and choosing where to forecast from."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from roadcast.errors import RoadcastError
from roadcast.forecasting.memory import CELLS_AT_ONCE
from roadcast.network import Clock, Network, describe_span
from roadcast.network.clock import DAY, HOUR, Integers
from roadcast.network.clock import Time as Time
from roadcast.network.network import by_bare_id
from roadcast.network.spans import Span, seconds_in, steps_in
from roadcast.progress import logger

FEWEST_HOURS = 18  # of readings, for a forecast beyond the next hour
STRAY_SLOTS = 3  # so few, after a long gap, are taken for a mistyped date
RECENT_DAYS = 4  # which show how many sensors usually report


def on_clock_of(model: Network, network: Network) -> Network:
    """`network` on the clock of a model's own data, or an error that says why it cannot be."""
    mine, theirs = model.clock.with_dates_of(network.clock), network.clock
    if theirs.step != mine.step:
        remedy = "aggregate it with --step" if mine.step % theirs.step == 0 else "fit again"
        raise RoadcastError(
            f"The data has a step of {describe_span(theirs.step)} but the model was fitted on "
            f"{describe_span(mine.step)}; {remedy}."
        )
    if theirs.phase != mine.phase:
        raise RoadcastError(
            f"The data's intervals start at {network.times[0]:%H:%M:%S} and the model's at "
            f"{mine.time(model.start):%H:%M:%S}, which do not line up; fit again."
        )
    if theirs.holidays not in (None, mine.holidays):  # its anchors were sorted by its own calendar
        raise RoadcastError(
            f"The model's holidays are {mine.holidays or 'none'}, not {theirs.holidays}; "
            "leave out --holidays, or fit a new model with it."
        )
    network = replace(network, known=network.known and network.known.on_clock(mine))
    if theirs.timezone == mine.timezone:
        return replace(network, clock=mine)
    slots = mine.slots(network.times)
    readings = np.full((np.ptp(slots) + 1, len(network.sensors)), np.nan, np.float32)
    if mine.follows_elapsed_time and theirs.timezone is None:
        # A wall clock's skipped hour shares a slot with the next, whose readings must stay.
        real = mine.times(slots).tz_localize(None) == network.times
        readings[slots[real] - slots.min()] = network.readings[real]
    else:
        readings[slots[::-1] - slots.min()] = network.readings[::-1]
    return replace(network, readings=readings, start=int(slots.min()), clock=mine)


def with_ids_of(model: Network, network: Network) -> Network:
    """`network`, with the model's spelling of any id that a spreadsheet has rewritten.

    An id that the model lacks matches one that the data lacks, if they differ only in leading
    zeros, a trailing ".0" or case.
    """
    ours, theirs = model.sensors.index, network.sensors.index
    if theirs.equals(ours):
        return network
    absent, unknown = by_bare_id(ours.difference(theirs)), by_bare_id(theirs.difference(ours))
    names = {}
    for bare in sorted(absent.keys() & unknown.keys()):
        if len(absent[bare]) > 1 or len(unknown[bare]) > 1:
            raise RoadcastError(
                f"The data's sensor {' or '.join(map(repr, unknown[bare]))} could be the model's "
                f"{' or '.join(map(repr, absent[bare]))}; export the ids as text."
            )
        names[unknown[bare][0]] = absent[bare][0]
    if not names:
        return network
    example = next(iter(names.items()))
    logger.info("Matched %d ids to the model's, such as %r to %r.", len(names), *example)
    known = network.known and network.known.renamed(names)
    return replace(network, sensors=network.sensors.rename(index=names), known=known)


def spelled_as_in(data: Network, ids: list[str]) -> pd.Index:
    """The ids with any leading zeros restored, which a table read as numbers has lost."""
    no_readings = np.empty((0, len(ids)), np.float32)
    listed = Network(no_readings, data.start, data.clock, pd.DataFrame(index=pd.Index(ids)))
    return with_ids_of(data, listed).sensors.index


def last_real_slot(network: Network, now: int | None = None) -> int:
    """The slot where the bulk of the readings end.

    Three kinds of ending are passed over: blank rows, up to a day in which only the odd sensor
    reports, and a few slots after a gap of over a day. Those few count if they lie within a day
    of the slot `now`, which is the present by default: the feed is then back from an outage.
    """
    per_day = network.clock.slots_per_day
    now = network.clock.slot("now") if now is None else now
    # Only the last few days with readings matter, and they are nearly always the last rows.
    slots, counts = _reported(
        network.between(network.stop - 3 * RECENT_DAYS * max(per_day, 2), network.stop)
    )
    if len(slots) < 2 * RECENT_DAYS * max(per_day, 2):
        slots, counts = _reported(network)
    if not len(slots):
        return network.stop - 1
    usual = np.quantile(counts[-RECENT_DAYS * max(per_day, 2) :], 0.25)
    is_thin = (counts < usual / 2) & (counts <= max(usual / 10, 1))
    slots = slots[~is_thin]
    after_gaps = np.flatnonzero(np.diff(slots) > max(per_day, 7)) + 1
    for first in after_gaps[::-1]:
        is_few = len(slots) - first <= STRAY_SLOTS < first
        if not is_few or abs(slots[-1] - now) <= per_day:
            break
        slots = slots[:first]
    return int(slots[-1])


def _reported(network: Network) -> tuple[Integers, Integers]:
    """The slots that have readings, and how many each has."""
    pieces = np.array_split(network.readings, network.readings.size // CELLS_AT_ONCE + 1)
    counts = len(network.sensors) - np.concatenate([np.isnan(each).sum(1) for each in pieces])
    return np.flatnonzero(counts) + network.start, counts[counts > 0]


def without_strays(network: Network) -> Network:
    """`network` up to where its readings really end, with a warning if any lie beyond."""
    stop = last_real_slot(network) + 1
    strays = network.between(stop, network.stop)
    rows, columns = np.nonzero(~np.isnan(strays.readings))
    if len(rows):
        logger.warning(
            "Most readings end at %s. Left out %d dated later, the last from sensor %r at %s.",
            network.clock.time(stop - 1),
            len(rows),
            network.ids[columns[-1]],
            network.clock.time(stop + rows[-1]),
        )
    return network if stop == network.stop else network.between(network.start, stop)


def issue_slots(
    network: Network,
    at: Time | None = None,
    since: Time | None = None,
    every: Span = 1,
    max_age: Span | None = None,
) -> range:
    """The slots to forecast from: the latest or that of `at`, or each one `since` a time."""
    clock = network.clock
    if at is None:
        last = without_strays(network).stop - 1
    else:
        last = network.until(at).clock.slot(at)
        if at == "now" and last_real_slot(network.until(at)) < last:
            last -= 1  # the present interval is not over, so it is the first to forecast
    first = last if since is None else network.since(since).start
    if first > last:
        raise RoadcastError(
            f"The readings end at {clock.time(last)}, before --since {since}; give an earlier time."
            if at is None
            else f"--since {since} is after --at {at}; swap them."
        )
    if max_age is not None:
        _check_age(network, at, max_age)
    if last >= network.stop:
        logger.warning("The data ends at %s, before %s.", clock.time(network.stop - 1), at)
    return range(first, last + 1, steps_in(every, clock.step, "spacing of issue times"))


def evenly_spaced(issues: Integers) -> Iterator[range]:
    """Ascending slots as ranges, which is how a model takes them."""
    while len(issues):
        gaps = np.diff(issues)
        spacing = int(gaps[0]) if len(gaps) else 1
        count = 1 + int(np.append(gaps != spacing, True).argmax())
        yield range(int(issues[0]), int(issues[count - 1]) + 1, spacing)
        issues = issues[count:]


def _check_age(network: Network, at: Time | None, max_age: Span) -> None:
    """The age is counted back from `at`, or from the present."""
    limit, clock = seconds_in(max_age, "age"), network.clock
    if at is None or at == "now":
        last = last_real_slot(network if at is None else network.until(at))
        age = age_of(clock, last)
    else:
        last = last_real_slot(network.until(at), clock.slot(at))
        age = (clock.slot(at) - last) * clock.step
    if age > limit:
        raise RoadcastError(
            f"The last readings, of {clock.time(last)}, are {describe_age(age)} old; "
            "check the feed, or raise --max-age."
        )


def age_of(clock: Clock, slot: int) -> float:
    """The seconds since a slot's interval ended."""
    return (clock.now() - clock.time(slot + 1)).total_seconds()


def describe_age(seconds: float) -> str:
    """Roughly: '40 min', '5.5 h' or '12 days'."""
    if seconds < 2 * HOUR:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / HOUR:.1f} h" if seconds < 2 * DAY else f"{seconds / DAY:,.0f} days"


def check_history(network: Network, horizon: int) -> None:
    """For a model with no memory: only most of a day shows what the other hours are like."""
    step = network.clock.step
    hours = np.count_nonzero(np.fmax.reduce(network.readings, axis=1) >= 0) * step / HOUR
    if not hours or (hours < FEWEST_HOURS and horizon * step > HOUR):
        raise RoadcastError(
            f"Too little history: only {hours:.1f} hours have readings; give a day of them or more."
        )
