"""What the other columns of a known table say: numbers, labels, and how open a road is."""

import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa

from roadcast.errors import RoadcastError
from roadcast.network import Floats
from roadcast.network.choices import DecimalMark
from roadcast.network.known import OPEN
from roadcast.sources.cells.headers import COORDINATES, plain, sensor_rank, vocabulary, words
from roadcast.sources.cells.labels import Labels, tidy_id
from roadcast.sources.cells.numerals import is_number, numbers_in
from roadcast.sources.cells.stamps import has_date, is_clock
from roadcast.sources.known.columns import Columns
from roadcast.sources.known.places import names_a_place
from roadcast.sources.known.schedule import is_only_a_time

MOST_LABELS = 100
FEW_LABELS = 20  # beyond so many, labels that seldom recur are free text
NO_VALUE = (-9999, -999, -99.9, 999.9, 9999.9)  # as weather services write it

_AS_NUMBERS = {
    **dict.fromkeys(vocabulary("true yes ja oui"), "1"),
    **dict.fromkeys(vocabulary("false no nein non trace"), "0"),
}
_AMONG_NUMBERS = {"t": "0", "m": ""}  # a trace, and missing
_OF_A_ROAD = vocabulary("is road share fraction pct percent full fully")
_CLOSED = vocabulary("closed closure closures blocked gesperrt sperrung vollsperrung")
_NO_INPUT = vocabulary(
    "description desc details comment comments note notes remark remarks url link contact "
    "reference ref permit unnamed attributes qn eor geometry elevation beschreibung bemerkung"
)


def tidy_name(text: str) -> str:
    """An input's name or a label, without the differences of case and spacing between files."""
    text = unicodedata.normalize("NFKC", tidy_id(text)).replace("\N{MINUS SIGN}", "-")
    return " ".join(text.split()).casefold().removesuffix(".")


def input_name(header: str) -> str:
    return OPEN if set(words(header)) - _OF_A_ROAD == {OPEN} else tidy_name(header)


def says_closed(text: str) -> bool:
    """Whether a header or a label says that a road is closed, and not that a school is."""
    said = set(words(text))
    return bool(said & _CLOSED) and said <= _CLOSED | _OF_A_ROAD | {"lane", "lanes"}


def is_input(columns: Columns, header: str) -> bool:
    """Whether a column could bear on traffic, and does not just identify or describe its row."""
    if input_name(header) == OPEN:
        return True
    if _NO_INPUT.intersection(words(header)) or plain(header) in COORDINATES:
        return False
    if plain(header) in ("no", "nr", "number", "index") or sensor_rank(header) is not None:
        return False
    is_time = columns.table.mostly(header, lambda text: has_date(text) or is_clock(text))
    return not (is_time or is_only_a_time(header) or names_a_place(header))


def input_in(columns: Columns, header: str, decimal: DecimalMark | None) -> pd.DataFrame | None:
    """The label and value of each row that has one; None for a column of free text, or empty."""
    texts = columns.labels(header).map(tidy_name).map(lambda text: _AS_NUMBERS.get(text, text))
    filled = texts.where(bool).sum()
    if input_name(header) == OPEN:
        values = _open_shares(columns, header, texts, decimal)
    elif not filled:
        return None
    elif _are_numbers(texts):
        values = _numbers(columns, header, texts.map(lambda t: _AMONG_NUMBERS.get(t, t)), decimal)
        values[np.isin(values, np.array(NO_VALUE, np.float32))] = np.nan
    else:
        distinct = len(set(texts.texts) - {""})
        if distinct > MOST_LABELS or distinct > max(FEW_LABELS, filled / 2):
            return None
        texts = texts.map(lambda text: "" if text == "0" else text)  # "no" among labels
        labels = pd.Series(texts.texts, dtype="str").array.take(texts.codes)
        return pd.DataFrame({"label": labels, "value": texts.where(bool).astype(np.float32)})
    return pd.DataFrame({"label": "", "value": values}).dropna()


def one_label(columns: Columns, label: str, texts: list[str]) -> pd.DataFrame:
    """A label for each row that has something in a column of `texts`, or without any, for all."""
    is_filled = [columns.labels(column).where(bool) for column in texts]
    rows = np.flatnonzero(np.any(is_filled, axis=0)) if texts else range(len(columns.rows))
    return pd.DataFrame({"label": label, "value": 1.0}, pd.Index(rows))


def has_words(columns: Columns, header: str) -> bool:
    """Whether a column other than `open` holds text that is no number, time, yes or no."""

    def is_word(text: str) -> bool:
        is_value = is_number(text) or has_date(text) or is_clock(text)
        return bool(text) and not is_value and tidy_name(text) not in _AS_NUMBERS

    return input_name(header) != OPEN and columns.table.mostly(header, is_word)


def _are_numbers(texts: Labels) -> bool:
    """Whether numbers outweigh words. Where they are all 0 or "no", they only say "no label"."""
    numbers = texts.where(is_number).sum()
    worded = texts.where(lambda t: t and not is_number(t) and t not in _AMONG_NUMBERS).sum()
    says_none = all(text == "0" for text in texts.texts if is_number(text))
    return bool(numbers >= max(worded, 1) and not (worded and says_none))


def _numbers(columns: Columns, header: str, texts: Labels, decimal: DecimalMark | None) -> Floats:
    cells = pa.table({header: pa.array([t or None for t in texts.texts], pa.string())})
    usual = columns.table.decimal or decimal
    values = numbers_in(cells.take(texts.codes), columns.where, None, usual)[:, 0]
    return np.where(np.isfinite(values), values, np.nan)


def _open_shares(
    columns: Columns, header: str, texts: Labels, decimal: DecimalMark | None
) -> Floats:
    texts = texts.map(lambda text: {OPEN: "1", "closed": "0"}.get(text, text.replace(" %", "%")))
    remedy = "write the share that is open from 0 to 1, or as 50%, yes or no."
    columns.refuse(texts.where(lambda t: t and not is_number(t)), f"has no share open; {remedy}")
    shares = _numbers(columns, header, texts, decimal)
    is_percent = texts.where(lambda text: "%" in text or re.search("pct|percent", plain(header)))
    shares[is_percent] /= 100
    if (is_beyond := (shares < 0) | (shares > 1)).any():
        columns.refuse(is_beyond, f"is {shares[is_beyond][0]:g} open; {remedy}")
    return shares


def refuse_closed_column(name: str, headers: list[str]) -> None:
    """`closed` could count lanes or be a share, and would only be learned from past closures."""
    if OPEN not in map(input_name, headers) and (closed := next(filter(says_closed, headers), "")):
        raise RoadcastError(
            f"{name} has the column {closed!r}; give closures in a column 'open', as the share of "
            "the road that stays open, from 0 to 1."
        )
