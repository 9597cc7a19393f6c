"""What the held-back tail is for, after training: calibrating intervals and a first score."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.intervals import Calibration, Group, scores
from roadcast.forecasting.predict import Predictor
from roadcast.network import Network
from roadcast.scoring.metrics import Errors
from roadcast.windows.batch import Batch

SCORED_TOKENS = 800_000  # windows x sensors; a longer tail is sampled evenly
DARKENED_SHARE = 0.2


def thinned(issues: range, sensors: int, tokens: int) -> range:
    """About `tokens` worth of the issues, at a stride that visits every time of day."""
    stride = max(round(len(issues) * sensors / tokens), 1)
    while np.gcd(stride, 30) > 1:
        stride += 1
    return issues[::stride]


def calibrate(
    forecaster: Forecaster, network: Network, issues: range
) -> tuple[Calibration, dict[str, dict[str, Any]]]:
    """The intervals' calibration, and pooled scores of the model and both baselines."""
    sensors, memory = len(network.sensors), forecaster.memory
    samples = []
    errors: dict[str, list[Errors]] = defaultdict(list)
    for block in forecaster.forecast_blocks(network, thinned(issues, sensors, SCORED_TOKENS)):
        samples.append((scores(block.forecast, block.reach, block.truth), block.group))
        for name, forecast in block.beside_baselines().items():
            errors[name].append(Errors.of(forecast, block.truth))

    # A tail may hold no outage and has no new sensor, so both are staged.
    as_new = Predictor(forecaster.model, forecaster.calibration, forecaster.device, range(sensors))
    in_outage = replace(as_new, new=forecaster.record.unread, corrupt=_darken)
    few = thinned(issues, sensors, SCORED_TOKENS // 8)
    for predictor, staged in ((as_new, [Group.NEW]), (in_outage, [Group.STALE, Group.DARK])):
        for block in predictor.forecast_blocks(memory, network, few):
            group = np.where(np.isin(block.group, staged), block.group, np.uint8(len(Group)))
            samples.append((scores(block.forecast, block.reach, block.truth), group))
    pooled = {name: Errors.joined(parts).pooled() for name, parts in errors.items()}
    return Calibration.of(samples), pooled


def _darken(batch: Batch) -> Batch:
    """Outages at some sensors, from one step long to longer than the window."""
    steps, token = len(batch.readings), batch.readings[:1]
    length = (torch.rand_like(token) * 2 * steps).ceil() * (torch.rand_like(token) < DARKENED_SHARE)
    lit = torch.arange(steps, 0, -1, device=token.device)[:, None, None] > length
    batch = replace(batch, drift=batch.drift * lit[:1])
    return batch.with_readings(batch.readings, batch.observed * lit)
