"""What a user can state about a table, where the table does not say it itself."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, get_args

from roadcast.errors import RoadcastError
from roadcast.network import Measure, ReadChoices
from roadcast.network.choices import DateOrder, DecimalMark, LayoutName, StampSide

_CHOICES = {
    "layout": get_args(LayoutName),
    "date_order": get_args(DateOrder),
    "stamps": get_args(StampSide),
    "decimal": get_args(DecimalMark),
}
_SECONDS_IN = {"s": 1, "sec": 1, "m": 60, "min": 60, "h": 3_600, "d": 86_400}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options of `read`. Each is None unless the user stated it."""

    value: str | None = None  # the column of readings
    sensor_column: str | None = None  # one name, or several with commas between
    time_column: str | None = None  # likewise: "date,hour"
    quantity: str | None = None
    unit: str | None = None
    timezone: str | None = None
    holidays: str | None = None
    step: str | int | timedelta | None = None  # "15min", or seconds
    layout: LayoutName | None = None
    date_order: DateOrder | None = None
    stamps: StampSide | None = None  # which end of its interval a time marks
    decimal: DecimalMark | None = None
    encoding: str | None = None
    start: str | None = None  # the first time and step of an array without: "2018-01-01/5min"

    def __post_init__(self) -> None:
        for option, choices in _CHOICES.items():
            if (given := getattr(self, option)) not in (None, *choices):
                raise RoadcastError(
                    f"Unknown --{option.replace('_', '-')} {given!r}; use {' or '.join(choices)}."
                )

    @property
    def measure(self) -> Measure:
        return Measure.parse(self.quantity, self.unit)

    @property
    def worth_remembering(self) -> dict[str, Any]:
        """The stated options that a later file from the same source will need again."""
        kept = vars(ReadChoices())
        stated = {name: it for name, it in vars(self).items() if name in kept and it is not None}
        return stated if self.step is None else stated | {"step": seconds_in(self.step)}


def seconds_in(step: str | int | timedelta) -> int:
    """The length of a step given as '15min', '1 h', a timedelta or a number of seconds."""
    seconds = int(step.total_seconds()) if isinstance(step, timedelta) else step
    if isinstance(seconds, str):
        parts = re.fullmatch(
            r"(\d+) ?(s|sec|m|min|h|d)(ond|ute|our|r|ay)?s?", seconds.strip().lower()
        )
        seconds = int(parts[1]) * _SECONDS_IN[parts[2]] if parts else 0
    if seconds <= 0:
        raise RoadcastError(f"Cannot read the step {step!r}; write it as --step 15min or 1h.")
    return seconds
