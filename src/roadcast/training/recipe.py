"""How a model is trained, as data: a list of stages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from torch import Tensor, nn

from roadcast.windows.batch import Batch, Targets
from roadcast.windows.corruptions import Corruption

Loss = Callable[[Batch, Targets], Tensor]


@dataclass(frozen=True)
class Optimiser:
    """Adam, with Muon in its place on any `matrices`."""

    rate: float
    weight_decay: float = 0.0
    decoupled: bool = False  # AdamW's decay, rather than an L2 penalty
    betas: tuple[float, float] = (0.9, 0.999)
    clip: float | None = None  # the greatest gradient norm
    matrices: Sequence[nn.Parameter] = ()
    matrix_rate: float = 0.0
    schedule: Literal["constant", "linear", "plateau"] = "constant"


@dataclass(frozen=True)
class Stage:
    name: str
    parameters: Sequence[nn.Parameter]  # the rest of the model is frozen
    losses: Sequence[Loss]  # taken in turn, one for each step
    optimiser: Optimiser
    batch_size: int
    epochs: float
    checks: int | None = None  # validation checks; by default, one an epoch
    patience: int | None = None  # checks without a better score before the stage ends
    keep_best: bool = True  # end with the weights that validated best, not the last ones
    average: bool = False  # validate and keep a moving average of the weights
    augment: Corruption | None = None
    low_precision: bool = False  # bfloat16 products, where the hardware has them
