"""`read`: from files or tables to a `Network`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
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
from roadcast.sources.cells.formats import tables_in
from roadcast.sources.cells.table import Table
from roadcast.sources.files.bundle import Bundle, Data
from roadcast.sources.files.finding import File, Frame
from roadcast.sources.grid.assembly import assemble, refuse_stray_dates
from roadcast.sources.grid.geography import with_graph, with_sensors
from roadcast.sources.grid.joining import common_measure, name_lone_sensors, observe_all
from roadcast.sources.grid.slots import phase_of, pooled, zone_of
from roadcast.sources.grid.steps import aggregate, check_even_steps, recorded_step
from roadcast.sources.layout.observations import Observations
from roadcast.sources.layout.roles import Precedent
from roadcast.sources.options import ReadOptions, seconds_in


def read(
    data: Data,
    *,
    sensors: Data | None = None,
    edges: Data | None = None,
    value: str | None = None,
    sensor_column: str | None = None,
    time_column: str | None = None,
    quantity: Quantity | None = None,
    unit: str | None = None,
    timezone: str | None = None,
    holidays: str | None = None,
    step: str | int | timedelta | None = None,
    layout: LayoutName | None = None,
    date_order: DateOrder | None = None,
    stamps: StampSide | None = None,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
    start: str | None = None,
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
        value: The column of readings, or the name of its quantity.
        sensor_column: The column of ids. Several, with commas between, are joined.
        time_column: The column of times, or several from the largest unit down: "date,hour".
        quantity: What the readings measure. By default, what the header plainly says.
        unit: The readings' unit, such as "mph", "veh/h", or "veh" for counts. Nothing is converted.
        timezone: Where the road is, such as "Europe/Berlin".
        holidays: Whose public holidays apply, such as "US" or "DE-BE".
        step: A longer step to aggregate to: "15min", a timedelta or a number of seconds.
        layout: Whether a row is one reading, one time or one day.
        date_order: How to read a date such as 01/02/24.
        stamps: Which end of its interval a time marks.
        decimal: The decimal mark, for numbers such as 1.234.
        encoding: The text's encoding, such as "cp1251".
        start: The first time and the step of a matrix that holds no times: "2018-01-01/5min".
        like: A network read earlier from the same source. Its clock and its choices fill in
            what this data and these options leave open, and override neither.
    """
    options = ReadOptions(
        value=value,
        sensor_column=sensor_column,
        time_column=time_column,
        quantity=quantity,
        unit=unit,
        timezone=timezone,
        holidays=holidays,
        step=step,
        layout=layout,
        date_order=date_order,
        stamps=stamps,
        decimal=decimal,
        encoding=encoding,
        start=start,
    )
    if named := benchmark_in(data):
        network = _read_benchmark(*named, sensors, edges, options, like)
        if network is not None:
            return network
    return _read(Bundle.of(data).given(sensors, edges), options, like)


def _read_benchmark(
    benchmark: Benchmark,
    path: Path | None,
    sensors: Data | None,
    edges: Data | None,
    options: ReadOptions,
    like: Network | None,
) -> Network | None:
    """The benchmark, or None if `path` only shares its name."""
    if options.measure.quantity not in (None, benchmark.measure.quantity):
        if path:
            return None
        raise RoadcastError(f"{benchmark.name} holds {benchmark.measure.label}; drop --quantity.")
    bundle = Bundle.of_benchmark(benchmark, path).given(sensors, edges)
    completed = replace(
        options,
        quantity=benchmark.measure.quantity,
        unit=options.unit or benchmark.measure.unit,
        timezone=options.timezone or benchmark.timezone,
        holidays=options.holidays or "US",
        start=options.start or f"{benchmark.start}/{STEP}s",
    )
    network = _read(bundle, completed, like)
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


def as_network(data: Network | Data, like: Network | None) -> Network:
    """`data` if it is a network already, or else `read(data, like=like)`."""
    return data if isinstance(data, Network) else read(data, like=like)


