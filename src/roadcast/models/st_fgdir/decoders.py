"""Equations 11 and 17: projecting a sensor's evidence, and decoding it along the horizon."""

import torch
from torch import Tensor, nn

from roadcast.models.layers import Dense


class Decoder(nn.Module):
    """psi and Dec together: a projection, repeated for each step beside that step's time of day.

    Each step has its own output weights, which start at zero, so that training starts from
    the skip path.
    """

    def __init__(self, inputs: int, width: int, horizon: int, outputs: int) -> None:
        super().__init__()
        self.project = Dense(inputs, 2 * width)
        self.from_evidence = Dense(2 * width, width)
        self.from_time = Dense(2, width, bias=False)
        self.weight = nn.Parameter(torch.zeros(horizon, outputs, width))
        self.bias = nn.Parameter(torch.zeros(horizon, outputs, 1))

    def forward(self, evidence: Tensor, times: Tensor) -> Tensor:
        """(output, step, view, window, sensor), from times as (2, step, window)."""
        features = self.from_evidence(self.project(evidence).relu())
        timing = self.from_time(times).transpose(0, 1)[:, :, None, :, None].contiguous()
        hidden = (features + timing).relu_().flatten(2)
        decoded = torch.baddbmm(self.bias, self.weight, hidden).float()
        return torch.unflatten(decoded, 2, evidence.shape[1:]).transpose(0, 1)
