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
from roadcast.report.figures import HORIZONS_SHOWN, outlook_figure
from roadcast.report.style import literal
from roadcast.sources import Data, as_network


def plot(
    forecaster: Forecaster | Pretrained,
    network: Network | Data,
    sensor: str | None = None,
    *,
    at: Time | None = None,
    horizon: Span | None = None,
    level: float = DEFAULT_LEVEL,
) -> go.Figure:
    """A Plotly figure of one sensor's recent readings, forecast, interval and usual values.

    Args:
        forecaster: A model, or the pretrained weights.
        network: The readings, as `fit` takes them.
        sensor: Its id; by default, the first.
        at: Issue the forecast from this time, and show the readings that followed too.
        horizon: How far ahead, up to the model's own, which is the default
            (12 steps if pretrained).
        level: The interval's coverage in percent.
    """
    network = as_network(network, forecaster.network)
    forecaster = forecaster.for_data(network, horizon)
    network = forecaster.aligned(network)
    sensor = network.ids[0] if sensor is None else str(sensor)
    if sensor not in network.sensors.index:
        raise RoadcastError(f"No sensor has the id {sensor!r}; use one such as {network.ids[0]!r}.")
    table = forecaster.forecast(network, at=at, horizon=horizon, level=level)
    issue, steps = forecaster.issues(network, at)[-1], forecaster.steps(horizon)
    shown = network.select([sensor]).between(issue - HORIZONS_SHOWN * steps, issue + steps + 1)
    measure = forecaster.network.measure
    readings = pd.Series(shown.readings[:, 0], shown.times)
    drawn = go.Figure(outlook_figure(readings, table[table["sensor"] == sensor], measure, level))
    return drawn.update_layout(title=literal(sensor), height=420, margin_t=80, template="none")
