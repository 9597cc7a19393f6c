"""Dates and times of day, from the many ways in which they are written."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from roadcast.network.choices import DateOrder
from roadcast.network.clock import DAY, HOUR, Integers
from roadcast.sources.cells.labels import Labels
from roadcast.sources.errors import AmbiguousDatesError, BadRowsError

EPOCH = datetime(1970, 1, 1)
SPREADSHEET_EPOCH = datetime(1899, 12, 30)

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{{4}}|\d\d)"
    rf"|\d\d?[-/. ]*{_MONTH}[-/, ]*(?:\d{{4}}|\d\d)|{_MONTH} \d\d?,? \d{{4}}"
)
_MINUTES = r"(?:[:.h]|-(?=\d\d-\d\d$))(\d\d)"  # a dash only in 08-15-00, as 08-15 is an offset
_SECONDS = r"(?:[:.]|(?<=-\d\d)-)(\d\d(?:[.,]\d+)?)"
_CLOCK = rf"(\d\d?)(?:{_MINUTES}(?:{_SECONDS})?)? ?(?:([ap])\.?m\.?)?"
_STAMP = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({_DATE})(?:(?:t|[ ,_:]+|-(?=\d\d-)){_CLOCK})?"
    r" ?(z|utc|gmt|(?:utc|gmt)?[-+]\d\d:?(?:\d\d)?)?",
    re.IGNORECASE,
)
_TIME_OF_DAY = re.compile(rf"{_CLOCK}(?: ?(?:-|–|to) ?{_CLOCK})?", re.IGNORECASE)  # noqa: RUF001
_DUMMY_DATE = re.compile(r"^(1899-12-3[01]|1900-01-01)[ T]")  # databases put it before a time
_SELF_EVIDENT = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %b %y")
_FORMATS: dict[DateOrder, tuple[str, ...]] = {
    "day-first": (*_SELF_EVIDENT, "%d %m %Y", "%d %m %y"),
    "month-first": (*_SELF_EVIDENT, "%m %d %Y", "%m %d %y"),
    "year-first": (*_SELF_EVIDENT, "%y %m %d"),
}


@dataclass(frozen=True)
class Stamps:
    """Times as they were written."""

    wall: Integers  # seconds since 1970 on the writer's clock
    offset: NDArray[np.float64]  # seconds east of UTC; NaN where none was written
    date_order: DateOrder | None = None  # set only where it mattered

    @property
    def instants(self) -> Integers:
        """Seconds since 1970 in UTC, or on the wall clock where no offset was written."""
        return self.wall - np.asarray(np.nan_to_num(self.offset), np.int64)


def has_date(text: str) -> bool:
    return _STAMP.fullmatch(text.strip()) is not None


def is_clock(text: str) -> bool:
    return time_of_day(text) is not None


def is_stamp(text: str) -> bool:
    """Whether this is a date, or a number that could stand for one."""
    return has_date(spelled_out(text.strip()))


def are_only_dates(texts: Iterable[str]) -> bool:
    """Whether no stamp here has a time of day, beyond a dummy 00:00:00."""
    return not any(map(seconds_into_day, texts))


def seconds_into_day(stamp: str) -> int | None:
    """The seconds since midnight of a stamp, or None if it is not one."""
    parts = _STAMP.fullmatch(stamp) or _STAMP.fullmatch(spelled_out(stamp))
    return _seconds(*parts.groups()[1:5]) if parts else None


def dates_within(text: str) -> set[str]:
    """The dates anywhere in a title or a file's name."""
    pattern = rf"(?i)(?<!\d)(?:{_DATE}|(?:19|20)\d{{6}})(?!\d)"
    found = re.findall(pattern, re.sub(r"(?<=\d)_(?=\d\d(?!\d)|\d{4}(?!\d))", "-", text))
    return {date for date in found if is_stamp(date)}


def date_part(date: str) -> str:
    """A date without its dummy time, ready to have a real one appended."""
    parts = _STAMP.fullmatch(date := spelled_out(date))
    return parts[1] if parts else date


