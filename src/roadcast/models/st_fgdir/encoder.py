"""Equations 7 and 8: the GraphGRU that the current and anchor sequences share."""

from typing import ClassVar

import torch
from scipy.sparse import csr_array, diags_array, eye_array
from torch import Tensor, nn

from roadcast.models.base import SensorAxes, Setup
from roadcast.models.layers import Dense, Propagate, row_normalised
from roadcast.network.graph import Graph

TIME_FEATURES = 4


def normalised_graph(setup: Setup, symmetric: bool) -> Graph:
    """The road graph made undirected, with self-loops; then D^-1 A, or D^-1/2 A D^-1/2."""
    graph = csr_array(eye_array(setup.sensors))
    if setup.graph is not None and setup.graph.nnz:
        graph = csr_array(graph + setup.graph.maximum(setup.graph.T) / setup.graph.max())
    if not symmetric:
        return row_normalised(graph, setup.sensors)
    scaling = diags_array(graph.sum(axis=1) ** -0.5)
    return csr_array(scaling @ graph @ scaling)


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

    def forward(self, values: Tensor, observed: Tensor, times: Tensor, mix: Propagate) -> Tensor:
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

        def convolve(weight: Tensor, onto: Tensor, step: Tensor, state: Tensor) -> Tensor:
            around = mix(state.view(-1, shape[-1])).view_as(state)
            return torch.addmm(onto, weight, torch.cat([step, state, around]))

        state = torch.zeros_like(fixed_candidate)
        for step in inputs:
            reset, update = convolve(gates, fixed_gates, step, state).sigmoid_().chunk(2)
            proposal = convolve(candidate, fixed_candidate, step, reset * state).tanh_()
            state = torch.lerp(proposal, state, update)
        return state.view(self.width, *shape)
