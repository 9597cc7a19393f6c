"""Layers for channel-first tensors, (channel, ..., sensor).

With channels first and sensors last, a linear layer and a mix across sensors are each a single
matrix product on contiguous memory, and batches need no transposing on the way in or out.
"""

import warnings

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array
from torch import Tensor, nn

from roadcast.network.graph import Graph, without_links

DENSE_SENSORS = 1024  # the most for which a sensors x sensors matrix is held


class Dense(nn.Module):
    """`nn.Linear` over the first axis, initialised alike."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(outputs, inputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(outputs, 1).uniform_(-bound, bound)) if bias else None

    def forward(self, values: Tensor, onto: Tensor | None = None) -> Tensor:
        """`onto` is added within the product, as a residual connection needs."""
        flat = values.flatten(1)
        addend: Tensor | None = self.bias
        if onto is not None:
            addend = onto.flatten(1) if addend is None else onto.flatten(1) + addend
        result = self.weight @ flat if addend is None else torch.addmm(addend, self.weight, flat)
        return result if values.ndim == 2 else result.view(len(result), *values.shape[1:])


def row_normalised(graph: Graph | None, sensors: int) -> Graph:
    """Each sensor's outgoing weights scaled to sum to 1; no graph is one without links."""
    if graph is None:
        return without_links(sensors)
    return csr_array(diags_array(1 / np.maximum(graph.sum(axis=1), 1e-12)) @ graph)


class Propagate(nn.Module):
    """Multiplies the sensor axis by a fixed matrix: dense while it is small, else sparse."""

    matrix: Tensor

    def __init__(self, matrix: Graph) -> None:
        super().__init__()
        links = matrix.tocoo()
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # "beta state"
            sparse = torch.sparse_coo_tensor(
                np.stack([links.row, links.col]),  # type: ignore[arg-type]
                links.data,  # type: ignore[arg-type]
                links.shape,
                dtype=torch.float32,
                check_invariants=True,
            )
            small = links.shape[0] <= DENSE_SENSORS
            held = sparse.to_dense().T.contiguous() if small else sparse.to_sparse_csr()
        self.register_buffer("matrix", held, persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        if self.matrix.layout == torch.strided:
            return values @ self.matrix
        with torch.autocast(values.device.type, enabled=False):  # sparse products are float32
            by_sensor = values.flatten(0, -2).T.float().contiguous()
            return (self.matrix @ by_sensor).T.reshape(values.shape).to(values.dtype)
