"""Finding where a table starts in rows of text, and what its columns are called."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from roadcast.errors import RoadcastError
from roadcast.sources.cells.headers import is_row_of_units, words
from roadcast.sources.cells.labels import tidy_id
from roadcast.sources.cells.numerals import is_blank, is_number
from roadcast.sources.cells.stamps import has_date, is_clock
from roadcast.sources.errors import NoRowsError
from roadcast.writing import unguard_formula

MOST_TITLE_ROWS = 60

Row = Sequence[str]


@dataclass(frozen=True)
class Heading:
    """Everything above the first row of data."""

    names: list[str]
    rows: int
    remarks: str = ""  # the text around the table, which may name its sensor or its day
    is_named: bool = True

    @classmethod
    def find(cls, rows: Sequence[Row], source: str) -> Self:
        """Find the header under any title rows, and join its other rows and its units to it."""
        rows = [[cell.strip() for cell in row] for row in rows]
        at = _header_position(rows)
        body = [row for row in rows[0 if at is None else at + 1 :] if any(row)]
        if not body:
            raise NoRowsError(f"{source} has no rows of data; export it again.")
        widths = Counter(len(row) for row in body if any(map(has_date, row)))
        width = (widths or Counter(map(len, body))).most_common(1)[0][0]
        if at is None and 2 * sum(map(has_date, body[0])) > max(width, 4):
            raise RoadcastError(f"{source} has its times across the top; transpose it.")
        if at is None:
            return cls([f"column {n + 1}" for n in range(width)], 0, is_named=False)

        header, top, bottom = list(rows[at]), at, at + 1
        while top and _belong_together(rows[top - 1], rows[top]):
            header, top = _stacked(rows[top - 1], header), top - 1
        while widths and bottom + 1 < len(rows) and _belong_together(header, rows[bottom]):
            header, bottom = _stacked(header, rows[bottom]), bottom + 1
        if is_row_of_units(units := rows[bottom]):
            for position, unit in enumerate(units[: len(header)]):
                header[position] += f" ({unit})" if unit and not is_blank(unit) else ""
            bottom += 1
        if any(header[width:]) and len(header) in map(len, body):
            width = len(header)  # a spreadsheet ends some rows at their last value
        if any(header[width:]) or any(any(row[len(header) : width]) for row in body):
            raise RoadcastError(
                f"{source} has {len(header)} names in its header but {width} fields in its rows; "
                "name every column, and put numbers with commas in quotes."
            )
        names = column_names([*map(unguard_formula, header), *[""] * width][:width], source)
        return cls(names, bottom, "".join(",".join(row) + "\n" for row in rows[:top]))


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

    dated = [n for n in filled if any(map(has_date, rows[n]))]
    if dated and (top := dated[0] - 1) > 2 and top - 1 not in filled and top - 2 in filled:
        # A wider table about the place may come first, as in Open-Meteo's files.
        is_header = is_wordy(top) and breadth(top) >= breadth(dated[0]) and not is_wordy(top - 2)
        filled = filled[filled.index(top) :] if is_header and top in filled else filled
    widest = max(map(breadth, filled))
    broad = [n for n in filled if 2 * breadth(n) > widest]
    if dated and (dated[-1] in broad or dated[-1] >= filled[-1] - 1):
        above = [n for n in broad if n < dated[-1] and n not in dated]
        if not (above := [n for n in above if not is_row_of_units(rows[n])]):
            return None
        # Of two rows of names the lower is the header, unless it repeats the upper.
        best = max(above, key=lambda n: (breadth(n), is_wordy(n), n if is_wordy(n) else -n))
        best = rows.index(rows[best])
        data_above = [n for n in dated if n < best and breadth(n) >= max(breadth(best), 3)]
        return None if data_above and data_above[0] == filled[0] else best
    if wordy := [n for n in broad if is_wordy(n)]:
        return max(wordy, key=breadth)
    is_data = all(is_number(cell) or is_blank(cell) for cell in rows[broad[0]])
    return None if is_data and not _are_ids([rows[n] for n in filled]) else broad[0]


def _are_ids(matrix: Sequence[Row]) -> bool:
    """Whether the first row of a matrix is distinct whole numbers, unlike the readings below."""
    first, *body = matrix
    first = [cell for cell in first if cell]
    if not all(map(str.isdecimal, first)) or len(set(first)) < len(first):
        return False
    ids = [int(cell) for cell in first]
    readings = [cell for row in body for cell in row if is_number(cell)]
    whole = [int(cell) for cell in readings if cell.isdecimal()]
    is_numbering = len(ids) > 2 and ids == list(range(ids[0], ids[0] + len(ids)))
    is_apart = 10 * len(whole) < len(readings) or sorted(ids)[len(ids) // 2] > 2 * max(whole or ids)
    return is_numbering or is_apart


def _belong_together(upper: Row, lower: Row) -> bool:
    """Whether two rows are one header, such as sites above their directions."""
    if len(upper) != len(lower) or upper == lower or is_row_of_units(lower):
        return False
    has_times = any(has_date(cell) or is_clock(cell) for cell in [*upper, *lower])
    if has_times or not any(map(words, lower)):
        return False
    names = [cell for cell in lower[1:] if words(cell)]
    if any(map(is_number, names)):  # data, unless they are lanes under names that span them
        above = [cell for cell, name in zip(upper[1:], lower[1:], strict=True) if name]
        return any(above) and len(set(above)) < len(above) and all(len(n) == 1 for n in names)
    if len(set(names)) < len(names):
        return any(upper[1:])
    shares_a_corner = "" in (upper[0], lower[0]) or upper[0] == lower[0]
    spans = sum(map(bool, upper[1:]))
    return shares_a_corner and spans >= min(2, len(upper) - 1) > 0 and bool(lower[0] or names)


def _stacked(upper: Row, lower: Row) -> list[str]:
    """Each name under the one above it. A merged cell spans the empty ones to its right."""
    spanning = [next(filter(None, upper[n:0:-1]), "") for n in range(1, len(upper))]
    pairs = zip(upper[1:], spanning, lower[1:], strict=True)
    names = [
        " ".join(dict.fromkeys([span, name])).strip() if words(name) else own
        for own, span, name in pairs
    ]
    return [lower[0] or upper[0], *names]
