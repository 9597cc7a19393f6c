"""A post's rows, placed in slots as a file's rows would be."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roadcast.errors import RoadcastError
from roadcast.live.bodies import Reading
from roadcast.network import Floats, Measure, Network, describe_span
from roadcast.network.choices import StampSide
from roadcast.network.clock import Integers
from roadcast.sources import placement_of
from roadcast.sources.cells.labels import tidy_id

MOST_CELLS = 20_000_000  # times by sensors, in a post, in a query or beyond the clock
FURTHEST_DAYS = 3650  # from the end of the model's data

_tidy_id = lru_cache(65_536)(tidy_id)  # a feed sends the same ids at every slot


@dataclass(frozen=True)
class Post:
    """Rows in the order given. Every array has an entry for each row."""

    sensors: list[str]  # distinct
    columns: Integers  # the row's place in `sensors`
    slots: Integers
    later: Integers  # differs from `slots` at a local time that happens twice
    seconds: Floats  # into its slot, of the time as written; NaN if not known
    values: Floats  # NaN for no reading
    numbers: Integers  # counted from 1, for messages
    measure: Measure  # with no unit, unless the poster stated one

    @classmethod
    def of(
        cls,
        rows: list[Reading],
        like: Network,
        stamps: StampSide | None = None,
        unit: str | None = None,
    ) -> Self:
        """Place the rows for a model that was fitted on `like`.

        Args:
            rows: As `parse_rows` gives them.
            like: The model's network, with its clock and its way of reading times.
            stamps: Which end of its interval a time marks, if not as in `like`.
            unit: The values' unit. By default they are taken to be in the model's.
        """
        given, names = pd.factorize(np.array([str(row["sensor"]) for row in rows], object))
        merged, sensors = pd.factorize(np.array([*map(_tidy_id, names)], object))
        columns = merged[given]
        if (is_blank := (sensors == "")[columns]).any():
            raise RoadcastError(f"Row {is_blank.argmax() + 1} has a blank sensor; give its id.")
        slots, later, seconds = _placed([str(row["time"]) for row in rows], like, stamps)
        check_size(len(np.unique(slots)), len(sensors))
        values = np.array([row["value"] for row in rows], np.float32)
        values[values < 0] = np.nan
        numbers, measure = np.arange(1, len(rows) + 1), Measure.parse(unit=unit)
        return cls(sensors.tolist(), columns, slots, later, seconds, values, numbers, measure)

    @classmethod
    def of_network(cls, network: Network) -> Self:
        """The readings of a network that is on the model's clock and in its unit."""
        rows, columns = np.nonzero(network.readings >= 0)
        slots, values = network.start + rows, network.readings[rows, columns]
        unknown = np.full(len(rows), np.nan, np.float32)
        return cls(network.ids, columns, slots, slots, unknown, values, rows + 1, network.measure)

    @cached_property
    def readings(self) -> int:
        """How many cells have a reading."""
        cells = self.slots * len(self.sensors) + self.columns
        return len(np.unique(cells[~np.isnan(self.values)]))

    def where(self, rows: NDArray[np.bool_] | Integers) -> Self:
        """Only these rows."""
        arrays = {
            name: each[rows] for name, each in vars(self).items() if isinstance(each, np.ndarray)
        }
        return replace(self, **arrays)  # type: ignore[arg-type]

    def by_slot(self) -> dict[int, Self]:
        """The rows with a reading, slot by slot and otherwise in the order given."""
        rows = np.flatnonzero(~np.isnan(self.values))
        rows = rows[np.argsort(self.slots[rows], kind="stable")]
        slots, starts = np.unique(self.slots[rows], return_index=True)
        return dict(zip(slots.tolist(), map(self.where, np.split(rows, starts)[1:]), strict=True))


def check_size(slots: int, sensors: int) -> None:
    """Refuse a grid of that many slots by that many sensors if it is over the limit."""
    if slots * sensors > MOST_CELLS:
        raise RoadcastError(
            f"{slots:,} times by {sensors:,} sensors is over the limit of {MOST_CELLS:,} cells; "
            "take a shorter span at a time."
        )


def _placed(
    times: list[str], like: Network, side: StampSide | None
) -> tuple[Integers, Integers, Floats]:
    if not times:
        return np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32)
    clock, order = like.clock, like.read_with.date_order

    def refuse(is_bad: NDArray[np.bool_], problem: str) -> None:
        if is_bad.any():
            row = int(is_bad.argmax())
            raise RoadcastError(f"Row {row + 1} has {times[row]!r}, {problem}.")

    placed = placement_of(times, clock, date_order=order, stamps=side or like.read_with.stamps)
    is_far = placed.slots - like.stop > FURTHEST_DAYS * clock.slots_per_day
    refuse(is_far, "over ten years after the model's data; correct it, or fit again")
    if recorded := like.read_with.recorded_step:
        # The model's own files were aggregated, so these are very likely the parts of a slot.
        finer = placement_of(times, replace(clock, step=recorded), date_order=order)
        is_inside = finer.slots * recorded % clock.step > clock.phase
        refuse(is_inside, f"inside a slot; aggregate to {describe_span(clock.step)} first")
    return placed.slots, placed.later, placed.into_slot.astype(np.float32)
