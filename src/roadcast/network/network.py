"""The one data type that readers produce and models consume."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roadcast.errors import RoadcastError
from roadcast.network.choices import ReadChoices
from roadcast.network.clock import Clock, Time, describe_span
from roadcast.network.graph import Graph, reordered
from roadcast.network.known import LAST_SLOT, Known
from roadcast.network.measure import Measure

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """Readings of one quantity on a regular grid of time, with what is known of the sensors.

    Attributes:
        readings: By (time, sensor), with NaN where missing.
        start: The slot of the first row.
        clock: The step, the time zone and the holidays.
        sensors: Indexed by id as text. It may hold latitude, longitude and more.
        measure: The quantity and the unit, where known.
        graph: The weight of the link from each sensor to each other, as a sparse array.
        notes: What the reader assumed or left out, a sentence each.
        read_with: The choices that the reader made, which a later file of the same kind reuses.
        benchmark: The name of the benchmark that this is, whose protocol then applies.
        known: Weather, events and closures. They may run on past the readings.
    """

    readings: Floats
    start: int
    clock: Clock
    sensors: pd.DataFrame
    measure: Measure = field(default_factory=Measure)
    graph: Graph | None = None
    notes: tuple[str, ...] = ()
    read_with: ReadChoices = field(default_factory=ReadChoices)
    benchmark: str | None = None
    known: Known | None = None

    def __post_init__(self) -> None:
        if self.readings.ndim != 2 or self.readings.shape[1] != len(self.sensors):
            raise RoadcastError(
                f"Readings of shape {self.readings.shape} do not fit {len(self.sensors)} sensors; "
                "give a row for each time and a column for each sensor."
            )

    def __len__(self) -> int:
        return len(self.readings)

    def __repr__(self) -> str:
        span = f"{self.clock.time(self.start)} to {self.clock.time(self.stop - 1)}"
        step = describe_span(self.clock.step)
        sensors = f"{len(self.sensors)} sensor{'s' * (len(self.sensors) != 1)}"
        return f"Network({sensors}, {self.measure.label} every {step}, {span})"

    @property
    def ids(self) -> list[str]:
        """The sensors' ids, in the order of the columns."""
        return self.sensors.index.tolist()

    @property
    def stop(self) -> int:
        """The slot after the last row."""
        return self.start + len(self)

    @property
    def slots(self) -> range:
        """The slot of each row."""
        return range(self.start, self.stop)

    @property
    def times(self) -> pd.DatetimeIndex:
        """The time at which each row's interval starts."""
        return self.clock.times(self.slots)

    def between(self, start: Time | int, stop: Time | int) -> Self:
        """The readings between two times, sharing memory with this network.

        Args:
            start: The first time, or the first slot.
            stop: The last time, which is included. Or the slot after the last, as in a range.
        """
        if not isinstance(start, int | np.integer):
            start = self.clock.slot(start)
        if not isinstance(stop, int | np.integer):
            stop = self.clock.slot(stop) + 1
        start = min(max(start, self.start), self.stop)
        rows = slice(start - self.start, max(stop, start) - self.start)
        return replace(self, readings=self.readings[rows], start=start)

    def until(self, time: Time) -> Self:
        """The readings up to and including a time.

        Args:
            time: Such as "2024-03-31 08:15". A date alone means its midnight.
        """
        earlier = self.between(self.start, self.clock.slot(time) + 1)
        if not len(earlier):
            raise RoadcastError(
                f"The data starts at {self.clock.time(self.start)}, after {time}; "
                "give a later time."
            )
        return earlier

    def since(self, time: Time) -> Self:
        """The readings from a time on.

        Args:
            time: Such as "2024-03-31 08:15". A date alone means its midnight.
        """
        later = self.between(self.clock.slot(time), self.stop)
        if not len(later):
            raise RoadcastError(
                f"The data ends at {self.clock.time(self.stop - 1)}, before {time}; "
                "give an earlier time."
            )
        return later

    def select(self, ids: str | int | Iterable[str | int]) -> "Network":
        """Only some sensors, and the links among them.

        Args:
            ids: One sensor's id, or several. A number stands for its digits.
        """
        several = [ids] if isinstance(ids, str | int | np.integer) else ids
        wanted = in_sensor_order(map(str, several))
        columns = self.sensors.index.get_indexer(pd.Index(wanted))
        if (columns < 0).any():
            raise RoadcastError(f"No sensor has the id {wanted[columns.argmin()]!r}; check it.")
        return reindexed(self, self.sensors.index[columns])

    def open_shares(self) -> Floats | None:
        """By (time, sensor), how much of each road turned out to be open; None if all of each."""
        if self.known is None:
            return None
        return self.known.open_shares(self.slots, self.sensors.index, LAST_SLOT)

    def to_frame(self) -> pd.DataFrame:
        """A wide table: a row for each time, a column for each sensor."""
        return pd.DataFrame(self.readings, self.times.rename("timestamp"), self.ids)


def reindexed(network: Network, ids: pd.Index) -> Network:
    """These sensors, in this order. One that the network lacks has no readings and no links."""
    columns = network.sensors.index.get_indexer(ids)
    readings = network.readings.take(columns, axis=1)
    readings[:, columns < 0] = np.nan
    graph = None if network.graph is None else reordered(network.graph, columns)
    return replace(network, readings=readings, sensors=network.sensors.reindex(ids), graph=graph)


def in_unit(network: Network, measure: Measure) -> Network:
    """The readings converted, or the network itself if they need no conversion."""
    if (factor := network.measure.factor_to(measure, network.clock.step)) == 1:
        return network
    return replace(network, readings=network.readings * factor, measure=measure)


def digest_of(network: Network) -> str:
    """It changes with anything in the data that a fit depends on."""
    meaning = network.start, network.clock, network.measure, network.ids
    digest, graph = hashlib.sha256(repr(meaning).encode()), network.graph
    links = () if graph is None else (graph.data, graph.indices, graph.indptr)
    known = () if network.known is None else [pd.util.hash_pandas_object(network.known.rows)]
    for values in (network.readings, *links, *known):
        digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()


def bare_id(sensor: str) -> str:
    """An id without what a spreadsheet rewrites: leading zeros, a trailing ".0" and case."""
    return re.sub(r"^0+(?=\d)|(?<=\d)\.0$", "", sensor).casefold()


def by_bare_id(ids: Iterable[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for sensor in ids:
        groups.setdefault(bare_id(sensor), []).append(sensor)
    return groups


def in_sensor_order(ids: Iterable[str]) -> list[str]:
    """Distinct ids in the one order that every network uses, with 2 before 10."""

    def key(sensor: str) -> tuple[str, str]:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), sensor), sensor

    return sorted(set(ids), key=key)
