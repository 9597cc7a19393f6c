"""The decomposition of many windows, on all cores."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from roadcast.anchors.memd.directions import Doubles, hammersley_directions
from roadcast.anchors.memd.envelopes import envelope_table
from roadcast.anchors.memd.grouping import cluster, crossing_rates
from roadcast.anchors.memd.sifting import MOST_MODES, sift
from roadcast.errors import RoadcastError
from roadcast.progress import progress

DIRECTIONS = 256
LONGEST_WINDOW = 288
_CELLS_AT_ONCE = 1_000_000


def decompose(
    windows: ArrayLike, directions: int = DIRECTIONS, seed: int = 0
) -> tuple[Doubles, Doubles]:
    """The trend and the residual of each (window, step, sensor) window, which add up to it.

    The residual is the sum of the modes that cross zero most often.

    Args:
        windows: Readings by (window, step, sensor), with none missing.
        directions: How many directions the sensors are projected on to find extremes.
        seed: Chooses those directions.
    """
    values = _checked(windows, directions)
    residual = _oscillations(values, directions, seed, 1, by_mode=False)[:, 0]
    return values - residual, residual


def modes(
    windows: ArrayLike, directions: int = DIRECTIONS, seed: int = 0
) -> tuple[Doubles, Doubles]:
    """The intrinsic modes as (window, mode, step, sensor), and the residue that they leave.

    Modes run from fastest to slowest. A window with fewer than another has zeros for the rest.

    Args:
        windows: Readings by (window, step, sensor), with none missing.
        directions: How many directions the sensors are projected on to find extremes.
        seed: Chooses those directions.
    """
    values = _checked(windows, directions)
    found = _oscillations(values, directions, seed, MOST_MODES, by_mode=True)
    found = found[:, : np.count_nonzero(found.any(axis=(0, 2, 3)))]
    return found, values - found.sum(axis=1)


def component_operators(
    windows: Doubles, directions: Doubles, count: int, by_mode: bool
) -> Doubles:
    """(window, component, step, step): matrices that give each window's oscillating components.

    They are the faster `count` of `count + 1` groups of modes, or else the modes themselves with
    any beyond `count` in the last. What they leave of the window is its trend.
    """
    windows, steps = np.ascontiguousarray(windows), windows.shape[1]
    operators, table = np.zeros((len(windows), count, steps, steps)), envelope_table(steps)

    def work(rows: slice) -> None:
        _fill_operators(windows[rows], directions, table, by_mode, operators[rows])

    if len(windows) == 1:
        work(slice(None))
        return operators
    cores = os.cpu_count() or 1
    size = max(len(windows) // (4 * cores), 1)
    # The products are tiny: threads of BLAS's own would only contend with these.
    with _blas().limit(limits=1, user_api="blas"), ThreadPoolExecutor(cores) as pool:
        list(pool.map(work, (slice(at, at + size) for at in range(0, len(windows), size))))
    return operators


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # the BLAS that compiled code calls must be loaded first

    return ThreadpoolController()


def _oscillations(
    values: Doubles, directions: int, seed: int, count: int, by_mode: bool
) -> Doubles:
    windows, steps, sensors = values.shape
    vectors = hammersley_directions(directions, sensors, seed)
    found = np.empty((windows, count, steps, sensors))
    size = max(_CELLS_AT_ONCE // (steps * max(steps, sensors)), 1)
    with progress("decomposing", windows, hidden=windows <= size) as advance:
        for at in range(0, windows, size):
            chunk = values[at : at + size]
            centred = (chunk - chunk.mean(axis=1, keepdims=True))[:, None]
            operators = component_operators(chunk, vectors, count, by_mode)
            np.matmul(operators, centred, out=found[at : at + size])
            advance(len(chunk))
    return found


def _checked(windows: ArrayLike, directions: int) -> Doubles:
    values = np.asarray(windows, np.float64)
    if values.ndim != 3 or 0 in values.shape[1:]:
        raise RoadcastError(
            f"Windows of shape {values.shape} are not (window, step, sensor); "
            "for a single window, pass window[None]."
        )
    if values.shape[1] > LONGEST_WINDOW:
        raise RoadcastError(
            f"Windows of {values.shape[1]} steps are longer than {LONGEST_WINDOW}; "
            "cut them, or check that the axes are (window, step, sensor)."
        )
    if not np.isfinite(values).all():
        raise RoadcastError("The windows hold NaN or infinity; fill their gaps first.")
    if not 1 <= directions <= 4096:
        raise RoadcastError(f"Cannot use {directions} directions; give from 1 to 4096.")
    return values


def _fill_operators(
    windows: Doubles, directions: Doubles, table: Doubles, by_mode: bool, into: Doubles
) -> None:
    count, centred = into.shape[1], windows - windows.mean(axis=1, keepdims=True)
    # Differences this small are rounding error, which would pass for endless new modes.
    ties = np.maximum(1e-10 * np.abs(centred).max((1, 2)), 1e-13 * np.abs(windows).max((1, 2)))
    for window, tie, components in zip(centred, ties, into, strict=True):
        operators = sift(directions @ window.T, window @ window.T, tie, table)
        if by_mode or len(operators) < 2:
            groups = np.minimum(np.arange(len(operators)), count - 1)
        else:
            groups = cluster(crossing_rates(operators @ window, tie), count + 1)
        for operator, group in zip(operators, groups, strict=True):
            if group < count:
                components[group] += operator
