"""Running a model and its anchor over the evidence, and putting what they say in real units."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from roadcast.forecasting.blending import BLENDED, blended, with_days, with_unseen_filled
from roadcast.forecasting.block import Basis, ForecastBlock
from roadcast.forecasting.days_ahead import DayForecaster
from roadcast.forecasting.evidence import Evidence
from roadcast.forecasting.intervals import Group
from roadcast.forecasting.recalibration import Recalibration
from roadcast.forecasting.state import ModelState
from roadcast.network import Floats, Network
from roadcast.network.clock import Integers
from roadcast.windows.batch import WINDOW_STEPS, Batch, Prediction
from roadcast.windows.corruptions import Corruption
from roadcast.windows.gather import Windows

CELLS_PER_BLOCK = 1_200_000
STALE_STEPS = 12  # a sensor with no reading in this many is dark
LEAST_SPREAD = 0.1  # standard scores added to the climatology's spread, which can be 0

Columns = dict[str, Floats]  # each is (window, step or 1, sensor)


class Predictor:
    """A model at work on one backtest or forecast, `horizon` steps ahead."""

    def __init__(self, state: ModelState, horizon: int, corrupt: Corruption | None = None) -> None:
        self._state, self._horizon, self._corrupt = state, horizon, corrupt
        self._setup, self._new = state.model.setup, np.array(state.untrained_sensors, np.int64)
        self._days = state.anchor.networks.days if state.anchor else None
        # Damage to a window cannot reach the day network's hourly means, so it goes without them.
        self._withheld = 0 if corrupt is None else min(WINDOW_STEPS, self._setup.slots_per_day)
        if self._days is not None:
            self._recalibration = Recalibration(
                self._days, self._setup.sensors, state.memory.tail.clock.step
            )

    def blocks(self, evidence: Evidence, issues: range) -> Iterator[ForecastBlock]:
        setup, sensors = self._setup, evidence.readings.shape[1]
        steps = max(self._horizon, setup.horizon)

        def windows(chosen: slice | Integers) -> Windows:
            history = evidence.history.sensors(chosen)
            return Windows(history, setup.inputs, setup.horizon, setup.scale, self._state.device)

        trained = windows(slice(setup.sensors)) if len(self._new) < sensors else None
        untrained = windows(self._new) if len(self._new) else None
        days = None
        if self._days is not None:
            days = DayForecaster(self._days, evidence, self._recalibration, self._withheld)
        size = max(CELLS_PER_BLOCK // (sensors * steps), 1)
        for first in range(0, len(issues), size):
            slots = np.array(issues[first : first + size])
            found = {} if trained is None else self._run(trained, slots, new=False)
            if untrained is not None:
                found = _overlaid(found, self._run(untrained, slots, new=True), self._new, sensors)
            never_seen = found.pop("never_seen")[:, 0] > 0
            block = self._block(found, evidence, slots, steps)
            if days is not None:
                block = with_days(block, days.forecast(slots, steps), self._day_shares(block))
            if self._state.anchor is not None and never_seen.any():
                block = with_unseen_filled(block, never_seen, peers=setup.sensors)
            yield block.first_steps(self._horizon)

    def _block(
        self, found: Columns, evidence: Evidence, slots: Integers, steps: int
    ) -> ForecastBlock:
        anchor = self._state.anchor
        return ForecastBlock(
            evidence.memory.tail.clock,
            evidence.memory.tail.sensors.index,
            slots,
            forecast=found.pop("forecast"),
            usual=found.pop("usual"),
            persistence=found.pop("persistence"),
            truth=evidence.truth(slots, steps),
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

    def _day_shares(self, block: ForecastBlock) -> Floats:
        """(window, step, sensor)."""
        anchor = self._state.anchor
        assert anchor is not None
        is_fitted = np.full(len(block.sensors), self._state.uses_model)
        is_fitted[self._new] = False
        shares = np.where(is_fitted, anchor.day_share[:, None], anchor.unfitted_day_share[:, None])
        # With no recent reading, and no neighbours to hear, the step network has nothing to add.
        is_blind = (block.group[:, None] == Group.DARK) & ~is_fitted
        return np.where(is_blind, np.float32(1), shares)

    @torch.inference_mode()
    def _run(self, windows: Windows, slots: Integers, new: bool) -> Columns:
        passes = []
        for issues in windows.passes(torch.as_tensor(slots, device=windows.device)):
            batch = windows.batch(issues)
            batch = batch if self._corrupt is None else self._corrupt(batch)
            passes.append(self._columns(batch, _predict(self._state, batch, new), new))
        return {
            name: torch.cat([each[name].transpose(0, 1) for each in passes]).cpu().numpy()
            for name in passes[0]
        }

    def _columns(self, batch: Batch, prediction: Prediction, new: bool) -> dict[str, Tensor]:
        scale, last = self._setup.scale, batch.persistence()
        live = batch.observed[-1:] > 0
        recent = batch.observed[-STALE_STEPS:].amax(0, keepdim=True) > 0
        unusual = (last - batch.past.usual[-1:]).abs() > batch.past.spread[-1:] + LEAST_SPREAD
        basis = torch.where(live, Basis.LIVE, torch.where(recent, Basis.STALE, Basis.USUAL))
        group = torch.where(live, unusual, torch.where(recent, Group.STALE, Group.DARK))
        usual = batch.future.usual
        if new:
            basis, group = torch.full_like(basis, Basis.NEW), torch.where(recent, Group.NEW, group)
        if new or self._state.anchor is not None:
            usual = torch.where(batch.future.support > 0, usual, last)
        reach = prediction.reach
        if reach is None:
            reach = (batch.future.spread + LEAST_SPREAD).expand(2, -1, -1, -1)
        below, above = (reach * scale.deviation).clamp_(min=1e-4 * scale.deviation)
        actual, expected = (
            ((values * scale.deviation + scale.mean) * batch.observed)[-STALE_STEPS:].sum(0)[None]
            for values in (batch.readings, batch.past.usual)
        )
        levels = {"forecast": prediction.forecast, "usual": usual, "persistence": last}
        return {
            **{
                name: (values * scale.deviation).add_(scale.mean).clamp_(min=0)
                for name, values in (levels | prediction.candidates).items()
            },
            **prediction.gates,
            "lately": torch.where(expected > 0, actual / expected, 1),
            "below": below,
            "above": above,
            "basis": basis,
            "group": group,
            "never_seen": batch.last_seen.isnan()
            & (batch.observed.amax(0) + batch.past.support[-1] == 0),
        }


def _predict(state: ModelState, batch: Batch, new: bool = False) -> Prediction:
    model, anchor = state.model, state.anchor
    if anchor is None or (anchor.fitted_share.min() == 1 and not new):
        return model.forward_new(batch) if new else model.forward(batch)
    pretrained = anchor.networks.steps.predict(batch, model.setup.scale, model.setup.slots_per_day)
    if new or not state.uses_model:
        return pretrained
    return blended(pretrained, model.forward(batch), anchor.fitted_share)


def _overlaid(trained: Columns, untrained: Columns, new: Integers, sensors: int) -> Columns:
    """All the sensors' columns. New sensors have NaN for a model's own workings."""
    joined = {}
    for name, values in (untrained | trained).items():
        joined[name] = np.empty((*values.shape[:2], sensors), values.dtype)
        joined[name][..., : values.shape[2]] = values
        joined[name][..., new] = untrained.get(name, np.nan)
    return joined


def forward_pass_of(state: ModelState, network: Network, issues: range) -> Callable[[], Prediction]:
    """The model's work on one batch that is already gathered, for timing it."""
    setup = state.model.setup
    history = Evidence.of(state.memory, network, issues, setup.track, setup.horizon).history
    windows = Windows(history, setup.inputs, setup.horizon, setup.scale, state.device)
    return partial(_predict, state, windows.batch(torch.tensor(issues, device=state.device)))
