"""What a fit learned of the known inputs."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np

from roadcast.anchors.diary import HOURS
from roadcast.effects.signals import Felt, Signal
from roadcast.network import Floats
from roadcast.network.clock import Integers

MEAN, PRESENCE, OFFSET = range(3)
_ARRAYS = ("curves", "by_hour", "by_sensor", "sizes", "met")


@dataclass(frozen=True)
class Term:
    """One signal's effect. Its log is the curves' sum, times the hour's and sensor's strengths."""

    signal: Signal
    curves: Floats  # (view, knot)
    by_hour: Floats  # (48,): the hours of a working day, then of a rest day
    by_sensor: Floats  # the last is for any sensor that has come since
    spread: float  # the standard deviation of the curves' sum, from week to week
    fade_hours: float  # how long a departure of that sum lasts
    sizes: Floats  # (knot,): the sum times the hour's strength, on average in training
    met: Floats  # like `by_sensor`: 1 where the signal occurred in training

    def summed(self, felt: Felt) -> Floats:
        """(slot, column); NaN where the input is missing."""
        total: Floats = np.sum([felt.through(*each) for each in enumerate(self.curves)], axis=0)
        return total

    def strengths(self, sensors: int) -> Floats:
        return self.by_sensor.take(np.arange(sensors), mode="clip")


@dataclass(frozen=True)
class Effects:
    terms: tuple[Term, ...] = ()
    tried: dict[str, list[str]] = field(default_factory=dict)  # each input's labels, useful or not
    hindsight: int = 0
    """The slot where training ended. What was published by then counts for every earlier slot."""

    def for_sensors(self, places: Integers) -> Self:
        """For other sensors, given each one's place among these, or -1."""

        def moved(term: Term) -> Term:
            chosen = np.append(places.clip(max=len(term.by_sensor) - 1), -1)
            return replace(term, by_sensor=term.by_sensor[chosen], met=term.met[chosen])

        return replace(self, terms=tuple(map(moved, self.terms)))

    def without(self, names: list[str]) -> Self:
        terms = tuple(term for term in self.terms if term.signal.name not in names)
        return replace(self, terms=terms)

    def blank_typical(self) -> Floats:
        """(term, 3, hour): the recent `MEAN` of each sum of curves, the `PRESENCE` of its input as
        a share of recent days, and the `OFFSET` that is taken from the sum.
        """
        typical = np.zeros((len(self.terms), 3, HOURS), np.float32)
        typical[:, PRESENCE] = 1
        return typical

    def to_dict(self) -> dict[str, Any]:
        terms = [
            asdict(term) | {name: getattr(term, name).tolist() for name in _ARRAYS}
            for term in self.terms
        ]
        return {"terms": terms, "tried": self.tried, "hindsight": self.hindsight}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        def term(fields: dict[str, Any]) -> Term:
            signal = Signal(**fields["signal"] | {"knots": tuple(fields["signal"]["knots"])})
            arrays: dict[str, Any] = {name: np.array(fields[name], np.float32) for name in _ARRAYS}
            return Term(signal, **arrays, spread=fields["spread"], fade_hours=fields["fade_hours"])

        return cls(tuple(map(term, saved["terms"])), saved["tried"], saved["hindsight"])


def by_sensor(by_column: Floats, column_of: Integers, strengths: Floats) -> Floats:
    """(..., column) values as (..., sensor), times each sensor's strength."""
    return (by_column if by_column.shape[-1] == 1 else by_column[..., column_of]) * strengths
