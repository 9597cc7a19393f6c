"""Point errors, held as sums and counts so that batching cannot change a score."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from roadcast.compiled import compiled
from roadcast.network import Floats

Sums = NDArray[np.float64]

MAPE_FLOOR = 1.0
"""Truth below this, in the data's unit, is left out of MAPE, where it would swamp the rest."""

_CELLS, _ABSOLUTE, _SQUARED, _TRUTH, _RELATIVE, _ABOVE_FLOOR = range(6)


@dataclass(frozen=True)
class Errors:
    """Error sums over some cells. Any leading axes (window, step, sensor) are pooled to score."""

    sums: Sums  # (..., 6)

    @classmethod
    def of(cls, forecast: Floats, truth: Floats, floor: float = MAPE_FLOOR) -> Self:
        """Sums for each (window, step) of (window, step, sensor) arrays; NaN truth is skipped."""
        return cls(_sum_last_axis(np.broadcast_to(forecast, truth.shape), truth, floor))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Successive runs of windows as one."""
        return cls(np.concatenate([part.sums for part in parts]))

    def over_windows(self) -> Self:
        """All the windows summed into one."""
        return type(self)(self.sums.sum(axis=0, keepdims=True))

    def at_step(self, step: int) -> Self:
        """Only this step, counted from 1."""
        return type(self)(self.sums[:, step - 1 : step])

    @property
    def absolute(self) -> Sums:
        return self.sums[..., _ABSOLUTE]

    @property
    def counts(self) -> Sums:
        return self.sums[..., _CELLS]

    @property
    def cells(self) -> int:
        return int(self.counts.sum())

    @property
    def mae(self) -> float:
        return self._ratio(_ABSOLUTE, _CELLS)

    @property
    def rmse(self) -> float:
        return float(np.sqrt(self._ratio(_SQUARED, _CELLS)))

    @property
    def mape(self) -> float:
        """In percent, over the cells whose truth reaches the floor."""
        return 100 * self._ratio(_RELATIVE, _ABOVE_FLOOR)

    @property
    def mape_excluded(self) -> int:
        return self.cells - int(self.sums[..., _ABOVE_FLOOR].sum())

    @property
    def wape(self) -> float:
        """Total absolute error as a percentage of total truth."""
        return 100 * self._ratio(_ABSOLUTE, _TRUTH)

    def pooled(self) -> dict[str, Any]:
        names = ("mae", "rmse", "mape", "wape", "cells", "mape_excluded")
        return {name: getattr(self, name) for name in names}

    def to_dict(self) -> dict[str, Any]:
        steps = range(1, self.sums.shape[1] + 1)
        by_step = [{"step": step} | self.at_step(step).pooled() for step in steps]
        return self.pooled() | {"by_step": by_step}

    def _ratio(self, above: int, below: int) -> float:
        total = self.sums[..., below].sum()
        return float(self.sums[..., above].sum() / total) if total else float("nan")


@compiled
def _sum_last_axis(forecast: Floats, truth: Floats, floor: float) -> Sums:
    sums = np.zeros((*truth.shape[:2], 6))
    for window in range(truth.shape[0]):
        for step in range(truth.shape[1]):
            cells = absolute = squared = total = relative = above_floor = 0.0
            for sensor in range(truth.shape[2]):
                actual = np.float64(truth[window, step, sensor])
                if np.isnan(actual):
                    continue
                error = abs(forecast[window, step, sensor] - actual)
                cells += 1
                absolute += error
                squared += error * error
                total += abs(actual)
                if actual >= floor:
                    relative += error / actual
                    above_floor += 1
            for index, value in enumerate((cells, absolute, squared, total, relative, above_floor)):
                sums[window, step, index] = value
    return sums
