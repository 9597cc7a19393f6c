"""Places on the map at which no sensor covers another."""

from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from roadcast.network.roads import Kilometres, Roads

WIDTH_TO_HEIGHT = 1.7  # of a typical map
WIDEST_SPACING = 0.026  # of its height
CROWDING = 0.5  # the spacing of n sensors is at most this over the root of n
ROUNDS = 200
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


@lru_cache(maxsize=1)
def layout_of(roads: Roads) -> dict[str, Any]:
    """Each sensor's `x` and `y`, the least `spacing` between two, and the `lines` of the roads.

    `unlocated` counts the sensors that stand under a map, for want of coordinates.
    """
    places, located = roads.places.copy(), np.isfinite(roads.places.sum(axis=1))
    count, rest = len(places), np.arange((~located).sum())
    height = (np.ptp(places[located], axis=0) / (WIDTH_TO_HEIGHT, 1)).max() if located.any() else 0
    if 2 * located.sum() > count and height > 0:
        spacing = min(WIDEST_SPACING, CROWDING / np.sqrt(count))
        places[located] = _separated((places[located] - places[located].min(0)) / height, spacing)
        # Those with no coordinates stand in rows under the map.
        row, column = np.divmod(rest, int(WIDTH_TO_HEIGHT / spacing / 1.5))
        places[~located] = 1.5 * spacing * np.column_stack([column, -2 - row])
        places[~located] += places[located].min(axis=0)
    else:
        row, column = np.divmod(np.arange(count), np.ceil(np.sqrt(WIDTH_TO_HEIGHT * count)))
        places, located, spacing = np.column_stack([column, -row]), np.zeros(count, bool), 1.0
    if count > 1:
        spacing = min(spacing, np.min(KDTree(places).query(places, k=[2])[0]))
    pairs = (pair for chain in roads.chains for pair in pairwise(chain))
    return {
        "x": places[:, 0].round(5).tolist(),
        "y": places[:, 1].round(5).tolist(),
        "spacing": float(spacing),
        "unlocated": int((~located).sum()) if located.any() else 0,
        "lines": [[one, other] for one, other in pairs if located[one] and located[other]],
    }


def _separated(places: Kilometres, spacing: float) -> Kilometres:
    """Pairs that are too close push each other apart, as opposite carriageways do to each side."""
    turn = GOLDEN_ANGLE * np.arange(len(places))
    nudge = np.sqrt(np.linspace(0, 1, len(places))) * np.exp(1j * turn)  # for twins to part along
    points = places @ (1, 1j) + 0.01 * spacing * nudge
    for _ in range(ROUNDS):
        tree = KDTree(np.column_stack([points.real, points.imag]))
        one, other = tree.query_pairs(0.97 * spacing, output_type="ndarray").T
        if not len(one):
            break
        between = points[one] - points[other]
        push = 0.6 * between * (spacing / np.abs(between) - 1)
        neighbours = np.bincount(np.append(one, other), minlength=len(points))
        moves = np.zeros_like(points)
        np.add.at(moves, np.append(one, other), np.append(push, -push))
        points += moves / np.sqrt(neighbours.clip(min=1))
    return np.column_stack([points.real, points.imag])
