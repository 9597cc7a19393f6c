"""All that the service must not lose, in one SQLite file."""

import io
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout

from roadcast.errors import RoadcastError
from roadcast.live.alerts import Alert
from roadcast.live.batch import Batch
from roadcast.network import Floats, Network

FORMAT = 1

# A slot is one row, so that a step of 10,000 sensors is one write and a day is 288 reads.
_SCHEMA = f"""
BEGIN;
CREATE TABLE facts (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE sensors (position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE);
CREATE TABLE readings (
    slot INTEGER PRIMARY KEY,
    present INTEGER NOT NULL,
    floats BLOB NOT NULL  -- little-endian float32 by position; NaN, or cut short, where missing
);
CREATE TABLE forecasts (slot INTEGER PRIMARY KEY, arrow BLOB NOT NULL);
CREATE TABLE alerts (
    sensor TEXT, kind TEXT, raised INTEGER, expected INTEGER, probability REAL,
    started INTEGER, latest INTEGER, ended INTEGER,
    PRIMARY KEY (sensor, kind, raised)
);
CREATE INDEX alerts_by_end ON alerts (ended);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Store:
    """Readings on the clock and in the unit of `like`. For one thread at a time."""

    def __init__(self, folder: Path, like: Network) -> None:
        self.folder, self.clock, self.measure = folder, like.clock, like.measure
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / "store.sqlite"
        try:
            with ExitStack() as opening:
                opening.enter_context(FileLock(folder / "lock", timeout=0, thread_local=False))
                self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
                opening.callback(self._db.close)
                self._open(path, like)
                self._opened = opening.pop_all()
        except Timeout:
            raise RoadcastError(
                f"Another server is using {folder}; stop it, or give another --state."
            ) from None
        except sqlite3.DatabaseError as error:
            raise RoadcastError(
                f"{path} cannot be opened ({error}); restore it, or give another --state."
            ) from None

    def close(self) -> None:
        self._opened.close()

    def check_suits(self, like: Network) -> None:
        for name, theirs in _meaning(like).items():
            if (ours := self._facts["meaning"][name]) != theirs:
                raise RoadcastError(
                    f"The model's {name} is {theirs} but that of the readings in {self.folder} is "
                    f"{ours}; fit it alike, or give another --state."
                )

    @property
    def now(self) -> int | None:
        """The data's clock: the newest slot that is believed. None until there is one."""
        return self._facts.get("now")

    @property
    def arrived(self) -> float | None:
        """The Unix time at which the feed last brought something new for that slot."""
        return self._facts.get("arrived")

    @property
    def first(self) -> int:
        return int(self._db.execute("SELECT min(slot) FROM readings").fetchone()[0])

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """On disk once the block ends, or else as if it never began."""
        self._db.execute("BEGIN IMMEDIATE")
        try:
            yield
            self._db.commit()
        except BaseException:
            self._db.rollback()
            self._recall()
            raise

    def set_clock(self, now: int, arrived: float | None) -> None:
        """Move the clock, and discard the forecasts that it leaves over a day behind."""
        self._db.execute("DELETE FROM forecasts WHERE slot < ?", [now - self.clock.slots_per_day])
        self._note("now", now)
        self._note("arrived", arrived)

    def write(self, batch: Batch, correct: bool = True) -> list[int]:
        """Add the readings, over earlier ones if `correct`. Returns the slots that changed."""
        if new := [sensor for sensor in batch.sensors if sensor not in self._positions]:
            numbered = list(enumerate(new, len(self.sensors)))
            self._db.executemany("INSERT INTO sensors VALUES (?, ?)", numbered)
            self._recall()
        columns, changed = np.array([self._positions[each] for each in batch.sensors]), []
        for slot, values in zip(batch.slots.tolist(), batch.values, strict=True):
            found = dict(self._rows(range(slot, slot + 1)))
            row = found[slot] if found else self._padded(b"")
            differs = values != row[columns] if correct else np.isnan(row[columns])
            differs &= ~np.isnan(values)
            if differs.any() or not found:
                row[columns[differs]] = values[differs]
                entry = slot, int((~np.isnan(row)).sum()), row[:-1].tobytes()
                self._db.execute("REPLACE INTO readings VALUES (?, ?, ?)", entry)
                changed.append(slot)
        return changed

    def network(self, slots: range, sensors: pd.Index) -> Network:
        """These sensors' readings in these slots. One that was never posted has none."""
        columns = self.sensors.get_indexer(sensors)
        readings = np.full((len(slots), len(sensors)), np.nan, np.float32)
        for slot, row in self._rows(slots):
            row.take(columns, out=readings[slot - slots.start], mode="wrap")
        return Network(readings, slots.start, self.clock, pd.DataFrame(index=sensors), self.measure)

    def counts_after(self, slot: int) -> dict[int, int]:
        """How many readings each later slot holds, in order."""
        query = "SELECT slot, present FROM readings WHERE slot > ? ORDER BY slot"
        return dict(self._db.execute(query, [slot]))

    def freeze(self, slot: int, table: pd.DataFrame, alerts: Iterable[Alert]) -> None:
        packed = io.BytesIO()
        table.to_feather(packed, compression="lz4")
        self._db.execute("INSERT INTO forecasts VALUES (?, ?)", [slot, packed.getbuffer()])
        self._db.executemany("REPLACE INTO alerts VALUES (?, ?, ?, ?, ?, ?, ?, ?)", alerts)

    def frozen_slots(self) -> list[int]:
        return [slot for (slot,) in self._db.execute("SELECT slot FROM forecasts ORDER BY slot")]

    def frozen(self, slot: int) -> pd.DataFrame | None:
        found = self._db.execute("SELECT arrow FROM forecasts WHERE slot = ?", [slot]).fetchone()
        return None if found is None else pd.read_feather(io.BytesIO(found[0]))

    def alerts(self, ended_since: int | None = None) -> list[Alert]:
        """Those that were open when the last slot closed, or else those that have ended."""
        condition = "ended IS ?" if ended_since is None else "ended >= ?"
        found = self._db.execute(f"SELECT * FROM alerts WHERE {condition}", [ended_since])
        return list(map(Alert._make, found))

    def discard(self, before: int) -> None:
        self._db.execute("DELETE FROM readings WHERE slot < ?", [before])
        self._db.execute("DELETE FROM alerts WHERE ended < ?", [before])

    def _open(self, path: Path, like: Network) -> None:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise RoadcastError(
                f"{path} has format {version}, newer than this roadcast's {FORMAT}; "
                "upgrade roadcast."
            )
        self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
        if version == 0:
            self._db.executescript(_SCHEMA)
        self._recall()
        if self.now is None:  # an empty store suits any model
            self._note("meaning", _meaning(like))
        self.check_suits(like)

    def _recall(self) -> None:
        facts = self._db.execute("SELECT name, json FROM facts")
        self._facts: dict[str, Any] = {name: json.loads(text) for name, text in facts}
        self._positions = dict(self._db.execute("SELECT id, position FROM sensors ORDER BY 2"))
        self.sensors = pd.Index(list(self._positions), dtype=str, name="sensor")

    def _note(self, name: str, value: object) -> None:
        self._db.execute("REPLACE INTO facts VALUES (?, ?)", [name, json.dumps(value)])
        self._facts[name] = value

    def _rows(self, slots: range) -> Iterator[tuple[int, Floats]]:
        query = "SELECT slot, floats FROM readings WHERE slot >= ? AND slot < ?"
        for slot, floats in self._db.execute(query, [slots.start, slots.stop]):
            yield slot, self._padded(floats)

    def _padded(self, floats: bytes) -> Floats:
        """A value for every position, and then a NaN for position -1, an unknown sensor's."""
        row = np.full(len(self.sensors) + 1, np.nan, "<f4")
        row[: len(floats) // row.itemsize] = np.frombuffer(floats, row.dtype)
        return row


def _meaning(network: Network) -> dict[str, object]:
    """What gives a stored slot and value their meaning."""
    clock, unit = network.clock, network.measure.unit
    return {"step": clock.step, "phase": clock.phase, "time zone": clock.timezone, "unit": unit}
