"""STID (Shao et al., 2022): an MLP over the history and learned identities of place and time."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, linear

from roadcast.models.anchored.blend import Anchored, AnchoredConfig
from roadcast.models.base import SensorAxes, Setup
from roadcast.models.layers import Dense, quick_dropout
from roadcast.windows.batch import WINDOW_STEPS, Batch

NARROW = 32  # with fewer outputs, a convolution is the slower


@dataclass(frozen=True)
class StidConfig(AnchoredConfig):
    embedding: int = 32
    layers: int = 3
    dropout: float = 0.15


class Stid(Anchored[StidConfig]):
    config_type = StidConfig
    sensor_axes: ClassVar[SensorAxes] = {"sensor_embedding": (0,)}

    def __init__(self, config: StidConfig, setup: Setup) -> None:
        super().__init__(config, setup)

        def identities(count: int) -> nn.Parameter:
            return nn.Parameter(nn.init.xavier_uniform_(torch.empty(count, config.embedding)))

        width = 4 * config.embedding
        self.history = Dense(WINDOW_STEPS, config.embedding)
        self.sensor_embedding = identities(setup.sensors)
        self.time_of_day, self.weekday = identities(setup.slots_per_day), identities(7)
        self.inner = nn.ModuleList(Dense(width, width) for _ in range(config.layers))
        self.outer = nn.ModuleList(Dense(width, width) for _ in range(config.layers))
        self.head = Dense(width, setup.horizon)

    def residual(self, batch: Batch) -> Tensor:
        history, past = self.filled(batch).permute(1, 2, 0).contiguous(), batch.past
        time_of_day = self.time_of_day.index_select(0, past.slot_of_day[-1])
        times = torch.cat([time_of_day, self.weekday.index_select(0, past.weekday[-1])], 1)
        actives: list[Tensor] = []
        for inner in self.inner:
            active = self._read(inner, history, times, actives).relu_()
            actives.append(quick_dropout(active, self.config.dropout, self.training))
        return self._read(self.head, history, times, actives).permute(2, 0, 1).contiguous()

    def _read(self, layer: Any, history: Tensor, times: Tensor, actives: list[Tensor]) -> Tensor:
        """`layer` on the hidden state after the blocks of `actives`: (window, sensor, channel).

        That state is linear in the inputs and those activations, so it is never formed: the
        weights are multiplied together instead. Three wide products then do the work of six.
        """
        size, outers = self.config.embedding, list(self.outer)[: len(actives)]
        of_history, of_sensor, of_times = layer.weight.split([size, size, 2 * size], 1)
        bias = layer.bias + of_history @ self.history.bias
        for outer in outers:
            bias = bias + layer.weight @ outer.bias
        by_sensor = linear(self.sensor_embedding, of_sensor, bias[:, 0])
        total = by_sensor + linear(times, of_times)[:, None]
        total += _product(history, of_history @ self.history.weight)
        for outer, active in zip(outers, actives, strict=True):
            total += _product(active, layer.weight @ outer.weight)
        return total


def _product(values: Tensor, weight: Tensor) -> Tensor:
    """`linear`. As a convolution it runs in oneDNN, at twice MKL's float32 rate on AMD's CPUs."""
    if values.is_cuda or len(weight) < NARROW:
        return linear(values, weight)
    images = values[:, None].permute(0, 3, 1, 2)
    return conv2d(images, weight[..., None, None]).permute(0, 2, 3, 1).squeeze(1)
