"""A fitted model, and what users do with one."""

from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self

import pandas as pd

from roadcast.effects.telling import effect_table, notes_on
from roadcast.errors import RoadcastError
from roadcast.forecasting import model_file
from roadcast.forecasting.alignment import (
    Time,
    check_history,
    evenly_spaced,
    issue_slots,
    on_clock_of,
    with_ids_of,
    without_strays,
)
from roadcast.forecasting.block import ForecastBlock
from roadcast.forecasting.evidence import evidence_for
from roadcast.forecasting.foreknowledge import informed
from roadcast.forecasting.intervals import DEFAULT_LEVEL, check_level
from roadcast.forecasting.memory import Memory
from roadcast.forecasting.predict import Predictor
from roadcast.forecasting.state import ModelState
from roadcast.forecasting.totals.adding import tables_of
from roadcast.forecasting.totals.groups import GroupsData
from roadcast.forecasting.totals.plan import Totals, described_by
from roadcast.forecasting.units import check_closures, check_unit
from roadcast.network import Floats, Network
from roadcast.network.known import OPEN
from roadcast.network.network import in_unit
from roadcast.network.spans import Span, steps_in
from roadcast.progress import logger
from roadcast.sources import Data, KnownData, as_network
from roadcast.windows.corruptions import Corruption

LONGEST_GAP_DAYS = 3660


class Plan(NamedTuple):
    """Forecasts that are made as their blocks are read."""

    network: Network  # aligned
    totals: Totals | None
    blocks: Iterator[ForecastBlock]


