"""The directions on which a window is projected to find its extrema."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

Doubles = NDArray[np.float64]


@lru_cache(maxsize=4)
def hammersley_directions(count: int, sensors: int, seed: int = 0) -> Doubles:
    """(direction, sensor) unit vectors, from a Hammersley set with scrambled digits.

    Unscrambled, the radical inverses in large primes all rise together, and in hundreds of
    dimensions the directions collapse into a narrow cone.
    """
    if sensors == 1:
        return np.ones((1, 1))
    random, index = np.random.default_rng(seed), np.arange(count)
    points = [(index + 0.5) / count]
    for prime in _primes(sensors - 1):
        inverse, cell, remaining = np.zeros(count), 1.0, index
        while remaining.any() or cell == 1:
            cell /= prime
            remaining, digit = np.divmod(remaining, prime)
            inverse += cell * random.choice(prime, min(prime, count), replace=False)[digit]
        points.append(inverse + cell / 2)
    directions: Doubles = ndtri(np.stack(points, axis=1))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True).clip(1e-300)
    return directions


def _primes(count: int) -> list[int]:
    sieve = np.ones(int(2 * count * math.log(count + 1)) + 10, bool)
    sieve[:2] = False
    for number in range(2, math.isqrt(len(sieve)) + 1):
        sieve[number * number :: number] = False
    return list(map(int, np.flatnonzero(sieve)[:count]))
