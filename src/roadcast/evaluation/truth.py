"""What forecasts are scored against, and why a cell is left out. No model has a say in it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from roadcast.forecasting.block import Codes
from roadcast.health import FAULTS, Fault, Screen, Screening, trusted
from roadcast.network import Floats, Network
from roadcast.network.clock import Integers
from roadcast.scoring.means import Mask
from roadcast.scoring.metrics import mape_floor

# What became of a cell. One with a distrusted reading has DISTRUSTED plus its `Fault`.
SCORED, NOT_SAMPLED, NO_FORECAST, OUTSIDE_THE_DATA, MISSING, DISTRUSTED = range(6)

_REASONS = {
    NO_FORECAST: ("no_forecast", "absent from a table"),
    OUTSIDE_THE_DATA: ("outside_the_data", "outside the data's period"),
    MISSING: ("missing", "with no reading"),
}


@dataclass(frozen=True)
class Targets:
    """The cells that some forecasts aim at, as (window, step, sensor)."""

    rows: Integers  # (window, step): each one's row in the `Truth`
    values: Floats  # NaN unless the cell is scored
    fates: Codes

    @cached_property
    def scored(self) -> Mask:
        scored: Mask = self.fates == SCORED
        return scored

    def without(self, cells: Mask, fate: int) -> "Targets":
        """With these cells left out too, for this reason."""
        cells = cells & (self.fates != NOT_SAMPLED)
        if not cells.any():
            return self
        values = np.where(cells, np.float32(np.nan), self.values)
        return Targets(self.rows, values, np.where(cells, np.uint8(fate), self.fates))


@dataclass(frozen=True)
class Truth:
    """A network's readings as (row, sensor), with a last row that stands for any other time."""

    network: Network
    values: Floats  # NaN where missing or distrusted
    fates: Codes
    sampled: Mask | None = None  # (row, sensor): if given, only forecasts issued there count

    @classmethod
    def of(cls, network: Network, screening: Screening, sampled: Mask | None = None) -> Self:
        """Screen each reading by those before it in `network`."""
        readings = network.readings
        if screening == "health":
            screen = Screen.fresh(network.clock, network.measure, len(network.sensors))
            faults = screen.judge(readings, network.start, network.open_shares())
        else:
            faults = np.where(readings == 0, np.uint8(Fault.ZERO), np.uint8(Fault.RANGE))
        values = trusted(readings, faults, screening, network.measure)
        fates = np.where(np.isnan(values), faults + np.uint8(DISTRUSTED), np.uint8(SCORED))
        fates[np.isnan(readings) | (fates == DISTRUSTED + Fault.OK)] = MISSING  # or closed
        return cls._with_last_row(network, values, fates, sampled)

    @classmethod
    def as_read(cls, network: Network) -> Self:
        """With every reading trusted."""
        fates = np.where(np.isnan(network.readings), np.uint8(MISSING), np.uint8(SCORED))
        return cls._with_last_row(network, network.readings, fates, None)

    @classmethod
    def _with_last_row(
        cls, network: Network, values: Floats, fates: Codes, sampled: Mask | None
    ) -> Self:
        last_row = ((0, 1), (0, 0))
        values = np.pad(values, last_row, constant_values=np.nan)
        fates = np.pad(fates, last_row, constant_values=OUTSIDE_THE_DATA)
        return cls(network, values, fates, sampled)

    @cached_property
    def mape_floor(self) -> float:
        return mape_floor(self.values)

    @cached_property
    def week_before(self) -> Integers:
        """For each row, the row of the same local time a week earlier."""
        earlier = self.network.times.tz_localize(None) - pd.Timedelta(days=7)
        return np.append(self.rows(self.network.clock.slots(earlier)), len(self.network))

    def rows(self, slots: Integers) -> Integers:
        rows = slots - self.network.start
        return np.where((rows >= 0) & (rows < len(self.network)), rows, len(self.network))

    def targets(self, issues: Integers, horizon: int) -> Targets:
        """What followed each of these issue slots."""
        rows = self.rows(issues[:, None] + np.arange(1, horizon + 1))
        targets = Targets(rows, self.values[rows], self.fates[rows])
        if self.sampled is None:
            return targets
        return targets.without(~self.sampled[self.rows(issues), None], NOT_SAMPLED)


@dataclass(repr=False)
class CellCounts:
    """How many cells were scored, and how many were left out for each reason."""

    counts: Integers = field(default_factory=lambda: np.zeros(DISTRUSTED + len(FAULTS), np.int64))

    def __repr__(self) -> str:
        reasons = [
            f"{self.counts[fate]:,} {words}"
            for fate, (_, words) in _REASONS.items()
            if self.counts[fate]
        ]
        if self.distrusted:
            faults = ", ".join(f"{count:,} {fault}" for fault, count in self.faults.items())
            reasons.append(f"{self.distrusted:,} with a distrusted reading ({faults})")
        if not reasons:
            return f"Scored all {self.scored:,} forecasts."
        listed = "; ".join(reasons)
        return f"Scored {self.scored:,} forecasts, and left out {self.left_out:,}: {listed}."

    def add(self, targets: Targets) -> None:
        unscored = targets.fates[~targets.scored]
        self.counts += np.bincount(unscored, minlength=len(self.counts))
        self.counts[SCORED] += targets.fates.size - len(unscored)

    @property
    def scored(self) -> int:
        return int(self.counts[SCORED])

    @property
    def left_out(self) -> int:
        return int(self.counts[NO_FORECAST:].sum())

    @property
    def distrusted(self) -> int:
        return int(self.counts[DISTRUSTED:].sum())

    @property
    def faults(self) -> dict[str, int]:
        """The distrusted cells by fault."""
        counts = zip(FAULTS, self.counts[DISTRUSTED:].tolist(), strict=True)
        return {fault: count for fault, count in counts if count}

    def to_dict(self) -> dict[str, object]:
        """The cells left out: in all, by reason, and the distrusted ones by fault."""
        reasons = {name: int(self.counts[fate]) for fate, (name, _) in _REASONS.items()}
        distrusted = {"distrusted": self.distrusted, "distrusted_by_fault": self.faults}
        return {"total": self.left_out, **reasons, **distrusted}
