"""Where the sensors are and how they connect, from a table of sensors and one of edges."""

import re
from collections.abc import Sequence
from dataclasses import replace
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roadcast.errors import RoadcastError
from roadcast.network import Measure, Network, graph
from roadcast.network.graph import Graph
from roadcast.sources.cells.headers import LATITUDE, LONGITUDE, sensor_rank, words
from roadcast.sources.cells.labels import Labels, joined
from roadcast.sources.cells.numerals import is_blank, is_number, numbers_in
from roadcast.sources.cells.table import Table
from roadcast.sources.wording import counted, listing

# The names that each column goes by, likeliest first.
_SENSOR_NUMBERS = {
    "latitude": LATITUDE,
    "longitude": LONGITUDE,
    "milepost": ("abs_pm", "abs_postmile", "milepost", "postmile", "mile_marker", "chainage", "km"),
    "miles": ("miles",),
    "road_order": ("road_order",),
}
_SENSOR_TEXTS = {
    "road": ("road", "fwy", "freeway", "route", "highway"),
    "direction": ("direction", "dir"),
    "type": ("type", "lane_type"),
}
SINCE = "active_start_date"
_FROM = {"from", "source", "src", "origin", "upstream", "start", "u"}
_TO = {"to", "target", "dst", "dest", "destination", "downstream", "end", "v"}
_WEIGHT = {"weight", "similarity", "strength"}
_DISTANCE = {"distance", "dist", "cost", "length", "km", "miles", "metres", "meters"}
_COMPASS = r"(?i)(?:^|[-_ ]|(?<=\d))(?:([NSEW])B?|(north|south|east|west)(?:bound)?)$"
_RAMPS = {"OR", "FR", "FF", "ON RAMP", "OFF RAMP"}


def listed_sensors(tables: Sequence[Table], ids: list[str], id_columns: str | None) -> pd.DataFrame:
    """What the tables say of each sensor. Rows that are active from a date come in its order."""
    listed = pd.concat([_sensors_in(table, ids, id_columns) for table in tables])
    if SINCE in listed:
        listed = listed.sort_values(SINCE, key=_dates, kind="stable", na_position="first")
    return listed


def zone_in(listed: pd.DataFrame, ids: list[str]) -> str | None:
    """The time zone, if the table of sensors names one for them all."""
    zones = set(listed[listed.index.isin(ids)].get("timezone_name", ())) - {""}
    return zones.pop() if len(zones) == 1 and zones <= available_timezones() else None


def as_speeds(
    network: Network, listed: pd.DataFrame | None, stated: Measure, notes: list[str]
) -> Network:
    """Speeds from travel times over segments of known length."""
    if "miles" not in network.sensors or network.measure.unit is None:
        raise RoadcastError(
            "The data holds travel times, and speeds need each segment's length; give --sensors a "
            "table with a column 'miles', such as TMC_Identification.csv."
        )
    mph = Measure("speed", "mph")
    measure = stated if stated.unit else mph
    seconds = network.readings * network.measure.factor_to(Measure("travel-time", "s"), 1)
    lengths = _miles_over_time(network, listed) * mph.factor_to(measure, 1)
    speeds = lengths * 3600 / np.where(seconds > 0, seconds, np.float32("nan"))
    notes.append(f"Turned travel times into {measure.label} by each segment's length.")
    return replace(network, readings=speeds.astype(np.float32), measure=measure)


def _miles_over_time(network: Network, listed: pd.DataFrame | None) -> NDArray[np.float32]:
    """Each segment's length at each time, where it is listed for several periods."""
    miles = network.sensors["miles"].to_numpy(np.float32)
    if listed is None or not {SINCE, "miles"} <= set(listed.columns):
        return miles
    changed = listed[listed.index.duplicated(keep=False) & listed.index.isin(network.ids)]
    miles = np.tile(miles, (len(network), 1))
    for sensor, periods in changed.dropna(subset="miles").groupby(level=0):
        starts = network.clock.slots(pd.DatetimeIndex(_dates(periods[SINCE]).iloc[1:]))
        period = np.searchsorted(starts, network.slots, side="right")
        miles[:, network.sensors.index.get_loc(sensor)] = periods["miles"].to_numpy()[period]
    return miles


