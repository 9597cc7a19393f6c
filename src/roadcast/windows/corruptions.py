"""Damage to a batch's readings, as sensors and feeds inflict it.

Each corruption touches only the last 12 steps, before any feature is computed from them. Its
strength is a number, or a tensor that broadcasts against (step, window, sensor).
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import pad

from roadcast.windows.batch import WINDOW_STEPS, Batch

Corruption = Callable[[Batch], Batch]


def drop_points(batch: Batch, share: float | Tensor) -> Batch:
    """Lose each reading independently."""
    return _without(batch, torch.rand_like(batch.readings[-WINDOW_STEPS:]) < share)


def drop_block(batch: Batch, length: int | Tensor) -> Batch:
    """Lose one run of steps for each window and sensor, starting anywhere that it fits."""
    first = (torch.rand_like(batch.readings[:1]) * (WINDOW_STEPS + 1 - length)).floor()
    offset = torch.arange(WINDOW_STEPS, device=first.device)[:, None, None] - first
    return _without(batch, (offset >= 0) & (offset < length))


def add_noise(batch: Batch, deviation: float | Tensor) -> Batch:
    """Add Gaussian noise, in standard scores."""
    noise = torch.randn_like(batch.readings[-WINDOW_STEPS:]) * deviation
    return batch.with_readings(batch.readings + _aligned(noise, batch), batch.observed)


def _without(batch: Batch, lost: Tensor) -> Batch:
    kept = 1 - _aligned(lost.to(batch.observed.dtype), batch)
    return batch.with_readings(batch.readings, batch.observed * kept)


def _aligned(latest: Tensor, batch: Batch) -> Tensor:
    return pad(latest, (0, 0, 0, 0, len(batch.readings) - WINDOW_STEPS, 0))
