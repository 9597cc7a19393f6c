"""What the held-back tail is for, after training: scores, comparisons and the intervals."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import torch

from roadcast.forecasting.anchor import shipped
from roadcast.forecasting.block import ForecastBlock
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.intervals import Calibration, Group
from roadcast.network import Network
from roadcast.scoring.metrics import Errors, Sums, mape_floor
from roadcast.windows.batch import Batch
from roadcast.windows.corruptions import Corruption

# A long tail is sampled evenly, for about so many windows x sensors.
CALIBRATION_TOKENS = 150_000
STAGED_TOKENS = 30_000
SCORED_TOKENS = 100_000
DAY_NETWORK_COST = 15  # of a token, against one without that network
MOST_CELLS = 10_000_000
WINDOWS_PER_MILLION = 400  # at least, however many sensors: they all share a window's time of day
FEWEST_WINDOWS = 10
EVEN_DAYS, EVEN_HORIZONS = 2, 30  # a tail of both counts as much as the pretrained calibration
DARKENED_SHARE = 0.2
COMPARED_SPANS = 8  # of the tail, which a comparison takes as independent


class Sample(NamedTuple):
    """Of the tail's forecasts."""

    issues: range
    thinning: int  # see `Forecaster.forecast_blocks`

    @classmethod
    def of(cls, forecaster: Forecaster, issues: range, tokens: int) -> Self:
        """It costs about as much as so many of the model's own tokens."""
        sensors, has_days = len(forecaster.network.sensors), forecaster.memory.has_day_network
        windows = max(tokens / sensors / (1 + has_days), WINDOWS_PER_MILLION * tokens / 1e6)
        windows = max(min(windows, MOST_CELLS / forecaster.horizon / sensors), FEWEST_WINDOWS)
        issues = thinned(issues, sensors, round(windows * sensors))
        thinning = round(len(issues) * sensors * DAY_NETWORK_COST / tokens) if has_days else 1
        return cls(issues, min(max(thinning, 1), sensors))

    def blocks(
        self,
        forecaster: Forecaster,
        network: Network,
        corrupt: Corruption | None = None,
        intervals: bool = True,
    ) -> Iterator[ForecastBlock]:
        return forecaster.forecast_blocks(
            network, self.issues, corrupt, intervals=intervals, thinning=self.thinning
        )


def thinned(issues: range, sensors: int, tokens: int) -> range:
    """About `tokens` worth of the issues, at a stride that visits every time of day."""
    stride = max(round(len(issues) * sensors / tokens), 1)
    while np.gcd(stride, 30) > 1:
        stride += 1
    return issues[::stride]


def scored_sample(forecaster: Forecaster, network: Network, border: int) -> Sample:
    """The sample of the tail on which a fit reports its scores."""
    return Sample.of(forecaster, range(border - 1, network.stop - 1), SCORED_TOKENS)


def with_scores(forecaster: Forecaster, errors: Mapping[str, Errors]) -> Forecaster:
    pooled = {name: each.pooled() for name, each in errors.items()}
    return replace(forecaster, record=replace(forecaster.record, validation=pooled))


def held_back_errors(forecaster: Forecaster, network: Network, sample: Sample) -> dict[str, Errors]:
    """Of the model and both baselines, by window and step."""
    floor, errors = mape_floor(forecaster.network.readings), defaultdict(list)
    for block in sample.blocks(forecaster, network, intervals=False):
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
    blocks = Sample.of(forecaster, issues, CALIBRATION_TOKENS).blocks(forecaster, network)
    samples = [(block.misses(), block.group) for block in blocks]
    # A tail may hold no outage and has no new sensor, so both are staged.
    few = Sample.of(forecaster, issues, STAGED_TOKENS)
    everyone = list(range(len(forecaster.network.sensors)))
    as_new = replace(forecaster, record=replace(forecaster.record, unread=everyone))
    for blocks, staged in (
        (few.blocks(as_new, network), [Group.NEW]),
        (few.blocks(forecaster, network, _darken), [Group.STALE, Group.DARK]),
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
