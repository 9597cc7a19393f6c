"""anchornet's corrector in a form that serves any network: the pretrained first steps."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from roadcast.models.anchornet.config import AnchorNetConfig
from roadcast.models.anchornet.corrector import Corrector
from roadcast.models.anchornet.features import Tokens, feature_count, inputs_for, tokenise
from roadcast.windows.batch import Batch, Expected, Prediction
from roadcast.windows.gather import Scale

FIRST_STEPS = 12
OWN_SCALE = Scale(mean=1.0, deviation=0.4)  # of readings as multiples of their own level
EXTRA_FEATURES = 3


@dataclass(frozen=True)
class PortableConfig:
    width: int = 96
    blocks: int = 3


class Portable(nn.Module):
    """Measures each window of each sensor by its own level, so no unit or size shows through."""

    def __init__(self, config: PortableConfig) -> None:
        super().__init__()
        self.config = config
        shape = AnchorNetConfig(
            width=config.width, blocks=config.blocks, embedding=1, calendar_dropout=0.3
        )
        features = feature_count(inputs_for("open"), FIRST_STEPS) + EXTRA_FEATURES
        self.corrector = Corrector(shape, FIRST_STEPS, features)

    def forward(self, tokens: Tokens) -> Prediction:
        """In standard scores of `OWN_SCALE`."""
        prediction: Prediction = self.corrector(tokens, None)
        return prediction

    def predict(self, batch: Batch, scale: Scale, slots_per_day: int) -> Prediction:
        """In standard scores of `scale`, like the batch."""
        rescaling = Rescaling.of(batch, scale)
        # Its weights stay on the CPU, where every forecaster shares them.
        tokens = rescaling.tokens(batch, slots_per_day)
        own = self.forward(Tokens(*(plane.cpu() for plane in vars(tokens).values())))
        assert own.reach is not None
        forecast, reach = own.forecast.to(batch.readings), own.reach.to(batch.readings)
        return Prediction(rescaling.back(forecast), reach * rescaling.unit)


@dataclass(frozen=True)
class Rescaling:
    """Between a network's standard scores and each token's own."""

    level: Tensor  # (1, window, sensor): the token's level, as one of the network's scores
    unit: Tensor  # (1, window, sensor): one of the token's scores, in the network's

    @classmethod
    def of(cls, batch: Batch, scale: Scale) -> "Rescaling":
        last, seen = batch.persistence(), batch.observed.sum(0, keepdim=True)
        recent = (batch.readings.sum(0, keepdim=True) + last) / (seen + 1)
        usual = (batch.past.usual.mean(0) + batch.future.usual.mean(0)) / 2
        typical = torch.where(seen > 0, (recent + usual) / 2, usual)
        level = torch.where(batch.future.support[-1:] > 0.5, typical, recent)
        above_zero = (level - scale.zero).clamp(min=0) + 0.2 * batch.future.spread.mean(0) + 1e-5
        return cls(above_zero + scale.zero, OWN_SCALE.deviation * above_zero)

    def into(self, scores: Tensor) -> Tensor:
        return (scores - self.level) / self.unit

    def back(self, scores: Tensor) -> Tensor:
        return torch.addcmul(self.level, scores, self.unit)

    def tokens(self, batch: Batch, slots_per_day: int) -> Tokens:
        def rescaled(expected: Expected) -> Expected:
            levels, spread = self.into(expected.levels), expected.spread / self.unit
            return replace(expected, levels=levels, spread=spread)

        own = replace(
            batch.with_readings(self.into(batch.readings), batch.observed),
            past=rescaled(batch.past),
            future=rescaled(batch.future),
            last_seen=self.into(batch.last_seen),
            drift=batch.drift / self.unit,
        )
        tokens = tokenise(own, OWN_SCALE, slots_per_day)
        support = batch.future.support[-1:]
        fineness = torch.full_like(support, math.log(slots_per_day / 96))
        roughness = (own.readings.diff(dim=0) * own.observed[1:] * own.observed[:-1]).abs().mean(0)
        extra = [support.clamp(max=30).log1p() - 2, fineness, (roughness[None] + 0.01).log() + 2]
        # A quiet night's level is tiny beside the day before it, so large features are damped.
        features = torch.cat([_asinh_(tokens.features.mul_(1.5)), *extra])
        return replace(tokens, features=features)


def _asinh_(values: Tensor) -> Tensor:
    """On a CPU, PyTorch's takes ten times as long as NumPy's."""
    if values.is_cuda:
        return values.asinh_()
    np.arcsinh(values.numpy(), out=values.numpy())
    return values
