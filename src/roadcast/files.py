"""Writing a file so that a failure leaves the old one whole."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError

from roadcast.errors import RoadcastError

_LONGEST_HEADER = 100_000_000  # bytes, as safetensors allows


def check_writable(path: Path) -> None:
    """Fail now, rather than after the work whose result belongs at `path`."""
    if path.exists() and not path.is_file():
        kind = "a folder" if path.is_dir() else "a device or a pipe"
        raise RoadcastError(f"{path} is {kind}; name a file to write.")
    if not path.parent.is_dir():
        raise RoadcastError(f"The folder {path.parent} does not exist; create it or name another.")
    if not os.access(path.parent, os.W_OK):
        raise RoadcastError(f"The folder {path.parent} is not writable; name another.")


def check_model_path(path: Path) -> None:
    """Refuse to save a model over anything but an empty file or a model, even a damaged one."""
    check_writable(path)
    if not path.exists() or not path.stat().st_size:
        return
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        header = file.read(length) if length <= _LONGEST_HEADER else b""
    if b'"roadcast":' not in header:
        raise RoadcastError(
            f"{path} is not a model file and would be lost; name another, or delete it first."
        )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same ending, which becomes `path` if the block succeeds."""
    check_writable(path)
    scratch = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        yield scratch
        _sync(scratch, os.O_RDWR)
        scratch.replace(path)
        if os.name == "posix":  # the new name survives a power cut only once its folder is synced
            _sync(path.parent, os.O_RDONLY)
    except (OSError, SafetensorError) as failure:
        cause = getattr(failure, "strerror", None) or failure
        raise OSError(f"Cannot write {path} ({cause}); free some space, or name another.") from None
    finally:
        scratch.unlink(missing_ok=True)


def _sync(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
