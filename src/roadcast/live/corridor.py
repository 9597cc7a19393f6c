"""Travel time along a corridor of speed sensors, for a trip that moves through forecast time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roadcast.errors import RoadcastError
from roadcast.live.snapshot import Snapshot
from roadcast.network import Measure
from roadcast.network.clock import HOUR

LEAST_COVERAGE = 0.8  # of the corridor's length, watched by sensors with recent readings
MOST_SENSORS = 1000
CRAWL = 3.0  # km/h: the least speed assumed, so that a trip always ends
EARTH_RADIUS = 6371.0  # km

Kilometres = NDArray[np.float64]


def travel_times(snapshot: Snapshot, sensors: Sequence[str], km: Sequence[float]) -> dict[str, Any]:
    """Minutes for a departure at each slot from now. `km` are the gaps between the sensors."""
    block, measure = snapshot.block, snapshot.measure
    if measure.quantity != "speed" or measure.unit is None:
        raise RoadcastError("Travel times need speeds; fit a model with --unit km/h or mph.")
    if not 2 <= len(sensors) <= MOST_SENSORS:
        raise RoadcastError(f"A corridor has 2 to {MOST_SENSORS} sensors; list them in order.")
    columns = snapshot.columns(sensors)
    gaps = np.array(km) if km else _straight_lines(snapshot.sensors.iloc[columns])
    if len(gaps) != len(sensors) - 1 or not (gaps >= 0).all() or not 0 < gaps.sum() < 1e5:
        raise RoadcastError(
            f"The corridor's length is unknown; give `km` {len(sensors) - 1} times, once for the "
            "distance between each sensor and the next."
        )
    lengths = np.convolve(gaps, [0.5, 0.5])  # each sensor speaks for half of the way to the next
    coverage = lengths[snapshot.watched[columns]].sum() / lengths.sum()
    speeds = snapshot.from_now[:, columns] * measure.factor_to(Measure("speed", "km/h"), 1)
    reach, minutes = speeds.clip(min=CRAWL) * block.clock.step / HOUR, block.clock.step / 60
    trips = [trip_slots(lengths, reach[step:]) for step in range(len(reach))]
    departures = block.clock.times(range(snapshot.slot, snapshot.slot + len(reach)))
    withheld = f"Only {coverage:.0%} of the corridor has recent readings."
    return {
        "km": round(float(lengths.sum()), 3),
        "coverage": round(float(coverage), 3),
        "withheld": withheld if coverage < LEAST_COVERAGE else None,
        "trips": [
            {"departure": departure.isoformat(), "minutes": round(slots * minutes, 2)}
            for departure, slots in zip(departures, trips, strict=True)
            if slots is not None and coverage >= LEAST_COVERAGE
        ],
    }


def trip_slots(lengths: Kilometres, reach: NDArray[np.floating]) -> float | None:
    """The slots that a trip takes, at `reach` km a slot by (slot, stretch); None if it runs out."""
    elapsed = 0.0
    for stretch, left in enumerate(lengths):
        while left > 0:
            if (slot := int(elapsed)) >= len(reach):
                return None
            needed = left / reach[slot, stretch]
            if elapsed + needed <= slot + 1:
                elapsed, left = elapsed + needed, 0
            else:
                elapsed, left = slot + 1, left - (slot + 1 - elapsed) * reach[slot, stretch]
    return float(elapsed)


def _straight_lines(sensors: pd.DataFrame) -> Kilometres:
    north, east = np.radians(sensors.reindex(columns=["latitude", "longitude"]).to_numpy(float).T)
    across = np.diff(np.unwrap(east)) * np.cos((north[1:] + north[:-1]) / 2)
    return np.asarray(EARTH_RADIUS * np.hypot(np.diff(north), across))
