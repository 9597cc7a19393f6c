"""The public and school holidays of a country or region, named as in ISO 3166."""

from collections import Counter
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from roadcast.errors import RoadcastError

if TYPE_CHECKING:
    from holidays import HolidayBase

_TYPICAL_YEAR = 2024
FEWEST_SCHOOL_HOLIDAYS = 40  # in a year; shorter lists hold only odd days off, and no vacations


@cache
def holidays_in(region: str, year: int) -> tuple[int, ...]:
    """The holidays of one year, in days since 1970-01-01."""
    return _days(_calendar(region, year))


def school_holidays(region: str | None, days: NDArray[np.int64]) -> NDArray[np.float32]:
    """For days since 1970: 1 in the vacations, 0 in term, and NaN in a year that has no list.

    For a whole country, it is the share of its regions that are on vacation.
    """
    shares = np.full(len(days), np.nan, np.float32)
    years = days.astype("M8[D]").astype("M8[Y]").astype(int) + 1970
    for year in np.unique(years).tolist():
        if region and (lists := _vacations(region, year)):
            own = years == year
            shares[own] = np.mean([np.isin(days[own], each) for each in lists], axis=0)
    return shares


@cache
def _vacations(region: str, year: int) -> list[tuple[int, ...]]:
    """The holidays library lists them by region, so a country has a list for each."""
    public = _calendar(region, year)
    if "school" not in public.supported_categories:
        return []
    regions = [region] if "-" in region else [f"{region}-{code}" for code in public.subdivisions]
    lists = (_days(_calendar(each, year, "school")) for each in regions)
    return [days for days in lists if len(days) >= FEWEST_SCHOOL_HOLIDAYS]


@cache
def check_region(region: str) -> None:
    """Refuse a country whose national list lacks holidays that most of its regions keep."""
    if "-" in region:
        return
    national = _calendar(region, _TYPICAL_YEAR)
    regions = [f"{national.country}-{code}" for code in national.subdivisions]
    kept = Counter(day for each in regions for day in _calendar(each, _TYPICAL_YEAR))
    lacking = [
        day
        for day, count in kept.items()
        if count > len(regions) / 2 and day.weekday() < 5 and day not in national
    ]
    if len(lacking) > 1:
        raise RoadcastError(
            f"Many holidays in {region} are set by region; give --holidays one of "
            f"{', '.join(regions)}."
        )


def _days(calendar: "HolidayBase") -> tuple[int, ...]:
    return tuple(np.array(sorted(calendar), "M8[D]").astype(int).tolist())


def _calendar(region: str, year: int, category: str | None = None) -> "HolidayBase":
    import holidays  # slow to import, and most networks name no region

    country, _, part = region.partition("-")
    try:
        national = holidays.country_holidays(country.upper(), years=year, categories=category)
        if not part:
            return national
        names = (*national.subdivisions_aliases, *national.subdivisions)
        spelled = {name.casefold(): name for name in names}.get(part.casefold(), part.upper())
        return holidays.country_holidays(country.upper(), spelled, year, categories=category)
    except NotImplementedError:
        raise RoadcastError(
            f"Unknown holiday region {region!r}; use an ISO 3166 code such as US, US-CA or DE-BE."
        ) from None
