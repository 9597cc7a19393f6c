"""Which columns hold the readings, and which only describe them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roadcast.errors import RoadcastError
from roadcast.network import Measure, Quantity
from roadcast.sources.cells.headers import is_only_a_quantity, measure_in
from roadcast.sources.cells.table import Table
from roadcast.sources.errors import NotInTableError
from roadcast.sources.layout.rows import Rows
from roadcast.sources.options import ReadOptions
from roadcast.sources.wording import listing, option

FEWEST_ROWS = 12  # in which a column can show what it is
DAY_OF_ROWS = 24  # for signs that readings could show by chance in fewer
MOST_COVARIATES = 24  # columns, such as weather, that may stand beside a site's counts


def no_readings(rows: Rows, columns: list[str], sensor: Sequence[str]) -> dict[str, str]:
    """The columns whose numbers show that they are no readings, each with what it is instead.

    `sensor` names the columns of ids.
    """
    if len(rows.sampled) < FEWEST_ROWS or not columns:
        return {}
    calendar, found = rows.calendar(), {}
    ids = [rows.labels(column).codes for column in sensor]
    every = rows.numbers(columns)
    varying = every[np.ptp(np.nan_to_num(every), axis=1) > 0]
    low, high = np.nanquantile(varying, [0.5, 1]) if len(varying) else (0, np.inf)
    for column, numbers in zip(columns, every, strict=True):
        is_dead = numbers[0] <= 0 and numbers[0] % 1 == 0  # as 0, -1 and -999 say
        is_constant = len(numbers) >= DAY_OF_ROWS and np.ptp(numbers) == 0 and not is_dead
        if _counts_rows(numbers):
            found[column] = "a count of the rows"
        elif numbers.any() and (calendar == numbers).all(axis=1).any():
            found[column] = "a part of the time"
        elif len(set(numbers[numbers < 0])) > 2 and (numbers < 0).mean() > 0.05:
            found[column] = "often below zero"
        elif ids and pd.Series(numbers).groupby(ids).nunique().max() <= 1:
            found[column] = "the same throughout for a sensor"
        elif is_constant and not low / 5 <= numbers[0] <= 2 * high:  # unlike a stuck sensor
            found[column] = "the same throughout"
    return {column: what for column, what in found.items() if not measure_in(column).quantity}


def starts_late(rows: Rows, column: str) -> bool:
    """Whether a column opens with one word, such as 'offline', and goes on in numbers."""
    is_one_word = len(set(rows.table.sample(column)[:FEWEST_ROWS])) == 1
    return is_one_word and bool(np.isfinite(rows.numbers([column])).sum() >= FEWEST_ROWS)


def _counts_rows(numbers: NDArray[np.float64]) -> bool:
    """Whether these are row numbers, perhaps shuffled or with gaps, or a database's rising keys."""
    rises = np.diff(numbers)
    if (rises == 1).mean() > 0.9 or (np.diff(np.sort(numbers)) == 1).all():
        return True
    always_rises = len(numbers) >= DAY_OF_ROWS and (rises >= 1).all()
    return bool(always_rises and (rises.min() < rises.max() or numbers[0] > 100_000))


def is_one_count_among_others(rows: Rows, columns: list[str]) -> bool:
    """Whether only one column is named as a count, and others hold fractions, as weather does."""
    others = [column for column in columns if measure_in(column).unit != "veh"]
    is_lone = 0 < len(others) == len(columns) - 1 <= MOST_COVARIATES
    return is_lone and bool(_are_fractional(np.nan_to_num(rows.numbers(others))).any())


def _are_fractional(numbers: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.asarray((numbers % 1 != 0).sum(axis=1) > 0.5 * (numbers != 0).sum(axis=1))


def refuse_other_kinds(rows: Rows, columns: list[str]) -> None:
    """Stop where columns of small or large fractions stand among columns of counts."""
    if len(rows.sampled) < DAY_OF_ROWS:
        return
    numbers = np.nan_to_num(rows.numbers(columns))
    is_whole, levels = (numbers % 1 == 0).all(axis=1), numbers.mean(axis=1)
    counts = levels[is_whole & (levels > 0)]
    is_busy = len(columns) <= MOST_COVARIATES and len(np.unique(numbers[is_whole])) > FEWEST_ROWS
    if 2 * len(counts) < len(columns) and not is_busy:
        return
    is_odd = _are_fractional(numbers) & ((3 * levels < counts.min()) | (levels > 3 * counts.max()))
    if is_odd.any():
        odd, rest = (np.array(columns)[chosen].tolist() for chosen in (is_odd, ~is_odd))
        raise RoadcastError(
            f"{rows.table.name} has fractions in {listing(odd)} beside whole numbers of another "
            f"size; give --layout wide if all are sensors, or else {option('--value', rest)}."
        )


def choose(
    table: Table,
    offered: Mapping[str, Measure],
    options: ReadOptions,
    usual: Quantity | None,
    is_long: bool,
) -> list[str]:
    """The column of the wanted quantity, or where columns may be sites, each site's."""
    quantities = {measure.quantity for measure in offered.values()}
    likeliest = sorted(offered, key=lambda c: (not is_only_a_quantity(c), not offered[c].quantity))
    names = [c if table.heading.is_named else str(offered[c].quantity) for c in likeliest]
    choices, example = listing(names, most=40), option("--value", names[:1])
    wanted = options.measure.quantity
    if options.value:  # no column has this name, so it can only be a quantity's
        wanted = measure_in(options.value).quantity
        if not is_only_a_quantity(options.value) or wanted not in quantities:
            raise NotInTableError(
                f"{table.name} has no column {options.value!r}; give --value one of {choices}."
            )
    if wanted and not {wanted, None} & quantities:
        raise NotInTableError(f"{table.name} has no {wanted}; give --value one of {choices}.")

    likely = wanted or usual
    matching = [c for c in offered if likely and offered[c].quantity == likely]
    columns = matching or list(offered)
    overall = [c for c in columns if is_only_a_quantity(c)]
    if len({offered[c] for c in columns}) == len(overall) == 1 and offered[overall[0]].quantity:
        return overall  # "Flow" beside "Lane 1 Flow" and "Lane 2 Flow"
    if len(columns) == 1 or (matching and not is_long and not overall):
        return columns
    raise RoadcastError(
        f"{table.name} has readings in {choices}; choose one with --value, as in {example}, "
        "or give --layout wide if each is a sensor."
    )
