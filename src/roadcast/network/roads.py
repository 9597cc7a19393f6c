"""Where the sensors are, what they are called, and which of them share a road."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from roadcast.network.graph import Graph, from_coordinates, from_weights

EARTH_RADIUS = 6371.0  # km
NAME_COLUMNS = ("name", "label", "description", "location", "road", "direction")
ROAD_COLUMNS = ("road", "direction")  # sensors that differ in one are on different roads
CORRIDOR_REACH = 12  # sensors to either side
TURNS_BACK = -0.7  # the cosine of a turn that no road makes

Kilometres = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Roads:
    """Sensors go by their position in `sensors`."""

    sensors: pd.DataFrame
    links: Graph  # from a sensor to those downstream, or both ways if that is not known

    @classmethod
    def of(cls, sensors: pd.DataFrame, graph: Graph | None) -> Self:
        """From a table of sensors, and a graph of the first ones. With none, nearness stands in."""
        entries = neighbours(sensors, graph).tocoo()
        source, target, on_one_road = entries.row, entries.col, np.ones(entries.nnz, bool)
        for _, column in _named(sensors, ROAD_COLUMNS).items():
            codes = pd.factorize(column)[0]
            on_one_road &= codes[source] == codes[target]
        links = source[on_one_road], target[on_one_road], entries.data[on_one_road]
        return cls(sensors, from_weights(*links, len(sensors)))

    @cached_property
    def names(self) -> list[str]:
        return names_of(self.sensors)

    @cached_property
    def places(self) -> Kilometres:
        """By (sensor, east or north), on a flat map. NaN for a sensor with no coordinates."""
        degrees = self.sensors.reindex(columns=["longitude", "latitude"]).to_numpy(float)
        east, north = np.radians(degrees).T
        if (located := np.isfinite(east + north)).any():
            east = (east - east[located][0] + np.pi) % (2 * np.pi) - np.pi  # across the date line
            east *= np.cos(north[located].mean())
        return np.asarray(EARTH_RADIUS * np.column_stack([east, north]))

    @property
    def is_directed(self) -> bool:
        """Whether the links show the direction of travel."""
        return bool((self.links - self.links.T).count_nonzero())

    @cached_property
    def chains(self) -> list[list[int]]:
        """Each road, as its sensors in the direction of travel. Every sensor is on one.

        A graph links far more than the next sensor along, so at a junction every jam would be
        one. Taking the strongest links first, each sensor keeps one link in and one out.
        """
        entries, joined = self.links.tocoo(), DisjointSet(range(len(self.sensors)))
        following: dict[int, int] = {}
        preceding: dict[int, int] = {}
        for link in np.argsort(-entries.data, kind="stable").tolist():
            source, target = int(entries.row[link]), int(entries.col[link])
            if source in following or target in preceding or joined.connected(source, target):
                continue
            if not self._turns_back(source, target, preceding, following):
                following[source], preceding[target] = target, source
                joined.merge(source, target)
        chains = [[sensor] for sensor in range(len(self.sensors)) if sensor not in preceding]
        for chain in chains:
            while chain[-1] in following:
                chain.append(following[chain[-1]])
        return chains

    @cached_property
    def addresses(self) -> dict[int, tuple[int, int]]:
        """By sensor: the number of its chain, and its place along it."""
        return {
            sensor: (number, place)
            for number, chain in enumerate(self.chains)
            for place, sensor in enumerate(chain)
        }

    def corridor(self, sensor: int) -> list[int]:
        """The stretch of road around a sensor, in the direction of travel."""
        number, place = self.addresses[sensor]
        return self.chains[number][max(place - CORRIDOR_REACH, 0) : place + CORRIDOR_REACH + 1]

    def gaps(self, sensors: list[int]) -> Kilometres:
        """The straight lines from each of these sensors to the next."""
        return np.asarray(np.hypot(*np.diff(self.places[sensors], axis=0).T))

    def _turns_back(
        self, source: int, target: int, preceding: dict[int, int], following: dict[int, int]
    ) -> bool:
        """Whether a link would join a carriageway to the opposite one."""
        before, after = preceding.get(source, source), following.get(target, target)
        before, after = preceding.get(before, before), following.get(after, after)
        arriving, link, leaving = np.diff(self.places[[before, source, target, after]], axis=0)
        if before == source or after == target:  # a lone sensor's heading is that of the link
            arriving, leaving = (link, leaving) if before == source else (arriving, link)
        return bool(arriving @ leaving < TURNS_BACK * np.hypot(*arriving) * np.hypot(*leaving))


def names_of(sensors: pd.DataFrame) -> list[str]:
    """What a table of `sensors` calls each one; empty where it says nothing."""
    words = _named(sensors, NAME_COLUMNS).astype(object).fillna("").to_numpy()
    return [" ".join(dict.fromkeys(filter(None, map(str, row)))) for row in words]


def neighbours(sensors: pd.DataFrame, graph: Graph | None) -> Graph:
    """The `graph` or, with none, links between the `sensors` that are nearest to each other."""
    if graph is not None:
        return graph
    return from_coordinates(*sensors.reindex(columns=["latitude", "longitude"]).to_numpy(float).T)


def _named(sensors: pd.DataFrame, names: tuple[str, ...]) -> pd.DataFrame:
    """The columns with these names, whatever their case, in the order of `names`."""
    return sensors[[each for name in names for each in sensors if str(each).lower() == name]]
