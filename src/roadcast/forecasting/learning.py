"""The three parts of a fit: prepare the windows, train on them, and calibrate on the tail."""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from roadcast.anchors.diary import Diary
from roadcast.forecasting.anchor import Anchor, shipped
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.inheritance import inherit_weights
from roadcast.forecasting.intervals import Calibration
from roadcast.forecasting.memory import Memory
from roadcast.forecasting.options import FitOptions
from roadcast.forecasting.preparation import TrainingData
from roadcast.forecasting.shares import with_best_shares
from roadcast.forecasting.state import FitRecord
from roadcast.forecasting.tuning import tuned
from roadcast.forecasting.validation import calibrated
from roadcast.models.base import Model, Setup
from roadcast.network import Network
from roadcast.network.clock import Integers
from roadcast.network.network import digest_of
from roadcast.progress import progress
from roadcast.training.checkpoints import Checkpoints
from roadcast.training.devices import choose_device, seeded
from roadcast.training.log import TrainingLog
from roadcast.training.loop import Examples, train
from roadcast.windows.gather import History, Inputs, Scale, Windows

QUICK_BUDGET = 0.25  # of the epochs, for a model that declares no efforts
UPDATE_BUDGET = 0.25
UPDATE_PACE = 0.15  # of the learning rate: a month's data must not undo a year's


def learned(
    memory: Memory,
    network: Network,
    border: int,
    options: FitOptions,
    earlier: Forecaster | None = None,
) -> Forecaster:
    """Trained up to slot `border`, where its memory stands, and calibrated after it."""
    step, device = network.clock.step, choose_device(options.device)
    inputs, steps = options.kind.inputs(options.config, options.track), options.model_steps(step)
    data = TrainingData.of(memory, network, border, inputs, steps, options.track)
    with seeded(options.run.seed, device):
        starting_from = earlier if earlier and earlier.uses_model else None
        model, log = _trained(data, network, options, inputs, starting_from, device)
        record = FitRecord(
            options.run.seed, options.effort, network.start, border, data.unread, log=log
        )
        memory, diary, issues = data.memory, data.held_back.diary, data.held_back_issues
        del data  # the largest thing held, and nothing after the training has a use for it
        anchor = _anchor(diary, network, border, options, earlier)
        assumed = Calibration.assumed(steps)
        forecaster = Forecaster(
            options.model, steps, model, anchor, memory, assumed, record, device
        )
        return replace(_calibrated(forecaster, network, issues), horizon=options.horizon)


def _trained(
    data: TrainingData,
    network: Network,
    options: FitOptions,
    inputs: Inputs,
    earlier: Forecaster | None,
    device: torch.device,
) -> tuple[Model[Any], TrainingLog]:
    scale = earlier.model.setup.scale if earlier else Scale.of(data.history.readings)
    sensors, per_day = len(network.sensors), network.clock.slots_per_day
    steps = options.model_steps(network.clock.step)
    setup = Setup(sensors, steps, per_day, network.graph, scale, options.track, inputs)
    model, run = options.kind(options.config, setup), options.run
    model.prepare(data.history)
    if options.effort == "quick" and not model.efforts:
        run = replace(run, budget=run.budget * QUICK_BUDGET)
    if earlier is not None:
        inherit_weights(earlier, model, network)
    run = replace(run, checkpoints=_checkpoints(options, model, network))
    model.to(device).eval()
    if not (stages := model.recipe(len(data.issues))):
        return model, TrainingLog()
    if earlier is not None:
        stages = [x.resumed(x.name, UPDATE_BUDGET * x.epochs, UPDATE_PACE) for x in stages]
    training = examples_of(model, data.history, data.issues, device)
    checked = examples_of(model, data.held_back.history, np.array(data.checked_issues), device)
    return model, train(model, stages, training, checked, run)


def _anchor(
    diary: Diary,
    network: Network,
    border: int,
    options: FitOptions,
    earlier: Forecaster | None,
) -> Anchor | None:
    """The pretrained anchor or the earlier model's, with its day network tuned where that helps."""
    if not options.has_anchor(network.clock.step):
        return None
    anchor = (earlier and earlier.anchor) or Anchor.pretrained(network.clock.step, options.horizon)
    if anchor.networks.days is None:
        return anchor
    days = tuned(anchor.networks.days, diary, network.clock, border, options.effort, options.run)
    return replace(anchor, networks=replace(anchor.networks, days=days))


def _calibrated(forecaster: Forecaster, network: Network, issues: range) -> Forecaster:
    if forecaster.anchor is not None:
        anchor = with_best_shares(forecaster, network, issues)
        forecaster = replace(forecaster, anchor=anchor)
        if not forecaster.uses_model and anchor.networks.days in (None, shipped()[0].days):
            forecaster = replace(forecaster, record=replace(forecaster.record, kept="pretrained"))
            if anchor.networks.days is not None:  # whose intervals recalibrate themselves
                return replace(forecaster, calibration=shipped()[1])
    return replace(forecaster, calibration=calibrated(forecaster, network, issues))


def examples_of(
    model: Model[Any], history: History, issues: Integers, device: torch.device
) -> Examples:
    setup, ids = model.setup, torch.as_tensor(issues, device=device)
    windows = Windows(history, setup.inputs, setup.horizon, setup.scale, device)
    cached = None
    with progress("preparing windows", len(issues), hidden=not model.precomputes) as advance:
        for chunk in windows.passes(ids) if model.precomputes else ():
            values = model.precompute(windows.batch(chunk))
            if cached is None:
                cached = values.new_zeros(len(history.readings), *values.shape[1:])
            cached[chunk - history.start] = values
            advance(len(chunk))
    windows.cached = cached
    return Examples(windows, ids)


def _checkpoints(options: FitOptions, model: Model[Any], network: Network) -> Checkpoints | None:
    """Only a fit of the same data, with the same options and starting weights, may resume them."""
    if options.checkpoint is None:
        return None
    job = options.model, options.config, options.effort, options.horizon, options.screening
    digest = hashlib.sha256(
        repr((job, options.run.seed, options.track, digest_of(network))).encode()
    )
    for weights in model.parameters():
        digest.update(weights.detach().numpy().tobytes())
    return Checkpoints(options.checkpoint, digest.hexdigest(), options.resume)
