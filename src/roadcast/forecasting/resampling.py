"""From hourly forecasts to the data's own step."""

import numpy as np
from scipy.sparse import csr_array

from roadcast.anchors.climatology import Climatology
from roadcast.anchors.diary import HOURS, Diary, hours_of
from roadcast.network import Clock, Floats
from roadcast.network.clock import HOUR, Integers

SHAPE_DAYS = 4.0  # a shape seen on this many days is half believed
NORMAL_90 = 1.28  # the 90% point of a normal distribution, in standard deviations


def slot_weights(slots: range, clock: Clock) -> tuple[Integers, Floats]:
    """The local hours that make up each slot, and their weights: (slot, hour) each.

    A coarse slot is the mean of its hours. A fine one lies on a line between the two nearest
    hours, each first sharpened so that the line keeps about the hour's mean.
    """
    first, stop = hours_of(slots, clock)
    if clock.step >= HOUR:
        hours = first[:, None] + np.arange((stop - first).max())
        inside = hours < stop[:, None]
        weights = inside / inside.sum(axis=1, keepdims=True)
        return np.where(inside, hours, first[:, None]), weights.astype(np.float32)
    into_hour = (clock.calendar(slots).slot_of_day * clock.step % HOUR + clock.step / 2) / HOUR
    before, onward = np.divmod(into_hour[:, None] - 0.5, 1)
    weights = (1 - onward) * np.array([-1, 10, -1, 0]) / 8 + onward * np.array([0, -1, 10, -1]) / 8
    return first[:, None] + before.astype(int) + np.arange(-1, 3), weights.astype(np.float32)


def resampled(hourly: Floats, hours: Integers, weights: Floats) -> Floats:
    """(hour, column) values as (slot, column). `hours` are positions in them."""
    rows = np.arange(len(hours) + 1) * hours.shape[1]
    matrix = csr_array((weights.ravel(), hours.ravel(), rows), (len(hours), len(hourly)))
    matrix.check_format()  # the product itself would read past the end without a word
    values: Floats = matrix @ hourly
    return values


def shape_within_hours(climatology: Climatology) -> Floats:
    """(working or rest day, slot of day, sensor): a slot's usual ratio to the hourly line."""
    day = Clock(climatology.clock.step)
    hours, weights = slot_weights(range(day.slots_per_day), day)
    shapes = []
    for mean, count in zip(*climatology.working_and_rest_days(), strict=True):
        hourly = Diary.of(mean, 0, day).means[:, 0].T
        line = resampled(hourly, hours % HOURS, weights).clip(min=0)
        quiet = 0.05 * np.nan_to_num(hourly).mean(axis=0) + 1e-9
        excess = np.nan_to_num((mean + quiet) / (line + quiet) - 1)
        shapes.append(1 + excess * count / (count + SHAPE_DAYS))
    return np.stack(shapes).astype(np.float32)


def noise_within_hours(readings: Floats, rows: Integers, span: int) -> Floats:
    """(row, sensor): how far noise alone reaches, for each square root of the reading.

    It is judged from how far readings lay off their neighbours, in the `span` up to each row.
    """
    middle = readings[1:-1]
    off_line = np.abs(middle - (readings[:-2] + readings[2:]) / 2)
    totals = []
    for values in (off_line, np.sqrt(middle)):
        running = np.where(np.isnan(off_line), 0, values).cumsum(axis=0, dtype=np.float64)
        totals.append(running[rows - 2] - running[rows + 1 - span])
    noise: Floats = (NORMAL_90 * totals[0] / (totals[1] + 1e-9)).astype(np.float32)
    return noise
