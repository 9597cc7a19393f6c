"""From stamps to slots: the time zone, the step, and where in a slot the stamps fall."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from roadcast.errors import RoadcastError
from roadcast.network import Clock, Floats
from roadcast.network.choices import DateOrder, StampSide
from roadcast.network.clock import DAY, HOUR, Integers
from roadcast.sources.cells.labels import Labels
from roadcast.sources.cells.stamps import Stamps, parse_stamps

USUAL_STEPS = np.array([10, 15, 20, 30, 60, 120, 180, 300, 360, 600, 900, 1200, 1800, HOUR, DAY])
JITTER = 0.1  # of a step
LIKELY_ZONES = (
    *("Europe/Paris", "Europe/London", "Europe/Helsinki", "Australia/Sydney", "Pacific/Auckland"),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
)


@dataclass(frozen=True)
class Placement:
    """The slot of each stamp."""

    slots: Integers
    later: Integers  # differs from `slots` at a local time that happened twice
    never_happened: NDArray[np.bool_]  # a skipped local time, placed an hour on
    into_slot: Integers  # the seconds between the slot's start and the stamp, before any shift
    at_last_minute: bool


def placement_of(
    times: Iterable[str | datetime | None],
    clock: Clock,
    *,
    date_order: DateOrder | None = None,
    stamps: StampSide | None = None,
) -> Placement:
    """Where each time falls, as it would if read from a file. An error names the first bad row."""
    texts = ["" if time is None else str(time) for time in times]
    labels = Labels.of(pa.chunked_array([texts], pa.string()))
    parsed = parse_stamps(labels, lambda position: f"Row {position + 1}", date_order)
    by_row = Stamps(parsed.wall[labels.codes], parsed.offset[labels.codes])
    return place(by_row, clock, stamps == "end")


def place(stamps: Stamps, clock: Clock, marks_ends: bool, exactly: bool = False) -> Placement:
    """A stamp belongs to the slot that it falls in, unless it is just early for the next.

    The moment at which a vehicle passed is placed `exactly`, with no such allowance.
    """
    if clock.timezone is None and set(np.unique(stamps.offset[~np.isnan(stamps.offset)])) == {0}:
        raise RoadcastError(
            "The times are in UTC, but the model was fitted on local times with no time zone; "
            "give the road's zone, as in --timezone Europe/Berlin, or write local times."
        )
    seconds, later, never_happened = seconds_on(stamps, clock)
    into_slot = (seconds - clock.phase) % clock.step
    at_last_minute = _at_last_minute(into_slot, clock.step)
    slack = 0 if at_last_minute or exactly else int(min(JITTER * clock.step, 60))
    shift = slack - clock.phase - (clock.step if marks_ends and not at_last_minute else 0)
    first, second = (seconds + shift) // clock.step, (later + shift) // clock.step
    return Placement(first, second, never_happened, into_slot, at_last_minute)


def in_second_hour(cells: Integers, values: Floats) -> NDArray[np.bool_]:
    """Which readings in an hour that happened twice belong to its second occurrence.

    `cells` numbers each pair of sensor and local time, and the rows go forward in time. Only
    their order tells the two hours apart, and if no values differ they are mere repeats.
    """
    by_cell = pd.Series(values).groupby(cells)
    differs = values != by_cell.transform("first").to_numpy()
    is_equal_second = ((by_cell.cumcount() == 1) & (by_cell.transform("nunique") == 1)).to_numpy()
    return np.asarray(differs | (is_equal_second & differs.any()))


def phase_of(stamps: Stamps, clock: Clock) -> int:
    """The seconds by which slots start late: nearly always none, on the local clock."""
    seconds = seconds_on(stamps, clock)[0]
    local = _local(seconds, clock.timezone) if clock.follows_elapsed_time else seconds
    into_slot = local % clock.step
    commonest = int(np.bincount(into_slot).argmax())
    is_shared = (into_slot == commonest).mean() >= 0.9 and len(seconds) > 1
    is_late = is_shared and commonest >= 60 and not _at_last_minute(into_slot, clock.step)
    return int((commonest * is_late + seconds[0] - local[0]) % clock.step)


def step_among(gaps: Integers) -> int | None:
    """The shortest common gap between a sensor's readings, allowing for jitter."""
    gaps = gaps[gaps > 0]
    if not len(gaps):
        return None
    lengths, counts = np.unique(gaps, return_counts=True)
    nearest = USUAL_STEPS[np.abs(lengths[:, None] / USUAL_STEPS - 1).argmin(axis=1)]
    is_jittered = (lengths % 60 != 0) & ((counts < len(gaps) / 2) | (len(gaps) < 10))
    lengths = np.where(
        is_jittered & (np.abs(lengths / nearest - 1) <= 2 * JITTER), nearest, lengths
    )
    lengths, merged = np.unique(lengths, return_inverse=True)
    shares = np.bincount(merged, counts) / len(gaps)
    if shares.max() <= 0.5 and (exact := int(np.gcd.reduce(gaps))) >= 120:
        return min(exact, DAY)  # sparse readings on a fine grid
    commonest = lengths[shares.argmax()]
    step = int(lengths[(shares >= 0.1) & (commonest % lengths == 0)].min(initial=commonest))
    return DAY if step % DAY == 0 else step


