"""What the held-back tail is for, after training: scores, comparisons and the intervals."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch

from roadcast.forecasting.anchor import shipped
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.intervals import Calibration, Group
from roadcast.network import Network
from roadcast.scoring.metrics import Errors, Sums, mape_floor
from roadcast.windows.batch import Batch

# A long tail is sampled evenly, for about so many windows x sensors.
CALIBRATION_TOKENS = 150_000
SCORED_TOKENS = 100_000
DAY_NETWORK_COST = 15  # of a token, against one without that network
MOST_CELLS = 10_000_000
FEWEST_WINDOWS, FEWEST_TOKENS = 20, 100_000  # either is enough
STAGED_EVERY, FEWEST_STAGED_TOKENS = 5, 2500  # of the calibration's windows
EVEN_DAYS, EVEN_HORIZONS = 2, 30  # a tail of both counts as much as the pretrained calibration
DARKENED_SHARE = 0.2
COMPARED_SPANS = 8  # of the tail, which a comparison takes as independent


def thinned(issues: range, sensors: int, tokens: int) -> range:
    """About `tokens` worth of the issues, at a stride that visits every time of day."""
    stride = max(round(len(issues) * sensors / tokens), 1)
    while np.gcd(stride, 30) > 1:
        stride += 1
    return issues[::stride]


def affordable(forecaster: Forecaster, issues: range, tokens: int) -> range:
    """A sample of the issues that costs about as much as so many of the model's own tokens."""
    sensors = len(forecaster.network.sensors)
    if forecaster.memory.has_day_network:
        tokens //= DAY_NETWORK_COST
    tokens = min(tokens, MOST_CELLS // forecaster.horizon)
    fewest = max(min(FEWEST_WINDOWS * sensors, FEWEST_TOKENS), (COMPARED_SPANS + 2) * sensors)
    return thinned(issues, sensors, max(tokens, fewest))


def scored_issues(forecaster: Forecaster, network: Network, border: int) -> range:
    """The sample of the tail on which a fit reports its scores."""
    return affordable(forecaster, range(border - 1, network.stop - 1), SCORED_TOKENS)


def with_scores(forecaster: Forecaster, errors: Mapping[str, Errors]) -> Forecaster:
    pooled = {name: each.pooled() for name, each in errors.items()}
    return replace(forecaster, record=replace(forecaster.record, validation=pooled))


def held_back_errors(forecaster: Forecaster, network: Network, issues: range) -> dict[str, Errors]:
    """Of the model and both baselines, by window and step."""
    floor, errors = mape_floor(forecaster.network.readings), defaultdict(list)
    for block in forecaster.forecast_blocks(network, issues, intervals=False):
        for name, forecast in block.beside_baselines().items():
            errors[name].append(Errors.of(forecast, block.truth, floor))
    return {name: Errors.joined(parts) for name, parts in errors.items()}


def is_clearly_better(errors: Sums, rivals: Sums, margin: float) -> bool:
    """Whether errors are lower by this share, and by twice the gain's standard error.

    Both are totals on the same cells, in order of time.
    """
    scored = rivals > 0
    if scored.sum() < COMPARED_SPANS:
        return False
    gains = np.array(
        [span.sum() for span in np.array_split((rivals - errors)[scored], COMPARED_SPANS)]
    )
    standard_error = gains.std(ddof=1) * np.sqrt(COMPARED_SPANS)
    return bool(gains.sum() > max(margin * rivals.sum(), 2 * standard_error))


def calibrated(forecaster: Forecaster, network: Network, issues: range) -> Calibration:
    """From the errors on the tail. With an anchor, a short tail only moves the pretrained one."""
    chosen = affordable(forecaster, issues, CALIBRATION_TOKENS)
    samples = [
        (block.misses(), block.group) for block in forecaster.forecast_blocks(network, chosen)
    ]
    # A tail may hold no outage and has no new sensor, so both are staged.
    everyone = list(range(len(forecaster.network.sensors)))
    tokens = max(len(chosen) * len(everyone) // STAGED_EVERY, FEWEST_STAGED_TOKENS)
    few = thinned(chosen, len(everyone), tokens)
    as_new = replace(forecaster, record=replace(forecaster.record, unread=everyone))
    for blocks, staged in (
        (as_new.forecast_blocks(network, few), [Group.NEW]),
        (forecaster.forecast_blocks(network, few, _darken), [Group.STALE, Group.DARK]),
    ):
        for block in blocks:
            group = np.where(np.isin(block.group, staged), block.group, np.uint8(len(Group)))
            samples.append((block.misses(), group))
    calibration = Calibration.of(samples)
    if forecaster.anchor is None:
        return calibration
    days, horizons = len(issues) / network.clock.slots_per_day, len(issues) / forecaster.horizon
    return shipped()[1].moved_toward(
        calibration, min(days / (days + EVEN_DAYS), horizons / (horizons + EVEN_HORIZONS))
    )


def _darken(batch: Batch) -> Batch:
    """Outages at some sensors, from one step long to longer than the window."""
    steps, token = len(batch.readings), batch.readings[:1]
    length = (torch.rand_like(token) * 2 * steps).ceil() * (torch.rand_like(token) < DARKENED_SHARE)
    lit = torch.arange(steps, 0, -1, device=token.device)[:, None, None] > length
    batch = replace(batch, drift=batch.drift * lit[:1])
    return batch.with_readings(batch.readings, batch.observed * lit)
