"""Equations 4 to 6: the weekly anchor and its statistics, with both fallbacks."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from roadcast.anchors.medians import cell_medians, median_and_mad
from roadcast.models.base import SensorAxes, Setup
from roadcast.windows.batch import Expected
from roadcast.windows.gather import History


@dataclass(frozen=True)
class Anchor:
    """Each is (step, window, sensor)."""

    mean: Tensor
    mad: Tensor
    std: Tensor
    support: Tensor
    to_exact: Tensor  # from a pooled mean to that of the same weekday and slot alone


class WeeklyAnchors(nn.Module):
    """Adds to the shared climatology what only the training period can give: medians."""

    cell_mad: Tensor  # (weekday, slot of day, sensor)
    median: Tensor  # (sensor,), as are the two below
    mad: Tensor
    std: Tensor
    sensor_axes: ClassVar[SensorAxes] = {"cell_mad": (2,), "median": (0,), "mad": (0,), "std": (0,)}

    def __init__(self, setup: Setup, enabled: bool) -> None:
        super().__init__()
        self.setup, self.enabled = setup, enabled
        self.register_buffer("cell_mad", torch.zeros(7, setup.slots_per_day, setup.sensors))
        for name in ("median", "mad", "std"):
            self.register_buffer(name, torch.zeros(setup.sensors))

    def measure(self, training: History) -> None:
        scores = (training.readings - self.setup.scale.mean) / self.setup.scale.deviation
        _, cell_mad = cell_medians(scores, training.calendar, "weekday", self.setup.slots_per_day)
        median, mad = median_and_mad(scores)
        if np.isnan(median).any():
            median[np.isnan(median)] = np.nanmedian(scores)
        values = torch.from_numpy(scores)
        self.std.copy_((values - values.nanmean(0)).square().nanmean(0).sqrt().nan_to_num())
        self.median.copy_(torch.from_numpy(median))
        self.mad.copy_(torch.from_numpy(mad).nan_to_num())
        self.cell_mad.copy_(torch.from_numpy(np.where(np.isnan(cell_mad), self.mad, cell_mad)))

    def forward(self, expected: Expected) -> Anchor:
        """Where a cell has no support, the sensor's own statistics stand in."""
        supported = (expected.support > 0.5).float() * self.enabled
        return Anchor(
            torch.lerp(self.median, expected.usual, supported),
            torch.lerp(self.mad, self.cell_mad[expected.weekday, expected.slot_of_day], supported),
            torch.lerp(self.std, expected.spread, supported),
            expected.support * supported,
            (expected.levels[-1] - expected.usual) * supported,
        )
