"""The charts of one sensor, and of the road through it."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from roadcast.errors import RoadcastError
from roadcast.live.corridor import travel_times
from roadcast.live.service import Service
from roadcast.live.snapshot import Snapshot
from roadcast.report import figures, style
from roadcast.report.unusual import departure

MOST_DAYS_SHOWN = 2  # of readings before the forecast
CORRIDOR_STEPS = 72  # at most, to either side of now


def sensor_figure(service: Service, snapshot: Snapshot, column: int) -> style.Figure:
    """Trusted readings and the forecast. Rejected readings are marked along the top."""
    slots, sensor = _past_slots(snapshot), snapshot.sensors.index[[column]]
    trusted, usual = (each[:, 0] for each in service.hindsight.of(slots, sensor))
    posted = service.readings(slots, sensor.tolist()).readings[:, 0]
    times = service.clock.times(slots)
    past = pd.DataFrame({"actual": trusted, "usual": usual}, times)
    past.loc[times[-1], ["lower", "upper", "forecast"]] = trusted[-1]  # where the fan opens
    ahead = next(snapshot.tables([column], snapshot.horizon)).set_index("time")
    table = pd.concat([past, ahead[["lower", "upper", "forecast", "usual"]]])
    figure = figures.forecast_figure(table, snapshot.measure, snapshot.level)
    if (rejected := np.isnan(trusted) & ~np.isnan(posted)).any():
        marks = {
            "name": "rejected",
            "x": style.plotted(times[rejected]),
            "y": [float(table.max().max())] * rejected.sum(),
            "text": [f"{value:g}" for value in posted[rejected]],
            "mode": "markers",
            "marker": {"symbol": "x", "color": style.GREY, "size": 7},
            "hovertemplate": "rejected %{text}<extra></extra>",
        }
        figure["data"].append(marks)
    _mark_the_present(figure, times[-1])
    return figure


def corridor(service: Service, snapshot: Snapshot, column: int) -> dict[str, Any] | None:
    """Readings and forecasts by time and sensor along the road, and the minutes that it takes."""
    road, slots, block = snapshot.roads.corridor(column), _past_slots(snapshot), snapshot.block
    if len(road) < 2:
        return None
    slots, ahead = slots[-CORRIDOR_STEPS:], CORRIDOR_STEPS
    trusted, usual = service.hindsight.of(slots, snapshot.sensors.index[road])
    values = np.vstack([trusted, block.forecast[0, :ahead][:, road]])
    usual = np.vstack([usual, block.usual[0, :ahead][:, road]])
    times = service.clock.times(range(slots.start, slots.start + len(values)))
    ids, trip = snapshot.sensors.index[road].tolist(), None
    with suppress(RoadcastError):  # a road with no speeds or no length has no travel time
        trip = travel_times(snapshot, ids, [])
    trace = {
        "type": "heatmap",
        "x": style.plotted(times),
        "y": list(map(style.literal, ids)),
        "showscale": False,
        "hoverongaps": False,
    }
    title = "direction of travel →" if snapshot.roads.is_directed else "sensor"
    sensors = style.axis(title, type="category", showgrid=False)
    figure = style.figure([trace], figures.time_axis(), sensors, hovermode="closest")
    _mark_the_present(figure, times[len(slots) - 1])
    return {
        "figure": figure,
        "sensors": ids,
        "reading": values.T.astype(float).round(3).tolist(),
        "departure": (100 * departure(values, usual)).T.astype(float).round().tolist(),
        "trip": trip,
    }


def _past_slots(snapshot: Snapshot) -> range:
    day = snapshot.block.clock.slots_per_day
    length = min(figures.HORIZONS_SHOWN * snapshot.horizon, max(MOST_DAYS_SHOWN * day, 14))
    return range(snapshot.slot - length, snapshot.slot + 1)


def _mark_the_present(figure: style.Figure, time: pd.Timestamp) -> None:
    (x,) = style.plotted([time])
    line = {"type": "line", "line": {"color": style.GREY, "width": 1}}
    figure["layout"]["shapes"] = [line | {"x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1}]
    figure["layout"]["xaxis"] |= {"tickangle": 0, "nticks": 5}  # for a narrow card
