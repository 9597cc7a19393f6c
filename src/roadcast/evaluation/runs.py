"""One model fitted and scored under the protocol, and kept on disk so it is never run twice."""

import hashlib
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from roadcast.evaluation.protocol import Protocol
from roadcast.files import replacing
from roadcast.forecasting.fit import fit_with
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.model_file import load
from roadcast.forecasting.options import FitOptions
from roadcast.models.base import Track
from roadcast.models.registry import configure, model_type
from roadcast.progress import logger
from roadcast.scoring.metrics import Errors
from roadcast.training.devices import choose_device
from roadcast.training.loop import Run
from roadcast.windows.gather import Windows

LATENCY_BATCH = 32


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
            self.track or kind.benchmark_track,
            "zeros" if as_published else "health",
            self.device,
            Run(self.seed, self.budget, self.minutes * 60),
        )

    @cached_property
    def key(self) -> str:
        """A digest of everything that decides the result."""
        options, protocol, network = self.options, self.protocol, self.protocol.network
        model = self.model.partition(":")[0], configure(self.model, self.effort, self.settings)
        fitting = (
            self.effort,
            options.track,
            options.screening,
            self.seed,
            self.budget,
            self.minutes,
        )
        data = protocol.split, protocol.horizon, network.clock, network.measure, network.ids
        machine = version("roadcast"), choose_device(self.device).type
        digest = hashlib.sha256(repr((model, fitting, data, machine)).encode())
        digest.update(np.ascontiguousarray(network.readings).data)
        if network.graph is not None:
            for links in (network.graph.data, network.graph.indices, network.graph.indptr):
                digest.update(links.data)
        return digest.hexdigest()[:24]


@dataclass(frozen=True)
class Result:
    trial: Trial
    errors: Errors  # by test window and step
    costs: dict[str, Any]
    model_file: Path

    @cached_property
    def forecaster(self) -> Forecaster:
        return load(self.model_file, str(choose_device(self.trial.device)))

    def to_dict(self) -> dict[str, Any]:
        trial = self.trial
        return {
            "model": trial.model,
            "seed": trial.seed,
            "track": trial.options.track,
            "split": "/".join(map(str, trial.protocol.shares)),
            "fold": trial.protocol.fold,
            "budget": trial.budget,
            **self.costs,
            **self.errors.to_dict(),
        }


def run(trial: Trial, folder: Path, fresh: bool = False) -> Result:
    """The trial's result: from `folder` if it was finished before, unless `fresh`."""
    scores, model_file = folder / f"{trial.key}.npz", folder / f"{trial.key}.roadcast"
    if fresh or not (scores.exists() and model_file.exists()):
        protocol = trial.protocol
        logger.info("Fitting %s (seed %d, fold %d%%).", trial.model, trial.seed, protocol.fold)
        folder.mkdir(parents=True, exist_ok=True)
        if (device := choose_device(trial.device)).type == "cuda":
            torch.cuda.reset_peak_memory_stats(device)
        forecaster = fit_with(protocol.before_test, trial.options, protocol.border)
        forecaster.save(model_file)
        parts = [
            Errors.of(each.forecast, each.truth) for each in protocol.forecast_blocks(forecaster)
        ]
        costs = _costs(forecaster, protocol) | {"model_bytes": model_file.stat().st_size}
        with replacing(scores) as scratch:
            np.savez(scratch, sums=Errors.joined(parts).sums, costs=json.dumps(costs))
    with np.load(scores) as saved:
        return Result(trial, Errors(saved["sums"]), json.loads(str(saved["costs"])), model_file)


def _costs(forecaster: Forecaster, protocol: Protocol) -> dict[str, Any]:
    device, log = forecaster.device, forecaster.record.log
    on_gpu = device.type == "cuda"
    return {
        "fit_seconds": forecaster.record.seconds,
        "training_seconds": log.seconds,
        "cut_short": log.cut_short,
        "validation_mae": forecaster.record.validation["model"]["mae"],
        "parameters": forecaster.parameters,
        "latency_ms": _latency(forecaster, protocol),
        "peak_gib": torch.cuda.max_memory_allocated(device) / 2**30 if on_gpu else np.nan,
        "device": torch.cuda.get_device_name(device) if on_gpu else "CPU",
    }


@torch.inference_mode()
def _latency(forecaster: Forecaster, protocol: Protocol) -> float:
    """The median milliseconds of a forward pass over 32 windows, within about a second."""
    model, setup, issues = forecaster.model, forecaster.model.setup, protocol.split.test
    issues = issues[:LATENCY_BATCH]
    history, _ = forecaster.memory.history(protocol.network, issues, setup.track == "open")
    inputs = model.inputs(model.config, setup.track)
    windows = Windows(history, inputs, setup.horizon, setup.scale, forecaster.device)
    batch = windows.batch(torch.tensor(issues, device=forecaster.device))
    seconds: list[float] = []
    while len(seconds) < 3 or (len(seconds) < 31 and sum(seconds) < 1):
        began = time.perf_counter()
        model(batch).forecast[0, 0, 0].item()  # reading a value waits for the device
        seconds.append(time.perf_counter() - began)
    return 1000 * float(np.median(seconds[1:]))
