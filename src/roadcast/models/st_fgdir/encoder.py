"""Equations 7 and 8: the GraphGRU that the current and anchor sequences share."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from roadcast.models.base import SensorAxes, Setup
from roadcast.models.layers import Dense
from roadcast.models.st_fgdir.graphs import Mix

TIME_FEATURES = 4


@dataclass(frozen=True)
class Cell:
    """A graph GRU's weights for one pass, on (channel, token) with the sensors innermost."""

    gates: Tensor
    gate_bias: Tensor
    candidate: Tensor
    candidate_bias: Tensor
    mix: Mix
    sensors: int

    def step(self, inputs: Tensor, state: Tensor) -> Tensor:
        """The next state. The `inputs` already hold their own mix over the graph."""

        def convolve(weight: Tensor, bias: Tensor, state: Tensor) -> Tensor:
            around = self.mix(state.view(-1, self.sensors)).view_as(state)
            return torch.addmm(bias, weight, torch.cat([inputs, state, around]))

        reset, update = convolve(self.gates, self.gate_bias, state).sigmoid_().chunk(2)
        proposal = convolve(self.candidate, self.candidate_bias, reset * state).tanh_()
        return torch.lerp(proposal, state, update)


class GraphGru(nn.Module):
    """A GRU whose gates are graph convolutions: a linear map of [input, state] and of its mix.

    That map is split by what it reads. The sensor embedding's share is computed once, and all
    the inputs are mixed over the graph before the recurrence, which then mixes only its state.
    Output channels are the reset gate, the update gate, then the candidate.
    """

    sensor_axes: ClassVar[SensorAxes] = {"sensor_embedding": (0,)}

    def __init__(self, setup: Setup, width: int, embedding: int) -> None:
        super().__init__()
        self.width = width
        self.sensor_embedding = nn.Parameter(torch.randn(setup.sensors, embedding))
        self.from_sensor = Dense(2 * embedding, 3 * width)
        self.from_input = Dense(2 * (2 + TIME_FEATURES), 3 * width, bias=False)
        self.gates = Dense(2 * width, 2 * width, bias=False)
        self.candidate = Dense(2 * width, width, bias=False)

    def forward(self, values: Tensor, observed: Tensor, times: Tensor, mix: Mix) -> Tensor:
        """The last state, (channel, view, window, sensor).

        Values and masks are (step, view, window, sensor), and times (step, feature, window).
        """
        shape, sizes = values.shape[1:], [2 * self.width, self.width]
        own = torch.stack([values, observed], 1)
        mixed, times = mix(own), times[:, :, None, :, None].expand(-1, -1, *shape)
        parts = [own, times, mixed, times * mix(own.new_ones(1, shape[-1]))]
        inputs = torch.cat([part.to(mixed.dtype) for part in parts], 1).flatten(2)

        identity = self.sensor_embedding.T
        fixed = self.from_sensor(torch.cat([identity, mix(identity)]))
        fixed = fixed[:, None].expand(-1, shape[0] * shape[1], -1).flatten(1)
        fixed_gates, fixed_candidate = fixed.split(sizes)
        to_gates, to_candidate = self.from_input.weight.split(sizes)
        gates = torch.cat([to_gates, self.gates.weight], 1).to(mixed.dtype)
        candidate = torch.cat([to_candidate, self.candidate.weight], 1).to(mixed.dtype)

        cell = Cell(gates, fixed_gates, candidate, fixed_candidate, mix, shape[-1])

        state = torch.zeros_like(fixed_candidate)
        for step in inputs:
            state = cell.step(step, state)
        return state.view(self.width, *shape)
