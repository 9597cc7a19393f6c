"""The figures that the report, the dashboard and notebooks share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from roadcast.network import Measure
from roadcast.network.graph import Graph
from roadcast.report import style
from roadcast.report.style import Figure, Trace, axis, figure, literal, plotted

TRACED = ("lower", "upper", "usual", "actual", "forecast")
HORIZONS_SHOWN = 4  # of readings before a forecast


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
    (now,) = plotted([issued])
    line = {"type": "line", "line": {"color": style.GREY, "width": 1}}
    drawn["layout"]["shapes"] = [line | {"x0": now, "x1": now, "yref": "paper", "y0": 0, "y1": 1}]
    return drawn


def network_figure(
    sensors: pd.DataFrame, graph: Graph | None, values: Iterable[float], height: int, **colours: Any
) -> Figure:
    """Sensors coloured by `values`, on a map or else in a grid. They are the last trace.

    Markers are sized for a figure `height` pixels tall.
    """
    located = has_coordinates(sensors)
    if located:
        x, y = sensors[["longitude", "latitude"]].to_numpy(float).T
        stretch = 1 / np.cos(np.radians(np.nanmean(y)))
        across = axis("longitude (°)", showline=False, ticks="", showgrid=True, zeroline=False)
        up = axis("latitude (°)", scaleanchor="x", scaleratio=stretch, zeroline=False)
    else:
        y, x = np.divmod(np.arange(len(sensors)), np.ceil(np.sqrt(1.7 * len(sensors))))
        across, up = {"visible": False}, {"visible": False, "autorange": "reversed"}
    marker = {
        "symbol": "circle" if located else "square",
        "size": float(np.clip(height / np.sqrt(len(sensors)) * (0.22 if located else 0.7), 3, 24)),
        "color": plotted(values),
        "line": {"color": "rgba(27, 39, 51, 0.35)", "width": 0.7},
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


def heat_map(table: pd.DataFrame, label: str) -> Figure:
    """A table of errors with a row for each time and a column for each sensor."""
    trace = {
        "type": "heatmap",
        "x": plotted(table.index),
        "y": plotted(table.columns),
        "z": [plotted(errors) for errors in table.to_numpy(float).T.round(2)],
        "zmin": 0,
        "zmax": float(np.nanquantile(table, 0.99)),
        "colorscale": style.MORE_IS_WORSE,
        "colorbar": style.colour_bar(label),
        "hoverongaps": False,
        "hovertemplate": "<b>%{y}</b><br>%{x}<br>%{z:,.2f}<extra></extra>",
    }
    sensors = axis("sensor", type="category", autorange="reversed", showgrid=False, nticks=16)
    return figure([trace], time_axis(), sensors, hovermode="closest")


def time_axis() -> dict[str, Any]:
    return axis("local time", type="date", hoverformat="%a %-d %b %Y, %H:%M")


def has_coordinates(sensors: pd.DataFrame) -> bool:
    """Whether most sensors can be put on a map."""
    places = sensors.reindex(columns=["longitude", "latitude"])
    return 2 * len(places.dropna()) > len(sensors)


def _roads(x: np.ndarray, y: np.ndarray, graph: Graph) -> Trace:
    """Each sensor's strongest link onward, which is enough to suggest the road."""
    start = np.flatnonzero(np.diff(graph.indptr))
    end = np.ravel(graph.argmax(axis=1))[start]
    pen_up = np.full(len(start), np.nan)
    across, up = (np.column_stack([each[start], each[end], pen_up]).ravel() for each in (x, y))
    look = {"mode": "lines", "line": {"color": "#cdd5dc", "width": 2}, "hoverinfo": "skip"}
    return {"x": plotted(across), "y": plotted(up), **look}
