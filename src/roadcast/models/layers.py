"""Layers for channel-first tensors, (channel, ..., sensor).

With channels first and sensors last, a linear layer and a mix across sensors are each a single
matrix product on contiguous memory, and batches need no transposing on the way in or out.
"""

import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array
from torch import Tensor, nn

from roadcast.errors import RoadcastError
from roadcast.network.graph import Graph, without_links

DENSE_SENSORS = 1024  # the most for which a sensors x sensors matrix is held by choice
MOST_PAIRED_SENSORS = 3000  # and the most for a model that cannot do without one
# MKL leaves AVX-512 unused on AMD's processors, where oneDNN's products are over twice as quick.
HAS_WIDE_ONEDNN = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)
FEWEST_ONEDNN_COLUMNS = 1000  # each new shape has its own code generated, which fewer never repay


class Dense(nn.Module):
    """`nn.Linear` over the first axis, initialised alike."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(outputs, inputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(outputs, 1).uniform_(-bound, bound)) if bias else None

    def forward(self, values: Tensor, onto: Tensor | None = None) -> Tensor:
        """`onto` is added to the result, as a residual connection needs, without a new tensor."""
        flat, residual = values.flatten(1), None if onto is None else onto.flatten(1)
        addend = residual if self.bias is None else self.bias
        if _suits_onednn(flat):
            # No public call reaches this kernel without reordering its operands, at half the gain.
            product = torch.ops.mkldnn._linear_pointwise
            result: Tensor = product(self.weight, flat.contiguous().T, None, "none", [], "")
            result = result if addend is None else result.add_(addend)
        else:
            result = self.weight @ flat if addend is None else addend.addmm(self.weight, flat)
        if residual is not None and addend is not residual:
            result += residual
        return result if values.ndim == 2 else result.view(len(result), *values.shape[1:])


def _suits_onednn(flat: Tensor) -> bool:
    """Its kernel has no gradient."""
    return (
        HAS_WIDE_ONEDNN
        and not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
        and (flat.device.type, flat.dtype) == ("cpu", torch.float32)
        and flat.shape[0] > 0
        and flat.shape[1] >= FEWEST_ONEDNN_COLUMNS
    )


def matrices_in(module: nn.Module) -> list[nn.Parameter]:
    return [layer.weight for layer in module.modules() if isinstance(layer, Dense)]


def row_normalised(graph: Graph | None, sensors: int) -> Graph:
    """Each sensor's outgoing weights scaled to sum to 1; no graph is one without links."""
    if graph is None:
        return without_links(sensors)
    return csr_array(diags_array(1 / np.maximum(graph.sum(axis=1), 1e-12)) @ graph)


class Propagate(nn.Module):
    """Multiplies the sensor axis by a fixed matrix: dense while it is small, else sparse."""

    matrix: Tensor
    transposed: Tensor

    def __init__(self, matrix: Graph) -> None:
        super().__init__()
        for name, links in (("matrix", matrix), ("transposed", matrix.T.tocsr())):
            self.register_buffer(name, _as_tensor(links), persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        if self.matrix.layout == torch.strided:
            return values @ self.transposed
        product: Callable[..., Tensor] = _SparseProduct.apply
        return product(values, self.matrix, self.transposed)


class _SparseProduct(torch.autograd.Function):
    """PyTorch's own gradient transposes the matrix at every step, which no CUDA graph can hold."""

    @staticmethod
    def forward(context: Any, values: Tensor, matrix: Tensor, transposed: Tensor) -> Tensor:
        context.transposed = transposed
        return _sparse_product(matrix, values)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _sparse_product(context.transposed, gradients[0]), None, None


def _sparse_product(matrix: Tensor, values: Tensor) -> Tensor:
    with torch.autocast(values.device.type, enabled=False):  # sparse products are float32
        by_sensor = values.flatten(0, -2).T.contiguous().float()
        return (matrix @ by_sensor).to(values.dtype).T.contiguous().view(values.shape)


def _as_tensor(links: Graph) -> Tensor:
    if links.shape[0] <= DENSE_SENSORS:
        return torch.tensor(links.toarray(), dtype=torch.float32)
    links = links.sorted_indices()
    rows, columns, weights = (torch.tensor(x) for x in (links.indptr, links.indices, links.data))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # "in beta state"
        return torch.sparse_csr_tensor(rows, columns, weights.float(), links.shape)


def both_ways(graph: Graph | None, sensors: int) -> nn.ModuleList:
    """Means over each sensor's downstream and upstream neighbours; none without a graph."""
    graphs = () if graph is None else (graph, graph.T.tocsr())
    return nn.ModuleList(Propagate(row_normalised(each, sensors)) for each in graphs)


def check_dense(sensors: int) -> None:
    if sensors > MOST_PAIRED_SENSORS:
        raise RoadcastError(
            f"This model learns a weight for every pair of sensors, and takes at most "
            f"{MOST_PAIRED_SENSORS:,}; use anchornet for these {sensors:,}."
        )


def moving_average(steps: int, kernel: int) -> Tensor:
    """The (step, step) matrix of a centred moving average, repeating the values at each end."""
    sources = torch.arange(steps)[:, None] + torch.arange(kernel) - kernel // 2
    return nn.functional.one_hot(sources.clamp(0, steps - 1), steps).float().mean(1)


def quick_dropout(values: Tensor, share: float, training: bool) -> Tensor:
    """Dropout. On a CPU, where random numbers are costly, each mask is cut from one long one."""
    if values.is_cuda or not training or not share:
        return nn.functional.dropout(values, share, training)
    size = values.numel()
    masks = _long_mask(2 << size.bit_length(), share, values.dtype)
    start = int(torch.randint(len(masks) - size, ()))
    return values * masks[start : start + size].view(values.shape)


@lru_cache(maxsize=8)
def _long_mask(length: int, share: float, dtype: torch.dtype) -> Tensor:
    draws = torch.rand(length, generator=torch.Generator().manual_seed(0))
    return ((draws >= share) / (1 - share)).to(dtype)
