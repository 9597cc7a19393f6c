"""One training step: gather, augment, differentiate, update. On a GPU, replayed as one graph."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from roadcast.training.devices import Processes, has_bfloat16
from roadcast.training.optimisers import Updater
from roadcast.training.recipe import Loss, Source, Stage


class Stepper:
    """Takes a stage's steps. `loss_total` accumulates on the device until it is read."""

    def __init__(self, stage: Stage, source: Source, first: Tensor, processes: Processes) -> None:
        """`first` is any batch of example ids; all later ones must be the same size."""
        self._stage, self._source, self._processes = stage, source, processes
        self._low_precision = stage.low_precision and has_bfloat16(source.device)
        self.updater = Updater(stage, torch.bfloat16 if self._low_precision else torch.float32)
        self.loss_total = torch.zeros((), device=source.device)
        self._ids = first.clone()
        steps: dict[Loss, Callable[[], None]] = {x: partial(self._step, x) for x in stage.losses}
        if source.device.type == "cuda" and processes.size == 1:
            steps = {loss: self._captured(step) for loss, step in steps.items()}
        self._steps = [steps[loss] for loss in stage.losses]

    def __call__(self, number: int, ids: Tensor) -> None:
        self._ids.copy_(ids)
        self._steps[number % len(self._steps)]()
        self.updater.after_step(number)

    def _step(self, loss_of: Loss) -> None:
        batch, targets = self._source.examples(self._ids)
        if self._stage.augment is not None:
            batch = self._stage.augment(batch)
        weight: Tensor | float = 1.0
        if self._processes.size > 1:
            # Every process draws the whole batch alike and keeps its share. Weighted by that
            # share's observed cells, the summed gradient is the one a single process computes.
            cells = targets.observed.sum().clamp(min=1)
            batch, targets = (
                batch.windows(self._processes.share),
                targets.windows(self._processes.share),
            )
            weight = targets.observed.sum() / cells
        with torch.autocast(
            self._source.device.type, torch.bfloat16, self._low_precision, cache_enabled=False
        ):
            loss = loss_of(batch, targets) * weight
        gradients = torch.autograd.grad(loss, self.updater.parameters, materialize_grads=True)
        total, *summed = self._processes.add_up([loss.detach(), *gradients])
        self.updater.step(summed)
        self.loss_total += total

    def _captured(self, step: Callable[[], None]) -> Callable[[], None]:
        state = [*self.updater.state(), self.loss_total]
        before = [tensor.clone() for tensor in state]
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):  # libraries must allocate their workspaces before capture
            step()
            step()
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=side):
            step()
        copy_into(state, before)
        return graph.replay


def copy_into(targets: list[Tensor], sources: list[Tensor]) -> None:
    """In place, because a captured graph holds the tensors' addresses."""
    for target, source in zip(targets, sources, strict=True):
        target.copy_(source)
