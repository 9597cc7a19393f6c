"""The running forecaster: readings in, forecasts out, with no knowledge of HTTP."""

import threading
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from roadcast.errors import RoadcastError
from roadcast.forecasting.intervals import DEFAULT_LEVEL, check_level
from roadcast.live import alerts
from roadcast.live.accuracy import Accuracy
from roadcast.live.batch import FURTHEST_DAYS, Batch, check_size
from roadcast.live.leaps import believed_slot, quorum
from roadcast.live.snapshot import NotFoundError, Snapshot
from roadcast.live.store import Store
from roadcast.live.tracker import Release, Tracker
from roadcast.network import Network
from roadcast.progress import logger

MOST_NEW_SENSORS = 5_000  # beyond the model's own


@dataclass(frozen=True)
class Settings:
    level: float = DEFAULT_LEVEL
    keep_days: int = 35  # of readings and alerts. Forecasts are kept for one day.
    stale_seconds: float | None = None  # by default, three steps


class Service:
    """Any thread may call it. A post only stores; the forecast is made when next wanted."""

    def __init__(self, model: Path, state: Path, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        check_level(self.settings.level)
        self._model, self._model_stamp = model, _stamp(model)
        release = Release.read(model)
        self.store = Store(state, release.forecaster.network)
        self.clock = self.store.clock
        self.ready: Snapshot | None = None  # the current snapshot, if it has been made
        self.revision = 0  # grows whenever the snapshot would differ
        self.model_problem: str | None = None
        self._lock = threading.RLock()
        self._places = pd.DataFrame()
        self._settled_day: int | None = None
        self._take_up(Tracker(release, self.store))

    def close(self) -> None:
        with self._lock:
            self.store.close()

    def seed(self, history: Network) -> None:
        """Fill in what the store lacks. What was posted wins, so seeding again undoes nothing."""
        history = self.tracker.aligned(history)
        if history.stop - self.tracker.network.stop > FURTHEST_DAYS * self.clock.slots_per_day:
            raise RoadcastError(
                "The history ends over ten years after the model's data; fit again."
            )
        with self._lock:
            self._places = history.sensors
            batch = self._unexpired(Batch(np.array(history.slots), history.ids, history.readings))
            with self.store.transaction():
                changed = self.store.write(batch, correct=False)
                if changed and (self.store.now is None or self.store.now < history.stop - 1):
                    self.store.set_clock(history.stop - 1, arrived=None)
            self._readings_changed(min(changed, default=history.stop))

    def ingest(self, posted: Batch) -> dict[str, Any]:
        """Store a batch, whole or not at all, and say what became of its readings."""
        with self._lock:
            batch = self._unexpired(posted)
            held = self._store(batch) if len(batch.slots) else 0
            now = self.store.now
            return {
                "accepted": batch.readings,
                "held": held,
                "expired": posted.readings - batch.readings,
                "clock": None if now is None else self.clock.time(now).isoformat(),
            }

    def snapshot(self) -> Snapshot:
        with self._lock:
            self.ready = self.ready or self._forecast(self.tracker)
            return self.ready

    def frozen(self, slot: int) -> pd.DataFrame:
        """The forecast from a slot as it stood when the next one opened."""
        with self._lock:
            if slot == self.snapshot().slot:
                return self.snapshot().table
            if (table := self.store.frozen(slot)) is None:
                raise NotFoundError("No forecast is kept from then; ask for one of the last day.")
            return table.drop(columns="persistence")

    def readings(self, slots: range, sensors: list[str] | None = None) -> Network:
        with self._lock:
            known = self.store.sensors
            chosen = known if sensors is None else pd.Index(sensors, dtype=str).unique()
            check_size(len(slots), max(len(chosen), 1))
            return self.store.network(slots, chosen)

    def alerts(self, ended_since: int | None = None) -> list[alerts.Alert]:
        """The open alerts, and any that have ended since a slot."""
        with self._lock:
            snapshot = self.snapshot()
            if ended_since is None:
                return snapshot.open_alerts
            return snapshot.alerts + self.store.alerts(ended_since)

    def accuracy(self) -> dict[str, Any]:
        """Of the last day's forecasts, and the last week's alerts."""
        with self._lock:
            ended = self.store.alerts(self.snapshot().slot - 7 * self.clock.slots_per_day)
            record = alerts.record(ended, self.tracker.horizon, self.clock)
            return self._accuracy.to_dict() | {"level": self.settings.level, "alerts": record}

    def status(self) -> dict[str, Any]:
        """Whether the feed is alive, and what is serving. It never waits for a forecast."""
        now, arrived, fitted = self.store.now, self.store.arrived, self.tracker.network
        age = None if arrived is None else round(time.time() - arrived, 1)
        patience = self.settings.stale_seconds or 3 * self.clock.step
        latest = self.clock.time(fitted.stop - 1 if now is None else now)
        return {
            "status": "waiting" if age is None else "stale" if age > patience else "ok",
            "data_time": latest.isoformat(),
            "data_age_seconds": age,
            "lag_seconds": round(time.time() - latest.timestamp()) if latest.tz else None,
            "revision": self.revision,
            "model": self.tracker.name,
            "model_digest": self.tracker.digest,
            "model_problem": self.model_problem,
            "clock": asdict(self.clock),
            **asdict(fitted.measure),
        }

    def tend(self) -> None:
        """The chores between requests: a changed model file, the forecast, and old readings."""
        if (stamp := _stamp(self._model)) != self._model_stamp:
            self._model_stamp = stamp
            self._reload()
        with self._lock:
            day = self.clock.day(slot := self.snapshot().slot)
            if self.store.now is not None and day != self._settled_day:
                self._settled_day = day
                self.store.discard(self.tracker.settle(slot - self._kept_slots))

    @property
    def _kept_slots(self) -> int:
        return self.settings.keep_days * self.clock.slots_per_day

    def _unexpired(self, batch: Batch) -> Batch:
        if self.store.now is None:
            return batch.since(self.tracker.network.stop - FURTHEST_DAYS * self.clock.slots_per_day)
        return batch.since(self.store.now - self._kept_slots)

    def _store(self, batch: Batch) -> int:
        """Returns how many of the batch's readings lie beyond the clock."""
        store, before = self.store, self.store.now
        check_size(len(batch.slots), len(store.sensors))
        closing = self.snapshot() if before is not None and batch.slots[-1] > before else None
        with store.transaction():
            sensors, changed = len(store.sensors), store.write(batch)
            if len(store.sensors) > sensors and len(self.tracker.new_sensors) > MOST_NEW_SENSORS:
                raise RoadcastError(
                    f"Over {MOST_NEW_SENSORS:,} sensors would be new to the model, such as "
                    f"{store.sensors[-1]!r}; check the ids, or fit again."
                )
            now = self._believed(batch)
            if closing and now > closing.slot:
                store.freeze(closing.slot, closing.frozen(), closing.alerts)
            if now != before or now in changed:
                store.set_clock(now, time.time())
        if changed or now != before or len(store.sensors) > sensors:
            self._readings_changed(min([*changed, now if before is None else before + 1]))
        return batch.since(now + 1).readings

    def _believed(self, batch: Batch) -> int:
        fitted, now = self.tracker.network, self.store.now
        if now is None:
            # With no clock to go by, a quorum is believed however old the model is.
            backed = (~np.isnan(batch.values)).sum(axis=1) >= quorum(len(fitted.sensors))
            now = int(batch.slots[backed.argmax()])
            if not backed.any() and now > fitted.stop + self._kept_slots:
                raise RoadcastError(
                    f"The first readings, at {self.clock.time(now)}, are long after the model's "
                    "data; check the time, or start with a batch from most sensors."
                )
        ahead = self.store.counts_after(now)
        now = believed_slot(now, set(batch.slots.tolist()), ahead, len(fitted.sensors), self.clock)
        if batch.slots[-1] > now:
            check_size(sum(slot > now for slot in ahead), len(self.store.sensors))
        return now

    def _readings_changed(self, slot: int) -> None:
        self.tracker.readings_changed(slot)
        self._accuracy.readings_changed(slot)
        self.ready, self.revision = None, self.revision + 1

    def _forecast(self, tracker: Tracker) -> Snapshot:
        block, fitted = tracker.latest(), tracker.network
        sensors = (
            self._places.combine_first(fitted.sensors) if self._places.size else fitted.sensors
        )
        raised = alerts.updated(self.store.alerts(), block, tracker.congestion_speed)
        sensors = sensors.reindex(block.sensors)
        return Snapshot(block, self.settings.level, fitted.measure, sensors, fitted.graph, raised)

    def _take_up(self, tracker: Tracker, snapshot: Snapshot | None = None) -> None:
        self.tracker, self._accuracy = tracker, Accuracy(self.store, tracker)
        self.ready, self.revision, self._settled_day = snapshot, self.revision + 1, None

    def _reload(self) -> None:
        try:
            release = Release.read(self._model)
            with self._lock:
                tracker = Tracker(release, self.store)
                snapshot = self._forecast(tracker)
                if not np.isfinite(snapshot.block.forecast).all():
                    raise RoadcastError("Its forecasts are not numbers; fit again.")
                self._take_up(tracker, snapshot)
        except Exception as problem:  # whatever is wrong with it, the old model must keep serving
            self.model_problem = str(problem)
            logger.warning("Kept the old model: %s", problem)
        else:
            self.model_problem = None
            logger.info("Took up the new %s model.", tracker.name)


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
