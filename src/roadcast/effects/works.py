"""Closures and roadworks, and how much traffic a partly open road really loses.

Half a road may carry half its traffic, or all of it. So the *loss*, from 0 for none to 1 for one in
proportion, is measured as the works go on. The anchors then keep the road's traffic from before
them, which is what the reopening needs. Works with no readings before them cannot be measured, and
are taken to cost nothing, since any other guess would invent traffic.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from roadcast.anchors.diary import HOURS, Diary, hours_of
from roadcast.compiled import compiled
from roadcast.network import Clock, Floats, Measure
from roadcast.network.clock import HOUR, Integers, is_weekend, turn_of_year
from roadcast.network.known import CLOSED_SHARE

COMPARED_WEEKS = 4
# In hours of a sensor's mean traffic, times the square of the share that is shut: the evidence that
# counts as much as what is assumed. A sensor assumes what all have shown.
OWN_EVIDENCE, POOLED_EVIDENCE = 0.5, 5.0
OWN_HALF_LIFE, POOLED_HALF_LIFE = 48.0, 500.0  # hours of works
QUIET = 0.2  # of a sensor's mean, on both sides of a ratio, so that one of no peers is 1
LEAST_LOSS_OF_RISING = -2.0  # works raise travel times and occupancies


@dataclass(frozen=True)
class Works:
    """Rows are slots, from the midnight `start`."""

    start: int
    measure: Measure
    shares: Floats  # (slot, sensor): how much of each road is open
    losses: Floats  # (slot, sensor), as far as there are readings: what they had shown by then
    record: Floats  # after the last reading; see `blank_record`

    @classmethod
    def of(
        cls,
        shares: Floats,
        readings: Floats,
        start: int,
        clock: Clock,
        measure: Measure,
        diary: Diary,
        record: Floats,
    ) -> Self:
        """The `diary` and `record` stand at `start`. The shares may run on past the readings."""
        works = cls(start, measure, shares, np.empty_like(readings), record.copy())
        assumed, day = float(measure.quantity in (None, "flow")), clock.day(start)
        least = LEAST_LOSS_OF_RISING if measure.quantity in ("travel-time", "occupancy") else 0.0
        is_any_partial = _is_partial(shares[: len(readings)]).any()
        last_day = clock.day(start + len(readings) - 1)
        # A week at a time, as each is compared with the weeks before it once they are neutral.
        while day <= last_day:
            for days in (7, 1):  # where those have no reading, the days before stand in
                stop = min(clock.first_slot(day + days), start + len(readings))
                slots = range(clock.first_slot(day), stop)
                rows = slice(slots.start - start, slots.stop - start)
                found = _evidence(readings[rows], shares[rows], diary, slots, clock, days == 1)
                if not found.is_uncompared.any():
                    break
            day += days
            _follow(*found, assumed, least, clock.step / HOUR, works.record, works.losses[rows])
            if is_any_partial:
                neutral = Diary.of(works.neutral(readings[rows], slots.start), slots.start, clock)
                diary = diary.followed_by(neutral, 7 * COMPARED_WEEKS)
        return works

    def factors(self, slots: Integers, seen_until: Integers) -> Floats:
        """What readings in some slots are multiplied by, judged from those up to others."""
        shares, losses = self.shares[slots - self.start], self.losses[seen_until - self.start]
        when_closed = 1 if self.measure.quantity in ("speed", "travel-time") else shares
        when_open = 1 - losses * (1 - shares)
        return np.asarray(np.where(shares < CLOSED_SHARE, when_closed, when_open), np.float32)

    def neutral(self, readings: Floats, start: int) -> Floats:
        """(slot, sensor) readings as if every road were open. A closed road's are blank."""
        slots = np.arange(start, start + len(readings))
        is_closed = self.shares[slots - self.start] < CLOSED_SHARE
        while_open: Floats = np.where(is_closed, np.float32(np.nan), readings)
        return np.divide(while_open, self.factors(slots, slots), out=while_open)


def blank_record(sensors: int) -> Floats:
    """(sensor, 2): the traffic lost to works, and what a proportion would have lost.

    A last row pools the sensors. One whose first works had nothing to be compared with stays out of
    it, and is marked by a minus sign on its second value.
    """
    return np.zeros((sensors + 1, 2), np.float32)


def _is_partial(shares: Floats) -> NDArray[np.bool_]:
    return (shares >= CLOSED_SHARE) & (shares < 1)


class _Evidence(NamedTuple):
    """(slot, sensor). The amounts are weighted by the share shut, as slight works say little."""

    lost: Floats  # NaN if unknown
    due: Floats  # what a proportion would lose
    is_uncompared: NDArray[np.bool_]  # a reading in works, with none before it at that hour


