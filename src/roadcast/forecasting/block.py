"""A run of forecasts as arrays, beside the baselines and what then happened."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roadcast.forecasting.evidence import Evidence
from roadcast.forecasting.intervals import Calibration, scores
from roadcast.health import FAULTS, Faults
from roadcast.network import Clock, Floats
from roadcast.network.clock import Integers
from roadcast.network.known import CLOSED_SHARE

Codes = NDArray[np.uint8]


class Basis(IntEnum):
    """What a sensor's forecast rests on."""

    LIVE = 0  # a trusted reading in the issue slot
    STALE = 1  # one in the last 12 slots
    USUAL = 2  # none: its usual pattern, and its neighbours
    NEW = 3  # its own readings alone, as the model never saw this sensor


BASES = tuple(basis.name.lower() for basis in Basis)
OWN_PARTS = ("usual", "level", "rest")


@dataclass(frozen=True)
class ForecastBlock:
    """Values are in the model's unit, laid out (window, step, sensor) unless stated."""

    clock: Clock
    sensors: pd.Index
    issues: Integers  # (window,)
    forecast: Floats
    usual: Floats
    persistence: Floats  # (window, 1, sensor)
    truth_after: Callable[[Integers, int], Floats]  # these issue slots, for so many steps
    basis: Codes  # (window, sensor)
    health: Faults  # (window, sensor)
    parts: dict[str, Floats]  # what a model shows of its workings
    blended: dict[str, Floats]  # the forecasts that the default model's is a blend of
    lately: list[Floats]  # (window, 1, sensor): the latest readings over their usual, by span
    reach: Floats  # (2, window, step, sensor): the interval's shape, before calibration
    group: Codes  # (window, sensor): which calibration applies
    calibration: Calibration
    evidence: Evidence  # totals take the day so far from it, and how errors add up
    known_parts: dict[str, Floats] = field(default_factory=dict)  # what each known input adds
    open: Floats | None = None  # the share of each road; None if all are open in full

    @cached_property
    def truth(self) -> Floats:
        """NaN where missing or distrusted."""
        return self.truth_after(self.issues, self.forecast.shape[1])

    def first_steps(self, steps: int) -> Self:
        """A shorter block has its own arrays, so that keeping it does not keep the later steps."""
        if steps >= self.forecast.shape[1]:
            return self

        def first(values: Floats) -> Floats:
            return values[..., :steps, :].copy()

        return replace(
            self,
            forecast=first(self.forecast),
            usual=first(self.usual),
            parts={name: first(values) for name, values in self.parts.items()},
            blended={name: first(values) for name, values in self.blended.items()},
            reach=first(self.reach),
            known_parts={name: first(values) for name, values in self.known_parts.items()},
            open=None if self.open is None else first(self.open),
        )

    def unscored(self, cells: NDArray[np.bool_]) -> Self:
        """With no truth in these (window, 1, sensor) cells."""

        def truth_after(issues: Integers, steps: int) -> Floats:
            return np.where(cells, np.float32(np.nan), self.truth_after(issues, steps))

        return replace(self, truth_after=truth_after)

    def reasons(self) -> dict[str, Floats]:
        """Parts that add up to the forecast: the usual, the level, each known input, the rest.

        The level is as much of the remaining departure as the latest readings had themselves.
        """
        remaining = self.forecast - self.usual - sum(self.known_parts.values())
        lately = np.stack(self.lately) - 1
        lowest, highest = lately.min(axis=0).clip(max=0), lately.max(axis=0).clip(min=0)
        level = remaining.clip(lowest * self.usual, highest * self.usual)
        known = {
            f"{name}_input" if name in OWN_PARTS else name: values
            for name, values in self.known_parts.items()
        }
        return {"usual": self.usual, "level": level, **known, "rest": remaining - level}

    def beside_baselines(self) -> dict[str, Floats]:
        return {"model": self.forecast, "persistence": self.persistence, "climatology": self.usual}

    def misses(self) -> Floats:
        """Each error in reaches. A closed road's says nothing of the intervals, and is NaN."""
        misses = scores(self.forecast, self.reach, self.truth)
        if self.open is not None:
            misses[self.open < CLOSED_SHARE] = np.nan
        return misses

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
        if parts:
            table |= {name: column(values) for name, values in self.parts.items()}
            table |= {f"part_{name}": column(values) for name, values in self.reasons().items()}
        return pd.DataFrame(table, copy=False)
