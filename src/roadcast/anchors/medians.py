"""The climatology's order statistics, which running sums cannot give."""

import warnings

import numpy as np

from roadcast.anchors.levels import GROUPS, Key, group_of
from roadcast.network import Calendar, Floats


def median_and_mad(values: Floats) -> tuple[Floats, Floats]:
    """The median along the first axis and the median absolute deviation from it, ignoring NaN."""
    if not len(values):
        values = np.full((1, *values.shape[1:]), np.nan, np.float32)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # empty cells
        median = np.nanmedian(values, axis=0)
        return median, np.nanmedian(np.abs(values - median), axis=0)


def cell_medians(
    readings: Floats, calendar: Calendar, key: Key, slots_per_day: int
) -> tuple[Floats, Floats]:
    """Median and MAD of each (group, slot of day, sensor) cell; NaN where it is empty."""
    shape = (GROUPS[key], slots_per_day, readings.shape[1])
    cell = group_of(key, calendar) * slots_per_day + calendar.slot_of_day
    order = np.argsort(cell, kind="stable")
    visit = np.arange(len(cell)) - np.searchsorted(cell[order], cell[order])
    stacked = np.full((visit.max() + 1, shape[0] * shape[1], shape[2]), np.nan, np.float32)
    stacked[visit, cell[order]] = readings[order]
    median, mad = median_and_mad(stacked)
    return median.reshape(shape), mad.reshape(shape)
