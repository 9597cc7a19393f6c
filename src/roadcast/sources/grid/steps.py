"""The step at which data was recorded, and aggregation to a coarser one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from roadcast.errors import RoadcastError
from roadcast.network import Clock, Measure, Network, describe_span
from roadcast.network.clock import DAY, HOUR, Integers
from roadcast.sources.grid.slots import step_among
from roadcast.sources.layout.observations import Observations
from roadcast.sources.wording import listing

SENSORS_SAMPLED = 32
FEWEST_TELLING_TIMES = 3
FEWEST_TELLING_READINGS = 20
# The share of a bin that a mean needs. Traffic changes less within an hour than over a day.
ENOUGH_OF_AN_HOUR, ENOUGH_OF_LONGER = 0.5, 0.9


def recorded_step(parts: Sequence[Observations], expected: int | None) -> int:
    """The step that the times show. Too few to show one take the `expected` step, if it fits."""
    times = np.unique(np.concatenate([part.stamps.instants for part in parts]))
    between = np.diff(times)
    step = step_among(np.concatenate([_gaps(part) for part in parts]))
    if expected is not None and (step or expected) % expected == 0:
        is_sparse = step is not None and (between % step).any() and not (between % expected).any()
        if step is None or is_sparse or len(times) < FEWEST_TELLING_TIMES:
            return expected
    step = step or step_among(between)
    if step is None:
        raise RoadcastError(f"{parts[0].name} has only one time, so no step; give --step.")
    if DAY % step:
        raise RoadcastError(
            f"The times in {parts[0].name} are mostly {describe_span(step)} apart, which does not "
            "divide a day; export readings at a regular step such as 5 min."
        )
    return step


def check_even_steps(network: Network, notes: list[str]) -> None:
    """Point out sensors, and refuse days, that were recorded at a longer step than the rest."""
    step, ids = network.clock.step, network.ids
    has_any = np.zeros(len(network), bool)
    coarse = []
    for first in range(0, len(ids), 256):
        present = ~np.isnan(network.readings[:, first : first + 256])
        has_any |= present.any(axis=1)
        is_spaced = ~(present[1:] & present[:-1]).any(axis=0)
        for column in np.flatnonzero(is_spaced):
            if _stride(np.flatnonzero(present[:, column])) > 1:
                coarse.append(ids[first + column])
    if coarse:
        notes.append(
            f"Sensors {listing(coarse)} report less often than every {describe_span(step)}."
        )

    per_day = network.clock.slots_per_day
    for first in range(0, len(network) if network.measure.unit == "veh" else 0, per_day):
        if (stride := _stride(np.flatnonzero(has_any[first : first + per_day]))) > 1:
            raise RoadcastError(
                f"Counts are every {describe_span(stride * step)} from "
                f"{network.clock.time(network.start + first)} but every {describe_span(step)} "
                "elsewhere; bring each part to one step with convert --step, then read them."
            )


def aggregate(network: Network, step: int, measure: Measure, notes: list[str]) -> Network:
    """Add up counts and average everything else. A bin with too little in it is missing."""
    fine = network.clock
    if step % fine.step:
        raise RoadcastError(
            f"The data has a step of {describe_span(fine.step)}, which does not divide "
            f"{describe_span(step)}; give --step a multiple of it."
        )
    if measure.quantity in (None, "flow") and measure.unit is None:
        raise RoadcastError(
            "--step adds up counts but averages rates and speeds, and the data does not say which "
            "it holds; give --unit, such as veh for counts, veh/h or mph."
        )
    clock = _coarser(network, step)
    # Slots beyond the data's ends count towards what its first and last bins should hold.
    margin = 2 * step // fine.step
    bins = clock.slots(fine.times(range(network.start - margin, network.stop + margin)))
    own = bins[margin:-margin]
    start = int(own.min())
    expected = np.bincount(bins - bins.min())[start - bins.min() : own.max() + 1 - bins.min()]

    readings = np.empty((len(expected), len(network.ids)), np.float32)
    bounds = np.searchsorted(np.sort(own), np.arange(start, own.max() + 2))
    is_count = measure.unit == "veh"
    enough = 1 if is_count else ENOUGH_OF_AN_HOUR if step <= HOUR else ENOUGH_OF_LONGER
    rows, thin = np.argsort(own, kind="stable"), 0
    for row, should_hold in enumerate(expected):
        values = network.readings[rows[bounds[row] : bounds[row + 1]]]
        held = (~np.isnan(values)).sum(axis=0)
        total = np.nansum(values, axis=0, dtype=np.float64)
        if not is_count:  # zero is never a real speed, so it must not drag a mean down
            total /= np.maximum(
                (values > 0).sum(axis=0) if measure.quantity == "speed" else held, 1
            )
        is_enough = held >= max(enough * should_hold, 1)
        readings[row] = np.where(is_enough, total, np.nan)
        thin += int(np.count_nonzero(held[~is_enough]))

    how = "Added up" if is_count else "Averaged"
    note = f"{how} readings from {describe_span(fine.step)} to {describe_span(step)}"
    notes.append(f"{note}; {thin:,} with too few parts are missing." if thin else f"{note}.")
    return replace(network, readings=readings, start=start, clock=clock)


def _coarser(network: Network, step: int) -> Clock:
    """A clock whose slots start on the local hour, or as soon after as the data's own do."""
    clock = replace(network.clock, step=step)
    first = network.clock.time(network.start)
    late = (first.hour * HOUR + first.minute * 60 + first.second) % network.clock.step
    offset = first.utcoffset() if clock.follows_elapsed_time else None
    return replace(clock, phase=(late - int(offset.total_seconds() if offset else 0)) % step)


def _stride(rows: Integers) -> int:
    """The regular spacing of these rows, where there are enough of them to show one."""
    return int(np.gcd.reduce(np.diff(rows))) if len(rows) >= FEWEST_TELLING_READINGS else 1


def _gaps(part: Observations) -> Integers:
    """Seconds between one sensor's successive times, since each may keep its own beat."""
    seconds = part.stamps.instants
    if len(part.sensor) == 1 or part.time.shape[1] > 1:
        return np.diff(np.unique(seconds)).astype(np.int64)
    is_sampled = np.zeros(len(part.ids), bool)
    is_sampled[np.argsort(part.ids)[:: max(len(part.ids) // SENSORS_SAMPLED, 1)]] = True
    rows = np.flatnonzero(is_sampled[part.sensor[:, 0]])
    sensor, time = part.sensor[rows, 0], seconds[part.time[rows, 0]]
    order = np.lexsort((time, sensor))
    return np.asarray(np.diff(time[order])[np.diff(sensor[order]) == 0], np.int64)
