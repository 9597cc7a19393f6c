"""The planning protocol: hourly forecasts of the next week, issued late each evening."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from roadcast.errors import RoadcastError
from roadcast.evaluation.protocol import Protocol
from roadcast.evaluation.truth import Truth
from roadcast.models.base import Track
from roadcast.network import Measure, Network, describe_span
from roadcast.network.clock import HOUR, Integers
from roadcast.scoring.means import Mask
from roadcast.scoring.splits import Split

DAY_STEPS, WEEK_STEPS = 24, 168
FITTED_PERCENT = 80
ISSUE_HOUR = 23
PAIRS = 400


@dataclass(frozen=True)
class PlanningProtocol(Protocol):
    """A fit sees the first 80% of the hours. A sample of pairs of day and sensor is scored."""

    draws: int = PAIRS

    name: ClassVar[str] = "planning"
    default_track: ClassVar[Track | None] = "open"

    @classmethod
    def of(cls, network: Network) -> Self:
        """The protocol on a network with any step that divides an hour."""
        shares = FITTED_PERCENT, 0, 100 - FITTED_PERCENT
        protocol = cls(hourly_means(network), shares, horizon=WEEK_STEPS)
        if not protocol.pairs.any():
            raise RoadcastError(
                "The planning protocol needs about six weeks of data, and a sensor that reads for "
                "most of two weeks running near their end; give a longer history."
            )
        return protocol

    def __str__(self) -> str:
        return f"planning protocol, on {self.pairs.sum()} pairs of day and sensor"

    @cached_property
    def split(self) -> Split:
        slots = self.network.slots
        fitted = slots[: len(slots) * FITTED_PERCENT // 100]
        first = fitted.stop + (ISSUE_HOUR - fitted.stop) % DAY_STEPS
        return Split(fitted, range(0), range(first, slots.stop - WEEK_STEPS, DAY_STEPS))

    @property
    def border(self) -> None:
        return None

    @property
    def before_test(self) -> Network:
        return self._before(self.split.training.stop)

    @cached_property
    def truth(self) -> Truth:
        return Truth.of(self.network, "zeros", self.pairs)

    @cached_property
    def pairs(self) -> Mask:
        """Which (issue row, sensor) are scored.

        They are drawn from those with readings for over half the week before and the week after.
        """
        network = self.network
        rows = np.array(self.split.test, np.int64) - network.start
        seen: Integers = np.cumsum(network.readings > 0, axis=0)
        before, after = seen[rows] - seen[rows - WEEK_STEPS], seen[rows + WEEK_STEPS] - seen[rows]
        # The draw takes the sensors in the plain order of their ids' characters.
        order = np.argsort(network.ids)
        day, position = np.nonzero(np.minimum(before, after)[:, order] > WEEK_STEPS / 2)
        drawn = np.random.default_rng(0).choice(len(day), min(self.draws, len(day)), replace=False)
        pairs = np.zeros(network.readings.shape, bool)
        pairs[rows[day[drawn]], order[position[drawn]]] = True
        return pairs


def hourly_means(network: Network) -> Network:
    """The mean reading in each hour of the local wall clock, so that every day has 24."""
    step, measure = network.clock.step, network.measure
    if HOUR % step:
        raise RoadcastError(
            f"The planning protocol is hourly, and a step of {describe_span(step)} does not "
            "divide an hour; use the standard protocol."
        )
    means = network.to_frame().tz_localize(None).resample("h").mean()
    if measure.unit == "veh" and step != HOUR:
        measure = Measure("flow")  # a mean of shorter counts is not a count for the hour
    clock = replace(network.clock, step=HOUR, timezone=None, phase=0)
    readings = np.ascontiguousarray(means, np.float32)
    start = clock.slot(means.index[0])
    known = network.known and network.known.on_clock(clock)
    return replace(
        network, readings=readings, start=start, clock=clock, measure=measure, known=known
    )
