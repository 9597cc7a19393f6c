"""What a fitted model consists of."""

from dataclasses import dataclass, field
from typing import Any, Literal

import torch

from roadcast.forecasting.anchor import Anchor
from roadcast.forecasting.intervals import Calibration
from roadcast.forecasting.memory import Memory
from roadcast.models.base import Model
from roadcast.training.log import TrainingLog

Weights = Literal["own", "pretrained", "earlier"]


@dataclass(frozen=True)
class FitRecord:
    """How a model came to be."""

    seed: int
    effort: str
    start: int  # the first slot of the data that it was fitted on
    stop: int  # the slot after the last
    unread: list[int]  # the positions of sensors that had no reading to train on
    kept: Weights = "own"  # which weights did best on the held-back data
    seconds: float = 0.0
    log: TrainingLog = field(default_factory=TrainingLog)
    validation: dict[str, dict[str, Any]] = field(default_factory=dict)  # scores, by forecaster


@dataclass(frozen=True, eq=False, repr=False)
class ModelState:
    """All that forecasts depend on, and so all that a model file holds, but for the device."""

    name: str
    horizon: int
    model: Model[Any]  # with an anchor, it forecasts only the first steps of the horizon
    anchor: Anchor | None
    memory: Memory
    calibration: Calibration
    record: FitRecord
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))

    @property
    def uses_model(self) -> bool:
        """Whether the model's own weights have any share in a forecast."""
        return self.anchor is None or bool(self.anchor.fitted_share.any())

    @property
    def untrained_sensors(self) -> list[int]:
        """The positions of those that had no reading in training, or have come since."""
        return [*self.record.unread, *range(self.model.setup.sensors, len(self.memory.last_seen))]
