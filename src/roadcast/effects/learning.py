"""Learning the effects, from how each hour differs from the same hour in the weeks around it."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.sparse import csr_array

from roadcast.anchors.diary import HOURS, Diary
from roadcast.effects.regression import Design, Fit, refitted
from roadcast.effects.signals import VIEWS, Knowing, Signal
from roadcast.effects.terms import Term
from roadcast.network import Clock, Floats, Known
from roadcast.network.clock import Integers, is_weekend, turn_of_year

NEIGHBOURING_DAYS = 28
SLOW_DAYS, SLOW_SHARE = 7, 0.8
VIEW_SIZES = np.array([1, 0.7, 0.7, 0.5], np.float32)  # as each is expected to matter
RISING_TOGETHER = 0.5
FEWEST_DAYS = 7
ROUNDS = 4
QUIET = 0.1  # of a sensor's mean, added to both sides of a contrast so that nights stay calm
OUTLYING = 2.0  # times the median error, beyond which an hour counts as it would for a median
MOST_CELLS, MOST_FEATURE_CELLS = 12_000_000, 150_000_000  # the latest hours within both are used
FADE_LAG = 3  # hours


class _Days(NamedTuple):
    """The days to learn from."""

    first: int
    kind_of_hour: Integers
    neighbours: csr_array  # (day, day): those that each is compared with, the nearest weighing most

    @classmethod
    def of(cls, first: int, count: int, clock: Clock) -> Self:
        days = np.arange(first, first + count)
        weekend = is_weekend(days)
        apart = np.abs(days[:, None] - days)
        # A short history has too few of each weekday, so days of the same kind stand in.
        alike = (apart % 7 == 0) | ((count < 3 * 7) & (weekend[:, None] == weekend))
        is_plain = ~clock.is_holiday(days) & (turn_of_year(days) < 0)
        alike &= (apart > 0) & (apart <= NEIGHBOURING_DAYS) & is_plain & is_plain[:, None]
        is_rest = weekend | clock.is_holiday(days)
        kind_of_hour = (HOURS * is_rest[:, None] + np.arange(HOURS)).ravel()
        return cls(first, kind_of_hour, csr_array((alike / (apart / 7).clip(1)).astype(np.float32)))

    def around(self, values: Floats) -> Floats:
        """For (hour, ...) values, the mean on the neighbouring days; NaN where they have none."""
        by_day = values.reshape(self.neighbours.shape[0], -1)
        seen = ~np.isnan(by_day)
        total = self.neighbours @ np.where(seen, by_day, np.float32(0))
        with np.errstate(invalid="ignore"):
            means: Floats = total / (self.neighbours @ seen.astype(np.float32))
        return means.reshape(values.shape)


class _Candidate(NamedTuple):
    signal: Signal
    features: Floats  # (hour, column, feature), less `centre`; 0 where missing
    centre: Floats  # (feature,)
    plain: Floats  # the shape that simply follows the signal's present value
    design: Design

    @classmethod
    def of(cls, signal: Signal, known: Known, slots: range, sensors: pd.Index, days: _Days) -> Self:
        felt = signal.felt(known, slots, sensors, Knowing(slots.stop, slots.stop))
        features = np.stack(
            [
                _by_hour(Diary.of(felt.through(view, size * curve), slots.start, known.clock))
                for view, size in enumerate(VIEW_SIZES)
                for curve in _rises(signal)
            ],
            axis=2,
        )
        centre = np.zeros(features.shape[2], np.float32)
        if not signal.is_occasional and not np.isnan(features).all():
            centre = np.nanmean(features, axis=(0, 1), dtype=float).astype(np.float32)
        contrasts = features - days.around(features)
        contrasts = _without_drift(np.nan_to_num(contrasts), ~np.isnan(contrasts))
        plain = np.zeros_like(centre)
        plain[slice(1) if signal.is_occasional else slice(1, len(signal.knots))] = 1
        design = Design.of(contrasts, felt.column_of, days.kind_of_hour, plain)
        return cls(signal, np.nan_to_num(features - centre), centre, plain, design)

    def term(self, fit: Fit, weights: Floats) -> Term:
        curves = VIEW_SIZES[:, None] * fit.shape.reshape(VIEWS, -1) @ _rises(self.signal)
        curves[0] -= self.centre @ fit.shape
        swings = (self.design.features @ fit.shape).astype(float)
        power = np.square(swings).sum() + 1e-30
        likeness = (swings[FADE_LAG:] * swings[:-FADE_LAG]).sum() / power
        return Term(
            self.signal,
            curves,
            fit.by_hour,
            np.append(fit.by_sensor, np.float32(fit.shared)),
            spread=float(np.sqrt(power / max(np.count_nonzero(swings), 1))),
            fade_hours=float(-FADE_LAG / np.log(np.clip(likeness, 0.05, 0.9))),
            sizes=self._sizes(fit, weights),
            met=np.append(
                np.asarray(self.features.any(axis=(0, 2)))[self.design.column_of], 0
            ).astype("f4"),
        )

    def _sizes(self, fit: Fit, weights: Floats) -> Floats:
        """At each knot, the whole effect as it came out in the hours of training."""
        knots, root = len(self.signal.knots), np.sqrt(weights.mean(axis=1))[:, None]
        now = (self.features[..., :knots] + self.centre[:knots]) * root[..., None]
        by_hour = fit.by_hour[self.design.kind_of_hour, None]
        whole = (self.features + self.centre) @ fit.shape * by_hour * root
        shape = np.linalg.lstsq(now.reshape(-1, knots), whole.ravel())[0]
        sizes: Floats = shape @ _rises(self.signal)
        return sizes


def learned_terms(
    signals: list[Signal], known: Known, readings: Floats, start: int, sensors: pd.Index
) -> list[Term]:
    """Those signals that have an effect on trusted (time, sensor) readings from slot `start`."""
    clock, slots = known.clock, range(start, start + len(readings))
    width = sum(known.columns(each.name, each.label) * VIEWS * len(each.knots) for each in signals)
    hours = min(MOST_CELLS // len(sensors), MOST_FEATURE_CELLS // max(width, 1))
    slots = slots[-max(hours // HOURS, 2 * NEIGHBOURING_DAYS) * clock.slots_per_day :]
    diary = Diary.of(readings[slots.start - start :], slots.start, clock)
    if diary.days < FEWEST_DAYS or not (diary.means > 0).any():
        return []
    days, actual = _Days.of(diary.first_day, diary.days, clock), _by_hour(diary)
    candidates = [_Candidate.of(each, known, slots, sensors, days) for each in signals]
    fits: dict[int, Fit] = {}
    for _ in range(ROUNDS):
        logs = np.zeros_like(actual)
        for index, fit in fits.items():
            each = candidates[index]
            logs += fit.logs(each.design._replace(features=each.features))
        errors, weights = _errors(actual * np.exp(-logs), days)
        # The strongest goes first, so that of two that say the same, it takes the credit.
        order = list(fits) or _strongest_first(candidates, errors, weights)
        for index in [*order, *sorted(set(range(len(candidates))) - set(order))]:
            each, earlier = candidates[index], fits.pop(index, None)
            if earlier is not None:
                errors += earlier.logs(each.design)
            if better := refitted(each.design, errors, weights, earlier, each.plain):
                errors -= better.logs(each.design)
                fits[index] = better
        if not fits:
            break
    return [candidates[index].term(fits[index], weights) for index in sorted(fits)]


def _errors(readings: Floats, days: _Days) -> tuple[Floats, Floats]:
    """Each hour's contrast with its neighbouring days, like a log ratio, and its weight."""
    expected = days.around(readings)
    scored = ~np.isnan(readings + expected)
    readings, expected = (np.where(scored, each, np.float32(0)) for each in (readings, expected))
    mean = (expected.sum(axis=0) / scored.sum(axis=0).clip(1)).astype(np.float32) + 1e-9
    errors = 2 * (readings - expected) / (readings + expected + QUIET * mean)
    median = np.median(np.abs(errors[scored][::7])) if scored.any() else 0
    outlying = np.maximum(np.abs(errors) / np.float32(OUTLYING * median + 1e-4), 1)
    errors = _without_drift(errors, scored * expected / (expected + QUIET * mean))
    return errors, expected / np.sqrt(mean * mean.mean()) / outlying


