"""`read`: from files or tables to a `Network`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from roadcast.errors import RoadcastError
from roadcast.network import Clock, Measure, Network
from roadcast.sources.benchmarks import Benchmark
from roadcast.sources.formats import File, Frame, tables_in
from roadcast.sources.geography import with_graph, with_sensors
from roadcast.sources.grid import assemble, refuse_stray_dates
from roadcast.sources.inputs import Data, Inputs, benchmark_in
from roadcast.sources.joining import common_measure, name_lone_sensors, observe_all
from roadcast.sources.layouts import Precedent
from roadcast.sources.observations import Observations
from roadcast.sources.options import ReadOptions, seconds_in, spell_step
from roadcast.sources.steps import aggregate, check_even_steps, recorded_step
from roadcast.sources.table import Table
from roadcast.sources.timing import phase_of, pooled, zone_of


def read(
    data: Data,
    *,
    sensors: Data | None = None,
    edges: Data | None = None,
    value: str | None = None,
    sensor_column: str | None = None,
    time_column: str | None = None,
    quantity: str | None = None,
    unit: str | None = None,
    timezone: str | None = None,
    holidays: str | None = None,
    step: str | int | timedelta | None = None,
    layout: str | None = None,
    date_order: str | None = None,
    stamps: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    start: str | None = None,
    like: Network | None = None,
) -> Network:
    """Read a file, several files, a folder, a named benchmark or a table in memory.

    Most tables need no options. Where a table could be read in two ways, the error names both
    and the option that settles it; `ReadOptions` describes each. Whatever was assumed, merged or
    left out is in the network's `notes`.

    `like` is a network read earlier from the same source. Its clock and its choices of column
    fill in what this data and these options leave open, and override neither.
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
    return _read(Inputs.of(data).given(sensors, edges), options, like)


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
    inputs = Inputs.of_benchmark(benchmark, path).given(sensors, edges)
    network = _read(inputs, benchmark.completing(options), like)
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
    return data if isinstance(data, Network) else read(data, like=like)


def _read(inputs: Inputs, options: ReadOptions, like: Network | None) -> Network:
    notes = list(inputs.notes)
    precedent = Precedent.of(like)
    stated = options.measure
    decoding = options
    if options.encoding is None and (earlier := precedent.options.get("encoding")):
        decoding = replace(options, encoding=f"utf-8,{earlier}")  # a later export may be modern
    parts = observe_all(_tables(inputs.readings, decoding), options, precedent, notes)
    if inputs.ids is not None:
        parts = [replace(part, ids=inputs.ids) for part in parts]
    lone_id = precedent.ids[0] if len(precedent.ids) == 1 else None
    parts = name_lone_sensors(parts, lone_id, notes)
    refuse_stray_dates(parts)

    read_with = {name: text for part in parts for name, text in part.learned.items()}
    read_with |= options.worth_remembering
    clock = _clock(parts, options, like, notes)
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

    if inputs.sensors:
        listed = list(_tables(inputs.sensors, options))
        network = with_sensors(network, listed, read_with.get("sensor_column"), notes)
    elif places := [part.places for part in parts if part.places is not None]:
        located = pd.concat(places).groupby(level=0).last()
        network = replace(network, sensors=located.reindex(network.sensors.index))
    if wants_speed:
        if like is not None and "miles" in like.sensors and "miles" not in network.sensors:
            network = replace(network, sensors=network.sensors.join(like.sensors["miles"]))
        network = _as_speeds(network, stated, notes)
    network = with_graph(network, list(_tables(inputs.edges, options)), notes)

    step = _wanted_step(options, precedent, clock.step)
    if step != clock.step:
        if like is not None and network.measure.unit is None:
            measure = like.measure  # only to choose between adding up and averaging
        else:
            measure = network.measure
        network = aggregate(network, step, measure, notes)
        read_with |= {"step": spell_step(step), "recorded_step": spell_step(clock.step)}
    # Arrow keeps what it frees, which for a state-wide table is gigabytes that a fit needs.
    del parts
    pa.default_memory_pool().release_unused()
    return replace(network, notes=tuple(notes), read_with=read_with)


def _corrected(
    stated: Measure, named: Measure, precedent: Precedent
) -> tuple[Measure, dict[str, str]]:
    """A user who overruled a header once means it for every file with that header."""
    earlier = precedent.options
    if (
        stated.unit is None
        and stated.quantity in (None, precedent.quantity)
        and earlier.get("named") == named.label
    ):
        stated = Measure.parse(earlier["quantity"], earlier["unit"] or None)
    pairs = (stated.quantity, named.quantity), (stated.unit, named.unit)
    if not any(ours and theirs and ours != theirs for ours, theirs in pairs):
        return stated, {}
    return stated, {
        "named": named.label,
        "quantity": stated.quantity or "",
        "unit": stated.unit or "",
    }


def _tables(sources: Sequence[File | Frame], options: ReadOptions) -> Iterator[Table]:
    return (table for source in sources for table in tables_in(source, options))


def _clock(
    parts: Sequence[Observations], options: ReadOptions, like: Network | None, notes: list[str]
) -> Clock:
    """The clock on which the data was recorded."""
    stamps = pooled([part.stamps for part in parts])
    if like is None:
        zone = options.timezone or parts[0].zone or zone_of(stamps, notes)
        step = recorded_step(parts, None if options.step is None else seconds_in(options.step))
        clock = Clock(step, zone, options.holidays)
        return replace(clock, phase=phase_of(stamps, clock))

    expected = like.read_with.get("recorded_step") or options.step or like.clock.step
    clock = Clock(
        recorded_step(parts, seconds_in(expected)),
        options.timezone or like.clock.timezone,
        options.holidays or like.clock.holidays,
    )
    if clock.timezone is None and not np.isnan(stamps.offset).all():
        notes.append("Read times as a wall clock, without their UTC offsets, as at fitting.")
    is_alike = (clock.step, clock.timezone) == (like.clock.step, like.clock.timezone)
    return replace(clock, phase=like.clock.phase if is_alike else phase_of(stamps, clock))


def _wanted_step(options: ReadOptions, precedent: Precedent, recorded: int) -> int:
    if options.step is not None:
        return Clock(seconds_in(options.step)).step
    remembered = seconds_in(precedent.options.get("step", recorded))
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
