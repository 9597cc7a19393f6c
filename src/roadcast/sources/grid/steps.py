"""The step at which data was recorded, and aggregation to a coarser one."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from roadcast.errors import RoadcastError
from roadcast.network import Clock, Measure, Network, describe_span
from roadcast.network.clock import DAY, HOUR, Integers
from roadcast.network.spans import Span, seconds_in
from roadcast.sources.grid.slots import step_among
from roadcast.sources.layout.observations import Observations
from roadcast.sources.wording import listing

SENSORS_SAMPLED = 32
FEWEST_TELLING_TIMES = 3
FEWEST_TELLING_READINGS = 20
RELIED_ON = 0.05  # of a sensor's time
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


def finest_step(parts: Sequence[Observations], usual: int) -> int:
    """The step of any stretch in which a sensor was recorded more often than is `usual`."""
    step = usual
    for part in parts:
        seconds = part.stamps.instants
        beat = seconds % usual
        is_between = (beat != np.bincount(beat).argmax()) & (seconds % 60 == 0)
        if is_between.sum() >= FEWEST_TELLING_TIMES:
            gaps = _gaps(part, among=is_between)
            gaps = gaps[gaps > 0]
            runs = gaps[2:][(gaps[2:] == gaps[1:-1]) & (gaps[2:] == gaps[:-2])]  # three in a row
            step = int(np.gcd.reduce([step, *runs[(usual % runs == 0) & (runs % 60 == 0)]]))
    return step


def at_one_step(
    network: Network,
    usual: int,
    measure: Measure,
    asked: Span | None,
    like: Network | None,
    notes: list[str],
) -> Network:
    """The network at the step asked for, or else at one that all of its counts can share."""
    spans = _longer_readings(network, usual, measure.unit == "veh")
    step, earlier = usual, None if like is None else like.clock.step
    was_aggregated = like is not None and like.read_with.step is not None
    if asked is not None:
        step = Clock(seconds_in(asked)).step
    elif earlier and earlier % usual == 0 and (was_aggregated or spans is not None):
        step = earlier
    elif spans is not None and measure.unit == "veh":
        step = math.lcm(usual, _common_step(network, spans))
    if spans is not None:
        slower = listing(network.sensors.index[spans.max(axis=0) > 1].tolist())
        notes.append(
            f"Sensors {slower} report less often than every {describe_span(network.clock.step)}."
        )
    if step == network.clock.step and (spans is None or measure.unit != "veh"):
        return network
    return aggregate(network, step, measure, notes, spans)


def _longer_readings(network: Network, usual: int, are_counts: bool) -> NDArray[np.uint16] | None:
    """How many slots each reading covers, if some stretches were recorded at a longer step."""
    present, clock = ~np.isnan(network.readings), network.clock
    is_alone = present[1:-1] & ~present[2:] & ~present[:-2]
    spans, slot_of_day = None, clock.calendar(network.slots).slot_of_day
    for column in np.flatnonzero(is_alone.sum(axis=0) >= FEWEST_TELLING_TIMES):
        rows = np.flatnonzero(present[:, column])
        gaps, values = np.diff(rows), network.readings[rows, column]
        lengths, counts = np.unique(gaps[gaps > 1], return_counts=True)
        if np.count_nonzero((gaps[1:] == gaps[:-1]) & (gaps[1:] > 1)) < FEWEST_TELLING_TIMES:
            continue
        # A few equal gaps tell only where the sensor has next to no others.
        enough = np.clip(0.8 * counts.sum(), 4, FEWEST_TELLING_READINGS)
        for span in lengths[(counts >= enough) & (clock.slots_per_day % lengths == 0)]:
            stretch = np.cumsum(gaps % span != 0)
            is_telling = np.bincount(stretch[gaps == span], minlength=stretch[-1] + 1) >= enough
            if not is_telling.any():
                continue
            is_long = is_telling[stretch] & (gaps % span == 0)
            is_shared = np.diff(rows - slot_of_day[rows] % span) == 0
            covers = _either_end(is_long) & ~_either_end(is_shared)
            finer = values[_either_end(gaps == 1)]
            if are_counts and span * clock.step > usual and len(finer) and covers.any():
                # Counts of a longer step are larger. These may only lack the ones between.
                covers &= values[covers].mean() > span**0.5 * finer.mean()
            if covers.any():
                spans = present.astype(np.uint16) if spans is None else spans
                spans[rows[covers], column] = span
    return spans


def _either_end(gaps: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The readings before and after the marked gaps."""
    return np.convolve(gaps, [True, True])


