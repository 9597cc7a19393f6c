"""Where the sensors are, what they are called, and which of them share a road."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roadcast.network.graph import Graph, from_coordinates, from_weights

EARTH_RADIUS = 6371.0  # km
NAME_COLUMNS = ("name", "label", "description", "location", "road", "direction")
ROAD_COLUMNS = ("road", "direction")  # sensors that differ in one are on different roads
CORRIDOR_REACH = 12  # sensors to either side

Kilometres = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Roads:
    """Sensors go by their position in `sensors`."""

    sensors: pd.DataFrame
    links: Graph  # from a sensor to those downstream, or both ways if that is not known

    @classmethod
    def of(cls, sensors: pd.DataFrame, graph: Graph | None) -> Self:
        """From a table of sensors, and a graph of the first ones. With none, nearness stands in."""
        if graph is None:
            places = sensors.reindex(columns=["latitude", "longitude"]).to_numpy(float)
            graph = from_coordinates(*places.T)
        entries = graph.tocoo()
        source, target, on_one_road = entries.row, entries.col, np.ones(entries.nnz, bool)
        for _, column in _named(sensors, ROAD_COLUMNS).items():
            codes = pd.factorize(column)[0]
            on_one_road &= codes[source] == codes[target]
        links = source[on_one_road], target[on_one_road], entries.data[on_one_road]
        return cls(sensors, from_weights(*links, len(sensors)))

    @cached_property
    def names(self) -> list[str]:
        """What the sensors table calls each sensor; empty where it says nothing."""
        words = _named(self.sensors, NAME_COLUMNS).astype(object).fillna("").to_numpy()
        return [" ".join(dict.fromkeys(filter(None, map(str, row)))) for row in words]

    @cached_property
    def places(self) -> Kilometres:
        """By (sensor, east or north), on a flat map. NaN for a sensor with no coordinates."""
        degrees = self.sensors.reindex(columns=["longitude", "latitude"]).to_numpy(float)
        east, north = np.radians(degrees).T
        if (located := np.isfinite(east + north)).any():
            east = (east - east[located][0] + np.pi) % (2 * np.pi) - np.pi  # across the date line
            east *= np.cos(north[located].mean())
        return np.asarray(EARTH_RADIUS * np.column_stack([east, north]))

    def corridor(self, sensor: int) -> list[int]:
        """The road through a sensor, in the direction of travel: the strongest link each time."""
        road = [sensor]
        for links in (self.links, self.links.T.tocsr()):
            for _ in range(CORRIDOR_REACH):
                if (following := self._following(road, links)) is None:
                    break
                road.append(following)
            road.reverse()
        return road

    def _following(self, road: list[int], links: Graph) -> int | None:
        onward = links[[road[-1]]]
        for sensor in onward.indices[np.argsort(-onward.data, kind="stable")].tolist():
            heading = self.places[road[-1]] - self.places[road[-3:][0]]
            turns_back = heading @ (self.places[sensor] - self.places[road[-1]]) < 0
            if sensor not in road and not turns_back:
                return int(sensor)
        return None


def _named(sensors: pd.DataFrame, names: tuple[str, ...]) -> pd.DataFrame:
    """The columns with these names, whatever their case, in the order of `names`."""
    return sensors[[each for name in names for each in sensors if str(each).lower() == name]]
