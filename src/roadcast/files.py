"""Writing a file so that a failure leaves the old one whole."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from roadcast.errors import RoadcastError


def check_writable(path: Path) -> None:
    """Fail now, rather than after the work whose result belongs at `path`."""
    if path.is_dir():
        raise RoadcastError(f"{path} is a folder; name a file to write.")
    if not path.parent.is_dir():
        raise RoadcastError(f"The folder {path.parent} does not exist; create it or name another.")
    if not os.access(path.parent, os.W_OK):
        raise RoadcastError(f"The folder {path.parent} is not writable; name another.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same ending, which becomes `path` if the block succeeds."""
    check_writable(path)
    scratch = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
