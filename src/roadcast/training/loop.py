"""The one training loop. It runs a recipe's stages and knows no particular model."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn

from roadcast.errors import RoadcastError
from roadcast.progress import progress
from roadcast.training.checkpoints import Checkpoints
from roadcast.training.devices import Processes
from roadcast.training.log import Check, TrainingLog
from roadcast.training.recipe import Stage
from roadcast.training.steps import Stepper
from roadcast.windows.gather import Windows

PLATEAU_PATIENCE = 3
AVERAGED_SHARE = 0.03  # of a stage's steps, in the moving average of the weights
WARM_UP_SHARE = 0.03
TOKENS_PER_PASS = 8192  # windows x sensors at once without gradients: about a CPU's cache


@dataclass(frozen=True)
class Examples:
    windows: Windows
    issues: Tensor  # slots, on the windows' device

    def batches(self) -> tuple[Tensor, ...]:
        tokens = TOKENS_PER_PASS * (8 if self.issues.is_cuda else 1)
        return torch.split(self.issues, max(tokens // self.windows.sensors, 1))


@dataclass(frozen=True)
class Run:
    """How far to go, and with whom."""

    seed: int = 0
    budget: float = 1.0  # the share of each stage's epochs
    seconds: float = math.inf  # stop at the next check after this long, and say so
    processes: Processes = field(default_factory=Processes)
    checkpoints: Checkpoints | None = None


def train(
    model: nn.Module, stages: Sequence[Stage], training: Examples, validation: Examples, run: Run
) -> TrainingLog:
    """Fit `model` in place. Its forward pass takes a `Batch` and returns a `Prediction`."""
    log = TrainingLog() if run.checkpoints is None else run.checkpoints.restore_model(model)
    for number, stage in enumerate(stages):
        if number < log.stage:
            continue
        model.requires_grad_(False)
        for parameter in stage.parameters:
            parameter.requires_grad_(True)
        size = max(min(stage.batch_size, len(training.issues)), run.processes.size)
        stage = replace(stage, epochs=stage.epochs * run.budget, batch_size=size)
        _run_stage(model, stage, training, validation, run, log)
        log.next_stage()
    model.requires_grad_(False).eval()
    return log


def _run_stage(
    model: nn.Module,
    stage: Stage,
    training: Examples,
    validation: Examples,
    run: Run,
    log: TrainingLog,
) -> None:
    steps = max(round(stage.epochs * len(training.issues) / stage.batch_size), 1)
    checks = min(stage.checks or math.ceil(stage.epochs) or 1, steps)
    order = _shuffled(training.issues, steps, stage.batch_size, run.seed + 1000 * log.stage)
    model.train()
    stepper = Stepper(stage, training.windows, order[0], run.processes)
    updater = stepper.updater
    # Buffers go with the weights, because batch normalisation learns in them.
    buffers = [
        x for x in model.state_dict(keep_vars=True).values() if not isinstance(x, nn.Parameter)
    ]
    weights = [parameter.data for parameter in stage.parameters]
    kept = [*(updater.average or weights), *buffers]
    best = [tensor.clone() for tensor in kept]
    state = [*updater.state(), *best]
    if run.checkpoints is not None:
        run.checkpoints.restore_stage(state)

    on_cpu = training.windows.device.type == "cpu"
    with progress(stage.name, steps, log.step, hidden=not run.processes.leads) as advance:
        while log.step < steps and (stage.patience is None or log.stale < stage.patience):
            began = time.perf_counter()
            first, stop = log.step, -(-steps * (log.step * checks // steps + 1) // checks)
            for step in range(first, stop):
                updater.pace.fill_(_pace(stage, step / steps, 1 / steps) * log.slowdown)
                updater.averaging.fill_(min(max(10 / (step + 10), 1 / (AVERAGED_SHARE * steps)), 1))
                stepper(step, order[step])
                log.step += 1
                advance(1)
                if on_cpu and not stepper.loss_total.isfinite():  # a GPU is asked only at checks
                    break
            loss = float(stepper.loss_total) / (log.step - first)
            stepper.loss_total.zero_()
            if not math.isfinite(loss):
                raise RoadcastError(
                    f"The loss became {loss} by step {log.step} of {steps} in '{stage.name}', "
                    f"at a learning rate of {stage.optimiser.rate:g}; lower it with --set rate=, "
                    "or look for extreme readings with `roadcast inspect`."
                )

            with _swapped(weights, kept[: len(weights)]):
                error = _validation_error(model, validation)
            # Averaged, so that every process makes the same decisions and none waits forever.
            mine = torch.tensor(
                [error, log.seconds + time.perf_counter() - began], dtype=torch.float64
            )
            error, seconds = (run.processes.add_up([mine])[0] / run.processes.size).tolist()
            if log.record(Check(stage.name, log.step, seconds, loss, error)) or not stage.keep_best:
                _copy(best, kept)
            plateau = log.stale and log.stale % (PLATEAU_PATIENCE + 1) == 0
            if stage.optimiser.schedule == "plateau" and plateau:
                log.slowdown /= 2
            if run.checkpoints is not None and run.processes.leads:
                run.checkpoints.save(model, state, log)
            if seconds > run.seconds and log.step < steps:
                log.cut_short = True
                break
    _copy([*weights, *buffers], best)


def _shuffled(issues: Tensor, steps: int, size: int, seed: int) -> Tensor:
    """(step, window): successive passes through the issue slots, each in a new order."""
    generator = torch.Generator().manual_seed(seed)
    passes = math.ceil(steps * size / len(issues))
    order = torch.cat([torch.randperm(len(issues), generator=generator) for _ in range(passes)])
    return issues[order[: steps * size].to(issues.device)].view(steps, size)


def _pace(stage: Stage, done: float, one_step: float) -> float:
    if stage.optimiser.schedule != "linear":
        return 1.0
    return min((done + one_step) / WARM_UP_SHARE, max(1 - done, 0.02))


@contextmanager
def _swapped(live: list[Tensor], weights: list[Tensor]) -> Iterator[None]:
    # Copied in and out, because a captured graph holds the parameters' addresses.
    before = [tensor.clone() for tensor in live]
    _copy(live, weights)
    yield
    _copy(live, before)


def _copy(targets: list[Tensor], sources: list[Tensor]) -> None:
    for target, source in zip(targets, sources, strict=True):
        target.copy_(source)


@torch.no_grad()
def _validation_error(model: nn.Module, validation: Examples) -> float:
    """Pooled MAE, in standard scores."""
    model.eval()
    sums = torch.zeros(2, dtype=torch.float64, device=validation.issues.device)
    for issues in validation.batches():
        targets = validation.windows.targets(issues)
        errors = (model(validation.windows.batch(issues)).forecast - targets.values).abs()
        sums += torch.stack([(errors * targets.observed).sum(), targets.observed.sum()])
    model.train()
    return float(sums[0] / sums[1].clamp(min=1))
