"""A run of forecasts as arrays, beside the baselines and what then happened."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roadcast.forecasting.evidence import Evidence
from roadcast.forecasting.intervals import Calibration
from roadcast.health import FAULTS, Faults
from roadcast.network import Clock, Floats
from roadcast.network.clock import Integers

Codes = NDArray[np.uint8]


class Basis(IntEnum):
    """What a sensor's forecast rests on."""

    LIVE = 0  # a trusted reading in the issue slot
    STALE = 1  # one in the last 12 slots
    USUAL = 2  # none: its usual pattern, and its neighbours
    NEW = 3  # its own readings alone, as the model never saw this sensor


BASES = tuple(basis.name.lower() for basis in Basis)


@dataclass(frozen=True)
class ForecastBlock:
    """Values are in the model's unit, laid out (window, step, sensor) unless stated."""

    clock: Clock
    sensors: pd.Index
    issues: Integers  # (window,)
    forecast: Floats
    usual: Floats
    persistence: Floats  # (window, 1, sensor)
    truth: Floats  # NaN where missing or distrusted
    basis: Codes  # (window, sensor)
    health: Faults  # (window, sensor)
    parts: dict[str, Floats]  # what a model shows of its workings
    reach: Floats  # (2, window, step, sensor): the interval's shape, before calibration
    group: Codes  # (window, sensor): which calibration applies
    calibration: Calibration
    evidence: Evidence  # totals take the day so far from it, and how errors add up

    def first_steps(self, steps: int) -> Self:
        return replace(
            self,
            forecast=self.forecast[:, :steps],
            usual=self.usual[:, :steps],
            truth=self.truth[:, :steps],
            parts={name: values[:, :steps] for name, values in self.parts.items()},
            reach=self.reach[:, :, :steps],
        )

    def beside_baselines(self) -> dict[str, Floats]:
        return {"model": self.forecast, "persistence": self.persistence, "climatology": self.usual}

    def chance_below(self, threshold: Floats) -> Floats:
        """The probability that each cell's truth is under its sensor's threshold."""
        return self.calibration.chance_below(self.forecast, self.reach, self.group, threshold)

    def interval(self, level: float) -> tuple[Floats, Floats]:
        """Bounds that hold the truth `level` percent of the time."""
        return self.calibration.bounds(self.forecast, self.reach, self.group, level)

    def to_frame(self, level: float, parts: bool = False) -> pd.DataFrame:
        """The long table: a row for each issue time, sensor and step, in that order."""
        windows, horizon, sensors = self.forecast.shape
        steps = np.arange(1, horizon + 1)

        def column(values: NDArray[np.generic]) -> NDArray[np.generic]:
            return np.broadcast_to(values, self.forecast.shape).transpose(0, 2, 1).ravel()

        def labels(names: pd.Index, codes: NDArray[np.generic]) -> pd.Index:
            return names.take(column(codes))  # type: ignore[arg-type]

        times = self.clock.times((self.issues[:, None] + np.arange(horizon + 1)).ravel())
        issued = np.arange(windows)[:, None, None] * (horizon + 1)
        lower, upper = self.interval(level)
        table = {
            "sensor": labels(self.sensors, np.arange(sensors)),
            "issued": labels(times, issued),
            "time": labels(times, issued + steps[:, None]),
            "step": column(steps[:, None]),
            "forecast": column(self.forecast),
            "lower": column(lower),
            "upper": column(upper),
            "usual": column(self.usual),
            "basis": labels(pd.Index(BASES), self.basis[:, None]),
            "health": labels(pd.Index(FAULTS), self.health[:, None]),
        }
        for name, values in self.parts.items() if parts else ():
            # A part of only the first steps is blank after them, and one of a single step is not.
            later = horizon - values.shape[1] if values.shape[1] > 1 else 0
            table[name] = column(
                np.pad(values, [(0, 0), (0, later), (0, 0)], constant_values=np.nan)
            )
        return pd.DataFrame(table, copy=False)
