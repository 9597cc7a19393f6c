"""`fit`: from a network to a forecaster, afresh or as an update of an earlier one."""

import time
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path

from roadcast.errors import RoadcastError
from roadcast.forecasting.alignment import Time, without_strays
from roadcast.forecasting.anchor import Anchor, needs_days
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.learning import learned
from roadcast.forecasting.memory import Memory
from roadcast.forecasting.options import FitOptions, horizon_in_steps
from roadcast.forecasting.preparation import held_back_from
from roadcast.forecasting.pretrained import PRETRAINED, Pretrained, unfitted
from roadcast.forecasting.updating import (
    can_follow,
    check_alike,
    inherited_config,
    like_earlier,
    memory_for,
)
from roadcast.forecasting.validation import (
    SCORED_TOKENS,
    affordable,
    held_back_errors,
    is_clearly_better,
)
from roadcast.models.registry import Effort
from roadcast.network import Network, describe_span
from roadcast.network.spans import Span
from roadcast.scoring.metrics import Errors
from roadcast.sources import Data, as_network
from roadcast.training.devices import Processes
from roadcast.training.loop import Run
from roadcast.windows.batch import WINDOW_STEPS

UPDATE_HELD_BACK_SHARE = 0.25
UPDATE_MARGIN = 0.02  # by which an update must beat the earlier model


def fit(
    network: Network | Data,
    model: str | None = None,
    *,
    effort: Effort | None = None,
    horizon: Span | None = None,
    until: Time | None = None,
    seed: int = 0,
    device: str | None = None,
    settings: Mapping[str, object] | None = None,
    keep_suspect: bool = False,
    start_from: Forecaster | Pretrained | None = None,
    checkpoint: str | PathLike[str] | None = None,
    resume: bool = False,
) -> Forecaster:
    """Fit a model to a history.

    A tail is held back to choose the weights and calibrate the intervals; the anchors include it.
    `anchornet` keeps the pretrained weights wherever its own do not clearly beat them there.

    Args:
        network: The history: a network, a path or a table.
        model: A model's name, with any named settings after colons; "anchornet" by default.
        effort: How much work to do; "standard" by default.
        horizon: Steps (12 by default) or a length of time, up to "14d".
        until: Use no reading later than this.
        seed: The same seed, data and machine give the same model.
        device: "cpu", "cuda" or "cuda:N"; by default, a GPU if there is one.
        settings: Changes to the model's config, by field.
        keep_suspect: Also use readings that the health screen distrusts.
        start_from: An earlier model to update. Its options stand wherever none is given here,
            and its weights stay unless the new ones clearly beat them.
        checkpoint: A file in which to save the fit's state as it goes.
        resume: Carry on from that checkpoint.
    """
    earlier = start_from if isinstance(start_from, Forecaster) else None
    network = as_network(network, earlier.network if earlier else None)
    network = without_strays(network if until is None else network.until(until))
    defaults = FitOptions("anchornet")
    if earlier is not None:
        network = like_earlier(earlier, network)
        name = defaults.model if earlier.name == PRETRAINED else earlier.name
        track, screening = earlier.model.setup.track, earlier.memory.screening
        defaults = FitOptions(name, earlier.record.effort, earlier.horizon, {}, track, screening)
    options = replace(
        defaults,
        model=model or defaults.model,
        effort=effort or defaults.effort,
        horizon=defaults.horizon
        if horizon is None
        else horizon_in_steps(horizon, network.clock.step),
        settings=settings or {},
        screening="impossible" if keep_suspect else defaults.screening,
        device=device,
        run=Run(seed, processes=Processes.launched()),
        checkpoint=None if checkpoint is None else Path(checkpoint),
        resume=resume,
    )
    if earlier is None:
        return fit_with(network, options)
    if earlier.name != PRETRAINED:
        options = replace(
            options, inherited=inherited_config(earlier, options.model, options.effort)
        )
    check_alike(earlier, network, options)
    return _updated(earlier, network, options)


