"""Readings from cells, however their locale writes a number."""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from roadcast.errors import RoadcastError
from roadcast.network import Floats
from roadcast.network.choices import DecimalMark
from roadcast.sources.errors import BadRowsError

_NO_VALUE = r"na|n/a|n\.a\.|nan|nat|null|none|missing|undefined"
_BLANK = rf"(?i)^\s*(|-+|—|–|\.|\?|{_NO_VALUE}|\\N|#[a-z/0]+[!?]?)\s*$"  # noqa: RUF001
_GROUPING = "[ '\u00a0\u202f\u2019]"
_WITH_POINT = r"^[-+]?(([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$"
_WITH_COMMA = r"^[-+]?(([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d*)?|,\d+)([eE][-+]?\d+)?$"
_INFINITE = r"(?i)^[-+]?inf(inity)?$"

is_blank = re.compile(_BLANK).match
is_number = re.compile(rf"[-+]?[.,]?\d([\d.,]|{_GROUPING}\d{{3}})*([eE][-+]?\d+)?%?$").match


def numbers_in(
    cells: pa.Table,
    row: Callable[[int], str],
    stated: DecimalMark | None,
    usual: DecimalMark | None,
) -> Floats:
    """The cells as (row, column) floats, with NaN for every way of writing 'no value'.

    The decimal mark is settled once for the whole table: as `stated`, or by the mark that fits,
    or where both fit, as is `usual` for the source. `row` says where a row is.
    """
    numbers = np.empty((cells.num_columns, cells.num_rows), np.float32)
    written = []
    for position, column in enumerate(cells.columns):
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            numbers[position] = column.to_numpy()
        else:
            written.append(position)
    if written and cells.num_rows:
        chunks = [chunk for n in written for chunk in cells.column(n).cast(pa.string()).chunks]

        def cell(position: int) -> str:
            column, at = divmod(position, cells.num_rows)
            return f"{row(at)}, column {cells.column_names[written[column]]!r}"

        try:
            parsed = _parse(pa.chunked_array(chunks, pa.string()), cell, stated, stated or usual)
        except BadRowsError as error:
            rows = np.asarray(error.rows.reshape(len(written), -1).any(axis=0))
            raise BadRowsError(error.args[0], rows) from None
        blocks = [chunk.to_numpy(zero_copy_only=False) for chunk in parsed.chunks]
        if len(written) == len(numbers):  # as in all text, which is spared a copy
            np.concatenate(blocks, out=numbers.reshape(-1))
        else:
            numbers[written] = np.concatenate(blocks).reshape(len(written), -1)
    return numbers.T


def _parse(
    texts: pa.ChunkedArray, cell: Callable[[int], str], stated: str | None, likelier: str | None
) -> pa.ChunkedArray:
    if likelier == "point" or not pc.any(pc.match_substring(texts, ".")).as_py():
        with suppress(pa.ArrowInvalid):
            return texts.cast(pa.float32())  # plain numbers, as most are

    written = pc.unique(texts).drop_null()
    bare = pc.replace_substring_regex(
        pc.utf8_trim(pc.utf8_normalize(written, "NFKC"), " \t\u00a0%"),
        rf"{_GROUPING}(\d{{3}})",
        r"\1",
    )
    absent = pc.or_(
        pc.match_substring_regex(bare, _BLANK), pc.match_substring_regex(bare, _INFINITE)
    )
    bare = pc.if_else(absent, None, bare)
    fits = {
        mark: pc.match_substring_regex(bare, pattern).fill_null(True).to_numpy(False)
        for mark, pattern in (("point", _WITH_POINT), ("comma", _WITH_COMMA))
    }

    def describe(position: int) -> str:
        text = written[position]
        return f"{cell(pc.index(texts, text).as_py())} holds {text.as_py()!r}"

    mark = stated or max(fits, key=lambda mark: (fits[mark].sum(), mark == likelier))
    if not fits[mark].all():
        raise BadRowsError(
            f"{describe(fits[mark].argmin())}, which is not a number like the others; "
            "correct it or leave the cell empty.",
            pc.is_in(texts, written.filter(~fits[mark])).to_numpy(),
        )
    if likelier is None and fits["point"].all() and fits["comma"].all():
        marked = pc.index(pc.match_substring_regex(bare, "[.,]"), True).as_py()
        if marked >= 0:
            raise RoadcastError(
                f"{describe(marked)}, whose mark may set off decimals or thousands; "
                "give --decimal point or --decimal comma."
            )
    bare = pc.replace_substring(bare, "," if mark == "point" else ".", "")
    numbers = pc.replace_substring(bare, ",", ".").cast(pa.float32())
    return numbers.take(pc.index_in(texts, written))
