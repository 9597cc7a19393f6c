"""A backtest's scores, gathered in bounded memory as its forecasts stream by."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from roadcast.errors import RoadcastError
from roadcast.evaluation.backtest import Backtest, ScoredBlock
from roadcast.evaluation.baselines import BASELINES
from roadcast.evaluation.congestion import congestion_speed, congestion_speed_in, signs
from roadcast.evaluation.findings import caveats, figure, which_is_better
from roadcast.evaluation.forecasts import ModelForecasts
from roadcast.evaluation.truth import DISTRUSTED, CellCounts
from roadcast.forecasting.block import BASES, ForecastBlock
from roadcast.network import Measure, describe_span
from roadcast.progress import progress
from roadcast.scoring.means import Mask, Mean, geh_under_5, pinball, within_20_percent
from roadcast.scoring.metrics import Errors, RunningErrors
from roadcast.scoring.onsets import Onsets
from roadcast.scoring.regimes import Regimes
from roadcast.scoring.significance import Gap, compare

PARTS = ("stable", "peak", "rapid", "holiday")


class Evaluation:
    """Scores of a model or a table, its rivals and the baselines, all on the same cells.

    Dictionaries are keyed by forecaster: "model" for the one being scored, each rival's name,
    and the baselines "persistence", "climatology" and "last_week".

    Attributes:
        names: What to call each forecaster.
        cells: How many cells were scored, and how many were left out and why.
        intervals: By forecaster, its interval's coverage, width and pinball loss.
        coverage_where: A model's coverage by `basis`, and for congested sensors.
        pass_marks: By mark and forecaster, the share of cells that pass.
    """

    def __init__(self, backtest: Backtest) -> None:
        self.backtest, self.network = backtest, backtest.truth.network
        self.issues, self.horizon, self.level = backtest.issues, backtest.horizon, backtest.level
        self.measure = self.network.measure
        self.names = {key: source.name for key, source in backtest.sources.items()}
        if self.names["model"] in BASELINES:
            self.names["model"] = f"the {self.names['model']} model"
        self.names |= {baseline: baseline for baseline in BASELINES}
        self.cells = CellCounts()
        self.cells_by_sensor = np.zeros(len(self.network.sensors), np.int64)
        self.intervals: dict[str, dict[str, Mean]] = defaultdict(lambda: defaultdict(Mean))
        self.coverage_where: dict[str, Mean] = defaultdict(Mean)
        self.pass_marks: dict[str, dict[str, Mean]] = defaultdict(lambda: defaultdict(Mean))
        self._errors: dict[tuple[str, str], RunningErrors] = defaultdict(RunningErrors)
        self._distrusted_error = Mean()
        self._signs: list[tuple[Mask, Mask]] = []

    @classmethod
    def of(
        cls, backtest: Backtest, observers: Sequence[Callable[[ScoredBlock], None]] = ()
    ) -> Self:
        """Run a backtest.

        Args:
            backtest: What to score.
            observers: Each is shown every block, to gather whatever else is wanted.
        """
        evaluation = cls(backtest)
        with progress("scoring", len(backtest.issues)) as advance:
            for block in backtest.blocks():
                for observer in (evaluation._add, *observers):
                    observer(block)
                advance(len(block.issues))
        if not evaluation.cells.scored:
            raise RoadcastError(
                f"There is nothing to score; see `roadcast inspect`. {evaluation.cells}"
            )
        return evaluation

    def __repr__(self) -> str:
        table = self.to_frame()[["mae", "rmse", "mape", "wape"]].rename(self.names).round(3)
        return "\n".join([self.heading, str(table), *self.verdicts.values(), *self.caveats])

    @property
    def heading(self) -> str:
        """What was scored, as a title."""
        cells, (first, last) = self.backtest.of_cells, self.backtest.issued_between
        every = f" every {describe_span(cells.spacing * cells.step)}" if cells.spacing > 1 else ""
        return f"Errors in {self.backtest.label}, issued{every} from {first} to {last}"

    @cached_property
    def errors(self) -> dict[str, Errors]:
        """Each forecaster's errors by step, over all scored cells."""
        return self.errors_in("all")

    def errors_in(self, part: str) -> dict[str, Errors]:
        """Each forecaster's errors over some of the cells.

        Args:
            part: "stable", "peak", "rapid" or "holiday".
        """
        return {key: self._errors[part, key].by_step for key in self.names}

    @cached_property
    def versus(self) -> dict[str, Gap]:
        """The model's MAE minus each other forecaster's, with its bootstrap interval."""
        by_window = {key: self._errors["all", key].by_window for key in self.names}
        own = by_window.pop("model")
        shared = self.backtest.overlap
        return {key: compare(own, each, shared=shared).overall for key, each in by_window.items()}

    @property
    def verdicts(self) -> dict[str, str]:
        """For each other forecaster, a sentence on whether it or the model is better."""
        names = self.names | BASELINES
        return {
            key: which_is_better(names["model"], names[key], gap, self.errors[key].mae)
            for key, gap in self.versus.items()
        }

    @property
    def caveats(self) -> list[str]:
        """What was left out, and whatever else the scores should be read with."""
        counted = [str(self.cells)]
        screened, unscreened = figure(self.errors["model"].mae), figure(self.mae_with_distrusted)
        if unscreened != screened:
            counted.append(
                f"With the distrusted readings scored too, the MAE of {self.names['model']} "
                f"would be {unscreened}, not {screened}."
            )
        return counted + caveats(self.backtest, self.cells_by_sensor)

    @property
    def mae_with_distrusted(self) -> float:
        """The model's MAE if the readings that the health screen distrusts were scored too."""
        errors, (total, cells) = self.errors["model"], self._distrusted_error.sums.sum(axis=1)
        return float((errors.absolute.sum() + total) / (errors.cells + cells))

    @cached_property
    def onsets(self) -> Onsets | None:
        """How well congestion was foreseen: for a model of speed, scored from every slot."""
        if not self._signs or (np.diff(self.issues) != 1).any():
            return None
        congested, warned = map(np.concatenate, zip(*self._signs, strict=True))
        return Onsets.replayed(congested, warned, self.horizon, self.network.clock.step)

    def to_frame(self) -> pd.DataFrame:
        """Pooled scores, a row for each forecaster."""
        frame = pd.DataFrame([each.pooled() for each in self.errors.values()], list(self.errors))
        return frame.assign(left_out=self.cells.left_out)

    def to_dict(self) -> dict[str, Any]:
        """Everything, as `roadcast evaluate --json` prints it. Shares run from 0 to 1."""
        first, last = self.backtest.issued_between
        parts = {part: self.errors_in(part) for part in PARTS}
        return {
            "model": self.backtest.subject.name,
            **asdict(self.measure),
            "scored": self.backtest.label,
            "first_issue": first.isoformat(),
            "last_issue": last.isoformat(),
            "issues": len(self.issues),
            "mape_floor": self.backtest.truth.mape_floor,
            "left_out": self.cells.to_dict(),
            "mae_with_distrusted": self.mae_with_distrusted,
            "caveats": self.caveats,
            **self._scores_of("model"),
            "against": {key: self._scores_of(key) for key in self.backtest.rivals},
            "baselines": {key: self._scores_of(key) for key in BASELINES},
            "parts": {
                part: {key: each.pooled() for key, each in errors.items()}
                for part, errors in parts.items()
                if errors["model"].cells
            },
            **{
                mark: {key: mean.value for key, mean in shares.items()}
                for mark, shares in self.pass_marks.items()
            },
            **({"congestion_onsets": asdict(self.onsets)} if self.onsets else {}),
        }

    def _scores_of(self, key: str) -> dict[str, Any]:
        scores = self.errors[key].to_dict()
        if gap := self.versus.get(key):
            scores |= {"gap": asdict(gap), "verdict": self.verdicts[key]}
        if means := self.intervals.get(key):
            scores["intervals"] = {
                "level": self.level,
                **{name: mean.value for name, mean in means.items()},
                **{f"{name}_by_step": mean.by_step for name, mean in means.items()},
            }
            if key == "model":
                scores["intervals"]["coverage_where"] = {
                    state: {"coverage": mean.value, "cells": mean.cells}
                    for state, mean in self.coverage_where.items()
                }
        return scores

    def _add(self, block: ScoredBlock) -> None:
        self.cells.add(block.targets)
        self.cells_by_sensor += block.targets.scored.sum(axis=(0, 1))
        self._add_errors(block)
        self._add_distrusted(block)
        self._add_pass_marks(block)
        for key, (lower, upper) in block.intervals.items():
            truth, means = block.targets.values, self.intervals[key]
            width, covered = upper - lower, (lower <= truth) & (truth <= upper)
            bounded = block.targets.scored & ~np.isnan(width)
            means["coverage"].add(covered, bounded)
            means["width"].add(width, bounded)
            means["pinball"].add(pinball(lower, upper, truth, self.level), bounded)
            if key == "model" and block.subject.block is not None:
                self._add_states(block.subject.block, covered, bounded)

    def _add_errors(self, block: ScoredBlock) -> None:
        targets, floor = block.targets, self.backtest.truth.mape_floor
        truths = {"all": targets.values}
        for part, slots in self._parts.items():
            if (cells := slots[targets.rows]).any():
                truths[part] = np.where(cells, targets.values, np.float32(np.nan))
        for part, truth in truths.items():
            for key, forecast in block.forecasts.items():
                self._errors[part, key].add(Errors.of(forecast, truth, floor))

    def _add_distrusted(self, block: ScoredBlock) -> None:
        if (distrusted := block.targets.fates >= DISTRUSTED).any():
            readings = self.network.readings.take(block.targets.rows, axis=0, mode="clip")
            errors = np.abs(block.forecasts["model"] - readings)
            self._distrusted_error.add(errors, distrusted & np.isfinite(errors))

    def _add_pass_marks(self, block: ScoredBlock) -> None:
        truth, scored = block.targets.values, block.targets.scored
        suits_geh = not self.backtest.is_totals  # its mark is set for one road's hour
        for key, forecast in block.forecasts.items():
            if self.measure.quantity == "speed":
                passed = within_20_percent(forecast, truth)
                self.pass_marks["within_20_percent"][key].add(passed, scored)
            elif self.measure.quantity == "flow" and self.measure.unit and suits_geh:
                hourly = self.measure.factor_to(Measure("flow", "veh/h"), self.network.clock.step)
                passed = geh_under_5(forecast * hourly, truth * hourly)
                self.pass_marks["geh_under_5"][key].add(passed, scored)

    def _add_states(self, block: ForecastBlock, covered: Mask, scored: Mask) -> None:
        """What only a model can tell: the state of each sensor when it was forecast."""
        states = {basis: block.basis == code for code, basis in enumerate(BASES)}
        if self.measure.quantity == "speed":
            congested, _, warned = signs(block, self._congestion_speed)
            self._signs.append((congested, warned))
            states["congested"] = congested & states["live"]
        for state, sensors in states.items():
            if sensors.any():
                self.coverage_where[state].add(covered, scored & sensors[:, None])

    @cached_property
    def _congestion_speed(self) -> "pd.Series[float]":
        subject = self.backtest.subject
        assert isinstance(subject, ModelForecasts)
        if not subject.is_blank:
            return pd.Series(congestion_speed(subject.forecaster), subject.sensors)
        so_far = self.backtest.truth.values[: self.issues[0] + 1 - self.network.start]
        speeds = congestion_speed_in(replace(self.network, readings=so_far))
        return pd.Series(speeds, self.network.sensors.index)

    @cached_property
    def _parts(self) -> dict[str, Mask]:
        """For each part, which of the truth's (row, sensor) readings lie in it."""
        values, network = self.backtest.truth.values, self.network
        first = max(int(self.issues[0]) - network.start, 0)
        period = values[first : self.backtest.stop - network.start]
        regimes = Regimes.of(period, peak_is_low=self.measure.quantity == "speed")
        parts = {}
        for part, cells in regimes.label(period, np.vstack([period[:1], period[:-1]])).items():
            parts[part] = np.pad(cells, ((first, len(values) - first - len(period)), (0, 0)))
        holiday = network.clock.calendar(range(network.start, network.stop + 1)).holiday
        return parts | {"holiday": holiday[:, None]}
