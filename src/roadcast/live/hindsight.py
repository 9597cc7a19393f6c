"""Past readings as the model screens them, beside what was usual then."""

import threading

import numpy as np
import pandas as pd

from roadcast.live.tracker import Tracker
from roadcast.network import Floats

SPARE_DAYS = 2  # kept beyond a horizon before the newest slot


class Hindsight:
    """Each slot is worked out once, and again after a reading up to it has changed.

    `lock` guards the store. It is let go while the model runs, so that posts do not wait.
    """

    def __init__(self, tracker: Tracker, lock: threading.RLock) -> None:
        self._tracker, self._lock = tracker, lock
        self._rows: dict[int, Floats] = {}  # slot: (trusted or usual, sensor)

    def readings_changed(self, slot: int) -> None:
        """Forget this slot and all later ones. The caller holds the lock."""
        span = self._tracker.horizon + SPARE_DAYS * self._tracker.network.clock.slots_per_day
        oldest = max(self._rows, default=0) - span
        # A new dictionary, so that work in progress on the old readings lands in the old one.
        self._rows = {each: row for each, row in self._rows.items() if oldest <= each < slot}

    def of(self, slots: range, sensors: pd.Index) -> tuple[Floats, Floats]:
        """The trusted readings and the usual values, each by (slot, sensor)."""
        with self._lock:
            rows, columns = self._rows, self._tracker.sensors.get_indexer(sensors)
            missing = [slot for slot in slots if slot not in rows]
        blocks = self._tracker.replayed(range(missing[0], missing[-1] + 1)) if missing else ()
        found = {
            slot: row
            for block in blocks
            for issue, truth, usual in zip(block.issues, block.truth, block.usual, strict=True)
            for slot, row in enumerate(np.stack([truth, usual], axis=1), int(issue) + 1)
            if slot <= missing[-1]
        }
        with self._lock:
            rows.update(found)
        values = np.full((2, len(slots), len(sensors)), np.nan, np.float32)
        for place, slot in enumerate(slots):
            row = rows[slot]  # shorter, if it was worked out before a sensor first reported
            known = (columns >= 0) & (columns < row.shape[1])
            values[:, place, known] = row[:, columns[known]]
        return values[0], values[1]
