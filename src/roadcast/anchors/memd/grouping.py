"""Grouping modes by how often they cross zero (the dual-branch paper's equation 3)."""

from itertools import combinations

import numpy as np

from roadcast.anchors.memd.directions import Doubles
from roadcast.network.clock import Integers


def crossing_rates(modes: Doubles, tie: float) -> Doubles:
    """For each (step, sensor) mode, the share of successive values whose signs differ."""
    above, below = modes > tie, modes < -tie
    crossings = (above[:, 1:] & below[:, :-1]) | (below[:, 1:] & above[:, :-1])
    rates: Doubles = crossings.mean(axis=(1, 2))
    return rates


def cluster(rates: Doubles, groups: int) -> Integers:
    """Exact k-means of the rates: each one's group, from 0 for the fastest.

    Clusters on a line are runs of the sorted values, so every way to cut them is tried. With
    fewer distinct rates than groups, the slowest groups stay empty.
    """
    distinct, ranks = np.unique(-rates, return_inverse=True)
    best, least = ranks, np.inf
    for cuts in combinations(range(1, len(distinct)), groups - 1):
        labels = np.searchsorted(cuts, ranks, side="right")
        means = np.bincount(labels, rates) / np.bincount(labels)
        if (scatter := np.square(rates - means[labels]).sum()) < least - 1e-12:
            best, least = labels, scatter
    return best