def _dates(texts: "pd.Series[str]") -> "pd.Series[pd.Timestamp]":
    """The local midnight of each date. NPMRDS writes it with an offset, or as 05:00 in UTC."""
    return pd.to_datetime(
        texts.str.replace(r"[ T].*", "", regex=True), format="mixed", errors="coerce"
    )


def with_sensors(network: Network, listed: pd.DataFrame, notes: list[str]) -> Network:
    """Join what is listed of each sensor. A sensor listed twice keeps its last row."""
    listed = listed[~listed.index.duplicated(keep="last")]
    if unlisted := [sensor for sensor in network.ids if sensor not in listed.index]:
        notes.append(
            f"The sensors table lacks {counted(len(unlisted), 'sensor')}: {listing(unlisted, 3)}."
        )
    return replace(network, sensors=listed.reindex(network.sensors.index))


def with_graph(network: Network, edges: Sequence[Table], notes: list[str]) -> Network:
    """Link sensors by the best evidence there is: edges, then mileposts, then coordinates."""
    sensors = network.sensors
    if len(edges) > 1:
        raise RoadcastError(
            f"There are edges in {listing([table.name for table in edges])}; choose with --edges."
        )
    if edges:
        links = _graph_in(edges[0], sensors.index, notes)
    elif (along_roads := _graph_along_roads(sensors)) is not None:
        links = along_roads
        notes.append("Linked each sensor to the next on its carriageway.")
    elif "latitude" in sensors and "longitude" in sensors and sensors["latitude"].count() > 1:
        links = graph.from_coordinates(*sensors[["latitude", "longitude"]].to_numpy().T)
        notes.append("Linked each sensor to its nearest neighbours, by coordinates.")
    else:
        return network
    return replace(network, graph=links)


def _sensors_in(table: Table, ids: list[str], id_columns: str | None) -> pd.DataFrame:
    cells = table.load([], table.columns)
    labels = {c: table.ids_in(cells[c]) for c in table.columns}
    # The id column is the one that holds the readings' ids, whatever it is called.
    known = set(ids)
    named = [c for c in labels if sensor_rank(c) in range(5)]
    candidates = {c: labels[c] for c in named or labels}
    if id_columns and (columns := table.find_all(id_columns)):
        candidates = {",".join(columns): joined([labels[c] for c in columns], "_")} | candidates
    key = max(candidates, key=lambda c: len(known.intersection(candidates[c].texts)))
    if known.isdisjoint(candidates[key].texts):
        raise RoadcastError(
            f"{table.name} lists none of the sensors that have readings ({listing(ids, 3)}); "
            "give it a column sensor_id with those ids, leading zeros and all."
        )

    headerless = {"latitude": ("column 2",), "longitude": ("column 3",)}
    columns_of = {}
    for role, names in (
        _SENSOR_NUMBERS | _SENSOR_TEXTS if table.heading.is_named else headerless
    ).items():
        if (column := table.find(*names)) and column != key:
            columns_of[role] = column
    if "milepost" in columns_of and not all(
        is_number(text) or is_blank(text) for text in labels[columns_of["milepost"]].texts
    ):
        del columns_of["milepost"]  # such as R12.3, which restarts at each county line
    rest = [c for c in labels if c not in {key, *columns_of.values(), *columns_of, "index"}]
    columns_of |= {c: c for c in rest if not c.startswith("Unnamed: ")}

    sensors = pd.DataFrame(
        {
            role: _numbers(table, labels[column], column)
            if role in _SENSOR_NUMBERS
            else labels[column].per_row()
            for role, column in columns_of.items()
        },
        index=pd.Index(candidates[key].per_row()),
    )
    if "latitude" in sensors and "longitude" in sensors:
        _check_coordinates(table, sensors)
    return sensors


def _numbers(table: Table, texts: Labels, column: str) -> NDArray[np.float64]:
    """Plain decimals at full precision. Nothing here is written with thousands marks."""
    cells = pd.Series(texts.map(lambda text: "" if is_blank(text) else text).per_row())
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
    if (bad := numbers.isna() & (cells != "")).any():
        row = int(bad.to_numpy().argmax())
        raise RoadcastError(
            f"{table.row(row)} has {cells[row]!r} as {column}; write a decimal number or nothing."
        )
    return numbers.to_numpy(np.float64)


