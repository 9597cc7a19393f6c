"""Which sensors are added up together."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from roadcast.errors import RoadcastError
from roadcast.forecasting.alignment import spelled_as_in
from roadcast.network import Floats, Network, in_sensor_order
from roadcast.sources.cells.formats import tables_in
from roadcast.sources.cells.headers import sensor_rank
from roadcast.sources.files.finding import File, Frame, Location
from roadcast.sources.options import ReadOptions
from roadcast.sources.wording import counted, listing

WHOLE_NETWORK = "all"

GroupsData = Location | Frame | Mapping[str, Iterable[str | int]]
"""A table of `sensor` and `group` or its path, each group's ids, a sensors' column, or "all"."""

Pairs = pd.DataFrame  # the columns sensor and group, as text


@dataclass(frozen=True)
class Groups:
    """A sensor may be in any number of them."""

    names: pd.Index
    sensors: pd.Index
    members: csr_array  # (group, sensor): 1 where the sensor belongs

    @classmethod
    def singly(cls, sensors: pd.Index) -> Self:
        """Each sensor by itself, under its own id."""
        places = np.arange(len(sensors))
        return cls(sensors, sensors, _ones(places, places, len(sensors), len(sensors)))

    @classmethod
    def read(cls, given: GroupsData, network: Network) -> Self:
        """The groups that a user gave, of a network's sensors."""
        pairs, sensors = _pairs(given, network.sensors), network.sensors.index
        pairs = pairs[pairs["group"] != ""]
        if pairs.empty:
            raise RoadcastError("No sensor has a group; give --groups rows of sensor and group.")
        codes, ids = pd.factorize(pairs["sensor"])
        places = sensors.get_indexer(spelled_as_in(network, list(ids)))
        if unknown := list(ids[places < 0]):
            raise RoadcastError(
                f"The groups name {counted(len(unknown), 'unknown sensor')}, {listing(unknown)}; "
                f"correct or remove those rows. The data's ids look like {sensors[0]!r}."
            )
        names = pd.Index(in_sensor_order(pairs["group"]), name="sensor")
        rows = names.get_indexer(pd.Index(pairs["group"]))
        return cls(names, sensors, _ones(rows, places[codes], len(names), len(sensors)))

    def among(self, sensors: pd.Index) -> Self:
        """The same groups, for values that have these columns. Other members drop out."""
        if sensors.equals(self.sensors):
            return self
        rows, columns = self.members.nonzero()
        places = sensors.get_indexer(self.sensors)[columns]
        kept = places >= 0
        members = _ones(rows[kept], places[kept], len(self.names), len(sensors))
        return replace(self, sensors=sensors, members=members)

    def sums(self, values: np.ndarray) -> Floats:
        """(..., sensor) values as (..., group)."""
        by_sensor = np.moveaxis(values, -1, 0)
        sums: Floats = self.members @ by_sensor.reshape(len(by_sensor), -1)
        return np.moveaxis(sums.reshape(-1, *by_sensor.shape[1:]), 0, -1)

    def places(self, sensors: pd.DataFrame) -> pd.DataFrame:
        """A row for each group, with its members' mean latitude and longitude if they have any."""
        rows, columns = self.members.nonzero()
        located = sensors.filter(["latitude", "longitude"]).reindex(self.sensors[columns])
        return located.groupby(self.names[rows]).mean().reindex(self.names)


def _ones(rows: np.ndarray, columns: np.ndarray, groups: int, sensors: int) -> csr_array:
    """A pair that is listed twice still counts once."""
    members = csr_array((np.ones(len(rows), np.float32), (rows, columns)), (groups, sensors))
    members.data[:] = 1
    return members


def _pairs(given: GroupsData, sensors: pd.DataFrame) -> Pairs:
    if isinstance(given, Mapping):
        lists = {name: [ids] if isinstance(ids, str | int) else ids for name, ids in given.items()}
        rows = [(str(sensor), str(name)) for name, ids in lists.items() for sensor in ids]
        return pd.DataFrame(rows, columns=["sensor", "group"])
    if isinstance(given, pd.Series):  # such as a column of the sensors' table
        given = given.rename_axis("sensor").rename("group").reset_index()
    if isinstance(given, Frame):
        return _pairs_in(given)
    if (path := Path(given).expanduser()).is_file():
        return _pairs_in(File(path))
    if str(given) == WHOLE_NETWORK:
        return pd.DataFrame({"sensor": sensors.index, "group": WHOLE_NETWORK})
    if str(given) in sensors:
        return _pairs(sensors[str(given)], sensors)
    columns = [name for name in sensors.columns if name not in ("latitude", "longitude")]
    raise RoadcastError(
        f"There is no file of groups at {path}; give --groups a table of sensor and group, "
        f"or one of {listing([WHOLE_NETWORK, *columns])}."
    )


def _pairs_in(source: File | Frame) -> Pairs:
    table = tables_in(source, ReadOptions())[0]
    group = table.find("group")
    named = [name for name in table.columns if name != group and sensor_rank(name) is not None]
    sensor = table.find("sensor") or (named[0] if len(named) == 1 else None)
    if sensor is None or group is None:
        raise RoadcastError(
            f"{table.name} has the columns {listing(table.columns)}; "
            "a table of groups needs sensor and group."
        )
    cells = table.load([sensor, group])
    ids, names = (table.ids_in(cells[column]).per_row() for column in (sensor, group))
    pairs = pd.DataFrame({"sensor": ids, "group": names})
    if len(blank := pairs.index[(pairs["sensor"] == "") & (pairs["group"] != "")]):
        raise RoadcastError(f"{table.row(blank[0])} has a group but no sensor; fill it in.")
    return pairs
