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
from roadcast.forecasting.pretrained import load_fitted
from roadcast.live.departures import lasting_steps
from roadcast.live.issue import Issue
from roadcast.live.marks import Marks
from roadcast.live.stored import Stored
from roadcast.network.roads import Roads
from roadcast.network.spans import Span
from roadcast.report.effects import weightiest_inputs

SETTLED_MODELS_KEPT = 3  # so that going back to an earlier model loses nothing
FAMILIAR_DAYS = 2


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
    """A model at work on the store. It takes the lock only to read, so posts need not wait for it.

    The settled forecaster has absorbed the readings that the store no longer keeps, so it is saved.
    """

    def __init__(self, release: Release, stored: Stored, horizon: Span | None) -> None:
        forecaster, self.digest, self._stored = release.forecaster, release.digest, stored
        self._store = store = stored.store
        self.name, self.horizon = forecaster.name, forecaster.steps(horizon)
        self.network, self._released = forecaster.network, forecaster
        self.lookback = forecaster.memory.lookback
        self.familiar = self.network  # readings that show what this network's are like
        self._steps_ago = lasting_steps(self.network.clock, self.horizon)
        self._learnt_day: int | None = None
        self._posted: pd.Index | None = None
        self._sensors = self.network.sensors.index
        with stored.lock:
            store.check_suits(forecaster.network)
            if store.fact("model") not in (None, self.digest):
                self._check_knows_the_feed()
        self.congestion_speed = _congestion_speed(forecaster)
        self.weightiest_inputs = weightiest_inputs(forecaster)
        self._roads: Roads | None = None
        self._described = pd.DataFrame()
        self._saved = store.folder / f"settled-{self.digest}.roadcast"
        self._marks = Marks(
            load_fitted(self._saved) if self._saved.exists() else forecaster, stored
        )
        self.follow_the_clock()

    @property
    def sensors(self) -> pd.Index:
        """Every sensor, in the model's own order, which spares it from matching them."""
        with self._stored.lock:
            if (posted := self._store.sensors) is not self._posted:
                own = self.network.sensors.index
                new = posted[own.get_indexer(posted) < 0]
                self._posted, self._sensors = posted, own.append(new) if len(new) else own
            return self._sensors

    @property
    def new_sensors(self) -> pd.Index:
        """Those posted that the model never saw."""
        return self.sensors[len(self.network.sensors) :]

    def roads(self, sensors: pd.Index, described: pd.DataFrame) -> Roads:
        """The roads of all the `sensors`, with what `described` adds to the model's own table."""
        is_current = self._roads is not None and len(self._roads.sensors) == len(sensors)
        if self._roads is None or not is_current or described is not self._described:
            own = self.network.sensors
            table = described.combine_first(own) if described.size else own
            self._roads = Roads.of(table.reindex(sensors), self.network.graph)
            self._described = described
        return self._roads

    @property
    def effects(self) -> Effects:
        return self._released.memory.effects

    def follow_the_clock(self) -> None:
        """Start again from the model file if the clock has gone back into the settled days."""
        if (now := self._now) is not None and now < self._marks.settled.network.start:
            self._marks.restart_from(self._released)

    def latest(self) -> Issue:
        """For the forecast from the feed's clock, or until then from the model's own data."""
        if (now := self._now) is None:
            now, forecaster = self.network.stop - 1, self._marks.settled
            network = replace(self.network, known=self._stored.ledger.known)
        else:
            earlier = now - self._steps_ago
            forecaster, network = self._marks.for_forecasts(
                earlier, now, self.sensors, is_live=True
            )
            if not len(self.network):
                self._learn_the_roads(forecaster, now)
        return Issue(forecaster, network, now, self.horizon, self._steps_ago)

    def prepare(self) -> None:
        """Do the part of the next forecast that need not wait for its readings."""
        if (now := self._now) is not None:
            self._marks.marked(now - self._steps_ago, self.sensors).forecaster.memory.prepare()

    def replayed(self, slots: range) -> Iterator[ForecastBlock]:
        """Forecasts that cover these slots end to end, with the truth as it is now known."""
        steps, sensors = min(self.horizon, len(slots)), self.sensors
        issues = range(slots.start - 1, slots.stop - 1, steps)
        forecaster, network = self._marks.for_forecasts(
            issues[0], slots[-1], sensors, is_live=False
        )
        return forecaster.forecast_blocks(network, issues, horizon=steps)

    def settle(self, slot: int) -> int:
        """Absorb the readings up to `slot` for good. Returns the first slot still needed."""
        settled = self._marks.settled_through(slot, self.sensors)
        if settled.network.start > self._marks.settled.network.start:
            settled.save(self._saved)
            self._marks.restart_from(settled)
            self.follow_the_clock()
            others = set(self._store.folder.glob("settled-*.roadcast")) - {self._saved}
            newest_first = sorted(others, key=lambda path: -path.stat().st_mtime)
            half_written = self._store.folder.glob(".*.settled-*.roadcast")
            for superseded in [*newest_first[SETTLED_MODELS_KEPT - 1 :], *half_written]:
                superseded.unlink()
        return min(slot, self._marks.settled.network.start)

    @property
    def _now(self) -> int | None:
        with self._stored.lock:
            return self._store.now

    def _learn_the_roads(self, forecaster: Forecaster, now: int) -> None:
        """A model that was never fitted takes its free-flow speeds from the feed, once a day."""
        day = self.network.clock.day(now)
        if day != self._learnt_day or not len(self.familiar):
            lately = range(now + 1 - FAMILIAR_DAYS * self.network.clock.slots_per_day, now + 1)
            self.familiar, self._learnt_day = self._stored.network(lately, self.sensors), day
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


def _congestion_speed(forecaster: Forecaster) -> "pd.Series[float]":
    return pd.Series(congestion_speed(forecaster), forecaster.network.sensors.index)
