"""Making the tables of one source agree: on date order, quantity, unit and sensor names."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from roadcast.errors import RoadcastError
from roadcast.network import Measure
from roadcast.sources.cells.table import Table
from roadcast.sources.errors import AmbiguousDatesError, NotInTableError
from roadcast.sources.files.finding import stem
from roadcast.sources.layout.observations import Observations, observe
from roadcast.sources.layout.outline import Precedent
from roadcast.sources.layout.sensor_columns import likeliest_first
from roadcast.sources.options import ReadOptions
from roadcast.sources.wording import counted, listing


def observe_all(
    tables: Iterable[Table], options: ReadOptions, precedent: Precedent, notes: list[str]
) -> list[Observations]:
    """The observations of every table that holds the wanted quantity."""
    parts, undecided, lacking = [], [], []
    for table in tables:
        try:
            parts.append(observe(table, options, precedent))
        except AmbiguousDatesError:
            undecided.append(table)
        except NotInTableError as error:
            lacking.append(error)
    # A file for 3 April reads either way round, but the one for 13 April beside it does not.
    orders = {part.stamps.date_order for part in parts} - {None}
    settled = replace(options, date_order=orders.pop()) if len(orders) == 1 else options
    parts += [observe(table, settled, precedent) for table in undecided]
    if not parts:
        raise lacking[0]

    others = len(lacking)
    quantities = {part.measure.quantity for part in parts} - {None}
    if len(quantities) > 1:
        if precedent.quantity not in quantities:
            raise RoadcastError(
                f"The files hold {' and '.join(sorted(map(str, quantities)))}; "
                "choose one with --quantity or --value."
            )
        kept = [part for part in parts if part.measure.quantity == precedent.quantity]
        others, parts = others + len(parts) - len(kept), kept
    parts = _with_the_same_ids(parts, settled, precedent)
    notes += dict.fromkeys(note for part in parts for note in part.describe())
    left_out = Counter({("table", "of other readings"): others})
    left_out = sum((part.left_out for part in parts), left_out)
    notes += [f"Left out {counted(n, what)} {why}." for (what, why), n in left_out.items()]
    return parts


def _with_the_same_ids(
    parts: list[Observations], options: ReadOptions, precedent: Precedent
) -> list[Observations]:
    """Read tables again whose ids need a column that only the tables beside them reveal."""
    if options.sensor_column or len(parts) == 1:
        return parts
    needed = dict.fromkeys(column for part in parts for column in part.layout.sensor or ())
    twins = [part for part in parts if min(part.ids) == min(parts[0].ids)]
    if len(twins) > 1 and _overlap(twins):
        tables = [part.rows.table for part in twins]
        for column in likeliest_first(twins[0].rows, twins[0].layout.rest):
            texts = [frozenset(t.sample(column) if column in t.columns else ()) for t in tables]
            if (
                column not in (twins[0].layout.values or ())
                and {*map(len, texts)} == {1}
                and len(set(texts)) > 1
            ):
                needed = {column: None} | needed
                break

    def again(part: Observations) -> Observations:
        table, own = part.rows.table, part.layout.sensor or []
        if not set(own) < set(needed) <= set(table.columns):
            return part
        part = observe(table, replace(options, sensor_column=",".join(needed)), precedent)
        return replace(part, layout=replace(part.layout, is_as_named=False))

    return [again(part) for part in parts]


def _overlap(parts: Sequence[Observations]) -> bool:
    """Whether tables cover the same times, rather than following one another."""
    times = np.concatenate([part.stamps.wall for part in parts])
    return len(times) - len(np.unique(times)) >= min(len(part.stamps.wall) for part in parts) / 2


def common_measure(
    parts: Sequence[Observations], stated: Measure, step: int, notes: list[str]
) -> Measure:
    """What the user stated, completed by what the headers say. Converts parts in other units."""
    found = max((part.measure for part in parts), key=lambda m: (bool(m.unit), bool(m.quantity)))
    if others := [part for part in parts if part.measure.unit not in (None, found.unit)]:
        if stated.quantity == found.quantity and stated.unit:
            found = stated
        for part in parts:
            part.values[:] *= part.measure.factor_to(found, step)
        notes.append(f"Converted {others[0].measure.unit} and any other unit to {found.unit}.")
    if stated.quantity not in (None, found.quantity) or stated.unit:
        if found.quantity and found not in (stated, Measure(stated.quantity)):
            notes.append(f"Took the readings as {stated.label}, though named as {found.label}.")
        return stated
    if found != stated:
        notes.append(f"Took the readings to be {found.label}, as the table says.")
    return found


def name_lone_sensors(
    parts: Sequence[Observations], known: str | None, notes: list[str]
) -> list[Observations]:
    """Give an id to each table that holds one sensor and does not say which.

    Tables that cover the same times are a sensor each, named after their files. Tables that
    follow one another are one sensor's. Where only one sensor is `known`, they are all its.
    """
    unnamed = [part for part in parts if part.ids == [""]]
    if not unnamed:
        return list(parts)
    paths = [PurePath(part.name) for part in unnamed]
    names = [stem(path.name) for path in paths]
    if known is None and _overlap(unnamed):
        if len(set(names)) < len(names):
            names = [path.parent.name for path in paths]
        notes.append(f"Took each of {len(names):,} tables as one sensor's: {listing(names, 3)}.")
    else:
        own = names[0] if len(names) == 1 and paths[0].suffix else "sensor-1"
        names = [known or own] * len(names)
        notes.append(f"Took all readings without an id as one sensor's, {names[0]!r}.")
    ids = iter(names)
    return [replace(part, ids=[next(ids)]) if part.ids == [""] else part for part in parts]
