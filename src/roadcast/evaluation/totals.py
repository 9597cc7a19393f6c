"""A backtest of totals, in which groups take the place of sensors, and periods that of steps.

No gap is filled. Forecasts and truth are added up over the same trusted readings: those of each
member that has them for most of the period.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from roadcast.errors import RoadcastError
from roadcast.evaluation.backtest import Backtest, ScoredBlock, Source
from roadcast.evaluation.baselines import Baselines
from roadcast.evaluation.forecasts import Bounds, Forecasts, ModelForecasts, converted, in_blocks
from roadcast.evaluation.truth import (
    MISSING,
    NO_FORECAST,
    NOT_SAMPLED,
    OUTSIDE_THE_DATA,
    SCORED,
    Targets,
    Truth,
)
from roadcast.forecasting.block import Codes, ForecastBlock
from roadcast.forecasting.totals.adding import Adder, Margins
from roadcast.forecasting.totals.periods import Periods
from roadcast.forecasting.totals.plan import Totals
from roadcast.network import Floats, Network
from roadcast.network.clock import DAY, Integers
from roadcast.scoring.means import Mask
from roadcast.windows.corruptions import Corruption

LEAST_READ = 0.9  # of a period's slots, for a sensor to count in it


class _Offer(NamedTuple):
    """One source's forecasts from one issue time."""

    values: Floats  # (step, sensor)
    margins: Callable[[Periods, Mask], Margins] | None = None  # only a model knows them


class _Scored(NamedTuple):
    """One issue time's totals, as (period, group)."""

    truth: Floats
    fates: Codes
    forecasts: dict[str, Floats]
    margins: dict[str, Margins]


@dataclass(frozen=True, kw_only=True)
class TotalsBacktest(Backtest):
    """With whole days, its clock is daily, and a day's truth is the total that starts on it."""

    cells: Backtest
    totals: Totals

    @classmethod
    def of(cls, cells: Backtest, totals: Totals) -> Self:
        """The totals of a backtest's cells, from the issue times that cover a whole period."""
        totals.check_horizon(cells.issues, cells.horizon)
        each = [totals.periods(issue, cells.horizon) for issue in cells.issues.tolist()]
        covered = [periods for periods in each if periods]
        issues = np.array([periods.issue for periods in covered])
        cells = replace(cells, issues=issues)
        if totals.days is not None:
            issues = np.array([totals.clock.day(issue + 1) - 1 for issue in issues.tolist()])
        return cls(
            _truth_of_totals(cells.truth, totals),
            issues,
            max(map(len, covered)),
            cells.subject,
            cells.rivals,
            cells.level,
            (*cells.notes, *_how_gaps_count(cells, totals)),
            cells=cells,
            totals=totals,
        )

    @property
    def of_cells(self) -> Backtest:
        return self.cells

    @property
    def stride(self) -> int:
        return self.totals.days or 1

    @property
    def overlap(self) -> int:
        return self.cells.overlap

    @property
    def label(self) -> str:
        kind = "mean" if self.totals.factor is None else "total"
        days = {None: "", 1: "daily "}.get(self.totals.days, f"{self.totals.days}-day ")
        return f"{days}{kind} {super().label}{' of groups' * (self.members == 'group')}"

    @property
    def members(self) -> str:
        groups = self.totals.groups
        return "sensor" if groups.names.equals(groups.sensors) else "group"

    def blocks(self) -> Iterator[ScoredBlock]:
        cells, done = self.cells, 0
        baselines = Baselines(cells.truth, cells.horizon, holds_a_day=self.totals.days is not None)
        offers = {name: self._offers(source) for name, source in cells.sources.items()}
        for run in in_blocks(cells.issues, cells.horizon, len(cells.truth.network.sensors)):
            simple, scored = baselines.forecasts(run), []
            for window, issue in enumerate(run.tolist()):
                offered = {name: next(each) for name, each in offers.items()}
                for name, values in simple.items():
                    shape = cells.horizon, values.shape[2]
                    offered[name] = _Offer(np.broadcast_to(values[window], shape))
                scored.append(self._scored(self.totals.periods(issue, cells.horizon), offered))
            yield self._stacked(self.issues[done : done + len(run)], scored)
            done += len(run)

    def model_blocks(self, corrupt: Corruption | None = None) -> Iterator[ForecastBlock]:
        raise RoadcastError("Damage is scored by sensor and step; drop --total and --groups.")

    def _offers(self, source: Source) -> Iterator[_Offer]:
        cells, network = self.cells, self.cells.truth.network
        for forecasts in source.stream(network, cells.issues, cells.horizon):
            if not isinstance(source, ModelForecasts) or forecasts.block is None:
                yield from map(_Offer, forecasts.values)
                continue
            adder = Adder(self.totals, forecasts.block)
            reordered = partial(converted, network.sensors.index, forecasts.block.sensors, 1)
            for window, values in enumerate(forecasts.values):
                margins = partial(_margins, adder, window, reordered, source.factor_to(network))
                yield _Offer(values, margins)

    def _scored(self, periods: Periods, offers: Mapping[str, _Offer]) -> _Scored:
        truth, totals = self.cells.truth, self.totals
        readings = truth.values[truth.rows(np.array(periods.slots))]
        so_far = readings[: len(periods.past)]
        values = {name: periods.joined(so_far, offer.values) for name, offer in offers.items()}
        counted = _counted(periods, ~np.isnan(sum(values.values(), readings)))
        actual = totals.of(periods, readings, counted)

        is_unread = np.isnan(totals.of(periods, readings, _counted(periods, ~np.isnan(readings))))
        is_outside = periods.edges[1:, None] > truth.network.stop
        fates = np.select(
            [~np.isnan(actual), ~is_unread, is_outside],
            [SCORED, NO_FORECAST, OUTSIDE_THE_DATA],
            MISSING,
        )
        return _Scored(
            actual,
            fates.astype(np.uint8),
            {name: totals.of(periods, each, counted) for name, each in values.items()},
            {name: each.margins(periods, counted) for name, each in offers.items() if each.margins},
        )

    def _stacked(self, issues: Integers, scored: list[_Scored]) -> ScoredBlock:
        def stacked(values: list[np.ndarray], blank: float = np.nan) -> np.ndarray:
            """An issue time may cover fewer periods than the others."""
            whole = np.full((len(values), self.horizon, values[0].shape[1]), blank, values[0].dtype)
            for window, own in enumerate(values):
                whole[window, : len(own)] = own
            return whole

        def interval(name: str, level: float) -> Bounds | None:
            if name not in scored[0].margins:
                return None
            below, above = zip(*(each.margins[name](level) for each in scored), strict=True)
            return forecasts[name] - stacked([*below]), forecasts[name] + stacked([*above])

        forecasts = {
            name: stacked([each.forecasts[name] for each in scored]) for name in scored[0].forecasts
        }
        targets = Targets(
            self.truth.rows(self.slots_after(issues)),
            stacked([each.truth for each in scored]),
            stacked([each.fates for each in scored], NOT_SAMPLED),
        )
        intervals = {name: found for name in self.sources if (found := interval(name, self.level))}
        subject = Forecasts(issues, forecasts["model"], partial(interval, "model"))
        return ScoredBlock(subject, targets, forecasts, intervals)


