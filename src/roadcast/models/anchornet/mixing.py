"""How sensors hear from one another: along the roads, and by a learned adjacency."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from roadcast.models.base import SensorAxes, Setup
from roadcast.models.layers import DENSE_SENSORS, Dense, both_ways

_SAMPLED_ROWS = 30_000


class Neighbourhood(nn.Module):
    """What is fixed about the network: its roads both ways, and which sensors move together."""

    affinity: Tensor  # (2, sender, receiver); empty beyond `DENSE_SENSORS`
    sensor_axes: ClassVar[SensorAxes] = {"affinity": (1, 2)}

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.roads = both_ways(setup.graph, setup.sensors)
        side = setup.sensors if setup.sensors <= DENSE_SENSORS else 0
        self.register_buffer("affinity", torch.zeros(2, side, side))

    def measure(self, departures: Tensor) -> None:
        """Correlate (time, sensor) departures from the usual: at once, and as one leads another.

        A learned adjacency starts from these, rather than spending its few steps to find them.
        """
        if min(self.affinity.shape[1], len(departures) // 8) < 2:
            return
        departures = departures[-_SAMPLED_ROWS:].nan_to_num()
        smoothed = departures[:-2] + departures[1:-1] + departures[2:]
        each, now, later = _unit(departures), _unit(smoothed[:-4]), smoothed[4:]
        unforeseen = _unit(later - now * (now * later).sum(0))
        correlations = torch.stack([(each.T @ each).fill_diagonal_(0), now.T @ unforeseen])
        spread, mean = torch.std_mean(correlations, dim=1, keepdim=True)
        self.affinity.copy_(((correlations - mean) / (spread + 1e-6)).clamp(max=6))


class Mixer(nn.Module):
    """Half of the channels travel by the learned adjacency, and a quarter each way by road."""

    sensor_axes: ClassVar[SensorAxes] = {"sensor_key": (0,), "sensor_query": (0,)}

    def __init__(self, width: int, rank: int, sensors: int) -> None:
        super().__init__()
        self.send, self.receive = Dense(width, width, bias=False), Dense(width, width, bias=False)
        self.sensor_key = nn.Parameter(0.3 * torch.randn(sensors, rank))
        self.sensor_query = nn.Parameter(0.3 * torch.randn(sensors, rank))
        self.prior = nn.Parameter(torch.full((2,), 0.7))

    def forward(self, hidden: Tensor, around: Neighbourhood) -> Tensor:
        sent = self.send(hidden)
        by_road = [len(sent) // 4] * len(around.roads)
        *parts, rest = sent.split([*by_road, len(sent) - sum(by_road)])
        heard = [road(part) for road, part in zip(around.roads, parts, strict=True)]
        if around.affinity.numel():
            with torch.autocast(sent.device.type, enabled=False):
                prior = torch.tensordot(self.prior, around.affinity, dims=1)
                logits = torch.addmm(prior, self.sensor_key, self.sensor_query.T)
            heard.append(rest @ logits.softmax(0))
        else:  # through a few hubs, at a cost linear in the sensors
            heard.append(rest @ (3 * self.sensor_key).softmax(0) @ self.sensor_query.softmax(1).T)
        return self.receive(torch.cat(heard), onto=hidden)  # type: ignore[no-any-return]


def _unit(columns: Tensor) -> Tensor:
    return nn.functional.normalize(columns, dim=0)
