"""Widening the first steps' intervals when the last day's errors have outgrown them.

A few of that day's forecasts are made again, and scored on what has since happened. That depends
on the readings alone, so a backtest and a live forecast agree.
"""

import numpy as np

from roadcast.anchors.persistence import latest_of
from roadcast.forecasting.first_steps import FirstSteps
from roadcast.forecasting.intervals import DEFAULT_LEVEL, Group, scores
from roadcast.forecasting.remembering import Key, remembered
from roadcast.forecasting.state import ModelState
from roadcast.network import Floats
from roadcast.network.clock import Integers
from roadcast.windows.gather import History

CHECKS, SPACING = 6, 41  # in slots, so that all of them lie within a window's longest look back
ORDINARY_SWING = 0.12  # of the log of the errors' size, from day to day, however many sensors
LONE_SWING = 1.5  # and what chance adds to that, if there is only one error to go by
WIDEST = 4.0
MOST_REMEMBERED = 32  # so that looking back over two days does not push out the latest


def stretches(state: ModelState, history: History, issues: Integers, changed: Floats) -> Floats:
    """(window,): what to multiply the reach by. Sensors that have `changed` level have no say."""
    setup = state.model.setup
    latest = (issues - setup.horizon) // SPACING
    numbers = latest[:, None] - np.arange(CHECKS)
    distinct, places = np.unique(numbers, return_inverse=True)
    history = history.sensors(slice(setup.sensors))
    keys = [_basis_of(state, history, number) for number in distinct.tolist()]
    found = remembered(
        state.model, "checks", keys, lambda x: _misses(state, history, distinct[x]), MOST_REMEMBERED
    )
    misses = np.stack(found)[places]
    misses = np.where(changed[:, None, : setup.sensors] > 0, np.nan, misses)

    ordered = np.sort(misses.reshape(len(issues), -1))  # NaN comes last
    counts = (~np.isnan(ordered)).sum(axis=1)
    ranks = (counts * DEFAULT_LEVEL / 100).astype(np.int64)
    size = np.log(np.nan_to_num(ordered[np.arange(len(issues)), ranks]).clip(1, WIDEST))
    chance = ORDINARY_SWING + LONE_SWING / np.sqrt(counts + 1)
    stretch: Floats = np.exp(size * (size / chance - 1).clip(0, 1), dtype=np.float32)
    return stretch


def _basis_of(state: ModelState, history: History, number: int) -> Key:
    anchor, setup, row = state.anchor, state.model.setup, number * SPACING - history.start
    assert anchor is not None and history.seen_before is not None  # noqa: PT018
    rows = slice(row + 1 - setup.inputs.steps, row + 1 + setup.horizon)
    arrays = (
        history.readings[rows],
        latest_of(history.readings[: rows.start], history.seen_before),
        # The last level rests on all the others, so a sum of its bits tells any change in them.
        history.usual.mean[-1, rows].view(np.uint32).sum(axis=1, dtype=np.uint32),
        history.calendar.holiday[rows],
        anchor.fitted_share,
        state.calibration.quantiles[: Group.UNUSUAL + 1],
    )
    return number, state.record.unread, *(values.tobytes() for values in arrays)


def _misses(state: ModelState, history: History, numbers: Integers) -> list[Floats]:
    """For each check, by sensor: one step's error, as a multiple of its reach on that side."""
    steps, slots = state.model.setup.horizon, numbers * SPACING
    # The history holds nothing before these windows, so they go without their drift.
    found = FirstSteps(state, history, has_drift=False).at(slots)
    forecast, group = found["forecast"], found["group"][:, 0].astype(np.uint8)
    reach = np.stack([found["below"], found["above"]])
    lower, upper = state.calibration.bounds(forecast, reach, group, DEFAULT_LEVEL)
    truth = history.readings[(slots + 1 - history.start)[:, None] + np.arange(steps)]
    misses = np.abs(scores(forecast, np.stack([forecast - lower, upper - forecast]), truth))
    own_steps = (numbers[:, None, None] + np.arange(misses.shape[2])) % steps
    chosen = np.take_along_axis(misses, own_steps, axis=1)[:, 0]
    return list(np.where(group <= Group.UNUSUAL, chosen, np.float32(np.nan)))
