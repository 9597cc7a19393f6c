"""The running forecaster: readings in, forecasts out, with no knowledge of HTTP."""

import threading
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from roadcast.effects.telling import of_another_kind
from roadcast.errors import RoadcastError
from roadcast.forecasting.alignment import without_strays
from roadcast.forecasting.intervals import DEFAULT_LEVEL, check_level
from roadcast.live import alerts, frozen
from roadcast.live.accuracy import Accuracy
from roadcast.live.hindsight import Hindsight
from roadcast.live.intake import Intake, in_the_repeated_hour
from roadcast.live.issue import Issued
from roadcast.live.known_tables import read_post, read_quietly
from roadcast.live.ledger import GIVEN, POSTED, Ledger, first_difference, slots_felt_earlier
from roadcast.live.notices import Notices
from roadcast.live.posts import FURTHEST_DAYS, Post, check_size
from roadcast.live.snapshot import NotFoundError, Snapshot
from roadcast.live.store import Store
from roadcast.live.stored import Stored
from roadcast.live.tracker import Release, Tracker
from roadcast.live.vetting import Vetting
from roadcast.network import Known, Network
from roadcast.network.spans import Span
from roadcast.progress import logger
from roadcast.scoring.metrics import mape_floor
from roadcast.scoring.onsets import quiet_steps
from roadcast.sources import KnownData

MOST_NEW_SENSORS = 5_000  # beyond the model's own
STALE_STEPS = 3
SCORED_ALERT_DAYS = 7


@dataclass(frozen=True)
class Settings:
    """The options of `roadcast serve` that shape the service."""

    level: float = DEFAULT_LEVEL
    keep_days: int = 35  # of readings and alerts
    stale_seconds: float | None = None  # by default, three steps
    horizon: Span | None = None  # by default, the model's own


