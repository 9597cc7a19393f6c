"""`read`: from files or tables to a `Network`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from roadcast.datasets.benchmarks import STEP, Benchmark, benchmark_in
from roadcast.errors import RoadcastError
from roadcast.network import Clock, Measure, Network, Quantity, ReadChoices
from roadcast.network.choices import DateOrder, DecimalMark, LayoutName, StampSide
from roadcast.network.regions import check_region
from roadcast.network.spans import Span, seconds_in
from roadcast.sources.cells.formats import tables_in
from roadcast.sources.cells.table import Table
from roadcast.sources.files.bundle import Bundle, Data
from roadcast.sources.files.finding import File, Frame
from roadcast.sources.grid.assembly import assemble, refuse_stray_dates, tally
from roadcast.sources.grid.geography import (
    as_speeds,
    listed_sensors,
    with_graph,
    with_sensors,
    zone_in,
)
from roadcast.sources.grid.joining import common_measure, name_lone_sensors, observe_all
from roadcast.sources.grid.sifting import sifted
from roadcast.sources.grid.slots import phase_of, pooled, zone_of
from roadcast.sources.grid.steps import at_one_step, finest_step, recorded_step
from roadcast.sources.known.holidays import Holidays, StatedHolidays, lapse_of_holidays
from roadcast.sources.known.reading import KnownData, each_table, with_known
from roadcast.sources.layout.observations import Observations
from roadcast.sources.layout.outline import Precedent
from roadcast.sources.options import ReadOptions


def read(
    data: Data,
    *,
    sensors: Data | None = None,
    edges: Data | None = None,
    known: KnownData = None,
    value: str | None = None,
    sensor_column: str | None = None,
    time_column: str | None = None,
    quantity: Quantity | None = None,
    unit: str | None = None,
    timezone: str | None = None,
    holidays: Holidays = None,
    step: Span | None = None,
    layout: LayoutName | None = None,
    date_order: DateOrder | None = None,
    stamps: StampSide | None = None,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
    start: str | None = None,
    skip_bad_rows: bool = False,
    like: Network | None = None,
) -> Network:
    """Read a file, several files, a folder, a named benchmark or a table in memory.

    Most tables need no options. Where a table could be read in two ways, the error names both
    and the option that settles it. Whatever was assumed, merged or left out is in the network's
    `notes`.

    Args:
        data: A path, a list of paths, a benchmark's name, or a pandas, Polars or Arrow table.
        sensors: A table of sensors, with coordinates or mileposts.
        edges: A table of links: from, to, and a weight or a distance.
        known: Weather, events or closures, as `read_known` takes them. In a folder, `known*.*`
            and `weather.*` are read as such unasked.
        value: The column of readings, or its quantity. Several, with commas between, are a
            sensor each. In a table with no header, a column goes by its position, from 1.
        sensor_column: The column of ids. Several, with commas between, are joined.
        time_column: The column of times, or several from the largest unit down: "date,hour".
        quantity: What the readings measure. By default, what the header plainly says.
        unit: The readings' unit, such as "mph", "veh/h", or "veh" for counts. Nothing is converted.
        timezone: Where the road is, such as "Europe/Berlin".
        holidays: Whose public holidays apply, such as "US" or "DE-BE". Or a list of dates, the
            path of a file of them, or a list of all three: ["DE-BE", "2024-12-24", "fairs.csv"].
        step: A longer step to aggregate to: "15min", a timedelta or a number of seconds.
        layout: Whether a row is one reading, one time or one day.
        date_order: How to read a date such as 01/02/24.
        stamps: Which end of its interval a time marks.
        decimal: The decimal mark, for numbers such as 1.234.
        encoding: The text's encoding, such as "cp1251".
        start: The first time and the step of a matrix that holds no times: "2018-01-01/5min".
        skip_bad_rows: Whether to leave out and count unreadable rows, rather than stop.
        like: A network read earlier from the same source. Its clock and its choices fill in
            what this data and these options leave open, and override neither.
    """
    stated = StatedHolidays.of(holidays)
    options = ReadOptions(
        value=value,
        sensor_column=sensor_column,
        time_column=time_column,
        quantity=quantity,
        unit=unit,
        timezone=timezone,
        holidays=stated.region,
        step=step,
        layout=layout,
        date_order=date_order,
        stamps=stamps,
        decimal=decimal,
        encoding=encoding,
        start=start,
        skip_bad_rows=skip_bad_rows,
    )
    options = replace(options, holiday_dates=stated.days(options))
    others = [*each_table(known), *stated.tables]
    with_tables = partial(Bundle.given, sensors=sensors, edges=edges, others=others)
    named = benchmark_in(data)
    network = _read_benchmark(*named, with_tables, options, like) if named else None
    if network is None:
        network = _read(with_tables(Bundle.of(data)), options, like)
    return with_known(network, known, like)


def _read_benchmark(
    benchmark: Benchmark,
    path: Path | None,
    with_tables: Callable[[Bundle], Bundle],
    options: ReadOptions,
    like: Network | None,
) -> Network | None:
    """The benchmark, or None if `path` only shares its name."""
    if options.measure.quantity not in (None, benchmark.measure.quantity):
        if path:
            return None
        raise RoadcastError(f"{benchmark.name} holds {benchmark.measure.label}; drop --quantity.")
    bundle = with_tables(Bundle.of_benchmark(benchmark, path))
    is_array = all(isinstance(each, File) and each.ending == ".npz" for each in bundle.readings)
    completed = replace(
        options,
        quantity=benchmark.measure.quantity,
        unit=options.unit or benchmark.measure.unit,
        timezone=options.timezone or benchmark.timezone,
        holidays=options.holidays or ("US" if like is None else like.clock.holidays),
        start=options.start or (f"{benchmark.start}/{STEP}s" if is_array else None),
    )
    network = _read(bundle, completed, like, as_published=True)
    is_unaltered = benchmark.is_as_published(network)
    if is_unaltered and network.readings.shape == benchmark.shape:
        return replace(benchmark.marking_missing(network), benchmark=benchmark.name)
    if path:
        return None
    if not is_unaltered:
        note = f"With another clock or unit, this is not {benchmark.name} as it was published."
        return benchmark.marking_missing(replace(network, notes=(*network.notes, note)))
    raise RoadcastError(
        f"The copy of {benchmark.name} has {network.readings.shape} times and sensors, not the "
        f"published {benchmark.shape}; replace it, or unset ROADCAST_DATA to download it."
    )


def as_network(data: Network | Data, like: Network | None, known: KnownData = None) -> Network:
    """`data`, read `like` a model's own unless it is a network already, with `known` tables."""
    if not isinstance(data, Network):
        return read(data, known=known, like=like)
    return with_known(data, known, like)


