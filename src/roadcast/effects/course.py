"""The effects of the known inputs over a run of slots, with a stand-in wherever one is missing."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from roadcast.anchors.diary import HOURS, Diary
from roadcast.anchors.levels import group_of
from roadcast.effects.signals import CONTEXT, Knowing
from roadcast.effects.terms import MEAN, OFFSET, PRESENCE, Effects, Term, by_sensor
from roadcast.network import Floats, Known, Network
from roadcast.network.clock import HOUR, Integers

TYPICAL_DAYS = 10  # over which an input's typical effect is averaged
RETURN_DAYS = 7  # whose mean gives the level of an input that is back after a long absence
LARGEST_LOG = 3.0


class _Track(NamedTuple):
    """One term's sum of curves in each slot."""

    actual: Floats  # (slot, column), with the stand-in where the input is missing
    typical: Floats  # (slot, 1): its recent mean at that hour, or 0 for an occasional input
    doubt: Floats  # (slot, column): the stand-in's standard error
    column_of: Integers
    by_slot: Floats  # the hours' strengths
    by_sensor: Floats

    def logs(self, values: Floats, rows: Integers) -> Floats:
        """(..., sensor), from (slot, column) values."""
        by_column = values[rows] * self.by_slot[rows][..., None]
        return by_sensor(by_column, self.column_of, self.by_sensor)


@dataclass(frozen=True)
class Course:
    """Its first slot is a midnight. Values are by slot, in any shape, and then by sensor."""

    start: int
    effects: Effects
    tracks: list[_Track]
    typical: Floats  # at the end of its last day; see `Effects.blank_typical`

    @classmethod
    def of(
        cls,
        effects: Effects,
        known: Known,
        like: Network,
        slots: range,
        typical: Floats,
        knowing: Knowing,
    ) -> Self:
        """For the clock and sensors of `like`, from the `typical` effects at the first slot."""
        clock, sensors = like.clock, like.sensors.index
        calendar = clock.calendar(slots)
        days, hours = calendar.day - calendar.day[0], calendar.slot_of_day * clock.step // HOUR
        kinds = group_of("working", calendar) * HOURS + hours
        longer = range(slots.start - CONTEXT // clock.step, slots.stop)
        by_day, tracks = np.repeat(typical[None], days[-1] + 2, axis=0), []
        for term, own in zip(effects.terms, by_day.swapaxes(0, 1), strict=True):

            def week_from(day: int, term: Term = term) -> Floats:
                first, second, stop = (clock.first_slot(day + each) for each in (0, 1, RETURN_DAYS))
                then = int(knowing.at(np.array(second - 1)))
                week = term.signal.felt(known, range(first, stop), sensors, Knowing(then, then))
                return _hourly_means(Diary.of(term.summed(week), first, clock))

            felt = term.signal.felt(known, longer, sensors, knowing)
            summed = term.summed(felt)
            if not term.signal.is_occasional:
                _follow(Diary.of(summed, longer.start, clock), calendar.day[0], own, week_from)
            filled = _filled(term, summed, own, days, hours, clock.step)
            strengths = term.by_hour[kinds], term.strengths(len(sensors))
            tracks.append(_Track(*filled, felt.column_of, *strengths))
        return cls(slots.start, effects, tracks, by_day[-1])

    def factors(self, slots: Integers) -> Floats:
        """What all the inputs together multiply a reading by."""
        return _product(each.logs(each.actual, slots - self.start) for each in self.tracks)

    def typical_factors(self, slots: Integers) -> Floats:
        return _product(each.logs(each.typical, slots - self.start) for each in self.tracks)

    def departures(self, slots: Integers) -> dict[str, Floats]:
        """By input: the log of its effect over its typical effect."""
        found: dict[str, Floats] = {}
        for term, track in zip(self.effects.terms, self.tracks, strict=True):
            logs = track.logs(track.actual - track.typical, slots - self.start)
            found[term.signal.name] = found.get(term.signal.name, np.float32(0)) + logs
        return found

    def doubt(self, slots: Integers) -> Floats | None:
        """The standard error that missing inputs add to a forecast's log; None for 0."""
        rows = slots - self.start
        parts = [each.logs(each.doubt, rows) for each in self.tracks if each.doubt[rows].any()]
        return np.sqrt(np.square(parts).sum(axis=0)) if parts else None


def _product(logs: Iterable[Floats]) -> Floats:
    factors: Floats = np.exp(np.clip(sum(logs), -LARGEST_LOG, LARGEST_LOG))
    return factors


def _hourly_means(summed: Diary) -> Floats:
    """(day, hour), over the columns; NaN where all are missing."""
    with np.errstate(invalid="ignore"):
        means: Floats = np.nansum(summed.means, axis=0) / (~np.isnan(summed.means)).sum(axis=0)
    return means


def _follow(
    summed: Diary, first_day: int, typical: Floats, week_from: Callable[[int], Floats]
) -> None:
    """Carry one term's typical effect on through the days, as the first axis of `typical`.

    While an input is missing, the readings keep whatever it does to them, such as a season's
    warmth. When it returns, that must not count twice, so an offset makes it join on smoothly.
    """
    means = _hourly_means(summed)[first_day - 1 - summed.first_day :]
    for day in range(len(typical) - 1):
        state, is_given = typical[day], ~np.isnan(means[day + 1])
        if is_given.any() and np.isnan(means[day]).all():
            jump = np.nanmean(week_from(first_day + day) - state[OFFSET] - state[MEAN])
            state[OFFSET] += (1 - state[PRESENCE].max()) ** 2 * np.nan_to_num(jump)
        departure = np.nan_to_num(means[day + 1] - state[OFFSET] - state[MEAN])
        typical[day + 1] = state
        typical[day + 1, MEAN] += departure / TYPICAL_DAYS
        typical[day + 1, PRESENCE] += (is_given - state[PRESENCE]) / TYPICAL_DAYS


def _filled(
    term: Term, summed: Floats, typical: Floats, days: Integers, hours: Integers, step: int
) -> tuple[Floats, Floats, Floats]:
    """Where an input is missing, its last departure from the typical fades away.

    `summed` begins `CONTEXT` before the slots of `days` and `hours`.
    """
    context = len(summed) - len(days)
    rows, is_missing = np.arange(len(summed))[:, None], np.isnan(summed)
    last = np.maximum.accumulate(np.where(is_missing, -len(summed), rows))[context:]
    age = (rows[context:] - last) * step
    fade = np.where(age <= CONTEXT, np.exp(-age / (term.fade_hours * HOUR)), 0)
    mean, presence, offset = (typical[days, each, hours, None] for each in (MEAN, PRESENCE, OFFSET))
    mean_then = typical[days[:, None], MEAN, (hours[:, None] - age // HOUR) % HOURS]
    latest = np.take_along_axis(summed, last.clip(0), axis=0)
    actual = mean + fade * np.nan_to_num(latest - offset - mean_then)
    # Where the input has long been missing, the errors already seen include its effect.
    doubt = term.spread * np.sqrt(presence * (1 - fade**2))
    return actual.astype(np.float32), mean, doubt.astype(np.float32)
