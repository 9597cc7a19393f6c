"""How far the data's clock follows the times that are posted.

One wrong time must not move the clock, yet a feed that returns from an outage must. So the
longer a leap, the more evidence it needs. Readings beyond the clock are stored, and wait.
"""

import math
from collections.abc import Container, Mapping

from roadcast.network import Clock
from roadcast.network.clock import HOUR

QUORUM_SHARE = 0.1
LONG_LEAP_DAYS = 7


def believed_slot(
    now: int, posted: Container[int], ahead: Mapping[int, int], sensors: int, clock: Clock
) -> int:
    """The clock after a batch for the `posted` slots, given the readings in each slot `ahead`.

    Any row moves it by up to an hour. A quorum of sensors moves it by up to a week. Beyond
    that, or where one sensor is the whole quorum, two slots within an hour must each have one.
    """
    near, backed = max(HOUR // clock.step, 2), None
    far = LONG_LEAP_DAYS * clock.slots_per_day if sensors > 1 else near
    for slot, readings in ahead.items():
        if readings >= quorum(sensors):
            if slot - now <= far or (backed is not None and slot - backed <= near):
                now = slot
            backed = slot
        elif slot in posted and slot - now <= near:
            now = slot
    return now


def quorum(sensors: int) -> int:
    return min(sensors, max(2, math.ceil(QUORUM_SHARE * sensors)))