def _read(
    bundle: Bundle, options: ReadOptions, like: Network | None, as_published: bool = False
) -> Network:
    notes = list(bundle.notes)
    precedent = Precedent.of(like)
    decoding = options
    if options.encoding is None and (earlier := precedent.choices.encoding):
        decoding = replace(options, encoding=f"utf-8,{earlier}")  # a later export may be modern
    parts = observe_all(_tables(bundle.readings, decoding), options, precedent, notes)
    if options.encoding and not any(part.rows.table.is_delimited for part in parts):
        notes.append("--encoding is for delimited text, and no readings came from any.")
    if bundle.ids is not None:
        parts = [replace(part, ids=bundle.ids) for part in parts]
    parts = name_lone_sensors(parts, min(precedent.ids) if len(precedent.ids) == 1 else None, notes)
    ids = list(dict.fromkeys(sensor for part in parts for sensor in part.ids))
    choices: dict[str, Any] = {name: it for part in parts for name, it in part.learned.items()}
    choices |= options.worth_remembering

    listed = None
    if bundle.sensors:
        listed = listed_sensors(
            list(_tables(bundle.sensors, options)), ids, choices.get("sensor_column")
        )
        if like is None and options.timezone is None and (zone := zone_in(listed, ids)):
            options = replace(options, timezone=zone)
            notes.append(f"Took the time zone to be {zone}, as the table of sensors says.")
    clock, usual_step = _clock(parts, options, like, notes)
    refuse_stray_dates(parts, clock.step, options.skip_bad_rows, notes)

    stated = options.measure
    is_travel_time = parts[0].measure.quantity == "travel-time"
    wants_speed = is_travel_time and (stated.quantity or precedent.quantity) == "speed"
    if not wants_speed:
        stated, correction = _corrected(stated, parts[0].measure, precedent)
        choices |= correction
    measure = common_measure(parts, Measure() if wants_speed else stated, usual_step, notes)
    # What is known of earlier data only chooses between adding up and averaging.
    likely = like.measure if like is not None and measure.unit is None else measure
    if any(part.layout.is_per_vehicle for part in parts):
        network = replace(tally(parts, clock, likely, notes), measure=measure)
    else:
        network = replace(assemble(parts, clock, notes), measure=measure)
    if not as_published:
        network, choices["left_out"] = sifted(network, parts, precedent, notes)

    if listed is not None:
        network = with_sensors(network, listed, notes)
    elif places := [part.places for part in parts if part.places is not None]:
        located = pd.concat(places).groupby(level=0).last()
        network = replace(network, sensors=located.reindex(network.sensors.index))
    if wants_speed:
        if like is not None and "miles" in like.sensors and "miles" not in network.sensors:
            network = replace(network, sensors=network.sensors.join(like.sensors["miles"]))
        network = as_speeds(network, listed, stated, notes)
        likely = network.measure
    network = with_graph(network, list(_tables(bundle.edges, options)), notes)

    network = at_one_step(network, usual_step, likely, options.step, like, notes)
    if network.clock.step != clock.step:
        choices |= {"step": network.clock.step, "recorded_step": usual_step}
    if like is None and np.isnan(network.readings[-1]).all() and np.isnan(network.readings).all():
        remedy = "check it, or give another --value" if clock == network.clock else "shorten --step"
        raise RoadcastError(f"{parts[0].name} holds no readings; {remedy}.")
    notes += lapse_of_holidays(network)
    # Arrow keeps what it frees, which for a state-wide table is gigabytes that a fit needs.
    del parts
    pa.default_memory_pool().release_unused()
    network = replace(network, notes=tuple(notes), read_with=ReadChoices(**choices))
    return with_known(network, bundle.known, like)


