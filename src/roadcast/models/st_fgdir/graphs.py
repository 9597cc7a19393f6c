"""The graph over which the model mixes its sensors: the roads', or one learned from them."""

from collections.abc import Callable
from typing import ClassVar

import torch
from scipy.sparse import csr_array, diags_array, eye_array
from torch import Tensor, nn

from roadcast.models.base import SensorAxes, Setup
from roadcast.models.layers import row_normalised
from roadcast.network.graph import Graph

Mix = Callable[[Tensor], Tensor]  # along the last axis, which counts sensors

RANK = 16
UNLINKED_SHARE = 0.2  # the starting weight of all sensors alike, beside the roads' weight of 1


def normalised_graph(setup: Setup, symmetric: bool) -> Graph:
    """The road graph made undirected, with self-loops; then D^-1 A, or D^-1/2 A D^-1/2."""
    graph = csr_array(eye_array(setup.sensors))
    if setup.graph is not None and setup.graph.nnz:
        graph = csr_array(graph + setup.graph.maximum(setup.graph.T) / setup.graph.max())
    if not symmetric:
        return row_normalised(graph, setup.sensors)
    scaling = diags_array(graph.sum(axis=1) ** -0.5)
    return csr_array(scaling @ graph @ scaling)


class LearnedGraph(nn.Module):
    """Not in the paper: softmax(log A + S T^T), which starts near the road graph A."""

    sensor_axes: ClassVar[SensorAxes] = {"sensor_source": (0,), "sensor_target": (0,)}
    roads: Tensor

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        roads = torch.tensor(normalised_graph(setup, symmetric=False).toarray()).float()
        logits = (roads + UNLINKED_SHARE / setup.sensors).log()
        self.register_buffer("roads", logits, persistent=False)
        self.sensor_source = nn.Parameter(0.2 * torch.randn(setup.sensors, RANK))
        self.sensor_target = nn.Parameter(0.2 * torch.randn(setup.sensors, RANK))

    def forward(self) -> Mix:
        weights = (self.roads + self.sensor_source @ self.sensor_target.T).softmax(1).T
        return lambda values: values @ weights
