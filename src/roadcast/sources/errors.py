"""The errors that a later stage of reading may still recover from."""

import numpy as np
from numpy.typing import NDArray

from roadcast.errors import RoadcastError


class AmbiguousDatesError(RoadcastError):
    """Day and month could be either way round. Another file of the same source may settle it."""


class NoRowsError(RoadcastError):
    """The table is only a header, which for a list of closures is no fault."""


class NotInTableError(RoadcastError):
    """The table lacks the readings asked for, which another in the same folder may have."""


class BadRowsError(RoadcastError):
    """Some rows cannot be read. The message names the first, and `rows` marks them all."""

    def __init__(self, message: str, rows: NDArray[np.bool_] | None = None) -> None:
        super().__init__(message)
        self.rows = np.ones(1, bool) if rows is None else rows
