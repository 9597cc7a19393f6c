"""A digest of the code and shipped weights that decide a benchmark's result."""

import hashlib
import inspect
from functools import cache
from pathlib import Path
from uuid import uuid4

PACKAGE = Path(__file__).parents[1]
_ONLY_SHOW_RESULTS = {"cli", "live", "report", "studies"}
_THIS_PROCESS = uuid4()


def code_digest(model: type | None) -> str:
    """Of this package's files, and of those that define `model` if it comes from elsewhere."""
    digest = hashlib.sha256(_package_digest(PACKAGE))
    for kind in inspect.getmro(model) if model else ():
        if kind.__module__.partition(".")[0] not in ("roadcast", "torch", "builtins", "typing"):
            digest.update(_definition(kind))
    return digest.hexdigest()


@cache
def _package_digest(package: Path) -> bytes:
    """Read once, since a later edit does not change the code that this process is running."""
    digest = hashlib.sha256()
    for path in sorted(package.rglob("*")):
        parts = path.relative_to(package).parts
        if path.is_file() and parts[0] not in _ONLY_SHOW_RESULTS and "__pycache__" not in parts:
            digest.update("/".join(parts).encode() + path.read_bytes())
    return digest.digest()


def _definition(kind: type) -> bytes:
    try:
        return Path(inspect.getfile(kind)).read_bytes()
    except (OSError, TypeError):  # typed into a notebook, so nothing shows that it is unchanged
        return f"{_THIS_PROCESS} {id(kind)}".encode()
