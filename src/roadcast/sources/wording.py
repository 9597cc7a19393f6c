"""Small pieces of notes and error messages."""

from collections.abc import Sequence
from typing import SupportsInt


def listing(names: Sequence[str], most: int = 8) -> str:
    """Names for a message, cut short where a wide table has thousands."""
    shown = ", ".join(map(repr, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(count: SupportsInt, noun: str) -> str:
    """'1 reading', '1,200 readings'."""
    return f"{int(count):,} {noun}{'' if int(count) == 1 else 's'}"
