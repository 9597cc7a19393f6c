"""The learned correction: residual blocks that mix across sensors, then within each token."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, softplus

from roadcast.models.anchornet.config import AnchorNetConfig
from roadcast.models.anchornet.features import CALENDAR_FEATURES, Tokens
from roadcast.models.anchornet.mixing import Adjacency, Hearing, Mixer, Neighbourhood
from roadcast.models.base import SensorAxes
from roadcast.models.layers import Dense, quick_dropout
from roadcast.windows.batch import Prediction

OUTPUTS = [1, 1, 2, 2]  # for each step: the gate, an offset, moves along two directions, the reach


class Block(nn.Module):
    """No normalisation: on validation data it gained nothing, and it is slow on a CPU."""

    def __init__(self, config: AnchorNetConfig, heads: int) -> None:
        super().__init__()
        self.mix = Mixer(config.width, heads, config.channels) if heads else None
        self.expand = Dense(config.width, 2 * config.width, bias=False)
        self.contract = Dense(2 * config.width, config.width, bias=False)
        self.dropout = config.dropout

    def forward(self, hidden: Tensor, hear: Hearing | None) -> Tensor:
        if hear is not None and self.mix is not None:
            hidden = self.mix(hidden, hear)
        inner = quick_dropout(self.expand(hidden.flatten(1)).relu_(), self.dropout, self.training)
        return self.contract(inner, onto=hidden).view_as(hidden)  # type: ignore[no-any-return]


class Corrector(nn.Module):
    """Built for no sensors, it has no weight of any one sensor's, and forecasts each alone."""

    sensor_axes: ClassVar[SensorAxes] = {"sensor_embedding": (0,)}

    def __init__(
        self, config: AnchorNetConfig, steps: int, features: int, sensors: int = 0, roads: int = 0
    ) -> None:
        """`roads` is 2 where there is a graph, for its two directions."""
        super().__init__()
        self.config = config
        self.sensor_embedding = nn.Parameter(0.1 * torch.randn(sensors, config.embedding))
        self.read = Dense(features, config.width, bias=False)
        self.place = Dense(config.embedding, config.width, bias=False)
        self.time = Dense(CALENDAR_FEATURES, config.width)
        self.adjacency = Adjacency(config.heads, config.rank, sensors) if sensors else None
        heads = config.heads + roads if sensors else 0
        self.blocks = nn.ModuleList(Block(config, heads) for _ in range(config.blocks))
        self.head = Dense(config.width, sum(OUTPUTS) * steps, bias=False)
        nn.init.zeros_(self.head.weight)
        self.gate = nn.Parameter(torch.linspace(1, -1, steps)[:, None, None])

    def forward(self, tokens: Tokens, around: Neighbourhood | None) -> Prediction:
        """Without a neighbourhood, the sensors are anonymous and each is forecast alone."""
        calendar = tokens.calendar
        if self.training:  # a date and time would otherwise identify a window to memorise
            calendar = calendar * (torch.rand_like(calendar[:1]) >= self.config.calendar_dropout)
        context = self.time(calendar)[..., None]
        if around is None:
            context = context.expand(-1, -1, tokens.features.shape[-1])
        else:
            identity = dropout(self.sensor_embedding, self.config.embedding_dropout, self.training)
            context = context + self.place(identity.T)[:, None]
        hidden = self.read(tokens.features, onto=context)
        hear = around and self.adjacency and self.adjacency(around, hidden.dtype)
        for block in self.blocks:
            hidden = block(hidden, hear)
        outputs = self.head(hidden).unflatten(0, (sum(OUTPUTS), -1)).split(OUTPUTS)
        gate, offset, moves, reach = (each.float() for each in outputs)
        anchor = torch.lerp(tokens.usual, tokens.last, (gate.squeeze(0) + self.gate).sigmoid())
        correction = offset.squeeze(0) * tokens.size + (moves * tokens.directions).sum(0)
        return Prediction(anchor + correction, softplus(reach - 1) * tokens.size)
