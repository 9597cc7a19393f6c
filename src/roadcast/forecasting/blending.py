"""Joining the fitted model and the anchor's two networks into one forecast. See `Anchor`."""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from roadcast.forecasting.block import ForecastBlock
from roadcast.forecasting.days_ahead import DaysAhead
from roadcast.network import Floats
from roadcast.network.clock import HOUR
from roadcast.windows.batch import Prediction

FADE_STEPS, FADE_SECONDS = 3, 1.5 * HOUR  # the longer of them takes a difference down to 1/e
LEAST_REACH = 1e-6
BLENDED = ("pretrained", "fitted")


def blended(
    pretrained: Prediction, fitted: Prediction, fitted_share: Floats, changed: Tensor | None
) -> Prediction:
    """What a model learned of a sensor no longer holds once that has `changed` its level."""
    assert pretrained.reach is not None and fitted.reach is not None  # noqa: PT018
    forecast, reach = fitted.forecast, fitted.reach
    if changed is not None:
        forecast = forecast.lerp(pretrained.forecast, changed)
        reach = reach.lerp(pretrained.reach, changed)
    share = torch.tensor(fitted_share, device=forecast.device)[:, None, None]
    return Prediction(
        pretrained.forecast.lerp(forecast, share),
        pretrained.reach.lerp(reach, share),
        dict(zip(BLENDED, (pretrained.forecast, forecast), strict=True)),
    )


def with_days(block: ForecastBlock, days: DaysAhead, day_share: Floats) -> ForecastBlock:
    """A block of the first steps, carried on to the horizon. `day_share` is shaped like it."""
    first_steps = day_share.shape[1]
    beyond = np.arange(1, days.forecast.shape[1] - first_steps + 1, dtype=np.float32)[:, None]
    fade = np.exp(-beyond / np.float32(max(FADE_STEPS, FADE_SECONDS / block.clock.step)))
    fade[fade < 1e-3] = 0

    def or_else(far: Floats, near: Floats) -> Floats:
        """Where the day network has nothing to go by, the last of the first steps is held."""
        if not (unknown := np.isnan(far)).any():
            return far
        steps = np.arange(far.shape[-2]).clip(max=first_steps - 1)
        return np.where(unknown, near[..., steps, :], far)

    def joined(far: Floats, near: Floats) -> Floats:
        far = or_else(far, near)
        difference = (1 - day_share) * (near - far[..., :first_steps, :])
        values: Floats = far + np.concatenate([difference, difference[..., -1:, :] * fade], axis=-2)
        return values

    return replace(
        block,
        forecast=joined(days.forecast, block.forecast).clip(min=0),
        usual=or_else(days.usual, block.usual),
        reach=joined(days.reach, block.reach * days.stretch).clip(min=LEAST_REACH),
        blended=block.blended | {"days": days.forecast},
        lately=[*block.lately, days.lately],
    )


def with_unseen_filled(
    block: ForecastBlock, unseen: NDArray[np.bool_], peers: int
) -> ForecastBlock:
    """A sensor with no reading yet gets the mean of the first `peers`, and a reach to match."""
    counted = ~unseen[:, None, :peers]
    total = block.forecast[..., :peers].sum(axis=2, where=counted, keepdims=True)
    mean = (total / counted.sum(axis=2, keepdims=True).clip(min=1)).astype(np.float32)
    chosen = unseen[:, None] & counted.any(axis=2, keepdims=True)
    return replace(
        block,
        forecast=np.where(chosen, mean, block.forecast),
        usual=np.where(chosen, mean, block.usual),
        reach=np.where(chosen, mean + LEAST_REACH, block.reach),
    )
