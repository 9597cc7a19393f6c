"""Logging what stays true from one forecast to the next, without saying it each time."""

import re
import time

from roadcast.network.clock import DAY
from roadcast.progress import logger

MOST_REMEMBERED = 1000


class Notices:
    """Each is logged once a day. Those that differ only in their figures are the same."""

    def __init__(self) -> None:
        self._said: set[str] = set()
        self._since = time.monotonic()

    def say(self, note: str) -> None:
        """Log a `note`, unless its like has been today."""
        if time.monotonic() - self._since > DAY:
            self._said, self._since = set(), time.monotonic()
        # Quoted names keep their digits, as 'pm10' is not 'pm25'.
        gist = re.sub(r"('[^']*')|[\d,+-]", r"\1", note)
        if gist not in self._said and len(self._said) < MOST_REMEMBERED:
            self._said.add(gist)
            logger.info("%s", note)
