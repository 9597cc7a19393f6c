"""Spline envelopes as matrices.

An envelope is linear in the signal, and depends otherwise only on where the extrema lie and on
how each end is mirrored. For short windows, every such pattern is tabulated once.
"""

from functools import cache

import numpy as np

from roadcast.anchors.memd.directions import Doubles
from roadcast.compiled import compiled
from roadcast.network.clock import Integers

LONGEST_TABULATED = 13  # steps; the table doubles with each
FEWEST_EXTREMA = 3


@cache
def envelope_table(steps: int) -> Doubles:
    """(2, pattern, step, step): the envelopes' midpoint and half their difference.

    Bit t of a pattern marks an extremum at step t. The bits of the first and last steps, which
    cannot be extrema, say instead whether that end lies inside the envelopes.
    """
    table = np.zeros((2, 2**steps if steps <= LONGEST_TABULATED else 0, steps, steps))
    for pattern in range(table.shape[1]):
        extrema = np.array([t for t in range(1, steps - 1) if pattern >> t & 1], np.int64)
        if len(extrema) >= FEWEST_EXTREMA:
            inside = pattern & 1 == 1, pattern >> (steps - 1) == 1
            fill_envelopes(extrema, inside[0], inside[1], table[:, pattern])
    return table


@compiled
def fill_envelopes(extrema: Integers, left_inside: bool, right_inside: bool, into: Doubles) -> None:
    """Write the two (step, step) matrices of one pattern."""
    last = into.shape[1] - 1
    into[:] = 0
    for side in range(2):
        left_times, left_sources = _mirrored(extrema, left_inside, side)
        # The right end is the left end of the reversed signal.
        reversed_side = (len(extrema) - 1 - side) % 2
        right_times, right_sources = _mirrored(last - extrema[::-1], right_inside, reversed_side)
        times = np.concatenate((left_times[::-1], extrema[side::2], last - right_times))
        sources = np.concatenate((left_sources[::-1], extrema[side::2], last - right_sources))
        weights = _spline_weights(times, last + 1)
        for step, knot in np.ndindex(weights.shape):
            into[0, step, sources[knot]] += weights[step, knot] / 2
            into[1, step, sources[knot]] += weights[step, knot] * (0.5 - side)


@compiled
def _mirrored(extrema: Integers, inside: bool, side: int) -> tuple[Integers, Integers]:
    """One envelope's knots before the first extremum, going outward: their times and samples."""
    if not inside:
        sources = extrema[side:3:2].copy()
        sources = np.concatenate((np.zeros(side, np.int64), sources))
        return -sources, sources
    beyond = 2 * extrema[0] - extrema[1:5]
    if max(beyond[0::2].min(), beyond[1::2].min()) <= 0:
        sources = extrema[2 - side : 5 : 2].copy()
        return 2 * extrema[0] - sources, sources
    sources = extrema[side:4:2].copy()
    return -sources, sources


@compiled
def _spline_weights(times: Integers, steps: int) -> Doubles:
    """(step, knot): each knot's weight in the not-a-knot cubic spline through them all."""
    knots, gap = len(times), times[1:] - times[:-1]
    system, slopes = np.zeros((knots, knots)), np.zeros((knots, knots))
    for k in range(1, knots - 1):
        system[k, k - 1], system[k, k + 1] = gap[k - 1], gap[k]
        system[k, k] = 2 * (gap[k - 1] + gap[k])
        slopes[k, k - 1], slopes[k, k + 1] = 6 / gap[k - 1], 6 / gap[k]
        slopes[k, k] = -6 / gap[k - 1] - 6 / gap[k]
    for end, inward in ((0, 1), (knots - 1, -1)):
        near, far = (gap[0], gap[1]) if end == 0 else (gap[-1], gap[-2])
        if knots == 3:  # a parabola
            system[end, end], system[end, 1] = 1, -1
        else:
            system[end, end], system[end, end + 2 * inward] = far, near
            system[end, end + inward] = -near - far
    curvature = np.linalg.inv(system) @ slopes  # `solve` takes seconds longer to compile

    weights, k = np.empty((steps, knots)), 0
    for step in range(steps):
        while k < knots - 2 and times[k + 1] < step:
            k += 1
        after = (step - times[k]) / gap[k]
        before, bend = 1 - after, gap[k] ** 2 / 6
        for knot in range(knots):
            weights[step, knot] = bend * (
                (before**3 - before) * curvature[k, knot]
                + (after**3 - after) * curvature[k + 1, knot]
            )
        weights[step, k] += before
        weights[step, k + 1] += after
    return weights
