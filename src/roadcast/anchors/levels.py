"""Which days a climatology pools, from the coarsest grouping to the finest."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from roadcast.network import Calendar, Floats
from roadcast.network.clock import Integers

Key = Literal["any", "daytype", "working", "weekday", "holiday"]
"""How days are grouped.

any: all alike. daytype: Monday to Friday, or the weekend. working: the same, with holidays
among the weekend. weekday: the seven days. holiday: the seven days, and holidays as an eighth.
"""

GROUPS: dict[Key, int] = {"any": 1, "daytype": 2, "working": 2, "weekday": 7, "holiday": 8}


def group_of(key: Key, calendar: Calendar) -> Integers:
    """The group of each slot's day, from 0 to `GROUPS[key] - 1`."""
    weekday = calendar.weekday
    match key:
        case "any":
            return np.zeros_like(weekday)
        case "daytype":
            return weekday // 5
        case "working":
            return np.where(calendar.holiday, 1, weekday // 5)
        case "weekday":
            return weekday
        case "holiday":
            return np.where(calendar.holiday, 7, weekday)


@dataclass(frozen=True)
class Level:
    """One table of a climatology: a cell for each group of days, slot of the day and sensor."""

    key: Key
    smoothing_minutes: float = 0.0  # standard deviation of a Gaussian over neighbouring slots
    shrinkage: float = 0.0  # readings' worth of the level above; 0 consults it only when empty
    half_life: float = np.inf  # in days of the same group

    @property
    def decay(self) -> float:
        return float(0.5 ** (1 / self.half_life))

    def taps(self, step: int) -> Floats:
        """Weights of the neighbouring slots, with 1 in the middle."""
        width = self.smoothing_minutes * 60 / step
        reach = int(2.5 * width)
        offsets = np.arange(-reach, reach + 1)
        return np.exp(-0.5 * np.square(offsets / (width or 1.0))).astype(np.float32)


def backing_off(key: Key) -> tuple[Level, ...]:
    """Plain means by `key`, where an empty cell takes the mean for that time on any day."""
    return (Level("any"), Level(key))
