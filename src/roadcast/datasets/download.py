"""Fetching a published file once, and only keeping it if it is the very file that was pinned."""

import hashlib
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from roadcast.errors import RoadcastError
from roadcast.files import replacing

HOST = "https://raw.githubusercontent.com"
TIMEOUT = 30


@dataclass(frozen=True)
class Published:
    """A file at a fixed commit of a public repository."""

    address: str  # owner/repository/commit/path
    blob_id: str  # git's own hash of it, which the commit's tree lists

    @property
    def name(self) -> str:
        return self.address.rpartition("/")[2]


def cache_folder() -> Path:
    import pooch  # slow to import

    return Path(os.environ.get("ROADCAST_CACHE") or pooch.os_cache("roadcast"))


def fetch(file: Published, folder: Path) -> Path:
    """The file in `folder`, downloaded first if it is absent or damaged."""
    import pooch

    path = folder / file.name
    if path.is_file() and blob_id(path) == file.blob_id:
        return path
    url = f"{os.environ.get('ROADCAST_MIRROR', HOST).rstrip('/')}/{file.address}"
    print(f"Downloading {url}", file=sys.stderr)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            pooch.HTTPDownloader(timeout=TIMEOUT, chunk_size=1 << 16)(url, str(scratch), None)
            if blob_id(scratch) != file.blob_id:
                raise RoadcastError(
                    f"The download of {url} is not the published file; try again, "
                    f"or put a true copy in {folder}."
                )
    except OSError as error:
        raise RoadcastError(
            f"Cannot download {url} ({type(error).__name__}); check the connection, "
            f"or put the file in {folder}."
        ) from None
    return path


def blob_id(path: Path) -> str:
    prefix = b"blob %d\0" % path.stat().st_size
    with path.open("rb") as content:
        digest = hashlib.file_digest(content, lambda: hashlib.sha1(prefix, usedforsecurity=False))
    return digest.hexdigest()
