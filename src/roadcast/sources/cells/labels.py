"""Columns whose few texts repeat over many rows, such as ids and times."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Codes = NDArray[np.int32]

_INVISIBLE = str.maketrans("\u00a0\u202f", "  ", "\0\u200b\ufeff")


@dataclass(frozen=True)
class Labels:
    """Each row's text as a position in `texts`, so that work is done once for each text."""

    codes: Codes
    texts: list[str]  # distinct and trimmed; "" is an empty cell

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> Self:
        if pa.types.is_nested(column.type) or pa.types.is_null(column.type):
            column = pa.chunked_array([as_text(column.combine_chunks())], pa.string())
        if not pa.types.is_dictionary(column.type):
            column = column.dictionary_encode()
        encoded = column.combine_chunks()
        texts = as_text(encoded.dictionary)
        indices = encoded.indices.cast(pa.int32())
        codes = (indices.fill_null(len(texts)) if indices.null_count else indices).to_numpy()
        return cls(codes, [*texts, ""]).map(str.strip).take(slice(None))

    def __len__(self) -> int:
        return len(self.codes)

    def map(self, change: Callable[[str], str]) -> Self:
        """Change each text, merging those that become equal."""
        merged, texts = pd.factorize(np.array([change(text) for text in self.texts], object))
        codes = self.codes if len(texts) == len(self.texts) else merged.astype(np.int32)[self.codes]
        return type(self)(codes, texts.tolist())

    def take(self, rows: NDArray[np.bool_] | slice) -> Self:
        """Only these rows, and only the texts that they use."""
        codes = self.codes[rows]
        used = np.zeros(len(self.texts), bool)
        used[codes] = True
        if not used[: used.sum()].all():
            codes = (used.cumsum(dtype=np.int32) - 1)[codes]
        return type(self)(codes, [self.texts[code] for code in np.flatnonzero(used)])

    def where(self, holds: Callable[[str], object]) -> NDArray[np.bool_]:
        """Which rows have a text for which `holds` is true."""
        by_text = np.array([bool(holds(text)) for text in self.texts], bool)
        return by_text[self.codes] if by_text.any() else np.zeros(len(self), bool)

    def per_row(self) -> list[str]:
        return [self.texts[code] for code in self.codes]


def joined(columns: Sequence[Labels], separator: str) -> Labels:
    """One text for each row, made of its texts in several columns."""

    def join(left: Labels, right: Labels) -> Labels:
        size = len(right.texts)
        codes, pairs = pd.factorize(left.codes.astype(np.int64) * size + right.codes)
        texts = [left.texts[pair // size] + separator + right.texts[pair % size] for pair in pairs]
        return Labels(codes.astype(np.int32), texts).map(lambda text: text.strip(separator))

    return reduce(join, columns)


def as_text(cells: pa.Array) -> list[str]:
    """Cells of any type as text, with whole numbers written without an exponent or a '.0'."""
    if pa.types.is_dictionary(cells.type):
        return Labels.of(pa.chunked_array([cells])).per_row()
    if pa.types.is_floating(cells.type):
        numbers = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        return [_positional(number) for number in numbers.tolist()]
    if pa.types.is_nested(cells.type) or pa.types.is_duration(cells.type):
        return ["" if cell is None else str(cell) for cell in cells.to_pylist()]
    if pa.types.is_binary(cells.type) or pa.types.is_large_binary(cells.type):
        return [(cell or b"").decode(errors="replace") for cell in cells.to_pylist()]
    texts: list[str] = pc.fill_null(cells.cast(pa.string()), "").to_pylist()
    return texts


def _positional(number: float) -> str:
    text = repr(number)  # several times as quick as NumPy's own
    if "e" in text:
        return np.format_float_positional(number, trim="-")
    return "" if text == "nan" else text.removesuffix(".0")


def tidy_id(text: str) -> str:
    """An id without the invisible differences that would split a sensor in two."""
    return unicodedata.normalize("NFC", text).translate(_INVISIBLE).strip()
