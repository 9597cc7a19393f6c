"""Equations 11 and 17: projecting a sensor's evidence, and decoding it along the horizon."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from roadcast.models.layers import Dense
from roadcast.models.st_fgdir.encoder import Cell
from roadcast.models.st_fgdir.graphs import Mix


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


class RecurrentDecoder(nn.Module):
    """Not in the paper: an autoregressive graph decoder, like that of its parent, ST-SSDL.

    The evidence gives a graph GRU its first state. Each step then reads the forecast of the step
    before, that forecast's mix over the graph, and the time of day. It never reads a true value.
    """

    def __init__(self, inputs: int, width: int, horizon: int, outputs: int) -> None:
        super().__init__()
        self.project = Dense(inputs, width)
        self.gates = Dense(4 + 2 * width, 2 * width, bias=False)
        self.candidate = Dense(4 + 2 * width, width, bias=False)
        self.gate_bias = nn.Parameter(torch.zeros(2 * width, 1))
        self.candidate_bias = nn.Parameter(torch.zeros(width, 1))
        self.weight = nn.Parameter(torch.zeros(horizon, outputs, width))
        self.bias = nn.Parameter(torch.zeros(horizon, outputs, 1))

    def forward(
        self,
        evidence: Tensor,
        times: Tensor,
        last: Tensor,
        mix: Mix,
        forecast_at: Callable[[slice, Tensor], Tensor],
    ) -> Tensor:
        """(step, view, window, sensor), from the `last` values as (1, view, window, sensor).

        `forecast_at` turns some steps' (output, step, view, window, sensor) into their forecast.
        """
        gates, candidate, shape = self.gates.weight, self.candidate.weight, evidence.shape[1:]
        cell = Cell(gates, self.gate_bias, candidate, self.candidate_bias, mix, shape[-1])
        state, forecasts = self.project(evidence.flatten(1)).tanh(), [last]
        for step, (weight, bias) in enumerate(zip(self.weight, self.bias, strict=True)):
            time = times[:, step, None, :, None].expand(-1, *shape)
            inputs = joined([forecasts[-1], mix(forecasts[-1]), time], state.dtype)
            state = cell.step(inputs.flatten(1), state)
            decoded = torch.addmm(bias, weight, state).float().view(-1, 1, *shape)
            forecasts.append(forecast_at(slice(step, step + 1), decoded))
        return torch.cat(forecasts[1:])


def joined(parts: list[Tensor], dtype: torch.dtype) -> Tensor:
    """Side by side along the channels, in the precision that the products run in."""
    return torch.cat([part.to(dtype) for part in parts])
