"""What was known to be going on during an episode, in a few words each."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from roadcast.network import Known, Network
from roadcast.network.known import CLOSED_SHARE, LAST_SLOT, OPEN
from roadcast.network.roads import neighbours
from roadcast.report.episodes import FURTHEST_LIKE_DAY, Episode

LEAST_OVERLAP = 0.25  # of an episode's length
RARE = 0.1  # a number is named if so few spells of that length were higher, or lower


def circumstances(episode: Episode, network: Network, useless: list[str]) -> Iterator[str]:
    """Holidays, closures there or next door, events, and rare numbers that are not `useless`."""
    if network.clock.calendar(episode.span).holiday.mean() >= LEAST_OVERLAP:
        yield "public holiday"
    if (known := network.known) is None:
        return
    yield from _closures(episode, network, known)
    sensors = network.sensors.index[np.unique(episode.sensors)]
    for name in known.names:
        if labels := known.labels(name):
            for label in labels:
                values, covered, _ = known.laid(name, episode.span, sensors, LAST_SLOT, label)
                if (covered * values > 0).any(axis=1).mean() >= LEAST_OVERLAP:
                    yield f"{name}: {label}"
        elif name not in (OPEN, *useless):
            yield from _if_rare(episode, network, known, name)


def _closures(episode: Episode, network: Network, known: Known) -> Iterator[str]:
    links, own = neighbours(network.sensors, network.graph), np.unique(episode.sensors)
    near = network.sensors.index[np.union1d(own, (links + links.T)[own].indices)]
    shares = known.open_shares(episode.span, near, LAST_SLOT)
    if shares is None:
        return
    if len(closed := np.flatnonzero((shares < 1).mean(axis=0) >= LEAST_OVERLAP)):
        most = closed[shares[:, closed].mean(axis=0).argmin()]
        others = f" and {len(closed) - 1} more" if len(closed) > 1 else ""
        state = "closed" if shares[:, most].min() < CLOSED_SHARE else "partly closed"
        yield f"{state} at {near[most]}{others}"


def _if_rare(episode: Episode, network: Network, known: Known, name: str) -> Iterator[str]:
    """The input's mean at the worst sensor, if it stands out from the weeks around."""
    span, reach = episode.span, FURTHEST_LIKE_DAY * network.clock.slots_per_day
    around = range(span.start - reach, span.stop + reach)
    sensor = network.sensors.index[[episode.worst[0]]]
    laid = known.laid(name, around, sensor, LAST_SLOT)
    values = pd.Series(laid.values[:, laid.column_of[0]])
    means = values.rolling(len(span), min_periods=-(-len(span) // 2)).mean().round(6)
    own = means.iloc[reach + len(span) - 1]
    for side, beyond in (("high", means >= own), ("low", means <= own)):
        if 0 < beyond.sum() <= RARE * means.count():
            yield f"{side} {name} ({own:,.3g})"
