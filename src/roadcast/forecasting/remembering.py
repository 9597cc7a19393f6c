"""A live feed asks for the same checks at every slot, and they cost more than its forecast.

A result is kept beside all that it was worked out from, and is given again only for the same.
"""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from torch import nn

Value = TypeVar("Value")
Key = tuple[object, ...]

_by_owner: WeakKeyDictionary[nn.Module, dict[str, list[tuple[Key, Any]]]] = WeakKeyDictionary()


def remembered(
    owner: nn.Module,
    kind: str,
    keys: Sequence[Key],
    compute: Callable[[list[int]], Sequence[Value]],
    most: int,
) -> list[Value]:
    """A result for each key. Those that are new come from `compute`, given their positions.

    The latest `most` of each kind are kept for as long as the weights of `owner` exist.
    """
    trained = sum(weights._version for weights in owner.parameters())  # grows with any change
    keys, kept = [(trained, *key) for key in keys], _by_owner.setdefault(owner, {}).get(kind, [])
    # Keys are large, so comparing them is much quicker than hashing them.
    found: list[Any] = [next((value for its, value in kept if its == key), None) for key in keys]
    if missing := [place for place, value in enumerate(found) if value is None]:
        for place, value in zip(missing, compute(missing), strict=True):
            found[place] = value
        _by_owner[owner][kind] = [*kept, *((keys[each], found[each]) for each in missing)][-most:]
    return found


def digest_of(*arrays: NDArray[Any]) -> bytes:
    """What stands in a key for arrays that are too large to keep."""
    digest = hashlib.sha256(str(len(arrays)).encode())
    for values in arrays:
        digest.update(np.ravel(values).data)
    return digest.digest()
