"""The two anchors as forecasts in their own right."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor

from roadcast.anchors.levels import backing_off
from roadcast.models.base import Model, Settings, Track
from roadcast.windows.batch import Batch, Prediction
from roadcast.windows.gather import Inputs, Scale

ClimatologyKey = Literal["daytype", "weekday", "holiday"]
KEY_SETTINGS: Settings = {key: {"key": key} for key in ("daytype", "weekday", "holiday")}


def last_value(batch: Batch, scale: Scale, repeat_zeros: bool) -> Tensor:
    """Persistence. With `repeat_zeros`, a missing last reading is the 0 that benchmarks store."""
    if repeat_zeros:
        return torch.where(batch.observed[-1:] > 0, batch.readings[-1:], scale.zero)
    return batch.persistence()


@dataclass(frozen=True)
class PersistenceConfig:
    repeat_zeros: bool = False


class Persistence(Model[PersistenceConfig]):
    """The last value observed, at every step."""

    config_type = PersistenceConfig
    settings: ClassVar[Settings] = {"repeat-zeros": {"repeat_zeros": True}}
    benchmark_track = "open"

    def forward(self, batch: Batch) -> Prediction:
        last = last_value(batch, self.setup.scale, self.config.repeat_zeros)
        return Prediction(last.expand_as(batch.future.usual))


@dataclass(frozen=True)
class ClimatologyConfig:
    key: ClimatologyKey = "holiday"


class Climatological(Model[ClimatologyConfig]):
    """The mean reading at this time of day, on days of this kind."""

    config_type = ClimatologyConfig
    settings = KEY_SETTINGS

    @classmethod
    def inputs(cls, config: ClimatologyConfig, track: Track) -> Inputs:
        return Inputs(backing_off(config.key), main=1)

    def forward(self, batch: Batch) -> Prediction:
        return Prediction(batch.future.usual)
