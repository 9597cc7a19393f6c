"""One model fitted and scored under the protocol, and kept on disk so it is never run twice."""

import hashlib
import json
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from roadcast.errors import RoadcastError
from roadcast.evaluation.baselines import Baselines
from roadcast.evaluation.fingerprint import code_digest
from roadcast.evaluation.forecasts import Forecasts, in_blocks
from roadcast.evaluation.hindsight import inputs_used
from roadcast.evaluation.planning import DAY_STEPS, PlanningProtocol
from roadcast.evaluation.protocol import Protocol
from roadcast.evaluation.truth import CellCounts
from roadcast.files import replacing
from roadcast.forecasting.first_steps import forward_pass_of
from roadcast.forecasting.fit import fit_with
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.intervals import DEFAULT_LEVEL
from roadcast.forecasting.options import FitOptions
from roadcast.forecasting.pretrained import load_fitted
from roadcast.models.base import Track
from roadcast.models.registry import configure, model_type
from roadcast.network.network import digest_of
from roadcast.progress import logger
from roadcast.scoring.means import Mean
from roadcast.scoring.metrics import Errors
from roadcast.training.devices import choose_device
from roadcast.training.loop import Run

LATENCY_BATCH = 32
UNFITTED = ("last_week",)
_NO_COSTS = {
    "fit_seconds": 0.0,
    "cut_short": False,
    "parameters": 0,
    "model_bytes": 0,
    "latency_ms": np.nan,
}


@dataclass(frozen=True)
class Trial:
    """A run to be made."""

    protocol: Protocol
    model: str
    seed: int = 0
    track: Track | None = None  # by default, the model's own
    effort: str = "standard"
    settings: Mapping[str, object] = field(default_factory=dict)
    budget: float = 1.0  # the share of the recipe's epochs
    minutes: float = np.inf  # a limit on training time
    device: str | None = None

    @cached_property
    def options(self) -> FitOptions:
        kind = model_type(self.model)
        as_published = self.protocol.network.benchmark is not None and not kind.screens_benchmarks
        return FitOptions(
            self.model,
            self.effort,
            self.protocol.horizon,
            self.settings,
            self.track or self.protocol.default_track or kind.benchmark_track,
            "zeros" if as_published else "health",
            self.device,
            Run(self.seed, self.budget, self.minutes * 60),
        )

    @property
    def is_fitted(self) -> bool:
        return self.model not in UNFITTED

    def on_its_track(self) -> Self:
        """Without the known inputs, if its track allows none."""
        if self.is_fitted and self.options.track == "open":
            return self
        return replace(self, protocol=self.protocol.without_known)

    @cached_property
    def key(self) -> str:
        """A digest of everything that decides the result, the code and shipped weights too."""
        protocol, network = self.protocol, self.protocol.network
        model: object = self.model
        if self.is_fitted:
            config = configure(self.model, self.effort, self.settings)
            fitting = self.effort, self.seed, self.budget, self.minutes
            options = self.options.track, self.options.screening
            model = self.model.partition(":")[0], config, fitting, options
        code = code_digest(model_type(self.model) if self.is_fitted else None)
        cells = str(protocol), protocol.split, protocol.horizon
        data = cells, digest_of(network)
        digest = hashlib.sha256(repr((model, code, data, choose_device(self.device).type)).encode())
        return digest.hexdigest()[:24]


@dataclass(frozen=True, repr=False)
class Result:
    """A finished run."""

    trial: Trial
    errors: Errors  # by test window and step
    cells: CellCounts
    scores: dict[str, float]  # those that `errors` cannot give
    costs: dict[str, Any]
    inputs: list[str]  # the known inputs that it used
    model_file: Path

    def __repr__(self) -> str:
        return f"Result({self.trial.model}, seed {self.trial.seed}, {self.errors})"

    @cached_property
    def forecaster(self) -> Forecaster:
        return load_fitted(self.model_file, str(choose_device(self.trial.device)))

    def to_dict(self) -> dict[str, Any]:
        trial = self.trial
        return {
            "model": trial.model,
            "seed": trial.seed,
            "protocol": trial.protocol.name,
            "track": trial.options.track if trial.is_fitted else "open",
            "split": "/".join(map(str, trial.protocol.shares)),
            "fold": trial.protocol.fold,
            "budget": trial.budget,
            "known_inputs": self.inputs,
            **self.costs,
            **self.scores,
            "left_out": self.cells.to_dict(),
            "mape_floor": trial.protocol.truth.mape_floor,
            **self.errors.to_dict(),
        }


