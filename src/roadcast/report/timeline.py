"""Known inputs along a time axis: events and closures as spans, and numbers as strips."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from roadcast.network import Clock, Floats, Known
from roadcast.network.known import CLOSED_SHARE, OPEN
from roadcast.report import style
from roadcast.report.style import Figure, Trace, literal, plotted

MOST_STRIPS = 3
MOST_SPELLS = 200
MOST_SPELLS_NAMED = 8  # on a chart; the pointer finds the names of more
STRIP_SHARE = 0.11  # of a chart's height


class Spell(NamedTuple):
    """A closure or a label, from one row up to another."""

    input: str
    text: str
    first: int
    stop: int


@dataclass(frozen=True)
class Timeline:
    """Rows count from the first of the `slots`."""

    clock: Clock
    slots: range
    spells: list[Spell]
    strips: dict[str, Floats]  # each number's mean over the sensors, unless it is always 0

    @classmethod
    def of(
        cls, known: Known, slots: range, sensors: pd.Index, known_at: int, weightiest: Sequence[str]
    ) -> Self:
        """What was known at one slot about these sensors. The `weightiest` inputs come first."""
        known = known.between(slots.start, slots.stop)
        spells = list(_closures(known.open_shares(slots, sensors, known_at), len(sensors)))
        strips: dict[str, Floats] = {}
        for name in dict.fromkeys([*weightiest, *known.names]):
            for label in known.labels(name):
                values, _, column_of = known.laid(name, slots, sensors, known_at, label)
                applies = (values[:, np.unique(column_of)] > 0).any(axis=1)
                spells += _spells(name, np.where(applies, f"{name}: {label}", "").tolist())
            if name != OPEN and not known.labels(name) and len(strips) < MOST_STRIPS:
                values, _, column_of = known.laid(name, slots, sensors, known_at)
                means = pd.DataFrame(values[:, np.unique(column_of)]).mean(axis=1)
                strips |= {name: means.to_numpy(np.float32)} if means.any() else {}
        return cls(known.clock, slots, spells[:MOST_SPELLS], strips)

    def draw_on(self, figure: Figure) -> None:
        """Shade the spells behind a chart of time, and put the strips under it."""
        edges = plotted(self.clock.times(range(self.slots.start, self.slots.stop + 1)))
        if self.spells:
            figure["layout"].setdefault("shapes", []).extend(self._shades(edges))
            figure["data"].append(self._spells_on_hover(edges[:-1]))
        if not self.strips:
            return
        count = len(self.strips)
        panel = style.add_panel(figure, STRIP_SHARE * count, visible=False, range=[count, 0])
        for lane, (name, values) in enumerate(self.strips.items(), 1):
            low, high = float(np.nanmin(values, initial=0)), float(np.nanmax(values))
            heights = 0.9 * np.nan_to_num((values - low) / (high - low or 1))
            texts = [f"{name} {'missing' if np.isnan(x) else f'{x:.3g}'}" for x in values]
            shared = {"x": edges[:-1], "yaxis": panel, "mode": "lines", "showlegend": False}
            shared["line"] = {"width": 0, "shape": "hv", "color": style.STRIP}
            figure["data"] += [
                shared | {"y": [lane] * len(values), "hoverinfo": "skip"},
                shared
                | {"y": plotted(lane - heights), "fill": "tonexty", "fillcolor": style.STRIP}
                | _on_hover(texts),
            ]
            caption = {"text": literal(f"{name}, up to {high:.3g}"), "font": {"size": 10}}
            place = {"xref": "paper", "x": 0, "xanchor": "left", "yref": panel, "y": lane - 0.45}
            figure["layout"].setdefault("annotations", []).append(
                caption | place | {"showarrow": False}
            )

    def _shades(self, edges: list[str]) -> Iterator[Trace]:
        for number, (name, text, first, stop) in enumerate(self.spells):
            # Each name goes a line below those of the earlier spells that it overlaps.
            under = sum(first < each.stop and each.first < stop for each in self.spells[:number])
            words = "<br>" * under + literal(text) if len(self.spells) <= MOST_SPELLS_NAMED else ""
            yield {
                **{"type": "rect", "layer": "below", "line": {"width": 0}},
                **{"x0": edges[first], "x1": edges[min(stop, len(self.slots) - 1)]},
                **{"yref": "y domain", "y0": 0, "y1": 1},
                "fillcolor": style.CLOSURE if name == OPEN else style.EVENT,
                "label": {"text": words, "textposition": "top left", "font": {"size": 11}},
            }

    def _spells_on_hover(self, times: list[str]) -> Trace:
        texts: list[list[str]] = [[] for _ in times]
        for spell in self.spells:
            for row in range(spell.first, spell.stop):
                texts[row].append(spell.text)
        unseen = {"mode": "lines", "line": {"width": 0}, "showlegend": False}
        zeros = [0 if each else None for each in texts]
        return {"x": times, "y": zeros} | unseen | _on_hover(["; ".join(each) for each in texts])


def _closures(shares: Floats | None, sensors: int) -> Iterator[Spell]:
    if shares is None:
        return
    closed = (shares < CLOSED_SHARE).sum(axis=1)
    texts = []
    for counts in zip(closed, (shares < 1).sum(axis=1) - closed, strict=True):
        states = zip(counts, ("closed", "partly closed"), strict=True)
        said = [f"{count} {state}" if sensors > 1 else state for count, state in states if count]
        texts.append(", ".join(said))
    yield from _spells(OPEN, texts)


def _spells(name: str, texts: list[str]) -> Iterator[Spell]:
    """The runs of rows with the same text."""
    first = 0
    for text, run in groupby(texts):
        stop = first + len(list(run))
        if text:
            yield Spell(name, text, first, stop)
        first = stop


def _on_hover(texts: list[str]) -> Trace:
    return {"text": list(map(literal, texts)), "hovertemplate": "%{text}<extra></extra>"}
