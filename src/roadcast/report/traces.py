"""Every sensor's forecasts and readings over time, or its worst periods if not all fit."""

import base64
from collections.abc import Iterable
from typing import Any

import numpy as np

from roadcast.evaluation.backtest import Backtest, ScoredBlock
from roadcast.network import Floats
from roadcast.network.clock import Integers
from roadcast.report.figures import TRACED
from roadcast.report.style import plotted

TRACED_VALUES = 2_400_000  # about 6 MB of page
PERIOD_SLOTS = 288  # in one chart, where whole days allow
FEWEST_PERIOD_SLOTS = 24
MISSING = 0xFFFF  # in a packed trace

_ACTUAL, _FORECAST = TRACED.index("actual"), TRACED.index("forecast")


class Traces:
    """An observer of a backtest. For each time, it takes the forecast made furthest ahead.

    The period around each (sensor, slot) in `wanted` is kept, whatever its errors.
    """

    def __init__(self, backtest: Backtest, wanted: Iterable[tuple[int, int]] = ()) -> None:
        network, issues = backtest.truth.network, backtest.issues
        self._truth, self._clock, sensors = backtest.truth, network.clock, len(network.sensors)
        self._first = self._clock.first_slot(self._clock.day(issues[0] + 1))
        self._stop = min(backtest.stop, network.stop)
        self._slots_after = backtest.slots_after
        self._traced_to = int(issues[0])

        affordable = TRACED_VALUES // (len(TRACED) * sensors)  # slots for each sensor
        days = max(PERIOD_SLOTS // self._clock.slots_per_day, 1)
        days -= days % 7 if days > 7 else 0
        self.length = min(days * self._clock.slots_per_day, max(affordable, FEWEST_PERIOD_SLOTS))
        self.periods = len(range(self._first, self._stop, self.length))
        self.kept = min(self.periods, max(affordable // self.length, 1))

        self._period = 0
        self._open: Floats = np.full((sensors, len(TRACED), self.length), np.nan, np.float32)
        self._values = np.full((sensors, self.kept, len(TRACED), self.length), np.nan, np.float32)
        self._numbers = np.zeros((sensors, self.kept), np.int64)
        self._errors = np.full((sensors, self.kept), -1.0)  # summed; -1 marks a free place
        self._wanted = {
            (sensor, (slot - self._first) // self.length): self._open[sensor].copy()
            for sensor, slot in wanted
        }

    def __call__(self, block: ScoredBlock) -> None:
        truth = block.targets.values
        slots = self._slots_after(block.issues)
        earlier_reach = np.append(self._traced_to, slots[:-1, -1])
        is_new = (slots > earlier_reach[:, None]) & (slots < self._stop)
        self._traced_to = int(slots[-1, -1])

        lower, upper = block.intervals.get("model", (np.float32(np.nan),) * 2)
        columns = lower, upper, block.forecasts["climatology"], truth, block.forecasts["model"]
        values = np.stack([np.broadcast_to(each, truth.shape)[is_new] for each in columns]).T
        periods, places = np.divmod(slots[is_new] - self._first, self.length)
        for period in np.unique(periods).tolist():
            if period != self._period:
                self._close_period()
                self._period = period
            inside = periods == period
            self._open[..., places[inside]] = values[:, inside].swapaxes(1, 2)

    def to_choices(self, order: Integers) -> dict[str, Any]:
        """What the page's picker unpacks, for the sensors at these positions."""
        self._close_period()
        for (sensor, number), values in self._wanted.items():
            # Its readings are shown even where issue times are too far apart to forecast them.
            slots = self._first + number * self.length + np.arange(self.length)
            values[_ACTUAL] = self._truth.values[self._truth.rows(slots), sensor]
        used = {*self._numbers[self._errors >= 0].tolist(), *(number for _, number in self._wanted)}
        return {
            "periods": {number: self._described(number) for number in sorted(used)},
            "sensors": [self._packed(sensor) for sensor in order],
        }

    def _close_period(self) -> None:
        """Keep the open period for each sensor at which it beats the mildest one kept."""
        errors = np.nansum(np.abs(self._open[:, _FORECAST] - self._open[:, _ACTUAL]), axis=1)
        has_any = ~np.isnan(self._open[:, _FORECAST]).all(axis=1)
        sensors = np.flatnonzero(has_any & (errors > self._errors.min(axis=1)))
        places = sensors, self._errors[sensors].argmin(axis=1)
        self._values[places], self._errors[places] = self._open[sensors], errors[sensors]
        self._numbers[places] = self._period
        for (sensor, number), values in self._wanted.items():
            if number == self._period:
                values[:] = self._open[sensor]
        self._open[:] = np.nan

    def _described(self, number: int) -> dict[str, Any]:
        start = self._first + number * self.length
        times = self._clock.times(range(start, min(start + self.length, self._stop)))
        is_whole_days = self.length % self._clock.slots_per_day == 0
        form = "%a %d %b %Y" if is_whole_days else "%a %d %b %Y %H:%M"
        ends = dict.fromkeys([times[0].strftime(form), times[-1].strftime(form)])
        return {"label": " to ".join(ends), "times": plotted(times)}

    def _packed(self, sensor: int) -> dict[str, Any]:
        """A sensor's periods in time order, as 16-bit steps of `scale` above `low`."""
        places = np.flatnonzero(self._errors[sensor] >= 0)
        kept = dict(
            zip(self._numbers[sensor, places].tolist(), self._values[sensor, places], strict=True)
        )
        kept |= {number: each for (whose, number), each in self._wanted.items() if whose == sensor}
        numbers, worst = sorted(kept), self._numbers[sensor, self._errors[sensor].argmax()]
        values = np.array([kept[number] for number in numbers])
        low = float(np.fmin.reduce(values, axis=None, initial=0))
        scale = (float(np.fmax.reduce(values, axis=None, initial=1e-6)) - low) / (MISSING - 1)
        steps = np.nan_to_num((values - low) / scale, nan=MISSING).round().astype("<u2")
        return {
            "periods": numbers,
            "worst": numbers.index(worst) if len(places) else 0,
            "packed": [base64.b64encode(each.tobytes()).decode() for each in steps],
            "low": low,
            "scale": scale,
        }
