"""Starting and ending quickly, in a process that the command line has to itself."""

import atexit
import gc
from threading import Timer

UNCOLLECTED_SECONDS = 5.0  # by when the imports are done, and a short command is too


def spare_the_imports() -> None:
    """Keep the garbage collector from searching their many objects, at the start or the end."""
    gc.disable()
    timer = Timer(UNCOLLECTED_SECONDS, _collect_as_usual)
    timer.daemon = True
    timer.start()
    atexit.register(gc.freeze)


def _collect_as_usual() -> None:
    gc.collect()
    gc.freeze()
    gc.enable()
