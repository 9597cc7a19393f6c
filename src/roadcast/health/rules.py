"""Whether one reading is a fault, given what its detector has read before.

A run of zeros or of one repeated value is a fault once the detector's habits make it too
surprising, so a dead loop on a freeway is caught at once while a quiet lane may read zero all
night. A reading far above any before it is a fault until enough others bear it out.
"""

from typing import Any, NamedTuple

import numpy as np

from roadcast.compiled import inlined
from roadcast.health.faults import Fault
from roadcast.health.levels import CLOSED
from roadcast.health.state import as_share

SURPRISE = 9.0  # nats: a run is a fault when a healthy detector has 1 chance in 8,000 of it
CLOSURE_DAYS = 5
CLOSED_SHARE = 0.7  # of an hour's readings over those days: a lane that is shut then, not dead
FEW = 5  # vehicles
ERROR_CODES = (9999.0, 32767.0, 65535.0, 99999.0, 999999.0)
BUSIEST_HOUR = 20_000  # vehicles: more than any one carriageway carries


class Rules(NamedTuple):
    """What the step and the quantity mean for the screen."""

    per_hour: float  # slots
    highest: float  # the physical limit
    never_zero: bool
    jams_rise: bool


class Feed(NamedTuple):
    """What all the detectors together had shown by the last midnight."""

    credible: float  # the highest reading that a road here could well have when it opens
    holds_values: bool  # it repeats the last value whenever no vehicle passes


@inlined
def fault_of(value: float, run: Any, habit: Any, lately: Any, rules: Rules, feed: Feed) -> Fault:
    """`habit` is the detector's for this hour, and `lately` stands in while that is young."""
    known = habit if habit["count"] >= 3 else lately
    _extend_run(value, run, habit, rules.per_hour)
    if value < 0 or value > rules.highest:
        return Fault.RANGE
    if value == 0:
        is_dead = _is_dead(run, habit, known, rules.per_hour)
        return Fault.ZERO if is_dead or rules.never_zero else Fault.OK
    if value > 1.5 * run["peak"] and value in ERROR_CODES:
        return Fault.RANGE

    if not rules.jams_rise:
        fault = _too_high(value, run, known, rules.per_hour)
        if fault != Fault.OK and not _is_borne_out(value, run, rules.per_hour, feed.credible):
            return fault
        run["leaps"] = 0

    if value <= CLOSED * known["level"] and not rules.never_zero:
        run["trickles"] += 1
    elif run["trickles"] and not _is_slight(value, run):
        run["trickles"] = 0
    if run["length"] > 1 and _is_stuck(value, run, known, rules, feed):
        return Fault.STUCK
    return Fault.OK


@inlined
def _extend_run(value: float, run: Any, habit: Any, per_hour: float) -> None:
    """Count the reading into the run of equal ones, or start a new run."""
    if value != run["previous"]:
        long_hold = 12 if per_hour > 2 else 6  # readings
        was_long = run["length"] >= long_hold or run["fault"] == Fault.STUCK.value
        if was_long and run["previous"] > 0:
            run["holds"] += 1
        run["length"] = run["surprise"] = 0
    run["length"] += 1
    if run["length"] <= 24 * per_hour:  # so that one long outage never passes for a timetable
        rate = np.float32(1 / (CLOSURE_DAYS * max(per_hour, 1.0)))
        habit["closed"] += rate * (as_share(value == 0) - habit["closed"])


@inlined
def _is_dead(run: Any, habit: Any, known: Any, per_hour: float) -> bool:
    """Whether the run of zeros is now too long."""
    if run["peak"] == 0 or run["trickles"] >= 2:
        run["surprise"] += SURPRISE / (24 * per_hour)  # a closed road gets a day
    elif habit["closed"] > CLOSED_SHARE:
        run["surprise"] = 0
    else:
        run["surprise"] += _surprise_of_zero(known, run["resolution"])
    return bool(run["surprise"] >= SURPRISE)


@inlined
def _is_stuck(value: float, run: Any, habit: Any, rules: Rules, feed: Feed) -> bool:
    """Whether the run of one value is now too long."""
    per_day = 24 * rules.per_hour
    is_low = run["trickles"] > 0 or _is_slight(value, run) or run["shift"] <= np.log(CLOSED)
    if is_low and value <= FEW * max(run["resolution"], 1.0) and not rules.never_zero:
        run["surprise"] = 0  # the trickle on a closed road repeats itself
    else:
        too_soon_to_tell = run["seen"] < per_day and run["resolution"] > 0
        holds_values = feed.holds_values or run["weekly_holds"] >= 7 or too_soon_to_tell
        run["surprise"] += _surprise_of_repeat(habit, holds_values, per_day)
    return bool(run["surprise"] >= SURPRISE and run["length"] >= rules.per_hour / 2)


@inlined
def _is_slight(value: float, run: Any) -> bool:
    return bool(50 * value <= run["peak"])


@inlined
def _too_high(value: float, run: Any, habit: Any, per_hour: float) -> Fault:
    """Out of range, or a spike: a leap far past the usual. A plunge could be a jam."""
    peak, per_day = run["peak"], 24 * per_hour
    if run["seen"] >= per_day:
        ceiling = 3 * peak + 30
    elif peak > 0:
        ceiling = 20 * peak + 1000  # the readings so far may all be from the night
    else:
        ceiling = BUSIEST_HOUR * max(1 / per_hour, 1.0)
    if value > ceiling:
        return Fault.RANGE
    leap = value - max(run["previous"], habit["level"])
    if leap > 0.5 * peak and leap**2 > 100 * habit["noise"] and run["gap"] == 0:
        is_unusual = value > 4 * habit["level"] or value > 1.5 * peak
        # After a closure, traffic is expected back at any time.
        is_back = (run["since"] > 0 or run["trickles"] >= 2) and value <= 1.5 * peak
        if is_unusual and not is_back and run["seen"] >= 7 * per_day:
            return Fault.SPIKE
    return Fault.OK


@inlined
def _is_borne_out(value: float, run: Any, per_hour: float, credible: float) -> bool:
    """Whether high readings have gone on, and varied, for long enough to be traffic."""
    if value != run["previous"]:
        run["leaps"] += 1
    patience = per_hour if value <= credible else 24 * per_hour
    if run["leaps"] > max(patience, 2.0):
        run["grace"] = 3
        return True
    return bool(run["grace"] > 0 and value <= credible)


@inlined
def _surprise_of_zero(habit: Any, resolution: float) -> float:
    # For a Poisson count, level^2 / variance is the count and exp(-count) the chance of none.
    # The ratio has no unit, so it serves rates and speeds too; halving it allows for platoons.
    as_count = habit["level"] ** 2 / (max(habit["noise"], habit["level"] * resolution) + 1e-12)
    return float(min(as_count / 2, -np.log(habit["zeros"] + 1e-6)))


@inlined
def _surprise_of_repeat(habit: Any, holds_values: bool, per_day: float) -> float:
    chance = (habit["repeats"] * habit["count"] + 0.5) / (habit["count"] + 1)
    surprise = -np.log(max(chance, 0.02))
    if holds_values and chance >= 0.1:
        # Quiet spells bunch together, so such holds run far longer than chance would have them.
        return float(max(surprise / 8, SURPRISE / per_day))
    # Twelve equal readings are a fault even where repeats are common, unless they are the rule.
    return float(max(surprise, SURPRISE / 10.5 if chance < 0.9 else 0))
