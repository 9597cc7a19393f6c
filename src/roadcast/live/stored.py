"""The stored readings and known inputs as any thread may read them, and what has changed since."""

import threading
from bisect import bisect_right
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from roadcast.live.ledger import Ledger
from roadcast.live.store import Store
from roadcast.network import Network
from roadcast.network.known import LAST_SLOT

CELLS_READ_AT_ONCE = 500_000  # between which a post may have its turn
MOST_CHANGES_KEPT = 10_000


class Changes:
    """Work notes the `count` before it reads, and can ask at any later time what it has missed."""

    def __init__(self) -> None:
        self.count = 0
        self._kept: list[tuple[int, int]] = []  # (count, slot), both rising

    def add(self, slot: int) -> None:
        self.count += 1
        while self._kept and self._kept[-1][1] >= slot:
            self._kept.pop()
        self._kept.append((self.count, slot))
        if len(self._kept) > MOST_CHANGES_KEPT:  # the two oldest are joined, to the safe side
            self._kept[:2] = [(self._kept[1][0], self._kept[0][1])]

    def since(self, count: int) -> int:
        """The earliest slot that has changed; `LAST_SLOT` if none has."""
        place = bisect_right(self._kept, (count, LAST_SLOT))
        return self._kept[place][1] if place < len(self._kept) else LAST_SLOT


@dataclass(frozen=True)
class Stored:
    """`lock` guards all the rest."""

    store: Store
    ledger: Ledger
    lock: threading.RLock
    restated: Changes = field(default_factory=Changes)  # readings, which reading again puts right
    withdrawn: Changes = field(default_factory=Changes)  # known inputs, or the clock's advance

    def network(self, slots: range, sensors: pd.Index) -> Network:
        """With the known inputs. Posts may land in between, unless the caller holds the lock."""
        size, pieces = max(CELLS_READ_AT_ONCE // len(sensors), 1), []
        for first in slots[::size]:
            with self.lock:
                pieces.append(self.store.network(range(first, slots.stop)[:size], sensors))
        readings = np.vstack([piece.readings for piece in pieces])
        return replace(pieces[0], readings=readings, known=self.ledger.known)
