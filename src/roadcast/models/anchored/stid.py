"""STID (Shao et al., 2022): an MLP over the history and learned identities of place and time."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from roadcast.models.anchored.blend import Anchored, AnchoredConfig
from roadcast.models.base import SensorAxes, Setup
from roadcast.models.layers import Dense, quick_dropout
from roadcast.windows.batch import WINDOW_STEPS, Batch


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
        history = self.history(self.filled(batch))
        identities = (
            self.sensor_embedding.T[:, None],
            self.time_of_day.index_select(0, batch.past.slot_of_day[-1]).T[..., None],
            self.weekday.index_select(0, batch.past.weekday[-1]).T[..., None],
        )
        parts = (each.to(history.dtype).expand_as(history) for each in identities)
        hidden = torch.cat([history, *parts]).flatten(1)
        for inner, outer in zip(self.inner, self.outer, strict=True):
            active = quick_dropout(inner(hidden).relu_(), self.config.dropout, self.training)
            hidden = outer(active, onto=hidden)
        return torch.unflatten(self.head(hidden), 1, history.shape[1:])
