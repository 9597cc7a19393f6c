"""The figures that the report, the dashboard and notebooks share."""

from collections.abc import Iterable
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from roadcast.network import Measure
from roadcast.network.graph import Graph
from roadcast.network.known import OPEN
from roadcast.report import style
from roadcast.report.style import Figure, Trace, axis, figure, literal, plotted

TRACED = ("lower", "upper", "usual", "actual", "forecast")
HORIZONS_SHOWN = 4  # of readings before a forecast
PARTS_SHARE = 0.35  # of a chart's height
LONGEST_TICK = 18  # characters of an id on an axis
HEAT_MAP_TICKS = 16
MAP_ASPECT = 2  # the width of a map's frame over its height, on a desktop


def forecast_figure(table: pd.DataFrame, measure: Measure, level: float) -> Figure:
    """One sensor's `TRACED` columns against time, a trace each and in that order."""
    edge = {"line": {"width": 0, "color": style.BAND}, "legendgroup": "band"}
    band = {"name": f"{level:g}% interval", "fill": "tonexty", "fillcolor": style.BAND}
    looks: dict[str, Trace] = {
        "lower": edge | {"showlegend": False},
        "upper": edge | band,
        "usual": {"line": {"color": style.AMBER, "width": 1.5, "dash": "dot"}},
        "actual": {"line": {"color": style.INK, "width": 1.2}},
        "forecast": {"line": {"color": style.BLUE, "width": 2}},
    }
    times = plotted(table.index)
    traces = [
        {"name": name, "x": times, "y": plotted(table[name]), "mode": "lines"}
        | {"hovertemplate": f"{name} %{{y:,.1f}}<extra></extra>"}
        | looks[name]
        for name in TRACED
    ]
    return figure(traces, time_axis(), axis(measure.label, rangemode="tozero"))


def outlook_figure(
    readings: "pd.Series[float]", forecast: pd.DataFrame, measure: Measure, level: float
) -> Figure:
    """A sensor's readings by time, and its rows of one forecast table fanning out from them."""
    issued = forecast["issued"].iloc[0]
    table = pd.concat([forecast.set_index("time"), readings.rename("actual")], axis=1, sort=True)
    table.loc[issued, ["lower", "upper", "forecast"]] = readings.get(issued, np.nan)
    drawn = forecast_figure(table.sort_index(), measure, level)
    mark_time(drawn, issued)
    return drawn