def _without_drift(contrasts: Floats, weights: Floats | NDArray[np.bool_]) -> Floats:
    """Less most of their mean over the days around, which a change of level would dominate."""
    by_day = contrasts.reshape(-1, HOURS, *contrasts.shape[1:])
    weights = weights.reshape(by_day.shape).astype(np.float32)
    total, count = (
        uniform_filter1d(each.sum(axis=1, keepdims=True), SLOW_DAYS, axis=0, mode="constant")
        for each in (by_day * weights, weights)
    )
    steady: Floats = by_day - (weights > 0) * (SLOW_SHARE * total / (count + 1))
    return steady.reshape(contrasts.shape)


def _strongest_first(candidates: list[_Candidate], errors: Floats, weights: Floats) -> list[int]:
    if len(candidates) == 1:
        return [0]
    gains = {}
    for index, each in enumerate(candidates):
        if fit := refitted(each.design, errors, weights, None, each.plain):
            gains[index] = np.vdot(weights, np.square(fit.logs(each.design)))
    return sorted(gains, key=lambda index: -gains[index])


def _rises(signal: Signal) -> Floats:
    """(feature, knot): a constant, then curves that each rise mainly at one knot.

    So a small shape is a smooth one, and likely to rise or fall all the way.
    """
    rises = np.triu(np.ones((len(signal.knots),) * 2, np.float32))
    rises[1:] += RISING_TOGETHER * rises[1:].sum(axis=0)
    return rises


def _by_hour(diary: Diary) -> Floats:
    return np.ascontiguousarray(diary.means.reshape(len(diary.means), -1).T)
