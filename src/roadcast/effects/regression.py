"""Fitting one signal's effect, a product of three parts: its shape, its hours and its sensors.

All sensors share a day's weather, and one hour's error is much like the next's, so textbook
standard errors would be far too small. Noise is measured with placebos instead: the same fit, with
the signal moved by some days. A signal that does no better than its placebos has no effect.
A move that brings a repeating signal back onto itself is no placebo, so a shuffle takes its place.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from roadcast.anchors.diary import HOURS
from roadcast.effects.terms import by_sensor
from roadcast.network import Floats
from roadcast.network.clock import Integers

PLACEBOS, AMPLE_PLACEBOS = 50, 30
LEAST_GAIN = 2.0  # times the placebos' mean
STANDING_OUT = 5.0  # standard errors, at which one sensor differs from the rest
HOURS_SPREAD, HOURS_ALIKE = 0.6, 2.5  # how far the hours' strengths differ, and over how many hours
DENSE_COLUMNS = 50
MOST_LIKENESS = 0.6  # the correlation, of either sign, that a placebo may have with its signal

Doubles = NDArray[np.float64]


class Design(NamedTuple):
    """Rows are hours, in whole days."""

    features: Floats  # (hour, column, feature), each less its mean in the neighbouring weeks
    column_of: Integers  # (sensor,)
    kind_of_hour: Integers  # (hour,): of the working day's 24 and the rest day's 24
    orders: Integers  # (1 + placebo, hour): the rows as they are, then as each placebo takes them

    @classmethod
    def of(cls, features: Floats, column_of: Integers, kinds: Integers, plain: Floats) -> Self:
        """The placebos are chosen by the signal's course under its `plain` shape."""
        hours = np.arange(len(features)).reshape(-1, HOURS)
        course, random = features @ plain, np.random.default_rng(0)
        shifts = np.unique(np.linspace(0, len(hours), PLACEBOS + 1, endpoint=False).astype(int))
        orders = np.array([np.roll(hours, by, axis=0).ravel() for by in shifts])
        for order in orders[1:]:
            if abs(np.vdot(course[order], course)) > MOST_LIKENESS * np.vdot(course, course):
                order[:] = random.permutation(hours).ravel()
        return cls(features, column_of, kinds, orders)

    @property
    def caution(self) -> float:
        """A short history allows few placebos, which luck beats more often, so the bar rises."""
        return max(AMPLE_PLACEBOS / len(self.orders), 1)


@dataclass(frozen=True)
class Fit:
    shape: Floats  # (feature,)
    by_hour: Floats  # (kind of hour,)
    by_sensor: Floats  # (sensor,)
    shared: float  # for a sensor not seen yet

    @classmethod
    def flat(cls, shape: Floats, sensors: int) -> Self:
        return cls(shape, np.ones(2 * HOURS, np.float32), np.ones(sensors, np.float32), 1.0)

    def logs(self, design: Design) -> Floats:
        """(hour, sensor)."""
        by_column = design.features @ self.shape * self.by_hour[design.kind_of_hour, None]
        return by_sensor(by_column, design.column_of, self.by_sensor)


def refitted(
    design: Design, errors: Floats, weights: Floats, earlier: Fit | None, plain: Floats
) -> Fit | None:
    """One round of alternating least squares on (hour, sensor) `errors`, or None for no effect.

    An effect at a few sensors is lost in the mean of all, so those are then looked for one by one,
    with the `plain` shape.
    """
    weighted, guess = weights * errors, Fit.flat(plain, errors.shape[1])
    if fit := _with_shape(design, weighted, weights, earlier or guess):
        return _with_sensors(design, weighted, weights, fit, is_shared=True)
    local = _with_sensors(design, weighted, weights, guess, is_shared=False)
    return local if local.by_sensor.any() else None


