"""`read_known`: from tables of weather, events and closures to a `Known`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from roadcast.errors import RoadcastError
from roadcast.network import Known, Network
from roadcast.network.clock import DAY
from roadcast.network.known import ANY_LABEL, EVERY_SENSOR, OPEN
from roadcast.network.network import bare_id, by_bare_id
from roadcast.progress import logger
from roadcast.sources.cells.formats import tables_in
from roadcast.sources.cells.headers import words
from roadcast.sources.cells.table import Table
from roadcast.sources.errors import NoRowsError
from roadcast.sources.files.bundle import Source, sources_in
from roadcast.sources.files.finding import File, stem
from roadcast.sources.known import inputs, places
from roadcast.sources.known.columns import Columns
from roadcast.sources.known.schedule import Schedule
from roadcast.sources.known.times import spans_of
from roadcast.sources.layout.time_columns import START
from roadcast.sources.options import ReadOptions
from roadcast.sources.wording import counted, listing, not_offering_to_skip

KnownData = Source | Known | Sequence[Source | Known | None] | None
"""A path, a table, a `Known`, or a list of them in which later ones correct earlier ones."""

MOST_INPUTS = 50  # in one table
MOST_VALUES = 10_000_000  # in one table: rows times inputs, a row counting for each of its sensors
DAYS_AHEAD = 14  # the furthest that any forecast reaches


def read_known(tables: KnownData, network: Network) -> Known:
    """Read weather, events or closures once, to give as `known=` any number of times.

    Args:
        tables: A path, a table or a list of them, in which later ones correct earlier ones.
            Each has `timestamp`, or `start` and `end`, and may have `sensor`, `published` and
            `open`. Every other column is an input of numbers or labels.
        network: The readings, whose time zone and sensor ids the tables are matched to.
    """
    notes: list[str] = []
    known = Known.joined(_each_known(tables, network, notes))
    for note in notes:
        logger.info("%s", note)
    return known or Known.blank(network.clock)


def with_known(network: Network, tables: KnownData, like: Network | None = None) -> Network:
    """`network` with these `tables` too, which correct what it knew. None changes nothing.

    `like` is the data of the model that the network is meant for.
    """
    notes = list(network.notes)
    seen = _as_a_model_sees(network, like) if like is not None and each_table(tables) else network
    if not (added := list(_each_known(tables, seen, notes))):
        return network
    return replace(network, known=Known.joined([network.known, *added]), notes=tuple(notes))


def each_table(tables: KnownData) -> list[Source | Known]:
    several = tables if isinstance(tables, Sequence) and not isinstance(tables, str) else [tables]
    return [table for table in several if table is not None]


def _as_a_model_sees(network: Network, like: Network) -> Network:
    """With the model's time zone, and its sensors that have no rows, as on a closed road."""
    present = by_bare_id(network.ids)
    ids = [*network.ids, *(sensor for sensor in like.ids if bare_id(sensor) not in present)]
    return replace(
        network,
        readings=np.broadcast_to(np.float32("nan"), (len(network), len(ids))),
        sensors=pd.DataFrame(index=pd.Index(ids)),
        clock=replace(network.clock, timezone=network.clock.timezone or like.clock.timezone),
    )


def _each_known(tables: KnownData, network: Network, notes: list[str]) -> Iterator[Known]:
    encoding = network.read_with.encoding
    options = ReadOptions(encoding=encoding and f"utf-8,{encoding}")
    for given in each_table(tables):
        if isinstance(given, Known):
            yield given.on_clock(network.clock)
            continue
        for source in sources_in(given, notes):
            try:
                for table in tables_in(source, options):
                    title = stem(table.name) if isinstance(source, File) else "event"
                    yield _known_in(table, inputs.tidy_name(title), network, notes)
            except NoRowsError:  # there may be no roadworks this week
                logger.warning("%s has no rows.", getattr(source, "name", "A known table"))
            except RoadcastError as error:  # a closure must never be skipped
                raise RoadcastError(not_offering_to_skip(error.args[0])) from None


