"""CSV and its relatives."""

import codecs
import csv
import io
import math
import re
from collections.abc import Callable, Sequence
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from roadcast.errors import RoadcastError
from roadcast.sources.cells.stamps import is_stamp
from roadcast.sources.cells.table import HEAD_ROWS, Heading, Row, Table

HEAD_BYTES = 1 << 21
BLOCK_BYTES = 1 << 24
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SEPARATORS = ["\t", ";", "|", ","]  # a comma comes last, since it may also be a decimal mark


def delimited_table(name: str, stream: Callable[[], pa.NativeFile], encoding: str | None) -> Table:
    """Read the first rows now, and the chosen columns when the layout is known."""
    with stream() as opened:
        head = opened.read(HEAD_BYTES)
    if len(head) == HEAD_BYTES:
        head = head[: max(head.rfind(b"\n"), head.rfind(b"\r"))]
    if not head.strip():
        raise RoadcastError(f"{name} is empty; export it again.")
    text, encoding = _decode(name, head, encoding)
    lines = list(islice(io.StringIO(text, newline=None), HEAD_ROWS))
    separator = _separator(name, lines)
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    heading = Heading.find(rows, name)

    def load(labels: Sequence[str], numbers: Sequence[str]) -> pa.Table:
        ragged: list[pyarrow.csv.InvalidRow] = []

        def skip_unless_data(row: pyarrow.csv.InvalidRow) -> str:
            fields = row.text.replace('"', "").split(separator)
            is_numbered = len(fields) > 1 and fields[0].isdigit()
            if not (
                is_numbered or len(fields) > row.expected_columns or any(map(is_stamp, fields))
            ):
                return "skip"  # a footer, or a line of spaces
            ragged.append(row)
            return "error"

        types = dict.fromkeys(labels, pa.dictionary(pa.int32(), pa.string()))
        types |= dict.fromkeys(numbers, pa.string())
        try:
            with stream() as opened:
                return pyarrow.csv.read_csv(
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
            if ragged:
                raise RoadcastError(
                    f"{name}, row {ragged[0].number} has {ragged[0].actual_columns} fields where "
                    f"the others have {len(heading.names)}; correct or remove it."
                ) from None
            raise RoadcastError(
                f"{name} is damaged, or is not {encoding} throughout ({str(error)[:80]!r}); "
                "export it again or give --encoding."
            ) from None

    return Table(
        name,
        columns_of(rows[heading.rows :], heading.names),
        load,
        first_row=heading.rows + 1,
        has_header=heading.is_named,
        separator=separator,
        remarks=heading.title,
    )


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
        raise RoadcastError(
            f"{name} is not a table; separate its columns with commas, semicolons or tabs."
        ) from None
