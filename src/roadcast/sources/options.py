"""What a user can state about a table, where the table does not say it itself."""

from dataclasses import dataclass
from typing import Any, get_args

from roadcast.errors import RoadcastError
from roadcast.network import Measure, ReadChoices
from roadcast.network.choices import DateOrder, DecimalMark, LayoutName, StampSide
from roadcast.network.spans import Span, seconds_in

_CHOICES = {
    "layout": get_args(LayoutName),
    "date_order": get_args(DateOrder),
    "stamps": get_args(StampSide),
    "decimal": get_args(DecimalMark),
}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options of `read`. Each is None unless the user stated it."""

    value: str | None = None  # the column of readings
    sensor_column: str | None = None  # one name, or several with commas between
    time_column: str | None = None  # likewise: "date,hour"
    quantity: str | None = None
    unit: str | None = None
    timezone: str | None = None
    holidays: str | None = None  # a region
    holiday_dates: tuple[int, ...] = ()
    step: Span | None = None  # "15min", or seconds
    layout: LayoutName | None = None
    date_order: DateOrder | None = None
    stamps: StampSide | None = None  # which end of its interval a time marks
    decimal: DecimalMark | None = None
    encoding: str | None = None
    start: str | None = None  # the first time and step of an array without: "2018-01-01/5min"
    skip_bad_rows: bool = False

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