def _corrected(
    stated: Measure, named: Measure, precedent: Precedent
) -> tuple[Measure, dict[str, Any]]:
    """A user who overruled a header once means it for every file with that header."""
    earlier = precedent.choices
    is_open = stated.unit is None and stated.quantity in (None, precedent.quantity)
    if is_open and earlier.corrected and earlier.named == named.label:
        stated = earlier.corrected
    pairs = (stated.quantity, named.quantity), (stated.unit, named.unit)
    is_overruled = any(ours and theirs and ours != theirs for ours, theirs in pairs)
    return stated, {"named": named.label, "corrected": stated} if is_overruled else {}


def _tables(sources: Sequence[File | Frame], options: ReadOptions) -> Iterator[Table]:
    return (table for source in sources for table in tables_in(source, options))


def _clock(
    parts: Sequence[Observations], options: ReadOptions, like: Network | None, notes: list[str]
) -> tuple[Clock, int]:
    """The clock of the finest step at which the data was recorded, and its usual step."""
    if options.holidays and (like is None or options.holidays != like.clock.holidays):
        check_region(options.holidays)
    stamps = pooled([part.stamps for part in parts])
    wanted = None if options.step is None else seconds_in(options.step)
    if like is None:
        zone, holidays = options.timezone or parts[0].zone or zone_of(stamps, notes), None
    else:
        zone, holidays = options.timezone or like.clock.timezone, like.clock.holidays
        wanted = wanted or like.clock.step
    if not (vehicles := [part for part in parts if part.layout.is_per_vehicle]):
        usual = recorded_step(parts, (like is not None and like.read_with.recorded_step) or wanted)
        step = finest_step(parts, usual)
    elif wanted:
        usual = step = wanted
    else:
        raise RoadcastError(
            f"The times in {vehicles[0].name} keep no step, as if each row were a vehicle; give "
            "--step 15min to average their readings, and --quantity flow as well to count them."
        )
    dates = options.holiday_dates + (() if like is None else like.clock.holiday_dates)
    clock = Clock(step, zone, options.holidays or holidays, holiday_dates=dates)
    if like is not None and (step, zone) == (like.clock.step, like.clock.timezone):
        return replace(clock, phase=like.clock.phase), usual
    return replace(clock, phase=phase_of(stamps, clock)), usual
