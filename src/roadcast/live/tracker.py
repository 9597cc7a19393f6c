"""A model file, kept abreast of the store so that its forecasts are those of all the readings."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from roadcast.effects.terms import Effects
from roadcast.errors import RoadcastError
from roadcast.evaluation.congestion import congestion_speed, congestion_speed_in
from roadcast.forecasting.block import ForecastBlock
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.memory import CELLS_AT_ONCE
from roadcast.forecasting.pretrained import load_fitted
from roadcast.live.issue import Issue
from roadcast.live.ledger import Ledger
from roadcast.live.store import Store
from roadcast.network import Network
from roadcast.network.roads import Roads
from roadcast.network.spans import Span
from roadcast.report.effects import weightiest_inputs

SETTLED_MODELS_KEPT = 3  # so that going back to an earlier model loses nothing
FAMILIAR_DAYS = 2
FITTED_DAYS_REPLAYED = 60  # at most, for a forecast from inside the model's own data


@dataclass(frozen=True)
class Release:
    """A model file as it was when read."""

    forecaster: Forecaster
    digest: str

    @classmethod
    def read(cls, path: Path) -> Self:
        forecaster = load_fitted(path)
        with path.open("rb") as file:
            return cls(forecaster, hashlib.file_digest(file, "sha256").hexdigest()[:16])


class Tracker:
    """Holds the model as it stood at three marks: settled, about a day ago, and today.

    A forecast replays only the readings since today's mark. A late reading drops the marks that
    have absorbed its day, and they are rebuilt from the one before. The settled mark has absorbed
    the readings that the store no longer keeps, so it alone is saved.
    """

    def __init__(
        self, release: Release, store: Store, ledger: Ledger, horizon: Span | None
    ) -> None:
        forecaster, self.digest, self._store = release.forecaster, release.digest, store
        self._ledger = ledger
        store.check_suits(forecaster.network)
        self.name, self.horizon = forecaster.name, forecaster.steps(horizon)
        self.network, self._released = forecaster.network, forecaster
        self.lookback = forecaster.memory.lookback
        self.familiar = self.network  # readings that show what this network's are like
        self._learnt_day: int | None = None
        if store.fact("model") not in (None, self.digest):
            self._check_knows_the_feed()
        self.congestion_speed = _congestion_speed(forecaster)
        self.weightiest_inputs = weightiest_inputs(forecaster)
        self._roads: Roads | None = None
        self._described = pd.DataFrame()
        self._saved = store.folder / f"settled-{self.digest}.roadcast"
        self._marks = [load_fitted(self._saved) if self._saved.exists() else forecaster]
        if store.now is not None:
            self.clock_went_back(store.now)

    @property
    def new_sensors(self) -> pd.Index:
        """Those posted that the model never saw."""
        posted = self._store.sensors
        new: pd.Index = posted[self.network.sensors.index.get_indexer(posted) < 0]
        return new

    @property
    def sensors(self) -> pd.Index:
        """Every sensor, in the model's own order, which spares it from matching them."""
        return self.network.sensors.index.append(self.new_sensors)

    def roads(self, described: pd.DataFrame) -> Roads:
        """The roads of every sensor, with what `described` adds to the model's own table."""
        sensors = self.sensors
        is_current = self._roads is not None and len(self._roads.sensors) == len(sensors)
        if self._roads is None or not is_current or described is not self._described:
            own = self.network.sensors
            table = described.combine_first(own) if described.size else own
            self._roads = Roads.of(table.reindex(sensors), self.network.graph)
            self._described = described
        return self._roads

    def readings_changed(self, slot: int) -> None:
        """Forget the marks that have absorbed this slot."""
        self._marks[1:] = [mark for mark in self._marks[1:] if mark.network.start <= slot]

    def known_changed(self, slot: int) -> None:
        """Forget the marks that have seen this slot, as they remember what was known of it."""
        self._marks[1:] = [mark for mark in self._marks[1:] if mark.network.stop <= slot]

    @property
    def effects(self) -> Effects:
        return self._released.memory.effects

    def clock_went_back(self, now: int) -> None:
        """Forget every mark that has seen past `now`."""
        settled = self._marks[0] if self._marks[0].network.start <= now else self._released
        self._marks = [settled, *(mark for mark in self._marks[1:] if mark.network.stop <= now)]

    def latest(self, steps_ago: int) -> Issue:
        """For the forecast from the feed's clock, or from the model's own data until there is one.

        It can also make the forecast that was issued `steps_ago`.
        """
        if (now := self._store.now) is None:
            now, forecaster = self.network.stop - 1, self._marks[0]
            network = replace(self.network, known=self._ledger.known)
        else:
            if len(self._marks) == 1:
                self._marked(now - self.network.clock.slots_per_day)
            forecaster = self._marked(now - steps_ago)
            network = self._unseen_by(forecaster, now - steps_ago, now)
            if not len(self.network):
                self._learn_the_roads(forecaster, now)
        return Issue(forecaster, network, now, self.horizon, steps_ago)

    def replayed(self, slots: range) -> Iterator[ForecastBlock]:
        """Forecasts that cover these slots end to end, with the truth as it is now known.

        The store is read at once. The forecasts are made as they are drawn, on any thread.
        """
        steps = min(self.horizon, len(slots))
        issues = range(slots.start - 1, slots.stop - 1, steps)
        forecaster = self._through(issues[0])
        network = self._unseen_by(forecaster, issues[0], slots[-1])
        return forecaster.forecast_blocks(network, issues, horizon=steps)

    def settle(self, slot: int) -> int:
        """Absorb the readings up to `slot` for good. Returns the first slot still needed."""
        settled = self._through(slot, self._marks[0])
        if settled.network.start > self._marks[0].network.start:
            settled.save(self._saved)
            later = [mark for mark in self._marks[1:] if mark.network.stop > settled.network.stop]
            self._marks = [settled, *later]
            others = set(self._store.folder.glob("settled-*.roadcast")) - {self._saved}
            newest_first = sorted(others, key=lambda path: -path.stat().st_mtime)
            half_written = self._store.folder.glob(".*.settled-*.roadcast")
            for superseded in [*newest_first[SETTLED_MODELS_KEPT - 1 :], *half_written]:
                superseded.unlink()
        return min(slot, self._marks[0].network.start)

    def _learn_the_roads(self, forecaster: Forecaster, now: int) -> None:
        """A model that was never fitted takes its free-flow speeds from the feed, once a day."""
        day = self.network.clock.day(now)
        if day != self._learnt_day or not len(self.familiar):
            lately = range(now + 1 - FAMILIAR_DAYS * self.network.clock.slots_per_day, now + 1)
            self.familiar, self._learnt_day = self._stored(lately), day
            self.congestion_speed = _congestion_speed(forecaster)
            if self.network.measure.quantity == "speed":  # the last days are in no mean day yet
                readings = self.familiar.readings
                real = replace(self.familiar, readings=np.where(readings > 0, readings, np.nan))
                lately_read = pd.Series(congestion_speed_in(real), real.sensors.index)
                self.congestion_speed = self.congestion_speed.fillna(lately_read)

    def _check_knows_the_feed(self) -> None:
        posted, own = self._store.sensors, self.network.sensors.index
        shared = len(posted) - len(self.new_sensors)
        if 2 * shared < min(len(posted), len(own)):
            raise RoadcastError(
                f"The model knows {shared:,} of the {len(posted):,} sensors in "
                f"{self._store.folder}, and not {self.new_sensors[0]!r}; fit it on this network, "
                "or give another --state."
            )

    def _marked(self, slot: int) -> Forecaster:
        forecaster = self._through(slot)
        if forecaster.network.start > self._marks[-1].network.start:
            self._marks[1:] = [*self._marks[1:][-1:], forecaster]
        return forecaster

    def _through(self, slot: int, forecaster: Forecaster | None = None) -> Forecaster:
        """The nearest mark, or `forecaster`, once it has seen the stored readings up to `slot`."""
        earlier = (mark for mark in self._marks[::-1] if mark.network.stop <= slot + 1)
        forecaster = forecaster or next(earlier, self._marks[0])
        start = max(forecaster.network.start, self._store.first or slot + 1)
        rows = max(CELLS_AT_ONCE // len(self.network.sensors), 1)
        while max(start, forecaster.network.stop - 1) <= slot:
            # `having_seen` ignores readings that end before its own do, corrections included.
            stop = min(max(start + rows, forecaster.network.stop), slot + 1)
            forecaster, start = forecaster.having_seen(self._stored(range(start, stop))), stop
        return forecaster

    def _unseen_by(self, forecaster: Forecaster, issue: int, until: int) -> Network:
        """The stored readings that `forecaster` needs for forecasts from `issue` on."""
        start = issue
        if forecaster is self._marks[0]:
            # Inside the period that it was fitted on, a model cannot advance, and reads everything.
            earliest = issue - FITTED_DAYS_REPLAYED * self.network.clock.slots_per_day
            start = min(max(self._store.first or issue, earliest), issue)
        return self._stored(range(start, until + 1))

    def _stored(self, slots: range) -> Network:
        return replace(self._store.network(slots, self.sensors), known=self._ledger.known)


def _congestion_speed(forecaster: Forecaster) -> "pd.Series[float]":
    return pd.Series(congestion_speed(forecaster), forecaster.network.sensors.index)