def mark_time(drawn: Figure, time: pd.Timestamp) -> None:
    """Draw an upright line across a chart."""
    (x,) = plotted([time])
    line = {"type": "line", "line": {"color": style.GREY, "width": 1}}
    drawn["layout"]["shapes"] = [line | {"x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1}]


def draw_parts(drawn: Figure, forecast: pd.DataFrame) -> None:
    """Under a chart, stack the `part_` columns that take a sensor's forecast from its usual."""
    panel = style.add_panel(drawn, PARTS_SHARE, **axis("added to usual", hoverformat="+,.1f"))
    parts = forecast.filter(regex="^part_").drop(columns="part_usual")
    own = {
        "part_level": ("recent level", style.BLUE),
        f"part_{OPEN}": ("closure", style.INK),
        "part_rest": ("the rest", style.GREY),
    }
    taken = style.BLUE, style.INK, style.GREY, style.AMBER
    colours = cycle(each for each in style.PALETTE if each not in taken)
    for column, values in parts.items():
        name, colour = own.get(str(column)) or (str(column).removeprefix("part_"), next(colours))
        look = {"type": "bar", "yaxis": panel, "marker": {"color": colour, "line": {"width": 0}}}
        drawn["data"].append(
            {"name": literal(name), "x": plotted(forecast["time"]), "y": plotted(values)} | look
        )
    drawn["layout"] |= {"barmode": "relative", "bargap": 0}


def network_figure(
    sensors: pd.DataFrame, graph: Graph | None, values: Iterable[float], height: int, **colours: Any
) -> Figure:
    """Sensors coloured by `values`, on a map or else in a grid. They are the last trace.

    Markers are sized for a figure `height` pixels tall.
    """
    located = has_coordinates(sensors)
    size = float(np.clip(height / np.sqrt(len(sensors)) * (0.22 if located else 0.7), 3, 24))
    if located:
        x, y = sensors[["longitude", "latitude"]].to_numpy(float).T
        stretch = 1 / np.cos(np.radians(np.nanmean(y)))
        x, y = _moved_apart(np.column_stack([x / stretch, y]), size / height).T * [[stretch], [1]]
        across = axis("longitude (°)", showline=False, ticks="", showgrid=True, zeroline=False)
        up = axis("latitude (°)", scaleanchor="x", scaleratio=stretch, zeroline=False)
    else:
        y, x = np.divmod(np.arange(len(sensors)), np.ceil(np.sqrt(1.7 * len(sensors))))
        across, up = {"visible": False}, {"visible": False, "autorange": "reversed"}
    marker = {
        "symbol": "circle" if located else "square",
        "size": size,
        "color": plotted(values),
        "line": {"color": style.OUTLINE, "width": 0.7},
    }
    names = sensors.index.tolist()
    points = {
        "x": plotted(x),
        "y": plotted(y),
        "mode": "markers",
        "marker": marker | colours,
        "customdata": names,
        "text": list(map(literal, names)),
        "hovertemplate": "<b>%{text}</b><br>%{marker.color:,.1f}<extra></extra>",
    }
    roads = [_roads(x, y, graph)] if located and graph is not None and graph.nnz else []
    return figure([*roads, points], across, up, hovermode="closest", showlegend=False)


def error_map(
    sensors: pd.DataFrame, graph: Graph | None, errors: "pd.Series[float]", height: int, label: str
) -> Figure:
    """Sensors coloured by their errors, the worst on top. One with no error is an empty ring."""
    scale: Trace = {"colorscale": style.MORE_IS_WORSE, "colorbar": style.colour_bar(label)}
    scale |= {"cmin": errors.min(), "cmax": errors.quantile(0.98)}
    drawn = network_figure(sensors, graph, errors, height, **scale)
    points: Trace = drawn["data"].pop()
    values = errors.to_numpy()

    def only(positions: np.ndarray, **marker: Any) -> Trace:
        columns = {key: [points[key][i] for i in positions] for key in ("x", "y", "text")}
        ids = {"customdata": sensors.index[positions].tolist()}
        return points | columns | ids | {"marker": marker}

    is_scored = ~np.isnan(values)
    ring = {"symbol": "circle-open", "size": points["marker"]["size"], "color": style.GREY}
    unscored = only(np.flatnonzero(~is_scored), **ring)
    unscored["hovertemplate"] = "<b>%{text}</b><br>nothing scored<extra></extra>"
    mildest_first = values.argsort()[: is_scored.sum()]  # NaN sorts last
    scored = only(mildest_first, **points["marker"] | {"color": plotted(values[mildest_first])})
    scored["hovertemplate"] = "<b>%{text}</b><br>MAE %{marker.color:,.4~r}<extra></extra>"
    for trace in [*drawn["data"], scored]:
        trace["showlegend"] = False
    drawn["data"] += [unscored | {"name": "nothing scored"}, scored]
    drawn["layout"]["showlegend"] = not is_scored.all()
    return drawn


def heat_map(table: pd.DataFrame, seconds: int, label: str) -> Figure:
    """A table of errors, with a row for each period of `seconds` and a column for each sensor."""
    edges = [*table.index, table.index[-1] + pd.Timedelta(seconds=seconds)]
    rounded = table.map(lambda error: float(f"{error:.3g}")).to_numpy(float)
    trace = {
        "type": "heatmap",
        "x": plotted(edges),
        "y": plotted(table.columns),
        "z": [plotted(errors) for errors in rounded.T],
        "meta": table.columns.tolist(),
        "zmin": 0,
        "zmax": float(np.nanquantile(table, 0.99)),
        "colorscale": style.MORE_IS_WORSE,
        "colorbar": style.colour_bar(label),
        "hoverongaps": False,
        "hovertemplate": "<b>%{y}</b><br>around %{x}<br>MAE %{z:,}<extra></extra>",
    }
    rows = range(0, table.shape[1], -(-table.shape[1] // HEAT_MAP_TICKS))
    ticks = {"tickvals": list(rows), "ticktext": [_shortened(table.columns[row]) for row in rows]}
    sensors = axis("sensor", type="category", autorange="reversed", showgrid=False, **ticks)
    return figure([trace], time_axis(), sensors, hovermode="closest")


def time_axis() -> dict[str, Any]:
    return axis("local time", type="date", hoverformat="%a %-d %b %Y, %H:%M")


def has_coordinates(sensors: pd.DataFrame) -> bool:
    """Whether most sensors can be put on a map."""
    return 2 * count_located(sensors) > len(sensors)


def count_located(sensors: pd.DataFrame) -> int:
    return len(sensors.reindex(columns=["longitude", "latitude"]).dropna())


def _shortened(sensor: str) -> str:
    """An id cut in the middle, since long ones mostly differ at an end."""
    half = LONGEST_TICK // 2
    return literal(sensor if len(sensor) <= LONGEST_TICK else f"{sensor[:half]}…{sensor[-half:]}")


def _moved_apart(places: np.ndarray, marker_share: float, rounds: int = 25) -> np.ndarray:
    """(sensor, 2) places, nudged until markers of this share of the map's height barely touch.

    Opposite carriageways would otherwise hide each other. A place may be NaN.
    """
    known = np.flatnonzero(~np.isnan(places).any(axis=1))
    width, height = np.ptp(places[known], axis=0)
    apart = 1.2 * marker_share * (max(height, width / MAP_ASPECT) or 1e-3)
    # Points in the same place have no direction to part in, so each is first given its own.
    angles = np.arange(len(known)) * np.pi * (3 - np.sqrt(5))
    points = places[known] + 0.01 * apart * np.column_stack([np.cos(angles), np.sin(angles)])
    for _ in range(rounds if len(known) > 1 else 0):
        distances, nearest = map(np.asarray, KDTree(points).query(points, k=[2]))
        overlap = (apart / distances.clip(min=1e-9 * apart) - 1).clip(min=0)
        points += (points - points[nearest[:, 0]]) * overlap / 2
    moved = places.copy()
    moved[known] = points
    return moved


def _roads(x: np.ndarray, y: np.ndarray, graph: Graph) -> Trace:
    """Each sensor's strongest link onward, which is enough to suggest the road."""
    start = np.flatnonzero(np.diff(graph.indptr))
    end = np.ravel(graph.argmax(axis=1))[start]
    pen_up = np.full(len(start), np.nan)
    across, up = (np.column_stack([each[start], each[end], pen_up]).ravel() for each in (x, y))
    look = {"mode": "lines", "line": {"color": style.ROAD, "width": 2}, "hoverinfo": "skip"}
    return {"x": plotted(across), "y": plotted(up), **look}
