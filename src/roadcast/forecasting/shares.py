"""Choosing, on the held-back tail, each forecaster's share in the blend. See `Anchor`."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import convolve1d

from roadcast.forecasting.anchor import Anchor
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.validation import affordable, is_clearly_better
from roadcast.network import Floats, Network

TOKENS = 300_000
CHOICES = np.linspace(0, 1, 9, dtype=np.float32)
MARGIN = 0.005  # by which a fit must beat the pretrained blend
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
    pairs = np.array([(own, day) for own in CHOICES for day in day_choices])
    by_step = np.array([errors(*pair[:, None]).sum(axis=0) for pair in pairs])
    # Neighbouring steps have a say, so that the shares do not leap about on noise.
    fitted_share, day_share = pairs[convolve1d(by_step, [1, 2, 1], axis=1).argmin(axis=0)].T
    best, alone = errors(fitted_share, day_share), np.ones_like(fitted_share)
    if errors(alone, day_share).sum() < (1 + NEGLIGIBLE) * best.sum():
        fitted_share = alone
    unfitted = errors(np.zeros_like(alone), anchor.unfitted_day_share)
    if is_clearly_better(best.sum(axis=1, dtype=float), unfitted.sum(axis=1, dtype=float), MARGIN):
        return replace(anchor, fitted_share=fitted_share, day_share=day_share)
    return replace(anchor, fitted_share=np.zeros_like(alone), day_share=anchor.unfitted_day_share)


def _candidates(forecaster: Forecaster, anchor: Anchor, network: Network, issues: range) -> Floats:
    """(4, window, step, sensor): three forecasts and the truth, all 0 where any is missing."""
    halves = np.full_like(anchor.fitted_share, 0.5)  # so that every part is computed
    blending = replace(forecaster, anchor=replace(anchor, fitted_share=halves))
    found = []
    for block in blending.forecast_blocks(network, affordable(forecaster, issues, TOKENS)):
        fitted = block.parts["fitted"]
        found.append(
            [fitted, block.parts["pretrained"], block.parts.get("days", fitted), block.truth]
        )
    values = np.concatenate(found, axis=1)
    return np.where(np.isnan(values).any(axis=0), np.float32(0), values)
