"""Variants of a few real networks, so that the weights meet far more than those few.

A variant is some days of some sensors, changed in the ways that other agencies' data differs:
other shapes, smaller counts, drifting levels, closures and outages. Every array here is
(sensor, day, slot of day).
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter

from roadcast.network import Floats

UNCHANGED_SHARE = 0.35


def excerpt(readings: Floats, sensors: int, days: int, random: Generator) -> tuple[int, Floats]:
    """The position of its first day, and its readings: up to so many sensors and days."""
    first = int(random.integers(max(readings.shape[1] - days, 0) + 1))
    readings = readings[:, first : first + days]
    reporting = np.flatnonzero(~np.isnan(readings[..., readings.shape[2] // 2]).all(axis=1))
    return first, readings[random.permutation(reporting)[:sensors]]


def variant(readings: Floats, is_count: bool, random: Generator) -> Floats:
    if len(readings) and random.random() > UNCHANGED_SHARE:
        readings = _changed(readings, is_count, random)
    return np.ascontiguousarray(readings, np.float32)


def side_streets(counts: Floats, random: Generator) -> Floats:
    """The same traffic in small numbers, and with habits of its own: mostly noise, hour by hour."""
    values = counts / _levels(counts)
    if random.random() < 0.4:
        values *= _daily_shape(values.shape, 0.4, random)
    if random.random() < 0.3:
        values *= _changes_of_level(values.shape, True, random)
    return _recounted(values * _ragged_habits(values.shape, random), random)


def _levels(readings: Floats) -> Floats:
    present = (~np.isnan(readings)).sum((1, 2), keepdims=True)
    levels = np.nansum(readings, (1, 2), keepdims=True) / (present + 1) + 1e-3
    return np.asarray(levels, np.float32)


def _changed(readings: Floats, is_count: bool, random: Generator) -> Floats:
    def sometimes(chance: float) -> bool:
        return random.random() < chance

    shape = sensors, days, per_day = readings.shape
    if is_count and sometimes(0.25):  # a busier road, whose noise is smaller
        readings = readings + sum(
            random.permutation(readings) for _ in range(random.integers(1, 4))
        )
    level = _levels(readings)
    values = (readings / level).astype(np.float32)
    if not is_count and sometimes(0.15):  # travel times
        values = 1 / values.clip(0.1)
    if sometimes(0.6):
        values **= random.uniform(0.6, 1.4) if is_count else random.uniform(0.7, 2.2)
    if sometimes(0.25):  # a city that rises earlier or later
        shift = random.integers(-1, 3) * per_day // 24
        values = np.roll(values.reshape(sensors, -1), shift, axis=1).reshape(shape)
    if sometimes(0.35):
        values *= _daily_shape(shape, 0.4 if is_count else 0.04, random)
    if sometimes(0.3):
        values *= _drift(shape, 0.06 if is_count else 0.01, random)
    if sometimes(0.3):
        values *= _changes_of_level(shape, is_count, random)
    if sometimes(0.25):
        _change_shapes(values, is_count, random)
    if is_count and sometimes(0.25):
        values *= _ragged_habits(shape, random)
    if is_count and sometimes(0.35):
        values = _recounted(values, random)
    if sometimes(0.2):
        values[_outages(shape, random)] = np.nan
    if days > 14 and sometimes(0.2):  # the whole feed is down for days
        for start in random.integers(days, size=1 + days // 100):
            values[:, start : start + random.integers(1, 25)] = np.nan
    changed: Floats = values * np.sqrt(level).astype(np.float32)
    return changed


def _daily_shape(shape: tuple[int, ...], strength: float, random: Generator) -> Floats:
    turns = np.arange(1, 5)[:, None]
    phase = random.uniform(0, 2 * np.pi, (shape[0], 1, 4, 1))
    size = random.normal(0, strength, (shape[0], 1, 4, 1)) / turns
    waves = size * np.sin(turns * np.arange(shape[2]) * 2 * np.pi / shape[2] + phase)
    factors: Floats = np.exp(waves.sum(axis=2)).astype(np.float32)
    return factors


def _drift(shape: tuple[int, ...], strength: float, random: Generator) -> Floats:
    """A wandering level for each sensor, and one that all share."""
    hours, slot_hours = _log_uniform(6, 1000, random), 24 / shape[2]
    size = strength * random.uniform(0.3, 1.5) * np.sqrt(slot_hours) / hours**0.3
    shocks = random.standard_normal((shape[0] + 1, shape[1] * shape[2]), np.float32)
    wander = lfilter([size], [1, slot_hours / hours - 1], shocks)
    factors: Floats = np.exp(wander[1:] + random.random() * wander[:1]).astype(np.float32)
    return factors.reshape(shape)


def _changes_of_level(shape: tuple[int, ...], is_count: bool, random: Generator) -> Floats:
    """Roadworks, closures with a trickle, and diversions, which last from a day to months."""
    factors = np.ones((shape[0], shape[1] * shape[2]), np.float32)
    for _ in range(random.poisson(shape[0] * (shape[1] + 20) / 150)):
        length = int(shape[2] * _log_uniform(1, 200, random))
        start = random.integers(-length, factors.shape[1])
        factor = np.exp(random.normal(0, 0.5 if is_count else 0.15))
        if is_count and random.random() < 0.2:
            factor = _log_uniform(0.003, 0.2, random)
        factors[random.integers(shape[0]), max(start, 0) : start + length] *= factor
    return factors.reshape(shape)


def _change_shapes(values: Floats, is_count: bool, random: Generator) -> None:
    """For a spell, in place: a sensor's day takes another shape, or a clock goes wrong."""
    sensors, days, per_day = values.shape
    for _ in range(random.poisson(sensors * (days + 20) / 200)):
        length = int(_log_uniform(3, 200, random))
        start, kind = random.integers(-length, days), random.random()
        spell = values[:, max(start, 0) : start + length]
        own = spell[random.integers(sensors)][None]
        if kind < 0.7:
            own *= _daily_shape(own.shape, 0.4 if is_count else 0.05, random)
        elif kind < 0.85:
            own[:] = np.roll(own, random.integers(per_day), axis=2)
        elif kind < 0.85 + 0.5 / sensors:  # the publisher's, which moves every sensor by an hour
            spell[:] = np.roll(spell, random.choice([-1, 1]) * per_day // 24, axis=2)


def _ragged_habits(shape: tuple[int, ...], random: Generator) -> Floats:
    """Patterns that recur each day or each week, as signal plans make, and ones that never do."""

    def recurring(days: int, strongest: float) -> Floats:
        strength = strongest * random.random((shape[0], 1, 1)) ** 3
        pattern = strength * random.standard_normal((shape[0], days, shape[2]))
        return pattern.astype(np.float32).take(np.arange(shape[1]) % days, axis=1)

    factors: Floats = np.exp(recurring(1, 0.3) + recurring(7, 0.35) + recurring(shape[1], 0.45))
    return factors


def _recounted(values: Floats, random: Generator) -> Floats:
    """As a quiet road would count them."""
    mean = _log_uniform(3, 150, random) * random.lognormal(0, 0.5, (len(values), 1, 1))
    counts = random.poisson(np.nan_to_num(values * mean).clip(0, 1e6))
    return np.where(np.isnan(values), np.nan, counts / mean).astype(np.float32)


def _outages(shape: tuple[int, ...], random: Generator) -> NDArray[np.bool_]:
    slots = random.random(shape, np.float32) < random.uniform(0, 0.3)
    lost: NDArray[np.bool_] = slots | (random.random((*shape[:2], 1)) < random.uniform(0, 0.3))
    return lost


def _log_uniform(low: float, high: float, random: Generator) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))
