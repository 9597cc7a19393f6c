"""How sensors hear from one another: along the roads, and by a learned adjacency."""

from collections.abc import Callable
from functools import reduce
from typing import ClassVar

import torch
from torch import Tensor, nn

from roadcast.models.base import SensorAxes, Setup
from roadcast.models.layers import DENSE_SENSORS, Dense, both_ways

_FEWEST_ROWS, _SAMPLED_ROWS = 100, 30_000
_MOST_PRODUCTS = 300_000_000_000  # rows x sensors x sensors: a few seconds' work

Hearing = Callable[[Tensor], Tensor]  # from what is sent to what is heard, as (head, any, sensor)


class Neighbourhood(nn.Module):
    """What is fixed about the network: its roads both ways, and which sensors move together."""

    affinity: Tensor  # (2, sender, receiver); empty beyond `DENSE_SENSORS`
    kin: Tensor  # (2, kin, receiver): in its place, the positions of the senders of most affinity
    sensor_axes: ClassVar[SensorAxes] = {"affinity": (1, 2), "kin": (2,)}

    def __init__(self, setup: Setup, kin: int) -> None:
        super().__init__()
        self.roads = both_ways(setup.graph, setup.sensors)
        side = setup.sensors if setup.sensors <= DENSE_SENSORS else 0
        self.register_buffer("affinity", torch.zeros(2, side, side))
        self.register_buffer("kin", torch.arange(setup.sensors).repeat(2, 0 if side else kin, 1))

    def measure(self, departures: Tensor) -> None:
        """Correlate (time, sensor) departures from the usual: at once, and as one leads another.

        A learned adjacency starts from these, rather than spending its few steps to find them.
        """
        sensors = departures.shape[1]
        if min(sensors, len(departures) // 8) < 2:
            return
        rows = min(_SAMPLED_ROWS, max(_MOST_PRODUCTS // sensors**2, _FEWEST_ROWS))
        departures = departures[-rows:].nan_to_num()
        smoothed = departures[:-2] + departures[1:-1] + departures[2:]
        each, now, later = _unit(departures), _unit(smoothed[:-4]), smoothed[4:]
        unforeseen = _unit(later - now * (now * later).sum(0))
        if self.affinity.numel():
            correlations = torch.stack([(each.T @ each).fill_diagonal_(0), now.T @ unforeseen])
            spread, mean = torch.std_mean(correlations, dim=1, keepdim=True)
            self.affinity.copy_(((correlations - mean) / (spread + 1e-6)).clamp(max=6))
            return
        for kin, (sent, received) in zip(self.kin, [(each, each), (now, unforeseen)], strict=True):
            for first in range(0, sensors, DENSE_SENSORS):
                receivers = slice(first, first + DENSE_SENSORS)
                correlations = received[:, receivers].T @ sent
                correlations.diagonal(first).fill_(-1)
                kin[:, receivers] = correlations.topk(len(kin)).indices.T

    def from_kin(self, sent: Tensor) -> Tensor:
        """The mean of what each sensor's kin sent. The heads take the two kinds in turn."""
        kin = torch.stack([self.kin[head % 2] for head in range(len(sent))])
        # Unlike that of plain indexing, `gather`'s gradient on a CPU adds up in a fixed order.
        heard = sent.gather(2, kin.flatten(1)[:, None].expand(-1, sent.shape[1], -1))
        return heard.view(*sent.shape[:2], *kin.shape[1:]).mean(2)


class Adjacency(nn.Module):
    """Who hears whom, in several heads: one for each way along the roads, and the rest learned."""

    sensor_axes: ClassVar[SensorAxes] = {"sensor_key": (1,), "sensor_query": (1,)}

    def __init__(self, heads: int, rank: int, sensors: int) -> None:
        super().__init__()
        self.sensor_key = nn.Parameter(0.3 * torch.randn(heads, sensors, rank))
        self.sensor_query = nn.Parameter(0.3 * torch.randn(heads, sensors, rank))
        self.prior = nn.Parameter(torch.full((heads, 2), 0.7))

    def forward(self, around: Neighbourhood, dtype: torch.dtype) -> Hearing:
        """It is worked out once, and then serves every block."""
        keys, queries = self.sensor_key, self.sensor_query
        if around.affinity.numel():
            prior = torch.tensordot(self.prior, around.affinity.mT, dims=1)
            factors = [torch.baddbmm(prior, queries, keys.mT).softmax(2).mT]
        else:  # through a few hubs, at a cost linear in the sensors
            factors = [(3 * keys).softmax(1), queries.softmax(2).mT]
        factors = [factor.to(dtype) for factor in factors]

        def hear(sent: Tensor) -> Tensor:
            *by_road, learned = sent.split([1] * len(around.roads) + [len(self.prior)])
            heard = [road(part) for road, part in zip(around.roads, by_road, strict=True)]
            mixed = reduce(torch.bmm, factors, learned)
            if around.kin.numel():
                mixed = mixed + around.from_kin(learned)
            return torch.cat([*heard, mixed])

        return hear


class Mixer(nn.Module):
    """A few channels travel by each head. On validation data, more of them gained little."""

    def __init__(self, width: int, heads: int, channels: int) -> None:
        super().__init__()
        self.heads = heads
        self.send = Dense(width, heads * channels, bias=False)
        self.receive = Dense(heads * channels, width, bias=False)

    def forward(self, hidden: Tensor, hear: Hearing) -> Tensor:
        sent = self.send(hidden)
        heard = hear(sent.view(self.heads, -1, sent.shape[-1])).view_as(sent)
        return self.receive(heard, onto=hidden)  # type: ignore[no-any-return]


def _unit(columns: Tensor) -> Tensor:
    return nn.functional.normalize(columns, dim=0)
