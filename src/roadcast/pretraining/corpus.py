"""The networks that may train shipped weights. docs/pretrained.md credits their publishers."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from roadcast.health import Screen, trusted
from roadcast.network import Clock, Floats, Network, Quantity
from roadcast.pretraining.jams import jammed_roads
from roadcast.sources import read

SIMULATED = "simulated-jams"
SIMULATED_SENSORS = 400
NO_HOLIDAYS_SHARE = 0.15  # as when a user names no region

# Each has an open licence, or is free public data. No network that scores the weights is here.
REAL_NETWORKS: dict[str, tuple[Quantity, str]] = {
    "berlin-2018-flow": ("flow", "DE-BE"),
    "berlin-2018-speed": ("speed", "DE-BE"),
    "muenster-bikes": ("flow", "DE-NW"),
    "auckland-pedestrians": ("flow", "NZ-AUK"),
    "orange-county": ("speed", "US"),
    "orange-county-flow": ("flow", "US"),
}


@dataclass(frozen=True)
class Days:
    """A network's trusted readings, on a clock whose days all have the same length."""

    readings: Floats  # (sensor, day, slot of day)
    first_day: int
    clock: Clock
    is_count: bool

    @classmethod
    def of(cls, network: Network) -> "Days":
        clock, per_day = network.clock, network.clock.slots_per_day
        screen = Screen.fresh(clock, network.measure, len(network.sensors))
        faults = screen.judge(network.readings, network.start)
        readings = trusted(network.readings, faults, "health", network.measure)
        first_day, before = divmod(network.start, per_day)
        padded = np.pad(
            readings, [(before, -network.stop % per_day), (0, 0)], constant_values=np.nan
        )
        by_sensor = np.ascontiguousarray(padded.T).reshape(len(network.sensors), -1, per_day)
        return cls(by_sensor, first_day, clock, network.measure.quantity == "flow")

    def at_step(self, step: int) -> "Days":
        """The mean of the readings in each coarser step."""
        grouped = self.readings.reshape(*self.readings.shape[:2], -1, step // self.clock.step)
        with np.errstate(invalid="ignore"):
            means = np.nansum(grouped, axis=3) / (~np.isnan(grouped)).sum(axis=3, dtype=np.float32)
        return replace(self, readings=means, clock=replace(self.clock, step=step))

    def users_clock(self, random: Generator) -> Clock:
        forgotten = random.random() < NO_HOLIDAYS_SHARE
        return replace(self.clock, holidays=None) if forgotten else self.clock


def read_corpus(folder: Path, random: Generator) -> dict[str, Days]:
    """`folder` has a folder for each real network, with a wide `readings.parquet` in local time."""
    networks = {
        name: read(folder / name / "readings.parquet", quantity=quantity, holidays=holidays)
        for name, (quantity, holidays) in REAL_NETWORKS.items()
    }
    networks[SIMULATED] = jammed_roads(SIMULATED_SENSORS, 84, random)
    return {name: Days.of(network) for name, network in networks.items()}
