"""The rows of a known table that say something, and where each came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from roadcast.errors import RoadcastError
from roadcast.network.clock import Integers
from roadcast.sources.cells.labels import Labels
from roadcast.sources.cells.numerals import is_blank
from roadcast.sources.cells.table import Table
from roadcast.sources.errors import NoRowsError
from roadcast.sources.layout.rows import Mask, rows_without_readings


@dataclass(frozen=True)
class Columns:
    table: Table
    cells: pa.Table
    rows: Integers  # each one's position in the table

    @classmethod
    def of(cls, table: Table) -> Self:
        cells = table.load([], table.columns)
        if not len(cells):
            raise NoRowsError(f"{table.name} has no rows of data; export it again.")
        return cls(table, cells, np.arange(len(cells)))

    def without_footers(self, times: Labels, header: str) -> Self:
        """Without blank rows, footnotes, totals and repeats of the header."""
        others = self.cells.drop_columns(self.table.columns[0])
        is_empty, is_summary = rows_without_readings(times, others, header)
        # Among readings a last row with no time is a total. Here it may be a closure.
        kept = ~(is_empty | (is_summary & times.where(bool)))
        return replace(self, cells=self.cells.filter(kept), rows=self.rows[kept])

    def labels(self, column: str) -> Labels:
        """A column as text, with every way of writing 'no value' made blank."""
        return self.table.ids_in(self.cells[column]).map(
            lambda text: "" if is_blank(text) else text
        )

    def only(self, columns: Sequence[str]) -> Table:
        heading = replace(self.table.heading, names=list(columns))
        return Table.holding(self.table.name, self.cells.select(columns), heading)

    def where(self, position: int) -> str:
        """Where a row is, for a message."""
        return self.table.row(int(self.rows[position]))

    def refuse(self, faulty: Mask, fault: str) -> None:
        """Name the first of the `faulty` rows, if there are any."""
        if faulty.any():
            raise RoadcastError(f"{self.where(int(faulty.argmax()))} {fault}")
