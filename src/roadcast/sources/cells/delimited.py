"""CSV and its relatives."""

import codecs
import csv
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from roadcast.errors import RoadcastError
from roadcast.network.choices import DecimalMark
from roadcast.sources.cells.heading import Heading, Row
from roadcast.sources.cells.numerals import is_number
from roadcast.sources.cells.stamps import is_stamp
from roadcast.sources.cells.table import HALF_WRITTEN, HEAD_ROWS, Table
from roadcast.sources.options import ReadOptions
from roadcast.sources.wording import offering_to_skip

HEAD_BYTES = 1 << 21
BLOCK_BYTES = 1 << 24
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SEPARATORS = ["\t", ";", "|", ","]  # a comma comes last, since it may also be a decimal mark


def delimited_table(name: str, stream: Callable[[], pa.NativeFile], options: ReadOptions) -> Table:
    """Read the first rows now, and the chosen columns when the layout is known."""
    with stream() as opened:
        head = opened.read(HEAD_BYTES)
        tail = opened.read_at(4, max(opened.size() - 4, 0)) if opened.seekable() else b"\n"
    if len(head) == HEAD_BYTES:
        head = head[: max(head.rfind(b"\n"), head.rfind(b"\r"))]
    if not head.strip():
        raise RoadcastError(f"{name} is empty; export it again.")
    text, encoding = _decode(name, head, options.encoding)
    is_unfinished = not tail.rstrip(b"\0").endswith((b"\n", b"\r"))
    lines = list(islice(io.StringIO(text, newline=None), HEAD_ROWS))
    separator = _separator(name, lines)
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    heading = Heading.find(rows, name)
    first_rows = columns_of(rows[heading.rows :], heading.names)
    used = max(
        (n + 1 for n, c in enumerate(first_rows.columns) if c.null_count < len(c)), default=0
    )
    left_out: Counter[tuple[str, str]] = Counter()

    def load(labels: Sequence[str], numbers: Sequence[str]) -> pa.Table:
        skipped: list[int] = []
        trimmed: dict[int, str] = {}  # by position, the rows that only lack empty cells at the end
        ragged: list[pyarrow.csv.InvalidRow] = []

        def skip_unless_data(row: pyarrow.csv.InvalidRow) -> str:
            if max(used, 2) <= row.actual_columns < row.expected_columns:
                trimmed[row.number - heading.rows - len(skipped) - 1] = row.text
                return "skip"
            skipped.append(row.number)
            fields = row.text.replace('"', "").split(separator)
            is_numbered = len(fields) > 1 and fields[0].isdigit()
            if is_numbered or len(fields) > row.expected_columns or any(map(is_stamp, fields)):
                ragged.append(row)  # and not a footer, or a line of spaces
            # One such row is let through for now, as it may be a last line that is cut short.
            return "skip" if len(ragged) < 2 or options.skip_bad_rows else "error"

        types = dict.fromkeys(labels, pa.dictionary(pa.int32(), pa.string()))
        types |= dict.fromkeys(numbers, pa.string())
        try:
            with stream() as opened:
                cells = pyarrow.csv.read_csv(
                    opened,
                    pyarrow.csv.ReadOptions(
                        column_names=heading.names,
                        skip_rows=heading.rows,
                        encoding=encoding,
                        block_size=BLOCK_BYTES,
                        # A worker that still holds the handler when Python exits aborts it.
                        use_threads=False,
                    ),
                    pyarrow.csv.ParseOptions(
                        delimiter=separator,
                        newlines_in_values=len(rows) < len(lines),
                        ignore_empty_lines=False,
                        invalid_row_handler=skip_unless_data,
                    ),
                    pyarrow.csv.ConvertOptions(
                        column_types=types,
                        include_columns=list(types),
                        null_values=[""],
                        strings_can_be_null=True,
                    ),
                )
        except (pa.ArrowInvalid, UnicodeError, OSError) as error:
            if len(ragged) > 1 and not options.skip_bad_rows:
                raise _ragged(name, ragged[0]) from None
            raise RoadcastError(
                f"{name} is damaged, or is not {encoding} throughout ({str(error)[:80]!r}); "
                "export it again or give --encoding."
            ) from None
        if trimmed:
            padded = columns_of(
                list(csv.reader(trimmed.values(), delimiter=separator)), heading.names
            )
            cells = _inserted(padded.select(list(types)).cast(cells.schema), list(trimmed), cells)
        is_short = is_unfinished and ragged and ragged[-1].actual_columns < len(heading.names)
        if is_short and ragged[-1].number == heading.rows + len(cells) + len(skipped):
            left_out[HALF_WRITTEN] = 1
            ragged.pop()
        if ragged and not options.skip_bad_rows:
            raise _ragged(name, ragged[0])
        left_out["row", "with too many or too few fields"] = len(ragged)
        return cells

    decimal: DecimalMark | None = "point" if separator == "," else None
    return Table(name, heading, first_rows, load, decimal, True, is_unfinished, left_out)


def _inserted(rows: pa.Table, positions: list[int], among: pa.Table) -> pa.Table:
    others = np.delete(np.arange(len(among) + len(rows)), positions)
    return pa.concat_tables([among, rows]).take(np.append(others, positions).argsort())


def _ragged(name: str, row: pyarrow.csv.InvalidRow) -> RoadcastError:
    fields = f"{row.actual_columns} fields where the others have {row.expected_columns}"
    return RoadcastError(offering_to_skip(f"{name}, row {row.number} has {fields}; correct it."))


def columns_of(rows: Sequence[Row], names: Sequence[str]) -> pa.Table:
    """Rows of text as a table, with short rows padded."""
    cells = [[row[n] or None if n < len(row) else None for row in rows] for n in range(len(names))]
    return pa.table([pa.array(column, pa.string()) for column in cells], names)


def _decode(name: str, head: bytes, encoding: str | None) -> tuple[str, str]:
    from charset_normalizer import from_bytes  # slow to import

    try:
        candidates = [codecs.lookup(x).name for x in encoding.split(",")] if encoding else ENCODINGS
    except LookupError:
        raise RoadcastError(f"Unknown --encoding {encoding!r}; use one such as cp1250.") from None
    readable = from_bytes(head, cp_isolation=candidates, threshold=math.inf)
    # Any bytes at all are cp1252, so valid UTF-8 goes first however odd its letters look.
    decoded = max(readable, key=lambda match: match.encoding.startswith("utf"), default=None)
    if decoded is None:
        raise RoadcastError(f"{name} is not readable text; save it as CSV or give --encoding.")
    return str(decoded), decoded.encoding


def _separator(name: str, lines: Sequence[str]) -> str:
    # Lines rich in numbers are data, whatever titles and totals surround them.
    unquoted = [re.sub(r'"[^"]*"', "0", line).rstrip("\n") for line in lines if line.strip()]
    unquoted.sort(key=lambda line: -len(re.findall(r"\d+", line[:2000])))
    data = unquoted[len(unquoted) // 5 :][: len(unquoted) // 20 + 1]
    sniffer = csv.Sniffer()
    sniffer.preferred = SEPARATORS
    try:
        return sniffer.sniff("\n".join(data).replace("'", ""), "".join(SEPARATORS)).delimiter
    except csv.Error:
        if data and all(is_number(line) or is_stamp(line) for line in data):
            return ";"  # one column, whose commas can only be within its numbers
        raise RoadcastError(
            f"{name} is not a table; separate its columns with commas, semicolons or tabs."
        ) from None