def _check_coordinates(table: Table, sensors: pd.DataFrame) -> None:
    latitude, longitude = sensors["latitude"], sensors["longitude"]
    if (outside := (latitude.abs() > 90) | (longitude.abs() > 360)).any():
        raise RoadcastError(
            f"{table.row(int(outside.to_numpy().argmax()))} is not on the globe; "
            "give latitude and longitude in degrees, and check that they are not swapped."
        )
    sensors.loc[(latitude == 0) & (longitude == 0), ["latitude", "longitude"]] = np.nan


def _graph_in(table: Table, ids: "pd.Index[str]", notes: list[str]) -> Graph:
    def named(terms: set[str]) -> str | None:
        return next((c for c in table.columns if terms.intersection(words(c))), None)

    source, target, weight, distance = map(named, (_FROM, _TO, _WEIGHT, _DISTANCE))
    if not table.heading.is_named and len(table.columns) <= 3:
        source, target, distance = (*table.columns, None)[:3]
    if source is None or target is None or source == target:
        raise RoadcastError(
            f"{table.name} has the columns {listing(table.columns)}; "
            "name them from, to and either weight or distance."
        )
    amount = weight or distance
    if amount is None and (unread := [c for c in table.columns if c not in (source, target)]):
        notes.append(f"Left out {listing(unread)} of the edges, being neither weight nor distance.")
    cells = table.load([source, target], [amount] if amount else [])
    ends = [table.ids_in(cells[end]) for end in (source, target)]
    start, end = (ids.get_indexer(pd.Index(each.texts))[each.codes] for each in ends)
    amounts = np.ones(len(start), np.float32)
    if amount:
        amounts = numbers_in(cells.select([amount]), table.row, None, "point")[:, 0]

    usable = (start >= 0) & (end >= 0) & np.isfinite(amounts) & (amounts >= 0)
    if not usable.any():
        raise RoadcastError(
            f"{table.name} links none of the sensors that have readings "
            f"({listing(ids.tolist(), 3)}); use those ids in it, leading zeros and all."
        )
    if dropped := int((~usable & ends[0].where(bool)).sum()):
        notes.append(f"Left out {counted(dropped, 'edge')} without a value or a known sensor.")
    build = graph.from_distances if amount and not weight else graph.from_weights
    return build(start[usable], end[usable], amounts[usable].astype(float), len(ids))


def _graph_along_roads(sensors: pd.DataFrame) -> Graph | None:
    """Chain the sensors of each road, direction and kind of lane in the order traffic meets them.

    Mileposts rise northwards and eastwards. Under any other name of a direction, the sensors of
    a carriageway are linked both ways.
    """
    if {"road", "direction", "road_order", "miles"} <= set(sensors.columns):
        # Segments are numbered downstream, as mileposts are on a road that runs north.
        ordered = sensors.dropna(subset="road_order").sort_values("road_order")
        along = ordered.groupby(["road", "direction"])["miles"].cumsum()
        road = sensors["road"] + " " + sensors["direction"]
        sensors = pd.DataFrame({"road": road, "direction": "N", "milepost": along}, sensors.index)
    if not {"road", "milepost"} <= set(sensors.columns):
        return None
    posts = sensors.reset_index(drop=True).reindex(columns=["road", "direction", "type"])
    posts = posts.astype("string").fillna("").assign(milepost=sensors["milepost"].to_numpy())
    heading = posts["direction"].where(posts["direction"] != "", posts["road"]).map(_compass)
    posts["direction"] = heading.where(heading != "", posts["direction"])
    posts = posts[(posts["road"] != "") & (posts["direction"] != "") & posts["milepost"].notna()]
    posts = posts[~posts["type"].str.upper().isin(_RAMPS)].sort_values("milepost", kind="stable")

    links: list[tuple[int, int, float]] = []
    for (_, direction, _), carriageway in posts.groupby(["road", "direction", "type"]):
        order, gaps = carriageway.index, np.diff(carriageway["milepost"])
        if direction not in ("S", "W"):
            links += zip(order[:-1], order[1:], gaps, strict=True)
        if direction not in ("N", "E"):
            links += zip(order[1:], order[:-1], gaps, strict=True)
    if not links:
        return None
    source, target, distance = map(np.array, zip(*links, strict=True))
    return graph.from_distances(source, target, distance, len(sensors))


def _compass(text: str) -> str:
    """N, S, E or W from 'NB', 'Southbound' or 'I5-N'."""
    found = re.search(_COMPASS, text)
    return (found[1] or found[2])[0].upper() if found else ""
