"""Grouping modes by how often they cross zero (the dual-branch paper's equation 3)."""

import numpy as np

from roadcast.anchors.memd.directions import Doubles
from roadcast.compiled import compiled
from roadcast.network.clock import Integers


@compiled
def crossing_rate(mode: Doubles, tie: float) -> float:
    """The share of successive (step, sensor) values whose signs differ."""
    crossings = 0
    for step in range(len(mode) - 1):
        now, then = mode[step], mode[step + 1]
        for sensor in range(len(now)):
            crossings += (min(now[sensor], then[sensor]) < -tie) & (
                max(now[sensor], then[sensor]) > tie
            )
    return crossings / mode[1:].size


@compiled
def cluster(rates: Doubles, groups: int) -> Integers:
    """Exact k-means of the rates: each one's group, from 0 for the fastest.

    Clusters on a line are runs of the sorted values, so every way to cut them is tried. With
    fewer distinct rates than groups, the slowest groups stay empty.
    """
    distinct = np.unique(-rates)
    ranks = np.searchsorted(distinct, -rates)
    best, least = ranks, np.inf
    for cuts in range(2 ** max(len(distinct) - 1, 0)):
        group_of_rank = np.zeros(len(distinct), np.int64)
        for rank in range(1, len(distinct)):
            group_of_rank[rank] = group_of_rank[rank - 1] + (cuts >> (rank - 1) & 1)
        if len(distinct) > groups and group_of_rank[-1] == groups - 1:
            labels, scatter = group_of_rank[ranks], 0.0
            for group in range(groups):
                scatter += rates[labels == group].var() * (labels == group).sum()
            if scatter < least - 1e-12:
                best, least = labels, scatter
    return best
