"""From a network to a forecaster."""

import hashlib
import time
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from roadcast.errors import RoadcastError
from roadcast.forecasting.alignment import Time, without_strays
from roadcast.forecasting.forecaster import FitRecord, Forecaster
from roadcast.forecasting.intervals import Calibration
from roadcast.forecasting.memory import Memory
from roadcast.forecasting.options import (
    DEFAULT_HORIZON,
    MOST_TRAINING_CELLS,
    FitOptions,
    horizon_in_steps,
    validation_start,
)
from roadcast.forecasting.units import check_unit
from roadcast.forecasting.validation import calibrate, thinned
from roadcast.forecasting.warm_start import (
    WARM_BUDGET,
    inherit_memory,
    inherit_weights,
    on_earlier_clock,
)
from roadcast.models.base import Model, Setup
from roadcast.models.registry import configure, model_type
from roadcast.network import Network
from roadcast.network.clock import Integers
from roadcast.network.spans import Span
from roadcast.progress import progress
from roadcast.sources import Data, as_network
from roadcast.training.checkpoints import Checkpoints
from roadcast.training.devices import Processes, choose_device
from roadcast.training.log import TrainingLog
from roadcast.training.loop import Examples, Run, train
from roadcast.windows.batch import WINDOW_STEPS
from roadcast.windows.gather import History, Scale, Windows

QUICK_BUDGET = 0.25
SELECTION_TOKENS = 350_000  # windows x sensors in each validation check


def fit(
    network: Network | Data,
    model: str | None = None,
    *,
    effort: str = "standard",
    horizon: Span | None = None,
    until: Time | None = None,
    seed: int = 0,
    device: str | None = None,
    settings: Mapping[str, object] | None = None,
    keep_suspect: bool = False,
    start_from: Forecaster | None = None,
    checkpoint: str | PathLike[str] | None = None,
    resume: bool = False,
) -> Forecaster:
    """Fit a model (by default `anchornet`) to all of `network`, or to its readings `until` a time.

    A tail is held back to choose the weights and calibrate the intervals; the anchors include it.
    `horizon` is in steps (12 by default) or time ("60min"). `settings` change the model's
    config. `keep_suspect` lets in readings that the health screen distrusts. `start_from`
    continues an earlier model, for a quarter of the work. A fit given a `checkpoint` path saves
    its state there, and with `resume` carries on from it.
    """
    network = as_network(network, start_from.network if start_from else None)
    if start_from is not None:
        network = on_earlier_clock(start_from, network)
        keep_suspect |= start_from.memory.screening == "impossible"
    if until is not None:
        network = network.until(until)
    network = without_strays(network)
    if start_from is not None:
        check_unit(start_from.network, network)
    if horizon is None:
        horizon = start_from.horizon if start_from else DEFAULT_HORIZON
    options = FitOptions(
        model or (start_from.name if start_from else "anchornet"),
        effort,
        horizon_in_steps(horizon, network.clock.step),
        settings or {},
        screening="impossible" if keep_suspect else "health",
        device=device,
        run=Run(seed, processes=Processes.launched()),
        checkpoint=None if checkpoint is None else Path(checkpoint),
        resume=resume,
    )
    return fit_with(network, options, start_from=start_from)


