"""Serving `pretrained`: a model file in the state folder stands in for a fitted one.

The file holds the weights, and the network's sensors, clock and unit. It has seen no reading, so
all that it knows of the traffic comes through the store, where a wrong date can do no harm.
"""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from roadcast.errors import RoadcastError
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.options import horizon_in_steps
from roadcast.forecasting.pretrained import Pretrained, load_fitted
from roadcast.live.store import Store
from roadcast.network import Network
from roadcast.network.spans import Span

FILE_NAME = "pretrained.roadcast"
DAYS_LOOKED_AT = 60  # of stored readings, to see that there are enough to forecast from


def known_network(state: Path) -> Network | None:
    """The sensors, clock and unit that `pretrained` has been serving from this folder, if any."""
    return load_fitted(state / FILE_NAME).network if (state / FILE_NAME).exists() else None


def model_file(state: Path, history: Network | None, horizon: Span | None) -> Path:
    """The file to serve, written first if there is none that reaches the horizon.

    Args:
        state: The state folder.
        history: Readings that show what the network is. Only the first start needs them.
        horizon: By default, that of the file which is there, or else 12 steps.
    """
    path = state / FILE_NAME
    saved = load_fitted(path) if path.exists() else None
    like = history if saved is None else saved.network
    if like is None:
        raise RoadcastError("pretrained needs a day of readings to start from; give --history.")
    with closing(Store(state, like)) as store:  # which refuses a folder that is unfit or in use
        if saved is not None and history is not None:
            _check_same_reading(saved, history, state)
        if saved is None or (
            horizon and horizon_in_steps(horizon, like.clock.step) > saved.horizon
        ):
            Pretrained().for_data(_earliest(like, store, history), horizon).save(path)
    return path


def _earliest(like: Network, store: Store, history: Network | None) -> Network:
    """`like`, with the readings of the store or of the history, whichever start sooner."""
    if (first := store.first) is not None and (history is None or first < history.start):
        days = range(first, first + DAYS_LOOKED_AT * like.clock.slots_per_day)
        return replace(like, readings=store.network(days, like.sensors.index).readings, start=first)
    return like if history is None else history


def _check_same_reading(saved: Forecaster, history: Network, state: Path) -> None:
    """An option that was left out at first cannot change what the stored readings mean."""
    ours, theirs = saved.network, history
    for option, before, now in (
        ("timezone", ours.clock.timezone, theirs.clock.timezone),
        ("holidays", ours.clock.holidays, theirs.clock.holidays),
        ("unit", ours.measure.unit, ours.measure.unit or theirs.measure.unit),
    ):
        if now not in (None, before):
            then = f"--{option} {before}" if before else f"no --{option}"
            raise RoadcastError(
                f"{state} was started with {then}, and the history has {now}; give another --state."
            )
