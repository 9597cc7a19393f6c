"""A table before anything is known of its meaning."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import pyarrow as pa

from roadcast.errors import RoadcastError
from roadcast.network.choices import DecimalMark
from roadcast.sources.cells.headers import plain
from roadcast.sources.cells.heading import Heading, column_names
from roadcast.sources.cells.labels import Labels, as_text, tidy_id
from roadcast.sources.cells.numerals import is_blank, is_number
from roadcast.sources.wording import listing
from roadcast.writing import unguard_formula

HEAD_ROWS = 200
HALF_WRITTEN = ("line", "at the end, which is still being written")


@dataclass(frozen=True)
class Table:
    """The first rows, and a way to load just the columns that are needed."""

    name: str
    heading: Heading
    head: pa.Table
    loader: Callable[[Sequence[str], Sequence[str]], pa.Table]  # (label columns, number columns)
    decimal: DecimalMark | None = "point"  # what to make of 1.234, if the format tells
    is_delimited: bool = False
    is_unfinished: bool = False  # whether the last line lacks its line end
    left_out: Counter[tuple[str, str]] = field(default_factory=Counter)  # by what, and why
    loaded: dict[str, pa.ChunkedArray] = field(default_factory=dict, init=False, repr=False)
    _samples: dict[str, list[str]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def holding(cls, name: str, cells: pa.Table, heading: Heading | None = None) -> Self:
        """A table that is already in memory."""
        heading = heading or Heading(column_names(cells.column_names, name), 0)
        cells = cells.rename_columns(heading.names)
        return cls(
            name, heading, cells[:HEAD_ROWS], lambda some, more: cells.select([*some, *more])
        )

    def load(self, labels: Sequence[str], numbers: Sequence[str] = ()) -> pa.Table:
        """These columns, each read from the file once. Labels repeat, so are held compactly."""
        wanted = list(dict.fromkeys([*labels, *numbers]))
        if new := [column for column in wanted if column not in self.loaded]:
            repeating = set(labels)
            cells = self.loader(
                [c for c in new if c in repeating], [c for c in new if c not in repeating]
            )
            self.loaded.update(zip(cells.column_names, cells.columns, strict=True))
        return pa.table([self.loaded[column] for column in wanted], wanted)

    def with_column(self, name: str, cells: Callable[[int], pa.Array]) -> Self:
        """With one more column, which `cells` makes for a given number of rows."""
        whole = self.load([], self.columns)
        whole = whole.append_column(name, cells(len(whole)))
        longer = self.holding(self.name, whole, replace(self.heading, names=whole.column_names))
        return replace(self, heading=longer.heading, head=longer.head, loader=longer.loader)

    @property
    def columns(self) -> list[str]:
        return self.heading.names

    @property
    def is_sheet(self) -> bool:
        return self.heading.rows > 0 and not self.is_delimited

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
        return (
            self.is_typed_number(column)
            or self.mostly(column, is_number)
            or not self.sample(column)
        )

    def is_typed_number(self, column: str) -> bool:
        """Whether the column's own type, not its text, says that it holds numbers."""
        kind = self.head[column].type
        return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))

    def find(self, *names: str) -> str | None:
        """The column with the first of these names, whatever its case and punctuation."""
        columns = self.columns
        for name in names:
            name = f"column {name}" if name.isdigit() and not self.heading.is_named else name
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
            ids = ids.map(lambda text: text.removesuffix(".0"))  # integers saved as floats
        return ids.map(unguard_formula) if self.is_delimited else ids

    def row(self, position: int) -> str:
        """Where a row is, for a message."""
        return f"{self.name}, row {self.heading.rows + 1 + position}"
