"""Widening the first steps' intervals when the last day's errors have outgrown them.

A few of that day's forecasts are made again, and scored on what has since happened. That depends
on the readings alone, so a backtest and a live forecast agree.
"""

import numpy as np

from roadcast.forecasting.first_steps import FirstSteps
from roadcast.forecasting.intervals import DEFAULT_LEVEL, Group, scores
from roadcast.forecasting.remembering import remembered
from roadcast.forecasting.state import ModelState
from roadcast.network import Floats
from roadcast.network.clock import Integers
from roadcast.windows.gather import History

CHECKS, SPACING = 6, 41  # in slots, so that all of them lie within a window's longest look back
ORDINARY_SWING = 0.12  # of the log of the errors' size, from day to day, however many sensors
LONE_SWING = 1.5  # and what chance adds to that, if there is only one error to go by
WIDEST = 4.0


def stretches(state: ModelState, history: History, issues: Integers, changed: Floats) -> Floats:
    """(window,): what to multiply the reach by. Sensors that have `changed` level have no say."""
    setup = state.model.setup
    latest = (issues - setup.horizon) // SPACING
    numbers = latest[:, None] - np.arange(CHECKS)
    distinct, places = np.unique(numbers, return_inverse=True)
    # The history holds nothing before these windows, so they go without their drift.
    first_steps = FirstSteps(state, history.sensors(slice(setup.sensors)), has_drift=False)
    misses = np.stack([_checked(state, first_steps, int(number)) for number in distinct])[places]
    misses = np.where(changed[:, None, : setup.sensors] > 0, np.nan, misses)

    ordered = np.sort(misses.reshape(len(issues), -1))  # NaN comes last
    counts = (~np.isnan(ordered)).sum(axis=1)
    ranks = (counts * DEFAULT_LEVEL / 100).astype(np.int64)
    size = np.log(np.nan_to_num(ordered[np.arange(len(issues)), ranks]).clip(1, WIDEST))
    chance = ORDINARY_SWING + LONE_SWING / np.sqrt(counts + 1)
    stretch: Floats = np.exp(size * (size / chance - 1).clip(0, 1), dtype=np.float32)
    return stretch


def _checked(state: ModelState, first_steps: FirstSteps, number: int) -> Floats:
    history, anchor, setup = first_steps.history, state.anchor, state.model.setup
    assert anchor is not None
    row = number * SPACING - history.start
    rows = slice(row + 1 - setup.inputs.steps, row + 1 + setup.horizon)
    depends_on = (
        np.array([number, *state.record.unread]),
        history.readings[rows],
        history.usual.mean[:, row],
        history.calendar.holiday[rows],
        anchor.fitted_share,
        state.calibration.quantiles[: Group.UNUSUAL + 1],
    )
    return remembered(state.model, depends_on, lambda: _misses(state, first_steps, number))


def _misses(state: ModelState, first_steps: FirstSteps, number: int) -> Floats:
    """By sensor: one step's error, as a multiple of its interval's reach on that side."""
    history, steps, slot = first_steps.history, state.model.setup.horizon, number * SPACING
    found = first_steps.at(np.array([slot]))
    forecast, group = found["forecast"], found["group"][:, 0].astype(np.uint8)
    reach = np.stack([found["below"], found["above"]])
    lower, upper = state.calibration.bounds(forecast, reach, group, DEFAULT_LEVEL)
    truth = history.readings[None, slot + 1 - history.start :][:, :steps]
    misses = np.abs(scores(forecast, np.stack([forecast - lower, upper - forecast]), truth))
    sensors = np.arange(misses.shape[2])
    own_step = misses[0, (number + sensors) % steps, sensors]
    return np.where(group[0] <= Group.UNUSUAL, own_step, np.float32(np.nan))