def _read(bundle: Bundle, options: ReadOptions, like: Network | None) -> Network:
    notes = list(bundle.notes)
    precedent = Precedent.of(like)
    stated = options.measure
    decoding = options
    if options.encoding is None and (earlier := precedent.choices.encoding):
        decoding = replace(options, encoding=f"utf-8,{earlier}")  # a later export may be modern
    parts = observe_all(_tables(bundle.readings, decoding), options, precedent, notes)
    if bundle.ids is not None:
        parts = [replace(part, ids=bundle.ids) for part in parts]
    lone_id = precedent.ids[0] if len(precedent.ids) == 1 else None
    parts = name_lone_sensors(parts, lone_id, notes)

    read_with: dict[str, Any] = {
        name: text for part in parts for name, text in part.learned.items()
    }
    read_with |= options.worth_remembering
    clock = _clock(parts, options, like, notes)
    refuse_stray_dates(parts, clock.step)
    is_travel_time = parts[0].measure.quantity == "travel-time"
    wants_speed = is_travel_time and (stated.quantity or precedent.quantity) == "speed"
    if not wants_speed:
        stated, correction = _corrected(stated, parts[0].measure, precedent)
        read_with |= correction
    measure = common_measure(parts, Measure() if wants_speed else stated, clock.step, notes)
    network = replace(assemble(parts, clock, notes), measure=measure)
    if np.isnan(np.fmax.reduce(network.readings, axis=None)) and like is None:
        raise RoadcastError(
            f"{parts[0].name} holds no readings; check it, or give another --value."
        )
    check_even_steps(network, notes)

    if bundle.sensors:
        listed = list(_tables(bundle.sensors, options))
        network = with_sensors(network, listed, read_with.get("sensor_column"), notes)
    elif places := [part.places for part in parts if part.places is not None]:
        located = pd.concat(places).groupby(level=0).last()
        network = replace(network, sensors=located.reindex(network.sensors.index))
    if wants_speed:
        if like is not None and "miles" in like.sensors and "miles" not in network.sensors:
            network = replace(network, sensors=network.sensors.join(like.sensors["miles"]))
        network = _as_speeds(network, stated, notes)
    network = with_graph(network, list(_tables(bundle.edges, options)), notes)

    step = _wanted_step(options, precedent, clock.step)
    if step != clock.step:
        if like is not None and network.measure.unit is None:
            measure = like.measure  # only to choose between adding up and averaging
        else:
            measure = network.measure
        network = aggregate(network, step, measure, notes)
        read_with |= {"step": step, "recorded_step": clock.step}
    # Arrow keeps what it frees, which for a state-wide table is gigabytes that a fit needs.
    del parts
    pa.default_memory_pool().release_unused()
    return replace(network, notes=tuple(notes), read_with=ReadChoices(**read_with))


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
) -> Clock:
    """The clock on which the data was recorded."""
    if options.holidays and (like is None or options.holidays != like.clock.holidays):
        check_region(options.holidays)
    stamps = pooled([part.stamps for part in parts])
    if like is None:
        zone = options.timezone or parts[0].zone or zone_of(stamps, notes)
        step = recorded_step(parts, None if options.step is None else seconds_in(options.step))
        clock = Clock(step, zone, options.holidays)
        return replace(clock, phase=phase_of(stamps, clock))

    expected = like.read_with.recorded_step or options.step or like.clock.step
    clock = Clock(
        recorded_step(parts, seconds_in(expected)),
        options.timezone or like.clock.timezone,
        options.holidays or like.clock.holidays,
    )
    is_alike = (clock.step, clock.timezone) == (like.clock.step, like.clock.timezone)
    return replace(clock, phase=like.clock.phase if is_alike else phase_of(stamps, clock))


def _wanted_step(options: ReadOptions, precedent: Precedent, recorded: int) -> int:
    if options.step is not None:
        return Clock(seconds_in(options.step)).step
    remembered = precedent.choices.step or recorded
    return recorded if remembered % recorded else remembered


def _as_speeds(network: Network, stated: Measure, notes: list[str]) -> Network:
    """Speeds from travel times over segments of known length."""
    if "miles" not in network.sensors or network.measure.unit is None:
        raise RoadcastError(
            "The data holds travel times, and speeds need each segment's length; give --sensors a "
            "table with a column 'miles', such as TMC_Identification.csv."
        )
    mph = Measure("speed", "mph")
    measure = stated if stated.unit else mph
    seconds = network.readings * network.measure.factor_to(Measure("travel-time", "s"), 1)
    lengths = network.sensors["miles"].to_numpy(np.float32) * mph.factor_to(measure, 1)
    speeds = lengths * 3600 / np.where(seconds > 0, seconds, np.float32("nan"))
    notes.append(f"Turned travel times into {measure.label} by each segment's length.")
    return replace(network, readings=speeds.astype(np.float32), measure=measure)
