"""How far errors cancel in a total.

If all the errors in a total went the same way, its interval would reach as far as the sum of its
cells' intervals. Coherence is the share of that sum which it really needs. It is 1 for a single
cell, and hardly depends on the interval's level.
"""

import numpy as np

from roadcast.anchors.diary import HOURS, hours_of
from roadcast.anchors.persistence import carry_forward
from roadcast.forecasting.totals.groups import Groups
from roadcast.forecasting.totals.periods import Periods
from roadcast.forecasting.totals.rehearsal import Rehearsal
from roadcast.network import Clock, Floats
from roadcast.network.clock import HOUR, Integers

REACH_OF_MEAN = 1.6  # an 80% interval's, in mean errors; as true of normal errors as of Laplace's
FEWEST_READ = 0.3  # of a group, for a past day to say anything about it
SENSOR_HOURS_AT_ONCE = 10_000
TINY, HUGE = np.float32(1e-12), np.float32(1e12)

# What is assumed where the rehearsal shows nothing. Chosen on three networks' validation data.
ASSUMED_CORRELATION = 0.4  # of two sensors' errors
ASSUMED_POWER = -0.17  # a sensor's coherence is its number of hours to this power
EXCESS_COHERENCE = 0.8  # in time, of the error that the rehearsal does not explain
DRIFT_POWER = 0.06  # of the hours: without a day network, errors outlast the rehearsal's
EVEN_DAYS = 2.0  # of rehearsal, at which it counts as much as the assumption


def coherence(
    rehearsal: Rehearsal,
    clock: Clock,
    periods: Periods,
    groups: Groups,
    reach: Floats,
    noise: Floats,
) -> Floats:
    """(period, group), from 0 to 1.

    Each sensor's error has three independent parts, which cancel differently: noise within the
    hour, hourly errors like the rehearsal's, and any excess over both. The last is a doubt about
    the sensor's level, as after an outage, and lasts.

    Args:
        rehearsal: Of the day of the first step.
        clock: The slots'.
        periods: What is added up in time.
        groups: What is added up across sensors.
        reach: (period, sensor): half the summed width of the cells' 80% intervals.
        noise: (period, sensor): a slot's mean distance from the mean of its hour.
    """
    of_hours, hourly_size = _rehearsed(rehearsal, clock, periods, groups, reach)
    slots = periods.steps[:, None]
    size = np.hypot(noise, hourly_size) + TINY
    explained = np.minimum(reach, REACH_OF_MEAN * size * slots)
    excess = np.sqrt((reach - explained) * (reach + explained))
    parts = (
        np.sqrt(groups.sums(np.square(explained * noise / size))) / slots,
        of_hours * groups.sums(explained * hourly_size / size),
        _across(groups, excess) * groups.sums(excess) * np.where(slots > 1, EXCESS_COHERENCE, 1),
    )
    shares: Floats = np.linalg.norm(parts, axis=0) / (groups.sums(reach) + TINY)
    return shares.clip(max=1).astype(np.float32)


def _rehearsed(
    rehearsal: Rehearsal, clock: Clock, periods: Periods, groups: Groups, reach: Floats
) -> tuple[Floats, Floats]:
    """The (period, group) coherence of hourly errors, and their (period, sensor) mean size."""
    first_hours, stops = hours_of(periods.ahead, clock)
    first_steps = periods.steps.cumsum() - periods.steps
    # Steps within one hour share its errors, so the work is done by spans of whole hours.
    starts, span_of = np.unique(first_hours[first_steps] - first_hours[0], return_inverse=True)
    hours = np.diff(starts, append=stops.max() - first_hours[0])
    weights = np.zeros((len(starts), reach.shape[1]), np.float32)
    np.add.at(weights, span_of, reach)

    hour, ahead = int(first_hours[0] - rehearsal.today * HOURS), int(hours.sum())
    size = max(SENSOR_HOURS_AT_ONCE // ahead, 1)
    pieces = [
        _lasting_errors(rehearsal.errors(hour, ahead, slice(first, first + size)), starts, hours)
        for first in range(0, reach.shape[1], size)
    ]
    lasting, sizes = (np.concatenate(each, axis=-1) for each in zip(*pieces, strict=True))
    readings = (hours * HOUR / max(clock.step, HOUR)).clip(min=1)[:, None]
    assumed = _across(groups, weights) * readings**ASSUMED_POWER
    measured = _measured(lasting, groups, weights, assumed)
    if not rehearsal.level_kept:
        measured = np.minimum(measured * readings**DRIFT_POWER, 1)
    # A span that is too far ahead to have been rehearsed takes after the one before it.
    sizes = carry_forward(sizes, np.full(reach.shape[1], HUGE))
    return measured[span_of], sizes[span_of]


def _lasting_errors(errors: Floats, starts: Integers, hours: Integers) -> tuple[Floats, Floats]:
    """Each span's mean error on each past day, and the mean size of its hours' errors.

    The first is (past day, span, sensor), in units of the second, which is (span, sensor).
    """
    is_read = ~np.isnan(errors)
    errors = np.where(is_read, errors, np.float32(0))
    sizes = np.abs(errors).sum(axis=1) / is_read.sum(axis=1, dtype=np.float32).clip(min=1)
    total, expected, count = (
        np.add.reduceat(each, starts, axis=2, dtype=np.float32).transpose(1, 2, 0)
        for each in (errors, is_read * sizes[:, None], is_read)
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        # Errors would have cancelled further over the hours that were not read.
        lasting = total / expected * (hours[:, None] / count) ** ASSUMED_POWER
        lasting[count < np.minimum(hours, HOURS)[:, None] / 2] = np.nan
        return lasting.astype(np.float32), expected.sum(axis=0) / count.sum(axis=0)


def _across(groups: Groups, reach: Floats) -> Floats:
    """The coherence across sensors whose errors have the assumed correlation."""
    concentration = groups.sums(np.square(reach)) / (np.square(groups.sums(reach)) + TINY)
    return np.sqrt(ASSUMED_CORRELATION + (1 - ASSUMED_CORRELATION) * concentration)


def _measured(lasting: Floats, groups: Groups, weights: Floats, assumed: Floats) -> Floats:
    """The mean size of each group's past errors, with its sensors weighted as they are now.

    While the days are few, it leans on the assumption, as corrected by the span before.
    """
    is_read, whole = ~np.isnan(lasting), groups.sums(weights) + TINY
    read = groups.sums(is_read * weights) / whole
    sizes = np.abs(groups.sums(np.where(is_read, lasting * weights, 0))) / whole
    totals, days = (each.sum(axis=0, where=read >= FEWEST_READ) for each in (sizes, read))
    measured, correction = np.empty(totals.shape, np.float32), 1.0
    for span, expected in enumerate(assumed):
        leaning = EVEN_DAYS * correction * expected
        measured[span] = (totals[span] + leaning) / (days[span] + EVEN_DAYS)
        correction = measured[span] / expected
    return measured
