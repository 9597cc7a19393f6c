"""`fit`: from a network to a forecaster, afresh or as an update of an earlier one."""

import time
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path

from roadcast.errors import RoadcastError
from roadcast.forecasting.alignment import Time, without_strays
from roadcast.forecasting.anchor import Anchor
from roadcast.forecasting.finishing import finish
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.informing import with_effects
from roadcast.forecasting.inheritance import check_alike, inherited_config, like_earlier
from roadcast.forecasting.learning import learned
from roadcast.forecasting.options import FitOptions, horizon_in_steps
from roadcast.forecasting.preparation import NothingTrustedError, held_back_from
from roadcast.forecasting.pretrained import PRETRAINED, Pretrained, unfitted
from roadcast.forecasting.updating import updated
from roadcast.forecasting.validation import held_back_errors, scored_sample, with_scores
from roadcast.models.registry import Effort
from roadcast.network import Network, describe_span
from roadcast.network.spans import Span
from roadcast.sources import Data, KnownData, as_network
from roadcast.training.devices import Processes
from roadcast.training.loop import Run
from roadcast.windows.batch import WINDOW_STEPS


def fit(
    network: Network | Data,
    model: str | None = None,
    *,
    known: KnownData = None,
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
    If it keeps its own, they end by training on a long tail too.

    Args:
        network: The history: a network, a path or a table.
        model: A model's name, with any named settings after colons; "anchornet" by default.
        known: Weather, events or closures: a path, a table or a list of them.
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
    network = as_network(network, earlier.network if earlier else None, known)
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
    began = time.perf_counter()
    return _brought_up_to_date(updated(earlier, network, options), network, began)


def fit_with(network: Network, options: FitOptions, border: int | None = None) -> Forecaster:
    """Train on the slots before `border`, and validate on the rest."""
    began, step = time.perf_counter(), network.clock.step
    steps, has_anchor = options.model_steps(step), options.has_anchor(step)
    border = held_back_from(network, steps, has_anchor) if border is None else border
    if border is not None and options.model != PRETRAINED:
        with suppress(NothingTrustedError) if has_anchor else nullcontext():
            memory = with_effects(options.blank_memory(network), network, border)
            forecaster = _scored(learned(memory, network, border, options), network, border)
            finish(forecaster, network, border, options.run)
            return _brought_up_to_date(forecaster, network, began)
    if not has_anchor and options.model != PRETRAINED:
        raise RoadcastError(
            f"Too little history: {options.model} needs readings on two days or more, and in "
            f"{3 * (WINDOW_STEPS + steps)} steps of {describe_span(step)}; "
            "give more, or use anchornet."
        )
    forecaster = unfitted(network, options)
    if options.model != PRETRAINED:
        memory = with_effects(forecaster.memory, network, network.stop)
        forecaster = replace(forecaster, memory=memory)
    return _brought_up_to_date(forecaster, network, began)


def _scored(forecaster: Forecaster, network: Network, border: int) -> Forecaster:
    """With its scores on the tail, beside those of the baselines and of no fit."""
    sample = scored_sample(forecaster, network, border)
    errors = held_back_errors(forecaster, network, sample)
    if forecaster.anchor is not None and forecaster.record.kept == "own":
        no_fit = replace(
            forecaster, anchor=Anchor.pretrained(network.clock.step, forecaster.horizon)
        )
        errors[PRETRAINED] = held_back_errors(no_fit, network, sample)["model"]
    return with_scores(forecaster, errors)


def _brought_up_to_date(forecaster: Forecaster, network: Network, began: float) -> Forecaster:
    """With all of the data in its anchors."""
    forecaster, stop = forecaster.having_seen(network), max(forecaster.record.stop, network.stop)
    record = replace(forecaster.record, stop=stop, seconds=time.perf_counter() - began)
    return replace(forecaster, record=record)
