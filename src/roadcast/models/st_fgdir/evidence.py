"""Equations 9 to 15: the views of how far the present departs from its anchor."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from roadcast.models.layers import Dense
from roadcast.models.st_fgdir.anchors import Anchor
from roadcast.models.st_fgdir.graphs import Mix

MAD_FLOOR = 1e-3
PROBABILITY_FLOOR = 1e-8


@dataclass(frozen=True)
class Statistics:
    """Each is (channel, view, window, sensor)."""

    deviation: Tensor  # delta^raw
    spatial: Tensor  # delta^spa
    reliability: Tensor  # rho^obs, then the anchor's mean MAD, STD and log support


def statistics(values: Tensor, observed: Tensor, anchor: Anchor, mix: Mix) -> Statistics:
    """Equations 9 and 10, from (step, view, window, sensor) values and masks."""
    standardised = (values - anchor.mean[:, None]).abs() / anchor.mad[:, None].clamp(min=MAD_FLOOR)
    count = observed.sum(0, keepdim=True)
    deviation = (observed * standardised).sum(0, keepdim=True) / count.clamp(min=1)
    of_anchor = torch.stack([x.mean(0) for x in (anchor.mad, anchor.std, anchor.support.log1p())])
    of_anchor = of_anchor[:, None].expand(-1, *values.shape[1:])
    reliability = torch.cat([count / len(values), of_anchor])
    return Statistics(deviation, (deviation - mix(deviation)).abs(), reliability)


@dataclass(frozen=True)
class Assignment:
    """Each is (channel, view, window, sensor). The last view is the anchor's."""

    queries: Tensor  # Q
    recalled: Tensor  # V
    entropy: Tensor  # eta
    distance: Tensor  # delta^proto, from each other view to the anchor's


class Prototypes(nn.Module):
    """Equations 12 to 15: soft assignment of hidden states to a learned codebook."""

    def __init__(self, width: int, count: int, prototype_width: int) -> None:
        super().__init__()
        self.query = Dense(width, prototype_width)
        self.codebook = nn.Parameter(torch.randn(count, prototype_width))

    def forward(self, states: Tensor) -> Assignment:
        def times(matrix: Tensor, values: Tensor) -> Tensor:
            return torch.unflatten(matrix @ values.flatten(1), 1, values.shape[1:]).float()

        codebook, queries = self.codebook, self.query(states).float()
        shares = times(codebook / math.sqrt(codebook.shape[1]), queries).softmax(0)
        information = -shares * shares.clamp(min=PROBABILITY_FLOOR).log()
        entropy = information.sum(0, keepdim=True) / math.log(max(len(codebook), 2))
        apart = (codebook[:, None] - codebook).abs().sum(-1)
        distance = (shares[:, :-1] * times(apart, shares[:, -1:])).sum(0, keepdim=True)
        return Assignment(queries, times(codebook.T, shares), entropy, distance)
