"""A model as it stood at a few moments, so that no forecast reads far back in the store."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.memory import CELLS_AT_ONCE
from roadcast.live.stored import Stored
from roadcast.network import Network
from roadcast.network.network import reindexed

DAYS_MARKED = 2
MOST_UNMARKED = 12  # slots that a forecast reads itself, before a new mark pays
FITTED_DAYS_REPLAYED = 60  # at most, for a forecast from inside the model's own data


class Mark(NamedTuple):
    """A forecaster, with the counts of `Stored`'s changes from before it read the store."""

    forecaster: Forecaster
    restated: int
    withdrawn: int


class Marks:
    """The settled forecaster, a mark from the start of each of the last days, and the latest.

    A late reading drops the marks that have absorbed its day, and is read again by the others.
    Any thread may call it, and the lock is not held while a forecaster moves on.
    """

    def __init__(self, settled: Forecaster, stored: Stored) -> None:
        self.settled, self._stored = settled, stored
        self._marks: list[Mark] = []

    def restart_from(self, settled: Forecaster) -> None:
        with self._stored.lock:
            self.settled = settled
            self._marks = [each for each in self._marks if _stop(each) > settled.network.stop]

    def for_forecasts(
        self, issue: int, until: int, sensors: pd.Index, is_live: bool
    ) -> tuple[Forecaster, Network]:
        """A forecaster, and the readings `until` a slot that it needs to forecast from `issue` on.

        A live forecast leaves a mark behind. A look back also sees the model's own last readings.
        """
        mark, start = self._nearest(issue)
        is_narrow = len(mark.forecaster.network.sensors) < len(sensors)
        if mark.forecaster is self.settled or is_narrow or issue - start >= MOST_UNMARKED:
            mark = self.marked(issue, sensors) if is_live else self._through(issue, sensors)
            start = issue
        if mark.forecaster is self.settled:
            # Inside the period that it was fitted on, a model cannot advance, and reads everything.
            earliest = issue - FITTED_DAYS_REPLAYED * self.settled.network.clock.slots_per_day
            start = max(self._first_stored() or issue, earliest)
        network = self._stored.network(range(min(start, issue), until + 1), sensors)
        if mark.forecaster is self.settled and not is_live:
            network = _with_rows_of(mark.forecaster.network, network)
        return mark.forecaster, network

    def marked(self, slot: int, sensors: pd.Index) -> Mark:
        """The latest mark, moved up to this slot."""
        yesterday = slot - self.settled.network.clock.slots_per_day
        if self._nearest(slot)[0].forecaster is self.settled:
            self._keep(self._through(yesterday, sensors))
        return self._keep(self._through(slot, sensors))

    def settled_through(self, slot: int, sensors: pd.Index) -> Forecaster:
        return self._through(slot, sensors, from_settled=True).forecaster

    def _keep(self, mark: Mark) -> Mark:
        with self._stored.lock:
            if mark.forecaster is not self.settled:
                firsts = {
                    each.forecaster.network.start: each for each in [mark, *self._marks[::-1]]
                }
                self._marks = [*(firsts[start] for start in sorted(firsts)[-DAYS_MARKED:]), mark]
        return mark

    def _nearest(self, slot: int, from_settled: bool = False) -> tuple[Mark, int]:
        """The last mark that has not seen past `slot`, and the first slot that it must read."""
        restated, withdrawn = self._stored.restated, self._stored.withdrawn
        with self._stored.lock:
            self._marks = [
                each
                for each in self._marks
                if restated.since(each.restated) >= each.forecaster.network.start
                and withdrawn.since(each.withdrawn) >= _stop(each)
            ]
            earlier = [each for each in self._marks[::-1] if _stop(each) <= slot + 1]
            forecaster, start = self.settled, self.settled.network.start
            if earlier and not from_settled:
                mark = max(earlier, key=_stop)
                forecaster, start = mark.forecaster, min(restated.since(mark.restated), _stop(mark))
            return Mark(forecaster, restated.count, withdrawn.count), start

    def _through(self, slot: int, sensors: pd.Index, from_settled: bool = False) -> Mark:
        """The nearest mark, once it has seen the stored readings up to `slot`."""
        mark, start = self._nearest(slot, from_settled)
        forecaster, start = mark.forecaster, max(start, self._first_stored() or slot + 1)
        if forecaster is not self.settled and len(forecaster.network.sensors) < len(sensors):
            start = min(start, slot)  # so that it meets the new sensors once, not at each forecast
        rows = max(CELLS_AT_ONCE // len(sensors), 1)
        while max(start, forecaster.network.stop - 1) <= slot:
            # `having_seen` ignores readings that end before its own do, corrections included.
            stop = min(max(start + rows, forecaster.network.stop), slot + 1)
            forecaster = forecaster.having_seen(self._stored.network(range(start, stop), sensors))
            start = stop
        return mark._replace(forecaster=forecaster)

    def _first_stored(self) -> int | None:
        with self._stored.lock:
            return self._stored.store.first


def _with_rows_of(model: Network, stored: Network) -> Network:
    """`stored`, with the model's readings in the slots that have none."""
    own = reindexed(model.between(stored.start, stored.stop), stored.sensors.index)
    readings = stored.readings.copy()
    rows = readings[own.start - stored.start :][: len(own)]
    np.copyto(rows, own.readings, where=np.isnan(rows).all(axis=1, keepdims=True))
    return replace(stored, readings=readings)


def _stop(mark: Mark) -> int:
    return mark.forecaster.network.stop
