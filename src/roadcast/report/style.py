"""The look that every chart shares. A figure is Plotly's JSON: `data` and `layout`."""

import html
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

Figure = dict[str, Any]
Trace = dict[str, Any]

INK, MUTED, RULE = "#1b2733", "#66737f", "#e6eaee"
BLUE, AMBER, GREY, RED, GREEN = "#1668dc", "#e08a1e", "#8c98a4", "#cf3b3b", "#16967a"
ROAD, OUTLINE = "#cdd5dc", "rgba(27, 39, 51, 0.35)"
BAND = "rgba(22, 104, 220, 0.16)"
CLOSURE, EVENT = "rgba(102, 115, 127, 0.2)", "rgba(124, 85, 199, 0.14)"
STRIP = "rgba(42, 167, 201, 0.4)"
PALETTE = (BLUE, AMBER, GREEN, RED, "#7c55c7", GREY, "#c2559b", "#2aa7c9", "#8a6d3b", INK)
MORE_IS_WORSE = [[0, "#f3f1e7"], [0.3, "#f6cf7c"], [0.6, "#e5793b"], [1, "#8e1b3a"]]
IN_THE_DARK = {
    "white": "#17212c",
    INK: "#e4eaf0",
    MUTED: "#9aa8b5",
    RULE: "#2c3947",
    ROAD: "#3a4856",
    OUTLINE: "rgba(228, 234, 240, 0.35)",
    BLUE: "#62a4ff",
    BAND: "rgba(98, 164, 255, 0.22)",
    # The worst must still stand out most, so on a dark page the scale runs from dark to bright.
    "#f3f1e7": "#26313d",
    "#f6cf7c": "#7a4a4a",
    "#8e1b3a": "#ffe9a8",
}
"""What each colour becomes where the reader prefers a dark page."""
FONT = 'Inter, -apple-system, "Segoe UI", "Helvetica Neue", "Liberation Sans", Arial, sans-serif'
PANEL_GAP = 0.03  # of a figure's height


def figure(traces: list[Trace], x: dict[str, Any], y: dict[str, Any], **layout: Any) -> Figure:
    shared = {
        "font": {"family": FONT, "size": 12, "color": MUTED},
        "margin": {"l": 8, "r": 8, "t": 8, "b": 8},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "colorway": PALETTE,
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "hoverlabel": {"bgcolor": "white", "bordercolor": RULE, "font": {"color": INK}},
        "hovermode": "x unified",
        "xaxis": {"showgrid": False, "showline": True, "ticks": "outside"} | x,
        "yaxis": {"hoverformat": ",.2f"} | y,
    }
    return {"data": traces, "layout": shared | layout}


def axis(title: str, **options: Any) -> dict[str, Any]:
    colours = dict.fromkeys(("gridcolor", "linecolor", "tickcolor", "zerolinecolor"), RULE)
    return (
        {"title": {"text": literal(title), "standoff": 10}, "automargin": True} | colours | options
    )


def add_panel(drawn: Figure, share: float, **y: Any) -> str:
    """Make room for that `share` of the height under a figure. Returns the new axis's name."""
    layout = drawn["layout"]
    above = [axis for name, axis in layout.items() if name.startswith("yaxis")]
    for each in above:
        each["domain"] = [share + (1 - share) * edge for edge in each.get("domain", (0, 1))]
    number = len(above) + 1
    layout[f"yaxis{number}"] = {"domain": [0, share - PANEL_GAP], "fixedrange": True} | y
    layout["xaxis"]["anchor"], layout["hoversubplots"] = f"y{number}", "axis"
    return f"y{number}"


def colour_bar(title: str, **options: Any) -> dict[str, Any]:
    heading = {"text": literal(title), "side": "right"}
    return {"title": heading, "thickness": 10, "outlinewidth": 0, "len": 0.9} | options


def literal(text: object) -> str:
    """Text that Plotly shows as it is, rather than as markup."""
    return html.escape(str(text), quote=False)


def plotted(values: Iterable[Any]) -> list[Any]:
    """Numbers, texts or times as JSON holds them. Times stay on the local wall clock."""
    index = pd.Index(values if isinstance(values, pd.Index | np.ndarray) else list(values))
    if isinstance(index, pd.DatetimeIndex):
        return np.datetime_as_string(index.tz_localize(None).to_numpy("M8[s]")).tolist()  # type: ignore[no-any-return]
    if index.dtype.kind in "fiub":
        return [float(f"{x:.7g}") if np.isfinite(x) else None for x in index.to_numpy(float)]
    return [None if pd.isna(text) else literal(text) for text in index]
