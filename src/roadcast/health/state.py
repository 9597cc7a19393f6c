"""What the screen remembers of a detector: its habits by hour, and where its readings stand.

Both are float32 tables, which compiled loops view as records. All zeros is the state of a
detector that has never been seen. Model files store them, so a new field goes at the end.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from roadcast.compiled import inlined

Records = NDArray[np.void]

# There is a habit for each hour of a working day, then for each hour of any other day.
LATELY = 48  # one more, for the last few readings, whatever their hour

HABIT_FIELDS = (
    "count",  # of readings learned, up to the habit's span
    "level",  # their mean
    "noise",  # their variance from one reading to the next
    "zeros",  # the share that are zero
    "repeats",  # the share that equal the reading before
    "closed",  # the share of zeros on the last few days, trusted or not
    "settled",  # `level`, as it stood before any change of level
)
RUN_FIELDS = (
    "seen",  # trusted readings so far
    "peak",  # the highest reading: proven, or from today or yesterday
    "resolution",  # the smallest difference between two readings
    "previous",  # the last reading
    "length",  # of the run of readings equal to it
    "surprise",  # of that run, in nats
    "gap",  # slots since the last reading
    "fault",  # of the last reading
    "holds",  # long runs of one value that ended today
    "weekly_holds",  # the same, over the week or so before today
    "repeats",  # the share of a day's readings that equal the one before
    "trickles",  # readings far under the usual since the last ordinary one
    "leaps",  # differing readings in a row that were too high
    "grace",  # days left in which high readings are believed
    "high",  # today's highest reading
    "record",  # the highest on any earlier day
    "proven",  # the highest that two days have reached
    "readings",  # since the level was last weighed, in hours that have a settled level
    "total",  # their sum
    "expected",  # the sum of their settled levels
    "unrest",  # the mean size of a day's log ratio to its expected total
    "evidence",  # for a rise in level if positive, and for a fall if negative
    "onset",  # the day on which that evidence began
    "since",  # the day on which the level changed, or 0 if it is settled
    "shift",  # the log of today's level over the settled one
    "shift_before",  # the same, before the change
    "days",  # days averaged into `shift`
)
HABIT = np.dtype([(name, np.float32) for name in HABIT_FIELDS])
RUN = np.dtype([(name, np.float32) for name in RUN_FIELDS])


# Constants are float32, like the tables: converting to and fro takes a fifth of the screen's time.
ONE, HALF = np.float32(1), np.float32(0.5)
TINY = np.float32(1e-12)  # keeps a rare event's share from decaying into slow subnormal numbers


@inlined
def learn(habit: Any, value: float, change: np.float32, span: np.float32) -> None:
    """Add a reading to a habit. `change` is from the reading before, or NaN if not trusted."""
    habit["count"] = min(habit["count"] + ONE, span)
    rate = ONE / habit["count"]
    habit["level"] += rate * (value - habit["level"])
    habit["zeros"] += rate * (as_share(value == 0) - habit["zeros"])
    if not np.isnan(change):
        habit["noise"] += rate * (change * change * HALF + TINY - habit["noise"])
        habit["repeats"] += rate * (as_share((change == 0) & (value > 0)) - habit["repeats"])


@inlined
def as_share(happened: bool) -> np.float32:
    return np.float32(happened) + TINY