def zone_of(stamps: Stamps, notes: list[str]) -> str | None:
    """A time zone for stamps that carry UTC offsets, where the user names none."""
    stated = ~np.isnan(stamps.offset)
    offsets = np.unique(stamps.offset[stated])
    if not len(offsets):
        return None
    if not stated.all():
        raise RoadcastError(
            "Some times have a UTC offset and some have none; give --timezone to place them all."
        )
    if len(offsets) == 1 and offsets[0] != 0:
        notes.append("Read times as the wall clock of their one UTC offset.")
        return None
    instants = stamps.instants
    if len(offsets) > 1:
        # The first and last stamps of each day's offsets are enough to tell zones apart.
        by_day = pd.Series(instants).groupby([instants // DAY, stamps.offset])
        telling = np.concatenate([by_day.idxmin(), by_day.idxmax()])
        for zone in (*LIKELY_ZONES, *sorted(available_timezones())):
            if (_local(instants[telling], zone) == stamps.wall[telling]).all():
                notes.append(f"Took the time zone to be {zone}, which fits the UTC offsets.")
                return zone
    notes.append("Kept times in UTC; give --timezone so that days and peaks follow local time.")
    return "UTC"


def pooled(stamps: Sequence[Stamps]) -> Stamps:
    wall = np.concatenate([each.wall for each in stamps])
    return Stamps(wall, np.concatenate([each.offset for each in stamps]))


def _at_last_minute(into_slot: Integers, step: int) -> bool:
    """Whether stamps close their interval, as 00:14 or 00:14:59 closes a quarter of an hour."""
    closing = 60 if step >= 300 else 1
    return step > 1 and bool((into_slot >= step - closing).mean() >= 0.8)


def seconds_on(stamps: Stamps, clock: Clock) -> tuple[Integers, Integers, NDArray[np.bool_]]:
    """Seconds as the clock counts them, the same for a second occurrence, and skipped times."""
    stated = ~np.isnan(stamps.offset)
    instants = stamps.instants
    if not clock.follows_elapsed_time:
        wall = stamps.wall
        if clock.timezone is not None:
            wall = np.where(stated, _local(instants, clock.timezone), wall)
        return wall, wall, np.zeros(len(wall), bool)

    def localised(is_first: bool) -> Integers:
        which = np.full(len(instants), is_first)
        local = _index(stamps.wall).tz_localize(clock.timezone, which, pd.Timedelta(hours=1))
        return np.where(stated, instants, _seconds(local))

    first, second = np.sort([localised(True), localised(False)], axis=0)
    return first, second, ~stated & (_local(first, clock.timezone) != stamps.wall)


def _local(instants: Integers, zone: str | None) -> Integers:
    return _seconds(_index(instants).tz_localize("UTC").tz_convert(zone).tz_localize(None))


def _index(seconds: Integers) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(seconds.astype("M8[s]"))


def _seconds(times: pd.DatetimeIndex) -> Integers:
    return times.to_numpy("M8[s]").astype(np.int64)
