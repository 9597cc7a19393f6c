"""Taking in the exports that another system drops into a folder."""

import time
from collections.abc import Callable
from pathlib import Path

from roadcast.errors import RoadcastError
from roadcast.live.posts import Post
from roadcast.live.service import Service, file_stamp
from roadcast.network import Network
from roadcast.progress import logger
from roadcast.sources.files.bundle import holds_known

LOOK_SECONDS = 1
CELLS_IN_A_POST = 1_000_000
UNFINISHED = (".tmp", ".part", ".partial", ".filepart", ".crdownload")


class Watcher:
    """A chore that reads each new or changed file, once it has stood still for a look."""

    def __init__(self, service: Service, folder: Path, read: Callable[[Path], Network]) -> None:
        """`read` makes a network of one file, as the service's model would read it."""
        if not folder.is_dir():
            raise RoadcastError(f"There is no folder at {folder} to watch; create it.")
        if service.store.folder.resolve().is_relative_to(folder.resolve()):
            raise RoadcastError(f"--state is inside {folder}, which is watched; keep them apart.")
        self._service, self._folder, self._read = service, folder, read
        self._last_look: dict[str, list[int]] = {}
        self._next_look = 0.0
        self._refused: dict[str, tuple[list[int], str]] = {}  # name: its stamp then, and why

    def __call__(self) -> None:
        if time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + LOOK_SECONDS
        before, stamps = self._last_look, self._look()
        self._last_look = stamps
        # Remembered across restarts, or an old file would undo the corrections made since.
        taken = self._service.remembered("watched") or {}
        taken = {name: stamp for name, stamp in taken.items() if stamps.get(name) == stamp}
        self._refused = {
            name: refusal
            for name, refusal in self._refused.items()
            if stamps.get(name) == refusal[0]
        }
        for name, stamp in sorted(stamps.items(), key=lambda entry: entry[::-1]):
            if stamp == before.get(name) and name not in taken and name not in self._refused:
                try:
                    self._take(name)
                    taken[name] = stamp
                except (RoadcastError, OSError) as problem:
                    self._refused[name] = stamp, f"{name} was not read: {problem}"
                    logger.warning("%s", self._refused[name][1])
        self._service.remember("watched", taken)
        reasons = [reason for _, reason in self._refused.values()]
        self._service.problems["watch"] = reasons[-1] if reasons else None

    def _look(self) -> dict[str, list[int]]:
        """Each export's time of change and size, by its name within the folder."""
        found = {}
        for path in self._folder.rglob("*"):
            name = path.relative_to(self._folder)
            is_hidden = any(part.startswith((".", "~")) for part in name.parts)
            is_export = not is_hidden and path.suffix.lower() not in UNFINISHED and path.is_file()
            if is_export and (stamp := file_stamp(path)) and stamp.size:
                found[str(name)] = [stamp.changed, stamp.size]
        return found

    def _take(self, name: str) -> None:
        path = self._folder / name
        if holds_known(name):
            for note in self._service.read_known(path, name):
                self._service.notices.say(note)
            return
        network = self._service.vetted(self._read(path))
        if network.known is not None:  # from inside an archive
            self._service.add_known(network.known, name)
        slots = max(CELLS_IN_A_POST // len(network.sensors), 1)
        for start in network.slots[::slots]:
            self._service.ingest(Post.of_network(network.between(start, start + slots)))
