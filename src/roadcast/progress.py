"""Progress and notes, on standard error."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

logger = logging.getLogger("roadcast")

LINE_SECONDS = 15  # between lines in a log file, where a bar cannot redraw itself


@contextmanager
def progress(
    task: str, total: int, done: int = 0, hidden: bool = False
) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each amount of work finished."""
    if hidden:
        yield lambda amount: None
    elif sys.stderr.isatty() or "ipykernel" in sys.modules:
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
            bar = bars.add_task(task, total=total, completed=done)
            yield lambda amount: bars.advance(bar, amount)
    else:
        yield _in_lines(task, total, done)


def _in_lines(task: str, total: int, done: int) -> Callable[[int], None]:
    began = reported = time.monotonic()
    before = done

    def advance(amount: int) -> None:
        nonlocal done, reported
        done += amount
        if (now := time.monotonic()) - reported >= LINE_SECONDS:
            reported = now
            left = (now - began) / (done - before) * (total - done)
            logger.info("%s: %d%%, about %d s left", task, 100 * done / total, left)

    return advance
