"""Which columns name the sensors.

The right columns split the rows into series that each go on steadily from one time to the next.
Too few leave several rows at each time, and a reading or a remark breaks the series up. Names
give the first guess, and break ties.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from roadcast.sources.cells.headers import SOME_ID, measure_in, sensor_rank
from roadcast.sources.layout.rows import Rows

MOST_CANDIDATES = 24
UNNAMED = 9
ENOUGH_GAIN = 12  # more steady rows than an hour that happened twice can explain
_TIME_BITS = 40


class Series(NamedTuple):
    """What the sampled rows are, if certain columns name their sensors."""

    sensors: int
    readings: int  # distinct pairs of a sensor and a time
    steady: int  # the readings that follow their sensor's last at its usual step
    is_irregular: bool  # whether the times are as scattered as those of passing vehicles

    @property
    def is_steady(self) -> bool:
        return self.steady >= 0.4 * (self.readings - self.sensors)

    @classmethod
    def under(cls, rows: Rows, columns: Sequence[str]) -> "Series":
        sensor = np.zeros(len(rows.sampled), np.int64)
        for labels in map(rows.labels, columns):
            sensor = pd.factorize(sensor * len(labels.texts) + labels.codes)[0]
        keys = np.unique((sensor << _TIME_BITS) + rows.seconds - rows.seconds.min())
        gaps = np.diff(keys)[np.diff(keys >> _TIME_BITS) == 0]
        usual = np.quantile(gaps, 0.5, method="lower") if len(gaps) else 0
        steady = np.count_nonzero((np.abs(gaps - usual) <= usual / 5) | (gaps == np.roll(gaps, 1)))
        is_scattered = len(gaps) >= 10 and steady < (0.8 if usual < 10 else 0.35) * len(gaps)
        return cls(
            int(sensor.max()) + 1,
            len(keys),
            int(steady),
            bool(is_scattered and np.gcd.reduce(gaps) < 60),
        )


def likeliest_first(rows: Rows, columns: Sequence[str], known: Collection[str] = ()) -> list[str]:
    """The columns that could hold ids: those with `known` ids, the well named, then any text."""
    table = rows.table

    def doubt(column: str) -> tuple[bool, int, bool]:
        rank, is_numeric = sensor_rank(column), table.is_numeric(column)
        is_known = rank is not None and any(text in known for text in table.sample(column)[:5])
        return not is_known, UNNAMED if rank is None else rank, is_numeric

    def could_be(column: str) -> bool:
        if sensor_rank(column) is not None or not table.is_numeric(column):
            return True
        is_whole = table.mostly(column, lambda text: text.removesuffix(".0").isdigit())
        return is_whole and measure_in(column).quantity is None

    return [c for c in sorted(columns, key=doubt)[:MOST_CANDIDATES] if could_be(c)]


def named_column(rows: Rows, candidates: Sequence[str], known: Collection[str]) -> list[str]:
    """The column that is best named as ids are, unless what it holds says otherwise."""
    alone = Series.under(rows, [])
    for column in candidates:
        if (rank := sensor_rank(column)) is None or rows.labels(column).texts == [""]:
            continue
        series = Series.under(rows, [column])
        if series.sensors == 1 or any(text in known for text in rows.labels(column).texts[:5]):
            return [column]
        is_new_in_each_row = series.sensors > 0.9 * len(rows.sampled) and alone.readings > 1
        counts_rows = rows.labels(column).texts[:3] == ["1", "2", "3"] and series.sensors == len(
            rows.sampled
        )
        if (counts_rows and rank >= SOME_ID - 1) or (
            is_new_in_each_row and (rank >= SOME_ID - 1 or alone.readings > 10)
        ):
            continue
        is_a_reading = rows.table.is_numeric(column) and 2 * series.steady < alone.steady
        if series.readings > alone.readings or not (rank == SOME_ID or is_a_reading):
            return [column]
    return []


def telling_apart(
    rows: Rows, chosen: list[str], candidates: Sequence[str], numeric: Collection[str]
) -> list[str]:
    """`chosen`, with any candidates that the series need, and without those that then add nothing.

    One of the `numeric` columns is always left for the readings.
    """
    first = best = Series.under(rows, chosen)
    if best.readings == len(rows.sampled) and best.is_steady:
        return chosen
    if len(rows.times.texts) == 1:  # with no series to follow, one column must stand out
        spare = [c for c in candidates if not set(numeric) <= {*chosen, c}]
        apart = {c: Series.under(rows, [*chosen, c]).readings for c in spare}
        sizes = {
            c: len(rows.labels(c).texts)
            for c in spare
            if first.readings < apart[c] == max(apart.values())
        }
        fewest = [c for c in sizes if sizes[c] == min(sizes.values())]
        is_alone = len(fewest) == 1 and all(apart[c] == first.readings or c in sizes for c in spare)
        return chosen + fewest if is_alone else chosen

    named = chosen
    while True:
        # Add a column, or put it in the place of one that proves to be a remark.
        bases = [chosen] + [[c for c in chosen if c != old] for old in chosen if old not in named]
        trials = [[*base, c] for c in candidates if c not in chosen for base in bases] + bases[1:]
        judged = [(Series.under(rows, t), t) for t in trials if not set(numeric) <= set(t)]
        judged = [
            (series, trial)
            for series, trial in judged
            if series.is_steady
            and series.steady - best.steady > min(ENOUGH_GAIN, best.steady / 4)
            and (series.readings > first.readings or series.steady > 1.5 * first.steady)
        ]
        if not judged:
            break
        best, chosen = max(judged, key=lambda pair: pair[0].steady)
    for column in chosen[::-1] if chosen != named else ():
        rest = [c for c in chosen if c != column]
        chosen = rest if Series.under(rows, rest).sensors == best.sensors else chosen
    return [c for c in dict.fromkeys([*named, *rows.table.columns]) if c in chosen]
