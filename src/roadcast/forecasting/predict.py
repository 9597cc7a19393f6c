"""From the evidence to blocks of forecasts: the first steps, and the days ahead after them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from roadcast.forecasting.blending import BLENDED, with_days, with_unseen_filled
from roadcast.forecasting.block import ForecastBlock
from roadcast.forecasting.days_ahead import DayForecaster
from roadcast.forecasting.evidence import Evidence
from roadcast.forecasting.first_steps import Columns, FirstSteps
from roadcast.forecasting.intervals import Group
from roadcast.forecasting.level_changes import LevelChanges
from roadcast.forecasting.recalibration import Recalibration
from roadcast.forecasting.spot_checks import stretches
from roadcast.forecasting.state import ModelState
from roadcast.network import Floats
from roadcast.network.clock import HOUR, Integers
from roadcast.windows.batch import WINDOW_STEPS
from roadcast.windows.corruptions import Corruption

CELLS_PER_BLOCK = 1_200_000


class Predictor:
    """A model at work on one backtest or forecast, `horizon` steps ahead."""

    def __init__(
        self,
        state: ModelState,
        horizon: int,
        corrupt: Corruption | None,
        intervals: bool,
        thinning: int,
    ) -> None:
        self._state, self._horizon, self._corrupt = state, horizon, corrupt
        self._thinning = thinning
        self._setup, self._new = state.model.setup, np.array(state.untrained_sensors, np.int64)
        self._days = state.anchor.networks.days if state.anchor else None
        # Damage to a window cannot reach the day network's hourly means, so it goes without them.
        self._withheld = 0 if corrupt is None else min(WINDOW_STEPS, self._setup.slots_per_day)
        self._recalibration, step = None, state.memory.tail.clock.step
        if self._days is not None and intervals:
            self._recalibration = Recalibration(self._days, self._setup.sensors, step)
        # Coarser steps follow the day network's errors.
        self._has_spot_checks = intervals and step < HOUR and corrupt is None

    def blocks(self, evidence: Evidence, issues: range) -> Iterator[ForecastBlock]:
        steps, history = max(self._horizon, self._setup.horizon), evidence.history
        first_steps, days = FirstSteps(self._state, history, self._corrupt), None
        if self._days is not None:
            peers = self._setup.sensors
            days = DayForecaster(
                self._days, evidence, peers, self._recalibration, self._withheld, self._thinning
            )
        size = max(CELLS_PER_BLOCK // (history.readings.shape[1] * steps), 1)
        for first in range(0, len(issues), size):
            slots = np.array(issues[first : first + size])
            if self._state.anchor is None:
                block = self._block(first_steps.at(slots), evidence, slots)
            else:
                block = self._anchored(first_steps, days, evidence, slots, steps)
            yield block.first_steps(self._horizon)

    def _anchored(
        self,
        first_steps: FirstSteps,
        days: DayForecaster | None,
        evidence: Evidence,
        slots: Integers,
        steps: int,
    ) -> ForecastBlock:
        clock = evidence.memory.tail.clock
        changes = LevelChanges.at(slots, evidence.history, clock)
        found = first_steps.at(slots, changes.belief)
        block = self._block(found, evidence, slots)
        if self._has_spot_checks:
            stretch = stretches(self._state, evidence.history, slots, changes.belief)
            block = replace(block, reach=block.reach * stretch[:, None, None])
        if days is None:
            factor = changes.factor[:, None]
            block = replace(block, usual=block.usual * factor, lately=[block.lately[0] / factor])
        else:
            shares = self._day_shares(block, changes.belief)
            ahead = days.forecast(slots, steps)
            block = with_days(block, ahead, shares)
            if self._thinning > 1:
                block = block.unscored(ahead.skipped)
        if (never_seen := found["never_seen"][:, 0] > 0).any():
            block = with_unseen_filled(block, never_seen, peers=self._setup.sensors)
        return block

    def _block(self, found: Columns, evidence: Evidence, slots: Integers) -> ForecastBlock:
        anchor, found = self._state.anchor, dict(found)
        del found["never_seen"]
        return ForecastBlock(
            evidence.memory.tail.clock,
            evidence.memory.tail.sensors.index,
            slots,
            forecast=found.pop("forecast"),
            usual=found.pop("usual"),
            persistence=found.pop("persistence"),
            truth_after=evidence.truth,
            basis=found.pop("basis")[:, 0].astype(np.uint8),
            health=evidence.faults[slots - evidence.history.start],
            reach=np.stack([found.pop("below"), found.pop("above")]),
            group=found.pop("group")[:, 0].astype(np.uint8),
            blended={name: found.pop(name) for name in BLENDED if name in found and anchor},
            lately=[found.pop("lately")],
            parts=found,
            calibration=self._state.calibration,
            evidence=evidence,
        )

    def _day_shares(self, block: ForecastBlock, changed: Floats) -> Floats:
        """(window, step, sensor)."""
        anchor = self._state.anchor
        assert anchor is not None
        is_fitted = np.full(len(block.sensors), self._state.uses_model)
        is_fitted[self._new] = False
        unfitted, fitted = anchor.unfitted_day_share[:, None], anchor.day_share[:, None]
        shares = unfitted + (is_fitted * (1 - changed[:, None])) * (fitted - unfitted)
        # With no recent reading, and no neighbours to hear, the step network has nothing to add.
        is_blind = (block.group[:, None] == Group.DARK) & ~is_fitted
        return np.where(is_blind, np.float32(1), shares)
