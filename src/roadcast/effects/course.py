"""The effects of the known inputs over a run of slots, with a stand-in wherever one is missing."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from roadcast.anchors.diary import HOURS, Diary
from roadcast.anchors.levels import group_of
from roadcast.effects.signals import CONTEXT
from roadcast.effects.terms import Effects, Term
from roadcast.network import Floats, Known, Network
from roadcast.network.clock import HOUR, Integers
from roadcast.network.known import CLOSED_SHARE

TYPICAL_DAYS = 10  # over which an input's typical effect is averaged
LARGEST_LOG = 3.0


class _Track(NamedTuple):
    """One term's sum of curves in each slot."""

    actual: Floats  # (slot, column), with the stand-in where the input is missing
    typical: Floats  # (slot,): its recent mean at that hour, or 0 for an occasional input
    doubt: Floats  # (slot, column): the stand-in's standard error
    column_of: Integers
    by_slot: Floats  # the hours' strengths
    by_sensor: Floats

    def logs(self, values: Floats, rows: Integers | slice) -> Floats:
        """(..., sensor), from (slot, column) values."""
        by_column = values[rows] * self.by_slot[rows][..., None]
        by_sensor = by_column if values.shape[1] == 1 else by_column[..., self.column_of]
        return by_sensor * self.by_sensor


@dataclass(frozen=True)
class Course:
    """Its first slot is a midnight. Values are by slot, in any shape, and then by sensor."""

    start: int
    effects: Effects
    tracks: list[_Track]
    typical: Floats
    """(day, term, 2, hour), at each midnight: the recent mean sum, and how often it was known."""
    open: Floats | None  # (slot, sensor); None if every road is open
    counts_vehicles: bool  # so that a reading is in proportion to the share that is open

    @classmethod
    def of(
        cls,
        effects: Effects,
        known: Known,
        like: Network,
        slots: range,
        typical: Floats,
        known_at: int | None = None,
    ) -> Self:
        """For the sensors of `like`, as known at one slot, or by default as each slot was."""
        clock, sensors = like.clock, like.sensors.index
        calendar = clock.calendar(slots)
        days, hours = calendar.day - calendar.day[0], calendar.slot_of_day * clock.step // HOUR
        kinds = group_of("working", calendar) * HOURS + hours
        context = CONTEXT // clock.step
        longer = range(slots.start - context, slots.stop)
        if known_at is None:
            knowing = range(effects.hindsight, max(effects.hindsight + 1, slots.stop))
        else:
            knowing = range(known_at, known_at + 1)
        by_day, tracks = np.repeat(typical[None], days[-1] + 2, axis=0), []
        for index, term in enumerate(effects.terms):
            felt = term.signal.felt(known, longer, sensors, knowing)
            summed = term.summed(felt)
            if not term.signal.is_occasional:
                _follow(Diary.of(summed[context:], slots.start, clock), by_day[:, index])
            filled = _filled(term, summed, by_day[:, index], days, hours, clock.step)
            strengths = term.by_hour[kinds], term.strengths(len(sensors))
            tracks.append(_Track(*filled, felt.column_of, *strengths))
        shares = known.open_shares(slots, sensors, np.array(slots).clip(knowing[0], knowing[-1]))
        counts_vehicles = like.measure.quantity not in ("speed", "travel-time")
        return cls(slots.start, effects, tracks, by_day, shares, counts_vehicles)

    def factors(self, slots: Integers) -> Floats | None:
        """What a reading is multiplied by, all told; None for 1."""
        rows, factors = slots - self.start, None
        if self.tracks:
            logs = sum(track.logs(track.actual, rows) for track in self.tracks)
            factors = np.exp(np.clip(logs, -LARGEST_LOG, LARGEST_LOG))
        if self.open is not None and self.counts_vehicles:
            factors = self.open[rows] if factors is None else factors * self.open[rows]
        return factors

    def neutral(self, readings: Floats) -> Floats:
        """(slot, sensor) readings as if no input had any effect. A closed road's are blank."""
        slots = np.arange(self.start, self.start + len(readings))
        if self.open is not None:
            is_closed = self.open[: len(readings)] < CLOSED_SHARE
            readings = np.where(is_closed, np.float32(np.nan), readings)
        factors = self.factors(slots)
        return readings if factors is None else readings / factors

    def typical_factors(self, slots: Integers) -> Floats:
        rows = slots - self.start
        logs = sum(track.logs(track.typical[:, None], rows) for track in self.tracks)
        factors: Floats = np.exp(np.clip(logs, -LARGEST_LOG, LARGEST_LOG), dtype=np.float32)
        return factors

    def departures(self, slots: Integers) -> dict[str, Floats]:
        """By input: the log of its effect over its typical effect."""
        found: dict[str, Floats] = {}
        for term, track in zip(self.effects.terms, self.tracks, strict=True):
            logs = track.logs(track.actual - track.typical[:, None], slots - self.start)
            found[term.signal.name] = found.get(term.signal.name, np.float32(0)) + logs
        return found

    def doubt(self, slots: Integers) -> Floats | None:
        """The standard error that missing inputs add to a forecast's log; None for 0."""
        rows = slots - self.start
        parts = [each.logs(each.doubt, rows) for each in self.tracks if each.doubt[rows].any()]
        return np.sqrt(np.square(parts).sum(axis=0)) if parts else None


def _follow(summed: Diary, typical: Floats) -> None:
    """Carry (day, 2, hour) means on from their first day."""
    counts = (~np.isnan(summed.means)).sum(axis=0)
    means = np.nansum(summed.means, axis=0) / counts.clip(1).astype(np.float32)
    for day in range(len(typical) - 1):
        mean, presence = typical[day]
        is_known = counts[day] > 0
        typical[day + 1, 0] = mean + is_known * (means[day] - mean) / TYPICAL_DAYS
        typical[day + 1, 1] = presence + (is_known - presence) / TYPICAL_DAYS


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
    mean, presence = typical[days, :, hours].T
    then = typical[days[:, None], 0, (hours[:, None] - age // HOUR) % HOURS]
    departure = np.nan_to_num(np.take_along_axis(summed, last.clip(0), axis=0) - then)
    actual = mean[:, None] + fade * departure
    # Where the input has long been missing, the errors already seen include its effect.
    doubt = term.spread * np.sqrt(presence[:, None] * (1 - fade**2))
    return actual.astype(np.float32), mean, doubt.astype(np.float32)
