"""The dual-branch forecaster (equations 15 to 17)."""

import math
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from roadcast.anchors.memd import component_operators, hammersley_directions
from roadcast.errors import RoadcastError
from roadcast.models.base import Model, SensorAxes, Setup
from roadcast.models.layers import moving_average
from roadcast.models.memd_rnn.branches import Fuse, branch
from roadcast.models.memd_rnn.config import SETTINGS, MemdRnnConfig
from roadcast.training.recipe import Optimiser, Stage
from roadcast.windows.batch import WINDOW_STEPS, Batch, Prediction, Targets
from roadcast.windows.gather import History

FILTER_KERNEL = 3
COMPONENTS = {"both": slice(None), "trend": slice(1), "fluctuation": slice(1, None)}


class MemdRnn(Model[MemdRnnConfig]):
    config_type = MemdRnnConfig
    settings = SETTINGS
    sensor_axes: ClassVar[SensorAxes] = {"directions": (1,), "identities.sensor_embedding": (0,)}
    directions: Tensor  # (direction, sensor)
    limits: Tensor  # the lowest training reading and the range above it, in standard scores
    high_pass: Tensor

    def __init__(self, config: MemdRnnConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        if config.components < 2 or (config.components > 2 and not self.precomputes):
            raise RoadcastError("MEMD gives two components or more, and the controls just two.")
        directions = hammersley_directions(config.directions, setup.sensors)
        self.register_buffer("directions", torch.tensor(directions))
        self.register_buffer("limits", torch.tensor([0.0, 1.0]))
        high_pass = torch.eye(WINDOW_STEPS) - moving_average(WINDOW_STEPS, FILTER_KERNEL)
        self.register_buffer("high_pass", high_pass, persistent=False)

        kinds = [config.trend_encoder, *[config.residual_encoder] * (config.components - 1)]
        together = 1 if config.shared else setup.sensors
        inputs = together + 2 * config.time_of_day + 2 * config.weekday + config.weekend
        branches = [branch(kind, inputs, config.width) for kind in kinds[COMPONENTS[config.use]]]
        self.branches = nn.ModuleList(branches)
        self.fuse = Fuse(config.fusion, [each.outputs for each in branches], config.head_width)
        self.head = nn.Linear(config.head_width, together * setup.horizon)
        self.identities = Identities(config, setup) if config.embedding and config.shared else None

    def prepare(self, training: History) -> None:
        low, high = np.nanmin(training.readings), np.nanmax(training.readings)
        limits = torch.tensor([low - self.setup.scale.mean, (high - low) or 1.0])
        self.limits.copy_(limits / self.setup.scale.deviation)

    @property
    def precomputes(self) -> bool:
        return self.config.split in ("groups", "modes")

    def precompute(self, batch: Batch) -> Tensor:
        """(window, component, step, step): each window's decomposition, as operators."""
        operators = component_operators(
            _filled(batch).transpose(0, 1).cpu().double().numpy(),
            self.directions.cpu().numpy(),
            self.config.components - 1,
            by_mode=self.config.split == "modes",
        )
        return torch.from_numpy(operators).to(batch.readings)

    def components(self, batch: Batch) -> Tensor:
        """(component, step, window, sensor) on the [0, 1] scale: the trend, then the fastest."""
        window = (_filled(batch) - self.limits[0]) / self.limits[1]
        if self.config.split == "raw":
            return window.expand(2, -1, -1, -1)
        if self.precomputes:
            operators = self.precompute(batch) if batch.cached is None else batch.cached
        else:
            operators = self.high_pass.expand(window.shape[1], 1, -1, -1)
        fast = torch.einsum("wcts,swn->ctwn", operators, window - window.mean(0))
        return torch.cat([window[None] - fast.sum(0), fast])

    def forward(self, batch: Batch) -> Prediction:
        _, windows, sensors = batch.readings.shape
        calendar, states = self._calendar(batch), []
        components = self.components(batch)[COMPONENTS[self.config.use]]
        if self.config.shared:
            calendar = calendar[:, :, None].expand(-1, -1, sensors, -1).flatten(1, 2)
            components = components.flatten(2)[..., None]
        for encode, component in zip(self.branches, components, strict=True):
            states.append(encode(torch.cat([component, calendar], 2)))
        fused = self.fuse(states)
        if self.identities is not None:
            fused = fused + self.identities(batch)
        scaled = self.head(fused.relu()).view(windows, sensors, -1).permute(2, 0, 1)
        return Prediction(scaled * self.limits[1] + self.limits[0])

    def recipe(self, windows: int) -> list[Stage]:
        config = self.config
        # Adam's weight decay is the gradient of the L2 penalty.
        optimiser = Optimiser(config.rate, 2 * config.penalty, clip=1.0, schedule="linear")
        parameters = list(self.parameters())
        return [
            Stage("training", parameters, [self._loss], optimiser, config.batch_size, config.epochs)
        ]

    def _loss(self, batch: Batch, targets: Targets) -> Tensor:
        errors = (self(batch).forecast - targets.values) / self.limits[1]
        return targets.mean(errors.square() if self.config.loss == "mse" else errors.abs())

    def _calendar(self, batch: Batch) -> Tensor:
        """(step, window, feature)."""
        config, past = self.config, batch.past
        day = past.slot_of_day * (2 * math.pi / self.setup.slots_per_day)
        week = past.weekday * (2 * math.pi / 7)
        features = [day.sin(), day.cos()] * config.time_of_day
        features += [week.sin(), week.cos()] * config.weekday + [past.weekday >= 5] * config.weekend
        return torch.stack(features, 2).float() if features else batch.readings[..., :0]


class Identities(nn.Module):
    """Not in the paper: which sensor and time it is, as a learned shift of the fusion layer."""

    def __init__(self, config: MemdRnnConfig, setup: Setup) -> None:
        super().__init__()
        counts = (setup.sensors, setup.slots_per_day, 7)
        tables = (nn.Parameter(0.1 * torch.randn(count, config.embedding)) for count in counts)
        self.sensor_embedding, self.time_of_day, self.weekday = tables
        self.shift = nn.Sequential(
            nn.Linear(3 * config.embedding, config.head_width),
            nn.ReLU(),
            nn.Linear(config.head_width, config.head_width),
        )

    def forward(self, batch: Batch) -> Tensor:
        time = self.time_of_day.index_select(0, batch.past.slot_of_day[-1])[:, None]
        day = self.weekday.index_select(0, batch.past.weekday[-1])[:, None]
        parts = torch.broadcast_tensors(self.sensor_embedding, time, day)
        shift: Tensor = self.shift(torch.cat(parts, 2).flatten(0, 1))
        return shift


def _filled(batch: Batch) -> Tensor:
    """Each gap holds the reading before it, or the usual value if there is none."""
    before = torch.where(batch.last_seen.isnan(), batch.past.usual[:1], batch.last_seen)
    order = torch.arange(1, WINDOW_STEPS + 1, device=before.device)[:, None, None]
    source = (batch.observed.long() * order).cummax(0).values
    return torch.cat([before, batch.readings]).gather(0, source)