def _with_shape(design: Design, weighted: Floats, weights: Floats, fit: Fit) -> Fit | None:
    features, sensors = design.features, np.arange(len(design.column_of))
    columns = features.shape[1]
    sparse = csr_array((fit.by_sensor, (sensors, design.column_of)), (len(sensors), columns))
    strengths = sparse.toarray() if columns < DENSE_COLUMNS else sparse
    # Sensors that share a column become one series, whose error is pull / weight.
    pull, weight = weighted @ strengths, weights @ strengths**2  # (hour, column)

    root = np.sqrt(weight)
    scaled = features * (root * fit.by_hour[design.kind_of_hour, None])[..., None]
    scaled = scaled.reshape(-1, features.shape[2])
    gram = (scaled.T @ scaled).astype(float)
    if np.trace(gram) < 1e-9 * weight.sum() + 1e-30:
        return None
    standard = pull / (root + 1e-20)
    # A gain is the sum of squares that a lightly ridged fit explains.
    mild = np.linalg.inv(gram + 0.1 * np.trace(gram) / len(gram) * np.eye(len(gram)))

    def gains(values: Floats, orders: Integers) -> Doubles:
        moments = np.array([values[order].ravel() @ scaled for order in orders])
        explained: Doubles = (moments @ mild * moments).sum(axis=1)
        return explained

    gain, *placebos = gains(standard, design.orders)
    if not gain > max(LEAST_GAIN * np.mean(placebos), design.caution * max(placebos)):
        return None
    # The effect is real, so it is no part of the noise that says how far to shrink it.
    moments = standard.ravel() @ scaled
    unexplained = standard - (scaled @ (mild @ moments).astype("f4")).reshape(standard.shape)
    chances = gains(unexplained, design.orders[1:])
    by_chance = chances.mean()
    noise = by_chance / np.trace(mild @ gram)
    ridge = np.trace(gram) * max(noise / max(gain - by_chance, gain / 2), 1e-6)
    shape = np.linalg.solve(gram + ridge * np.eye(len(gram)), moments).astype("f4")
    course = features @ shape
    pulls, totals = (
        np.bincount(design.kind_of_hour, each.sum(axis=1), 2 * HOURS)
        for each in (pull * course, weight * course**2)
    )
    prior = _hours_covariance()
    by_hour = 1 + prior @ np.linalg.solve(
        totals[:, None] * prior + (noise + 1e-9 * totals.max()) * np.eye(2 * HOURS), pulls - totals
    )
    # One that only just beat its placebos may still be luck, and must then cost next to nothing.
    shape *= 1 - min(chances.max() / gain, 0.99) ** 2
    return Fit(shape, by_hour.astype(np.float32), fit.by_sensor, fit.shared)


def _with_sensors(
    design: Design, weighted: Floats, weights: Floats, fit: Fit, is_shared: bool
) -> Fit:
    """Each sensor's own estimate, drawn toward the shared one as far as its noise calls for."""
    courses, strength = design.features @ fit.shape, fit.by_hour[design.kind_of_hour]
    pulls, totals = np.zeros((2, len(design.orders), weights.shape[1]))
    for column, course in enumerate(courses.T):
        own = np.flatnonzero(design.column_of == column) if courses.shape[1] > 1 else slice(None)
        moved = course[design.orders] * strength
        pulls[:, own], totals[:, own] = moved @ weighted[:, own], moved**2 @ weights[:, own]
    if not (met := totals[0] > 1e-6 * totals[0].max()).any():
        return Fit(fit.shape, fit.by_hour, np.zeros_like(fit.by_sensor), 0.0)
    pulls, totals = pulls[:, met], totals[:, met] + 1e-6 * totals[0].max()
    shared = pulls.sum(axis=1, keepdims=True) / totals.sum(axis=1, keepdims=True) * is_shared
    departures = pulls / totals - shared
    noise = (departures[1:] ** 2 * totals[1:]).mean(axis=0)
    variance = np.maximum(noise, np.median(noise)) / totals[0] + 1e-12
    spread = max(np.average(departures[0] ** 2 - variance, weights=1 / variance), 0) * is_shared
    standing_out = departures[0] ** 2 > STANDING_OUT**2 * design.caution * variance
    believed = np.where(standing_out, 1, spread / (spread + variance))
    strengths = np.full(len(met), shared[0, 0], np.float32)
    strengths[met] += believed * departures[0]
    return Fit(fit.shape, fit.by_hour, strengths, float(shared[0, 0]))


def _hours_covariance() -> Doubles:
    kind, hour = np.divmod(np.arange(2 * HOURS), HOURS)
    apart = (hour[:, None] - hour + HOURS / 2) % HOURS - HOURS / 2
    same_kind = kind[:, None] == kind
    alike: Doubles = np.exp(-((apart / HOURS_ALIKE) ** 2) / 2) * (1 + same_kind) + same_kind
    return HOURS_SPREAD**2 * alike / 3