def run(trial: Trial, folder: Path, fresh: bool = False) -> Result:
    """The trial's result: from `folder` if it was finished before, unless `fresh`."""
    kept, model_file = folder / f"{trial.key}.npz", folder / f"{trial.key}.roadcast"
    if fresh or not kept.exists() or (trial.is_fitted and not model_file.exists()):
        folder.mkdir(parents=True, exist_ok=True)
        protocol = trial.protocol
        if trial.is_fitted:
            forecaster = _fit(trial)
            forecaster.save(model_file)
            errors, cells, scores = score(protocol, protocol.backtest(forecaster).forecasts())
            costs = _costs(forecaster, protocol) | {"model_bytes": model_file.stat().st_size}
            inputs = inputs_used(forecaster, protocol.network)
        else:
            errors, cells, scores = score(protocol, _last_week(protocol))
            costs, inputs = _NO_COSTS, []
        with replacing(kept) as scratch:
            figures = json.dumps([scores, costs, inputs])
            np.savez(scratch, sums=errors.sums, cells=cells.counts, figures=figures)
    with np.load(kept) as saved:
        scores, costs, inputs = json.loads(str(saved["figures"]))
        errors, cells = Errors(saved["sums"]), CellCounts(saved["cells"])
    return Result(trial, errors, cells, scores, costs, inputs, model_file)


def score(
    protocol: Protocol, stream: Iterable[Forecasts]
) -> tuple[Errors, CellCounts, dict[str, float]]:
    """Anyone's forecasts from the test windows, scored: the parts of a `Result`."""
    truth, parts, cells = protocol.truth, [], CellCounts()
    coverage, measured = Mean(), Mean()
    for forecasts in stream:
        targets = truth.targets(forecasts.issues, protocol.horizon)
        cells.add(targets)
        parts.append(Errors.of(forecasts.values, targets.values, truth.mape_floor))
        not_copied = targets.scored & ~protocol.copies[targets.rows]
        measured.add(np.abs(forecasts.values - targets.values), not_copied)
        if bounds := forecasts.interval(DEFAULT_LEVEL):
            covered = (bounds[0] <= targets.values) & (targets.values <= bounds[1])
            coverage.add(covered, targets.scored)
    errors = Errors.joined(parts)
    if not errors.cells:
        raise RoadcastError(f"The test period has nothing to score. {cells}")
    scores = {"coverage": coverage.value, "mae_measured": measured.value}
    scores["copied_cells"] = errors.cells - measured.cells
    if isinstance(protocol, PlanningProtocol):
        first_day = range(1, DAY_STEPS + 1)
        scores |= {"day_mae": errors.at_steps(first_day).mae, "week_mae": errors.mae}
        scores["day_coverage"] = coverage.at_steps(first_day).value
    return errors, cells, scores


def _fit(trial: Trial) -> Forecaster:
    protocol = trial.protocol
    logger.info("Fitting %s (seed %d, fold %d%%).", trial.model, trial.seed, protocol.fold)
    if (device := choose_device(trial.device)).type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    return fit_with(protocol.before_test, trial.options, protocol.border)


def _last_week(protocol: Protocol) -> Iterator[Forecasts]:
    baselines, issues = Baselines(protocol.truth, protocol.horizon), np.array(protocol.split.test)
    for block in in_blocks(issues, protocol.horizon, len(protocol.network.sensors)):
        yield Forecasts(block, baselines.forecasts(block)["last_week"])


def _costs(forecaster: Forecaster, protocol: Protocol) -> dict[str, Any]:
    device, log = forecaster.device, forecaster.record.log
    on_gpu = device.type == "cuda"
    return {
        "fit_seconds": forecaster.record.seconds,
        "training_seconds": log.seconds,
        "cut_short": log.cut_short,
        "validation_mae": forecaster.record.validation.get("model", {}).get("mae", np.nan),
        "parameters": forecaster.parameters,
        "latency_ms": _latency(forecaster, protocol),
        "peak_gib": torch.cuda.max_memory_allocated(device) / 2**30 if on_gpu else np.nan,
        "device": torch.cuda.get_device_name(device) if on_gpu else "CPU",
    }


@torch.inference_mode()
def _latency(forecaster: Forecaster, protocol: Protocol) -> float:
    """The median milliseconds of a forward pass over 32 windows, within about a second."""
    test = protocol.split.test
    forward_pass = forward_pass_of(
        forecaster, protocol.network, range(test.start, test[-1] + 1)[:LATENCY_BATCH]
    )
    seconds: list[float] = []
    while len(seconds) < 3 or (len(seconds) < 31 and sum(seconds) < 1):
        began = time.perf_counter()
        forward_pass().forecast[0, 0, 0].item()  # reading a value waits for the device
        seconds.append(time.perf_counter() - began)
    return 1000 * float(np.median(seconds[1:]))
