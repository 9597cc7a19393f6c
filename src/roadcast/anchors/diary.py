"""Each sensor's hourly means, day by day, from which the days ahead are forecast."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from roadcast.compiled import compiled
from roadcast.network import Clock, Floats
from roadcast.network.clock import HOUR, Integers

HOURS = 24


@dataclass(frozen=True)
class Diary:
    """Local days of 24 hours, whatever the step and wherever the clocks change.

    Finer readings are averaged within their hour, and a coarser one fills each hour that it covers.
    """

    first_day: int  # counted from 1970-01-01
    means: Floats  # (sensor, day, hour); NaN where there was no trusted reading

    @classmethod
    def empty(cls, first_day: int, sensors: int) -> Self:
        return cls(first_day, np.empty((sensors, 0, HOURS), np.float32))

    @classmethod
    def of(cls, readings: Floats, start: int, clock: Clock) -> Self:
        """From (time, sensor) readings that begin at slot `start`."""
        first, stop = hours_of(range(start, start + len(readings)), clock)
        first_day, days = first[0] // HOURS, (stop[-1] - 1) // HOURS - first[0] // HOURS + 1
        origin = first_day * HOURS
        means, counts = np.zeros((2, days * HOURS, readings.shape[1]), np.float32)
        _add_to_hours(readings, first - origin, stop - origin, means, counts)
        with np.errstate(invalid="ignore"):
            means /= counts
        return cls(int(first_day), np.ascontiguousarray(means.T).reshape(-1, days, HOURS))

    @property
    def days(self) -> int:
        return int(self.means.shape[1])

    def since(self, day: int) -> Self:
        skipped = max(day - self.first_day, 0)
        return type(self)(self.first_day + skipped, np.ascontiguousarray(self.means[:, skipped:]))

    def followed_by(self, later: "Diary", days: int) -> Self:
        """The later diary, with up to `days` before it. Where both have a mean, it has its own."""
        stop = max(self.first_day + self.days, later.first_day + later.days)
        first = min(max(self.first_day, later.first_day - days), later.first_day)
        means = np.full((len(self.means), stop - first, HOURS), np.nan, np.float32)
        kept = self.means[:, max(first - self.first_day, 0) :]
        means[:, max(self.first_day - first, 0) :][:, : kept.shape[1]] = kept
        into = means[:, later.first_day - first :][:, : later.days]
        np.copyto(into, later.means, where=~np.isnan(later.means))
        return type(self)(first, means)


def hours_of(slots: range, clock: Clock) -> tuple[Integers, Integers]:
    """The first local hour that each slot stands for and the one after its last, from 1970."""
    calendar = clock.calendar(slots)
    began = calendar.day * HOURS * HOUR + calendar.slot_of_day * clock.step
    if clock.step <= HOUR:
        return began // HOUR, began // HOUR + 1
    return -(-began // HOUR), -(-(began + clock.step) // HOUR)


def finished_hours(step: int) -> Integers:
    """How many of a day's hours can be known at the end of a slot: 1 to 24, unless it is coarse."""
    day = Clock(step)
    return np.unique(hours_of(range(day.slots_per_day), day)[1])


@compiled
def _add_to_hours(
    readings: Floats, first: Integers, stop: Integers, totals: Floats, counts: Floats
) -> None:
    for row in range(len(readings)):
        for hour in range(first[row], stop[row]):
            for sensor in range(readings.shape[1]):
                if not np.isnan(readings[row, sensor]):
                    totals[hour, sensor] += readings[row, sensor]
                    counts[hour, sensor] += 1
