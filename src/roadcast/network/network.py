"""The one data type that readers produce and models consume."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roadcast.errors import RoadcastError
from roadcast.network.choices import ReadChoices
from roadcast.network.clock import Clock, describe_span
from roadcast.network.graph import Graph
from roadcast.network.measure import Measure

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """Readings of one quantity on a regular grid of time, with what is known of the sensors."""

    readings: Floats  # (time, sensor), NaN where missing
    start: int  # the slot of the first row
    clock: Clock
    sensors: pd.DataFrame  # indexed by id as text; may hold latitude, longitude and more
    measure: Measure = field(default_factory=Measure)
    graph: Graph | None = None
    notes: tuple[str, ...] = ()  # what the reader assumed or left out, a sentence each
    read_with: ReadChoices = field(default_factory=ReadChoices)  # applied to later data
    benchmark: str | None = None  # set on a named benchmark, whose protocol then applies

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
        return self.sensors.index.tolist()

    @property
    def stop(self) -> int:
        """The slot after the last row."""
        return self.start + len(self)

    @property
    def slots(self) -> range:
        return range(self.start, self.stop)

    @property
    def times(self) -> pd.DatetimeIndex:
        return self.clock.times(self.slots)

    def between(self, start: int, stop: int) -> Self:
        """The rows that lie in these slots, sharing memory with this network."""
        start = min(max(start, self.start), self.stop)
        rows = slice(start - self.start, max(stop, start) - self.start)
        return replace(self, readings=self.readings[rows], start=start)

    def until(self, time: str | datetime) -> Self:
        """The readings up to and including `time`."""
        earlier = self.between(self.start, self.clock.slot(time) + 1)
        if not len(earlier):
            raise RoadcastError(
                f"The data starts at {self.clock.time(self.start)}, after {time}; "
                "give a later time."
            )
        return earlier

    def since(self, time: str | datetime) -> Self:
        """The readings from `time` on."""
        later = self.between(self.clock.slot(time), self.stop)
        if not len(later):
            raise RoadcastError(
                f"The data ends at {self.clock.time(self.stop - 1)}, before {time}; "
                "give an earlier time."
            )
        return later

    def select(self, ids: Iterable[str]) -> Self:
        """Only these sensors, and the links among them."""
        wanted = in_sensor_order(ids)
        columns = self.sensors.index.get_indexer(pd.Index(wanted))
        if (columns < 0).any():
            raise RoadcastError(f"No sensor has the id {wanted[columns.argmin()]!r}; check it.")
        return replace(
            self,
            readings=self.readings.take(columns, axis=1),
            sensors=self.sensors.iloc[columns],
            graph=None if self.graph is None else self.graph[columns][:, columns],
        )

    def to_frame(self) -> pd.DataFrame:
        """A wide table: a row for each time, a column for each sensor."""
        return pd.DataFrame(self.readings, self.times.rename("timestamp"), self.ids)


def in_sensor_order(ids: Iterable[str]) -> list[str]:
    """Distinct ids in the one order that every network uses, with 2 before 10."""

    def key(sensor: str) -> tuple[str, str]:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), sensor), sensor

    return sorted(set(ids), key=key)
