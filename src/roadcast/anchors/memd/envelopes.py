"""Spline envelopes as matrices.

An envelope is linear in the signal, and depends otherwise only on where the extrema lie and on
how each end is mirrored. For short windows, every such pattern is tabulated once.
"""

from functools import cache

import numpy as np

from roadcast.anchors.memd.directions import Doubles
from roadcast.compiled import compiled, inlined
from roadcast.network.clock import Integers

LONGEST_TABULATED = 13  # steps; the table doubles with each
FEWEST_EXTREMA = 3
MIRRORED = 2  # the most knots that an envelope has beyond each end's last extremum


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
            fill_envelopes(extrema, *inside, table[0, pattern], table[1, pattern])
    return table


@compiled
def fill_envelopes(
    extrema: Integers, left_inside: bool, right_inside: bool, middle: Doubles, half: Doubles
) -> None:
    """Write the two (step, step) matrices of one pattern."""
    steps, room = len(middle), len(extrema) + 2 * MIRRORED
    times, sources = np.empty(room, np.int64), np.empty(room, np.int64)
    for step in range(steps):
        for source in range(steps):
            middle[step, source] = half[step, source] = 0
    for side in range(2):
        first = stop = MIRRORED
        for index in range(side, len(extrema), 2):
            times[stop] = sources[stop] = extrema[index]
            stop += 1
        # The right end is the left end of the reversed signal.
        for end in range(2):
            own_side = (len(extrema) - 1 - side) % 2 if end else side
            inside = right_inside if end else left_inside
            mirror, nearest, beyond = _mirror(extrema, steps, end, inside, own_side)
            for index in range(nearest, min(beyond, len(extrema)), 2):
                first, stop = first - 1 + end, stop + end
                source = _from_end(extrema, steps, end, index)
                if end:
                    sources[stop - 1] = steps - 1 - source
                    times[stop - 1] = steps - 1 - (2 * mirror - source)
                else:
                    sources[first], times[first] = source, 2 * mirror - source
        _add_spline(times[first:stop], sources[first:stop], 0.5 - side, middle, half)


@inlined
def _from_end(extrema: Integers, steps: int, end: int, index: int) -> int:
    """The distance of an extremum from the left (0) or right (1) end, which is itself index -1."""
    if index < 0:
        return 0
    return int(steps - 1 - extrema[-1 - index] if end else extrema[index])


@inlined
def _mirror(
    extrema: Integers, steps: int, end: int, inside: bool, side: int
) -> tuple[int, int, int]:
    """Where one envelope is mirrored, and the range of extrema to mirror, all from this end."""
    if not inside:
        return 0, -side, 3
    nearest = _from_end(extrema, steps, end, 0)
    # The first extremum is the mirror if both envelopes then reach the end.
    if _from_end(extrema, steps, end, min(len(extrema), 5) - 2) >= 2 * nearest:
        return nearest, 2 - side, 5
    return 0, side, 4


@inlined
def _add_spline(
    times: Integers, sources: Integers, sign: float, middle: Doubles, half: Doubles
) -> None:
    """Add each sample's weight in the not-a-knot cubic spline through all the knots."""
    curvature, k = _curvatures(times), 0
    for step in range(len(middle)):
        while k < len(times) - 2 and times[k + 1] < step:
            k += 1
        gap = times[k + 1] - times[k]
        after = (step - times[k]) / gap
        before, bend = 1 - after, gap * gap / 6
        for knot in range(len(times)):
            weight = bend * (
                (before * before - 1) * before * curvature[k, knot]
                + (after * after - 1) * after * curvature[k + 1, knot]
            )
            weight += before * (knot == k) + after * (knot == k + 1)
            middle[step, sources[knot]] += weight / 2
            half[step, sources[knot]] += weight * sign


@inlined
def _curvatures(times: Integers) -> Doubles:
    """(knot, knot): the weight of each knot's value in the second derivative at each knot."""
    knots = len(times)
    system, values = np.zeros((knots, knots)), np.zeros((knots, knots))
    for k in range(1, knots - 1):
        left, right = times[k] - times[k - 1], times[k + 1] - times[k]
        system[k, k - 1], system[k, k], system[k, k + 1] = left, 2 * (left + right), right
        values[k, k - 1], values[k, k + 1] = 6 / left, 6 / right
        values[k, k] = -6 / left - 6 / right
        if knots == 3:  # a parabola
            system[0, 0], system[0, 1], system[2, 1], system[2, 2] = 1, -1, -1, 1
        elif k == 1 or k == knots - 2:
            end = 0 if k == 1 else knots - 1
            system[end, k - 1], system[end, k], system[end, k + 1] = right, -left - right, left
    # Gaussian elimination within the band, which is quicker than LAPACK and needs no pivoting.
    for k in range(knots):
        for row in range(k + 1, min(k + 3, knots)):
            factor = system[row, k] / system[k, k]
            for column in range(knots):
                system[row, column] -= factor * system[k, column]
                values[row, column] -= factor * values[k, column]
    for k in range(knots - 1, -1, -1):
        for column in range(knots):
            for row in range(k + 1, min(k + 3, knots)):
                values[k, column] -= system[k, row] * values[row, column]
            values[k, column] /= system[k, k]
    return values