class Service:
    """Any thread may call it. A post only stores; the forecast is made when next wanted."""

    def __init__(self, model: Path, state: Path, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        check_level(self.settings.level)
        self._model, self._model_stamp = model, file_stamp(model)
        release = Release.read(model)
        self.store = Store(state, release.forecaster.network)
        self.clock = self.store.clock
        self.ready: Snapshot | None = None  # the current snapshot, if it has been made
        self.revision = 0  # grows whenever the snapshot would differ
        self.problems: dict[str, str | None] = dict.fromkeys(("model", "watch", "webhook"))
        self.notices = Notices()
        self._lock = threading.RLock()
        self._places = pd.DataFrame()
        self._settled_day: int | None = None
        self._frozen_early: tuple[int, int] | None = None  # the slot, and the revision then
        try:
            self._heard = self.store.last_heard()
            self.ledger = Ledger(self.store)
            self._stored = Stored(self.store, self.ledger, self._lock)
            self._take_up(Tracker(release, self._stored, self.settings.horizon))
        except BaseException:
            self.store.close()
            raise

    def close(self) -> None:
        with self._lock:
            self.store.close()

    def vetted(self, network: Network) -> Network:
        """A file's readings on the model's clock, with its ids and in its unit.

        Holidays that it was read with, beyond the model's own, count from now on.
        """
        network = self._vetting.file(network)
        with self._lock:
            if added := {*network.clock.holiday_dates} - {*self.store.clock.holiday_dates}:
                self.store.clock = self.store.clock.with_dates_of(network.clock)
                self._readings_changed(self.clock.first_slot(min(added)))
        return network

    def seed(self, history: Network) -> None:
        """Fill in what the store lacks. What was posted wins, so seeding again undoes nothing."""
        history = self.vetted(without_strays(history))
        if history.stop - self.tracker.network.stop > FURTHEST_DAYS * self.clock.slots_per_day:
            raise RoadcastError(
                "The history ends over ten years after the model's data; fit again."
            )
        with self._lock:
            self._places, self.ready = history.sensors, None
            # The first history may go back as far as it likes: all of it shapes the anchors.
            start = history.start if self.store.now is None else self._first_kept()
            self._write(lambda intake: intake.fill(history.between(start, history.stop)))
            if history.known is not None:
                self.add_known(history.known, GIVEN)

    def ingest(self, posted: Post) -> dict[str, Any]:
        """Store a post, whole or not at all, and say what became of its readings."""
        with self._lock:
            if len(posted.slots):
                posted = in_the_repeated_hour(self._vetting.post(posted), self.store)
            post, before = self._unexpired(posted), self.store.now
            if len(post.slots):
                check_size(len(np.unique(post.slots)), len(self.store.sensors))
                may_close = before is not None and post.slots.max() > before
                self._write(lambda intake: intake.add(post), self.snapshot() if may_close else None)
            now = self.store.now
            return {
                "accepted": post.readings,
                "held": 0 if now is None else post.where(post.slots > now).readings,
                "expired": posted.readings - post.readings,
                "clock": None if now is None else self.clock.time(now).isoformat(),
            }

    def ingest_known(self, body: bytes, is_csv: bool) -> dict[str, Any]:
        """Store a posted table, whole or not at all, and say how it was read."""
        table, notes = read_post(body, is_csv, self._outline())
        if len(table.rows):
            self.add_known(table, POSTED)
        return {"accepted": len(table.rows), "inputs": table.names, "notes": notes}

    def read_known(self, tables: KnownData, source: str) -> list[str]:
        """Store the new version of a `source`'s files. Returns the reader's notes."""
        table, notes = read_quietly(tables, self._outline())
        self.add_known(table, source)
        return notes

    def add_known(self, table: Known, source: str) -> None:
        """Store a table that has been read. `Ledger` says which source corrects which."""
        for why in of_another_kind(self.tracker.effects, table).values():
            raise RoadcastError(f"The known input {why}; send those.")
        self._change_known(lambda: self.ledger.add(table.on_clock(self.clock), source))

    def forget_known(self, name: str) -> None:
        """Delete an input, whatever its source."""
        if name not in self.ledger.known_or_blank.names:
            raise NotFoundError(f"No known input is named {name[:200]!r}; see /known.")
        self._change_known(lambda: self.ledger.forget(name))

    def snapshot(self) -> Snapshot:
        """The forecast from the readings so far."""
        with self._lock:
            self.ready = self.ready or self._forecast(self.tracker, self._issued)
            return self.ready

    def frozen(self, slot: int) -> pd.DataFrame:
        """The forecast from a slot as it stood when the next one opened."""
        with self._lock:
            if slot == self.snapshot().slot:
                return self.snapshot().table
            table = self.store.frozen(slot) if slot in frozen.kept_issues(self.store) else None
        if table is None:
            raise NotFoundError("No forecast is kept from then; ask for one of the last day.")
        return table.drop(columns="persistence")

    def readings(self, slots: range, sensors: list[str] | None = None) -> Network:
        """What is stored for these slots, as it was posted."""
        with self._lock:
            known = self.store.sensors
            chosen = known if sensors is None else pd.Index(sensors, dtype=str).unique()
            check_size(max(slots.stop - slots.start, 0), max(len(chosen), 1))
            return self.store.network(slots, chosen)

    def alerts(self, ended_since: int | None = None) -> list[alerts.Alert]:
        """The open alerts, and any that have ended since a slot."""
        if ended_since is None:
            return self.snapshot().open_alerts
        with self._lock:
            snapshot, ended = self.snapshot(), self.store.alerts(ended_since)
        return snapshot.alerts + ended

    def accuracy(self, steps: int | None = None) -> dict[str, Any]:
        """Of the frozen forecasts' first `steps` steps, and of the last week's alerts."""
        snapshot = self.snapshot()
        ended = self.alerts(snapshot.slot - SCORED_ALERT_DAYS * self.clock.slots_per_day)
        ended = [alert for alert in ended if alert.ended is not None]
        floor = mape_floor(self.tracker.familiar.readings)
        scores = self._accuracy.to_dict(steps or snapshot.horizon, snapshot.sensors.index, floor)
        record = alerts.record(ended, snapshot.horizon, self.clock)
        return scores | {"level": self.settings.level, "alerts": record}

    def status(self) -> dict[str, Any]:
        """Whether the feed is alive, and what is serving. It never waits for a forecast."""
        fitted, arrived, heard = self.tracker.network, self.store.fact("arrived"), self._heard
        now = self.store.now or fitted.stop - 1
        age = None if arrived is None else round(time.time() - arrived, 1)
        # Posts with no reading in them move the clock on, and that too is silence.
        silence = max(age or 0, (now - (heard or now)) * self.clock.step)
        patience = self.settings.stale_seconds or STALE_STEPS * self.clock.step
        last = self.clock.time(heard or now)
        return {
            "status": "waiting" if age is None else "stale" if silence > patience else "ok",
            "data_time": self.clock.time(now).isoformat(),
            "last_reading": None if heard is None else last.isoformat(),
            "data_age_seconds": None if age is None else silence,
            "lag_seconds": round(time.time() - last.timestamp()) if last.tz else None,
            "revision": self.revision,
            "model": self.tracker.name,
            "model_digest": self.tracker.digest,
            **{f"{part}_problem": problem for part, problem in self.problems.items()},
            "horizon": self.tracker.horizon,
            "clock": asdict(self.clock),
            **asdict(fitted.measure),
        }

    def remembered(self, name: str) -> Any:
        """What `remember` last kept under this name, or None."""
        return self.store.fact(name)

    def remember(self, name: str, value: object) -> None:
        """Keep a chore's progress in the store, so that it outlasts a restart."""
        with self._lock:
            self.store.note(name, value)

    def tend_model(self) -> None:
        """The slow chores: a changed model file, and old readings."""
        if (stamp := file_stamp(self._model)) != self._model_stamp:
            self._model_stamp = stamp
            self._reload()
        self._settle()

    def tend_forecast(self) -> None:
        """Do now what the next post and its forecast would otherwise wait for."""
        self.alerts()
        for note in self.snapshot().known_notes:
            self.notices.say(note)
        self._freeze_early()
        self.tracker.prepare()

    def _freeze_early(self) -> None:
        """Once a slot. If no reading comes before the post that closes it, that post is spared."""
        with self._lock:
            snapshot, (slot, _) = self.ready, self._frozen_early or (None, None)
            if snapshot and snapshot.slot == self.store.now != slot:
                with self.store.transaction():
                    frozen.freeze(snapshot, self.store)
                self._frozen_early = snapshot.slot, self.revision

    def _settle(self) -> None:
        """Once a day, absorb the readings that are too old to keep."""
        with self._lock:
            now = self.store.now
            if now is None or self.clock.day(now) == self._settled_day:
                return
            # Slots with readings are counted, not time, so that no leap can push any out.
            oldest = self.store.counted_back(now, self._kept_slots)
            yesterday = self.store.counted_back(now, self.clock.slots_per_day)
        if oldest:
            needed = self.tracker.settle(oldest)
            with self._lock:
                if (self.store.now or now) < now:
                    return
                self.store.discard(needed, yesterday or oldest)
                self.ledger.discard(needed)
        self._settled_day = self.clock.day(now)

    @property
    def _kept_slots(self) -> int:
        return self.settings.keep_days * self.clock.slots_per_day

    def _first_kept(self) -> int:
        """The earliest slot for which a reading is still taken."""
        store, fitted_to = self.store, self.tracker.network.stop
        if store.now is None:
            return fitted_to - FURTHEST_DAYS * self.clock.slots_per_day
        oldest = store.counted_back(store.now, self._kept_slots)
        return oldest or min(store.first or fitted_to, fitted_to) - self._kept_slots

    def _unexpired(self, post: Post) -> Post:
        now = self.store.now
        if now is not None and (post.slots >= now).all():
            return post
        return post.where(post.slots >= self._first_kept())

    def _write(self, write: Callable[[Intake], None], closing: Snapshot | None = None) -> None:
        """Change the store in one transaction. `closing` is frozen if the clock moves past it."""
        store, intake = self.store, Intake(self.store)
        before, sensors = store.now, len(store.sensors)
        with store.transaction():
            write(intake)
            if (now := store.now) is None:
                return
            self._check_limits(now, intake, len(store.sensors) > sensors)
            if closing and now > closing.slot:
                if self._frozen_early != (closing.slot, self.revision):
                    frozen.freeze(closing, store)
                store.keep_alerts(closing.alerts)
            elif before is not None and now > before:  # then an early copy may be out of date
                store.discard_frozen([before])
            if before is not None and now < before:
                store.discard_frozen([slot for slot in store.frozen_terms() if slot >= now])
                store.take_back_alerts(now, quiet_steps(self.clock.step))
        changed = [slot for slot in intake.changed if slot <= now]
        if now != before:
            changed.append(min(now, before or now) + 1)
        if before is not None and now < before:
            self._stored.withdrawn.add(now)
            self.tracker.follow_the_clock()
        if changed or len(store.sensors) > sensors:
            self._readings_changed(min(changed, default=now))

    def _check_limits(self, now: int, intake: Intake, has_new_sensors: bool) -> None:
        store = self.store
        if has_new_sensors and len(self.tracker.new_sensors) > MOST_NEW_SENSORS:
            raise RoadcastError(
                f"Over {MOST_NEW_SENSORS:,} sensors would be new to the model, such as "
                f"{store.sensors[-1]!r}; check the ids, or fit again."
            )
        if max(intake.changed, default=now) > now:
            check_size(len(store.counts_since(now + 1)), len(store.sensors))

    def _readings_changed(self, slot: int) -> None:
        self._stored.restated.add(slot)
        for keeper in (self._issued, self.hindsight, self._accuracy):
            keeper.readings_changed(slot)
        self._heard = self.store.last_heard()
        self.ready, self.revision = None, self.revision + 1

    def _outline(self) -> Network:
        """The sensors, clock and period that a known table is matched to, with no readings."""
        with self._lock:
            model, sensors, now = self.tracker.network, self.tracker.sensors, self.store.now
        stop = max(model.stop, (now or 0) + 1)
        blank = np.broadcast_to(np.float32(np.nan), (stop - model.start, len(sensors)))
        return replace(model, readings=blank, sensors=pd.DataFrame(index=sensors), graph=None)

    def _change_known(self, change: Callable[[], None]) -> None:
        with self._lock:
            before, store = self.ledger.known_or_blank, self.store
            change()
            self.ready, self.revision, self._issued = None, self.revision + 1, Issued()
            if store.now is None or store.first is None:
                return
            margin = slots_felt_earlier(self.clock)
            first = max(store.first, store.now - 2 * self._kept_slots)
            slots = range(first - self.clock.slots_per_day, store.now + 1 + margin)
            after, delay = self.ledger.known_or_blank, self.tracker.lookback
            if (changed := first_difference(before, after, slots, delay)) is not None:
                self._stored.withdrawn.add(changed - margin)
                self._readings_changed(changed - margin)

    def _forecast(self, tracker: Tracker, issued: Issued) -> Snapshot:
        issue = tracker.latest()
        block, level, measure = issue.forecast(), self.settings.level, tracker.network.measure
        roads, speeds = tracker.roads(block.sensors, self._places), tracker.congestion_speed
        with self._lock:
            carried = self.store.alerts()
        earlier = issued.earlier(issue, block)
        return Snapshot(issue, block, earlier, level, measure, roads, speeds, carried)

    def _take_up(self, tracker: Tracker, snapshot: Snapshot | None = None) -> None:
        self.store.note("model", tracker.digest)
        tracker.follow_the_clock()
        self._issued = Issued()
        self.tracker, self.hindsight = tracker, Hindsight(tracker, self._lock)
        self._accuracy = Accuracy(self.store, self.hindsight, self._lock)
        self._vetting = Vetting(tracker, self.store)
        self.ready, self.revision, self._settled_day = snapshot, self.revision + 1, None

    def _reload(self) -> None:
        try:
            tracker = Tracker(Release.read(self._model), self._stored, self.settings.horizon)
            # The old model serves meanwhile. The feed has usually moved on by the second round.
            for _round in range(2):
                revision, snapshot = self.revision, self._forecast(tracker, Issued())
                if not np.isfinite(snapshot.block.forecast).all():
                    raise RoadcastError("Its forecasts are not numbers; fit again.")
                _ = snapshot.alerts  # which the post that closes its slot will need
                if revision == self.revision:
                    break
            with self._lock:
                self._take_up(tracker, snapshot if revision == self.revision else None)
        except Exception as problem:  # whatever is wrong with it, the old model must keep serving
            self.problems["model"] = str(problem)
            logger.warning("Kept the old model: %s", problem)
        else:
            self.problems["model"] = None
            logger.info("Took up the new %s model.", tracker.name)


class FileStamp(NamedTuple):
    """What changes whenever a file does."""

    inode: int
    size: int
    changed: int  # in nanoseconds


def file_stamp(path: Path) -> FileStamp | None:
    """A file's stamp, or None if it is gone."""
    try:
        status = path.stat()
    except OSError:
        return None
    return FileStamp(status.st_ino, status.st_size, status.st_mtime_ns)