def _margins(
    adder: Adder,
    window: int,
    reordered: Callable[[Floats], Floats],
    factor: float,
    periods: Periods,
    counted: Mask,
) -> Margins:
    """A model's margins for the cells that count, in the scored unit."""
    margins = adder.margins(window, periods, counted=reordered(counted.astype(np.float32)) == 1)
    return lambda level: margins(level) * np.float32(factor)


def _counted(periods: Periods, is_read: Mask) -> Mask:
    """The (slot, sensor) readings of the sensors that have enough of them in each period."""
    has_enough = periods.sums(is_read) >= LEAST_READ * np.diff(periods.edges)[:, None]
    # Or else a day that is nearly over could be scored with no forecast in it.
    has_enough &= periods.sums(periods.joined(0, is_read[len(periods.past) :])) > 0
    counted: Mask = is_read & periods.spread(has_enough)
    return counted


def _truth_of_totals(truth: Truth, totals: Totals) -> Truth:
    """For sorting totals into regimes, and for placing them in time."""
    network, clock = truth.network, totals.clock
    if totals.days is None:
        start, each = network.start, [totals.periods(network.start - 1, len(network))]
    else:
        start, clock = clock.day(network.start), replace(clock, step=DAY, phase=0)
        days = range(start, totals.clock.day(network.stop - 1) + 1 + totals.days)
        midnights = np.array([totals.clock.first_slot(day) for day in days])
        spans = np.column_stack([midnights[: -totals.days], midnights[totals.days :]])
        each = [Periods(edges[0] - 1, edges) for edges in spans]
    rows = []
    for periods in each:
        readings = truth.values[truth.rows(np.array(periods.slots))]
        rows.append(totals.of(periods, readings, _counted(periods, ~np.isnan(readings))))
    places = totals.groups.places(network.sensors)
    return Truth.as_read(
        Network(np.vstack(rows), start, clock, places, totals.measure, notes=network.notes)
    )


def _how_gaps_count(cells: Backtest, totals: Totals) -> Iterator[str]:
    truth = cells.truth
    scored = range(int(cells.issues[0]) + 1, min(cells.stop, truth.network.stop))
    is_read = ~np.isnan(truth.values[truth.rows(np.array(scored))])
    share = totals.groups.sums(is_read.mean(axis=0)).sum() / totals.groups.members.sum()
    if share < 1:
        enough = "a reading" if totals.days is None else f"{LEAST_READ:.0%} of a period's readings"
        yield (
            f"No gap is filled, and {1 - share:.1%} of the readings are missing or distrusted. A "
            f"sensor counts where it has {enough}, and its forecasts are added up over those alone."
        )
    if totals.days is not None:
        yield "For totals, persistence repeats the last 24 hours of readings."
