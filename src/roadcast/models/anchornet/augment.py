"""What training windows are put through, so that the model copes with the same in service."""

from dataclasses import replace

import torch
from torch import Tensor, rand_like

from roadcast.models.anchornet.config import AnchorNetConfig
from roadcast.models.anchornet.features import RECENT, WEEKLY
from roadcast.windows.batch import WINDOW_STEPS, Batch, Expected
from roadcast.windows.corruptions import add_noise, drop_block, drop_points

OUTDATED_BY = 0.3  # the deviation of the log of the factor by which an outdated anchor is off


def augment(batch: Batch, config: AnchorNetConfig, zero: float) -> Batch:
    """`zero` is the standard score of a reading of 0."""
    token, window = batch.readings[:1], batch.readings[:1, :, :1]
    remembered = (rand_like(window) >= config.forgetful).float()
    outage = rand_like(token) / config.dark  # dark below 1, and dark for long below a half

    # Traffic moves on from any climatology, so its level must not be trusted as training's is.
    spreads = torch.randn_like(token).mul_(config.jitter)
    growth = (OUTDATED_BY * torch.randn_like(token)).expm1_() * (rand_like(token) < config.outdated)
    past, future = (
        spreads * each.spread + growth * (each.usual - zero) for each in (batch.past, batch.future)
    )
    batch = replace(
        batch,
        past=_shifted(batch.past, past, remembered),
        future=_shifted(batch.future, future, remembered),
        drift=(batch.drift - past.mean(0)) * (remembered * (outage >= 0.5)),
    )
    observed = batch.observed * (outage >= 1)
    observed[:-WINDOW_STEPS] *= remembered
    batch = batch.with_readings(batch.readings, observed)

    kind, strength = (3 * rand_like(window) / config.corrupted).floor(), rand_like(window)
    batch = drop_points(batch, (kind == 0) * 0.7 * strength)
    batch = drop_block(batch, (kind == 1) * (8 * strength).ceil())
    return add_noise(batch, (kind == 2) * 0.7 * strength)


def without_climatology(batch: Batch, share: float) -> Batch:
    """Some sensors as they are on their first day."""
    support = batch.past.support * (rand_like(batch.readings[:1]) >= share)
    return replace(batch, past=replace(batch.past, support=support))


def _shifted(expected: Expected, shift: Tensor, remembered: Tensor) -> Expected:
    levels = expected.levels + shift
    levels[RECENT:].lerp_(levels[WEEKLY], 1 - remembered)
    return replace(expected, levels=levels)
