"""Sparse, directed sensor graphs: `graph[i, j]` weighs the link from sensor i to sensor j."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Graph = csr_array
Positions = NDArray[np.integer]
Values = NDArray[np.floating]

WEAKEST_LINK = 0.1
NEAREST_NEIGHBOURS = 8


def without_links(sensors: int) -> Graph:
    return from_weights(np.zeros(0, int), np.zeros(0, int), np.zeros(0), sensors)


def reordered(graph: Graph, positions: Positions) -> Graph:
    """The links among the sensors at these positions. Position -1 is a new one, with none."""
    known = np.flatnonzero(positions >= 0)
    links = graph[positions[known]][:, positions[known]].tocoo()
    return from_weights(known[links.row], known[links.col], links.data, len(positions))


def from_weights(source: Positions, target: Positions, weight: Values, sensors: int) -> Graph:
    """Links as given, without self-links. A link given twice keeps its greater weight."""
    strongest_first = np.argsort(-weight, kind="stable")
    pair = (source.astype(np.int64) * sensors + target)[strongest_first]
    links = strongest_first[np.unique(pair, return_index=True)[1]]
    links = links[(source[links] != target[links]) & (weight[links] > 0)]
    entries = weight[links].astype(np.float32), (source[links], target[links])
    return csr_array(entries, shape=(sensors, sensors))


def from_distances(source: Positions, target: Positions, distance: Values, sensors: int) -> Graph:
    """The thresholded Gaussian kernel of Li et al. (DCRNN, 2018), in any unit of distance.

    A link weighs exp(-(distance / s)^2), where s is the standard deviation of all distances,
    and is dropped below 0.1. Unlike there, each sensor keeps its shortest link in and out:
    a file that lists only adjacent sensors would otherwise lose half its road.
    """
    if not len(distance):
        return from_weights(source, target, distance, sensors)
    weight = np.exp(-np.square(distance / (distance.std() or distance.max() or 1.0)))
    keep = weight >= WEAKEST_LINK
    between = source != target
    for end in (source, target):
        shortest = np.full(sensors, np.inf)
        np.minimum.at(shortest, end[between], distance[between])
        keep |= distance == shortest[end]
    return from_weights(source[keep], target[keep], weight[keep].clip(WEAKEST_LINK), sensors)


def from_coordinates(latitude: Values, longitude: Values) -> Graph:
    """Link each located sensor with its nearest few, both ways, by straight-line distance."""
    from scipy.spatial import KDTree  # slow to import, and most networks bring their edges

    located = np.flatnonzero(np.isfinite(latitude) & np.isfinite(longitude))
    if len(located) < 2:
        return without_links(len(latitude))
    north, east = np.radians(latitude[located]), np.radians(longitude[located])
    points = np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
    count = min(NEAREST_NEIGHBOURS + 1, len(located))
    distance, nearest = KDTree(points.T).query(points.T, k=count)
    source, target = located.repeat(count), located[np.ravel(nearest)]
    return from_distances(
        np.concatenate([source, target]),
        np.concatenate([target, source]),
        np.tile(np.ravel(distance), 2),
        len(latitude),
    )
