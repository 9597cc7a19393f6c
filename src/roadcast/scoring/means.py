"""Scores that are a mean over cells: interval quality, and the trade's pass marks."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from roadcast.compiled import compiled
from roadcast.network import Floats
from roadcast.scoring.metrics import Sums

Mask = NDArray[np.bool_]


@dataclass
class Mean:
    """A running mean of (window, step, sensor) values over chosen cells, kept by step."""

    sums: Sums = field(default_factory=lambda: np.zeros((2, 1)))  # totals and counts, by step

    def add(self, values: Floats | Mask, cells: Mask) -> None:
        sums = np.zeros((2, cells.shape[1]))
        _sum_by_step(values, cells, sums)
        self.sums = self.sums + sums

    def at_steps(self, steps: range) -> "Mean":
        """Only this run of steps, counted from 1."""
        return Mean(self.sums[:, steps.start - 1 : steps.stop - 1])

    @property
    def cells(self) -> int:
        return int(self.sums[1].sum())

    @property
    def value(self) -> float:
        return float(self.sums[0].sum() / self.cells) if self.cells else float("nan")

    @property
    def by_step(self) -> list[float]:
        return [float(total / count) if count else float("nan") for total, count in self.sums.T]


def pinball(lower: Floats, upper: Floats, truth: Floats, level: float) -> Floats:
    """The quantile loss of an interval's two bounds, averaged."""
    tail = np.float32((1 - level / 100) / 2)
    missed = (lower - truth).clip(min=0) + (truth - upper).clip(min=0)
    loss: Floats = (tail * (upper - lower) + missed) / 2
    return loss


def geh_under_5(forecast: Floats, truth: Floats) -> Mask:
    """Whether sqrt(2 (f - t)^2 / (f + t)) is under 5, for flows in vehicles an hour."""
    passed: Mask = 2 * np.square(forecast - truth) < 25 * (forecast + truth + 1e-9)
    return passed


def within_20_percent(forecast: Floats, truth: Floats) -> Mask:
    passed: Mask = np.abs(forecast - truth) <= 0.2 * truth
    return passed


@compiled
def _sum_by_step(values: Floats | Mask, cells: Mask, sums: Sums) -> None:
    for window in range(cells.shape[0]):
        for step in range(cells.shape[1]):
            total = count = 0.0
            for sensor in range(cells.shape[2]):
                if cells[window, step, sensor]:
                    total += values[window, step, sensor]
                    count += 1
            sums[0, step] += total
            sums[1, step] += count
