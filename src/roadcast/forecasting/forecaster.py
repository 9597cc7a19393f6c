"""A trained model, with all that a forecast needs."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd
import torch

from roadcast.errors import RoadcastError
from roadcast.forecasting.alignment import Time, issue_slots, on_clock_of, with_ids_of
from roadcast.forecasting.block import ForecastBlock
from roadcast.forecasting.intervals import DEFAULT_LEVEL, Calibration, check_level
from roadcast.forecasting.memory import CELLS_AT_ONCE, Memory
from roadcast.forecasting.predict import Predictor
from roadcast.forecasting.units import check_unit
from roadcast.models.base import Model
from roadcast.network import Network
from roadcast.network.spans import Span, steps_in
from roadcast.progress import logger
from roadcast.sources import Data, as_network
from roadcast.training.log import TrainingLog
from roadcast.windows.corruptions import Corruption

LONGEST_GAP_DAYS = 3660


@dataclass(frozen=True)
class FitRecord:
    """How a model came to be."""

    seed: int
    start: int  # the first slot of the data that it was fitted on
    stop: int  # the slot after the last
    unread: list[int]  # the positions of sensors that had no reading to train on
    seconds: float = 0.0
    log: TrainingLog = field(default_factory=TrainingLog)
    validation: dict[str, dict[str, Any]] = field(default_factory=dict)  # scores, by forecaster


@dataclass(frozen=True, eq=False, repr=False)
class Forecaster:
    """What `fit` returns and `load` reads. Using one never changes it."""

    name: str
    model: Model[Any]
    memory: Memory
    calibration: Calibration
    record: FitRecord
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))

    def __repr__(self) -> str:
        return f"Forecaster({self.name}, {self.horizon} steps ahead, after {self.network})"

    @property
    def horizon(self) -> int:
        return self.model.setup.horizon

    @property
    def network(self) -> Network:
        """The last readings seen, with the model's sensors, clock and unit."""
        return self.memory.tail

    @property
    def parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.model.parameters())

    def forecast(
        self,
        network: Network | Data,
        *,
        at: Time | None = None,
        since: Time | None = None,
        every: Span = 1,
        horizon: Span | None = None,
        max_age: Span | None = None,
        level: float = DEFAULT_LEVEL,
        parts: bool = False,
    ) -> pd.DataFrame:
        """The long table of forecasts from the latest slot of `network`.

        `at` issues them from another time, and `since` from every slot from then on (up to
        `at`). `level` is the interval's coverage in percent. `parts` adds a model's workings.
        `max_age` refuses readings that are older than that, such as "30min".
        """
        check_level(level)
        network = self.aligned(as_network(network, self.network))
        issues = self.issues(network, at, since, every, max_age)
        blocks = self.forecast_blocks(network, issues, horizon=horizon)
        return pd.concat([each.to_frame(level, parts) for each in blocks], ignore_index=True)

    def aligned(self, network: Network) -> Network:
        """`network` on the model's clock, and with its spelling of the ids."""
        return with_ids_of(self.network, on_clock_of(self.network, network))

    def issues(
        self,
        network: Network,
        at: Time | None = None,
        since: Time | None = None,
        every: Span = 1,
        max_age: Span | None = None,
    ) -> range:
        """The slots that `forecast` issues from, if the readings suit the model."""
        network = self.aligned(network)
        issues = issue_slots(network, at, since, every, max_age)
        check_unit(self.network, network, issues)
        return issues

    def steps(self, horizon: Span | None) -> int:
        """A horizon of up to the model's own, which is the default, as a number of steps."""
        if horizon is None:
            return self.horizon
        steps = steps_in(horizon, self.network.clock.step, "horizon")
        if steps > self.horizon:
            raise RoadcastError(
                f"The horizon {horizon} is {steps} steps, and the model forecasts {self.horizon}; "
                "fit one with a longer --horizon."
            )
        return steps

    def forecast_blocks(
        self,
        network: Network,
        issues: range,
        corrupt: Corruption | None = None,
        horizon: Span | None = None,
    ) -> Iterator[ForecastBlock]:
        """Forecasts from these slots, a few at a time, so any backtest fits in memory."""
        steps = self.steps(horizon)
        network, memory = self._prepared(network, issues[-1])
        new = [*self.record.unread, *range(self.model.setup.sensors, len(memory.last_seen))]
        predictor = Predictor(self.model, self.calibration, self.device, new, corrupt)
        fitted = len(range(issues.start, min(memory.tail.stop - 1, issues.stop), issues.step))
        runs = [(memory, issues[fitted:])]
        if fitted:
            runs.insert(0, (memory.rewound(min(network.start, issues.start)), issues[:fitted]))
        span = max(CELLS_AT_ONCE // len(memory.last_seen), memory.lookback)
        size = max(span // issues.step, 1)
        for memory, run in runs:
            for first in range(0, len(run), size):
                memory = memory.settled(network, run[first])
                for block in predictor.forecast_blocks(memory, network, run[first : first + size]):
                    yield block.first_steps(steps)

    def advanced(self, network: Network) -> Self:
        """The same weights, with the anchors brought up to the end of `network`.

        Its forecasts from then on equal this forecaster's, and need only the later readings.
        """
        network, memory = self._prepared(network, network.stop)
        if network.stop < memory.tail.stop:
            return self
        return replace(self, memory=memory.advanced(network, network.stop - 1))

    def save(self, path: str | PathLike[str]) -> None:
        from roadcast.forecasting.model_file import save  # which builds a Forecaster to load one

        save(self, Path(path))

    def _prepared(self, network: Network, last_slot: int) -> tuple[Network, Memory]:
        """The network on the model's clock, and the memory widened to any new sensors."""
        memory, known = self.memory, self.network.sensors
        network = self.aligned(network)
        if last_slot - memory.tail.stop > LONGEST_GAP_DAYS * network.clock.slots_per_day:
            raise RoadcastError(
                f"{network.clock.time(last_slot):%Y-%m-%d} is over ten years after the model's "
                "data; check the dates, or fit again."
            )
        if network.sensors.index.equals(known.index):
            return network, memory
        new = network.sensors[known.index.get_indexer(network.sensors.index) < 0]
        if len(new) == len(network.sensors):
            logger.warning(
                "No sensor in the data (such as %r) is one of the model's (such as %r), "
                "so all are forecast as new.",
                new.index[0],
                known.index[0],
            )
        return network, memory.for_sensors(pd.concat([known, new])) if len(new) else memory
