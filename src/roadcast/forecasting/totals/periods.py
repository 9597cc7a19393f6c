"""Which slots are added up together."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from roadcast.network import Clock, Floats
from roadcast.network.clock import Integers


@dataclass(frozen=True)
class Periods:
    """Those that one forecast covers in full. The first may have begun before its issue."""

    issue: int
    edges: Integers  # the first slot of each, and then the slot after the last

    @classmethod
    def of(cls, clock: Clock, issue: int, steps: int, days: int | None) -> Self:
        """Runs of so many local days, from the day of the first step; or else each step alone."""
        if days is None:
            return cls(issue, issue + 1 + np.arange(steps + 1))
        most = steps // clock.slots_per_day + 2
        edges = _midnights(clock, clock.day(issue + 1), most + 1)[::days]
        return cls(issue, edges[edges <= issue + 1 + steps])

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def slots(self) -> range:
        return range(int(self.edges[0]), int(self.edges[-1]))

    @property
    def past(self) -> range:
        """The slots of the first period that are over."""
        return range(self.slots.start, self.issue + 1)

    @property
    def ahead(self) -> range:
        return range(self.issue + 1, self.slots.stop)

    @property
    def steps(self) -> Integers:
        """How many of each period's slots lie ahead."""
        return np.diff(self.edges.clip(min=self.issue + 1))

    def joined(self, past: np.ndarray | float, ahead: np.ndarray) -> Floats:
        """(slot, sensor) values for all the periods. Steps beyond the last are dropped."""
        so_far = np.broadcast_to(np.asarray(past, np.float32), (len(self.past), ahead.shape[1]))
        return np.concatenate([so_far, ahead[: len(self.ahead)]])

    def sums(self, values: np.ndarray) -> Floats:
        """(slot, sensor) values as (period, sensor)."""
        sums = np.add.reduceat(values, self.edges[:-1] - self.edges[0], dtype=np.float64)
        return sums.astype(np.float32)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """(period, sensor) values, repeated for each of their slots."""
        return values.repeat(np.diff(self.edges), axis=0)


@lru_cache(maxsize=1024)  # each is slow to find, and a backtest asks again at every issue
def _midnights(clock: Clock, first_day: int, count: int) -> Integers:
    return np.array([clock.first_slot(first_day + day) for day in range(count)])
