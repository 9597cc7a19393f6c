"""Models x seeds x folds under the standard protocol, and the leaderboard that results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, get_args, get_type_hints

import numpy as np
import pandas as pd

from roadcast.datasets.download import cache_folder
from roadcast.errors import RoadcastError
from roadcast.evaluation.backtest import BASELINES
from roadcast.evaluation.protocol import FOLDS, Protocol, standard_shares
from roadcast.evaluation.runs import Result, Trial, run
from roadcast.forecasting.options import DEFAULT_HORIZON, horizon_in_steps
from roadcast.models.base import Track
from roadcast.models.registry import model_type
from roadcast.network import Network
from roadcast.progress import logger
from roadcast.scoring.metrics import Errors
from roadcast.scoring.significance import compare
from roadcast.scoring.splits import parse_shares
from roadcast.sources import Data, as_network
from roadcast.training.devices import Processes


@dataclass(frozen=True, repr=False)
class Leaderboard:
    results: list[Result]  # the runs asked for
    baselines: list[Result]  # both baselines in each fold

    def __repr__(self) -> str:
        return str(self.to_frame().round(3))

    def to_list(self) -> list[dict[str, Any]]:
        """One object for each run asked for, as `roadcast benchmark --json` prints."""
        return [
            result.to_dict()
            | {
                "baselines": {
                    baseline.trial.model: baseline.errors.pooled()
                    for baseline in self.baselines
                    if baseline.trial.protocol is result.trial.protocol
                }
            }
            for result in self.results
        ]

    def by_model(self, fold: int) -> dict[str, list[Result]]:
        """Each model's runs in one fold, best first."""
        runs: dict[str, list[Result]] = {}
        asked = {result.trial.model for result in self.results}
        for result in self.results + [b for b in self.baselines if b.trial.model not in asked]:
            if result.trial.protocol.fold == fold:
                runs.setdefault(result.trial.model, []).append(result)
        return dict(sorted(runs.items(), key=lambda entry: seed_mean(entry[1]).mae))

    def to_frame(self) -> pd.DataFrame:
        """A row for each fold and model. `gap` is its MAE minus that of the row above."""
        rows = []
        for fold in sorted({result.trial.protocol.fold for result in self.results}):
            above = None
            for model, runs in self.by_model(fold).items():
                each = pd.DataFrame([result.to_dict() for result in runs])
                row = {"fold": fold, "model": model, "track": each["track"][0], "seeds": len(runs)}
                row |= {"mae": each["mae"].mean(), "mae_std": each["mae"].std()}
                means = ["rmse", "mape", "wape", "parameters", "model_bytes", "fit_seconds"]
                row |= {name: each[name].mean() for name in [*means, "latency_ms"]}
                row["cut_short"] = bool(each["cut_short"].any())
                if above is not None:
                    gap = compare(seed_mean(runs), above).overall
                    row |= {"gap": gap.difference, "gap_low": gap.low, "gap_high": gap.high}
                    row |= {"p": gap.p, "significant": gap.significant}
                rows.append(row)
                above = seed_mean(runs)
        return pd.DataFrame(rows)


def seed_mean(results: Sequence[Result]) -> Errors:
    """The mean of the runs' errors, window by window."""
    return Errors(np.mean([result.errors.sums for result in results], axis=0))


def benchmark(
    network: Network | Data,
    models: str | Sequence[str] = "anchornet",
    *,
    track: Track | None = None,
    split: str | None = None,
    seeds: int | Sequence[int] = 1,
    folds: bool = False,
    effort: str = "standard",
    horizon: int | str = DEFAULT_HORIZON,
    settings: Mapping[str, object] | None = None,
    budget: float = 1.0,
    minutes: float = np.inf,
    device: str | None = None,
    runs: str | PathLike[str] | None = None,
    fresh: bool = False,
) -> Leaderboard:
    """Fit and score each model under the standard protocol.

    `folds` adds the rolling-origin folds. Each of `settings` goes to the models that have it.
    `budget` scales every recipe's epochs, and `minutes` limits each fit's training. Finished
    runs are kept in the folder `runs` (by default in the user's cache), and reused unless `fresh`.
    """
    listed = models.split(",") if isinstance(models, str) else models
    names = list(dict.fromkeys(name.strip() for name in listed))
    seeds = range(seeds) if isinstance(seeds, int) else seeds
    if track not in (None, *get_args(Track)):
        raise RoadcastError(f"Unknown track {track!r}; use open or window.")
    if not seeds or not 0 < budget < np.inf:
        raise RoadcastError("There is nothing to run; give --seeds and --budget above 0.")
    network = as_network(network, None)
    shares = standard_shares(network) if split is None else parse_shares(split)
    steps = horizon_in_steps(horizon, network.clock.step)
    protocols = [
        Protocol(network, shares, fold, steps) for fold in (FOLDS if folds else FOLDS[-1:])
    ]
    own = _own_settings(names, settings or {})
    trials = [
        Trial(protocol, name, seed, track, effort, own[name], budget, minutes, device)
        for protocol in protocols
        for name in names
        for seed in seeds
    ]
    baselines = [
        replace(trials[0], protocol=protocol, model=name, settings={})
        for protocol in protocols
        for name in BASELINES
    ]
    results = run_all(trials + baselines, runs, fresh)
    return Leaderboard(results[: len(trials)], results[len(trials) :])


def run_all(
    trials: Sequence[Trial], runs: str | PathLike[str] | None, fresh: bool = False
) -> list[Result]:
    """Every trial's result. Under torchrun, the processes share the work through the folder."""
    folder = cache_folder() / "runs" if runs is None else Path(runs)
    distinct = {trial.key: trial for trial in trials}  # a mistake in any one stops all at once
    if not fresh and (kept := sum((folder / f"{key}.npz").exists() for key in distinct)):
        logger.info("Reusing %d finished runs from %s; --fresh repeats them.", kept, folder)
    processes = Processes.launched()
    for trial in list(distinct.values())[processes.share]:
        run(trial, folder, fresh)
    processes.wait()
    return [run(trial, folder) for trial in trials]


def _own_settings(names: list[str], settings: Mapping[str, object]) -> dict[str, dict[str, object]]:
    own: dict[str, dict[str, object]] = {name: {} for name in names}
    for key, value in settings.items():
        field = key.replace("-", "_")
        takers = [name for name in names if field in get_type_hints(model_type(name).config_type)]
        for name in takers or names:  # if no model has it, the first to be built will say so
            own[name][key] = value
    return own
