"""Whether two forecasters really differ, allowing for the dependence between nearby windows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.special import stdtrit

from roadcast.scoring.metrics import Errors, Sums
from roadcast.scoring.splits import WINDOW

RESAMPLES = 10_000
FEWEST_BLOCKS, FEWEST_WINDOWS = 3, 10  # with less, a gap is not tested
_BLOCKS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Gap:
    """A difference in pooled MAE, with its 95% interval and two-sided p-value."""

    difference: float
    low: float
    high: float
    p: float

    @property
    def significant(self) -> bool:
        return self.p < 0.05

    @property
    def tested(self) -> bool:
        """False where the period was too short to resample, so that nothing is known."""
        return bool(np.isfinite(self.low))


@dataclass(frozen=True)
class Comparison:
    overall: Gap
    by_step: tuple[Gap, ...]
    block: int  # windows in each resampled block


def overlap(horizon: int, spacing: float = 1) -> int:
    """How many later windows share readings with one, where issues are `spacing` steps apart."""
    return int(np.ceil(max(WINDOW, horizon) / spacing)) - 1


def compare(
    first: Errors,
    second: Errors,
    resamples: int = RESAMPLES,
    seed: int = 0,
    shared: int | None = None,
) -> Comparison:
    """A paired moving-block bootstrap of MAE(first) - MAE(second), on the same cells.

    Each resample divides summed errors by summed counts, so sparse windows weigh no more than
    in the headline MAE. Blocks are as long as the windows' overlap or the cube root of their
    number, whichever is greater. Windows with nothing to score are dropped first.

    Args:
        first: One forecaster's errors, by window.
        second: The other's.
        resamples: How many to draw.
        seed: Of the draws.
        shared: The windows' `overlap`. By default they are a step apart, and hold every step.
    """
    if not np.array_equal(first.counts, second.counts):
        raise ValueError("A paired comparison needs both forecasters scored on the same cells.")
    scored = first.counts.any(axis=1)
    differences = _with_total((first.absolute - second.absolute)[scored])
    columns = np.hstack([differences, _with_total(first.counts[scored])])
    windows = len(columns)
    shared = overlap(first.counts.shape[1]) if shared is None else shared
    block = max(round(windows ** (1 / 3)), shared, 1)
    observed = _ratios(columns.sum(axis=0, keepdims=True))[0]
    if windows < max(FEWEST_BLOCKS * block, FEWEST_WINDOWS):
        gaps = [Gap(float(value), -np.inf, np.inf, 1.0) for value in observed]
        return Comparison(gaps[0], tuple(gaps[1:]), block)

    running = np.vstack([np.zeros(columns.shape[1]), columns.cumsum(axis=0)])
    block_sums, blocks = running[block:] - running[:-block], round(windows / block)
    random, batches = np.random.default_rng(seed), -(-resamples * blocks // _BLOCKS_AT_ONCE)
    draws = []
    for batch in np.array_split(np.arange(resamples), batches):
        picks = random.integers(len(block_sums), size=len(batch) * blocks)
        picked = np.ones(len(picks)), picks, np.arange(len(batch) + 1) * blocks
        draws.append(_ratios(csr_array(picked, (len(batch), len(block_sums))) @ block_sums))
    resampled = np.vstack(draws)
    low, high = np.quantile(resampled, [0.025, 0.975], axis=0)
    p = (2 * np.minimum((resampled <= 0).mean(axis=0), (resampled >= 0).mean(axis=0))).clip(max=1)
    gaps = [Gap(*map(float, values)) for values in zip(observed, low, high, p, strict=True)]
    return Comparison(gaps[0], tuple(gaps[1:]), block)


def t_interval(values: ArrayLike) -> tuple[float, float]:
    """The mean of independent values, and the half-width of its 95% Student-t interval."""
    sample = np.asarray(values, float)
    if len(sample) < 2:
        return float(sample.mean()), float("nan")
    half_width = stdtrit(len(sample) - 1, 0.975) * sample.std(ddof=1) / np.sqrt(len(sample))
    return float(sample.mean()), float(half_width)


def _with_total(by_step: Sums) -> Sums:
    return np.hstack([by_step.sum(axis=1, keepdims=True), by_step])


def _ratios(sums: Sums) -> Sums:
    differences, counts = np.hsplit(sums, 2)
    return differences / np.maximum(counts, 1)
