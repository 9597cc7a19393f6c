"""Which columns of a table hold what, in each of the three layouts.

long      a row for each sensor and time; with no id column, the table is one sensor's
wide      a column for each sensor
day rows  a row for each sensor and day, and a column for each time of day
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from roadcast.errors import RoadcastError
from roadcast.network import Measure, Network, Quantity, ReadChoices
from roadcast.sources.cells import headers
from roadcast.sources.cells.labels import Labels, joined
from roadcast.sources.cells.stamps import are_only_dates
from roadcast.sources.cells.table import Table
from roadcast.sources.layout.exports import NPMRDS, UNKNOWN, Export, recognise
from roadcast.sources.layout.time_columns import TimeColumns, slot_columns
from roadcast.sources.options import ReadOptions
from roadcast.sources.wording import listing


class NotInTableError(RoadcastError):
    """The table lacks the readings asked for, which another in the same folder may have."""


@dataclass(frozen=True)
class Precedent:
    """How earlier data from this source was read. It applies only where it fits."""

    choices: ReadChoices = field(default_factory=ReadChoices)
    quantity: Quantity | None = None
    ids: Sequence[str] = ()

    @classmethod
    def of(cls, network: Network | None) -> Self:
        return (
            cls()
            if network is None
            else cls(network.read_with, network.measure.quantity, network.ids)
        )


@dataclass(frozen=True)
class Layout:
    export: Export
    time: TimeColumns
    values: list[str]
    measure: Measure
    sensor: Sequence[str] = ()  # the columns that make up the id
    subdivisions: Sequence[str] = ()  # lane or direction: part of the id if a sensor has several
    is_wide: bool = False
    seconds: Sequence[int] = ()  # in day rows, the time of day of each column of values
    notes: Sequence[str] = ()


def find_layout(table: Table, options: ReadOptions, precedent: Precedent) -> Layout:
    export = recognise(table)
    if not table.has_header and export is UNKNOWN and options.value is None:
        raise RoadcastError(f"{table.name} has no header; add a first row that names its columns.")

    earlier_layout = precedent.choices.layout
    if not options.layout and earlier_layout == "wide" and set(table.columns) & set(precedent.ids):
        options = replace(options, layout="wide")

    def stated(option: str, declared: str | None) -> list[str] | None:
        if given := getattr(options, option):
            return table.require(given, f"--{option.replace('_', '-')}")
        fallbacks = filter(None, (getattr(precedent.choices, option), declared))
        return next(filter(None, map(table.find_all, fallbacks)), None)

    named_time = stated("time_column", export.time)
    time = TimeColumns.named(table, named_time) if named_time else TimeColumns.find(table)
    slots = _day_row_slots(table, time, options)
    if set(slots) & set(precedent.ids):
        slots = {}  # one midnight row of a wide table whose sensors are numbered
    remembered = None if options.measure.quantity else precedent.choices.value
    value = table.find(name) if (name := options.value or remembered) else None
    taken = {*time.columns, *time.others, *slots, value}
    rest = [c for c in table.columns if c not in taken]
    rest = [c for c in rest if not c.startswith("Unnamed: ") or table.sample(c)]

    sensor = stated("sensor_column", export.sensor)
    subdivisions = [] if sensor else [c for c in rest if headers.is_subdivision(c)]
    if sensor is None and options.layout != "wide" and not export.sensor_named_in(table):
        sensor = _sensor_column(table, time, [c for c in rest if c not in subdivisions])
    sensor = sensor or []
    if both := set(sensor) & {*time.columns, value}:
        raise RoadcastError(f"{both.pop()!r} is named for two purposes; change --sensor-column.")

    if slots:
        if not (
            sensor or options.layout or earlier_layout == "day-rows" or _are_plainly_times(slots)
        ):
            raise RoadcastError(
                f"The numbered columns of {table.name} may be times of day or sensors; "
                "give --layout day-rows or --layout wide."
            )
        seconds = list(slots.values())
        return Layout(export, time, list(slots), export.slots, sensor, subdivisions, False, seconds)

    rest = [c for c in rest if c not in {*sensor, *subdivisions}]
    numeric = [c for c in rest if table.is_numeric(c)]
    is_long = bool(sensor or subdivisions) or export is not UNKNOWN or options.layout == "long"
    if value is not None:
        measure = export.measures_in(table).get(value, headers.measure_in(value))
        return Layout(export, time, [value], measure, sensor, subdivisions)
    if options.layout == "wide" or not (is_long or options.value or _are_quantities(numeric)):
        values = [c for c in numeric if not headers.is_no_sensor(c)]
        return _wide(table, time, values, sorted(set(rest) - set(values)))

    measures = _choose_values(table, numeric, export, options, precedent, several=not is_long)
    (first, measure), *more = measures.items()
    if more:
        return _wide(table, time, list(measures), [])
    return Layout(export, time, [first], measure, sensor, subdivisions)


def _wide(table: Table, time: TimeColumns, values: list[str], others: list[str]) -> Layout:
    if not values:
        raise _no_readings(table)
    measures = {headers.measure_in(column) for column in values}
    if len(units := sorted({each.unit for each in measures if each.unit} & {"mph", "km/h"})) > 1:
        raise RoadcastError(f"{table.name} mixes {' and '.join(units)}; put each in its own file.")
    measure = measures.pop() if len(measures) == 1 else Measure()
    notes = [f"Left out the columns {listing(others)}, which are not sensors."] if others else []
    return Layout(UNKNOWN, time, values, measure, is_wide=True, notes=notes)


def _day_row_slots(table: Table, time: TimeColumns, options: ReadOptions) -> dict[str, int]:
    is_daily = len(time.date) > 1 or are_only_dates(table.sample(time.date[0]))
    possible = is_daily and not time.clock and options.layout in (None, "day-rows")
    slots = slot_columns(table) if possible else {}
    if options.layout == "day-rows" and not slots:
        raise RoadcastError(
            f"{table.name} is not in day rows; give it a column of dates and columns named "
            "00:00, 00:15 and so on, or drop --layout."
        )
    return slots


def _are_plainly_times(slots: Mapping[str, int]) -> bool:
    name = next(iter(slots))
    return ":" in name or headers.plain(name).strip("0123456789") in ("h", "hr", "hour", "am")


def _are_quantities(columns: list[str]) -> bool:
    """Whether columns are what one site measures, or several sites', rather than a site each."""
    quantities = {headers.measure_in(column).quantity for column in columns} - {None}
    return len(quantities) > 1 or any(map(headers.is_only_a_quantity, columns))