def _common_step(network: Network, spans: NDArray[np.uint16]) -> int:
    """The shortest step that holds every length of reading that some sensor relies on."""
    covered = spans.sum(axis=0)
    relied_on = [
        span
        for span in map(int, np.unique(spans[spans > 1]))
        if ((spans == span).sum(axis=0) * span > RELIED_ON * covered).any()
    ]
    return math.lcm(1, *relied_on) * network.clock.step


def adds_up(measure: Measure) -> bool:
    """Whether readings are counts, which add up over time, where all others average."""
    if measure.quantity in (None, "flow") and measure.unit is None:
        raise RoadcastError(
            "Counts add up to a longer step but rates and speeds average, and the data does not "
            "say which it holds; give --unit, such as veh for counts, veh/h or mph."
        )
    return measure.unit == "veh"


def aggregate(
    network: Network,
    step: int,
    measure: Measure,
    notes: list[str],
    spans: NDArray[np.uint16] | None = None,
) -> Network:
    """Add up counts and average everything else. A bin with too little in it is missing.

    `spans` says how many slots each reading covers, where that is not always one.
    """
    fine = network.clock
    if step % fine.step:
        raise RoadcastError(
            f"The data has a step of {describe_span(fine.step)}, which does not divide "
            f"{describe_span(step)}; give --step a multiple of it."
        )
    is_count = adds_up(measure)
    clock = _coarser(network, step)
    # Slots beyond the data's ends count towards what its first and last bins should hold.
    margin = 2 * step // fine.step
    bins = clock.slots(fine.times(range(network.start - margin, network.stop + margin)))
    own = bins[margin:-margin]
    start = int(own.min())
    expected = np.bincount(bins - bins.min())[start - bins.min() : own.max() + 1 - bins.min()]

    readings = np.empty((len(expected), len(network.ids)), np.float32)
    bounds = np.searchsorted(np.sort(own), np.arange(start, own.max() + 2))
    enough = 1 if is_count else ENOUGH_OF_AN_HOUR if step <= HOUR else ENOUGH_OF_LONGER
    rows, thin = np.argsort(own, kind="stable"), 0
    for row, should_hold in enumerate(expected):
        inside = rows[bounds[row] : bounds[row + 1]]
        values = network.readings[inside]
        present = ~np.isnan(values)
        held = (present if spans is None else spans[inside]).sum(axis=0)
        total = np.nansum(values, axis=0, dtype=np.float64)
        if not is_count:  # zero is never a real speed, so it must not drag a mean down
            total /= np.maximum(
                (values > 0 if measure.quantity == "speed" else present).sum(axis=0), 1
            )
        is_enough = held >= max(enough * should_hold, 1)
        if is_count:  # a count that covers more than the bin cannot be split
            is_enough &= held <= max(should_hold, step // fine.step)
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


def _gaps(part: Observations, among: NDArray[np.bool_] | None = None) -> Integers:
    """Seconds between a few sensors' successive times, since each may keep its own beat.

    `among` marks stamps, and picks sensors that have them.
    """
    seconds = part.stamps.instants
    if len(part.sensor) == 1 or part.time.shape[1] > 1:
        return np.diff(np.unique(seconds)).astype(np.int64)
    sensor, time = part.sensor[:, 0], part.time[:, 0]
    chosen = np.argsort(part.ids) if among is None else np.unique(sensor[among[time]])
    chosen = chosen[chosen % part.sensor.shape[1] == 0]
    is_sampled = np.zeros(len(part.ids), bool)
    is_sampled[chosen[:: max(len(chosen) // SENSORS_SAMPLED, 1)]] = True
    rows = np.flatnonzero(is_sampled[sensor])
    sensor, moments = sensor[rows], seconds[time[rows]]
    order = np.lexsort((moments, sensor))
    return np.asarray(np.diff(moments[order])[np.diff(sensor[order]) == 0], np.int64)
