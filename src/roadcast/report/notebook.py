"""A forecast as a chart in a notebook."""

import pandas as pd
import plotly.graph_objects as go

from roadcast.errors import RoadcastError
from roadcast.forecasting.alignment import Time
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.intervals import DEFAULT_LEVEL
from roadcast.forecasting.pretrained import Pretrained
from roadcast.network import Network
from roadcast.network.spans import Span
from roadcast.report.effects import weightiest_inputs
from roadcast.report.figures import HORIZONS_SHOWN, draw_parts, outlook_figure
from roadcast.report.style import literal
from roadcast.report.timeline import Timeline
from roadcast.sources import Data, KnownData, as_network


def plot(
    forecaster: Forecaster | Pretrained,
    network: Network | Data,
    sensor: str | None = None,
    *,
    known: KnownData = None,
    at: Time | None = None,
    horizon: Span | None = None,
    level: float = DEFAULT_LEVEL,
    parts: bool = True,
) -> go.Figure:
    """A Plotly figure of one sensor's recent readings, forecast, interval and usual values.

    Args:
        forecaster: A model, or the pretrained weights.
        network: The readings, as `fit` takes them.
        sensor: Its id; by default, the first.
        known: Weather, events or closures. They are drawn too.
        at: Issue the forecast from this time, and show the readings that followed too.
        horizon: How far ahead, up to the model's own, which is the default
            (12 steps if pretrained).
        level: The interval's coverage in percent.
        parts: Draw what the recent level, each known input and the rest add to the usual.
    """
    network = as_network(network, forecaster.network, known)
    forecaster = forecaster.for_data(network, horizon)
    network = forecaster.aligned(network)
    sensor = network.ids[0] if sensor is None else str(sensor)
    if sensor not in network.sensors.index:
        raise RoadcastError(f"No sensor has the id {sensor!r}; use one such as {network.ids[0]!r}.")
    table = forecaster.forecast(network, at=at, horizon=horizon, level=level, parts=parts)
    issue, steps = forecaster.issues(network, at)[-1], forecaster.steps(horizon)
    before = min(HORIZONS_SHOWN * steps, max(steps, 2 * network.clock.slots_per_day))
    shown = network.select([sensor]).between(issue - before, issue + steps + 1)
    measure = forecaster.network.measure
    readings = pd.Series(shown.readings[:, 0], shown.times)
    rows = table[table["sensor"] == sensor]
    drawn = outlook_figure(readings, rows, measure, level)
    if parts:
        draw_parts(drawn, rows)
    if network.known is not None:
        slots, first = range(shown.start, issue + steps + 1), weightiest_inputs(forecaster)
        Timeline.of(network.known, slots, shown.sensors.index, issue, first).draw_on(drawn)
    height = 340 + 100 * sum(name.startswith("yaxis") for name in drawn["layout"])
    title = {"text": literal(sensor), "x": 0, "xref": "paper", "y": 0.98, "yanchor": "top"}
    return go.Figure(drawn).update_layout(title=title, height=height, margin_t=100, template="none")
