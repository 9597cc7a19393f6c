"""The choices with which a network was read, which later data from its source needs again."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from roadcast.network.measure import Measure
from roadcast.network.spans import seconds_in

LayoutName = Literal["long", "wide", "day-rows"]
DateOrder = Literal["day-first", "month-first", "year-first"]
StampSide = Literal["start", "end"]
DecimalMark = Literal["point", "comma"]

_STEPS = ("step", "recorded_step")


@dataclass(frozen=True, kw_only=True)
class ReadChoices:
    """What the user stated or the reader worked out. Each is None where nothing was chosen.

    The fields down to `step` are the options of `roadcast.read` that have the same names.
    """

    value: str | None = None
    sensor_column: str | None = None
    time_column: str | None = None
    layout: LayoutName | None = None
    date_order: DateOrder | None = None
    stamps: StampSide | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    step: int | None = None  # in seconds
    recorded_step: int | None = None  # the seconds between readings, before they were aggregated
    named: str | None = None  # the label of a measure that a header named and the user overruled
    corrected: Measure | None = None  # what the user stated in its place
    left_out: tuple[str, ...] = ()  # totals and other series that proved to be no sensors

    def to_dict(self) -> dict[str, str]:
        """The choices that were made, as the texts that a model file stores."""
        made = {name: choice for name, choice in vars(self).items() if choice is not None}
        if left_out := made.pop("left_out"):
            made["left_out"] = json.dumps(left_out)
        if corrected := made.pop("corrected", None):
            made |= {"quantity": corrected.quantity or "", "unit": corrected.unit or ""}
        return made | {name: f"{made[name]}s" for name in _STEPS if name in made}

    @classmethod
    def from_dict(cls, stored: Mapping[str, str]) -> Self:
        """The choices in `stored`, which `to_dict` wrote."""
        made: dict[str, Any] = dict(stored)
        made["left_out"] = tuple(json.loads(stored.get("left_out", "[]")))
        if "named" in made:
            made["corrected"] = Measure(made.pop("quantity") or None, made.pop("unit") or None)
        made |= {name: seconds_in(made[name]) for name in _STEPS if name in made}
        return cls(**made)
