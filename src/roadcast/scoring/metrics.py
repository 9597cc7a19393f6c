"""Point errors, held as sums and counts so that batching cannot change a score."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from roadcast.compiled import compiled
from roadcast.network import Floats

Sums = NDArray[np.float64]

HIGHEST_MAPE_FLOOR = 1.0  # what published results use, for speeds and for counts
_SAMPLED_READINGS = 1_000_000

_CELLS, _ABSOLUTE, _SQUARED, _TRUTH, _RELATIVE, _ABOVE_FLOOR = range(6)


def mape_floor(readings: Floats) -> float:
    """The truth below which a cell is left out of MAPE, where it would swamp the rest.

    It is the largest power of ten up to a tenth of the median positive reading, and at most 1.
    So a share has the same MAPE in percent and as a fraction.
    """
    sample = readings[:: readings.size // _SAMPLED_READINGS + 1]
    positive = sample[sample > 0]
    if not len(positive):
        return HIGHEST_MAPE_FLOOR
    exponent = np.floor(np.log10(float(np.median(positive))) + 1e-6) - 1
    return min(float(10**exponent), HIGHEST_MAPE_FLOOR)


@dataclass(frozen=True, repr=False)
class Errors:
    """Sums of errors by window (an issue time) and step. A score pools all of them."""

    sums: Sums  # (window, step, 6)

    def __repr__(self) -> str:
        return f"Errors(MAE {self.mae:.4g}, RMSE {self.rmse:.4g}, over {self.cells:,} cells)"

    @classmethod
    def of(cls, forecast: Floats, truth: Floats, floor: float = HIGHEST_MAPE_FLOOR) -> Self:
        """The errors of (window, step, sensor) forecasts.

        Args:
            forecast: Anything that broadcasts to the truth's shape.
            truth: NaN where a cell is not to be scored.
            floor: Truth under this is left out of MAPE; see `mape_floor`.
        """
        floor = float(np.float32(floor))  # or a stored 0.01 would be just under a floor of 0.01
        sums = np.empty((*truth.shape[:2], 6))
        _sum_last_axis(np.broadcast_to(forecast, truth.shape), truth, floor, sums)
        return cls(sums)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Successive runs of windows as one."""
        return cls(np.concatenate([part.sums for part in parts]))

    def over_windows(self) -> Self:
        """All the windows summed into one."""
        return type(self)(self.sums.sum(axis=0, keepdims=True))

    def over_steps(self) -> Self:
        """Each window's steps summed into one."""
        return type(self)(self.sums.sum(axis=1, keepdims=True))

    def at_step(self, step: int) -> Self:
        """Only this step, counted from 1."""
        return self.at_steps(range(step, step + 1))

    def at_steps(self, steps: range) -> Self:
        """Only this run of steps, counted from 1."""
        return type(self)(self.sums[:, steps.start - 1 : steps.stop - 1])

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


@dataclass
class RunningErrors:
    """Errors as they stream by, kept by step and by window but not by both, to stay small."""

    by_step: Errors = field(default_factory=lambda: Errors(np.zeros((1, 1, 6))))
    _windows: list[Errors] = field(default_factory=list)

    def add(self, errors: Errors) -> None:
        self.by_step = Errors(self.by_step.sums + errors.over_windows().sums)
        self._windows.append(errors.over_steps())

    @property
    def by_window(self) -> Errors:
        return Errors.joined(self._windows)


@compiled
def _sum_last_axis(forecast: Floats, truth: Floats, floor: float, sums: Sums) -> None:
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
