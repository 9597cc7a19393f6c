"""A benchmark's runs, ranked, with the gaps between them tested."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from roadcast.evaluation.findings import which_is_better
from roadcast.evaluation.hindsight import hindsight
from roadcast.evaluation.protocol import Protocol
from roadcast.evaluation.runs import Result
from roadcast.forecasting.intervals import DEFAULT_LEVEL
from roadcast.scoring.metrics import Errors
from roadcast.scoring.significance import Gap, compare

_AVERAGED = (
    *("mae", "day_mae", "week_mae", "mae_measured", "rmse", "mape", "wape", "coverage"),
    *("day_coverage", "copied_cells"),
    *("parameters", "model_bytes", "fit_seconds", "latency_ms"),
)


@dataclass(frozen=True, repr=False)
class Leaderboard:
    """What `benchmark` returns.

    Attributes:
        results: The runs asked for.
        baselines: The baselines' runs, in each fold.
    """

    results: list[Result]
    baselines: list[Result]

    def __repr__(self) -> str:
        lines = []
        for fold in sorted(self.protocols):
            table = self.table(fold).round(3).to_string(index=False, na_rep="")
            lines += [self.heading(fold), table, self.verdict(fold), *self.caveats(fold), ""]
        return "\n".join(lines).rstrip()

    @property
    def protocols(self) -> dict[int, Protocol]:
        """By fold."""
        return {result.trial.protocol.fold: result.trial.protocol for result in self.results}

    def to_list(self) -> list[dict[str, Any]]:
        """One object for each run asked for, as `roadcast benchmark --json` prints."""
        return [
            result.to_dict()
            | {
                "baselines": {
                    baseline.trial.model: baseline.errors.pooled() | baseline.scores
                    for baseline in self.baselines
                    if baseline.trial.protocol.fold == result.trial.protocol.fold
                },
                "caveats": self.caveats(result.trial.protocol.fold),
            }
            for result in self.results
        ]

    def by_model(self, fold: int = 100) -> dict[str, list[Result]]:
        """Each model's runs, the best model first.

        Args:
            fold: The percentage of the data that the runs used.
        """
        runs: dict[str, list[Result]] = {}
        asked = {result.trial.model for result in self.results}
        for result in self.results + [b for b in self.baselines if b.trial.model not in asked]:
            if result.trial.protocol.fold == fold:
                runs.setdefault(result.trial.model, []).append(result)
        return dict(sorted(runs.items(), key=lambda entry: seed_mean(entry[1]).mae))

    def to_frame(self) -> pd.DataFrame:
        """A row for each fold and model. `gap` is its MAE minus that of the row above."""
        return self._frame.copy()

    def table(self, fold: int = 100) -> pd.DataFrame:
        """One fold's rows of `to_frame` as they are printed, without any empty column.

        Args:
            fold: The percentage of the data that the runs used.
        """
        rows = self._frame[self._frame["fold"] == fold]
        findings = rows["significant"].map({True: "significant", False: "not significant"})
        gaps = rows["gap"].map("{:+.3f}, ".format) + findings.fillna("too short to test")
        is_planning = "day_mae" in rows
        columns = {
            "model": rows["model"],
            "track": rows["track"],
            "day MAE": rows.get("day_mae"),
            "week MAE" if is_planning else "MAE": rows["mae"],
            "+/-": rows["mae_std"],
            "measured MAE": rows["mae_measured"].where(rows["copied_cells"] > 0),
            "RMSE": rows["rmse"],
            "MAPE %": rows["mape"],
            "WAPE %": rows["wape"],
            f"{DEFAULT_LEVEL:g}% covers": _written(rows["coverage"], "{:.1%}"),
            "gap to the row above": gaps.where(rows["gap"].notna(), ""),
            "parameters": rows["parameters"].astype(int),
            "MB": _written(rows["model_bytes"] / 1e6, "{:.1f}"),
            "fit s": _written(rows["fit_seconds"], "{:.1f}"),
            "ms/batch": _written(rows["latency_ms"], "{:.1f}"),
        }
        return pd.DataFrame(columns).dropna(axis=1, how="all")

    def heading(self, fold: int = 100) -> str:
        """What was scored, as a title.

        Args:
            fold: The percentage of the data that the runs used.
        """
        protocol = self.protocols[fold]
        return f"Test errors in {protocol.network.measure.label}, {protocol}"

    def verdict(self, fold: int = 100) -> str:
        """A sentence that names the winner, and says whether it clearly beats the runner-up.

        Args:
            fold: The percentage of the data that the runs used.
        """
        (winner, best), (runner_up, second), *_ = self.by_model(fold).items()
        return which_is_better(winner, runner_up, _gap(best, second), seed_mean(second).mae)

    def caveats(self, fold: int = 100) -> list[str]:
        """What was left out, and whatever else the scores should be read with.

        Args:
            fold: The percentage of the data that the runs used.
        """
        runs = [result for result in self.results if result.trial.protocol.fold == fold]
        trial, cells = runs[0].trial, runs[0].cells
        found = [f"{cells} The protocol distrusts every zero." if cells.distrusted else str(cells)]
        if copied := runs[0].scores["copied_cells"]:
            found.append(
                f"{copied / cells.scored:.1%} of the scored readings ({copied:,}) are the "
                "publisher's copies of the week before, which reward a model for repeating them. "
                "The measured MAE leaves them out."
            )
        found += _on_known_inputs(runs)
        if trial.budget != 1:
            found.append(f"Trained for {trial.budget:g} of each recipe's epochs.")
        if cut := sorted({run.trial.model for run in runs if run.costs["cut_short"]}):
            found.append(f"Cut short by the limit of {trial.minutes:g} minutes: {', '.join(cut)}.")
        return found

    @cached_property
    def _frame(self) -> pd.DataFrame:
        rows = []
        for fold in sorted(self.protocols):
            above = None
            for model, runs in self.by_model(fold).items():
                each = pd.DataFrame([result.to_dict() for result in runs])
                row = {"fold": fold, "model": model, "track": each["track"][0], "seeds": len(runs)}
                row |= {name: each[name].mean() for name in _AVERAGED if name in each}
                row |= {"mae_std": each["mae"].std(), "cut_short": bool(each["cut_short"].any())}
                row |= {"cells": runs[0].cells.scored, "left_out": runs[0].cells.left_out}
                if above is not None:
                    gap = _gap(runs, above)
                    row |= {"gap": gap.difference, "gap_low": gap.low, "gap_high": gap.high}
                    row |= {"p": gap.p, "significant": gap.significant if gap.tested else None}
                rows.append(row)
                above = runs
        return pd.DataFrame(rows)


def seed_mean(results: Sequence[Result]) -> Errors:
    """The mean of the runs' errors, window by window."""
    return Errors(np.mean([result.errors.sums for result in results], axis=0))


def _on_known_inputs(runs: Sequence[Result]) -> list[str]:
    informed = [run for run in runs if run.trial.protocol.network.known is not None]
    if not informed:
        return []
    protocol, used = informed[0].trial.protocol, [name for run in runs for name in run.inputs]
    tested = protocol.split.test
    found = hindsight(
        protocol.network, range(tested.start, tested[-1] + protocol.horizon + 1), used
    )
    if without := dict.fromkeys(run.trial.model for run in runs if not run.inputs):
        found.append(f"No known input was used by {', '.join(without)}.")
    return found


def _written(values: "pd.Series[float]", form: str) -> "pd.Series[str]":
    return values.map(form.format).where(values.notna(), "")


def _gap(first: Sequence[Result], second: Sequence[Result]) -> Gap:
    errors = [seed_mean(runs).over_steps() for runs in (first, second)]
    return compare(errors[0], errors[1], shared=first[0].trial.protocol.overlap).overall
