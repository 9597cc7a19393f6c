"""One number or one label of a known input, as traffic feels it: now, lately and soon."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from roadcast.network import Floats, Known
from roadcast.network.clock import DAY, HOUR, Integers
from roadcast.network.known import CLOSED_SHARE, OPEN

PAST_HOURS = (3, 12)  # roads stay wet, and a morning's rain thins the evening's cycling
COMING_HOURS = (1, 2, 3)  # a crowd arrives before its match
VIEWS = 2 + len(PAST_HOURS)
CONTEXT = DAY  # the seconds before a slot in which an input can bear on it
KNOT_SHARES = (0.01, 0.25, 0.5, 0.75, 0.99)
OCCASIONAL_SHARE = 0.5
MOST_LABELS = 60  # of one input; the rarer ones are left out


@dataclass(frozen=True)
class Signal:
    """Its effect is a line through values at the `knots`, and level beyond them."""

    name: str
    label: str  # blank for a number
    knots: tuple[float, ...]
    is_occasional: bool  # so that no row means none of it, as 0 does, and not that it is missing

    @classmethod
    def all_in(cls, known: Known, slots: range) -> list[Self]:
        """Those that occur in the slots."""
        known = known.between(slots.start, slots.stop)
        signals = []
        for name, rows in known.rows.groupby("input"):
            if known.labels(str(name)):
                commonest = rows.label[rows.label != ""].value_counts().index[:MOST_LABELS]
                signals += [cls(str(name), label, (1.0,), True) for label in sorted(commonest)]
            else:
                signals.append(cls._of_numbers(str(name), rows, _share_covered(rows, slots, known)))
        return signals

    @classmethod
    def _of_numbers(cls, name: str, rows: pd.DataFrame, covered: float) -> Self:
        values = rows.value.to_numpy()
        if name == OPEN:
            partly_open = values[(values >= CLOSED_SHARE) & (values < 1)]
            return cls(name, "", _knots(partly_open) if len(partly_open) else (0.0,), True)
        is_flag = np.isin(values, (0, 1)).all()
        if is_flag or covered < OCCASIONAL_SHARE:
            return cls(name, "", _knots(values[values != 0]) if values.any() else (1.0,), True)
        return cls(name, "", _knots(values), False)

    def felt(self, known: Known, slots: range, sensors: pd.Index, known_at: range) -> "Felt":
        """As it was known at each slot, or at the nearest slot in `known_at`."""
        step = known.clock.step
        leads = sorted({hours * HOUR // step for hours in COMING_HOURS})
        laid_slots = range(slots.start - CONTEXT // step, slots.stop + leads[-1])
        by_lead, laid = list[tuple[Floats, Floats]](), None
        for lead in (0, *leads):
            if laid is None or (len(known_at) > 1 and known.is_dated(self.name)):
                at = (np.array(laid_slots) - lead).clip(known_at[0], known_at[-1])
                laid = known.laid(self.name, laid_slots, sensors, at, self.label)
            rows = slice(CONTEXT // step + lead if by_lead else 0, -(leads[-1] - lead) or None)
            values, covered = laid.values[rows], laid.covered[rows]
            if self.is_occasional:
                weight = covered * (values != (1 if self.name == OPEN else 0))
            else:
                weight = np.where(covered > 0, np.float32(1), np.float32(np.nan))
            by_lead.append((np.nan_to_num(values), weight))
        assert laid is not None
        return Felt(self.knots, step, by_lead, laid.column_of)


class Felt(NamedTuple):
    knots: tuple[float, ...]
    step: int
    by_lead: list[tuple[Floats, Floats]]
    """Values and their weights, as (slot, column). Lead 0 begins `CONTEXT` before the others."""
    column_of: Integers  # (sensor,)

    def through(self, view: int, curve: Floats) -> Floats:
        """(slot, column): a curve's value now, over each past span, or soon. NaN if missing now."""

        def on_curve(values: Floats, weights: Floats) -> Floats:
            return (np.interp(values, self.knots, curve) * weights).astype(np.float32)

        context = CONTEXT // self.step
        series = on_curve(*self.by_lead[0])
        now = series[context:]
        if view == 0:
            return now
        if view == VIEWS - 1:
            coming = np.stack([on_curve(*each) for each in self.by_lead[1:]])
            total, count = np.nansum(coming, axis=0), (~np.isnan(coming)).sum(axis=0)
        else:
            span = PAST_HOURS[view - 1] * HOUR // self.step
            total, count = (
                running[context - 1 : -1] - running[context - 1 - span : -1 - span]
                for running in (np.nancumsum(series, 0, float), (~np.isnan(series)).cumsum(0))
            )
        mean: Floats = np.divide(total, count, out=now.copy(), where=(count > 0) & ~np.isnan(now))
        return mean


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
