"""The readings since a memory's totals, screened, in a form that later readings can carry on."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from roadcast.effects.course import Course
from roadcast.effects.works import Works
from roadcast.health import Faults, Screen, Screening, trusted
from roadcast.network import Floats


@dataclass(frozen=True)
class Screened:
    """Rows are slots, from the midnight `start`. Nothing changes it, its screen included."""

    start: int
    screen: Screen  # as it stands after the last row
    readings: Floats  # the trusted ones
    faults: Faults
    shares: Floats | None  # how much of each road was taken to be open; None for all, in full

    @classmethod
    def nothing(cls, start: int, screen: Screen) -> Self:
        readings = np.empty((0, len(screen.runs)), np.float32)
        return cls(start, screen, readings, readings.astype(np.uint8), None)

    @property
    def stop(self) -> int:
        return self.start + len(self.readings)

    def has_shares(self, shares: Floats | None) -> bool:
        """Whether it was judged under these open shares, which may run on past it."""
        ours, theirs = (
            1 if each is None else each[: len(self.readings)] for each in (self.shares, shares)
        )
        return bool(np.all(ours == theirs))

    def followed_by(self, rows: Floats, shares: Floats | None, screening: Screening) -> Self:
        """With the next raw `rows`. The `shares` begin at `start`."""
        screen, done = self.screen.copy(), len(self.readings)
        faults = screen.judge(
            rows, self.stop, None if shares is None else shares[done : done + len(rows)]
        )
        readings = trusted(rows, faults, screening, screen.measure)
        if done:
            readings, faults = (
                np.vstack([self.readings, readings]),
                np.vstack([self.faults, faults]),
            )
        return type(self)(self.start, screen, readings, faults, shares)


class Replay(NamedTuple):
    screened: Screened
    neutral: Floats  # with the known inputs' effects divided out, as the anchors and models need
    course: Course | None  # if any input has an effect
    works: Works | None  # if any road is not wholly open


def is_same(first: Floats, second: Floats) -> bool:
    """Bit for bit, so that NaN equals NaN."""
    return np.array_equal(first.view(np.int32), second.view(np.int32))
