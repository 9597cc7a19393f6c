"""A live feed asks for the same checks at every slot, and they cost more than its forecast."""

import hashlib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from numpy.typing import NDArray
from torch import nn

Value = TypeVar("Value")
MOST_REMEMBERED = 64

_by_owner: WeakKeyDictionary[nn.Module, dict[bytes, Any]] = WeakKeyDictionary()


def remembered(
    owner: nn.Module, depends_on: Iterable[NDArray[Any]], compute: Callable[[], Value]
) -> Value:
    """What `compute` gives, or gave before for the same weights and the same arrays."""
    digest, found = hashlib.sha256(), _by_owner.setdefault(owner, {})
    for values in depends_on:
        digest.update(values.tobytes())
    key = digest.digest()
    value: Value = found[key] if key in found else compute()
    if len(found) > MOST_REMEMBERED:
        found.clear()
    found[key] = value
    return value
