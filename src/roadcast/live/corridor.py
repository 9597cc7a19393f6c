"""Travel time along a corridor of speed sensors, for a trip that moves through forecast time."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roadcast.errors import RoadcastError
from roadcast.live.snapshot import Snapshot
from roadcast.network import Measure
from roadcast.network.clock import HOUR
from roadcast.network.known import CLOSED_SHARE
from roadcast.network.roads import Kilometres

LEAST_COVERAGE = 0.8  # of the corridor's length, watched by sensors with recent readings
MOST_SENSORS = 1000
CRAWL = 3.0  # km/h: the least speed assumed, so that a trip always ends


def travel_times(snapshot: Snapshot, sensors: Sequence[str], km: Sequence[float]) -> dict[str, Any]:
    """Minutes for a departure at each slot from now. `km` are the gaps between the sensors."""
    block, measure = snapshot.block, snapshot.measure
    if measure.quantity != "speed" or measure.unit is None:
        raise RoadcastError("Travel times need speeds; fit a model with --unit km/h or mph.")
    if not 2 <= len(sensors) <= MOST_SENSORS:
        raise RoadcastError(f"A corridor has 2 to {MOST_SENSORS} sensors; list them in order.")
    columns = snapshot.columns(sensors)
    gaps = np.array(km) if km else snapshot.roads.gaps(columns)
    if len(gaps) != len(sensors) - 1 or not (gaps >= 0).all() or not 0 < gaps.sum() < 1e5:
        raise RoadcastError(
            f"The corridor's length is unknown; give `km` {len(sensors) - 1} times, once for the "
            "distance between each sensor and the next."
        )
    lengths = np.convolve(gaps, [0.5, 0.5])  # each sensor speaks for half of the way to the next
    is_told = snapshot.watched[columns] | np.isin(sensors, snapshot.closed)
    coverage = lengths[is_told].sum() / lengths.sum()
    speeds = snapshot.from_now[:, columns] * measure.factor_to(Measure("speed", "km/h"), 1)
    reach, minutes = speeds.clip(min=CRAWL) * block.clock.step / HOUR, block.clock.step / 60
    trips = trip_slots(lengths, reach).tolist()
    departures = list(block.clock.times(range(snapshot.slot, snapshot.slot + len(reach))))
    withheld = f"Only {coverage:.0%} of the corridor has recent readings."
    is_closed = snapshot.open_shares(range(len(reach)), columns) < CLOSED_SHARE

    def trip(step: int, slots: float) -> dict[str, Any]:
        departure = {"departure": departures[step].isoformat()}
        if (closed := is_closed[step : step + ceil(slots)].any(axis=0)).any():
            return departure | {"minutes": None, "closed_at": sensors[int(closed.argmax())]}
        return departure | {"minutes": round(slots * minutes, 2)}

    return {
        "km": round(float(lengths.sum()), 3),
        "coverage": round(float(coverage), 3),
        "withheld": withheld if coverage < LEAST_COVERAGE else None,
        "trips": [
            trip(step, slots)
            for step, slots in enumerate(trips)
            if not np.isnan(slots) and coverage >= LEAST_COVERAGE
        ],
    }


def trip_slots(lengths: Kilometres, reach: NDArray[np.floating]) -> NDArray[np.float64]:
    """The slots that a trip takes, for a departure at each slot; NaN if it outlasts `reach`.

    Args:
        lengths: The length of each stretch.
        reach: The kilometres covered in a slot, by (slot, stretch).
    """
    starts = np.arange(len(reach) + 1.0)
    time = starts[:-1]
    for length, speeds in zip(lengths, reach.T, strict=True):
        # A vehicle that never left this stretch would have covered `odometer` km by each slot.
        odometer = np.append(0, speeds.cumsum(dtype=float))
        time = np.interp(np.interp(time, starts, odometer) + length, odometer, starts, right=np.nan)
    return time - starts[:-1]
