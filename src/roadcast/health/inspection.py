"""A summary of what was read, and of each detector's health."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from roadcast.health.screen import FAULTS, Fault, Screen
from roadcast.network import Network

SUSPECT_SHARE = 0.05
_CELLS_AT_ONCE = 8_000_000


@dataclass(frozen=True)
class Inspection:
    network: Network
    health: pd.DataFrame
    """By sensor: `readings`, `coverage`, the slots under each fault, and the last `status`."""

    gaps: list[range]  # runs of slots with no reading from any sensor, longest first
    total: float  # of all readings

    @property
    def suspects(self) -> pd.DataFrame:
        """Sensors faulty at the end or for over 5% of the time, the worst first."""
        faulty = self.health[list(FAULTS[1:])].sum(axis=1)
        chosen = (faulty > SUSPECT_SHARE * len(self.network)) | (self.health["status"] != "ok")
        return self.health.loc[faulty[chosen].sort_values(ascending=False, kind="stable").index]

    @property
    def isolated(self) -> list[str]:
        """Sensors that the graph links to no other."""
        if (graph := self.network.graph) is None:
            return []
        return list(self.health.index[graph.sum(axis=0) + graph.sum(axis=1) == 0])

    def to_dict(self) -> dict[str, Any]:
        network, clock = self.network, self.network.clock
        readings = int(self.health["readings"].sum())
        return {
            "sensors": len(network.sensors),
            "steps": len(network),
            "step_seconds": clock.step,
            "first": clock.time(network.start).isoformat(),
            "last": clock.time(network.stop - 1).isoformat(),
            "timezone": clock.timezone,
            "holidays": clock.holidays,
            **asdict(network.measure),
            "readings": readings,
            "sum": self.total,
            "missing_share": 1 - readings / network.readings.size,
            "gap_count": len(self.gaps),
            "longest_gaps": [
                {"from": clock.time(gap.start).isoformat(), "steps": len(gap)}
                for gap in self.gaps[:10]
            ],
            "links": None if network.graph is None else network.graph.nnz,
            "isolated": self.isolated,
            "notes": list(network.notes),
            "health": self.health.reset_index().to_dict("records"),
        }


def inspect(network: Network) -> Inspection:
    """Screen every reading as a model would, from the readings before it."""
    sensors = len(network.sensors)
    screen = Screen.fresh(network.clock, network.measure, sensors)
    counts, live, total = np.zeros((len(Fault), sensors), np.int64), [], 0.0
    rows = max(_CELLS_AT_ONCE // sensors, 1)
    for start in network.slots[::rows]:
        readings = network.between(start, start + rows).readings
        faults, present = screen.judge(readings, start), ~np.isnan(readings)
        counts[0] += present.sum(axis=0)
        live.append(present.max(axis=1))
        for fault in list(Fault)[1:]:
            # A gap in the whole feed is no fault of any one detector.
            cells = ~present & live[-1][:, None] if fault is Fault.SILENT else present
            counts[fault] += ((faults == fault.value) & cells).sum(axis=0)
        total += float(readings.sum(where=present, dtype=np.float64))
    index = network.sensors.index.rename("sensor")
    health = pd.DataFrame(counts.T, index, ["readings", *FAULTS[1:]])
    health.insert(1, "coverage", counts[0] / len(network))
    health["status"] = np.array(FAULTS)[faults[-1]]
    edges = np.flatnonzero(np.diff(np.concatenate([[True], *live, [True]]))) + network.start
    gaps = sorted((range(*ends) for ends in edges.reshape(-1, 2)), key=len, reverse=True)
    return Inspection(network, health, gaps, total)
