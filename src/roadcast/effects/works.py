"""Closures and roadworks, and how much traffic a partly open road really loses.

Half a road may carry half its traffic, or all of it. So the *loss*, from 0 for none to 1 for one in
proportion, is measured as the works go on. The anchors then keep the road's traffic from before
them, which is what the reopening needs.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from roadcast.anchors.diary import HOURS, Diary, hours_of
from roadcast.compiled import compiled
from roadcast.network import Clock, Floats, Measure
from roadcast.network.clock import HOUR, Integers
from roadcast.network.known import CLOSED_SHARE

COMPARED_WEEKS = 4
# In hours of a sensor's mean traffic, times the share that is shut: the evidence that counts as
# much as what is assumed. A sensor assumes what all have shown, and they assume a proportion.
OWN_EVIDENCE, POOLED_EVIDENCE = 1.0, 10.0
OWN_HALF_LIFE, POOLED_HALF_LIFE = 48.0, 500.0  # hours of works
FACTOR_LIMITS = (0.1, 1.5)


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
        is_partial = (shares[: len(readings)] >= CLOSED_SHARE) & (shares[: len(readings)] < 1)
        affected, first_day = np.flatnonzero(is_partial.any(axis=0)), clock.day(start)
        diary = Diary(diary.first_day, diary.means[affected])
        # A week at a time, as each is compared with the weeks before it once they are neutral.
        for day in range(first_day, clock.day(start + len(readings) - 1) + 1, 7):
            slots = range(
                clock.first_slot(day), min(clock.first_slot(day + 7), start + len(readings))
            )
            rows = slice(slots.start - start, slots.stop - start)
            expected, means = np.full((2, *readings[rows].shape), np.nan, np.float32)
            if len(affected):
                expected[:, affected], means[:, affected] = _weeks_before(diary, slots, clock)
            assumed, hours = float(measure.quantity in (None, "flow")), clock.step / HOUR
            evidence = np.where(is_partial[rows], readings[rows], np.nan), expected, means
            _follow(*evidence, shares[rows], assumed, hours, works.record, works.losses[rows])
            if len(affected):
                neutral = works.neutral(readings[rows], slots.start)[:, affected]
                diary = diary.followed_by(Diary.of(neutral, slots.start, clock), 7 * COMPARED_WEEKS)
        return works

    def factors(self, slots: Integers, seen_until: Integers) -> Floats:
        """What readings in some slots are multiplied by, judged from those up to others."""
        shares, losses = self.shares[slots - self.start], self.losses[seen_until - self.start]
        when_closed = 1 if self.measure.quantity in ("speed", "travel-time") else shares
        when_open = (1 - losses * (1 - shares)).clip(*FACTOR_LIMITS)
        return np.asarray(np.where(shares < CLOSED_SHARE, when_closed, when_open), np.float32)

    def neutral(self, readings: Floats, start: int) -> Floats:
        """(slot, sensor) readings as if every road were open. A closed road's are blank."""
        slots = np.arange(start, start + len(readings))
        is_closed = self.shares[slots - self.start] < CLOSED_SHARE
        return np.where(is_closed, np.float32(np.nan), readings) / self.factors(slots, slots)


def blank_record(sensors: int) -> Floats:
    """(sensor, 2): the traffic lost to works, and what a proportion would have lost.

    A last row pools all sensors.
    """
    return np.zeros((sensors + 1, 2), np.float32)


def _weeks_before(diary: Diary, slots: range, clock: Clock) -> tuple[Floats, Floats]:
    """(slot, sensor): the mean of the same hour in the weeks before, and of that whole day."""
    days, hours = np.divmod(hours_of(slots, clock)[0], HOURS)
    earlier = np.arange(days[0], days[-1] + 1)[:, None] - 7 * np.arange(1, COMPARED_WEEKS + 1)
    places = earlier - diary.first_day
    padded = np.pad(diary.means, [(0, 0), (0, 1), (0, 0)], constant_values=np.nan)
    weeks = padded[:, np.where((places >= 0) & (places < diary.days), places, -1)]
    with np.errstate(invalid="ignore"):
        usual = np.nansum(weeks, axis=2) / (~np.isnan(weeks)).sum(axis=2)  # (sensor, day, hour)
        means = np.nansum(usual, axis=2) / (~np.isnan(usual)).sum(axis=2)
    return usual[:, days - days[0], hours].T, means[:, days - days[0]].T


@compiled
def _follow(
    readings: Floats,
    expected: Floats,
    means: Floats,
    shares: Floats,
    assumed: float,
    slot_hours: float,
    record: Floats,
    losses: Floats,
) -> None:
    for row in range(len(readings)):
        for sensor in range(readings.shape[1]):
            weight = slot_hours / means[row, sensor]
            lost = weight * (expected[row, sensor] - readings[row, sensor])
            if np.isfinite(lost):
                due = weight * expected[row, sensor] * (1 - shares[row, sensor])
                for place, half_life in ((sensor, OWN_HALF_LIFE), (-1, POOLED_HALF_LIFE)):
                    kept = 0.5 ** (slot_hours / half_life)
                    record[place, 0] = kept * record[place, 0] + lost
                    record[place, 1] = kept * record[place, 1] + due
        pooled = (record[-1, 0] + POOLED_EVIDENCE * assumed) / (record[-1, 1] + POOLED_EVIDENCE)
        for sensor in range(readings.shape[1]):
            lost, due = record[sensor, 0], record[sensor, 1]
            losses[row, sensor] = (lost + OWN_EVIDENCE * pooled) / (due + OWN_EVIDENCE)
