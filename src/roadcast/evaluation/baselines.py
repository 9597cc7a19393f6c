"""The forecasts that any other must beat, made from the scored data alone."""

import numpy as np

from roadcast.anchors.climatology import Climatology
from roadcast.anchors.levels import Level
from roadcast.anchors.persistence import latest_of
from roadcast.evaluation.truth import Truth
from roadcast.network import Floats
from roadcast.network.clock import Integers

BASELINES = {
    "persistence": "the last reading",
    "climatology": "the usual pattern",
    "last_week": "the same time last week",
}

# Not a model's levels: a baseline must stay put when a model changes.
_LEVELS = (
    Level("any"),
    Level("working", smoothing_minutes=3.5, shrinkage=1.0, half_life=15),
    Level("holiday", shrinkage=0.5, half_life=6),
)


class Baselines:
    """Forecasts from trusted readings up to each issue time, to be asked for in time order.

    Each forecasts every cell. Without a reading last week, that baseline takes the usual
    pattern; without a finished day, the usual pattern takes the last reading; and a sensor with
    no reading yet takes the mean of the others'.

    One reading says nothing of a day's total, so persistence that `holds_a_day` repeats the last
    24 hours instead, with the usual pattern in their gaps.
    """

    def __init__(self, truth: Truth, horizon: int, holds_a_day: bool = False) -> None:
        self._truth, self._horizon, self._holds_a_day = truth, horizon, holds_a_day
        self._clock, self._start = truth.network.clock, truth.network.start
        sensors = len(truth.network.sensors)
        self._last_seen, self._seen_rows = np.full(sensors, np.nan, np.float32), 0
        self._climatology = Climatology.empty(self._clock, _LEVELS, len(_LEVELS) - 1, sensors)
        self._absorbed_rows = 0
        self._today = range(0)  # the issue slots that `_usual` serves
        self._usual = truth.values[:0]

    def forecasts(self, issues: Integers) -> dict[str, Floats]:
        """Each baseline's (window, step, sensor) forecasts from these slots."""
        last = self._last_readings(issues)[:, None]
        usual = np.stack([self._usual_after(issue) for issue in issues.tolist()])
        np.copyto(usual, last, where=np.isnan(usual))
        last_week = self._truth.values[self._latest_like_rows(issues)]
        np.copyto(last_week, usual, where=np.isnan(last_week))
        if self._holds_a_day:
            day = self._clock.slots_per_day
            repeated = issues[:, None] + 1 - day + np.arange(self._horizon) % day
            last = self._truth.values[self._truth.rows(repeated)]
            np.copyto(last, usual, where=np.isnan(last))
        return {"persistence": last, "climatology": usual, "last_week": last_week}

    def _last_readings(self, issues: Integers) -> Floats:
        last = np.empty((len(issues), len(self._last_seen)), np.float32)
        for window, issue in enumerate(issues):
            unseen = self._truth.values[self._seen_rows : max(issue + 1 - self._start, 0)]
            if len(unseen):
                self._last_seen = latest_of(unseen, self._last_seen)
                self._seen_rows += len(unseen)
            last[window] = self._last_seen
        known = ~np.isnan(last)
        others = last.sum(axis=1, where=known) / known.sum(axis=1).clip(min=1)
        np.copyto(last, others[:, None], where=~known)
        return last

    def _usual_after(self, issue: int) -> Floats:
        """The (step, sensor) pattern of the days that had finished before the issue's day."""
        if issue not in self._today:
            day = self._clock.day(issue)
            self._today = range(self._clock.first_slot(day), self._clock.first_slot(day + 1))
            finished = self._truth.values[
                self._absorbed_rows : max(self._today.start - self._start, 0)
            ]
            if len(finished):
                self._climatology.absorb(finished, self._start + self._absorbed_rows)
                self._absorbed_rows += len(finished)
            reached = range(self._today.start, self._today.stop + self._horizon)
            self._usual = self._climatology.lookup(reached).mean[-1]
        first = issue + 1 - self._today.start
        return self._usual[first : first + self._horizon]

    def _latest_like_rows(self, issues: Integers) -> Integers:
        """For each target, the row as many weeks earlier as it takes to be known at its issue."""
        truth = self._truth
        rows = truth.rows(issues[:, None] + np.arange(1, self._horizon + 1))
        issue_rows, outside = issues[:, None] - self._start, len(truth.network)
        while (unknown := (rows > issue_rows) & (rows != outside)).any():
            rows[unknown] = truth.week_before[rows[unknown]]
        return rows
