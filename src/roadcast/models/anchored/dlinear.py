"""Res-DLinear: each sensor's own linear maps of a moving-average trend and its remainder."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from roadcast.models.anchored.blend import Anchored, AnchoredConfig
from roadcast.models.base import SensorAxes, Setup
from roadcast.models.layers import moving_average
from roadcast.windows.batch import WINDOW_STEPS, Batch

TREND_KERNEL = 5


class ResDLinear(Anchored[AnchoredConfig]):
    config_type = AnchoredConfig
    sensor_axes: ClassVar[SensorAxes] = {"sensor_trend": (0,), "sensor_remainder": (0,)}
    smoothing: Tensor

    def __init__(self, config: AnchoredConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        shape = (setup.sensors, setup.horizon, WINDOW_STEPS)
        self.sensor_trend = nn.Parameter(torch.zeros(shape))
        self.sensor_remainder = nn.Parameter(torch.zeros(shape))
        self.register_buffer(
            "smoothing", moving_average(WINDOW_STEPS, TREND_KERNEL), persistent=False
        )

    def residual(self, batch: Batch) -> Tensor:
        # T S x + R (x - S x) is one map of x, which is cheaper to form than the trend itself.
        with torch.autocast(self.smoothing.device.type, enabled=False):
            difference = self.sensor_trend - self.sensor_remainder
            maps = self.sensor_remainder + difference @ self.smoothing
            return (maps @ self.de_meaned(batch).permute(2, 0, 1).contiguous()).permute(1, 2, 0)
