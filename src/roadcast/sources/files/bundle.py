"""Sorting what a user hands over into readings, sensors, edges and known tables."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import pandas as pd

from roadcast.datasets.benchmarks import Benchmark
from roadcast.datasets.download import Published
from roadcast.errors import RoadcastError
from roadcast.sources.files.finding import ArrowStream, File, Frame, Location, files_at, stem

Source = Location | File | Frame
Data = Source | Sequence[Source]

_SENSORS_FILE = re.compile(r"sensors|tmc_identification|d\d+_text_meta_.*", re.IGNORECASE)
_KNOWN_FILE = re.compile(r"known.*|weather", re.IGNORECASE)


@dataclass(frozen=True)
class Bundle:
    """The files and frames of one source, sorted by what they hold."""

    readings: list[File | Frame]
    sensors: list[File | Frame] = field(default_factory=list)
    edges: list[File | Frame] = field(default_factory=list)
    ids: list[str] | None = None  # for the columns of an array, which has none of its own
    known: list[File] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, data: Data) -> Self:
        bundle = cls([])
        sources = sources_in(data, bundle.notes)
        for source in sources:
            name = stem(source.name) if isinstance(source, File) else ""
            if _SENSORS_FILE.fullmatch(name):
                bundle.sensors.append(source)
            elif isinstance(source, File) and holds_known(source.name) and len(sources) > 1:
                bundle.known.append(source)
            else:
                (bundle.edges if name.lower() == "edges" else bundle.readings).append(source)
        if not bundle.readings and len(bundle.sensors) == 1 and _is_file_named_sensors(data):
            return cls(bundle.sensors)
        if not bundle.readings:
            raise RoadcastError(
                "There are no readings, only tables of sensors, edges or known inputs; "
                "give a file of readings, and these with --sensors, --edges and --known."
            )
        return bundle

    @classmethod
    def of_benchmark(cls, benchmark: Benchmark, path: Path | None) -> Self:
        """From a folder of the files as they were published, or of ordinary tables."""
        folder = path or benchmark.folder()
        essential = filter(None, (benchmark.readings, benchmark.ids))
        if not all((folder / file.name).is_file() for file in essential):
            return cls.of(folder)

        def found(file: Published | None) -> list[File | Frame]:
            path = folder / file.name if file else None
            return sources_in(path, []) if path and path.is_file() else []

        ids = (folder / benchmark.ids.name).read_text("ascii").split() if benchmark.ids else None
        return cls(found(benchmark.readings), found(benchmark.sensors), found(benchmark.edges), ids)

    def given(self, sensors: Data | None, edges: Data | None, others: Iterable[object]) -> Self:
        """With the tables that the user named, in place of any that were found.

        The paths among the `others` have a role of their own, even if they lie in the folder.
        """
        named = [[] if data is None else sources_in(data, self.notes) for data in (sensors, edges)]
        paths = [each for each in others if isinstance(each, str | os.PathLike)]
        taken = [*named[0], *named[1], *(file for path in paths for file in files_at(path, []))]
        files = {source.path.resolve() for source in taken if isinstance(source, File)}
        readings = [
            source
            for source in self.readings
            if not (isinstance(source, File) and source.path.resolve() in files)
        ]
        return replace(
            self,
            readings=readings or self.readings,
            sensors=named[0] or self.sensors,
            edges=named[1] or self.edges,
            known=[file for file in self.known if file.path.resolve() not in files],
        )


def holds_known(name: str) -> bool:
    """Whether a file of this `name`, among readings, is taken for a known table."""
    return bool(_KNOWN_FILE.fullmatch(stem(name)))


def sources_in(data: Data, notes: list[str]) -> list[File | Frame]:
    if isinstance(data, str | os.PathLike):
        return list(files_at(data, notes))
    if isinstance(data, File | pd.DataFrame | pd.Series | ArrowStream):
        return [data]
    if not isinstance(data, Sequence) or isinstance(data, bytes) or not data:
        raise RoadcastError(
            f"Cannot read {'an empty' if isinstance(data, list) else 'a'} {type(data).__name__}; "
            "give a path, a list of paths, or a pandas, Polars or Arrow table."
        )
    return [source for each in data for source in sources_in(each, notes)]


def _is_file_named_sensors(data: Data) -> bool:
    """Alone, sensors.csv is as likely to be the sensors' readings."""
    path = data[0] if isinstance(data, list | tuple) else data
    return isinstance(path, str | os.PathLike) and stem(os.fspath(path)).lower() == "sensors"
