"""The weight update. It never waits for the device, so a whole step can be replayed as a graph."""

from collections import defaultdict

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from roadcast.training.directions import Muon, Soap
from roadcast.training.recipe import Stage

TURN_EVERY = 10  # steps, for SOAP's axes; and after each of the first so many


class Updater:
    """Applies a stage's optimiser, and keeps the moving average of its weights."""

    def __init__(self, stage: Stage, product_type: torch.dtype) -> None:
        self._spec = stage.optimiser
        self.parameters = list(stage.parameters)
        device = self.parameters[0].device
        self.pace = torch.zeros((), device=device)  # the share of the full learning rate
        self.averaging = torch.ones((), device=device)  # how far the average moves each step
        self.average = [p.detach().clone() for p in self.parameters] if stage.average else []

        by_shape = defaultdict(list)
        for matrix in self._spec.matrices:
            by_shape[tuple(sorted(matrix.shape))].append(matrix)
        self._matrices = list(by_shape.values())
        self._methods = [
            Soap(stack) if self._spec.matrix_method == "soap" else Muon(stack, product_type)
            for stack in map(_stack_wide, self._matrices)
        ]

        matrix_ids = {id(matrix) for matrix in self._spec.matrices}
        self._others: list[Tensor] = [p for p in self.parameters if id(p) not in matrix_ids]
        self._means = [torch.zeros_like(p) for p in self._others]
        self._squares = [torch.zeros_like(p) for p in self._others]
        self._steps = [torch.zeros((), device=device) for _ in self._others]

    def state(self) -> list[Tensor]:
        """Every tensor that a step changes."""
        weights = [parameter.data for parameter in self.parameters]
        of_matrices = [tensor for method in self._methods for tensor in method.state()]
        return [*weights, *self.average, *of_matrices, *self._means, *self._squares, *self._steps]

    @torch.no_grad()
    def step(self, gradients: list[Tensor]) -> None:
        if self._spec.clip is not None:
            shrink = (self._spec.clip / (nn.utils.get_total_norm(gradients) + 1e-6)).clamp(max=1)
            gradients = [gradient * shrink for gradient in gradients]
        gradient_of = dict(zip(map(id, self.parameters), gradients, strict=True))
        self._adam([gradient_of[id(parameter)].contiguous() for parameter in self._others])
        for group, method in zip(self._matrices, self._methods, strict=True):
            self._move(group, method(_stack_wide([gradient_of[id(matrix)] for matrix in group])))
        if self.average:
            for average, parameter in zip(self.average, self.parameters, strict=True):
                average.lerp_(parameter, self.averaging)

    def after_step(self, number: int) -> None:
        """The work that is done only now and then, and so is no part of a replayed graph."""
        if number < TURN_EVERY or number % TURN_EVERY == 0:
            for method in self._methods:
                if isinstance(method, Soap):
                    method.turn_axes()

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

    def _move(self, group: list[nn.Parameter], directions: Tensor) -> None:
        rate = self.pace * self._spec.matrix_rate
        decay = 1 - rate * self._spec.weight_decay
        for matrix, direction in zip(group, directions * rate, strict=True):
            rows, columns = matrix.shape
            tall = rows > columns
            # An orthogonal direction has only as many units of size as its shorter side.
            size = (rows / columns) ** 0.5 if tall and self._spec.matrix_method == "muon" else 1
            matrix.mul_(decay).sub_(direction.T if tall else direction, alpha=size)


def _stack_wide(matrices: list[Tensor] | list[nn.Parameter]) -> Tensor:
    return torch.stack([(m.T if m.shape[0] > m.shape[1] else m).detach() for m in matrices])
