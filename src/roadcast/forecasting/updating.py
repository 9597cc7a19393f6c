"""Updating a model: train on from it, and keep the better of the two on held-back data."""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np

from roadcast.effects.terms import Effects
from roadcast.forecasting.finishing import finish
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.informing import with_effects
from roadcast.forecasting.inheritance import can_follow, memory_for
from roadcast.forecasting.learning import UPDATE_BUDGET, learned
from roadcast.forecasting.memory import Memory
from roadcast.forecasting.options import FitOptions
from roadcast.forecasting.preparation import NothingTrustedError, held_back_from
from roadcast.forecasting.validation import (
    held_back_errors,
    is_clearly_better,
    scored_sample,
    with_scores,
)
from roadcast.network import Network

HELD_BACK_SHARE = 0.25  # of the new data
MARGIN = 0.02  # by which an update must beat the earlier model


def updated(earlier: Forecaster, network: Network, options: FitOptions) -> Forecaster:
    """The update, or the earlier model if that is as good or there is too little to train on."""
    earlier = replace(
        earlier,
        memory=replace(earlier.memory, screening=options.screening),
        record=replace(earlier.record, kept="earlier", validation={}),
    )
    unseen, steps = network.between(earlier.record.stop, network.stop), earlier.model.setup.horizon
    border = held_back_from(unseen, steps, is_compared=True, share=HELD_BACK_SHARE)
    if border is None and network.start <= earlier.record.start:
        border = held_back_from(network, steps, is_compared=True)
    if border is not None:
        with suppress(NothingTrustedError):
            return _better_of_both(earlier, network, border, options)
    return earlier


def _better_of_both(
    earlier: Forecaster, network: Network, border: int, options: FitOptions
) -> Forecaster:
    follows, start = can_follow(earlier, network), min(earlier.record.start, network.start)
    has_all_history = network.start == start and network.stop >= earlier.network.stop
    if has_all_history and (again := _given_throughout(network, earlier)):
        effects = earlier.memory.effects.without(again)
        earlier = replace(earlier, memory=_restarted(earlier, effects, network, options))
    earlier = rival = replace(earlier, memory=with_effects(earlier.memory, network, border))
    if not follows:
        # Its anchors may hold the held-back days, so both models start from this data's alone.
        restarted = _restarted(earlier, earlier.memory.effects, network, options)
        rival = replace(earlier, memory=restarted)
    memory = memory_for(rival.memory, network, options)
    update = learned(memory, network, border, options, earlier)
    sample = scored_sample(update, network, border)
    errors, rival_errors = (held_back_errors(each, network, sample) for each in (update, rival))
    ours, theirs = (each["model"].absolute.sum(axis=1) for each in (errors, rival_errors))
    if not is_clearly_better(ours, theirs, MARGIN):
        earlier = replace(earlier, record=replace(earlier.record, log=update.record.log))
        return with_scores(earlier, rival_errors | {"update": errors["model"]})

    finish(update, network, border, replace(options.run, budget=UPDATE_BUDGET))
    if not follows and not has_all_history:
        longer = earlier.having_seen(network).memory
        update = replace(update, memory=memory_for(longer, network, options))
    update = replace(update, record=replace(update.record, start=start))
    return with_scores(update, errors | {"earlier": rival_errors["model"]})


def _given_throughout(network: Network, earlier: Forecaster) -> list[str]:
    """The known inputs that span the earlier model's data, and so can be learned afresh."""
    if network.known is None:
        return []
    start, stop = earlier.record.start, earlier.record.stop
    quarters = pairwise(np.linspace(start, stop, 5, dtype=int).tolist())
    return sorted(set.intersection(*(set(network.known.between(*each).names) for each in quarters)))


def _restarted(
    earlier: Forecaster, effects: Effects, network: Network, options: FitOptions
) -> Memory:
    """A blank memory of the earlier model's sensors, from the start of the data."""
    like = replace(earlier.network, start=network.start, clock=network.clock)
    return replace(options.blank_memory(like), effects=effects, typical=effects.blank_typical())
