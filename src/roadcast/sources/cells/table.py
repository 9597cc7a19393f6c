"""A table before anything is known of its meaning, and how to find one in rows of text."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self

import pyarrow as pa

from roadcast.errors import RoadcastError
from roadcast.sources.cells.headers import is_row_of_units, plain
from roadcast.sources.cells.labels import Labels, as_text, tidy_id
from roadcast.sources.cells.numerals import is_blank, is_number
from roadcast.sources.cells.stamps import has_date
from roadcast.sources.wording import listing
from roadcast.writing import unguard_formula

HEAD_ROWS = 200
MOST_TITLE_ROWS = 60

Row = Sequence[str]


@dataclass(frozen=True)
class Table:
    """The first rows, which settle the layout, and a way to load just the columns it needs."""

    name: str
    head: pa.Table
    load: Callable[[Sequence[str], Sequence[str]], pa.Table]  # (label columns, number columns)
    first_row: int = 1  # the number that a user's editor shows beside the first row of data
    has_header: bool = True
    separator: str | None = None  # None where numbers are not text of some locale
    remarks: str = ""  # the text around the table, which may name its sensor
    _samples: dict[str, list[str]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def holding(
        cls, name: str, cells: pa.Table, heading: "Heading | None" = None, remarks: str = ""
    ) -> Self:
        """A table that is already in memory."""
        heading = heading or Heading(column_names(cells.column_names, name), 0)
        cells = cells.rename_columns(heading.names)
        return cls(
            name,
            cells.slice(0, HEAD_ROWS),
            lambda labels, numbers: cells.select([*labels, *numbers]),
            first_row=heading.rows + 1,
            has_header=heading.is_named,
            remarks=heading.title + remarks,
        )

    @property
    def columns(self) -> list[str]:
        names: list[str] = self.head.column_names
        return names

    def sample(self, column: str) -> list[str]:
        """The first cells of a column that hold anything, as text."""
        if column not in self._samples:
            texts = as_text(self.head[column].combine_chunks())
            self._samples[column] = [text.strip() for text in texts if not is_blank(text)]
        return self._samples[column]

    def mostly(self, column: str, holds: Callable[[str], object]) -> bool:
        """Whether most of a column's first cells pass a test. A stray cell is named later."""
        sample = self.sample(column)[:25]
        return 2 * sum(bool(holds(text)) for text in sample) >= len(sample) > 0

    def is_numeric(self, column: str) -> bool:
        """Whether a column could hold readings, as one that starts empty could."""
        kind = self.head[column].type
        if pa.types.is_floating(kind) or pa.types.is_integer(kind):
            return True
        return self.mostly(column, is_number) or not self.sample(column)

    def is_typed_number(self, column: str) -> bool:
        """Whether the column's own type, not its text, says that it holds numbers."""
        kind = self.head[column].type
        return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))

    def find(self, *names: str) -> str | None:
        """The column with the first of these names, whatever its case and punctuation."""
        columns = self.columns
        for name in names:
            alike = [name] if name in columns else [c for c in columns if plain(c) == plain(name)]
            if len(alike) == 1:
                return alike[0]
        return None

    def find_all(self, names: str) -> list[str] | None:
        """The columns of an option such as 'date,hour', if the table has them all."""
        if whole := self.find(names):
            return [whole]
        found = [self.find(name) for name in names.split(",")]
        return None if None in found else [column for column in found if column]

    def require(self, names: str, option: str) -> list[str]:
        if found := self.find_all(names):
            return found
        raise RoadcastError(
            f"{self.name} has no column {names!r}; give {option} one of {listing(self.columns)}."
        )

    def ids_in(self, column: pa.ChunkedArray) -> Labels:
        """A column of sensor ids. Delimited text may have guarded them against spreadsheets."""
        ids = Labels.of(column).map(tidy_id)
        if all(re.fullmatch(r"\d+\.0|", text) for text in ids.texts):
            ids = ids.map(
                lambda text: text.removesuffix(".0")
            )  # integers that were saved as floats
        return ids.map(unguard_formula) if self.separator else ids

    def row(self, position: int) -> str:
        """Where a row is, for a message."""
        return f"{self.name}, row {self.first_row + position}"


@dataclass(frozen=True)
class Heading:
    """Everything above the first row of data."""

    names: list[str]
    rows: int
    title: str = ""
    is_named: bool = True

    @classmethod
    def find(cls, rows: Sequence[Row], source: str) -> Self:
        """Find the header under any title rows, and join a row of units to it."""
        rows = [[cell.strip() for cell in row] for row in rows]
        at = _header_position(rows)
        body = [row for row in rows[0 if at is None else at + 1 :] if any(row)]
        if not body:
            raise RoadcastError(f"{source} has no rows of data; export it again.")
        widths = Counter(len(row) for row in body if any(map(has_date, row)))
        width = (widths or Counter(map(len, body))).most_common(1)[0][0]
        if at is None and 2 * sum(map(has_date, body[0])) > max(width, 4):
            raise RoadcastError(f"{source} has its times across the top; transpose it.")
        if at is None:
            return cls([f"column {n + 1}" for n in range(width)], 0, is_named=False)

        header, above = list(rows[at]), at + 1
        if is_row_of_units(units := rows[above]):
            for position, unit in enumerate(units[: len(header)]):
                header[position] += f" ({unit})" if unit and not is_blank(unit) else ""
            above += 1
        if any(header[width:]) or any(any(row[len(header) : width]) for row in body):
            raise RoadcastError(
                f"{source} has {len(header)} names in its header but {width} fields in its rows; "
                "name every column, and put numbers with commas in quotes."
            )
        names = column_names([*map(unguard_formula, header), *[""] * width][:width], source)
        return cls(names, above, "".join(",".join(row) + "\n" for row in rows[:at]))


def column_names(header: Row, source: str) -> list[str]:
    """Trimmed, distinct names."""
    names = [tidy_id(name) or f"Unnamed: {n}" for n, name in enumerate(header)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise RoadcastError(f"{source} has several columns named {twice[0]!r}; rename or drop one.")
    return names


def _header_position(rows: Sequence[Row]) -> int | None:
    """The header is the row above the data that names the most columns."""
    rows = rows[:MOST_TITLE_ROWS]
    filled = [n for n, row in enumerate(rows) if any(row)]
    if not filled:
        return None

    def breadth(n: int) -> int:
        return len(set(rows[n]) - {""}) + (rows[n][0] == "")  # an index column has no name

    def is_wordy(n: int) -> bool:
        return not any(map(is_number, rows[n]))

    widest = max(map(breadth, filled))
    dated = [n for n in filled if any(map(has_date, rows[n]))]
    if dated and 2 * breadth(dated[-1]) > widest:
        above = [n for n in filled if n < dated[-1] and n not in dated]
        above = [n for n in above if 2 * breadth(n) > widest and not is_row_of_units(rows[n])]
        if not above:
            return None
        # Of two rows of names the lower is the header, unless it repeats the upper.
        best = max(above, key=lambda n: (breadth(n), is_wordy(n), n if is_wordy(n) else -n))
        best = rows.index(rows[best])
        data_above = [n for n in dated if n < best and breadth(n) >= max(breadth(best), 3)]
        return None if data_above and data_above[0] == filled[0] else best
    broad = [n for n in filled if 2 * breadth(n) > widest]
    if wordy := [n for n in broad if is_wordy(n)]:
        return max(wordy, key=breadth)
    return None if all(is_number(cell) for cell in rows[broad[0]] if cell) else broad[0]
