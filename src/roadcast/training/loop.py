"""The one training loop. It runs a recipe's stages and knows no particular model."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn

from roadcast.errors import RoadcastError
from roadcast.progress import progress
from roadcast.training.checkpoints import Checkpoints
from roadcast.training.devices import Processes
from roadcast.training.log import Check, TrainingLog
from roadcast.training.recipe import Source, Stage
from roadcast.training.steps import Stepper, copy_into

PLATEAU_PATIENCE = 3
AVERAGED_SHARE = 0.03  # of a stage's steps, in the moving average of the weights


@dataclass(frozen=True)
class Examples:
    source: Source
    ids: Tensor  # on the source's device


@dataclass(frozen=True)
class Run:
    """How far to go, and with whom."""

    seed: int = 0
    budget: float = 1.0  # the share of each stage's epochs
    seconds: float = math.inf  # stop at the next check after this long, and say so
    processes: Processes = field(default_factory=Processes)
    checkpoints: Checkpoints | None = None


def train(
    model: nn.Module,
    stages: Sequence[Stage],
    training: Examples,
    validation: Examples | None,
    run: Run,
) -> TrainingLog:
    """Fit `model` in place. It takes the source's batches, and returns a `Prediction`.

    With nothing to validate on, the last weights are kept.
    """
    log = TrainingLog() if run.checkpoints is None else run.checkpoints.restore_model(model)
    for number, stage in enumerate(stages):
        if number < log.stage:
            continue
        model.requires_grad_(False)
        for parameter in stage.parameters:
            parameter.requires_grad_(True)
        size = max(min(stage.batch_size, len(training.ids)), run.processes.size)
        stage = replace(stage, epochs=stage.epochs * run.budget, batch_size=size)
        _run_stage(model, stage, training, validation, run, log)
        log.next_stage()
    model.requires_grad_(False).eval()
    return log


def _run_stage(
    model: nn.Module,
    stage: Stage,
    training: Examples,
    validation: Examples | None,
    run: Run,
    log: TrainingLog,
) -> None:
    steps = max(round(stage.epochs * len(training.ids) / stage.batch_size), 1)
    checks = min(stage.checks or math.ceil(stage.epochs) or 1, steps)
    checked_after = [math.ceil(steps * check / checks) for check in range(1, checks + 1)]
    order = _shuffled(training.ids, steps, stage.batch_size, run.seed + 1000 * log.stage)
    model.train()
    stepper = Stepper(stage, training.source, order[0], run.processes)
    # Buffers go with the weights, because batch normalisation learns in them.
    tensors = model.state_dict(keep_vars=True).values()
    buffers = [tensor for tensor in tensors if not isinstance(tensor, nn.Parameter)]
    weights = [parameter.data for parameter in stage.parameters]
    validated = stepper.updater.average or weights
    best = [tensor.clone() for tensor in (*validated, *buffers)]
    state = [*stepper.updater.state(), *best]
    if run.checkpoints is not None:
        run.checkpoints.restore_stage(state)

    with progress(stage.name, steps, log.step, hidden=not run.processes.leads) as advance:
        for stop in [step for step in checked_after if step > log.step]:
            if stage.patience is not None and log.stale >= stage.patience:
                break
            began = time.perf_counter()
            loss = _train_until(stop, stepper, stage, order, log, advance)
            with _swapped(weights, validated):
                error = _validation_error(model, validation) if validation else math.nan
            # Averaged, so that every process makes the same decisions and none waits forever.
            error, seconds = run.processes.mean(error, log.seconds + time.perf_counter() - began)
            is_best = log.record(Check(stage.name, log.step, seconds, loss, error))
            if is_best or not (stage.keep_best and validation):
                copy_into(best, [*validated, *buffers])
            plateau = log.stale and log.stale % (PLATEAU_PATIENCE + 1) == 0
            if stage.optimiser.schedule == "plateau" and plateau:
                log.slowdown /= 2
            if run.checkpoints is not None and run.processes.leads:
                run.checkpoints.save(model, state, log)
            if seconds > run.seconds and log.step < steps:
                log.cut_short = True
                break
    copy_into([*weights, *buffers], best)


def _train_until(
    stop: int,
    stepper: Stepper,
    stage: Stage,
    order: Tensor,
    log: TrainingLog,
    advance: Callable[[int], None],
) -> float:
    """Take the steps up to `stop`, and return their mean loss."""
    first, steps = log.step, len(order)
    for step in range(first, stop):
        stepper.updater.pace.fill_(_pace(stage, step / steps, 1 / steps) * log.slowdown)
        stepper.updater.averaging.fill_(_averaging(step, steps))
        stepper(step, order[step])
        log.step += 1
        advance(1)
        if order.is_cpu and not stepper.loss_total.isfinite():  # a GPU is asked only at checks
            break
    loss = float(stepper.loss_total) / (log.step - first)
    stepper.loss_total.zero_()
    if not math.isfinite(loss):
        raise RoadcastError(
            f"The loss became {loss} by step {log.step} of {steps} in '{stage.name}', "
            f"at a learning rate of {stage.optimiser.rate:g}; lower it with --set rate=, "
            "or look for extreme readings with `roadcast inspect`."
        )
    return loss


def _averaging(step: int, steps: int) -> float:
    """How far the weights' average moves: quickly at first, to forget the random start."""
    early, settled = 10 / (step + 10), 1 / (AVERAGED_SHARE * steps)
    return min(max(early, settled), 1)


def _shuffled(ids: Tensor, steps: int, size: int, seed: int) -> Tensor:
    """(step, example): successive passes through the examples, each in a new order."""
    generator = torch.Generator().manual_seed(seed)
    passes = math.ceil(steps * size / len(ids))
    order = torch.cat([torch.randperm(len(ids), generator=generator) for _ in range(passes)])
    return ids[order[: steps * size].to(ids.device)].view(steps, size)


def _pace(stage: Stage, done: float, one_step: float) -> float:
    if stage.optimiser.schedule != "linear":
        return 1.0
    return min((done + one_step) / stage.optimiser.warm_up, max(1 - done, 0.02))


@contextmanager
def _swapped(live: list[Tensor], weights: list[Tensor]) -> Iterator[None]:
    before = [tensor.clone() for tensor in live]
    copy_into(live, weights)
    yield
    copy_into(live, before)


@torch.no_grad()
def _validation_error(model: nn.Module, validation: Examples) -> float:
    """Pooled MAE, in standard scores."""
    model.eval()
    sums = torch.zeros(2, dtype=torch.float64, device=validation.ids.device)
    for ids in validation.source.passes(validation.ids):
        batch, targets = validation.source.examples(ids)
        errors = (model(batch).forecast - targets.values).abs()
        sums += torch.stack([(errors * targets.observed).sum(), targets.observed.sum()])
    model.train()
    return float(sums[0] / sums[1].clamp(min=1))
