"""All that the service must not lose, in one SQLite file."""

import io
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from filelock import FileLock, Timeout

from roadcast.errors import RoadcastError
from roadcast.health import trusted
from roadcast.live.alerts import Alert
from roadcast.live.feed_clock import FeedClock
from roadcast.live.schema import FORMAT, MIGRATIONS
from roadcast.network import Floats, Measure, Network
from roadcast.network.clock import Integers

Layer = Literal["readings", "seconds", "origins"]
"""The tables that hold a number for each slot and sensor."""


class Store:
    """Readings on the clock and in the unit of `like`. For one thread at a time."""

    _last_asked: tuple[pd.Index, Integers]  # the sensors last given to `network`, with positions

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
        except (sqlite3.DatabaseError, json.JSONDecodeError, UnicodeDecodeError) as error:
            raise RoadcastError(
                f"{path} cannot be opened ({error}); restore it, or give another --state."
            ) from None

    def close(self) -> None:
        self._opened.close()

    def check_suits(self, like: Network) -> None:
        """Refuse a model whose slots or values would mean something else."""
        for name, theirs in _meaning(like).items():
            if (ours := self._facts["meaning"][name]) != theirs:
                raise RoadcastError(
                    f"The model's {name} is {theirs} but that of the readings in {self.folder} is "
                    f"{ours}; fit it alike, or give another --state."
                )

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

    # Facts, which schema.py lists

    def fact(self, name: str) -> Any:
        """A small value that was noted under this name, or None."""
        return self._facts.get(name)

    def note(self, name: str, value: object) -> None:
        """Keep a value that JSON can hold."""
        if value != self.fact(name):
            self._db.execute("REPLACE INTO facts VALUES (?, ?)", [name, json.dumps(value)])
            self._facts[name] = value

    @property
    def now(self) -> int | None:
        """The slot of the feed's clock. None until there is a reading."""
        saved = self.fact("clock")
        return None if saved is None else int(saved["now"])

    @property
    def feed_clock(self) -> FeedClock | None:
        saved = self.fact("clock")
        return None if saved is None else FeedClock.from_dict(saved)

    # Readings

    def positions(self, sensors: list[str]) -> Integers:
        """Where these sensors stand in every row. New ones are added."""
        if new := [sensor for sensor in sensors if sensor not in self._positions]:
            numbered = list(enumerate(new, len(self.sensors)))
            self._db.executemany("INSERT INTO sensors VALUES (?, ?)", numbered)
            self._recall()
        return np.array([self._positions[each] for each in sensors], np.int64)

    def row(self, layer: Layer, slot: int) -> Floats:
        """A slot's number for each position, NaN where there is none."""
        found = self._db.execute(f"SELECT floats FROM {layer} WHERE slot = ?", [slot]).fetchone()
        return self._padded(found[0] if found else b"")[:-1]

    def readings_of(self, sensors: list[str], slot: int) -> Floats:
        """One slot's. A sensor that was never posted has none."""
        positions = [self._positions.get(sensor, -1) for sensor in sensors]
        return np.append(self.row("readings", slot), np.float32(np.nan))[positions]

    def put(self, layer: Layer, slot: int, row: Floats) -> None:
        """Replace a slot's row."""
        entry = slot, int(np.count_nonzero(~np.isnan(row))), row.astype("<f4").tobytes()
        self._db.execute(f"REPLACE INTO {layer} VALUES (?, ?, ?)", entry)

    def network(self, slots: range, sensors: pd.Index) -> Network:
        """These sensors' readings in these slots. One that was never posted has none."""
        if sensors is not self._last_asked[0]:
            self._last_asked = sensors, self.sensors.get_indexer(sensors)
        columns = self._last_asked[1]
        readings = np.full((len(slots), len(sensors)), np.nan, np.float32)
        query = "SELECT slot, floats FROM readings WHERE slot >= ? AND slot < ?"
        for slot, floats in self._db.execute(query, [slots.start, slots.stop]):
            self._padded(floats).take(columns, out=readings[slot - slots.start], mode="wrap")
        clock = replace(self.clock, holidays=None)  # the region is that of whichever model serves
        return Network(readings, slots.start, clock, pd.DataFrame(index=sensors), self.measure)

    @property
    def first(self) -> int | None:
        """The earliest slot that is stored."""
        first: int | None = self._db.execute("SELECT min(slot) FROM readings").fetchone()[0]
        return first

    def counts_since(self, slot: int) -> dict[int, int]:
        """How many readings each slot from `slot` on holds, in order. Empty ones are left out."""
        query = "SELECT slot, present FROM readings WHERE slot >= ? AND present ORDER BY slot"
        return dict(self._db.execute(query, [slot]))

    def counted_back(self, slot: int, count: int) -> int | None:
        """The slot `count` slots with readings before `slot`, if there are that many."""
        query = "SELECT slot FROM readings WHERE slot < ? AND present ORDER BY slot DESC"
        found = self._db.execute(f"{query} LIMIT 1 OFFSET ?", [slot, count - 1]).fetchone()
        return None if found is None else int(found[0])

    def last_heard(self) -> int | None:
        """The newest slot up to the clock that has a real reading."""
        query = "SELECT slot, floats FROM readings WHERE slot <= ? AND present ORDER BY slot DESC"
        with closing(self._db.execute(query, [self.now])) as rows:
            real = (slot for slot, row in rows if has_real_reading(self._padded(row), self.measure))
            return next(real, None)

    def discard(self, before: int, notes_before: int) -> None:
        """Delete older readings and alerts, and the older notes on how readings arrived."""
        self._db.execute("DELETE FROM readings WHERE slot < ?", [before])
        self._db.execute("DELETE FROM alerts WHERE ended < ?", [before])
        for layer in ("seconds", "origins"):
            self._db.execute(f"DELETE FROM {layer} WHERE slot < ?", [notes_before])

    # Known inputs

    def known_tables(self) -> list[tuple[str, pd.DataFrame]]:
        """Each source's rows, in the order in which they were put."""
        found = self._db.execute("SELECT source, arrow FROM known ORDER BY rowid")
        return [(source, _unpacked(arrow, "a known table")) for source, arrow in found]

    def put_known(self, source: str, rows: pd.DataFrame) -> None:
        """Replace a source's rows."""
        self._db.execute("DELETE FROM known WHERE source = ?", [source])
        if len(rows):
            entry = source, _packed(rows.reset_index(drop=True))
            self._db.execute("INSERT INTO known VALUES (?, ?)", entry)

    # Frozen forecasts

    def freeze(self, slot: int, table: pd.DataFrame, kept_until: int) -> None:
        """Keep a forecast's table until the clock passes `kept_until`."""
        entry = slot, _packed(table), kept_until
        self._db.execute("REPLACE INTO forecasts VALUES (?, ?, ?)", entry)

    def frozen_terms(self) -> dict[int, int]:
        """The slot until which each frozen forecast is kept, in order of issue."""
        # The index spares reading past each table to reach the column after it.
        query = "SELECT slot, kept_until FROM forecasts INDEXED BY forecasts_by_term"
        return dict(sorted(self._db.execute(query)))

    def frozen(self, slot: int) -> pd.DataFrame | None:
        """The table that was frozen for a slot, if there is one."""
        found = self._db.execute("SELECT arrow FROM forecasts WHERE slot = ?", [slot]).fetchone()
        return None if found is None else _unpacked(found[0], "a frozen forecast")

    def discard_frozen(self, slots: Iterable[int]) -> None:
        """Delete the forecasts that were issued from these slots."""
        self._db.executemany("DELETE FROM forecasts WHERE slot = ?", [[slot] for slot in slots])

    # Alerts

    def alerts(self, ended_since: int | None = None) -> list[Alert]:
        """Those that were open when the last slot closed, or else those that have ended."""
        condition = "ended IS ?" if ended_since is None else "ended >= ?"
        found = self._db.execute(f"SELECT * FROM alerts WHERE {condition}", [ended_since])
        return list(map(Alert._make, found))

    def keep_alerts(self, alerts: Iterable[Alert]) -> None:
        """Add these alerts, or bring them up to date."""
        places = ", ".join("?" * len(Alert._fields))
        self._db.executemany(f"REPLACE INTO alerts VALUES ({places})", alerts)

    def take_back_alerts(self, slot: int, quiet: int) -> None:
        """Undo what was concluded from `slot` on. An alert ends after `quiet` slots."""
        for statement in (
            "DELETE FROM alerts WHERE raised >= :slot",
            "UPDATE alerts SET ended = NULL WHERE latest + :quiet >= :slot - 1",
            "UPDATE alerts SET started = NULL, seen = NULL WHERE started >= :slot",
            "UPDATE alerts SET latest = :slot - 1, seen = min(seen, :slot - 1)"
            " WHERE latest >= :slot",
        ):
            self._db.execute(statement, {"slot": slot, "quiet": quiet})

    def _open(self, path: Path, like: Network) -> None:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise RoadcastError(
                f"{path} has format {version}, newer than this roadcast's {FORMAT}; "
                "upgrade roadcast."
            )
        if self._db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("it is damaged")
        self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            self._db.executescript(f"BEGIN; {script} PRAGMA user_version = {number}; COMMIT;")
        self._recall()
        if not self.known_tables() and self.now is None:  # an empty store suits any model
            self.note("meaning", _meaning(like))
        elif self.fact("meaning") is None:
            raise sqlite3.DatabaseError("it does not say what its readings are")
        self.check_suits(like)

    def _recall(self) -> None:
        facts = self._db.execute("SELECT name, json FROM facts")
        self._facts: dict[str, Any] = {name: json.loads(text) for name, text in facts}
        self._positions = dict(self._db.execute("SELECT id, position FROM sensors ORDER BY 2"))
        self.sensors = pd.Index(list(self._positions), dtype=str, name="sensor")
        self._last_asked = self.sensors, np.arange(len(self.sensors))

    def _padded(self, floats: bytes) -> Floats:
        """A value for every position, and then a NaN for position -1, an unknown sensor's."""
        row = np.full(len(self.sensors) + 1, np.nan, "<f4")
        row[: len(floats) // row.itemsize] = np.frombuffer(floats, row.dtype)
        return row


def has_real_reading(values: Floats, measure: Measure) -> bool:
    """Whether any value is a measurement. Zero is a real count, but never a real speed."""
    no_faults = np.zeros(values.shape, np.uint8)
    return bool(np.isfinite(trusted(values, no_faults, "impossible", measure)).any())


def _packed(table: pd.DataFrame) -> memoryview:
    packed = io.BytesIO()
    table.to_feather(packed, compression="lz4")
    return packed.getbuffer()


def _unpacked(arrow: bytes, what: str) -> pd.DataFrame:
    try:
        return pd.read_feather(io.BytesIO(arrow))
    except (pa.ArrowException, OSError):
        raise sqlite3.DatabaseError(f"{what} is damaged") from None


def _meaning(network: Network) -> dict[str, object]:
    """What gives a stored slot and value their meaning."""
    clock, unit = network.clock, network.measure.unit
    return {"step": clock.step, "phase": clock.phase, "time zone": clock.timezone, "unit": unit}
