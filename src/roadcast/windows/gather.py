"""A stretch of history resident on a device, from which windows are gathered by index."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor

from roadcast.anchors.climatology import Usual
from roadcast.anchors.levels import Level
from roadcast.anchors.persistence import carry_forward, latest_of
from roadcast.network import Calendar, Floats
from roadcast.network.clock import Integers
from roadcast.windows.batch import WINDOW_STEPS, Batch, Expected, Targets

TOKENS_PER_PASS = 8192  # windows x sensors at once without gradients: about a CPU's cache


@dataclass(frozen=True)
class Inputs:
    """What a model asks to see.

    Attributes:
        levels: The climatology's tables, coarsest first.
        main: Which of them is the usual value.
        steps: How many readings, up to the issue time.
        drift_edges: Steps before the issue time that bound the spans of `Batch.drift`.
        leave_out: Whether a training day is left out of its own climatology.
    """

    levels: tuple[Level, ...]
    main: int
    steps: int = WINDOW_STEPS
    drift_edges: tuple[int, ...] = ()
    leave_out: bool = False

    @property
    def lookback(self) -> int:
        """How many rows a window reads, the issue time's included."""
        return max((self.steps, *self.drift_edges)) + 1


@dataclass(frozen=True)
class Scale:
    """The training readings' mean and standard deviation, shared by all sensors."""

    mean: float
    deviation: float

    @classmethod
    def of(cls, readings: Floats) -> Self:
        seen = readings[~np.isnan(readings)]
        mean = float(seen.mean(dtype=np.float64))
        return cls(mean, float(np.sqrt(np.square(seen - mean).mean(dtype=np.float64))) or 1.0)

    @property
    def zero(self) -> float:
        """The standard score of a reading of 0."""
        return -self.mean / self.deviation


@dataclass(frozen=True)
class History:
    """Trusted readings in real units, beside the anchors as they stood at each time."""

    start: int
    readings: Floats  # (time, sensor)
    seen_before: Floats | None  # (sensor,): the last reading; None if only a window may be read
    usual: Usual
    calendar: Calendar

    def sensors(self, chosen: slice | Integers) -> Self:
        usual = Usual(*(plane[..., chosen] for plane in vars(self.usual).values()))
        before = None if self.seen_before is None else self.seen_before[chosen]
        return type(self)(self.start, self.readings[:, chosen], before, usual, self.calendar)


