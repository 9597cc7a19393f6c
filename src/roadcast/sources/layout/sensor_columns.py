"""Which columns name the sensors.

The right columns split the rows into series that each go on steadily from one time to the next.
Too few leave several rows at each time, and a reading or a remark breaks the series up. Names
give the first guess, and break ties.
"""

import re
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from roadcast.errors import RoadcastError
from roadcast.sources.cells.headers import (
    ANY_ID,
    SOME_ID,
    is_bookkeeping,
    is_only_a_quantity,
    is_subdivision,
    measure_in,
    sensor_rank,
)
from roadcast.sources.cells.labels import Labels, joined
from roadcast.sources.layout.rows import Rows
from roadcast.sources.layout.time_columns import TimeColumns
from roadcast.sources.wording import listing, option

MOST_CANDIDATES = 24
MOST_PAIRED = 8
UNNAMED = 9  # the rank of a name that says nothing of ids
ENOUGH_GAIN = 12  # more steady rows than an hour that happened twice can explain
SHORTEST_STAY = 6  # the steps that a portable counter spends at a site, on average
_TIME_BITS = 40  # of a key, below those that hold the sensor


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
        is_irregular = bool(is_scattered and np.gcd.reduce(gaps) < 60)
        return cls(int(sensor.max()) + 1, len(keys), int(steady), is_irregular)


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
        if (rank := sensor_rank(column)) is None or (ids := rows.labels(column).texts) == [""]:
            continue
        if len(ids) == 1 or any(text in known for text in ids[:5]):
            return [column]
        is_vague = rank >= ANY_ID
        is_new_in_each_row = len(ids) > 0.9 * len(rows.sampled)
        if is_new_in_each_row and (
            alone.readings > (1 if is_vague else 10) or (is_vague and ids[0] == "1")
        ):
            continue  # a database's key, or the number of the row
        series = Series.under(rows, [column])
        is_a_reading = rows.table.is_numeric(column) and 2 * series.steady < alone.steady
        if series.readings > alone.readings or not (rank == SOME_ID or is_a_reading):
            return [column]
    return []


def with_subdivisions(rows: Rows, chosen: list[str], subdivisions: Sequence[str]) -> list[str]:
    """`chosen`, with each column of lanes or directions of which some site has several."""
    for column in subdivisions:
        *sites, part = map(Labels.of, rows.cells([*chosen, column]).columns)
        if len(joined([*sites, part], "_").texts) > (len(joined(sites, "_").texts) if sites else 1):
            chosen = [*chosen, column]
    return chosen


def telling_apart(
    rows: Rows, named: list[str], candidates: Sequence[str], numeric: Collection[str]
) -> list[str]:
    """`named`, with any candidates that the series need, and without those that then add nothing.

    One of the `numeric` columns is always left for the readings.
    """
    first = Series.under(rows, named)
    if first.readings == len(rows.sampled) and first.is_steady:
        return named
    if len(rows.times.texts) == 1:
        if Series.under(rows, [*named, *numeric]).readings == first.readings:
            return named  # rows that agree on their readings are one, whatever else differs
        return named + _standing_out(rows, named, [c for c in candidates if set(numeric) - {c}])

    def improves(series: Series, on: Series) -> bool:
        gains = series.steady - on.steady > min(ENOUGH_GAIN, on.steady / 4)
        # Sensors that keep their own beat share no times, but are far steadier apart.
        is_needed = series.readings > first.readings or series.steady > 1.5 * first.steady
        return gains and is_needed and series.is_steady

    best, chosen = first, named
    spare = [c for c in candidates if c not in named]
    while True:
        # Add a column, drop one that proves to be a remark, or do both.
        fewer = [[c for c in chosen if c != old] for old in chosen if old not in named]
        more = [[*base, c] for c in spare if c not in chosen for base in [chosen, *fewer]]
        if chosen == named:  # a remark may do better than a site or its lane does alone
            more += [[*named, *pair] for pair in combinations(spare[:MOST_PAIRED], 2)]
        trials = [(Series.under(rows, t), t) for t in more + fewer if set(numeric) - set(t)]
        if not (better := [(series, t) for series, t in trials if improves(series, best)]):
            break
        best, chosen = max(better, key=lambda trial: trial[0].steady)
    for column in reversed(chosen) if chosen != named else ():
        rest = [c for c in chosen if c != column]
        chosen = rest if Series.under(rows, rest).sensors == best.sensors else chosen
    return [c for c in dict.fromkeys([*named, *rows.table.columns]) if c in chosen]


def _standing_out(rows: Rows, named: list[str], candidates: Sequence[str]) -> list[str]:
    """With one time there are no series to follow, so a column must leave no other choice."""
    alone = Series.under(rows, named).readings
    apart = {
        c: count for c in candidates if (count := Series.under(rows, [*named, c]).readings) > alone
    }
    sizes = {c: len(rows.labels(c).texts) for c in apart}
    smallest = [c for c in sizes if sizes[c] == min(sizes.values())]
    return smallest if len(smallest) == len(set(apart.values())) == 1 else []


