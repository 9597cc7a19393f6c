"""A table's readings, each with its sensor and time, whatever the layout was."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from roadcast.errors import RoadcastError
from roadcast.network import Floats, Measure
from roadcast.network.clock import DAY
from roadcast.sources.cells.headers import (
    LATITUDE,
    LONGITUDE,
    is_only_a_quantity,
    measure_in,
    sensor_rank,
    without_unit,
)
from roadcast.sources.cells.labels import Codes, Labels, joined
from roadcast.sources.cells.numerals import numbers_in
from roadcast.sources.cells.stamps import Stamps, parse_stamps
from roadcast.sources.cells.table import HALF_WRITTEN, Table
from roadcast.sources.errors import BadRowsError
from roadcast.sources.layout.outline import Layout, Precedent, outline
from roadcast.sources.layout.roles import complete
from roadcast.sources.layout.rows import Rows, is_cut_short, roughly_numbers, rows_without_readings
from roadcast.sources.layout.time_columns import order_by_month
from roadcast.sources.options import ReadOptions
from roadcast.sources.wording import listing, offering_to_skip


@dataclass(frozen=True)
class Observations:
    """`time` and `sensor` broadcast against `values`, so no layout has to be melted.

    In a long table all three are one column. In a wide one `sensor` is one row, and in day rows
    `time` has a column for each time of day.
    """

    rows: Rows
    layout: Layout
    values: Floats
    time: Codes  # positions in `stamps`
    sensor: Codes  # positions in `ids`
    stamps: Stamps
    ids: list[str]  # [""] where the table does not name its one sensor
    marks_ends: bool  # whether a stamp on a slot's boundary is the end of its interval
    places: pd.DataFrame | None  # latitude and longitude by id, where the rows carry them
    left_out: Counter[tuple[str, str]]  # by what was left out, and why

    @property
    def name(self) -> str:
        return self.rows.table.name

    @property
    def measure(self) -> Measure:
        return self.layout.measure

    @property
    def zone(self) -> str | None:
        """The time zone that the type of the column of times names."""
        zone = getattr(self.rows.table.head[self.layout.time.date[0]].type, "tz", None)
        return zone if zone and "/" in zone else None

    @property
    def learned(self) -> dict[str, str]:
        """The choices that a later file may be too short to reveal."""
        learned: dict[str, str] = {"date_order": order} if (order := self.stamps.date_order) else {}
        if not self.layout.is_as_named and self.layout.sensor:
            learned["sensor_column"] = ",".join(self.layout.sensor)
        if self.marks_ends and not self.layout.slots:
            learned |= {"stamps": "end", "time_column": ",".join(self.layout.time.columns)}
        return learned

    def describe(self) -> list[str]:
        """The role of every column, in a sentence or two."""
        layout, values = self.layout, self.layout.values or []
        kind = "day rows" if layout.slots else "a wide table" if layout.is_wide else "a long table"
        order = f", {self.stamps.date_order}" if self.stamps.date_order else ""
        found = [f"times from {listing(layout.time.columns)}{order}"]
        found += [f"sensors from {listing(layout.sensor)}"] if layout.sensor else []
        found += [f"readings from {listing(values, 3)}" if values else "a vehicle in each row"]
        used = {*layout.time.columns, *(layout.sensor or ()), *values}
        roles = dict.fromkeys(layout.rest, "not used") | dict(layout.no_readings)
        roles |= dict.fromkeys(layout.time.others, "another time")
        notes = [f"Read as {layout.export.name or kind}: {'; '.join(found)}."]
        for role in dict.fromkeys(roles.values()):
            if columns := [c for c in roles if roles[c] == role and c not in used]:
                notes.append(f"Passed over {listing(columns, most=60)} ({role}).")
        return notes


def observe(table: Table, options: ReadOptions, precedent: Precedent) -> Observations:
    table, layout = outline(table, options, precedent)
    numeric = _load(table, layout)
    times = layout.time.texts(table.load(layout.time.columns))
    is_empty, is_summary = rows_without_readings(times, numeric, layout.time.date[0])
    kept = ~(is_empty | is_summary)
    left_out = Counter({("row", "of totals or repeated headers"): int(is_summary.sum())})
    if kept[-1:].any() and is_cut_short(table):
        kept[-1], left_out[HALF_WRITTEN] = False, 1
    while kept.any():
        own = times if kept.all() else times.take(kept)
        try:
            return _observe(table, layout, kept, own, options, precedent, left_out)
        except BadRowsError as error:
            if error.rows.mean() > 0.5:
                raise
            if not options.skip_bad_rows:
                raise RoadcastError(offering_to_skip(error.args[0])) from None
            kept[np.flatnonzero(kept)[error.rows]] = False
            left_out["row", "that could not be read"] += int(error.rows.sum())
    raise RoadcastError(f"{table.name} has no rows of data; export it again.")


def _load(table: Table, layout: Layout) -> pa.Table:
    """Load in one pass the columns that may be needed, and return those that may hold readings."""
    values = layout.values or list(layout.export.measures_in(table))
    others = layout.rest
    if values and layout.sensor is not None:
        wanted = {table.find(*n) for n in (LATITUDE, LONGITUDE, [layout.export.observed or ""])}
        others = [c for c in others if c in wanted or measure_in(c).quantity == "flow"]
    labels = [c for c in others if sensor_rank(c) is not None or not table.is_numeric(c)]
    table.load([*layout.time.columns, *(layout.sensor or ()), *labels], [*values, *others])
    return table.load([], values or [c for c in others if table.is_numeric(c)])


def _observe(
    table: Table,
    layout: Layout,
    kept: NDArray[np.bool_],
    times: Labels,
    options: ReadOptions,
    precedent: Precedent,
    left_out: Counter[tuple[str, str]],
) -> Observations:
    def where(position: int) -> str:
        return table.row(int(np.flatnonzero(kept)[position]))

    order = options.date_order or order_by_month(table, layout.time)
    usual = precedent.choices.date_order or layout.export.date_order
    stamps = parse_stamps(times, where, order, usual)
    rows = Rows(table, kept, times, stamps)
    layout = complete(layout, rows, options, precedent)
    time = times.codes[:, None]
    if layout.slots:
        stamps, time = _spread_over_day(stamps, time, layout)

    named = _sensor_ids(rows, layout)
    ids, sensor = named.texts, named.codes[:, None]
    if layout.is_wide:
        columns = [without_unit(column) for column in layout.values or ()]
        if options.start and not table.heading.is_named:  # from 0, as a matrix's edges are
            columns = [str(table.columns.index(column)) for column in columns]
        ids = [f"{site}_{column}" if site else column for site in ids for column in columns]
        firsts = (sensor if layout.sensor else sensor[:1]) * len(columns)
        sensor = np.add(firsts, np.arange(len(columns)), dtype=np.int32)
    values, dropped = _values(rows, layout, options, precedent)
    located = [c for names in (LATITUDE, LONGITUDE) if layout.sensor and (c := table.find(*names))]
    places = _places(rows.cells(located), named) if len(located) == 2 else None
    marks_ends = _marks_ends(layout, times, options, precedent)
    table.loaded.clear()  # or a folder's tables would all be in memory at once
    left_out = left_out + table.left_out + dropped
    return Observations(
        rows, layout, values, time, sensor, stamps, ids, marks_ends, places, left_out
    )


def _values(
    rows: Rows, layout: Layout, options: ReadOptions, precedent: Precedent
) -> tuple[Floats, Counter[tuple[str, str]]]:
    """The readings, without those that the table itself shows to be none."""
    table, export = rows.table, layout.export

    def numbers(columns: list[str]) -> Floats:
        usual = table.decimal or precedent.choices.decimal
        return numbers_in(rows.cells(columns), rows.where, options.decimal, usual)

    if not layout.values:
        return np.ones((len(rows.times), 1), np.float32), Counter()
    values = numbers(layout.values)
    unwanted = {
        "below zero, as -1 is for no value": values < 0,
        "written as infinite": np.isinf(values),
    }
    if export.observed and (observed := table.find(export.observed)):
        share = numbers([observed])
        unwanted["marked 0% observed"] = share == 0
        if layout.measure.quantity == "flow":
            unwanted["counted for only part of a step"] = share < export.whole
    if (options.measure.quantity or layout.measure.quantity) == "speed":
        measures = export.measures_in(table) or {c: measure_in(c) for c in layout.rest}
        counts = [c for c in measures if measures[c].quantity == "flow" and table.is_numeric(c)]
        if not (export.values or layout.is_wide):  # a count of lorries says nothing of cars' speed
            counts = [c for c in counts if is_only_a_quantity(c) and sensor_rank(c) is None]
        if len(counts) == len(layout.values):
            unwanted["for speed beside a count of zero"] = (
                roughly_numbers(rows.cells(counts)).T == 0
            )
    return values, Counter({("value", why): _drop(values, mask) for why, mask in unwanted.items()})


def _sensor_ids(rows: Rows, layout: Layout) -> Labels:
    if not layout.sensor:
        lone = layout.export.sensor_named_in(rows.table) or ""
        return Labels(np.zeros(len(rows.times), np.int32), [lone])
    ids = joined([rows.table.ids_in(cells) for cells in rows.cells(layout.sensor).columns], "_")
    if "" in ids.texts:
        blank = ids.where(lambda text: not text)
        raise BadRowsError(
            f"{rows.where(int(blank.argmax()))} has no sensor id in {listing(layout.sensor)}; "
            "fill it in.",
            blank,
        )
    return ids


def _spread_over_day(stamps: Stamps, day: Codes, layout: Layout) -> tuple[Stamps, Codes]:
    count = len(layout.slots)
    wall = (stamps.wall[:, None] + np.array(list(layout.slots.values()))).ravel()
    spread = Stamps(wall, np.full(len(wall), np.nan), stamps.date_order)
    return spread, (day * count + np.arange(count)).astype(np.int32)


def _marks_ends(layout: Layout, times: Labels, options: ReadOptions, precedent: Precedent) -> bool:
    if options.stamps:
        return options.stamps == "end"
    if layout.slots:
        return max(layout.slots.values()) == DAY
    columns = ",".join(layout.time.columns)
    if precedent.choices.stamps and precedent.choices.time_column in (None, columns):
        return precedent.choices.stamps == "end"
    return layout.time.marks_ends(times)


def _drop(values: Floats, unwanted: NDArray[np.bool_]) -> int:
    if not unwanted.any():
        return 0
    unwanted = unwanted & ~np.isnan(values)
    values[unwanted] = np.nan
    return int(np.count_nonzero(unwanted))


def _places(coordinates: pa.Table, ids: Labels) -> pd.DataFrame:
    """Each sensor's place as its last row gives it, where that is on the globe and not 0, 0."""
    last_rows = np.zeros(len(ids.texts), np.int64)
    np.maximum.at(last_rows, ids.codes, np.arange(len(ids)))
    latitude, longitude = roughly_numbers(coordinates.take(last_rows))
    places = pd.DataFrame({"latitude": latitude, "longitude": longitude}, ids.texts, dtype=float)
    return places.query("0 < abs(latitude) <= 90 and abs(longitude) <= 180")
