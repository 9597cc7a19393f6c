"""Loops that arrays cannot express, compiled on first use and cached on disk.

Compiling is part of a first run, so keep it short: allocate arrays in the Python caller, write
plain loops in place of array expressions, and always pass the same types and layouts.

Numba renews a function's cache only when the function's own file changes. After editing
something that it calls in another file, delete `__pycache__`.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# With one set of options, numba compiles `min` and `max` once for each pair of types.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "forceinline": True}


def compiled(function: Function) -> Function:
    """It divides by zero as NumPy does, and lets other threads run."""
    try:
        return cast(Function, njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # numba has no folder that it may write to, so each process compiles
        return cast(Function, njit(nogil=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A part of a compiled loop's body, which is copied into it to spare the cost of a call."""
    return cast(Function, register_jitable(**_OPTIONS)(function))
