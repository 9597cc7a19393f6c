"""MEMD written plainly, with SciPy's splines through every sensor, as a reference."""

from itertools import pairwise

import numpy as np
from scipy.interpolate import CubicSpline


def extrema_of(signal, tie):
    """[(step, 1 for a maximum or -1 for a minimum)]; a plateau counts once, at its middle."""
    slopes = [(t, np.sign(d)) for t, d in enumerate(np.diff(signal)) if abs(d) > tie]
    return [((a + 1 + b) // 2, rise) for (a, rise), (b, then) in pairwise(slopes) if rise != then]


def left_knots(signal, extrema, tie):
    """[(time, sample, envelope)] before the first extremum."""
    (first, kind), (second, _) = extrema[:2]
    if kind * (signal[0] - signal[second]) <= tie:
        return [(-t, t, k) for t, k in extrema[:3]] + [(0, 0, -kind)]
    knots = [(2 * first - t, t, k) for t, k in extrema[1:5]]
    if all(any(time <= 0 for time, _, k in knots if k == side) for side in (1, -1)):
        return knots
    return [(-t, t, k) for t, k in extrema[:4]]


def envelopes(window, direction, tie):
    signal, last = window @ direction, len(window) - 1
    extrema = extrema_of(signal, tie)
    if len(extrema) < 3:
        return None
    backward = left_knots(signal[::-1], [(last - t, k) for t, k in extrema[::-1]], tie)
    knots = left_knots(signal, extrema, tie) + [(t, t, k) for t, k in extrema]
    knots += [(last - time, last - sample, k) for time, sample, k in backward]
    splines = []
    for side in (1, -1):
        times, samples, _ = zip(*sorted(knot for knot in knots if knot[2] == side), strict=True)
        splines.append(CubicSpline(times, window[list(samples)])(range(last + 1)))
    return splines


def modes_of(window, directions):
    remainder = window - window.mean(0)
    tie = max(1e-10 * np.abs(remainder).max(), 1e-13 * np.abs(window).max())
    modes = []
    while len(modes) < 10:
        candidate = remainder
        for sifts in range(100):
            usable = [pair for d in directions if (pair := envelopes(candidate, d, tie))]
            if not usable:
                if not sifts:
                    return modes, tie
                break
            upper, lower = np.swapaxes(usable, 0, 1)
            mean = (upper + lower).mean(0) / 2
            size, amplitude = (
                np.linalg.norm(mean, axis=1),
                np.linalg.norm(upper - lower, axis=2).mean(0) / 2,
            )
            if (
                sifts
                and (size > 0.075 * amplitude).mean() <= 0.075
                and (size <= 0.75 * amplitude).all()
            ):
                break
            candidate = candidate - mean
        modes.append(candidate)
        remainder = remainder - candidate
    return modes, tie


def residual_of(window, directions):
    modes, tie = modes_of(window, directions)
    if not modes:
        return np.zeros_like(window)
    signs = np.sign(modes) * (np.abs(modes) > tie)
    rates = (signs[:, 1:] * signs[:, :-1] < 0).mean((1, 2))

    def scatter(cut):
        return sum(group.var() * len(group) for group in (rates[rates > cut], rates[rates <= cut]))

    cut = min(np.unique(rates)[-2::-1], key=lambda cut: round(scatter(cut), 12), default=-1)
    return np.sum(np.array(modes)[rates > cut], 0)
