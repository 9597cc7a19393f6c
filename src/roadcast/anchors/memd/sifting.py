"""Sifting, on (step, step) operators in place of the signal.

Every mode is W X for some matrix W, where X is the centred window. Extrema need only the
projections W X D^T, and norms only the Gram matrix X X^T, so no sift touches the sensors.
"""

import numpy as np

from roadcast.anchors.memd.directions import Doubles
from roadcast.anchors.memd.envelopes import FEWEST_EXTREMA, fill_envelopes
from roadcast.compiled import compiled, inlined
from roadcast.network.clock import Integers

MOST_MODES = 10
MOST_SIFTS = 100
# Rilling's rule: the local mean is small beside the amplitude nearly everywhere, and never large.
SMALL, LARGE, EXCEPTIONS = 0.075, 0.75, 0.075


def sift(projections: Doubles, gram: Doubles, tie: float, table: Doubles) -> Doubles:
    """(mode, step, step): the operator of each intrinsic mode, fastest first.

    The window comes as its (direction, step) projections and its (step, step) Gram matrix.
    """
    steps, tabulated = len(gram), table.shape[1] > 0
    envelopes = table if tabulated else np.empty((2, len(projections), steps, steps))
    modes, remainder = np.zeros((MOST_MODES, steps, steps)), np.eye(steps)
    for mode, candidate in enumerate(modes):
        candidate[:] = remainder
        if not _sift_one(candidate, projections, gram, tie, envelopes, tabulated):
            return modes[:mode]
        remainder -= candidate
    return modes


@compiled
def _sift_one(
    candidate: Doubles,
    projections: Doubles,
    gram: Doubles,
    tie: float,
    envelopes: Doubles,
    tabulated: bool,
) -> bool:
    """Sift an operator in place until it gives a mode. False if it has no oscillation at all."""
    for sifts in range(MOST_SIFTS):
        patterns = _patterns(projections @ candidate.T, tie, envelopes, tabulated)
        if len(patterns) == 0:
            return sifts > 0
        local_mean = _mean_of(envelopes[0], patterns)
        if sifts and _is_mode(local_mean, envelopes[1], patterns, candidate @ gram @ candidate.T):
            break
        trend = local_mean @ candidate
        for row in range(len(gram)):
            for column in range(len(gram)):
                candidate[row, column] -= trend[row, column]
    return True


@inlined
def _patterns(projections: Doubles, tie: float, envelopes: Doubles, tabulated: bool) -> Integers:
    """Where in `envelopes` each usable (direction, step) projection's matrices are."""
    steps = projections.shape[1]
    patterns, extrema = np.empty(len(projections), np.int64), np.empty(steps, np.int64)
    usable = 0
    for signal in projections:
        found, heading, arrived = 0, 0, 0
        for step in range(1, steps):
            change = signal[step] - signal[step - 1]
            slope = int(change > tie) - int(change < -tie)
            extrema[found] = (arrived + step - 1) // 2  # the middle of a plateau
            found += slope * heading < 0
            heading, arrived = (slope, step) if slope else (heading, arrived)
        if found < FEWEST_EXTREMA:
            continue
        # An end is inside the envelopes if it stops short of the second extremum from it.
        first_is_maximum = heading * (1 - 2 * (found % 2))
        left = first_is_maximum * (signal[0] - signal[extrema[1]]) > tie
        right = heading * (signal[extrema[found - 2]] - signal[-1]) > tie
        if tabulated:
            patterns[usable] = int(left) | int(right) << (steps - 1)
            for index in range(found):
                patterns[usable] |= 1 << extrema[index]
        else:
            patterns[usable] = usable
            fill_envelopes(extrema[:found], left, right, envelopes[0, usable], envelopes[1, usable])
        usable += 1
    return patterns[:usable]


@inlined
def _mean_of(matrices: Doubles, patterns: Integers) -> Doubles:
    flat, mean = matrices.reshape(len(matrices), -1), np.zeros(matrices.shape[1:])
    total = mean.reshape(-1)
    for pattern in patterns:
        matrix = flat[pattern]
        for index in range(len(total)):
            total[index] += matrix[index]
    for index in range(len(total)):
        total[index] /= len(patterns)
    return mean


@inlined
def _is_mode(local_mean: Doubles, halves: Doubles, patterns: Integers, gram: Doubles) -> bool:
    means, exceptions = _norms(local_mean, gram), 0
    rows = np.empty((len(patterns), len(gram)))
    likeliest_to_fail = means.argmax()
    for offset in range(len(gram)):
        step = (likeliest_to_fail + offset) % len(gram)
        for index, pattern in enumerate(patterns):
            for column in range(len(gram)):
                rows[index, column] = halves[pattern, step, column]
        amplitude = _norms(rows, gram).mean()
        exceptions += means[step] > SMALL * amplitude
        if means[step] > LARGE * amplitude or exceptions > EXCEPTIONS * len(gram):
            return False
    return True


@inlined
def _norms(rows: Doubles, gram: Doubles) -> Doubles:
    """The length, over sensors, of each operator row applied to the signal."""
    weighted, norms = rows @ gram, np.empty(len(rows))
    for row in range(len(rows)):
        squared = 0.0
        for column in range(len(gram)):
            squared += weighted[row, column] * rows[row, column]
        norms[row] = np.sqrt(max(squared, 0))
    return norms
