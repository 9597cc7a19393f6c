"""A summary of what was read, and of each detector's health."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from roadcast.health.faults import FAULTS, Fault
from roadcast.health.scan import LevelChange
from roadcast.health.screen import Screen
from roadcast.network import Network
from roadcast.sources import Data, as_network

SUSPECT_SHARE = 0.05
_CELLS_AT_ONCE = 8_000_000
_COUNTED = (Fault.SILENT, Fault.STUCK, Fault.ZERO, Fault.RANGE, Fault.SPIKE)


@dataclass(frozen=True, eq=False, repr=False)
class Inspection:
    """What `inspect` found.

    Attributes:
        network: The readings that were screened.
        health: By sensor: its `readings`, its `coverage`, the slots under each fault, and its
            `status` at the last slot.
        level_changes: A row for each change of level, oldest first: the `sensor`, the date
            `since` which it has held, the `ratio` of the new level to the old, and whether
            it is `current` at the end of the data.
        gaps: Runs of slots with no reading from any sensor, longest first.
        total: The sum of all readings.
    """

    network: Network
    health: pd.DataFrame
    level_changes: pd.DataFrame
    gaps: list[range]
    total: float

    def __repr__(self) -> str:
        return (
            f"Inspection(suspects: {len(self.suspects)}, level changes: {len(self.level_changes)}, "
            f"gaps: {len(self.gaps)}, in {self.network})"
        )

    @property
    def suspects(self) -> pd.DataFrame:
        """Sensors faulty at the end or for over 5% of the time, the worst first."""
        names = [FAULTS[fault] for fault in _COUNTED]
        faulty = self.health[names].sum(axis=1)
        chosen = (faulty > SUSPECT_SHARE * len(self.network)) | self.health["status"].isin(names)
        return self.health.loc[faulty[chosen].sort_values(ascending=False, kind="stable").index]

    @property
    def isolated(self) -> list[str]:
        """Sensors that the graph links to no other."""
        if (graph := self.network.graph) is None:
            return []
        return list(self.health.index[graph.sum(axis=0) + graph.sum(axis=1) == 0])

    def to_dict(self) -> dict[str, Any]:
        """Everything, as `roadcast inspect --json` prints it."""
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
            "holiday_dates": np.array(clock.holiday_dates, "M8[D]").astype(str).tolist(),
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
            "level_changes": self.level_changes.astype({"since": str}).to_dict("records"),
        }


def inspect(network: Network | Data) -> Inspection:
    """Screen every reading as a model would, from the readings before it.

    Args:
        network: A `Network`, or anything that `read` takes.
    """
    network = as_network(network, None)
    sensors = len(network.sensors)
    screen = Screen.fresh(network.clock, network.measure, sensors)
    counts, live, total = np.zeros((1 + len(_COUNTED), sensors), np.int64), [], 0.0
    changes: list[LevelChange] = []
    rows = max(_CELLS_AT_ONCE // sensors, 1)
    for start in network.slots[::rows]:
        part = network.between(start, start + rows)
        readings = part.readings
        faults, changed = screen.judge_with_changes(readings, start, part.open_shares())
        changes += changed
        present = ~np.isnan(readings)
        counts[0] += present.sum(axis=0)
        live.append(present.max(axis=1))
        for fault in _COUNTED:
            # A gap in the whole feed is no fault of any one detector.
            cells = ~present & live[-1][:, None] if fault is Fault.SILENT else present
            counts[fault] += ((faults == fault.value) & cells).sum(axis=0)
        total += float(readings.sum(where=present, dtype=np.float64))
    index = network.sensors.index.rename("sensor")
    health = pd.DataFrame(counts.T, index, ["readings", *(FAULTS[each] for each in _COUNTED)])
    health.insert(1, "coverage", counts[0] / len(network))
    health["status"] = np.array(FAULTS)[faults[-1]]
    edges = np.flatnonzero(np.diff(np.concatenate([[True], *live, [True]]))) + network.start
    gaps = sorted((range(*ends) for ends in edges.reshape(-1, 2)), key=len, reverse=True)
    return Inspection(network, health, _tabled(changes, health["status"], screen), gaps, total)


def _tabled(changes: list[LevelChange], status: pd.Series, screen: Screen) -> pd.DataFrame:
    """Each change once, with the last and best estimate of its size."""
    ratios = dict(sorted({(day, sensor): ratio for sensor, day, ratio in changes}.items()))
    day, sensor = np.array(list(ratios), np.int64).reshape(-1, 2).T
    is_reporting = (status == FAULTS[Fault.LEVEL]).to_numpy()
    return pd.DataFrame(
        {
            "sensor": status.index[sensor],
            "since": day.astype("M8[D]"),
            "ratio": np.array(list(ratios.values())),
            "current": is_reporting[sensor] & (screen.changed_since[sensor] == day),
        }
    )
