"""The errors that roadcast raises on purpose.

A message is written once, naming options as the command line does: "give --step 15min".
Outside the command line, it names their keywords instead: "give step='15min'".
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_KEYWORDS = {"from": "start_from", "set": "settings"}
_SWITCHES = ("keep-suspect", "resume", "parts", "fresh", "robustness", "skip-bad-rows")
_CHOICES = "long|wide|point|comma|start|end|cpu|cuda|veh|mph|speed|flow|quick|standard|best|now"

# What follows a flag is its value if it is quoted, is one of the choices, or is no plain word.
_VALUE = rf"'[^']*'|(?:{_CHOICES})\b|(?=\S*[\dA-Z/=]|\w+[,-]\w)(?!--)[^\s;`]*[^\s;`.,]"
_FLAG = re.compile(rf"(?<![^\s(])--(?P<name>[a-z][a-z-]*)(?: (?P<value>{_VALUE}))?")
_QUOTED = re.compile(r"((?<!\w)'[^']*')")
_COMMAND = re.compile(r"`roadcast (fit|inspect|evaluate|benchmark) ?([^`]*)`")

_names_flags = False


class RoadcastError(ValueError):
    """Something the user can put right. The message is one line: the cause, then the remedy."""

    def __str__(self) -> str:
        return super().__str__() if _names_flags else _with_keywords(super().__str__())


@contextmanager
def naming_flags() -> Iterator[None]:
    """While a command runs, errors in every thread name flags."""
    global _names_flags
    before, _names_flags = _names_flags, True
    try:
        yield
    finally:
        _names_flags = before


def _with_keywords(message: str) -> str:
    quoted = [range(*found.span()) for found in _QUOTED.finditer(message)]

    def keyword(flag: re.Match[str]) -> str:
        name, value = flag["name"], flag["value"]
        if any(flag.start() in span for span in quoted):
            return flag[0]  # the user's own text
        word = _KEYWORDS.get(name, name.replace("-", "_"))
        if name in _SWITCHES:
            return f"{word}=True {value or ''}".rstrip()
        if value is None:
            return f"{word}="
        if name == "set":
            key, _, setting = value.partition("=")
            return f"{word}={{{key!r}: {setting or '...'}}}"
        is_literal = value.startswith("'") or value.isupper() or value.isdecimal()
        return f"{word}={value if is_literal else repr(value)}"

    return _COMMAND.sub(r"`roadcast.\1(\2)`", _FLAG.sub(keyword, message))
