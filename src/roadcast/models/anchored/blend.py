"""The anchor of "Climatology-Anchored Residual Learning for Spatio-Temporal Traffic Forecasting".

The defaults depart from the paper twice, and are more accurate for it. Where the last reading is
missing, persistence is the last value observed, not the 0 that marks the gap. And a res-* backbone
sees the readings less their climatology, where the paper's sees only the readings. The setting
`as-published` undoes both.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import huber_loss

from roadcast.anchors.levels import backing_off
from roadcast.models.base import Model, Settings, Setup, Track
from roadcast.models.baselines import KEY_SETTINGS, ClimatologyKey, last_value
from roadcast.training.recipe import Optimiser, Stage
from roadcast.windows.batch import Batch, Prediction, Targets
from roadcast.windows.gather import Inputs

INITIAL_LOGIT = -0.4


@dataclass(frozen=True)
class AnchoredConfig:
    """The paper's Table 1."""

    anchor: Literal["blend", "climatology", "none"] = "blend"
    key: ClimatologyKey = "daytype"
    repeat_zeros: bool = False
    centre: Literal["climatology", "window", "none"] = "climatology"  # what de-meaning subtracts
    rate: float = 2e-3
    schedule: Literal["plateau", "linear"] = "plateau"  # a short budget never reaches a plateau
    weight_decay: float = 1e-4
    batch_size: int = 32
    epochs: float = 40.0
    patience: int = 8
    low_precision: bool = True


Config = TypeVar("Config", bound=AnchoredConfig)

SHARED_SETTINGS: Settings = {
    "as-published": {"repeat_zeros": True, "centre": "window"},
    "repeat-zeros": {"repeat_zeros": True},
    **KEY_SETTINGS,
}


class BlendAnchor(nn.Module):
    """Equation 2: a convex blend of persistence and climatology, with one weight for each step."""

    def __init__(self, horizon: int) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.full((horizon,), INITIAL_LOGIT))

    @property
    def persistence_weights(self) -> Tensor:
        return self.logits.sigmoid()

    def forward(self, last: Tensor, usual: Tensor) -> Tensor:
        return torch.lerp(usual, last, self.persistence_weights[:, None, None])


class Anchored(Model[Config]):
    """Equation 3: the anchor plus a backbone's `residual`."""

    settings: ClassVar[Settings] = {
        "blend": {"anchor": "blend"},
        "climatology-only": {"anchor": "climatology"},
        "no-anchor": {"anchor": "none"},
        **SHARED_SETTINGS,
    }

    def __init__(self, config: Config, setup: Setup) -> None:
        super().__init__(config, setup)
        self.anchor = BlendAnchor(setup.horizon) if config.anchor == "blend" else None

    @classmethod
    def inputs(cls, config: Config, track: Track) -> Inputs:
        return Inputs(backing_off(config.key), main=1)

    def residual(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def forward(self, batch: Batch) -> Prediction:
        forecast = self.residual(batch).float()
        if self.anchor is not None:
            last = last_value(batch, self.setup.scale, self.config.repeat_zeros)
            return Prediction(forecast + self.anchor(last, batch.future.usual))
        return Prediction(forecast + batch.future.usual * (self.config.anchor == "climatology"))

    def recipe(self, windows: int) -> list[Stage]:
        config, parameters = self.config, list(self.parameters())
        stage = Stage(
            "training",
            parameters,
            [self._loss],
            Optimiser(config.rate, config.weight_decay, clip=5.0, schedule=config.schedule),
            config.batch_size,
            config.epochs,
            patience=config.patience,
            low_precision=config.low_precision,
        )
        return [stage] if parameters else []

    def filled(self, batch: Batch) -> Tensor:
        """The readings, with each gap read as persistence reads one."""
        gap = self.setup.scale.zero if self.config.repeat_zeros else batch.persistence()
        return batch.readings + (1 - batch.observed) * gap

    def de_meaned(self, batch: Batch) -> Tensor:
        """The history less its `centre`. A model with no anchor has no climatology to subtract."""
        history = self.filled(batch)
        if self.config.centre == "window":
            return history - history.mean(0)
        if "none" in (self.config.centre, self.config.anchor):
            return history
        departures = history - batch.past.usual
        return departures if self.config.repeat_zeros else departures * batch.observed

    def with_time_of_day(self, values: Tensor, batch: Batch) -> Tensor:
        """(3, step, window, sensor): the values, and the sine and cosine of the time of day."""
        angle = batch.past.slot_of_day[..., None] * (2 * math.pi / self.setup.slots_per_day)
        return torch.stack(torch.broadcast_tensors(values, angle.sin(), angle.cos()))

    def _loss(self, batch: Batch, targets: Targets) -> Tensor:
        return targets.mean(huber_loss(self(batch).forecast, targets.values, reduction="none"))


class Blend(Anchored[AnchoredConfig]):
    """The anchor alone."""

    config_type = AnchoredConfig
    settings: ClassVar[Settings] = SHARED_SETTINGS

    def residual(self, batch: Batch) -> Tensor:
        return torch.zeros_like(batch.future.usual)
