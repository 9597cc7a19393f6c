"""Running a model over a history, and putting what it says in real units."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from roadcast.forecasting.intervals import Calibration, Group
from roadcast.forecasting.memory import Memory
from roadcast.forecasting.outlook import Basis, Outlook
from roadcast.models.base import Model
from roadcast.network import Floats, Network
from roadcast.network.clock import Integers
from roadcast.scoring.splits import WINDOW
from roadcast.training.batch import Batch, Prediction
from roadcast.training.corruptions import Corruption
from roadcast.training.loop import Examples
from roadcast.training.windows import Windows

TOKENS_PER_OUTLOOK = 100_000
LEAST_SPREAD = 0.1  # standard scores added to the climatology's spread, which can be 0

Columns = dict[str, Tensor]


@dataclass(frozen=True)
class Predictor:
    """A model at work. The memory's sensors beyond the first `familiar` are new to it."""

    model: Model[Any]
    calibration: Calibration
    device: torch.device
    familiar: int
    corrupt: Corruption | None = None

    def outlooks(self, memory: Memory, network: Network, issues: range) -> Iterator[Outlook]:
        setup = self.model.setup
        history, faults = memory.history(network, issues, setup.track == "open")
        inputs = self.model.inputs(self.model.config, setup.track)
        sensors = len(memory.last_seen)
        familiar, new = (
            Windows(history.sensors(slice(*ends)), inputs, setup.horizon, setup.scale, self.device)
            if ends[0] < ends[1]
            else None
            for ends in ((0, self.familiar), (self.familiar, sensors))
        )
        size = max(TOKENS_PER_OUTLOOK // sensors, 1)
        for first in range(0, len(issues), size):
            slots = np.array(issues[first : first + size])
            groups = [self._run(w, slots, new=w is new) for w in (familiar, new) if w is not None]
            found = {name: _join(groups, name) for name in groups[0]}
            rows = slots - history.start
            yield Outlook(
                memory.tail.clock,
                memory.tail.sensors.index,
                slots,
                forecast=found.pop("forecast"),
                usual=found.pop("usual"),
                persistence=found.pop("persistence"),
                truth=history.readings[rows[:, None] + np.arange(1, setup.horizon + 1)],
                basis=found.pop("basis")[:, 0].astype(np.uint8),
                health=faults[rows],
                reach=np.stack([found.pop("below"), found.pop("above")]),
                group=found.pop("group")[:, 0].astype(np.uint8),
                parts=found,
                calibration=self.calibration,
            )

    @torch.inference_mode()
    def _run(self, windows: Windows, slots: Integers, new: bool) -> Columns:
        passes = []
        for issues in Examples(windows, torch.as_tensor(slots, device=self.device)).batches():
            batch = windows.batch(issues)
            batch = batch if self.corrupt is None else self.corrupt(batch)
            prediction = self.model.forward_new(batch) if new else self.model(batch)
            passes.append(self._columns(batch, prediction, new))
        return {name: torch.cat([p[name].transpose(0, 1) for p in passes]) for name in passes[0]}

    def _columns(self, batch: Batch, prediction: Prediction, new: bool) -> Columns:
        scale, last = self.model.setup.scale, batch.persistence()
        live, recent = batch.observed[-1:] > 0, batch.observed[-WINDOW:].amax(0, keepdim=True) > 0
        unusual = (last - batch.past.usual[-1:]).abs() > batch.past.spread[-1:] + LEAST_SPREAD
        basis = torch.where(live, Basis.LIVE, torch.where(recent, Basis.STALE, Basis.USUAL))
        group = torch.where(live, unusual, torch.where(recent, Group.STALE, Group.DARK))
        usual = batch.future.usual
        if new:
            basis, group = torch.full_like(basis, Basis.NEW), torch.where(recent, Group.NEW, group)
            usual = torch.where(batch.future.support > 0, usual, last)
        reach = prediction.reach
        if reach is None:
            reach = (batch.future.spread + LEAST_SPREAD).expand(2, -1, -1, -1)
        below, above = (reach * scale.deviation).clamp_(min=1e-4 * scale.deviation)
        levels = {"forecast": prediction.forecast, "usual": usual, "persistence": last}
        return {
            **{
                name: (values * scale.deviation).add_(scale.mean).clamp_(min=0)
                for name, values in (levels | prediction.candidates).items()
            },
            **prediction.gates,
            "below": below,
            "above": above,
            "basis": basis,
            "group": group,
        }


def _join(groups: list[Columns], name: str) -> Floats:
    """Familiar and new sensors side by side. New ones have NaN for a model's own workings."""
    first = groups[0][name]
    if len(groups) > 1:
        blank = first.new_empty(*first.shape[:2], groups[1]["forecast"].shape[2])
        first = torch.cat([first, groups[1][name] if name in groups[1] else blank.fill_(np.nan)], 2)
    return first.cpu().numpy()
