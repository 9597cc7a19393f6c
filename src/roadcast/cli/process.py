"""Starting and ending quickly, in a process that the command line has to itself."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

IMPORTED_OBJECTS = 1_000_000  # more than PyTorch, pandas and numba make together


@contextmanager
def own_process() -> Iterator[None]:
    """Spare the imports' many objects from being searched for garbage, or freed one by one."""
    usual_thresholds, status = gc.get_threshold(), None

    def collect_as_usual(phase: str, _: dict[str, int]) -> None:
        if phase == "stop":
            gc.callbacks.remove(collect_as_usual)
            gc.freeze()
            gc.set_threshold(*usual_thresholds)

    def leave() -> None:
        gc.freeze()
        if isinstance(status, int):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)

    gc.set_threshold(IMPORTED_OBJECTS)
    gc.callbacks.append(collect_as_usual)
    atexit.register(leave)  # so it runs after the exit handlers of all that a command imports
    try:
        yield
    except SystemExit as ending:
        status = ending.code
        raise
