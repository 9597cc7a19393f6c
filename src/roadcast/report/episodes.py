"""The most abnormal episodes of a period: where and when traffic was far from the usual."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.ndimage import binary_opening
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from roadcast.evaluation.truth import DISTRUSTED, Truth
from roadcast.health import Fault
from roadcast.network import Floats, Network
from roadcast.network.clock import Integers
from roadcast.network.graph import Graph
from roadcast.network.roads import neighbours
from roadcast.report.unusual import (
    LEAST_DEPARTURE,
    LEAST_TO_STAY,
    departure,
    lasting_slots,
    worse_side,
)
from roadcast.scoring.means import Mask

LIKE_DAYS = 8  # that a day is compared with
FEWEST_LIKE_DAYS = 3
FURTHEST_LIKE_DAY = 35  # days, so that the season is the same
FENCE = 1.5  # interquartile ranges beyond the quartiles, as in a box plot
WIDESPREAD = 1 / 4  # of the sensors reporting: when so many depart at once, it is one episode
FRIDAY, SUNDAY = 4, 6


@dataclass(frozen=True)
class Episode:
    """Readings at neighbouring sensors and in consecutive slots. Arrays have an entry for each."""

    slots: Integers
    sensors: Integers  # by position in the network
    values: Floats
    usual: Floats
    gaps: Floats  # between the two, as a share of the larger

    @property
    def span(self) -> range:
        return range(self.slots.min(), self.slots.max() + 1)

    @property
    def worst(self) -> tuple[int, int]:
        """The sensor that departed most in all, and the slot in which it was furthest off."""
        off = np.abs(self.values - self.usual)
        sensor = np.bincount(self.sensors, off).argmax()
        return int(sensor), int(self.slots[np.where(self.sensors == sensor, off, 0).argmax()])


def most_abnormal(network: Network, slots: range, most: int) -> list[Episode]:
    """At most that many episodes within some slots. The largest sum of gaps comes first."""
    if not slots:
        return []
    truth = Truth.of(network, "health")
    rows = slice(slots.start - network.start, slots.stop - network.start)
    values, is_broken = truth.values[rows], _is_broken(truth, rows)
    usual, is_outlier = map(np.concatenate, zip(*_against_like_days(truth, slots), strict=True))
    is_outlier &= usual > 0  # a detector that is usually dead has only come back to life
    shares, links = departure(values, usual), neighbours(network.sensors, network.graph)
    reporting = (~np.isnan(shares)).sum(axis=1)
    lasting = np.ones((lasting_slots(network.clock.step), 1), bool)
    found = []
    for side in {-1, 1} - {-worse_side(network.measure)}:
        departs = binary_opening(is_outlier & (side * shares >= LEAST_DEPARTURE), lasting)
        # A spell goes on through the night, when too few vehicles pass to tell anything.
        goes_on = is_broken | (side * (values - usual) >= LEAST_TO_STAY * usual)
        spells = (~goes_on).cumsum(axis=0, dtype=np.int32)
        row, sensor = _sound_cells(departs, is_broken, spells)
        groups = _joined(row, sensor, spells[row, sensor], links, reporting)
        read, expected = values[row, sensor], usual[row, sensor]
        gaps = np.abs(read - expected) / np.maximum(read, expected)
        for group in np.argsort(-np.bincount(groups, gaps), kind="stable")[:most]:
            cells = slots.start + row, sensor, read, expected, gaps
            found.append(Episode(*(each[groups == group] for each in cells)))
    return sorted(found, key=lambda episode: -episode.gaps.sum())[:most]


def _is_broken(truth: Truth, rows: slice) -> Mask:
    """Where a detector has a fault that is only caught once it has lasted."""
    faults = [Fault.STUCK, Fault.RANGE]
    if truth.network.measure.quantity not in ("speed", "travel-time"):
        faults.append(Fault.ZERO)
    return np.isin(truth.fates[rows], DISTRUSTED + np.array(faults))


def _against_like_days(truth: Truth, slots: range) -> Iterator[tuple[Floats, Mask]]:
    """Day by day: the median of like days at each time, and where the reading is an outlier."""
    network = truth.network
    calendar = network.clock.calendar(network.slots)
    days = calendar.day - calendar.day[0]
    row_at = np.full((days[-1] + 1, network.clock.slots_per_day), len(network))
    row_at[days, calendar.slot_of_day] = np.arange(len(network))
    weekdays = np.zeros(len(row_at), np.int64)
    weekdays[days] = np.where(calendar.holiday, SUNDAY, calendar.weekday)

    rows = np.arange(slots.start, slots.stop) - network.start
    for first, stop in pairwise([0, *np.flatnonzero(np.diff(days[rows])) + 1, len(rows)]):
        today = rows[first:stop]
        like = row_at[_like_days(days[today[0]], weekdays)][:, calendar.slot_of_day[today]]
        low, median, high = _quartiles(truth.values[like])
        values, fence = truth.values[today], FENCE * (high - low)
        yield median, (values < low - fence) | (values > high + fence)


def _like_days(day: int, weekdays: Integers) -> Integers:
    """The nearest with the same weekday, and for a working day then any other working days."""
    distance, kinds = np.abs(np.arange(len(weekdays)) - day), weekdays.clip(min=FRIDAY)
    like = np.flatnonzero((kinds == kinds[day]) & (distance > 0) & (distance <= FURTHEST_LIKE_DAY))
    return like[np.lexsort([distance[like], weekdays[like] != weekdays[day]])][:LIKE_DAYS]


def _quartiles(values: Floats) -> Floats:
    """Along the first axis, and NaN where too few are known. `nanquantile` is far slower."""
    known = (~np.isnan(values)).sum(axis=0)
    if len(values) < FEWEST_LIKE_DAYS:
        return np.full((3, *known.shape), np.nan, np.float32)
    ordered = np.sort(values, axis=0)  # NaN sorts last
    ranks = np.multiply.outer([0.25, 0.5, 0.75], (known - 1).clip(min=0))
    below, above = (
        np.take_along_axis(ordered, rounded(ranks).astype(int), 0)
        for rounded in (np.floor, np.ceil)
    )
    quartiles = np.where(known >= FEWEST_LIKE_DAYS, below + ranks % 1 * (above - below), np.nan)
    return quartiles.astype(np.float32)


def _sound_cells(departs: Mask, is_broken: Mask, spells: np.ndarray) -> tuple[Integers, Integers]:
    """The rows and sensors that depart, by sensor, but for spells in which a fault was caught."""
    spoilt = np.zeros((len(spells) + 1, spells.shape[1]), bool)
    spoilt[spells[is_broken], is_broken.nonzero()[1]] = True
    sensor, row = departs.T.nonzero()
    is_sound = ~spoilt[spells[row, sensor], sensor]
    return row[is_sound], sensor[is_sound]


def _joined(
    row: Integers, sensor: Integers, spell: Integers, links: Graph, reporting: Integers
) -> Integers:
    """A number for each cell, which those of one episode share. Cells come sorted by sensor."""
    count, keys = len(row), sensor * len(reporting) + row
    follows = np.flatnonzero((np.diff(sensor) == 0) & (np.diff(spell) == 0))

    near = links[sensor].tocoo()
    wanted = near.col.astype(np.int64) * len(reporting) + row[near.row]
    place = np.searchsorted(keys, wanted).clip(max=count - 1)
    is_there = keys[place] == wanted

    # Each slot is one more node, to which all its cells link if the departure is widespread.
    at_once = np.bincount(row, minlength=len(reporting))
    widespread = np.flatnonzero((at_once >= np.maximum(WIDESPREAD * reporting, 3))[row])

    one = np.concatenate([follows, near.row[is_there], widespread])
    other = np.concatenate([follows + 1, place[is_there], count + row[widespread]])
    nodes = count + len(reporting)
    joins = coo_array((np.ones(len(one), bool), (one, other)), shape=(nodes, nodes))
    groups = connected_components(joins, directed=False)[1][:count]
    return np.unique(groups, return_inverse=True)[1]
