"""Forecasting with no fit, and loading a model by its path or that name."""

from os import PathLike
from pathlib import Path

import pandas as pd
import torch

from roadcast.errors import RoadcastError
from roadcast.forecasting import model_file
from roadcast.forecasting.alignment import Time, check_history
from roadcast.forecasting.anchor import Anchor, shipped
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.intervals import DEFAULT_LEVEL
from roadcast.forecasting.options import DEFAULT_HORIZON, LONGEST_DAYS, FitOptions, horizon_in_steps
from roadcast.forecasting.state import FitRecord
from roadcast.forecasting.totals.groups import GroupsData
from roadcast.forecasting.totals.plan import horizon_for
from roadcast.models.base import Setup
from roadcast.network import Network
from roadcast.network.spans import Span
from roadcast.sources import Data, KnownData, as_network
from roadcast.training.devices import choose_device
from roadcast.windows.gather import Scale

PRETRAINED = "pretrained"
READINGS_OWN_UNIT = Scale(mean=0.0, deviation=1.0)  # any other would be taken from the future


class Pretrained:
    """The weights that ship with roadcast. They forecast any network, from a day of readings.

    `roadcast.load("pretrained")` makes one. It has no sensors, clock or unit until it meets data.
    """

    name = PRETRAINED
    network = None  # as `Forecaster.network`, for reading data like a model's own

    def __repr__(self) -> str:
        return f"Pretrained(any network, up to {LONGEST_DAYS} days ahead)"

    def forecast(
        self,
        network: Network | Data,
        *,
        known: KnownData = None,
        at: Time | None = None,
        since: Time | None = None,
        every: Span = 1,
        horizon: Span | None = None,
        max_age: Span | None = None,
        total: Span | None = None,
        groups: GroupsData | None = None,
        level: float = DEFAULT_LEVEL,
        parts: bool = False,
    ) -> pd.DataFrame:
        """The long table of forecasts from the latest readings.

        Args:
            network: The whole history: a network, a path or a table.
            known: Weather, events or closures: a path, a table or a list of them.
            at: Issue it from this time, or from "now".
            since: Issue one from every slot from this time on, up to `at`.
            every: Space those issue times this far apart, such as "1d".
            horizon: Steps (12 by default) or a length of time, up to "14d".
            max_age: Refuse readings that are older than this, such as "30min".
            total: Add up whole local days, such as "7d". The horizon is then one such period.
            groups: Add up sensors: a table of `sensor` and `group`, its path, or "all".
            level: The interval's coverage, in percent.
            parts: Add columns that sum to the forecast.
        """
        network = as_network(network, None, known)
        return self.for_data(network, horizon, total).forecast(
            network,
            at=at,
            since=since,
            every=every,
            max_age=max_age,
            total=total,
            groups=groups,
            level=level,
            parts=parts,
        )

    def for_data(
        self, network: Network, horizon: Span | None = None, total: Span | None = None
    ) -> Forecaster:
        """A forecaster with this data's sensors, clock and unit, which has seen none of it yet.

        Args:
            network: The data that it will forecast from.
            horizon: Steps (12 by default) or a length of time, up to "14d".
            total: A period, such as "7d", which the horizon then covers by default.
        """
        step = network.clock.step
        if horizon is None and total is not None:
            horizon = horizon_for(total, network.clock)
        steps = DEFAULT_HORIZON if horizon is None else horizon_in_steps(horizon, step)
        return unfitted(network, FitOptions(PRETRAINED, horizon=steps))

    def advanced(
        self, network: Network | Data, horizon: Span | None = None, *, known: KnownData = None
    ) -> Forecaster:
        """A forecaster that has absorbed a history, so needs only later readings, and can be saved.

        Args:
            network: The history: a network, a path or a table.
            horizon: The longest that it will be asked for; 12 steps by default.
            known: Weather, events or closures: a path, a table or a list of them.
        """
        network = as_network(network, None, known)
        return self.for_data(network, horizon).advanced(network)


def load(path: str | PathLike[str], device: str = "cpu") -> Forecaster | Pretrained:
    """Read a model file, or the pretrained weights.

    Args:
        path: A file that `Forecaster.save` or `roadcast fit` wrote, or the name "pretrained".
        device: "cpu", "cuda" or "cuda:N". The pretrained weights always run on the CPU.
    """
    if str(path) == PRETRAINED and not Path(path).is_file():
        return Pretrained()
    return load_fitted(path, device)


def load_fitted(path: str | PathLike[str], device: str = "cpu") -> Forecaster:
    return Forecaster(**vars(model_file.read(Path(path), choose_device(device))))


def unfitted(network: Network, options: FitOptions) -> Forecaster:
    """The model in `options` with no training: all its forecasts are the pretrained anchor's."""
    clock, steps = network.clock, options.model_steps(network.clock.step)
    inputs = options.kind.inputs(options.config, options.track)
    if not options.has_anchor(clock.step):
        raise RoadcastError(f"pretrained forecasts up to {LONGEST_DAYS} days; shorten --horizon.")
    check_history(network, options.horizon)
    anchor, sensors = Anchor.pretrained(clock.step, options.horizon), len(network.sensors)
    setup = Setup(
        sensors, steps, clock.slots_per_day, network.graph, READINGS_OWN_UNIT, "open", inputs
    )
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(options.run.seed)
        model = options.kind(options.config, setup).requires_grad_(False).eval()
    memory = options.blank_memory(network)
    record = FitRecord(
        options.run.seed, options.effort, network.start, network.start, [], "pretrained"
    )
    return Forecaster(options.model, options.horizon, model, anchor, memory, shipped()[1], record)
