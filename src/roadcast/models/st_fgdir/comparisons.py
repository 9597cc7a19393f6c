"""Not in the paper: the stable decoder's own view of the readings, against two anchors."""

import torch
from torch import Tensor, nn

from roadcast.models.layers import Dense
from roadcast.models.st_fgdir.anchors import Anchor
from roadcast.models.st_fgdir.graphs import Mix
from roadcast.windows.batch import WINDOW_STEPS

MAGNIFY = 3.0  # differences are small beside standard scores


def comparisons(
    values: Tensor, masks: Tensor, last: Tensor, past: Anchor, future: Anchor
) -> Tensor:
    """(channel, view, window, sensor), from values and masks as (step, view, window, sensor).

    Pooling steadies an anchor, but blurs whatever repeats exactly from week to week. How closely
    the window has followed each anchor tells the decoder which one to trust.
    """
    departure = values - past.mean[:, None]
    departures = [departure * masks, (departure - past.to_exact[:, None]) * masks]
    ahead = torch.cat([future.mean - past.mean[-1:], future.to_exact, future.std])
    differences = [
        *departures,
        *(each.abs().mean(0, keepdim=True) for each in departures),
        (values - last) * masks,
        ahead[:, None].expand(-1, *last.shape[1:]),
    ]
    return torch.cat([MAGNIFY * torch.cat(differences), last])


class Comparer(nn.Module):
    """One layer over a sensor's comparisons and identity, and a narrower one for its neighbours."""

    def __init__(self, horizon: int, width: int, embedding: int) -> None:
        super().__init__()
        self.own = Dense(3 * (WINDOW_STEPS + horizon + 1) + embedding, 4 * width)
        self.shared = Dense(4 * width, width)

    def forward(self, compared: Tensor, sensor_embedding: Tensor, mix: Mix) -> Tensor:
        """Five widths of evidence, as (channel, view, window, sensor)."""
        identity = sensor_embedding.T[:, None, None].expand(-1, *compared.shape[1:])
        own = self.own(torch.cat([compared, identity])).relu()
        return torch.cat([own, mix(self.shared(own))])