def fit_with(network: Network, options: FitOptions, border: int | None = None) -> Forecaster:
    """Train on the slots before `border`, and validate on the rest."""
    began, step = time.perf_counter(), network.clock.step
    steps = options.model_steps(step)
    border = held_back_from(network, steps) if border is None else border
    if border is None and not options.has_anchor(step):
        raise RoadcastError(
            f"Too little history: {options.model} needs readings on two days or more, and in "
            f"{3 * (WINDOW_STEPS + steps)} steps of {describe_span(step)}; "
            "give more, or use anchornet."
        )
    if border is None or options.model == PRETRAINED:
        forecaster = unfitted(network, options)
    else:
        forecaster = learned(_blank_memory(network, options), network, border, options)
        issues = affordable(forecaster, range(border - 1, network.stop - 1), SCORED_TOKENS)
        errors = held_back_errors(forecaster, network, issues)
        if forecaster.anchor is not None and forecaster.record.kept == "own":
            no_fit = replace(forecaster, anchor=Anchor.pretrained(step, options.horizon))
            errors[PRETRAINED] = held_back_errors(no_fit, network, issues)["model"]
        forecaster = _with_scores(forecaster, errors)
    return _finished(forecaster, network, began)


def _updated(earlier: Forecaster, network: Network, options: FitOptions) -> Forecaster:
    """Train on from `earlier`, and keep whichever of the two does better on the held-back tail."""
    began, steps = time.perf_counter(), earlier.model.setup.horizon
    untouched = replace(
        earlier,
        memory=replace(earlier.memory, screening=options.screening),
        record=replace(earlier.record, kept="earlier", validation={}),
    )
    unseen = network.between(earlier.record.stop, network.stop)
    border = held_back_from(unseen, steps, UPDATE_HELD_BACK_SHARE)
    has_all_history = network.start <= earlier.record.start
    if border is None and has_all_history:
        border = held_back_from(network, steps)
    if border is None:
        return _finished(untouched, network, began)

    if can_follow(earlier, network):
        memory, rival = memory_for(earlier.memory, network, options), untouched
    else:
        # Its anchors may hold the held-back days, so both models start from this data's alone.
        memory = _blank_memory(network, options)
        own_sensors = replace(earlier.network, start=network.start)
        rival = replace(untouched, memory=_blank_memory(own_sensors, options))
    candidate = learned(memory, network, border, options, earlier)
    issues = affordable(candidate, range(border - 1, network.stop - 1), SCORED_TOKENS)
    errors, earliers = (held_back_errors(each, network, issues) for each in (candidate, rival))
    ours, theirs = (each["model"].absolute.sum(axis=1) for each in (errors, earliers))
    if not is_clearly_better(ours, theirs, UPDATE_MARGIN):
        untouched = replace(untouched, record=replace(untouched.record, log=candidate.record.log))
        return _finished(
            _with_scores(untouched, earliers | {"update": errors["model"]}), network, began
        )
    if not can_follow(earlier, network) and not has_all_history:
        candidate = replace(
            candidate, memory=memory_for(earlier.having_seen(network).memory, network, options)
        )
    start = min(earlier.record.start, network.start)
    candidate = replace(candidate, record=replace(candidate.record, start=start))
    return _finished(
        _with_scores(candidate, errors | {"earlier": earliers["model"]}), network, began
    )


def _blank_memory(network: Network, options: FitOptions) -> Memory:
    step, inputs = network.clock.step, options.kind.inputs(options.config, options.track)
    keeps_diary = options.has_anchor(step) and needs_days(step, options.horizon)
    return Memory.blank(network, inputs, options.model_steps(step), options.screening, keeps_diary)


def _with_scores(forecaster: Forecaster, errors: Mapping[str, Errors]) -> Forecaster:
    scores = {name: each.pooled() for name, each in errors.items()}
    return replace(forecaster, record=replace(forecaster.record, validation=scores))


def _finished(forecaster: Forecaster, network: Network, began: float) -> Forecaster:
    """With all of the data in its anchors."""
    forecaster, stop = forecaster.having_seen(network), max(forecaster.record.stop, network.stop)
    record = replace(forecaster.record, stop=stop, seconds=time.perf_counter() - began)
    return replace(forecaster, record=record)
