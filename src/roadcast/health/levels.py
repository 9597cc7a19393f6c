"""Changes of level, such as a closure or a reopening, found at the end of each day.

A day's total is compared with what the detector's settled habits expected of the same hours.
The log of that ratio feeds a cumulative sum (Page's CUSUM), so a closure is named after one
day and a halving after several.
"""

from typing import Any

import numpy as np

from roadcast.compiled import inlined
from roadcast.health.state import Records

ALLOWANCE = np.log(1.35)  # a day within this factor of the level is no evidence of a change
EVIDENCE = 1.5  # the sum of log ratios beyond the allowance that proves a change
CLOSED = 0.1  # of the settled level: below it, the road is closed but for a trickle
SETTLING_DAYS = 28  # after which a new level is the settled one, unless the road is closed
BRIEF_DAYS = 7  # changes closer together than this belong to one event
UNREST_DAYS = 20


@inlined
def follow_level(run: Any, habits: Records, sensor: int, day: int, per_hour: float) -> None:
    """Weigh the day that has just ended, for the detector at position `sensor`."""
    # The floor keeps a few vehicles more or less on a nearly empty road from counting.
    floor = 0.02 * run["peak"] * run["readings"] / run["expected"]
    ratio = run["total"] / run["expected"]
    departure = np.log((ratio + floor) / (np.exp(run["shift"]) + floor))
    allowance = min(max(ALLOWANCE, 2 * run["unrest"]), np.log(2.5))
    run["unrest"] += (min(abs(departure), 2 * allowance) - run["unrest"]) / UNREST_DAYS

    rise = max(run["evidence"], 0.0) + departure - allowance
    fall = max(-run["evidence"], 0.0) - departure - allowance
    evidence = 0.0
    if max(rise, fall) > 0:
        evidence = rise if rise > fall else -fall
    # A sudden step dates from its own day, not from a slight drift that came before it.
    is_sudden = abs(run["evidence"]) < abs(evidence) / 4 and day > run["onset"] + 1
    if evidence * run["evidence"] <= 0 or is_sudden:
        run["onset"] = day
    run["evidence"] = evidence

    shift = np.log(max(ratio, 1e-4))
    if abs(evidence) >= EVIDENCE:
        _change_level(run, habits[:, sensor], shift, per_hour)
    elif run["since"] and abs(departure) < 2 * allowance:
        run["days"] += 1
        mean = np.exp(run["shift"]) + (ratio - np.exp(run["shift"])) / run["days"]
        run["shift"] = np.log(mean)
    if run["since"]:
        size, age = run["shift"] - run["shift_before"], day - run["since"]
        is_open = run["shift"] > np.log(CLOSED)
        if abs(size) < ALLOWANCE or (age >= SETTLING_DAYS and is_open):
            run["since"] = run["shift"] = run["shift_before"] = 0
            for habit in habits[:, sensor]:
                if habit["settled"]:
                    habit["settled"] = habit["level"]


@inlined
def _change_level(run: Any, habits: Records, shift: float, per_hour: float) -> None:
    factor = np.exp(shift - run["shift"])
    for habit in habits:
        habit["level"] = (habit["settled"] * np.exp(shift)) or habit["level"] * factor
        habit["noise"] *= factor
        habit["count"] = min(habit["count"], 3 * max(per_hour, 1.0))  # so that it relearns quickly
    if not run["since"] or run["onset"] - run["since"] >= BRIEF_DAYS:
        run["since"], run["shift_before"] = run["onset"], run["shift"]
    run["shift"], run["days"], run["evidence"] = shift, 1, 0