def time_of_day(text: str) -> int | None:
    """The seconds since midnight of '07:15' or '7 PM', or of the start of '07:15-07:30'."""
    parts = _TIME_OF_DAY.fullmatch(_DUMMY_DATE.sub("", text.strip()))
    if parts is None or not re.search(r"(?i)[:h]\d|m\.?$", text):
        return None
    hour, minute, second, half = parts.groups()[:4]
    if half is None and parts[8]:  # "11:00-12:00PM" starts in the morning
        end = _seconds(*parts.groups()[4:])
        start = _seconds(hour, minute, second, "a")
        return None if end is None or start is None else (end - (end - start) % (DAY // 2)) % DAY
    return _seconds(hour, minute, second, half)


def spelled_out(text: str) -> str:
    """A time given as a number, in ISO form: 20240301, Unix time or a spreadsheet's day count."""
    if parts := re.fullmatch(
        r"((?:19|20)\d\d)(\d\d)(\d\d)(?:[T _]?(\d\d):?(\d\d)?:?(\d\d)?(Z)?)?", text
    ):
        year, month, day, hour, minute, second, zone = parts.groups("")
        if "01" <= month <= "12" and "01" <= day <= "31" and hour <= "24":
            return f"{year}-{month}-{day} {hour or 0}:{minute or '00'}:{second or '00'}{zone}"
    if re.fullmatch(r"\d{6}", text):  # in an order that the other dates must settle
        return f"{text[:2]}/{text[2:4]}/{text[4:]}"
    if not re.fullmatch(r"\d{5,19}([.,]\d+)?", text):
        return text
    number = float(text.replace(",", "."))
    if 20_000 < number < 80_000:
        return str(SPREADSHEET_EPOCH + timedelta(seconds=round(number * DAY)))
    for per_second in (1, 1e3, 1e6, 1e9):
        if 3e8 < number / per_second < 5e9:
            return f"{EPOCH + timedelta(seconds=round(number / per_second))}Z"
    return text


def parse_stamps(
    times: Labels,
    row: Callable[[int], str],
    order: DateOrder | None = None,
    usual: DateOrder | None = None,
) -> Stamps:
    """A stamp for each distinct text. `row` says where a row is.

    Day and month go by `order`, or else by the one order that fits every date. Where both fit,
    the source's `usual` order decides, unless it would scatter days that the other keeps together.
    """

    def describe(position: int) -> str:
        return f"{row(int((times.codes == position).argmax()))} has {times.texts[position]!r}"

    dates: dict[str, int] = {}
    date_of, seconds, offsets = [], [], []
    for position, text in enumerate(times.texts):
        parts = _STAMP.fullmatch(text) or _STAMP.fullmatch(spelled_out(text))
        if parts is None or (second := _seconds(*parts.groups()[1:5])) is None:
            raise BadRowsError(
                f"{describe(position)}, which is not a time; write it as 2024-03-31 08:15.",
                times.where(lambda text: seconds_into_day(text) is None),
            )
        date_of.append(dates.setdefault(parts[1], len(dates)))
        seconds.append(second)
        offsets.append(_offset(parts[6]))

    orders = [order] if order else _plausible_orders(list(dates))
    days = {each: np.array([_day(date, each) for date in dates], float) for each in orders}
    chosen = min(orders, key=lambda each: np.isnan(days[each]).sum())
    if np.isnan(days[chosen]).any():
        raise BadRowsError(
            f"{describe(date_of.index(int(np.isnan(days[chosen]).argmax())))}, which is not a "
            f"date{f' when read {chosen}' if order else ' like the others'}; correct it.",
            np.isnan(days[chosen])[date_of][times.codes],
        )
    fitting = [each for each in orders if not np.isnan(days[each]).any()]
    if rivals := [each for each in fitting if (days[each] != days[chosen]).any()]:
        if usual not in fitting or np.ptp(days[usual]) > min(np.ptp(days[f]) for f in fitting):
            differs = int((days[chosen] != days[rivals[0]]).argmax())
            one, other = (EPOCH + timedelta(days[each][differs]) for each in (chosen, rivals[0]))
            raise AmbiguousDatesError(
                f"{describe(date_of.index(differs))}, which may be {one:%d %B %Y} or "
                f"{other:%d %B %Y}; give --date-order {chosen} or --date-order {rivals[0]}."
            )
        chosen = usual
    mattered = any(_day(date, "day-first") != _day(date, "month-first") for date in dates)
    wall = days[chosen].astype(np.int64)[date_of] * DAY + np.array(seconds, np.int64)
    return Stamps(wall, np.array(offsets, float), chosen if mattered else None)


def _plausible_orders(dates: list[str]) -> list[DateOrder]:
    fields = [re.split(r"[-/.]", date) for date in dates]
    if all(len(each) == 3 and len(each[0]) == len(each[2]) == 2 for each in fields):
        first, _, last = (len(set(field)) for field in zip(*fields, strict=True))
        if last > first:  # 24/03/01, 24/03/02: the field that moves is hardly the year
            return list(_FORMATS)
    if all("." in date for date in dates):  # no country writes month.day.year
        return ["day-first"]
    return ["day-first", "month-first"]


@lru_cache(maxsize=1 << 14)
def _day(date: str, order: DateOrder) -> float:
    """Days since 1970, or NaN if this is no date in that order."""
    fields = " ".join(f[:3] if f.isalpha() else f for f in re.findall(r"\d+|[A-Za-z]+", date))
    for pattern in _FORMATS[order]:
        try:
            return (datetime.strptime(fields, pattern) - EPOCH).days
        except ValueError:
            continue
    return np.nan


@lru_cache(maxsize=1 << 12)
def _seconds(
    hour: str | None, minute: str | None, second: str | None, half: str | None
) -> int | None:
    hours, minutes = int(hour or 0), int(minute or 0)
    seconds = round(float(second.replace(",", "."))) if second else 0
    if hours > (12 if half else 24) or minutes > 59 or seconds > 60:
        return None
    if half:
        hours = hours % 12 + 12 * (half in "pP")
    return hours * HOUR + minutes * 60 + seconds


@lru_cache(maxsize=256)
def _offset(text: str | None) -> float:
    if text is None:
        return np.nan
    digits = re.sub(r"\D", "", text).ljust(4, "0")
    return (int(digits[:2]) * HOUR + int(digits[2:]) * 60) * (-1 if "-" in text else 1)
