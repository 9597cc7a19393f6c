"""Running the day network, and laying what it says on the slots after each issue time."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roadcast.anchors.diary import HOURS, hours_of
from roadcast.anchors.levels import group_of
from roadcast.forecasting.evidence import Evidence
from roadcast.forecasting.recalibration import Recalibration
from roadcast.forecasting.remembering import digest_of, remembered
from roadcast.forecasting.resampling import noise_within_hours, resampled, slot_weights
from roadcast.models.days.almanac import DAYS_AHEAD, Almanac
from roadcast.models.days.model import DayNetwork
from roadcast.network import Floats
from roadcast.network.clock import HOUR, Integers

MARGIN_HOURS = 4  # forecast beyond the last slot, for interpolation and a change of the clocks
HOURS_REMEMBERED = 3


class DaysAhead(NamedTuple):
    """In the readings' unit, as (window, step, sensor). NaN for a sensor with no finished hour."""

    forecast: Floats
    usual: Floats
    reach: Floats  # (2, window, step, sensor)
    lately: Floats  # (window, 1, sensor): the last 24 hours' readings over their usual
    stretch: Floats  # (window, 1, 1): what the latest errors ask of the first steps' own reach
    skipped: NDArray[np.bool_]  # (window, 1, sensor): left at 0 by thinning


class _Hour(NamedTuple):
    """What all the issue times within one hour share."""

    values: Floats  # (hour from yesterday's first, 4 x sensor): forecast, usual and reach
    lately: Floats  # (sensor,)
    stretches: tuple[float, float]  # of the reach, in the first 24 hours and after them