def refuse_lookalikes(rows: Rows, columns: list[str], time: TimeColumns) -> None:
    """Stop where a column makes steady series because it holds quantities or times of day."""
    table = rows.table
    for column in columns:
        texts = rows.labels(column).texts
        if len({measure_in(t).quantity for t in texts[:9] if is_only_a_quantity(t)} - {None}) > 1:
            raise RoadcastError(f"{table.name} mixes quantities in {column!r}; keep one's rows.")
        numbers = sorted({int(start[0]) for text in texts if (start := re.match(r"\d+", text))})
        if sensor_rank(column) is not None or is_subdivision(column) or len(numbers) < len(texts):
            continue
        are_round = all(number % 5 == 0 for number in numbers)
        are_in_turn = numbers[0] < 12 and numbers[-1] - numbers[0] < len(numbers) <= 288
        could_be_hours = len(numbers) >= 8 and (are_in_turn or (are_round and numbers[-1] <= 2400))
        could_be_minutes = are_round and numbers[0] == 0 and numbers[-1] < 60
        if could_be_hours if time.is_daily(table) else could_be_minutes:
            raise RoadcastError(
                f"{column!r} in {table.name} may hold times of day or sensors; give "
                f"{option('--time-column', [*time.columns, column])} or "
                f"{option('--sensor-column', columns)}."
            )


def refuse_moves(rows: Rows, chosen: list[str], rest: list[str], are_days: bool) -> None:
    """Stop where a column holds each text for a spell, as the sites of a portable counter do.

    The rows then make one steady series, so nothing shows whether these are sites or remarks.
    """
    order = rows.stamps.instants.argsort()
    wall = rows.stamps.wall[order].astype("M8[s]")
    gaps = np.diff(wall)
    turns = [np.flatnonzero(np.diff(wall.astype(unit))) for unit in ("M8[D]", "M8[M]")]
    is_break = gaps > np.maximum(np.roll(gaps, 1), np.roll(gaps, -1))
    most_sites = len(order) / (2 if are_days else SHORTEST_STAY)
    for column in likeliest_first(rows, [c for c in rest if not is_bookkeeping(c)]):
        sites = rows.labels(column).texts
        if not 1 < len(sites) <= most_sites or {"", "0"} & set(sites):
            continue
        labels, site_at = Labels.of(rows.cells([column])[column]), np.empty_like(order)
        site_at[rows.times.codes] = labels.codes
        moves = np.flatnonzero(np.diff(site_at[order]))
        if (site_at[rows.times.codes] != labels.codes).any() or len(moves) >= 2 * len(sites):
            continue
        # With no break in the recording, it may name the day or month, or be a reading.
        is_broken = 2 * np.count_nonzero(is_break[moves]) >= len(moves)
        follows_calendar = any(np.array_equal(moves, turn) for turn in turns)
        if is_broken or not (follows_calendar or rows.table.is_numeric(column)):
            raise RoadcastError(
                f"{column!r} in {rows.table.name} holds {listing(sites, 3)} in turn; give "
                f"{option('--sensor-column', [column, *chosen])} if each is a site, or else "
                f"--layout {'day-rows' if are_days else 'long' if chosen else 'wide'}."
            )


def overlooked(rows: Rows, chosen: list[str], rest: list[str], values: list[str]) -> str | None:
    """Where readings conflict, advice that names the columns which would tell them apart."""
    spare = [c for c in likeliest_first(rows, rest) if [c] != values]
    added = [c for c in telling_apart(rows, chosen, spare, values) if c not in chosen]
    if not added:  # nothing makes steady series, so try the columns whose texts recur
        times, labels = len(rows.times.texts), [c for c in spare if not rows.table.is_numeric(c)]
        labels += [
            c for c in spare if Series.under(rows, [*chosen, c]).readings == len(rows.sampled)
        ]
        sizes = {c: len(rows.labels(c).texts) for c in (spare if times == 1 else labels)}
        added = [c for c in sizes if sizes[c] <= len(rows.sampled) / min(times, 5)]
        alone, differing, most = (
            Series.under(rows, chosen + more).readings for more in ([], values, added)
        )
        for column in sorted(added, key=sizes.__getitem__, reverse=True):
            fewer = [c for c in added if c != column]
            if Series.under(rows, chosen + fewer).readings >= min(most, differing):
                added = fewer
        if 2 * most <= alone + differing or not added:
            return None
    flag = option("--sensor-column", chosen + added)
    return f"if sensors differ in {listing(added)}, give {flag}, or else remove the repeats"
