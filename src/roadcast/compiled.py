"""Loops that arrays cannot express, compiled on first use and cached on disk."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """It divides by zero as NumPy does, and lets other threads run."""
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))
