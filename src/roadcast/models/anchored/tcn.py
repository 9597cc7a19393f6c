"""Res-TCN, and Res-STNet, which puts a graph convolution before the same temporal stack."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from roadcast.models.anchored.blend import Anchored, AnchoredConfig
from roadcast.models.base import SensorAxes, Settings, Setup
from roadcast.models.layers import Dense, Propagate, check_dense, row_normalised
from roadcast.windows.batch import Batch

KERNEL = 3
LAYERS = 3  # with dilations 1, 2 and 4
FEATURES = 3
HOPS = 2


@dataclass(frozen=True)
class TcnConfig(AnchoredConfig):
    width: int = 64


class TemporalStack(nn.Module):
    """Causal convolutions with doubling dilation and residual connections, read at the last step.

    That step depends on every second position of the first layer, every fourth of the next, and
    so on, so each layer is computed only there: 10 positions of 36.
    """

    def __init__(self, inputs: int, width: int, horizon: int) -> None:
        super().__init__()
        widths = [inputs] + [width] * (LAYERS - 1)
        self.layers = nn.ModuleList(Dense(KERNEL * each, width) for each in widths)
        self.head = Dense(width, horizon)

    def forward(self, values: Tensor) -> Tensor:
        """From (channel, step, window, sensor) to (step ahead, window, sensor)."""
        positions = list(values.flatten(2).unbind(1))
        for layer in self.layers:
            padded = [torch.zeros_like(positions[0])] * (KERNEL - 1) + positions
            needed = range(len(positions) - 1, -1, -2)[::-1] if len(positions) > KERNEL else [2]
            outputs = [layer(torch.cat(padded[at : at + KERNEL])).relu_() for at in needed]
            if len(outputs[0]) == len(positions[0]):
                outputs = [each + positions[at] for each, at in zip(outputs, needed, strict=True)]
            positions = outputs
        return torch.unflatten(self.head(positions[-1]), 1, values.shape[2:])


class ResTcn(Anchored[TcnConfig]):
    config_type = TcnConfig
    # The paper de-means the history of its other two backbones, but not of this one.
    settings: ClassVar[Settings] = {
        **Anchored.settings,
        "as-published": {"repeat_zeros": True, "centre": "none"},
    }

    def __init__(self, config: TcnConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        self.stack = TemporalStack(FEATURES, config.width, setup.horizon)

    def residual(self, batch: Batch) -> Tensor:
        return self.stack.forward(self.with_time_of_day(self.de_meaned(batch), batch))


@dataclass(frozen=True)
class StNetConfig(TcnConfig):
    graph: Literal["learned", "fixed", "zero"] = "learned"
    embedding: int = 16


class ResStNet(Anchored[StNetConfig]):
    """Mixes each step over two hops of the road graph plus softmax(E E^T)."""

    config_type = StNetConfig
    sensor_axes: ClassVar[SensorAxes] = {"sensor_embedding": (0,)}
    settings: ClassVar[Settings] = {
        **Anchored.settings,
        "fixed-graph": {"graph": "fixed"},
        "zero-graph": {"graph": "zero"},
    }

    def __init__(self, config: StNetConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        self.roads = Propagate(row_normalised(setup.graph, setup.sensors))
        self.sensor_embedding = None
        if config.graph != "fixed":
            check_dense(setup.sensors)
            spread = 0.1 if config.graph == "learned" else 0.0
            embedding = spread * torch.randn(setup.sensors, config.embedding)
            self.sensor_embedding = nn.Parameter(embedding)
        self.convolution = Dense((HOPS + 1) * FEATURES, config.width)
        self.stack = TemporalStack(config.width, config.width, setup.horizon)

    def residual(self, batch: Batch) -> Tensor:
        hops, learned = [self.with_time_of_day(self.de_meaned(batch), batch)], None
        if self.sensor_embedding is not None:
            learned = (self.sensor_embedding @ self.sensor_embedding.T).softmax(1).T
        for _ in range(HOPS):
            by_road = self.roads(hops[-1])
            hops.append(by_road if learned is None else by_road + hops[-1] @ learned)
        return self.stack.forward(self.convolution(torch.cat(hops)).relu())