class DayForecaster:
    """Forecasts from the slots that `evidence` surrounds. Only finished hours are used.

    The first `peers` sensors speak for the network.
    `withheld` is a number of slots before each issue time that it must do without.
    Only one sensor in every `thinning` is forecast, each in its turn.
    """

    def __init__(
        self,
        network: DayNetwork,
        evidence: Evidence,
        peers: int,
        recalibration: Recalibration | None,
        withheld: int = 0,
        thinning: int = 1,
    ) -> None:
        self._network, self._evidence, self._recalibration = network, evidence, recalibration
        self._clock, self._sensors = evidence.memory.tail.clock, len(evidence.memory.last_seen)
        self._peers, self._thinning = peers, thinning
        self._latest: dict[int, _Hour] = {}
        self._withheld, self._is_fine = withheld, self._clock.step < HOUR

    def forecast(self, issues: Integers, steps: int) -> DaysAhead:
        """`steps` must be the same in every call."""
        slots = range(int(issues[0]) + 1, int(issues[-1]) + steps + 1)
        first_rows = issues - issues[0]
        unknown = range(slots.start - self._withheld, slots.stop)
        known = hours_of(unknown, self._clock)[0][first_rows].tolist()  # each first unfinished hour
        hours, weights = slot_weights(slots, self._clock)
        values = np.empty((4, len(issues), steps, self._sensors), np.float32)
        stretch = np.ones((len(issues), 1, 1), np.float32)
        lately = np.empty((len(issues), 1, self._sensors), np.float32)
        for window, hour in enumerate(self._hours(known, steps + self._withheld)):
            rows, today = slice(first_rows[window], None), (known[window] - 1) // HOURS
            targets = hours[rows][:steps]
            by_slot = resampled(hour.values, targets - (today - 1) * HOURS, weights[rows][:steps])
            values[:, window] = by_slot.reshape(steps, 4, -1).transpose(1, 0, 2)
            lately[window], (soon, later) = hour.lately, hour.stretches
            is_soon = targets.min(axis=1, keepdims=True) < known[window] + HOURS
            values[2:, window] *= np.where(is_soon, np.float32(soon), np.float32(later))
            if not self._is_fine:  # errors of hourly means say little of the next few minutes'
                stretch[window] = soon
        values.clip(min=0, out=values)
        if self._is_fine:
            self._add_fine_detail(values, issues, slots)
        self._fill_long_silences(values, issues, slots)
        skipped = ~self._in_turn(known)[:, None]
        return DaysAhead(values[0], values[1], values[2:], lately, stretch, skipped)

    def _in_turn(self, known: list[int]) -> NDArray[np.bool_]:
        """(hour, sensor). The turns are drawn, or they could keep time with the issues' stride."""
        if self._thinning == 1:
            return np.ones((len(known), self._sensors), bool)
        turns = [np.random.default_rng(abs(hour)).integers(self._thinning) for hour in known]
        return np.equal.outer(turns, np.arange(self._sensors) % self._thinning)

    def _hours(self, known: list[int], steps: int) -> list[_Hour]:
        if wanted := sorted(set(known) - self._latest.keys()):
            furthest = max((hour - 1) % HOURS for hour in wanted) + steps * self._clock.step / HOUR
            days = min(math.ceil(furthest + MARGIN_HOURS) // HOURS, DAYS_AHEAD)
            # A live forecast wants one hour, which the next slots will ask for again.
            if len(wanted) == 1 and self._thinning == 1:
                found = remembered(
                    self._network,
                    "hours",
                    [(days, self._recalibration is None, *self._basis_of(wanted[0]))],
                    lambda _: self._predicted(wanted, days),
                    HOURS_REMEMBERED,
                )
            else:
                found = self._predicted(wanted, days)
            self._latest = {hour: kept for hour, kept in self._latest.items() if hour in known}
            self._latest.update(zip(wanted, found, strict=True))
        return [self._latest[hour] for hour in known]

    def _basis_of(self, known: int) -> tuple[object, ...]:
        recent, memory = self._evidence.recent_diary, self._evidence.memory
        hours = max(known - recent.first_day * HOURS, 0)
        finished = digest_of(recent.means.reshape(self._sensors, -1)[:, :hours])
        return known, hours, self._clock, self._peers, memory.diary_digest, finished

    def _predicted(self, known: list[int], days: int) -> list[_Hour]:
        sensors, (places, chosen) = self._sensors, np.nonzero(self._in_turn(known))
        found = self._network.predict(self._almanac, chosen, np.take(known, places), days)
        by_hour = np.zeros((len(known), found.shape[2], 4, sensors), np.float32)
        by_hour[places, :, :, chosen] = found.transpose(1, 2, 0)
        return [
            _Hour(values, self._lately(values, hour), self._stretches((hour - 1) // HOURS))
            for hour, values in zip(
                known, by_hour.reshape(len(known), -1, 4 * sensors), strict=True
            )
        ]

    def _stretches(self, today: int) -> tuple[float, float]:
        if self._recalibration is None:
            return 1, 1
        return self._recalibration.stretch(today, self._almanac, self._evidence.diary)

    @cached_property
    def _almanac(self) -> Almanac:
        if self._recalibration is not None:
            self._recalibration.follow(self._evidence.diary)
        return Almanac.of(self._evidence.diary, self._clock, self._peers)

    def _lately(self, hourly: Floats, known: int) -> Floats:
        diary, sensors = self._evidence.diary, self._sensors
        stop = max(known - diary.first_day * HOURS, 0)
        actual = diary.means.reshape(sensors, -1)[:, max(stop - HOURS, 0) : stop].T
        last = HOURS + (known - 1) % HOURS + 1
        usual = hourly[last - len(actual) : last, sensors : 2 * sensors]
        seen = ~np.isnan(actual + usual)
        total, expected = (each.sum(axis=0, where=seen) for each in (actual, usual))
        ratios: Floats = np.divide(total, expected, out=np.ones_like(total), where=expected > 0)
        return ratios

    def _add_fine_detail(self, values: Floats, issues: Integers, slots: range) -> None:
        """Give each slot its usual share of its hour, and widen the reach for a slot's noise."""
        calendar, history = self._clock.calendar(slots), self._evidence.history
        rows = (issues - issues[0])[:, None] + np.arange(values.shape[2])
        shape = self._evidence.memory.shape_within_hours
        values[:2] *= shape[group_of("working", calendar)[rows], calendar.slot_of_day[rows]]
        span = self._evidence.memory.lookback
        stops = issues + 1 - history.start
        recent = history.readings[stops[0] - span : stops[-1]]
        noise = noise_within_hours(recent, issues - issues[0] + span - 1, span - 1)[:, None]
        variance = np.square(noise) * values[0] * np.float32(1 - self._clock.step / HOUR)
        np.sqrt(np.square(values[2:]) + variance, out=values[2:])

    def _fill_long_silences(self, values: Floats, issues: Integers, slots: range) -> None:
        """A sensor silent for longer than the diary reaches still has its mean day."""
        windows, sensors = np.nonzero(np.isnan(values[0, :, 0]))
        if len(sensors):
            rows = (issues - issues[0])[windows, None] + np.arange(values.shape[2])
            mean_day = self._evidence.memory.climatology.mean_day()
            usual = mean_day[self._clock.calendar(slots).slot_of_day[rows], sensors[:, None]]
            values[:, windows, :, sensors] = np.stack([usual, usual, usual / 2, usual / 2], axis=1)
