"""Which way to move weight matrices, given their gradients.

Each method takes a stack of matrices of one shape, with no more rows than columns.
"""

import math

import torch
from torch import Tensor

MOMENTUM = 0.95
COVARIANCE_DECAY, VARIANCE_DECAY = 0.95, 0.97


class Muon:
    """Jordan et al. (2024): Nesterov momentum, orthogonalised."""

    def __init__(self, like: Tensor, product_type: torch.dtype) -> None:
        self._momentum, self._product_type = torch.zeros_like(like), product_type

    def state(self) -> list[Tensor]:
        return [self._momentum]

    def __call__(self, gradients: Tensor) -> Tensor:
        return orthogonalise(_nesterov(self._momentum, gradients).to(self._product_type)).float()


class Soap:
    """Vyas et al. (2024): Adam, along the principal axes of the gradients' rows and columns."""

    def __init__(self, like: Tensor) -> None:
        self._momentum, self._variance = torch.zeros_like(like), torch.zeros_like(like)
        self._steps = like.new_zeros(())
        sides = like.shape[1:]
        self._axes = [torch.eye(n, device=like.device).repeat(len(like), 1, 1) for n in sides]
        self._covariances = [torch.zeros_like(axes) for axes in self._axes]

    def state(self) -> list[Tensor]:
        return [self._momentum, self._variance, self._steps, *self._axes, *self._covariances]

    def __call__(self, gradients: Tensor) -> Tensor:
        left, right = self._axes
        for covariance, side in zip(self._covariances, (gradients, gradients.mT), strict=True):
            covariance.baddbmm_(side, side.mT, beta=COVARIANCE_DECAY)
        both = torch.stack([gradients, _nesterov(self._momentum, gradients)])
        turned, momentum = left.mT @ both @ right
        self._variance.lerp_(turned.square(), 1 - VARIANCE_DECAY)
        self._steps += 1
        debias = _filled(VARIANCE_DECAY, self._steps).sqrt() / _filled(MOMENTUM, self._steps)
        directions: Tensor = momentum * debias / (self._variance.sqrt() + 1e-10)
        return left @ directions @ right.mT

    def turn_axes(self) -> None:
        """One power iteration toward the principal axes. The variances turn with them."""
        shares = []
        for axes, covariance in zip(self._axes, self._covariances, strict=True):
            # The axes are added so that a covariance of low rank leaves the rest of them in place.
            size = covariance.abs().amax((1, 2), keepdim=True) + 1e-30
            turned = torch.linalg.qr(torch.baddbmm(axes, covariance / size, axes, beta=1e-6)).Q
            shares.append((turned.mT @ axes).square())
            axes.copy_(turned)
        self._variance.copy_(shares[0] @ self._variance @ shares[1].mT)


def orthogonalise(wide: Tensor) -> Tensor:
    """Push the singular values of each matrix toward 1, by Newton-Schulz."""
    wide = wide / (wide.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = wide @ wide.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.7750, alpha=2.0315)
        wide = torch.baddbmm(wide, polynomial, wide, beta=3.4445)
    return wide


def _filled(decay: float, steps: Tensor) -> Tensor:
    """The total weight in a moving average that started at 0."""
    return -(steps * math.log(decay)).expm1()


def _nesterov(momentum: Tensor, gradients: Tensor) -> Tensor:
    """Add the gradients to the `momentum`, and look one step ahead."""
    return gradients.lerp(momentum.lerp_(gradients, 1 - MOMENTUM), MOMENTUM)
