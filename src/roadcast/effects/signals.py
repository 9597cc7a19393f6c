"""One number or one label of a known input, as traffic feels it: now, lately and soon."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from roadcast.network import Floats, Known
from roadcast.network.clock import DAY, HOUR, Integers
from roadcast.network.known import ANY_LABEL, LAST_SLOT, OPEN, Laid

PAST_HOURS = (3, 12)  # roads stay wet, and a morning's rain thins the evening's cycling
COMING_HOURS = (1, 2, 3)  # a crowd arrives before its match
VIEWS = 2 + len(PAST_HOURS)
CONTEXT = DAY  # the seconds before a slot in which an input can bear on it
KNOT_SHARES = (0.01, 0.25, 0.5, 0.75, 0.99)
OCCASIONAL_SHARE = 0.5
FEW_LABELS, MOST_LABELS = 4, 60  # of one input; the rarer ones are left out


class Knowing(NamedTuple):
    """Which slot's knowledge each slot is seen with: that of `delay` slots later, within limits."""

    earliest: int
    latest: int = LAST_SLOT
    delay: int = 0

    def at(self, slots: Integers) -> Integers:
        return np.minimum(np.maximum(slots + self.delay, self.earliest), self.latest)


@dataclass(frozen=True)
class Signal:
    """Its effect is a line through values at the `knots`, and level beyond them."""

    name: str
    label: str  # blank for a number
    knots: tuple[float, ...]
    is_occasional: bool  # so that no row means none of it, as 0 does, and not that it is missing

    @classmethod
    def all_in(cls, known: Known, slots: range) -> list[Self]:
        """Those that occur in the slots. Closures are not among them."""
        known = known.between(slots.start, slots.stop)
        signals = []
        for name, rows in known.rows[known.rows.input != OPEN].groupby("input"):
            if known.labels(str(name)):
                signals += [cls(str(name), label, (1.0,), True) for label in _labels_of(rows)]
            else:
                signals.append(cls._of_numbers(str(name), rows, _share_covered(rows, slots, known)))
        return signals

    @classmethod
    def _of_numbers(cls, name: str, rows: pd.DataFrame, covered: float) -> Self:
        values = rows.value.to_numpy()
        is_flag = np.isin(values, (0, 1)).all()
        if is_flag or covered < OCCASIONAL_SHARE:
            return cls(name, "", _knots(values[values != 0]) if values.any() else (1.0,), True)
        return cls(name, "", _knots(values), False)

    def felt(self, known: Known, slots: range, sensors: pd.Index, knowing: Knowing) -> "Felt":
        step = known.clock.step
        context, leads = CONTEXT // step, sorted({hours * HOUR // step for hours in COMING_HOURS})
        laid_slots = range(slots.start - context, slots.stop + leads[-1])

        @cache
        def laid(lead: int) -> Laid:
            """Each slot as it was known `lead` slots before."""
            at = knowing.at(np.array(laid_slots) - lead)
            return known.laid(self.name, laid_slots, sensors, at, self.label)

        def series(first: int, count: int, lead: int = 0) -> _Series:
            values, covered, _ = laid(lead if known.is_dated(self.name) else 0)
            values, covered = np.nan_to_num(values[first:][:count]), covered[first:][:count]
            if self.is_occasional:
                return _Series(values, covered * (values != 0))
            return _Series(values, np.where(covered > 0, np.float32(1), np.float32(np.nan)))

        coming = [series(context + lead, len(slots), lead) for lead in leads]
        return Felt(self.knots, step, series(0, context + len(slots)), coming, laid(0).column_of)


class _Series(NamedTuple):
    values: Floats  # (slot, column)
    weights: Floats  # 0 where there is none of it, and NaN where it is missing


class Felt(NamedTuple):
    knots: tuple[float, ...]
    step: int
    so_far: _Series  # from `CONTEXT` before the first slot
    coming: list[_Series]  # for each slot, one of the `COMING_HOURS` after it
    column_of: Integers  # (sensor,)

    def through(self, view: int, curve: Floats) -> Floats:
        """(slot, column): a curve's value now, over each past span, or soon. NaN if missing now."""

        def on_curve(values: Floats, weights: Floats) -> Floats:
            return (np.interp(values, self.knots, curve) * weights).astype(np.float32)

        context = CONTEXT // self.step
        series = on_curve(*self.so_far)
        now = series[context:]
        if view == 0:
            return now
        if view == VIEWS - 1:
            coming = np.stack([on_curve(*each) for each in self.coming])
            total, count = np.nansum(coming, axis=0), (~np.isnan(coming)).sum(axis=0)
        else:
            span = PAST_HOURS[view - 1] * HOUR // self.step
            total, count = (
                running[context - 1 : -1] - running[context - 1 - span : -1 - span]
                for running in (np.nancumsum(series, 0, float), (~np.isnan(series)).cumsum(0))
            )
        mean: Floats = np.divide(total, count, out=now.copy(), where=(count > 0) & ~np.isnan(now))
        return mean


def _labels_of(rows: pd.DataFrame) -> list[str]:
    """Labels that seldom recur, as the names of a season's matches, are learned as one."""
    counts = rows[rows.label != ""].drop_duplicates(["label", "start"]).label.value_counts()
    if len(counts) > max(counts.sum() / 2, FEW_LABELS):
        return [ANY_LABEL]
    return sorted(counts.index[:MOST_LABELS])


def _knots(values: Floats) -> tuple[float, ...]:
    """Spread over the values. One that most rows share, as dry hours do, is only one of them."""
    distinct, counts = np.unique(values, return_counts=True)
    commonest = distinct[counts.argmax()]
    if len(distinct) <= len(KNOT_SHARES):
        knots = distinct
    elif counts.max() > len(values) / 4:
        knots = np.append(np.quantile(values[values != commonest], KNOT_SHARES[1:]), commonest)
    else:
        knots = np.quantile(values, KNOT_SHARES)
    return tuple(np.unique(knots).tolist())


def _share_covered(rows: pd.DataFrame, slots: range, known: Known) -> float:
    """Of the time from an input's first row to its last, for the sensors that it names."""
    rows = rows.drop_duplicates(["start", "sensor"])
    first, last = (slot * known.clock.step for slot in (slots.start, slots.stop))
    start, end = rows.start.clip(first, last), rows.end.clip(first, last)
    # A lone row fills its own time, which says nothing, so a week is the least that is asked.
    whole = max(end.max() - start.min(), min(7 * DAY, last - first))
    return float((end - start).sum() / (whole * rows.sensor.nunique()))
