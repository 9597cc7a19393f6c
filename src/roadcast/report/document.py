"""A page of text, tables and charts, as one HTML file that needs no network."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from roadcast.files import replacing
from roadcast.report.style import IN_THE_DARK, Figure, Trace, axis, figure, literal, plotted

ASSETS = Path(__file__).with_name("assets")
_WORDED = re.compile(r"^[^\W\d]|[^\W\d]{4}")  # it starts with a letter, or holds more than a unit


@dataclass(frozen=True)
class Text:
    """Plain text. A blank line starts a paragraph."""

    title: str
    body: str


@dataclass(frozen=True)
class Table:
    """A frame's columns, after its index if that has a name."""

    title: str
    frame: pd.DataFrame
    note: str = ""
    half: bool = False  # whether it may share a row with its neighbour
    opens_sensors: bool = False  # whether its first column holds ids that the picker can show
    times: Sequence[str] = ()  # at which each row's sensor opens, as `plotted` writes them
    is_prose: bool = False  # whether a phone should set each row's cells one under another

    @property
    def columns(self) -> pd.DataFrame:
        return self.frame.reset_index(drop=not any(self.frame.index.names))

    @property
    def rows(self) -> list[list[str]]:
        return [list(map(_cell, row)) for row in self.columns.itertuples(index=False)]

    @property
    def holds_words(self) -> list[bool]:
        """By column. Words are set to the left, and figures to the right."""
        is_worded = [[bool(_WORDED.search(cell)) for cell in row] for row in self.rows]
        first = [True] + [False] * (self.columns.shape[1] - 1)
        return [any(column) for column in zip(first, *is_worded, strict=True)]


@dataclass(frozen=True)
class Series:
    name: str
    x: Iterable[Any]  # numbers, texts or times
    y: Iterable[float]
    dashed: bool = False  # as bars, hatched
    colour: str | None = None

    def trace(self, kind: Literal["line", "bar"] = "line") -> Trace:
        trace: Trace = {"name": literal(self.name), "x": plotted(self.x), "y": plotted(self.y)}
        colour = {} if self.colour is None else {"color": self.colour}
        if kind == "bar":
            pattern = {"shape": "/" if self.dashed else ""}
            return trace | {"type": "bar", "marker": colour | {"pattern": pattern}}
        marked = len(trace["x"]) <= 24 and not self.dashed
        line = colour | {"width": 2, "dash": "dot" if self.dashed else "solid"}
        return trace | {"mode": "lines+markers" if marked else "lines", "line": line}


@dataclass(frozen=True)
class Chart:
    title: str
    series: Sequence[Series]
    x_label: str
    y_label: str
    note: str = ""
    kind: Literal["line", "bar"] = "line"
    half: bool = False

    @property
    def figure(self) -> Figure:
        traces = [series.trace(self.kind) for series in self.series]
        # Left to guess, Plotly would take the id "0970" for a number.
        named = any(pd.Index(list(each.x)).inferred_type == "string" for each in self.series)
        x = axis(self.x_label, type="category" if named else "-")
        return figure(traces, x, axis(self.y_label), showlegend=True)


@dataclass(frozen=True)
class Plot:
    """Any figure. With `choices`, a picker swaps a sensor's values into its traces."""

    title: str
    figure: Figure
    note: str = ""
    half: bool = False
    height: int = 380
    choices: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Verdict:
    """The finding in a sentence, its grounds, a few (figure, caption) pairs, and its caveats."""

    title: str
    body: str
    figures: Sequence[tuple[str, str]]
    caveats: Sequence[str] = ()


Block = Text | Table | Chart | Plot | Verdict


def write_document(
    path: str | PathLike[str], title: str, subtitle: str, blocks: Iterable[Block]
) -> None:
    """Write one page that holds its own styles, scripts and data.

    Args:
        path: The file to write.
        title: The page's heading.
        subtitle: A line under it.
        blocks: Its content, in reading order. All text is shown as text, never as markup.
    """
    templates = Environment(
        loader=PackageLoader("roadcast.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("document.html").render(
        title=title,
        subtitle=subtitle,
        blocks=[(type(block).__name__, block) for block in blocks],
        dark_colours=IN_THE_DARK,
        library=charting_library().read_text("utf-8"),
    )
    with replacing(Path(path)) as scratch:
        scratch.write_text(page, "utf-8")


def charting_library() -> Path:
    """plotly.js, as the plotly package ships it."""
    import plotly  # slow to import

    return Path(plotly.__file__).with_name("package_data") / "plotly.min.js"


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if pd.isna(value) is True:
        return ""
    if isinstance(value, Real):
        return f"{value:,.3f}" if abs(float(value)) < 1000 else f"{value:,.0f}"
    return str(value)