class Windows:
    """Gathers the batch and targets of any issue slots that the history surrounds."""

    def __init__(
        self, history: History, inputs: Inputs, horizon: int, scale: Scale, device: torch.device
    ) -> None:
        def resident(values: Floats) -> Tensor:
            return torch.from_numpy(values).to(device)  # on a CPU, the history's own memory

        self.start, self.inputs, self.device, self._scale = history.start, inputs, device, scale
        self.readings = resident(history.readings)
        self.cached: Tensor | None = None  # (time, ...): see `Batch.cached`
        # A live forecast's history holds one window, so nothing need be worked out for every row.
        self._is_one_window = len(self.readings) == inputs.lookback + horizon
        self._last_seen: Tensor | None = None
        if (before := history.seen_before) is not None and self._is_one_window:
            latest = latest_of(history.readings[: inputs.lookback - inputs.steps], before)
            self._last_seen = resident(latest).expand_as(self.readings)
        elif before is not None:
            self._last_seen = resident(carry_forward(history.readings, before))
        self._levels = resident(history.usual.mean)
        self._spread, self._support = (
            resident(history.usual.spread),
            resident(history.usual.support),
        )
        calendar = history.calendar
        self._calendar = torch.as_tensor(
            np.stack([calendar.slot_of_day, calendar.weekday, calendar.holiday]), device=device
        )
        self._offsets = torch.arange(1 - inputs.steps, horizon + 1, device=device)[:, None]
        self._edges = torch.tensor(inputs.drift_edges, dtype=torch.long, device=device)[:, None]
        if inputs.drift_edges and not self._is_one_window:
            departure = self.readings - self._levels[inputs.main]
            self._departures_seen = _running_total((departure == departure).int())
            # Double precision, so that a span's mean is the same wherever the history starts.
            self._departure_total = _running_total(departure.nan_to_num_().double())

    @property
    def sensors(self) -> int:
        return self.readings.shape[1]

    def batch(self, issues: Tensor) -> Batch:
        now, steps = issues - self.start, self.inputs.steps
        rows = now + self._offsets
        slot_of_day, weekday, holiday = self._calendar[:, rows]
        expected = Expected(
            self._standard(_gather_each(self._levels, rows)).nan_to_num_(),
            self.inputs.main,
            _gather(self._spread, rows).div_(self._scale.deviation).nan_to_num_(),
            _gather(self._support, rows),
            slot_of_day,
            weekday,
            holiday,
        )
        readings, observed = _masked(self._scores(self.readings, rows[:steps]))
        if self._last_seen is None:
            last_seen = torch.full_like(readings[:1], torch.nan)
        else:
            last_seen = self._scores(self._last_seen, rows[:1] - 1)
        return Batch(
            readings,
            observed,
            expected.map(lambda tensor, axis: tensor.narrow(axis, 0, steps)),
            expected.map(lambda tensor, axis: tensor.narrow(axis, steps, len(rows) - steps)),
            last_seen,
            self._drift(now) if self.inputs.drift_edges else readings[:0],
            None if self.cached is None else self.cached[now],
        )

    def targets(self, issues: Tensor) -> Targets:
        rows = issues - self.start + self._offsets[self.inputs.steps :]
        return Targets(*_masked(self._scores(self.readings, rows)))

    def examples(self, issues: Tensor) -> tuple[Batch, Targets]:
        return self.batch(issues), self.targets(issues)

    def passes(self, issues: Tensor) -> tuple[Tensor, ...]:
        tokens = TOKENS_PER_PASS * (8 if issues.is_cuda else 1)
        return torch.split(issues, max(tokens // self.sensors, 1))

    def _scores(self, plane: Tensor, rows: Tensor) -> Tensor:
        return self._standard(_gather(plane, rows))

    def _standard(self, values: Tensor) -> Tensor:
        return values.sub_(self._scale.mean).div_(self._scale.deviation)

    def _drift(self, now: Tensor) -> Tensor:
        if self._is_one_window:
            spans = [self._span(*edges) for edges in pairwise(self.inputs.drift_edges)]
            sums, counts = torch.stack(spans, 1)[:, :, None].expand(-1, -1, len(now), -1)
        else:
            rows = now - self._edges
            total, seen = _gather(self._departure_total, rows), _gather(self._departures_seen, rows)
            sums, counts = (total[:-1] - total[1:]).float(), seen[:-1] - seen[1:]
        return torch.div(sums, counts.clamp(min=1) * self._scale.deviation)

    def _span(self, near: int, far: int) -> Tensor:
        """(2, sensor): the only window's sum of departures between two edges, and their number."""
        rows = slice(self.inputs.lookback - far, self.inputs.lookback - near)
        departure = self.readings[rows] - self._levels[self.inputs.main, rows]
        return torch.stack([departure.nansum(0), departure.eq_(departure).sum(0)])


def _gather(plane: Tensor, rows: Tensor) -> Tensor:
    return torch.unflatten(plane.index_select(0, rows.flatten()), 0, rows.shape)


def _gather_each(planes: Tensor, rows: Tensor) -> Tensor:
    """One call would first copy the planes whole, if they are part of a longer run."""
    gathered = planes.new_empty(len(planes), rows.numel(), planes.shape[-1])
    for plane, into in zip(planes, gathered, strict=True):
        torch.index_select(plane, 0, rows.flatten(), out=into)
    return torch.unflatten(gathered, 1, rows.shape)


def _masked(values: Tensor) -> tuple[Tensor, Tensor]:
    return values.nan_to_num(), torch.eq(values, values, out=torch.empty_like(values))


def _running_total(plane: Tensor) -> Tensor:
    """The cumulative sum down the rows, in place."""
    if plane.is_cuda or plane.shape[1] < 128:
        return plane.cumsum_(0)
    rows = plane.numpy()  # whole rows at a time: `cumsum` walks each column, missing the cache
    for row in range(1, len(rows)):
        rows[row] += rows[row - 1]
    return plane
