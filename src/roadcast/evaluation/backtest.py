"""Scoring a forecaster on what followed its training, beside both baselines."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from roadcast.errors import RoadcastError
from roadcast.evaluation.congestion import congestion_speed
from roadcast.forecasting.alignment import Time
from roadcast.forecasting.block import BASES, ForecastBlock
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.intervals import DEFAULT_LEVEL, check_level
from roadcast.network import Measure, Network
from roadcast.progress import logger, progress
from roadcast.scoring.metrics import MAPE_FLOOR, Errors
from roadcast.scoring.onsets import Onsets
from roadcast.scoring.regimes import Regimes
from roadcast.scoring.shares import Mask, Mean, geh_under_5, pinball, within_20_percent
from roadcast.scoring.significance import Comparison, compare
from roadcast.sources import Data, as_network

BASELINES = ("persistence", "climatology")

Observer = Callable[[ForecastBlock], None]


class Evaluation:
    """Scores of a model and its baselines on the same cells, gathered as forecasts stream by.

    Keys name the forecaster: "model", "persistence" (the last value observed) or "climatology"
    (the model's own usual value).
    """

    def __init__(self, forecaster: Forecaster, network: Network, issues: range, level: float):
        self.forecaster, self.network, self.issues, self.level = forecaster, network, issues, level
        self.measure = forecaster.network.measure
        self.intervals: dict[str, Mean] = defaultdict(Mean)  # coverage, width and pinball
        self.coverage_where: dict[str, Mean] = defaultdict(Mean)  # by basis, and when congested
        self.pass_marks: dict[str, dict[str, Mean]] = defaultdict(lambda: defaultdict(Mean))
        self._errors: dict[tuple[str, str], list[Errors]] = defaultdict(list)
        self._congested: list[tuple[Mask, Mask]] = []
        self._threshold = pd.Series(congestion_speed(forecaster), forecaster.network.sensors.index)
        period = network.between(issues.start, issues.stop + forecaster.horizon).readings
        factor = network.measure.factor_to(self.measure, network.clock.step)
        self._regimes = Regimes.of(period, self.measure.quantity == "speed", factor)

    def __repr__(self) -> str:
        return f"{self.forecaster.name}, {self.measure.label}\n{self.to_frame().round(3)}"

    def add(self, block: ForecastBlock) -> None:
        truth, scored = block.truth, ~np.isnan(block.truth)
        calendar = block.clock.calendar(range(block.issues[0], self._last_slot(block) + 1))
        rows = block.issues[:, None] - block.issues[0] + np.arange(1, truth.shape[1] + 1)
        before = np.concatenate([block.persistence, truth[:, :-1]], axis=1)
        parts = self._regimes.label(truth, before) | {"holiday": calendar.holiday[rows][..., None]}
        truths = {part: np.where(cells, truth, np.nan) for part, cells in parts.items()}
        for name, forecast in block.beside_baselines().items():
            self._errors["all", name].append(Errors.of(forecast, truth))
            for part, values in truths.items():
                self._errors[part, name].append(Errors.of(forecast, values).over_windows())
            if self.measure.quantity == "speed":
                passed = within_20_percent(forecast, truth)
                self.pass_marks["within_20_percent"][name].add(passed, scored)
            elif self.measure.quantity == "flow" and self.measure.unit:
                hourly = self.measure.factor_to(Measure("flow", "veh/h"), block.clock.step)
                passed = geh_under_5(forecast * hourly, truth * hourly)
                self.pass_marks["geh_under_5"][name].add(passed, scored)

        threshold = self._threshold.reindex(block.sensors).to_numpy()
        congested = block.persistence < threshold
        self._congested.append((congested[:, 0], (block.forecast < threshold).max(axis=1)))
        lower, upper = block.interval(self.level)
        covered = (lower <= truth) & (truth <= upper)
        self.intervals["coverage"].add(covered, scored)
        self.intervals["width"].add(upper - lower, scored)
        self.intervals["pinball"].add(pinball(lower, upper, truth, self.level), scored)
        where = {basis: block.basis[:, None] == code for code, basis in enumerate(BASES)}
        for state, sensors in (where | {"congested": congested & where["live"]}).items():
            if sensors.any():
                self.coverage_where[state].add(covered, scored & sensors)

    @cached_property
    def errors(self) -> dict[str, Errors]:
        """By window and step, over all scored cells."""
        return self.errors_in("all")

    def errors_in(self, part: str) -> dict[str, Errors]:
        """Over the cells of one part: stable, peak, rapid or holiday."""
        return {name: Errors.joined(self._errors[part, name]) for name in ("model", *BASELINES)}

    @cached_property
    def versus(self) -> dict[str, Comparison]:
        """The model's MAE minus each baseline's."""
        return {name: compare(self.errors["model"], self.errors[name]) for name in BASELINES}

    @cached_property
    def onsets(self) -> Onsets | None:
        """For speed only."""
        if self.measure.quantity != "speed":
            return None
        congested, warned = map(np.concatenate, zip(*self._congested, strict=True))
        return Onsets.of(congested, warned, self.forecaster.horizon)

    def to_frame(self) -> pd.DataFrame:
        """Pooled scores, a row for each forecaster."""
        return pd.DataFrame([e.pooled() for e in self.errors.values()], list(self.errors))

    def to_dict(self) -> dict[str, Any]:
        """Everything, as `roadcast evaluate --json` prints it. Shares run from 0 to 1."""
        clock = self.network.clock
        parts = {part: self.errors_in(part) for part in ("stable", "peak", "rapid", "holiday")}
        return {
            "model": self.forecaster.name,
            **asdict(self.measure),
            "first_issue": clock.time(self.issues[0]).isoformat(),
            "last_issue": clock.time(self.issues[-1]).isoformat(),
            "mape_floor": MAPE_FLOOR,
            **self.errors["model"].to_dict(),
            "baselines": {
                name: self.errors[name].to_dict() | {"gap": asdict(self.versus[name].overall)}
                for name in BASELINES
            },
            "intervals": {
                "level": self.level,
                **{name: mean.value for name, mean in self.intervals.items()},
                **{f"{name}_by_step": mean.by_step for name, mean in self.intervals.items()},
                "coverage_where": {
                    state: {"coverage": mean.value, "cells": mean.cells}
                    for state, mean in self.coverage_where.items()
                },
            },
            "parts": {
                part: {name: each.pooled() for name, each in errors.items()}
                for part, errors in parts.items()
                if errors["model"].cells
            },
            **{
                mark: {name: mean.value for name, mean in shares.items()}
                for mark, shares in self.pass_marks.items()
            },
            **({"congestion_onsets": asdict(self.onsets)} if self.onsets else {}),
        }

    def _last_slot(self, block: ForecastBlock) -> int:
        return int(block.issues[-1]) + self.forecaster.horizon


def evaluate(
    forecaster: Forecaster,
    network: Network | Data,
    *,
    since: Time | None = None,
    level: float = DEFAULT_LEVEL,
    observers: Sequence[Observer] = (),
) -> Evaluation:
    """Backtest from every slot after the model's own data, or from `since`.

    Real zeros are scored, and distrusted readings are not. Each observer sees every block.
    """
    check_level(level)
    network = forecaster.aligned(as_network(network, forecaster.network))
    issues = unseen_issues(forecaster, network, since)
    evaluation = Evaluation(forecaster, network, issues, level)
    observe(forecaster.forecast_blocks(network, issues), len(issues), [evaluation.add, *observers])
    if not evaluation.errors["model"].cells:
        raise RoadcastError(
            "No trusted reading follows the issue times, so there is nothing to score; "
            "see `roadcast inspect`."
        )
    return evaluation


def unseen_issues(forecaster: Forecaster, network: Network, since: Time | None) -> range:
    """The slots to backtest from, in a network on the model's clock."""
    fitted_to = forecaster.record.stop - 1
    first = max(fitted_to, network.start) if since is None else network.since(since).start
    ends = forecaster.network.clock.time(fitted_to)
    if since is None and network.stop - 1 <= fitted_to:
        raise RoadcastError(
            f"The data has nothing after {ends}, where the model's own data ends; hold some back "
            "with `roadcast fit --until TIME`, or use `roadcast benchmark`."
        )
    if first >= network.stop - 1:
        raise RoadcastError("No reading follows the first issue time; give more data.")
    if first < fitted_to:
        logger.warning("The model was fitted on data up to %s, so scores flatter it.", ends)
    return range(first, network.stop - 1)


def observe(blocks: Iterable[ForecastBlock], windows: int, observers: Sequence[Observer]) -> None:
    with progress("scoring", windows) as advance:
        for block in blocks:
            for observer in observers:
                observer(block)
            advance(len(block.issues))