def _sensor_column(table: Table, time: TimeColumns, columns: list[str]) -> list[str]:
    """The column named as ids are, or else the text that tells apart the rows of one time."""
    ranks = {c: rank for c in columns if (rank := headers.sensor_rank(c)) is not None}
    ranks = {c: rank for c, rank in ranks.items() if not _numbers_the_rows(table, time, c)}
    if ranks:
        candidates = [c for c in ranks if ranks[c] == min(ranks.values())]
    else:
        candidates = [c for c in columns if not table.is_numeric(c)]
        candidates += [c for c in columns if c not in candidates and headers.is_identifier(c)]
    if not candidates or (ranks and len(candidates) == 1):
        return candidates

    cells = table.load([*time.columns, *candidates], [])
    times = time.texts(cells)
    labels = {c: Labels.of(cells[c]) for c in candidates}
    distinct = {c: len(joined([times, labels[c]], " ").texts) for c in candidates}
    rows_per_time = max(distinct.values()) / len(times.texts)
    if not ranks and rows_per_time < 1.02:
        identifiers = [c for c in candidates if headers.is_identifier(c)]
        is_lone = len(identifiers) == 1 and len(labels[identifiers[0]].texts) == 1
        return identifiers if is_lone else []
    if not ranks and rows_per_time < 1.5:
        raise RoadcastError(
            f"Some times repeat in {table.name}, so {listing(candidates)} may name sensors; "
            "give --sensor-column if so, or else --layout wide."
        )
    best = [c for c in candidates if distinct[c] == max(distinct.values())]
    together = joined([labels[c] for c in candidates], " ")
    is_enough = len(joined([times, together], " ").texts) == distinct[best[0]]
    if len(best) > 1:
        best = [c for c in best if headers.is_identifier(c)] or best
    if len(best) > 1 or not is_enough:
        raise RoadcastError(
            f"{table.name} may name its sensors in {listing(candidates)}; choose with "
            f"--sensor-column, or join several as in --sensor-column {','.join(candidates[:2])!r}."
        )
    return best


def _numbers_the_rows(table: Table, time: TimeColumns, column: str) -> bool:
    """Whether a column called 'id' is a database's key, which is new in every row."""
    ids = table.sample(column)
    if headers.plain(column) != "id" or len(set(ids)) < len(ids):
        return False
    return any(len(set(table.sample(c))) > 1 for c in time.columns)


def _choose_values(
    table: Table,
    numeric: list[str],
    export: Export,
    options: ReadOptions,
    precedent: Precedent,
    several: bool,
) -> dict[str, Measure]:
    """The column of readings, or with `several` each site's column of one quantity."""
    offered = export.measures_in(table) or {
        c: headers.measure_in(c) for c in numeric if not headers.is_bookkeeping(c)
    }
    if not offered:
        raise _no_readings(table)

    choices = listing([c if table.has_header else str(m.quantity) for c, m in offered.items()])
    wanted = options.measure.quantity
    if options.value:  # no column has this name, so it can only be a quantity's
        wanted = headers.measure_in(options.value).quantity
        if not headers.is_only_a_quantity(options.value) or wanted not in _quantities(offered):
            raise NotInTableError(
                f"{table.name} has no column {options.value!r}; give --value one of {choices}."
            )
    likely = wanted or precedent.quantity
    if likely == "speed" and export is NPMRDS and likely not in _quantities(offered):
        likely = wanted = "travel-time"  # which the segments' lengths will turn into speeds
    if wanted and not {wanted, None} & _quantities(offered):
        raise NotInTableError(f"{table.name} has no {wanted}; give --value one of {choices}.")

    matching = {c: m for c, m in offered.items() if likely and m.quantity == likely}
    offered = matching or offered
    overall = {c: m for c, m in offered.items() if headers.is_only_a_quantity(c)}
    if len(set(offered.values())) == len(overall) == 1 and None not in _quantities(offered):
        return overall  # "Flow" beside "Lane 1 Flow" and "Lane 2 Flow"
    if len(offered) == 1 or (several and matching and not overall):
        return offered
    otherwise = ", or give --layout wide if each is a sensor" if several else ""
    raise RoadcastError(
        f"{table.name} has readings in {choices}; choose one with --value{otherwise}."
    )


def _quantities(columns: Mapping[str, Measure]) -> set[Quantity | None]:
    return {measure.quantity for measure in columns.values()}


def _no_readings(table: Table) -> RoadcastError:
    return RoadcastError(
        f"{table.name} has no column of readings among {listing(table.columns)}; "
        "add one, or name it with --value."
    )