def _known_in(table: Table, title: str, network: Network, notes: list[str]) -> Known:
    """One table. If it has no inputs, its rows are the times of one label, named `title`."""
    columns, schedule = Schedule.find(Columns.of(table))
    free = [c for c in table.columns if c not in schedule.columns]
    sensor = places.sensor_columns(columns, free, network)
    ids = places.ids_in(columns, sensor)
    sensors = places.sensors_by_row(ids, network).rename("sensor")

    offered = [c for c in free if c not in sensor and inputs.is_input(columns, c)]
    _check_inputs(table, offered, len(sensors))
    read = {c: inputs.input_in(columns, c, network.read_with.decimal) for c in offered}
    found = {inputs.input_name(c): values for c, values in read.items() if values is not None}
    if not found and len(texts := [c for c in offered if columns.labels(c).where(bool).any()]) == 1:
        # Free text, such as each match's name. A shorter list of them will be read as labels.
        read[texts[0]] = found[inputs.input_name(texts[0])] = inputs.one_label(
            columns, ANY_LABEL, texts
        )
    found = found or {title: inputs.one_label(columns, title, [] if schedule.end else offered)}
    unused = [c for c in free if c not in sensor and read.get(c) is None]
    where = f", for the sensors in {listing(sensor)}" if sensor else ""
    notes.append(f"Read {listing(list(found))} as known from {table.name}{where}.")
    if unused:
        notes.append(f"Passed over {listing(unused)} (ids, free text, other times or empty).")

    is_measured = OPEN not in found and any(each.value.nunique() > 2 for each in found.values())
    spans = spans_of(columns, schedule, ids, network, is_measured, notes).join(sensors)
    rows = pd.concat(spans.join(each, how="inner").assign(input=n) for n, each in found.items())
    rows = rows[rows.end > rows.start]  # but for an hour that the clocks skipped
    if OPEN in found:
        is_clear = sensor or len(network.sensors) == 1
        worded = [c for c in free if places.names_a_place(c) or inputs.has_words(columns, c)]
        _check_closures(table.name, rows[rows.input == OPEN], schedule, [] if is_clear else worded)
    if spans.duplicated().any():
        rows = _averaged(rows, table.name, notes)
    _warn(table.name, rows, network)
    return Known.of(network.clock, rows)


def _check_inputs(table: Table, headers: list[str], rows: int) -> None:
    inputs.refuse_closed_column(table.name, headers)
    names = pd.Index(map(inputs.input_name, headers))
    if names.has_duplicates:
        twice = names[names.duplicated()][0]
        raise RoadcastError(f"{table.name} has several columns named {twice!r}; drop one.")
    if len(headers) > MOST_INPUTS or rows * len(headers) > MOST_VALUES:
        raise RoadcastError(
            f"{table.name} has {counted(len(headers), 'input')} in {counted(rows, 'row')}, beyond "
            f"the limits of {MOST_INPUTS} inputs and {MOST_VALUES:,} values; keep fewer."
        )


def _check_closures(name: str, rows: pd.DataFrame, schedule: Schedule, worded: list[str]) -> None:
    """Refuse a list that would close more roads, or for less time, than its writer meant."""
    if place := max(worded, key=places.names_a_place, default=None):  # any text may name a road
        raise RoadcastError(
            f"{name} would close every road, as its {place!r} holds no sensor's id; add a column "
            "'sensor', left blank where all are meant."
        )
    if schedule.end is None:
        rows = rows.sort_values("start", ignore_index=True)
        following = rows.groupby("sensor")[["start", "value"]].shift(-1)
        waits = (following.start > rows.end)[(rows.value < 1) & (following.value == 1)]
        if waits.mean() > 0.5 or START.intersection(words(" ".join(schedule.start.columns))):
            raise RoadcastError(
                f"{name} says when roads close, but not for how long; give each closure a 'start' "
                "and an 'end', which may be blank."
            )


def _averaged(rows: pd.DataFrame, name: str, notes: list[str]) -> pd.DataFrame:
    """Numbers for one place and time, as from several weather stations, become their mean."""
    keys = ["input", "start", "end", "published", "sensor", "label"]
    is_repeated = rows.duplicated(keys, keep=False) & (rows.input != OPEN) & (rows.label == "")
    if not is_repeated.any():
        return rows
    means = rows[is_repeated].groupby(keys, as_index=False).value.mean()
    notes.append(f"Averaged the rows of {name} that share a time and a place.")
    return pd.concat([rows[~is_repeated], means])


def _warn(name: str, rows: pd.DataFrame, network: Network) -> None:
    """Of rows that cannot do what their writer meant them to."""
    if strangers := sorted(set(rows.sensor.unique()) - {EVERY_SENSOR, *network.ids}):
        logger.warning(
            "%s names sensors that the readings lack: %s. Their ids look like %r.",
            name,
            listing(strangers),
            network.ids[0],
        )
    if OPEN not in rows.input.unique() and any(map(inputs.says_closed, rows.label.unique())):
        logger.warning("%s speaks of closures, but only a column 'open' closes a road.", name)
    clock = network.clock
    first, stop = clock.seconds(clock.times(range(network.start, network.stop + 1))[[0, -1]])
    is_list_of_closures = OPEN in rows.input.unique()  # of which none may be current
    if (
        len(rows)
        and not is_list_of_closures
        and not ((rows.end > first) & (rows.start < stop + DAYS_AHEAD * DAY)).any()
    ):
        starts = clock.moments(rows.start.agg(["min", "max"]).to_numpy())
        logger.warning(
            "%s is dated %s to %s, so it misses the readings, of %s to %s, and the %d days after.",
            name,
            *starts.date,
            clock.time(network.start).date(),
            clock.time(network.stop - 1).date(),
            DAYS_AHEAD,
        )
