"""Merging posted readings into the store, and moving the feed's clock after them."""

import time
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from roadcast.errors import RoadcastError
from roadcast.live.feed_clock import FeedClock, News
from roadcast.live.pace import hour_of, wall_slot
from roadcast.live.posts import Post
from roadcast.live.store import Store, has_real_reading
from roadcast.network import Floats, Network, describe_span
from roadcast.network.clock import Integers
from roadcast.sources import in_second_hour
from roadcast.sources.grid.slots import JITTER

EXACT_IN_FLOAT32 = 2**24


@dataclass
class Intake:
    """The work of one post or one history, to be done inside a transaction."""

    store: Store
    changed: dict[int, int] = field(default_factory=dict)  # slot: the readings that it held before
    _real: list[int] = field(default_factory=list)  # the changed slots that gained a real reading
    _overruled: bool = False

    def add(self, post: Post) -> None:
        """Store a post's readings, over any that are there, and follow it with the clock."""
        if self.store.now is None and not post.readings:
            return
        positions = self.store.positions(post.sensors)
        origin = ((self.store.fact("posts") or 0) + 1) % EXACT_IN_FLOAT32
        self.store.note("posts", origin)
        for slot, rows in post.by_slot().items():
            self._merge(slot, rows, positions[rows.columns], origin)
        before = self.store.feed_clock
        if self.changed:
            news = self._news()
            clock = FeedClock.started(news) if before is None else before.after(news)
        elif before is not None and np.isnan(post.values).all():
            slots = np.unique(post.slots).tolist()
            clock = before.after_silence(slots, len(post.sensors), self._news())
        else:
            return
        self.store.note("clock", clock.to_dict())
        if any(0 <= clock.now - slot < hour_of(self.store.clock) for slot in self._real):
            self.store.note("arrived", time.time())

    def fill(self, history: Network) -> None:
        """Store the readings that the store lacks. A file never takes the clock back."""
        if np.isnan(history.readings).all():
            return
        positions = self.store.positions(history.ids)
        for slot, values in zip(history.slots, history.readings, strict=True):
            row = self.store.row("readings", slot)
            lacking = np.isnan(row[positions]) & ~np.isnan(values)
            self._put(slot, row, positions[lacking], values[lacking])
        if self.changed:
            before, news = self.store.feed_clock, self._news()
            clock = FeedClock.started(news) if before is None else before.after(news)
            if before is None or clock.now > before.now:
                self.store.note("clock", replace(clock, from_history=True).to_dict())
                self.store.note("arrived", None)

    def _merge(self, slot: int, rows: Post, positions: Integers, origin: int) -> None:
        store = self.store
        row, seconds = store.row("readings", slot), store.row("seconds", slot)
        origins = store.row("origins", slot)
        clock = store.fact("clock")
        if clock and slot > clock["reached"] and not np.isnan(row).all():
            misdated = _misdated(row, origins, positions, rows.values)
            if misdated.any():
                row[misdated] = seconds[misdated] = np.nan
                self._overruled = True
        # The first stamp of each reading stays, so that small steps cannot add up unnoticed.
        unstamped = np.isnan(seconds[positions])
        seconds[positions[unstamped][::-1]] = rows.seconds[unstamped][::-1]
        self._refuse_finer_step(rows, seconds[positions], row[positions])
        origins[positions] = origin
        store.put("seconds", slot, seconds)
        store.put("origins", slot, origins)
        self._put(slot, row, positions, rows.values)

    def _refuse_finer_step(self, rows: Post, first_seconds: Floats, stored: Floats) -> None:
        """Readings from different moments of a slot are its parts, and none is the whole."""
        step = self.store.clock.step
        apart = np.abs(rows.seconds - first_seconds)
        apart = np.minimum(apart, step - apart)
        is_part = (apart >= min(2 * JITTER * step, 60)) & (rows.values != stored)
        if is_part.any():
            row = is_part.argmax()
            raise RoadcastError(
                f"Row {rows.numbers[row]} is a second reading of "
                f"{rows.sensors[rows.columns[row]]!r} in one slot, at another time; aggregate to "
                f"{describe_span(step)} first, or give a correction the time of the first."
            )

    def _put(self, slot: int, row: Floats, positions: Integers, values: Floats) -> None:
        before = int(np.count_nonzero(~np.isnan(row)))
        merged = row.copy()
        merged[positions] = values  # the last of any repeats wins
        new = merged[(merged != row) & ~np.isnan(merged)]
        if len(new):
            self.store.put("readings", slot, merged)
            self.changed[slot] = before
            if has_real_reading(new, self.store.measure):
                self._real.append(slot)

    def _news(self) -> News:
        store, now = self.store, self.store.now
        earliest = min([*self.changed, *([] if now is None else [now])])
        since = store.counted_back(earliest, store.clock.slots_per_day) or store.first or earliest
        wall = wall_slot(store.clock, time.time())
        return News(store.clock, wall, self.changed, store.counts_since(since), self._overruled)


def in_the_repeated_hour(post: Post, store: Store) -> Post:
    """The post, with each local time that happens twice placed in the right pass of that hour.

    As in a file, a sensor's second reading at such a time is the later one, unless it merely
    repeats the first. What is stored counts as the file's earlier rows.
    """
    slots, now = post.slots.copy(), store.now
    for slot in np.unique(post.slots[post.slots != post.later]).tolist():
        rows = np.flatnonzero((post.slots == slot) & (post.later != slot))
        later, columns, values = int(post.later[rows[0]]), post.columns[rows], post.values[rows]
        stored, stored_later = (store.readings_of(post.sensors, each) for each in (slot, later))
        cells, readings = np.append(np.arange(len(stored)), columns), np.append(stored, values)
        given, is_second = ~np.isnan(readings), np.zeros(len(cells), bool)
        is_second[given] = in_second_hour(cells[given], readings[given])
        is_later = is_second[len(stored) :]
        if len(np.unique(columns)) == len(columns):  # the post holds only one of the passes
            is_due = now is not None and max(slot + 1, later - 1) <= now <= later
            is_awaited = is_due and np.isnan(stored_later[columns]).all()
            is_later[:] = is_later.any() or is_awaited
        slots[rows[is_later]] = later
    return replace(post, slots=slots)


def _misdated(row: Floats, origins: Floats, positions: Integers, values: Floats) -> np.ndarray:
    """By position: the readings of each earlier post that these values mostly contradict."""
    contradicted = np.zeros(len(row), bool)
    contradicted[positions] = values != row[positions]
    shares = pd.Series(contradicted).groupby(np.where(np.isnan(row), np.nan, origins)).mean()
    return np.isin(origins, shares.index[shares > 0.5])
