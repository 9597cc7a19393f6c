"""Running a model and the step network on windows, and putting what they say in real units."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from roadcast.forecasting.blending import blended
from roadcast.forecasting.block import Basis
from roadcast.forecasting.evidence import Evidence
from roadcast.forecasting.intervals import Group
from roadcast.forecasting.state import ModelState
from roadcast.network import Floats, Network
from roadcast.network.clock import Integers
from roadcast.windows.batch import Batch, Prediction
from roadcast.windows.corruptions import Corruption
from roadcast.windows.gather import History, Windows

STALE_STEPS = 12  # a sensor with no reading in this many is dark
LEAST_SPREAD = 0.1  # standard scores added to the climatology's spread, which can be 0

Columns = dict[str, Floats]  # each is (window, step or 1, sensor)


class FirstSteps:
    """Forecasts from any slots that the history surrounds."""

    def __init__(
        self,
        state: ModelState,
        history: History,
        corrupt: Corruption | None = None,
        has_drift: bool = True,
    ) -> None:
        self._state, self.history, self._corrupt = state, history, corrupt
        self._setup, self._sensors = state.model.setup, history.readings.shape[1]
        self._new = np.array([x for x in state.untrained_sensors if x < self._sensors], np.int64)
        inputs = self._setup.inputs
        self._inputs = inputs if has_drift else replace(inputs, drift_edges=())

    def at(self, slots: Integers, changed: Floats | None = None) -> Columns:
        """`changed` is (window, sensor): how far to trust the step network over the model."""
        found = {}
        if len(self._new) < self._sensors:
            found = self._run(self._trained, slots, changed, new=False)
        if len(self._new):
            untrained = self._run(self._untrained, slots, None, new=True)
            found = _overlaid(found, untrained, self._new, self._sensors)
        return found

    @cached_property
    def _trained(self) -> Windows:
        return self._windows(slice(self._setup.sensors))

    @cached_property
    def _untrained(self) -> Windows:
        return self._windows(self._new)

    def _windows(self, chosen: slice | Integers) -> Windows:
        history, setup = self.history.sensors(chosen), self._setup
        return Windows(history, self._inputs, setup.horizon, setup.scale, self._state.device)

    @torch.inference_mode()
    def _run(self, windows: Windows, slots: Integers, changed: Floats | None, new: bool) -> Columns:
        passes, first, spans = [], 0, len(self._setup.inputs.drift_edges[1:])
        for issues in windows.passes(torch.as_tensor(slots, device=windows.device)):
            batch, belief = windows.batch(issues), None
            if len(batch.drift) < spans:
                batch = replace(batch, drift=batch.drift.new_zeros(spans, *batch.drift.shape[1:]))
            rows = slice(first, first + len(issues))
            if changed is not None and changed[rows, : windows.sensors].any():
                belief = torch.tensor(changed[rows, : windows.sensors], device=windows.device)
            batch = batch if self._corrupt is None else self._corrupt(batch)
            passes.append(self._columns(batch, _predict(self._state, batch, belief, new), new))
            first += len(issues)
        # Passes differ in whether they needed the step network.
        return {
            name: torch.cat([each[name].transpose(0, 1) for each in passes]).cpu().numpy()
            for name in passes[0]
            if all(name in each for each in passes)
        }

    def _columns(self, batch: Batch, prediction: Prediction, new: bool) -> dict[str, Tensor]:
        scale, last = self._setup.scale, batch.persistence()
        live = batch.observed[-1:] > 0
        seen = batch.observed[-STALE_STEPS:]
        recent = seen.amax(0, keepdim=True) > 0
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
            ((values[-STALE_STEPS:] * scale.deviation + scale.mean) * seen).sum(0, keepdim=True)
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


def _predict(
    state: ModelState, batch: Batch, changed: Tensor | None = None, new: bool = False
) -> Prediction:
    model, anchor = state.model, state.anchor
    if anchor is None or (anchor.fitted_share.min() == 1 and changed is None and not new):
        return model.forward_new(batch) if new else model.forward(batch)
    pretrained = anchor.networks.steps.predict(batch, model.setup.scale, model.setup.slots_per_day)
    if new or not state.uses_model:
        return pretrained
    return blended(pretrained, model.forward(batch), anchor.fitted_share, changed)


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
