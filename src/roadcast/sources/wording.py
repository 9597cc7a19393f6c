"""Small pieces of notes and error messages."""

import shlex
from collections.abc import Sequence
from typing import SupportsInt

_SKIP = ", or give --skip-bad-rows to leave out such rows."


def listing(names: Sequence[str], most: int = 8) -> str:
    """Names for a message, cut short where a wide table has thousands."""
    shown = ", ".join(map(repr, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(count: SupportsInt, noun: str) -> str:
    """'1 reading', '1,200 readings'."""
    return f"{int(count):,} {noun}{'' if int(count) == 1 else 's'}"


def option(flag: str, columns: Sequence[str]) -> str:
    """An option that names columns, quoted so that it can be pasted into a shell."""
    quoted = shlex.quote(",".join(columns))
    return f"{flag} {quoted}" if quoted.startswith("'") else f"{flag} '{quoted}'"


def offering_to_skip(message: str) -> str:
    """A message about an unreadable row, with the option that leaves such rows out."""
    return message.removesuffix(".") + _SKIP


def not_offering_to_skip(message: str) -> str:
    return message.replace(_SKIP, ".")
