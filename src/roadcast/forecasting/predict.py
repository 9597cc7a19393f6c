"""Running a model over a history, and putting what it says in real units."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from roadcast.forecasting.block import Basis, ForecastBlock
from roadcast.forecasting.intervals import Calibration, Group
from roadcast.forecasting.memory import Memory
from roadcast.models.base import Model
from roadcast.network import Floats, Network
from roadcast.network.clock import Integers
from roadcast.training.loop import Examples
from roadcast.windows.batch import Batch, Prediction
from roadcast.windows.corruptions import Corruption
from roadcast.windows.gather import Windows

TOKENS_PER_BLOCK = 100_000
STALE_STEPS = 12  # a sensor with no reading in this many is dark
LEAST_SPREAD = 0.1  # standard scores added to the climatology's spread, which can be 0


@dataclass(frozen=True)
class Predictor:
    """A model at work. `new` holds the positions of the sensors that it never trained on."""

    model: Model[Any]
    calibration: Calibration
    device: torch.device
    new: Sequence[int]
    corrupt: Corruption | None = None

    def forecast_blocks(
        self, memory: Memory, network: Network, issues: range
    ) -> Iterator[ForecastBlock]:
        setup = self.model.setup
        history, faults = memory.history(network, issues, setup.track == "open")
        inputs = self.model.inputs(self.model.config, setup.track)

        def windows(chosen: slice | Integers) -> Windows:
            part = history.sensors(chosen)
            return Windows(part, inputs, setup.horizon, setup.scale, self.device)

        sensors, new = len(memory.last_seen), np.array(self.new, np.int64)
        familiar = windows(slice(setup.sensors)) if len(new) < sensors else None
        strangers = windows(new) if len(new) else None
        size = max(TOKENS_PER_BLOCK // sensors, 1)
        for first in range(0, len(issues), size):
            slots = np.array(issues[first : first + size])
            found = {} if familiar is None else self._run(familiar, slots, new=False)
            if strangers is not None:
                found = _overlaid(found, self._run(strangers, slots, new=True), new, sensors)
            rows = slots - history.start
            yield ForecastBlock(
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
    def _run(self, windows: Windows, slots: Integers, new: bool) -> dict[str, Floats]:
        passes = []
        for issues in Examples(windows, torch.as_tensor(slots, device=self.device)).batches():
            batch = windows.batch(issues)
            batch = batch if self.corrupt is None else self.corrupt(batch)
            prediction = self.model.forward_new(batch) if new else self.model(batch)
            passes.append(self._columns(batch, prediction, new))
        return {
            name: torch.cat([each[name].transpose(0, 1) for each in passes]).cpu().numpy()
            for name in passes[0]
        }

    def _columns(self, batch: Batch, prediction: Prediction, new: bool) -> dict[str, Tensor]:
        scale, last = self.model.setup.scale, batch.persistence()
        live, recent = (
            batch.observed[-1:] > 0,
            batch.observed[-STALE_STEPS:].amax(0, keepdim=True) > 0,
        )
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


def _overlaid(
    familiar: dict[str, Floats], strangers: dict[str, Floats], new: Integers, sensors: int
) -> dict[str, Floats]:
    """All the sensors' columns. New sensors have NaN for a model's own workings."""
    joined = {}
    for name, values in (strangers | familiar).items():
        joined[name] = np.empty((*values.shape[:2], sensors), values.dtype)
        joined[name][..., : values.shape[2]] = values
        joined[name][..., new] = strangers.get(name, np.nan)
    return joined
