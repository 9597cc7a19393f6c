"""Which totals were asked for, and whether the readings add up or average."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from roadcast.errors import RoadcastError
from roadcast.forecasting.options import LONGEST_DAYS
from roadcast.forecasting.totals.groups import Groups, GroupsData
from roadcast.forecasting.totals.periods import Periods
from roadcast.forecasting.units import apparent_quantity
from roadcast.network import Clock, Floats, Measure, Network, describe_span
from roadcast.network.clock import DAY, HOUR, Integers
from roadcast.network.network import reindexed
from roadcast.network.spans import Span, seconds_in
from roadcast.progress import logger

VEHICLES = Measure("flow", "veh")


@dataclass(frozen=True)
class Totals:
    """How (slot, sensor) values become (period, group) totals."""

    clock: Clock
    groups: Groups
    days: int | None  # in a period; None for each step alone
    factor: float | None  # by which a sum is multiplied; None where the readings average
    measure: Measure  # of the totals

    @classmethod
    def asked(cls, network: Network, total: Span | None, groups: GroupsData | None) -> Self:
        """For a network that has all the sensors, and readings that show what it measures."""
        days, measure = None if total is None else days_in(total), network.measure
        sensors = network.sensors.index
        members = Groups.singly(sensors) if groups is None else Groups.read(groups, network)
        if (measure.quantity or _assumed_quantity(network)) != "flow":
            return cls(network.clock, members, days, None, measure)
        if days is None:  # rates add up across sensors as they are
            return cls(network.clock, members, days, 1.0, measure)
        if measure.unit is None and network.clock.step != HOUR:
            logger.warning(
                "The readings state no unit, so each is added up as the vehicles in its %s. "
                "If they are hourly rates, give the unit veh/h.",
                describe_span(network.clock.step),
            )
        factor = measure.factor_to(VEHICLES, network.clock.step)
        return cls(network.clock, members, days, factor, VEHICLES)

    def periods(self, issue: int, steps: int) -> Periods:
        return Periods.of(self.clock, issue, steps, self.days)

    def of(self, periods: Periods, values: Floats, counted: np.ndarray | None = None) -> Floats:
        """The totals of (slot, sensor) values, perhaps of some cells only: NaN if it has none."""
        counted = np.ones(values.shape, bool) if counted is None else counted
        sums, cells = (
            self.groups.sums(periods.sums(each)) for each in (np.where(counted, values, 0), counted)
        )
        cells[cells == 0] = np.nan
        return sums / cells if self.factor is None else sums * np.sign(cells) * self.factor

    def check_horizon(self, issues: range | Integers, steps: int) -> None:
        """Refuse a horizon that covers a whole period from none of these issue slots."""
        if self.days is None or any(self.periods(int(issue), steps) for issue in issues):
            return
        clock, last = self.clock, int(issues[-1])
        needed = clock.first_slot(clock.day(last + 1) + self.days) - last - 1
        has, needs = (describe_span(count * clock.step) for count in (steps, needed))
        raise RoadcastError(
            f"The total of {self.days} d that is issued at {clock.time(last)} needs forecasts "
            f"{needs} ahead, and they reach only {has}; forecast or fit with a longer --horizon."
        )


def days_in(total: Span) -> int:
    """A period's length, such as '7d'. A bare number could be days or steps, so is refused."""
    is_bare = str(total).strip().isdecimal() or isinstance(total, int | float)
    if is_bare or seconds_in(total, "total") % DAY:
        raise RoadcastError(f"The total {total} is no number of whole days; give --total 1d or 7d.")
    return seconds_in(total) // DAY


def horizon_for(total: Span, clock: Clock) -> int:
    """The steps that cover the first period from any issue time, even if the clocks go back."""
    if (days := days_in(total)) > LONGEST_DAYS:
        raise RoadcastError(f"pretrained forecasts up to {LONGEST_DAYS} days; shorten --total.")
    seconds = days * DAY + HOUR * clock.follows_elapsed_time
    return min(seconds, LONGEST_DAYS * DAY) // clock.step


def described_by(network: Network, model: Network, mean_day: Floats, issue: int) -> Network:
    """For `Totals.asked`: a model's sensors and any new ones, with the week up to an issue slot.

    The model's mean day comes first, as the readings may be too few to show what they measure.
    """
    ids = model.sensors.index.append(network.sensors.index.difference(model.sensors.index))
    week = network.between(issue + 1 - 7 * network.clock.slots_per_day, issue + 1)
    usual = np.pad(mean_day, [(0, 0), (0, len(ids) - len(model.sensors))], constant_values=np.nan)
    return replace(
        network,
        readings=np.vstack([usual, reindexed(week, ids).readings]),
        sensors=network.sensors.combine_first(model.sensors).reindex(ids),
        measure=max(model.measure, network.measure, key=lambda m: (bool(m.unit), bool(m.quantity))),
        graph=None,
    )


def _assumed_quantity(network: Network) -> str:
    if (quantity := apparent_quantity(network)) is None:
        raise RoadcastError(
            "The readings do not say what they measure, so they could add up or average; "
            "give --quantity flow to add them, or --quantity speed to average them."
        )
    logger.warning(
        "The readings do not say what they measure. They %s. If that is wrong, give the quantity.",
        "look like counts, so are added up"
        if quantity == "flow"
        else "look like speeds, so are averaged",
    )
    return quantity
