"""Frozen forecasts, scored beside the baselines against the truth known so far."""

import threading
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from roadcast.live.frozen import kept_issues
from roadcast.live.hindsight import Hindsight
from roadcast.live.store import Store
from roadcast.network import Floats
from roadcast.scoring.metrics import Errors, Sums

COLUMNS = {"model": "forecast", "persistence": "persistence", "climatology": "usual"}


class Score(NamedTuple):
    """Of one frozen forecast."""

    errors: Sums  # (forecaster, step, sum)
    covered: int  # the cells inside the interval
    last_slot: int  # that it forecasts


class Accuracy:
    """Each forecast is scored when first asked for, and again if its truth has changed.

    `lock` guards the store. It is let go while scoring, so that posts do not wait.
    """

    def __init__(self, store: Store, hindsight: Hindsight, lock: threading.RLock) -> None:
        self._store, self._hindsight, self._lock = store, hindsight, lock
        self._steps, self._mape_floor = 0, 0.0  # what the scores were worked out for
        self._scores: dict[int, Score] = {}

    def readings_changed(self, slot: int) -> None:
        """Forget the scores that rest on this slot or a later one. The caller holds the lock."""
        self._scores = {
            issue: each for issue, each in self._scores.items() if each.last_slot < slot
        }

    def to_dict(self, steps: int, sensors: pd.Index, mape_floor: float) -> dict[str, Any]:
        """The scores over the first `steps` steps, for those of `sensors` that were forecast."""
        with self._lock:
            issues, now = kept_issues(self._store), self._store.now or 0
            kept = self._scores if (steps, mape_floor) == (self._steps, self._mape_floor) else {}
            scores = {issue: kept[issue] for issue in issues if issue in kept}
            self._scores, self._steps, self._mape_floor = scores, steps, mape_floor
        if pending := [issue for issue in issues if issue not in scores]:
            slots = range(pending[0] + 1, min(pending[-1] + steps, now) + 1)
            truth, _ = self._hindsight.of(slots, sensors)
            for issue in pending:
                with self._lock:
                    table = self._store.frozen(issue)
                if table is not None:
                    score = self._score(table, issue, steps, truth[issue - pending[0] :], sensors)
                    with self._lock:
                        scores[issue] = score
        with self._lock:
            finished = list(scores.values())
        return self._summary(finished, steps)

    def _score(
        self, table: pd.DataFrame, issue: int, steps: int, truth: Floats, sensors: pd.Index
    ) -> Score:
        # A copy frozen by an earlier model may have other sensors or another horizon.
        own_steps = int(table["step"].max())
        columns = sensors.get_indexer(pd.Index(table["sensor"][::own_steps]))
        steps = min(steps, own_steps)
        actual = np.where(columns >= 0, truth[:steps, columns], np.float32("nan"))
        values = table[["lower", "upper", *COLUMNS.values()]].to_numpy()
        lower, upper, *forecasts = values.reshape(len(columns), own_steps, -1).T[:, : len(actual)]
        actuals = np.tile(actual, (len(COLUMNS), 1, 1))
        errors = Errors.of(np.stack(forecasts), actuals, self._mape_floor)
        return Score(errors.sums, int(((lower <= actual) & (actual <= upper)).sum()), issue + steps)

    def _summary(self, scores: list[Score], steps: int) -> dict[str, Any]:
        nothing = np.full((len(COLUMNS), steps, 1), np.nan, np.float32)
        sums = Errors.of(nothing, nothing, self._mape_floor).sums
        for score in scores:
            sums[:, : score.errors.shape[1]] += score.errors
        errors = {name: Errors(each[None]) for name, each in zip(COLUMNS, sums, strict=True)}
        model, covered = errors.pop("model"), sum(score.covered for score in scores)
        return {
            "forecasts": len(scores),
            **model.to_dict(),
            "coverage": covered / model.cells if model.cells else None,
            "baselines": {name: each.to_dict() for name, each in errors.items()},
        }
