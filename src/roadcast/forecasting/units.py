"""Noticing that data with no stated unit is not what a model was fitted on.

Each sensor's high readings are compared with those that the model last saw. A change of unit
moves them all by one known factor, which real traffic seldom does. Another quantity has another
daily shape: counts fall away at night, and speeds do not.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from roadcast.errors import RoadcastError
from roadcast.network import Floats, Measure, Network, Quantity
from roadcast.network.clock import HOUR, Integers
from roadcast.network.known import OPEN

DAYS_COMPARED = 7
FEWEST_READINGS = 10
MOST_SENSORS = 500


class _Profile(NamedTuple):
    """By sensor, three quantiles of its positive readings, or NaN if it has none."""

    low: Floats
    middle: Floats
    high: Floats
    readings: int
    spans_day: bool

    @property
    def steadiness(self) -> float:
        """Near 1 for speeds, and near 0 for counts."""
        return float(np.nanmedian(self.low / self.high))

    @property
    def looks_like_speed(self) -> bool:
        return bool(self.steadiness > 0.7 and np.nanmedian(self.high) < 150)


def apparent_quantity(network: Network) -> Quantity | None:
    """Whether a day or more of readings is plainly flow or speed. None if it could be either."""
    ids = network.sensors.index
    profile = _profile(network, ids[:: len(ids) // MOST_SENSORS + 1])
    if not profile.spans_day:
        return None
    if profile.steadiness < 0.6:
        return "flow"
    if network.clock.step > 3 * HOUR:  # such slots hide the night, so counts are steady too
        return None if np.nanmedian(profile.high) < 150 else "flow"
    return "speed" if profile.looks_like_speed else None


def check_closures(model: Network, network: Network) -> None:
    """A closure zeroes counts but not speeds, and an unstated quantity is taken for counts."""
    is_stated = model.measure.quantity or network.measure.quantity
    if not is_stated and network.known and OPEN in network.known.names:
        latest = network.between(network.stop - 7 * network.clock.slots_per_day, network.stop)
        if apparent_quantity(latest) == "speed":
            raise RoadcastError(
                "The readings look like speeds but do not say so, and a closure would set them to "
                "zero; give --quantity speed, or --quantity flow if they are counts."
            )


def check_unit(model: Network, network: Network, issues: range | Integers | None = None) -> None:
    """Refuse readings of no stated unit that cannot be in the model's.

    Args:
        model: The last readings that the model saw.
        network: The data, on the model's clock and with its ids. Ten readings are enough, though
            some mistakes show only in a whole day.
        issues: The slots to be forecast from. No reading after the last of them is looked at,
            nor any over a day after both the first and the model's own data.
    """
    if network.measure.unit is not None:
        return
    per_day, stop = network.clock.slots_per_day, network.stop
    if issues is not None:
        first_new = max(model.stop, network.start)
        stop = min(int(issues[-1]) + 1, max(int(issues[0]) + 1, first_new + per_day))
    start = stop - DAYS_COMPARED * per_day
    if stop > model.stop:
        start = max(start, min(model.stop, stop - per_day))  # what it has seen proves nothing
    shared = model.sensors.index.intersection(network.sensors.index)
    if shared.empty:
        return
    shared = shared[:: len(shared) // MOST_SENSORS + 1]
    ours = _profile(model.between(model.stop - DAYS_COMPARED * per_day, model.stop), shared)
    theirs = _profile(network.between(start, stop), shared)
    if finding := _mismatch(model, ours, theirs):
        unit = model.measure.unit
        remedy = (
            f"give their --unit, which is {unit} if they are right, or another --value"
            if unit
            else "fit again with --unit, or give their --unit if they are right"
        )
        raise RoadcastError(
            f"The readings state no unit, and {finding} the model's {model.measure.label}; "
            f"{remedy}."
        )


def _mismatch(model: Network, ours: _Profile, theirs: _Profile) -> str | None:
    """How the readings differ from the model's, if traffic cannot explain it."""
    ratios = theirs.high / ours.high
    if min(ours.readings, theirs.readings) < FEWEST_READINGS or np.isnan(ratios).all():
        return None
    lower, ratio, upper = np.nanquantile(ratios, [0.25, 0.5, 0.75])
    if lower > 1 / 1.2 and upper < 1.2:
        return None
    whole_days = ours.spans_day and theirs.spans_day
    quantity = model.measure.quantity
    if quantity is None and ours.spans_day:
        quantity = "speed" if ours.looks_like_speed else "flow"
    factors = Measure(quantity, model.measure.unit).confusions(model.clock.step)

    if quantity == "speed":
        if whole_days and theirs.steadiness < 0.45 and ours.steadiness > 0.7:
            return "rise and fall like counts, unlike"
        # Free flow cannot rise by much. Snow can lower it, but not evenly by a unit's factor.
        tolerance = 0.08 if whole_days and np.isfinite(ratios).sum() >= 5 else 0.03
        ratios_of_middles = np.nanquantile(theirs.middle / ours.middle, [0.25, 0.5, 0.75])
        is_wrong = ratio > 1.3 or any(
            high < 1.25 * low and _is_near(middle, factors, tolerance)
            for low, middle, high in ((lower, ratio, upper), ratios_of_middles)
        )
    elif whole_days:
        is_level = theirs.steadiness > 0.7 and 15 < np.nanmedian(theirs.high) < 150
        if quantity == "flow" and is_level and ours.steadiness < 0.45:
            return "stay level like speeds, unlike"
        # Traffic may well halve or double, so only larger factors tell.
        telling = [factor for factor in factors if max(factor, 1 / factor) >= 3]
        tolerance = 0.15 if 0.1 < ratio < 1 else 0.4
        is_wrong = upper < 1.6 * lower and _is_near(ratio, telling, tolerance)
    else:
        # A few hours may be a quiet night, so only readings that are too high tell.
        is_wrong = ours.spans_day and lower > 3 and ratio < 1.5 * max(factors, default=0)
    return f"are {ratio:.3g} times" if is_wrong else None


def _is_near(ratio: float, factors: list[float], tolerance: float) -> bool:
    return any(abs(np.log(ratio / factor)) < tolerance for factor in factors)


def _profile(network: Network, ids: pd.Index) -> _Profile:
    readings = network.readings[:, network.sensors.index.get_indexer(ids)]
    positive = pd.DataFrame(readings).where((readings > 0) & np.isfinite(readings))
    low, middle, high = positive.quantile([0.2, 0.5, 0.9]).to_numpy(np.float32)
    hours = positive.notna().any(axis=1).sum() * network.clock.step / 3600
    return _Profile(low, middle, high, int(positive.count().sum()), spans_day=bool(hours >= 20))
