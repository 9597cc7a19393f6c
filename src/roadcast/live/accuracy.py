"""Frozen forecasts, scored beside the baselines against the truth known so far."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from roadcast.live.store import Store
from roadcast.live.tracker import Tracker
from roadcast.scoring.metrics import Errors, Sums

COLUMNS = {"model": "forecast", "persistence": "persistence", "climatology": "usual"}


class Accuracy:
    """Each forecast is scored when first asked for, and again if its truth has changed."""

    def __init__(self, store: Store, tracker: Tracker) -> None:
        self._store, self._tracker = store, tracker
        self._scores: dict[int, tuple[Sums, int]] = {}  # errors, and the cells covered

    def readings_changed(self, slot: int) -> None:
        stale = slot - self._tracker.horizon
        self._scores = {issue: score for issue, score in self._scores.items() if issue < stale}

    def to_dict(self) -> dict[str, Any]:
        issues, horizon = self._store.frozen_slots(), self._tracker.horizon
        self._scores = {issue: self._scores[issue] for issue in issues if issue in self._scores}
        if pending := [issue for issue in issues if issue not in self._scores]:
            self._score(pending)
        nothing = Errors.of(*np.full((2, len(COLUMNS), horizon, 1), np.nan, np.float32)).sums
        sums = sum((errors for errors, _ in self._scores.values()), nothing)
        errors = {name: Errors(each[None]) for name, each in zip(COLUMNS, sums, strict=True)}
        model, covered = errors.pop("model"), sum(cells for _, cells in self._scores.values())
        return {
            "forecasts": len(issues),
            **model.to_dict(),
            "coverage": covered / model.cells if model.cells else None,
            "baselines": {name: each.to_dict() for name, each in errors.items()},
        }

    def _score(self, issues: Sequence[int]) -> None:
        horizon, now = self._tracker.horizon, self._store.now
        assert now is not None  # nothing is frozen before the clock starts
        # Forecasts a horizon apart hold every slot's truth once, as the model screens it.
        blocks = list(self._tracker.replayed(range(issues[0], now, horizon), now))
        truth = np.vstack([window for block in blocks for window in block.truth])
        truth = np.pad(truth, ((0, horizon), (0, 1)), constant_values=np.nan)
        for issue in issues:
            table = self._store.frozen(issue)
            assert table is not None
            # A copy frozen by an earlier model may have other sensors or another horizon.
            steps = int(table["step"].max())
            columns = blocks[0].sensors.get_indexer(pd.Index(table["sensor"][::steps]))
            actual = truth[issue - issues[0] :][:horizon, columns]
            values = table[["lower", "upper", *COLUMNS.values()]].to_numpy()
            values = values.reshape(len(columns), steps, -1).T[:, :horizon]
            actual[steps:] = np.nan
            values = np.pad(values, ((0, 0), (0, horizon - values.shape[1]), (0, 0)))
            covered = int(((values[0] <= actual) & (actual <= values[1])).sum())
            errors = Errors.of(values[2:], np.tile(actual, (len(COLUMNS), 1, 1)))
            self._scores[issue] = errors.sums, covered
