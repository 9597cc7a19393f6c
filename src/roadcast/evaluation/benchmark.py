"""Models x seeds x folds under a fixed protocol."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Literal, get_args, get_type_hints

import numpy as np

from roadcast.datasets.download import cache_folder
from roadcast.errors import RoadcastError
from roadcast.evaluation.baselines import BASELINES
from roadcast.evaluation.leaderboard import Leaderboard
from roadcast.evaluation.planning import PlanningProtocol
from roadcast.evaluation.protocol import FOLDS, Protocol, standard_shares
from roadcast.evaluation.runs import UNFITTED, Result, Trial, run
from roadcast.forecasting.options import DEFAULT_HORIZON, horizon_in_steps
from roadcast.forecasting.pretrained import PRETRAINED
from roadcast.models.base import Track
from roadcast.models.registry import model_type
from roadcast.network import Network
from roadcast.network.spans import Span
from roadcast.progress import logger
from roadcast.scoring.splits import parse_shares
from roadcast.sources import Data, KnownData, as_network
from roadcast.training.devices import Processes

ProtocolName = Literal["standard", "planning"]


def benchmark(
    network: Network | Data,
    models: str | Sequence[str] = "anchornet",
    *,
    known: KnownData = None,
    protocol: ProtocolName = "standard",
    track: Track | None = None,
    split: str | None = None,
    seeds: int | Sequence[int] = 1,
    folds: bool = False,
    effort: str = "standard",
    horizon: Span | None = None,
    settings: Mapping[str, object] | None = None,
    budget: float = 1.0,
    minutes: float = np.inf,
    device: str | None = None,
    runs: str | PathLike[str] | None = None,
    fresh: bool = False,
) -> Leaderboard:
    """Fit and score each model under a fixed protocol, beside the baselines.

    Args:
        network: The readings, as `fit` takes them.
        models: Their names, as a list or with commas between.
        known: Weather, events or closures: a path, a table or a list of them. The baselines
            and the window track use none.
        protocol: "standard" scores every test window at the data's own step. "planning" scores
            hourly forecasts of the next day and week, on 400 pairs of day and sensor.
        track: "open" or "window". By default each model's own, or "open" for planning.
        split: The standard protocol's shares, such as "70/10/20".
        seeds: How many fits of each model, or their seeds.
        folds: Add the standard protocol's rolling-origin folds.
        effort: How much work each fit does.
        horizon: The standard protocol's, in steps (12 by default) or as a length of time.
        settings: Changes to the config, each for the models that have it.
        budget: The share of every recipe's epochs to train for.
        minutes: A limit on each fit's training.
        device: "cpu" or "cuda"; by default, a GPU if there is one.
        runs: The folder where finished runs are kept; by default, in the user's cache.
        fresh: Repeat runs that have already finished.
    """
    listed = models.split(",") if isinstance(models, str) else models
    names = list(dict.fromkeys(name.strip() for name in listed))
    seeds = range(seeds) if isinstance(seeds, int) else seeds
    if track not in (None, *get_args(Track)):
        raise RoadcastError(f"Unknown track {track!r}; use open or window.")
    if track == "window" and PRETRAINED in names:
        raise RoadcastError("The window track allows no pretrained weights; use --track open.")
    if not seeds or not 0 < budget < np.inf:
        raise RoadcastError("There is nothing to run; give --seeds and --budget above 0.")
    network = as_network(network, None, known)
    protocols = _protocols(protocol, network, split, folds, horizon)
    own = _own_settings(names, settings or {})
    trials = [
        Trial(each, name, seed, track, effort, own[name], budget, minutes, device)
        for each in protocols
        for name in names
        for seed in (seeds[:1] if name in (*UNFITTED, PRETRAINED) else seeds)
    ]
    trials = [trial.on_its_track() for trial in trials]
    if network.known and not any(trial.protocol.network.known for trial in trials):
        logger.warning("The known inputs are not used, as only the open track allows them.")
    baselines = [
        replace(trials[0], protocol=each.without_known, model=name, settings={})
        for each in protocols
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


def _protocols(
    name: ProtocolName, network: Network, split: str | None, folds: bool, horizon: Span | None
) -> list[Protocol]:
    """One for each fold."""
    if name not in get_args(ProtocolName):
        raise RoadcastError(f"Unknown protocol {name!r}; use standard or planning.")
    if name == "planning":
        if split is not None or folds or horizon is not None:
            raise RoadcastError(
                "The planning protocol is fixed; drop --split, --folds and --horizon."
            )
        return [PlanningProtocol.of(network)]
    shares = standard_shares(network) if split is None else parse_shares(split)
    steps = horizon_in_steps(DEFAULT_HORIZON if horizon is None else horizon, network.clock.step)
    return [Protocol(network, shares, fold, steps) for fold in (FOLDS if folds else FOLDS[-1:])]


def _own_settings(names: list[str], settings: Mapping[str, object]) -> dict[str, dict[str, object]]:
    own: dict[str, dict[str, object]] = {name: {} for name in names}
    fitted = [name for name in names if name not in UNFITTED]
    if settings and not fitted:
        raise RoadcastError(f"{names[0]} is not fitted, so it has no options; drop --set.")
    for key, value in settings.items():
        field = key.replace("-", "_")
        takers = [name for name in fitted if field in get_type_hints(model_type(name).config_type)]
        for name in takers or fitted:  # if no model has it, the first to be built will say so
            own[name][key] = value
    return own
