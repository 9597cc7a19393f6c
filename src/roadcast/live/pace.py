"""What the wall clock says of a feed's times, once the feed has kept pace with it.

A replay of old readings never keeps pace, so the wall clock says nothing about it.
"""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Self

from roadcast.network import Clock
from roadcast.network.clock import HOUR


def hour_of(clock: Clock) -> int:
    """The slots in an hour, but at least two: the span within which times count as close."""
    return max(HOUR // clock.step, 2)


def wall_slot(clock: Clock, unix_time: float) -> int:
    """The slot that the wall clock is in. A model with no zone is given this machine's."""
    return clock.slot(datetime.fromtimestamp(unix_time, UTC if clock.timezone else None))


@dataclass(frozen=True)
class Pace:
    """A lead is the feed's slot minus the wall clock's, so it is negative for a late feed."""

    lead: int | None = None  # the last one that held for an hour
    trial: int | None = None  # the one that is being watched
    trial_since: int = 0  # the wall clock's slot

    def after(self, slot: int, wall: int, clock: Clock) -> Self:
        """The pace once the feed has reached `slot` in the wall clock's slot `wall`."""
        lead, hour = slot - wall, hour_of(clock)
        if clock.timezone and -hour <= lead <= 0:  # times with a zone need no trial
            return replace(self, lead=lead, trial=None)
        if self.trial is None or abs(lead - self.trial) > 1:
            return replace(self, trial=lead, trial_since=wall)
        return replace(self, lead=lead) if wall - self.trial_since > hour else self

    def is_on_time(self, slot: int, wall: int, clock: Clock) -> bool:
        """Whether this is about the slot that the feed should be sending now."""
        return self.lead is not None and -hour_of(clock) <= slot - wall - self.lead <= 1

    def is_in_the_future(self, slot: int, wall: int, clock: Clock) -> bool:
        """Whether the slot cannot have been measured yet."""
        if self.lead is None:
            return False
        if clock.timezone:
            return slot - wall > max(self.lead, 0) + 1
        return slot - wall > self.lead + 1 + hour_of(clock)  # the clocks may have gone forward
