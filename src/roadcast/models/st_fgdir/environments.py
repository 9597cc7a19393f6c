"""The corrupted views that training sees: the paper's mild ones (its section 5.1), and ours."""

import torch
from torch import Tensor

from roadcast.windows.batch import Batch
from roadcast.windows.corruptions import add_noise, drop_block, drop_points


def window_deviation(batch: Batch) -> Tensor:
    """The standard deviation of each window and sensor's observed readings."""
    count = batch.observed.sum(0).clamp(min=1)
    centred = (batch.readings - batch.readings.sum(0) / count) * batch.observed
    return (centred.square().sum(0) / count).sqrt()


def _point(batch: Batch) -> Batch:
    return drop_points(batch, 0.15)


def _block(batch: Batch) -> Batch:
    return drop_block(batch, 2)


def _noise(batch: Batch) -> Batch:
    return add_noise(batch, 0.15 * window_deviation(batch))


ENVIRONMENT_PAIRS = ((_point, _block), (_block, _noise), (_noise, _point))


def damage(batch: Batch) -> Batch:
    """Each window is left alone, or meets one corruption at a random strength."""
    kind = torch.randint_like(batch.readings[:1, :, :1], 4)
    strength = torch.rand_like(kind)
    batch = drop_points(batch, (kind == 1) * 0.75 * strength)
    batch = drop_block(batch, (kind == 2) * (9 * strength).ceil())
    return add_noise(batch, (kind == 3) * 0.75 * strength)