class Forecaster(ModelState):
    """What `fit` returns and `load` reads. Using one never changes it.

    Attributes:
        name: The model's name, with any named settings.
        horizon: The most steps that it forecasts.
        record: How it was fitted, with its scores on the held-back tail in `record.validation`.
    """

    def __repr__(self) -> str:
        return f"Forecaster({self.name}, {self.horizon} steps ahead, after {self.network})"

    @property
    def network(self) -> Network:
        """The last readings seen, with the model's sensors, clock and unit."""
        return self.memory.tail

    @property
    def parameters(self) -> int:
        """How many weights its forecasts may use."""
        shared = () if self.anchor is None else vars(self.anchor.networks).values()
        modules = [self.model, *filter(None, shared)]
        return sum(weights.numel() for module in modules for weights in module.parameters())

    @property
    def inputs(self) -> list[str]:
        """The names of the known inputs that it was fitted with."""
        return sorted(self.memory.effects.tried)

    @property
    def mean_day(self) -> Floats:
        """(slot of day, sensor): the mean of all the days seen; NaN where there was no reading."""
        return self.memory.climatology.mean_day()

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
            network: The readings since the model's own data: a network, a path or a table.
            known: Weather, events or closures: a path, a table or a list of them.
            at: Issue it from this time, or from "now".
            since: Issue one from every slot from this time on, up to `at`.
            every: Space those issue times this far apart, such as "1d".
            horizon: Steps or a length of time, up to the model's own, which is the default.
            max_age: Refuse readings that are older than this, such as "30min".
            total: Add up whole local days, such as "1d" or "7d". Speeds average.
            groups: Add up sensors: a table of `sensor` and `group`, its path, or "all".
            level: The interval's coverage, in percent.
            parts: Add columns that sum to the forecast, and any workings of the model's own.
        """
        check_level(level)
        network = as_network(network, self.network, known)
        _, totals, blocks = self.planned(network, at, since, every, horizon, max_age, total, groups)
        return pd.concat(tables_of(blocks, totals, level, parts), ignore_index=True)

    def planned(
        self,
        network: Network,
        at: Time | None = None,
        since: Time | None = None,
        every: Span = 1,
        horizon: Span | None = None,
        max_age: Span | None = None,
        total: Span | None = None,
        groups: GroupsData | None = None,
    ) -> Plan:
        """What `forecast` makes its table from, once every check has passed.

        `network`, `at`, `since`, `every`, `horizon`, `max_age`, `total` and `groups` are as there.
        """
        network = self.aligned(network)
        issues = self.issues(network, at, since, every, max_age)
        totals = self.totals(network, issues, horizon, total, groups)
        for note in self.known_notes(network, issues, horizon):
            logger.warning("%s", note)
        runs = evenly_spaced(network.clock.spaced(issues))
        blocks = (x for run in runs for x in self.forecast_blocks(network, run, horizon=horizon))
        return Plan(network, totals, blocks)

    def effects(self) -> pd.DataFrame:
        """What the fit learned of each known input, with a row for each case and sensor.

        A `case` is a label, or a number against the input's lowest. The `effect` is the mean
        change in the hours when it held: -0.18 is 18% less. An input with no clear effect has no
        rows, but is among the `inputs`.
        """
        return effect_table(self.memory.effects, self.network.ids)

    def known_notes(
        self, network: Network, issues: range, horizon: Span | None = None
    ) -> list[str]:
        """A sentence on each known input that is missing, or that the model cannot use.

        Args:
            network: The readings, with their known inputs.
            issues: The slots to forecast from.
            horizon: Up to the model's own, which is the default.
        """
        network, steps = self.aligned(network), self.steps(horizon)
        return notes_on(self.memory.effects, self.network, network, issues, steps)

    def advanced(self, network: Network | Data, *, known: KnownData = None) -> Self:
        """The same weights, with the anchors brought up to the end of some later readings.

        Its forecasts from then on equal this forecaster's, and need only the readings after those.

        Args:
            network: The later readings: a network, a path or a table.
            known: Weather, events or closures: a path, a table or a list of them.
        """
        network = without_strays(self.aligned(as_network(network, self.network, known)))
        check_unit(self.network, network)
        return self.having_seen(network)

    def having_seen(self, network: Network) -> Self:
        """As `advanced`, for a `network` that has been checked: even its blank last rows count."""
        network = self.aligned(network)
        memory = self._memory_for(network, network.stop)
        if network.stop < memory.tail.stop:
            return self
        return replace(self, memory=memory.advanced(network, network.stop - 1))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as one file.

        Args:
            path: Only a model file is ever replaced, and only by a whole new one.
        """
        model_file.write(self, Path(path))

    def for_data(
        self, network: Network, horizon: Span | None = None, total: Span | None = None
    ) -> Self:
        """Itself, whatever the `network`, `horizon` and `total`: only `pretrained` needs them."""
        return self

    def aligned(self, network: Network) -> Network:
        """`network` on the model's clock, in its unit, and with its spelling of the ids."""
        ours = self.network
        return in_unit(with_ids_of(ours, on_clock_of(ours, network)), ours.measure)

    def issues(
        self,
        network: Network,
        at: Time | None = None,
        since: Time | None = None,
        every: Span = 1,
        max_age: Span | None = None,
    ) -> range:
        """The slots that `forecast` issues from, if the readings suit the model.

        `network`, `at`, `since`, `every` and `max_age` are as there.
        """
        network = self.aligned(network)
        issues = issue_slots(network, at, since, every, max_age)
        check_unit(self.network, network, issues)
        check_closures(self.network, network)
        if not len(self.network):
            check_history(network.between(network.start, issues[-1] + 1), self.horizon)
        return issues

    def totals(
        self,
        network: Network,
        issues: range,
        horizon: Span | None = None,
        total: Span | None = None,
        groups: GroupsData | None = None,
    ) -> Totals | None:
        """How `forecast` adds up its forecasts from these `issues`; None if it does not.

        `network`, `horizon`, `total` and `groups` are as there.
        """
        if total is None and groups is None:
            return None
        described = described_by(self.aligned(network), self.network, self.mean_day, issues[0])
        totals = Totals.asked(described, total, groups)
        totals.check_horizon(issues, self.steps(horizon))
        return totals

    def steps(self, horizon: Span | None) -> int:
        """A `horizon` of up to the model's own, which is the default, as a number of steps."""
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
        intervals: bool = True,
        thinning: int = 1,
    ) -> Iterator[ForecastBlock]:
        """Forecasts as arrays, a few issue times at once, so that any backtest fits in memory.

        Args:
            network: The readings.
            issues: The slots to forecast from.
            corrupt: Damage to do to each window's readings first.
            horizon: Up to the model's own, which is the default.
            intervals: False spares the checks that keep them honest, where they are not wanted.
            thinning: Run the day network, which is costly, on only one sensor in so many, each in
                its turn. The other sensors' forecasts are then void, and have no truth.
        """
        steps, setup, network = self.steps(horizon), self.model.setup, self.aligned(network)
        latest = self._memory_for(network, issues[-1])
        predictor = Predictor(replace(self, memory=latest), steps, corrupt, intervals, thinning)
        in_sample = len(range(issues.start, min(latest.tail.stop - 1, issues.stop), issues.step))
        has_closures = network.known is not None and bool(network.known.rows.input.eq(OPEN).any())
        runs = [(latest, issues[in_sample:])]
        if in_sample:
            runs.insert(0, (latest.rewound(min(network.start, issues.start)), issues[:in_sample]))
        for memory, run in runs:
            for part, evidence in evidence_for(memory, network, run, setup, steps):
                for block in predictor.blocks(evidence, part):
                    yield informed(block, has_closures)

    def _memory_for(self, network: Network, last_slot: int) -> Memory:
        """The memory, widened to any new sensors and holidays in an aligned network."""
        memory, ours = self.memory.on_clock(network.clock), self.network.sensors
        seen_until = memory.tail.stop if len(memory.tail) else network.stop
        if last_slot - seen_until > LONGEST_GAP_DAYS * network.clock.slots_per_day:
            raise RoadcastError(
                f"{network.clock.time(last_slot):%Y-%m-%d} is over ten years after the model's "
                "data; check the dates, or fit again."
            )
        if network.sensors.index.equals(ours.index):
            return memory
        new = network.sensors[ours.index.get_indexer(network.sensors.index) < 0]
        matched = len(network.sensors) - len(new)
        if matched < min(len(new), len(ours) - matched):  # as under another scheme of ids
            logger.warning(
                "Only %d of the data's %d sensors are the model's. The rest, such as %r, are "
                "forecast as new; the model's ids look like %r.",
                matched,
                len(network.sensors),
                new.index[0],
                ours.index[0],
            )
        return memory.with_newcomers(network, new) if len(new) else memory
