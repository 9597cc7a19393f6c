"""How a model is trained, as data: a list of stages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, Self

import torch
from torch import Tensor, nn

from roadcast.windows.batch import Targets
from roadcast.windows.corruptions import Corruption

Loss = Callable[[Any, Targets], Tensor]  # from a source's batch and its targets
RESUMED_WARM_UP = 0.4


class Source(Protocol):
    """Where batches come from: windows of readings, or days for the day network."""

    @property
    def device(self) -> torch.device: ...

    def examples(self, ids: Tensor) -> tuple[Any, Targets]:
        """The batch and targets of these examples. A window's id is its issue slot."""

    def passes(self, ids: Tensor) -> Sequence[Tensor]:
        """The ids in groups of the best size for a forward pass without gradients."""


@dataclass(frozen=True)
class Optimiser:
    """Adam, with Muon or SOAP in its place on any `matrices`.

    Attributes:
        rate: Adam's learning rate.
        weight_decay: An L2 penalty, or with `decoupled`, AdamW's decay.
        decoupled: Whether the decay is AdamW's.
        betas: Adam's two moment decays.
        clip: The greatest gradient norm.
        matrices: Weights for the `matrix_method` to train.
        matrix_rate: Their learning rate.
        schedule: A constant rate, one that falls in a line, or one that halves on a plateau.
        matrix_method: Muon, or SOAP, which learns more from each noisy batch.
        warm_up: The share of a linear schedule over which the rate first rises.
    """

    rate: float
    weight_decay: float = 0.0
    decoupled: bool = False
    betas: tuple[float, float] = (0.9, 0.999)
    clip: float | None = None
    matrices: Sequence[nn.Parameter] = ()
    matrix_rate: float = 0.0
    schedule: Literal["constant", "linear", "plateau"] = "constant"
    matrix_method: Literal["muon", "soap"] = "muon"
    warm_up: float = 0.03


@dataclass(frozen=True)
class Stage:
    """One run of training.

    Attributes:
        name: Shown with its progress.
        parameters: What it trains. The rest of the model is frozen.
        losses: Functions of a batch and its targets, taken in turn, one for each step.
        optimiser: How the parameters are updated.
        batch_size: Windows in each step.
        epochs: Passes through the training windows.
        checks: How many times it validates; by default, once an epoch.
        patience: Checks without a better score before the stage ends.
        keep_best: End with the weights that validated best, not the last ones.
        average: Validate and keep a moving average of the weights.
        augment: Applied to each training batch.
        low_precision: Use bfloat16 products, where the hardware has them.
    """

    name: str
    parameters: Sequence[nn.Parameter]
    losses: Sequence[Loss]
    optimiser: Optimiser
    batch_size: int
    epochs: float
    checks: int | None = None
    patience: int | None = None
    keep_best: bool = True
    average: bool = False
    augment: Corruption | None = None
    low_precision: bool = False

    def resumed(self, name: str, epochs: float, pace: float) -> Self:
        """For weights that are trained already: `epochs` more, under a new `name`.

        `pace` is a share of the rates. They rise slowly, because an optimiser's first steps know
        nothing of the gradients' sizes, and would undo much of the training.
        """
        optimiser = replace(
            self.optimiser,
            rate=pace * self.optimiser.rate,
            matrix_rate=pace * self.optimiser.matrix_rate,
            schedule="linear",
            warm_up=RESUMED_WARM_UP,
        )
        return replace(self, name=name, optimiser=optimiser, epochs=epochs)
