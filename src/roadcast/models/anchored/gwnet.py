"""Graph WaveNet (Wu et al., 2019): gated dilated convolutions, with diffusion over three graphs.

The sizes are those of the anchored-residual paper's Table 1. The setting `large` has Wu's own,
which are the ones that the paper's parameter count implies. The last layer's graph convolution
and the unused 1x1 convolutions, which cannot affect the output, are left out.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from roadcast.models.anchored.blend import Anchored, AnchoredConfig
from roadcast.models.base import SensorAxes, Settings, Setup
from roadcast.models.layers import Dense, both_ways, check_dense, quick_dropout
from roadcast.windows.batch import Batch

DILATIONS = (1, 2)  # in each block
HOPS = 2


@dataclass(frozen=True)
class GraphWaveNetConfig(AnchoredConfig):
    width: int = 32
    skip_width: int = 128
    end_width: int = 256
    blocks: int = 2
    embedding: int = 10
    dropout: float = 0.3


class Diffusion(nn.Module):
    """Graph convolution over each support's first hops, a residual connection, then batch norm."""

    def __init__(self, width: int, supports: int, dropout: float) -> None:
        super().__init__()
        self.mix, self.norm = Dense((supports * HOPS + 1) * width, width), nn.BatchNorm1d(width)
        self.dropout = dropout

    def forward(
        self, values: Tensor, before: Tensor, supports: Sequence[Callable[[Tensor], Tensor]]
    ) -> Tensor:
        hops = [values]
        for support in supports:
            for hop in range(HOPS):
                hops.append(support(hops[-1] if hop else values))
        mixed = quick_dropout(self.mix(torch.cat(hops)), self.dropout, self.training) + before
        return self.norm.forward(mixed.reshape(1, len(mixed), -1)).view_as(mixed)


class GraphWaveNet(Anchored[GraphWaveNetConfig]):
    config_type = GraphWaveNetConfig
    sensor_axes: ClassVar[SensorAxes] = {"sensor_source": (0,), "sensor_target": (0,)}
    settings: ClassVar[Settings] = {
        **Anchored.settings,
        "large": {"blocks": 4, "skip_width": 256, "end_width": 512},
    }

    def __init__(self, config: GraphWaveNetConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        check_dense(setup.sensors)
        width, self.dilations = config.width, DILATIONS * config.blocks
        self.roads = both_ways(setup.graph, setup.sensors)
        self.sensor_source = nn.Parameter(torch.randn(setup.sensors, config.embedding))
        self.sensor_target = nn.Parameter(torch.randn(setup.sensors, config.embedding))
        self.start = Dense(3, width)
        self.gated = nn.ModuleList(Dense(2 * width, 2 * width) for _ in self.dilations)
        self.skips = nn.ModuleList(Dense(width, config.skip_width) for _ in self.dilations)
        self.diffusions = nn.ModuleList(
            Diffusion(width, len(self.roads) + 1, config.dropout) for _ in self.dilations[1:]
        )
        self.end = nn.Sequential(
            nn.ReLU(),
            Dense(config.skip_width, config.end_width),
            nn.ReLU(),
            Dense(config.end_width, setup.horizon),
        )

    def residual(self, batch: Batch) -> Tensor:
        learned = (self.sensor_source @ self.sensor_target.T).relu().softmax(1)
        supports = [*self.roads, lambda values: values @ learned]
        features = self.with_time_of_day(self.filled(batch), batch)
        # Pad or crop to the receptive field, so that the layers narrow to exactly one step.
        field = sum(self.dilations) + 1
        hidden, skip = self.start(pad(features, (0, 0, 0, 0, field - features.shape[1], 0))), None
        for layer, dilation in enumerate(self.dilations):
            taps = torch.cat([hidden[:, :-dilation], hidden[:, dilation:]])
            signal, gate = self.gated[layer](taps).chunk(2)
            active = signal.tanh() * gate.sigmoid()
            skip = self.skips[layer](active[:, -1], onto=skip)
            if layer < len(self.diffusions):
                hidden = self.diffusions[layer](active, hidden[:, dilation:], supports)
        forecast: Tensor = self.end(skip)
        return forecast