def fit_with(
    network: Network,
    options: FitOptions,
    border: int | None = None,
    start_from: Forecaster | None = None,
) -> Forecaster:
    """Train on the slots before `border`, and validate on the rest."""
    began = time.perf_counter()
    kind, device = model_type(options.model), choose_device(options.device)
    config = configure(options.model, options.effort, options.settings)
    budget = options.run.budget * (
        QUICK_BUDGET if options.effort == "quick" and not kind.efforts else 1
    )
    inputs, open_track = kind.inputs(config, options.track), options.track == "open"
    memory = Memory.blank(network, inputs, options.horizon, options.screening)
    if start_from is not None:
        memory = inherit_memory(start_from, memory, network, options, config)
        budget *= WARM_BUDGET

    first_issue = max(network.start + WINDOW_STEPS, memory.tail.stop) - 1
    if border is None:
        unseen = network.between(memory.tail.stop, network.stop)
        border = validation_start(
            unseen, options.horizon, continuing=memory.tail.stop > network.start
        )
    first_issue = max(first_issue, border - MOST_TRAINING_CELLS // len(network.sensors))
    memory = memory.advanced(network, first_issue)
    history, climatology = memory.training_history(network, border, open_track, inputs.leave_out)
    training_issues = _with_truth(
        history, range(first_issue, border - options.horizon), options.horizon
    )
    memory = memory.advanced(network, border - 1)
    if not open_track:
        memory = replace(memory, climatology=climatology, learning=False)
    validation_issues = range(border - 1, network.stop - options.horizon)
    if not validation_issues:
        raise RoadcastError(
            "Too little history: no whole window is left to validate on; give more."
        )
    sensors, per_day = len(network.sensors), network.clock.slots_per_day
    sample = thinned(validation_issues, sensors, SELECTION_TOKENS)
    held_back, _ = memory.history(network, sample, open_track)
    if not len(training_issues) or not len(_with_truth(held_back, sample, options.horizon)):
        raise RoadcastError(
            f"No trusted reading lies {'after' if len(training_issues) else 'before'} "
            f"{network.clock.time(border)}, where validation starts; see `roadcast inspect`, "
            "then end the data earlier with --until, or use --keep-suspect."
        )

    scale = start_from.model.setup.scale if start_from else Scale.of(history.readings)
    setup = Setup(sensors, options.horizon, per_day, memory.tail.graph, scale, options.track)
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(options.run.seed)
        model = kind(config, setup)
        model.prepare(history)
        if start_from is not None:
            inherit_weights(start_from, model, network)
        model.to(device).eval()
        log = TrainingLog()
        if stages := model.recipe(len(training_issues)):
            training = _examples(model, history, training_issues, device)
            validation = _examples(model, held_back, np.array(sample), device)
            run = replace(
                options.run, budget=budget, checkpoints=_checkpoints(options, config, network)
            )
            log = train(model, stages, training, validation, run)
            del training, validation
        del history, held_back  # the largest things held; calibration has no use for them

        start = min(network.start, start_from.record.start) if start_from else network.start
        record = FitRecord(options.run.seed, start, network.stop, climatology.unseen(), log=log)
        assumed = Calibration.assumed(options.horizon)
        forecaster = Forecaster(options.model, model, memory, assumed, record, device)
        calibration, scores = calibrate(forecaster, network, validation_issues)
    forecaster = forecaster.advanced(network)
    record = replace(record, seconds=time.perf_counter() - began, validation=scores)
    return replace(forecaster, calibration=calibration, record=record)


def _with_truth(history: History, issues: range, horizon: int) -> Integers:
    """The issue slots with any trusted reading in their horizon."""
    live_so_far = np.cumsum(~np.isnan(np.fmax.reduce(history.readings, axis=1)))
    rows = np.array(issues, dtype=np.int64) - history.start
    return np.compress(live_so_far[rows + horizon] > live_so_far[rows], rows + history.start)


def _examples(
    model: Model[Any], history: History, issues: Integers, device: torch.device
) -> Examples:
    setup = model.setup
    inputs = model.inputs(model.config, setup.track)
    windows = Windows(history, inputs, setup.horizon, setup.scale, device)
    examples = Examples(windows, torch.as_tensor(issues, device=device))
    cached = None
    with progress("preparing windows", len(issues), hidden=not model.precomputes) as advance:
        for chunk in examples.batches() if model.precomputes else ():
            values = model.precompute(windows.batch(chunk))
            if cached is None:
                cached = values.new_zeros(len(history.readings), *values.shape[1:])
            cached[chunk - history.start] = values
            advance(len(chunk))
    windows.cached = cached
    return examples


def _checkpoints(options: FitOptions, config: object, network: Network) -> Checkpoints | None:
    if options.checkpoint is None:
        return None
    job = (
        options.model,
        config,
        options.effort,
        options.horizon,
        options.screening,
        options.run.seed,
    )
    digest = hashlib.sha256(repr((job, network.start, network.clock, network.ids)).encode())
    digest.update(np.ascontiguousarray(network.readings).data)
    return Checkpoints(options.checkpoint, digest.hexdigest(), options.resume)
