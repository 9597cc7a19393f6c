"""Sums, means and medians of hourly means that have gaps. They are never negative.

NumPy's `nansum`, `nanmean` and `nanmedian` give the same, and take several times as long.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from roadcast.anchors.diary import HOURS
from roadcast.network import Floats
from roadcast.network.clock import Integers

Counts = NDArray[np.uint8]


def zeroed(values: Floats) -> Floats:
    """With 0 in each gap."""
    filled: Floats = np.fmax(values, np.zeros(values.shape[1:], np.float32))
    return filled


def seen_in(values: Floats) -> Floats:
    """0 in each gap, and 1 elsewhere."""
    return np.equal(values, values).astype(np.float32)


def count_of(values: Floats) -> Counts:
    """How many there are along the first axis, which is shorter than 256."""
    counts: Counts = np.equal(values, values).view(np.uint8).sum(axis=0, dtype=np.uint8)
    return counts


def pick_days(days: Floats, positions: Integers) -> Floats:
    """From (sample, day, ...) values, each sample's days at (..., sample, day) positions."""
    first = days.shape[1] * np.arange(len(days))[:, None]
    picked: Floats = days.reshape(-1, *days.shape[2:]).take(first + positions, axis=0)
    return picked


def day_sums(values: Floats) -> Floats:
    """Over the last axis."""
    sums: Floats = np.einsum("...h->...", values)
    return sums


def span_sums(values: Floats, hours: int) -> Floats:
    """(sample, day, hour) values, summed over each span of so many hours."""
    return values @ np.eye(HOURS // hours, dtype=np.float32).repeat(hours, axis=0)


def mean_of(values: Floats) -> Floats:
    """Over the first axis; NaN where all are gaps."""
    means: Floats = zeroed(values).sum(axis=0) / count_of(values)
    return means


def median_of(values: Floats) -> tuple[Floats, Counts]:
    """Over the first axis, with the number of values behind each; NaN where that is none."""
    # A sorting network orders all the short columns at once; `np.sort` takes each in turn.
    planes, spare, counts = list(values.copy()), np.empty_like(values[0]), count_of(values)
    for low, high in _sorting_network(len(values)):
        np.fmin(planes[low], planes[high], out=spare)
        np.maximum(planes[low], planes[high], out=planes[high])  # so gaps go last
        planes[low], spare = spare, planes[low]
    ordered = np.stack(planes[: len(values) // 2 + 1])
    column = np.arange(counts.size).reshape(counts.shape)
    middles = (np.maximum(counts, 1) - 1) // 2, counts // 2
    lower, upper = (ordered.take(column + each.astype(int) * counts.size) for each in middles)
    return (lower + upper) / 2, counts


@cache
def _sorting_network(size: int) -> list[tuple[int, int]]:
    """The pairs that Batcher's odd-even merge sort compares."""
    powers = [2**exponent for exponent in range((size - 1).bit_length())]
    return [
        (low, low + apart)
        for run in powers
        for apart in reversed(powers[: run.bit_length()])
        for low in range(size - apart)
        if (low & apart) == apart % run and low // (2 * run) == (low + apart) // (2 * run)
    ]
