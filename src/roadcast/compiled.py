"""Loops that arrays cannot express, compiled on first use and cached on disk.

Numba renews a function's cache only when the function's own file changes. After editing
something that it calls in another file, delete `__pycache__`.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """It divides by zero as NumPy does, and lets other threads run."""
    try:
        return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))
    except RuntimeError:  # numba has no folder that it may write to, so each process compiles
        return cast(Function, njit(nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """A part of a compiled loop's body, which is copied into it to spare the cost of a call."""
    return cast(Function, njit(inline="always", error_model="numpy")(function))
