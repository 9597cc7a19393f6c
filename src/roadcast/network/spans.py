"""Lengths of time, as users write them."""

import re
from datetime import timedelta

from roadcast.errors import RoadcastError
from roadcast.network.clock import DAY, HOUR, describe_span

Span = str | int | timedelta

_UNITS = {
    1: ("s", "sec", "second"),
    60: ("m", "min", "minute"),
    HOUR: ("h", "hr", "hour"),
    DAY: ("d", "day"),
    7 * DAY: ("w", "week"),
}
_SECONDS_IN = {name: seconds for seconds, names in _UNITS.items() for name in names}


def seconds_in(span: Span, name: str = "step") -> int:
    """The length of '15min', '1.5 h', a timedelta or a number of seconds.

    `name` says what the span is, for the error.
    """
    if isinstance(span, timedelta):
        seconds = span.total_seconds()
    elif isinstance(span, str):
        parts = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([a-z]|[a-z]{2,}?)s?", span.strip().lower())
        is_readable = parts and not parts[0].endswith("ms")
        seconds = float(parts[1]) * _SECONDS_IN.get(parts[2], 0) if parts and is_readable else 0
    else:
        seconds = span
    if round(seconds) <= 0:
        raise RoadcastError(f"Cannot read the {name} {span!r}; write it as 15min, 1h or 7d.")
    return round(seconds)


def steps_in(span: Span, step: int, name: str) -> int:
    """A length of time in whole steps of `step` seconds. A bare number already counts steps."""
    if str(span).strip().isdecimal():
        steps = float(str(span))
    elif isinstance(span, str | timedelta):
        steps = seconds_in(span, name) / step
    else:
        steps = float(span)
    if steps < 1 or not steps.is_integer():
        raise RoadcastError(
            f"The {name} {span} is {steps:g} steps of {describe_span(step)}; "
            "give a whole number of steps, from 1."
        )
    return int(steps)
