"""The states that a detector can be in."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray


class Fault(IntEnum):
    """A detector's state at one slot. Under `OK` and `LEVEL`, its readings are trusted."""

    OK = 0
    SILENT = 1
    STUCK = 2
    ZERO = 3
    RANGE = 4
    SPIKE = 5
    LEVEL = 6


FAULTS = ("ok", "silent", "stuck", "zero", "out-of-range", "spike", "level-change")
Faults = NDArray[np.uint8]
