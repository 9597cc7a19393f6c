"""What was known to be going on during an episode, in a few words each."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from roadcast.network import Known, Network
from roadcast.network.known import OPEN
from roadcast.network.roads import neighbours
from roadcast.report.episodes import FURTHEST_LIKE_DAY, Episode

IN_HINDSIGHT = 2**40  # a slot by which everything has been published
LEAST_OVERLAP = 0.25  # of an episode's length
RARE = 0.05  # a number is named if so few spells of that length were higher, or lower


def circumstances(episode: Episode, network: Network) -> Iterator[str]:
    """Holidays, closures there or next door, events, and numbers far from their usual."""
    if network.clock.calendar(episode.span).holiday.mean() >= LEAST_OVERLAP:
        yield "public holiday"
    if (known := network.known) is None:
        return
    yield from _closures(episode, network, known)
    sensors = network.sensors.index[np.unique(episode.sensors)]
    for name in known.names:
        if labels := known.labels(name):
            for label in labels:
                values, covered, _ = known.laid(name, episode.span, sensors, IN_HINDSIGHT, label)
                if (covered * values > 0).any(axis=1).mean() >= LEAST_OVERLAP:
                    yield f"{name}: {label}"
        elif name != OPEN and (value := _rare_value(episode, network, known, name)) is not None:
            yield f"{name} {value:,.3g}"


def _closures(episode: Episode, network: Network, known: Known) -> Iterator[str]:
    links, own = neighbours(network.sensors, network.graph), np.unique(episode.sensors)
    near = network.sensors.index[np.union1d(own, (links + links.T)[own].indices)]
    shares = known.open_shares(episode.span, near, IN_HINDSIGHT)
    if shares is None:
        return
    if len(closed := np.flatnonzero((shares < 1).mean(axis=0) >= LEAST_OVERLAP)):
        most = closed[shares[:, closed].mean(axis=0).argmin()]
        others = f" and {len(closed) - 1} more" if len(closed) > 1 else ""
        state = "closed" if shares[:, most].min() == 0 else "partly closed"
        yield f"{state} at {near[most]}{others}"


def _rare_value(episode: Episode, network: Network, known: Known, name: str) -> float | None:
    """The input's mean at the worst sensor, if it stands out from the weeks around."""
    span, reach = episode.span, FURTHEST_LIKE_DAY * network.clock.slots_per_day
    around = range(span.start - reach, span.stop + reach)
    sensor = network.sensors.index[[episode.worst[0]]]
    laid = known.laid(name, around, sensor, IN_HINDSIGHT)
    values = pd.Series(laid.values[:, laid.column_of[0]])
    means = values.rolling(len(span), min_periods=-(-len(span) // 2)).mean().round(6)
    own = means.iloc[reach + len(span) - 1]
    is_rare = min((means >= own).sum(), (means <= own).sum()) <= RARE * means.count()
    return float(own) if is_rare and not np.isnan(own) else None