def _evidence(
    readings: Floats, shares: Floats, diary: Diary, slots: range, clock: Clock, is_one_day: bool
) -> _Evidence:
    in_works = np.ascontiguousarray(_is_partial(shares) & ~np.isnan(readings))
    if not in_works.any():
        unknown = np.full(shares.shape, np.nan, np.float32)
        return _Evidence(unknown, unknown, in_works)
    calendar = clock.calendar(slots)
    counts = in_works & ~(calendar.holiday | (turn_of_year(calendar.day) >= 0))[:, None]
    expected, means = _earlier(diary, slots, clock, 7 * np.arange(1, COMPARED_WEEKS + 1))
    if is_one_day:
        kinds = is_weekend(calendar.day[0] - np.arange(7))
        like_days = _earlier(diary, slots, clock, np.flatnonzero(kinds == kinds[0])[1:])
        # Only in the slots that need them, or a later reading would change an earlier one's peers.
        is_needed = (in_works & np.isnan(expected)).any(axis=1, keepdims=True)
        expected, means = np.where(np.isnan(expected) & is_needed, like_days, (expected, means))
    is_uncompared = np.ascontiguousarray(in_works & np.isnan(expected))
    with np.errstate(divide="ignore", invalid="ignore"):
        # Whatever moves the open roads too is not the works' doing.
        is_peer = (shares == 1) & (means > 0) & ~np.isnan(readings + expected)
        actual, usual = (
            (x / means).sum(axis=1, where=is_peer) + QUIET for x in (readings, expected)
        )
        expected = expected * (actual / usual)[:, None]
        weights = np.where(counts, (1 - shares) / means, np.nan)
        amounts = np.array([expected - readings, expected * (1 - shares)]) * weights
    lost, due = np.ascontiguousarray(amounts, np.float32)
    return _Evidence(lost, due, is_uncompared)


def _earlier(diary: Diary, slots: range, clock: Clock, ago: Integers) -> tuple[Floats, Floats]:
    """(slot, sensor): the mean of the same hour so many days `ago`, and of those whole days."""
    days, hours = np.divmod(hours_of(slots, clock)[0], HOURS)
    earlier = np.arange(days[0], days[-1] + 1)[:, None] - ago
    places = earlier - diary.first_day
    weeks = np.full((len(diary.means), *places.shape, HOURS), np.nan, np.float32)
    is_kept = (places >= 0) & (places < diary.days)
    weeks[:, is_kept] = diary.means[:, places[is_kept]]
    with np.errstate(invalid="ignore"):
        usual = np.nansum(weeks, axis=2) / (~np.isnan(weeks)).sum(axis=2)  # (sensor, day, hour)
        means = np.nansum(usual, axis=2) / (~np.isnan(usual)).sum(axis=2)
    return usual[:, days - days[0], hours].T, means[:, days - days[0]].T


@compiled
def _follow(
    lost: Floats,
    due: Floats,
    is_uncompared: NDArray[np.bool_],
    assumed: float,
    least: float,
    slot_hours: float,
    record: Floats,
    losses: Floats,
) -> None:
    own_kept, pool_kept = (
        0.5 ** (slot_hours / OWN_HALF_LIFE),
        0.5 ** (slot_hours / POOLED_HALF_LIFE),
    )
    for row in range(len(lost)):
        for sensor in range(lost.shape[1]):
            if is_uncompared[row, sensor] and record[sensor, 1] == 0:
                record[sensor, 1] = -OWN_EVIDENCE
            if np.isfinite(lost[row, sensor]):
                gone, whole = slot_hours * lost[row, sensor], slot_hours * due[row, sensor]
                if record[sensor, 1] < 0:
                    whole = -whole
                else:
                    record[-1, 0] = pool_kept * record[-1, 0] + gone
                    record[-1, 1] = pool_kept * record[-1, 1] + whole
                record[sensor, 0] = own_kept * record[sensor, 0] + gone
                record[sensor, 1] = own_kept * record[sensor, 1] + whole
        pooled = (record[-1, 0] + POOLED_EVIDENCE * assumed) / (record[-1, 1] + POOLED_EVIDENCE)
        pooled = min(max(pooled, least), 1.0)
        for sensor in range(lost.shape[1]):
            prior = 0.0 if record[sensor, 1] < 0 else OWN_EVIDENCE * pooled
            own = (record[sensor, 0] + prior) / (abs(record[sensor, 1]) + OWN_EVIDENCE)
            losses[row, sensor] = min(max(own, least), 1.0)
