"""A model file, kept abreast of the store so that its forecasts are those of all the readings."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pandas as pd

from roadcast.evaluation.congestion import congestion_speed
from roadcast.forecasting.block import ForecastBlock
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.memory import CELLS_AT_ONCE
from roadcast.forecasting.model_file import load
from roadcast.live.store import Store
from roadcast.network import Network


@dataclass(frozen=True)
class Release:
    """A model file as it was when read."""

    forecaster: Forecaster
    digest: str

    @classmethod
    def read(cls, path: Path) -> Self:
        forecaster = load(path)
        with path.open("rb") as file:
            return cls(forecaster, hashlib.file_digest(file, "sha256").hexdigest()[:16])


class Tracker:
    """Holds the model as it stood at three marks: settled, about a day ago, and today.

    A forecast replays only the readings since today's mark. A late reading drops the marks that
    have absorbed its day, and they are rebuilt from the one before. The settled mark has absorbed
    the readings that the store no longer keeps, so it alone is saved.
    """

    def __init__(self, release: Release, store: Store) -> None:
        forecaster, self.digest, self._store = release.forecaster, release.digest, store
        store.check_suits(forecaster.network)
        self.name, self.horizon = forecaster.name, forecaster.horizon
        self.network = forecaster.network
        self.congestion_speed = pd.Series(congestion_speed(forecaster), self.network.sensors.index)
        self._saved = store.folder / f"settled-{self.digest}.roadcast"
        self._marks = [load(self._saved) if self._saved.exists() else forecaster]

    @property
    def new_sensors(self) -> pd.Index:
        """Those posted that the model never saw."""
        posted = self._store.sensors
        new: pd.Index = posted[self.network.sensors.index.get_indexer(posted) < 0]
        return new

    def aligned(self, network: Network) -> Network:
        """`network` on the model's clock and in its unit."""
        network, measure = self._marks[0].aligned(network), self.network.measure
        factor = network.measure.factor_to(measure, network.clock.step)
        return replace(network, readings=network.readings * factor, measure=measure)

    def readings_changed(self, slot: int) -> None:
        self._marks[1:] = [mark for mark in self._marks[1:] if mark.network.start <= slot]

    def latest(self) -> ForecastBlock:
        """The forecast from the data's clock, or from the model's own data until there is one."""
        if (now := self._store.now) is None:
            return next(self._marks[0].forecast_blocks(self.network, self.network.slots[-1:]))
        if len(self._marks) == 1:
            self._marked(now - self.network.clock.slots_per_day)
        return next(self._blocks(self._marked(now), range(now, now + 1), now))

    def replayed(self, issues: range, until: int) -> Iterator[ForecastBlock]:
        """Forecasts from earlier slots, with the truth that is now known up to slot `until`."""
        return self._blocks(self._through(issues[0]), issues, until)

    def settle(self, slot: int) -> int:
        """Absorb the readings up to `slot` for good. Returns the first slot still needed."""
        settled = self._through(slot, self._marks[0])
        if settled.network.start > self._marks[0].network.start:
            settled.save(self._saved)
            later = [mark for mark in self._marks[1:] if mark.network.stop > settled.network.stop]
            self._marks = [settled, *later]
            for superseded in set(self._store.folder.glob("*settled-*.roadcast")) - {self._saved}:
                superseded.unlink()
        return min(slot, self._marks[0].network.start)

    def _marked(self, slot: int) -> Forecaster:
        forecaster = self._through(slot)
        if forecaster.network.start > self._marks[-1].network.start:
            self._marks[1:] = [*self._marks[1:][-1:], forecaster]
        return forecaster

    def _through(self, slot: int, forecaster: Forecaster | None = None) -> Forecaster:
        """The nearest mark, or `forecaster`, once it has seen the stored readings up to `slot`."""
        earlier = (mark for mark in self._marks[::-1] if mark.network.stop <= slot + 1)
        forecaster = forecaster or next(earlier, self._marks[0])
        start = max(forecaster.network.start, self._store.first)
        rows = max(CELLS_AT_ONCE // len(self.network.sensors), 1)
        while max(start, forecaster.network.stop - 1) <= slot:
            # `advanced` ignores readings that end before its own do, corrections included.
            stop = min(max(start + rows, forecaster.network.stop), slot + 1)
            forecaster, start = forecaster.advanced(self._stored(range(start, stop))), stop
        return forecaster

    def _blocks(self, forecaster: Forecaster, issues: range, until: int) -> Iterator[ForecastBlock]:
        # Inside the period that it was fitted on, a model cannot advance, and reads everything.
        start = self._store.first if forecaster is self._marks[0] else issues[0]
        return forecaster.forecast_blocks(self._stored(range(start, until + 1)), issues)

    def _stored(self, slots: range) -> Network:
        # In the model's own order of sensors, which spares it from matching them.
        return self._store.network(slots, self.network.sensors.index.append(self.new_sensors))
