"""Choosing, on the held-back tail, each forecaster's share in the blend. See `Anchor`."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import convolve1d

from roadcast.forecasting.anchor import Anchor
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.validation import Sample, is_clearly_better
from roadcast.network import Floats, Network
from roadcast.network.clock import Integers

TOKENS = 150_000
CHOICES = np.linspace(0, 1, 9, dtype=np.float32)
MARGIN = 0.005  # by which a fit must beat the pretrained blend
TRUSTED_DAYS = 14  # on fewer, a model can win a short tail yet fail on a kind of day it never saw
NEGLIGIBLE = 0.002  # a gain that does not pay for running the step network as well


def with_best_shares(forecaster: Forecaster, network: Network, issues: range) -> Anchor:
    """The anchor with the best blend, or with the pretrained one unless that is clearly beaten."""
    anchor = forecaster.anchor
    assert anchor is not None
    fitted, pretrained, days, truth = _candidates(forecaster, anchor, network, issues)

    def errors(fitted_share: Floats, day_share: Floats) -> Floats:
        """(window, step), for shares by step."""
        first_steps = pretrained + fitted_share[:, None] * (fitted - pretrained)
        blend = first_steps + day_share[:, None] * (days - first_steps)
        totals: Floats = np.abs(blend - truth).sum(axis=2)
        return totals

    day_choices = CHOICES if anchor.networks.days else CHOICES[:1]
    days_trained = (issues.start - forecaster.record.start) / network.clock.slots_per_day
    own_choices = CHOICES[: 1 + round((len(CHOICES) - 1) * days_trained / TRUSTED_DAYS)]
    pairs = np.array([(own, day) for own in own_choices for day in day_choices])
    by_window = np.array([errors(*pair[:, None]) for pair in pairs])  # (pair, window, step)
    steps = np.arange(by_window.shape[2])

    def best_pairs(windows: NDArray[np.bool_]) -> Integers:
        # Neighbouring steps have a say, so that the shares do not leap about on noise.
        chosen: Integers = convolve1d(by_window[:, windows].sum(axis=1), [1, 2, 1]).argmin(axis=0)
        return chosen

    # Each half of the tail is scored with the shares chosen on the other.
    in_first_half, tested = np.arange(len(truth)) < len(truth) // 2, np.zeros(len(truth))
    for half in (in_first_half, ~in_first_half):
        tested[half] = by_window[best_pairs(~half), :, steps].sum(axis=0)[half]
    none, alone = np.zeros_like(anchor.fitted_share), np.ones_like(anchor.fitted_share)
    unfitted = errors(none, anchor.unfitted_day_share).sum(axis=1, dtype=float)
    if not is_clearly_better(tested, unfitted, MARGIN):
        return replace(anchor, fitted_share=none, day_share=anchor.unfitted_day_share)

    fitted_share, day_share = pairs[best_pairs(np.ones(len(truth), bool))].T
    gain_of_blending = errors(alone, day_share).sum() / errors(fitted_share, day_share).sum() - 1
    if own_choices[-1] == 1 and gain_of_blending < NEGLIGIBLE:
        fitted_share = alone
    return replace(anchor, fitted_share=fitted_share, day_share=day_share)


def _candidates(forecaster: Forecaster, anchor: Anchor, network: Network, issues: range) -> Floats:
    """(4, window, step, sensor): three forecasts and the truth, all 0 where any is missing."""
    halves = np.full_like(anchor.fitted_share, 0.5)  # so that every part is computed
    blending = replace(forecaster, anchor=replace(anchor, fitted_share=halves))
    found = []
    for block in Sample.of(forecaster, issues, TOKENS).blocks(blending, network, intervals=False):
        fitted = block.blended["fitted"]
        found.append(
            [fitted, block.blended["pretrained"], block.blended.get("days", fitted), block.truth]
        )
    values = np.concatenate(found, axis=1)
    return np.where(np.isnan(values).any(axis=0), np.float32(0), values)
