"""The weight update. It never waits for the device, so a whole step can be replayed as a graph."""

from collections import defaultdict

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from roadcast.training.recipe import Stage

MUON_MOMENTUM = 0.95


class Updater:
    """Applies a stage's optimiser, and keeps the moving average of its weights."""

    def __init__(self, stage: Stage, product_type: torch.dtype) -> None:
        self._spec, self._product_type = stage.optimiser, product_type
        self.parameters = list(stage.parameters)
        device = self.parameters[0].device
        self.pace = torch.zeros((), device=device)  # the share of the full learning rate
        self.averaging = torch.ones((), device=device)  # how far the average moves each step
        self.average = [p.detach().clone() for p in self.parameters] if stage.average else []

        by_shape = defaultdict(list)
        for matrix in self._spec.matrices:
            by_shape[tuple(sorted(matrix.shape))].append(matrix)
        self._matrices = list(by_shape.values())
        self._momenta = [torch.zeros_like(_stack_wide(group)) for group in self._matrices]

        with_muon = {id(matrix) for matrix in self._spec.matrices}
        self._others: list[Tensor] = [p for p in self.parameters if id(p) not in with_muon]
        self._means = [torch.zeros_like(p) for p in self._others]
        self._squares = [torch.zeros_like(p) for p in self._others]
        self._steps = [torch.zeros((), device=device) for _ in self._others]

    def state(self) -> list[Tensor]:
        """Every tensor that a step changes."""
        weights = [parameter.data for parameter in self.parameters]
        return [*weights, *self.average, *self._momenta, *self._means, *self._squares, *self._steps]

    @torch.no_grad()
    def step(self, gradients: list[Tensor]) -> None:
        if self._spec.clip is not None:
            shrink = (self._spec.clip / (nn.utils.get_total_norm(gradients) + 1e-6)).clamp(max=1)
            gradients = [gradient * shrink for gradient in gradients]
        gradient_of = dict(zip(map(id, self.parameters), gradients, strict=True))
        self._adam([gradient_of[id(parameter)].contiguous() for parameter in self._others])
        for group, momentum in zip(self._matrices, self._momenta, strict=True):
            self._muon(group, _stack_wide([gradient_of[id(matrix)] for matrix in group]), momentum)
        if self.average:
            for average, parameter in zip(self.average, self.parameters, strict=True):
                average.lerp_(parameter, self.averaging)

    def _adam(self, gradients: list[Tensor]) -> None:
        # The functional form: an Optimizer object would first import the compiler, for two seconds.
        adam(
            self._others,
            gradients,
            self._means,
            self._squares,
            [],
            self._steps,
            fused=True,
            decoupled_weight_decay=self._spec.decoupled,
            lr=self.pace * self._spec.rate,
            beta1=self._spec.betas[0],
            beta2=self._spec.betas[1],
            weight_decay=self._spec.weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )

    def _muon(self, group: list[nn.Parameter], gradients: Tensor, momentum: Tensor) -> None:
        """Jordan et al. (2024): Nesterov momentum, orthogonalised; one batch for each shape."""
        momentum.lerp_(gradients, 1 - MUON_MOMENTUM)
        directions = orthogonalise(gradients.lerp(momentum, MUON_MOMENTUM).to(self._product_type))
        rate = self.pace * self._spec.matrix_rate
        decay = 1 - rate * self._spec.weight_decay
        for matrix, direction in zip(group, directions.float() * rate, strict=True):
            rows, columns = matrix.shape
            tall = rows > columns
            matrix.mul_(decay)
            matrix.sub_(direction.T if tall else direction, alpha=max(1, rows / columns) ** 0.5)


def orthogonalise(wide: Tensor) -> Tensor:
    """Push the singular values of each (rows <= columns) matrix toward 1, by Newton-Schulz."""
    wide = wide / (wide.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = wide @ wide.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.7750, alpha=2.0315)
        wide = torch.baddbmm(wide, polynomial, wide, beta=3.4445)
    return wide


def _stack_wide(matrices: list[Tensor] | list[nn.Parameter]) -> Tensor:
    return torch.stack([(m.T if m.shape[0] > m.shape[1] else m).detach() for m in matrices])
