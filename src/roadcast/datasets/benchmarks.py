"""The standard benchmarks: what each one is, and where its files are published."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from roadcast.datasets.download import Published, cache_folder, fetch
from roadcast.errors import RoadcastError
from roadcast.network import Measure, Network

STEP = 300
TORCH_MTS = "XDZhelheim/Torch-MTS/f2f21cbc8eb88a9f0b4f464fb40de8f6024f3dae/data"
DCRNN = "liyaguang/DCRNN/602afd9d767d3aa1c9b3eac51710d6aeee12c227/data/sensor_graph"


@dataclass(frozen=True)
class Benchmark:
    name: str
    shape: tuple[int, int]  # (time, sensor)
    start: str
    measure: Measure
    split: tuple[int, int, int]  # train, validation and test, in percent
    readings: Published
    edges: Published
    sensors: Published | None = None
    ids: Published | None = None  # one a line, for an array whose edges do not go by position
    timezone: str | None = None

    @property
    def files(self) -> list[Published]:
        return [file for file in (self.readings, self.edges, self.sensors, self.ids) if file]

    @property
    def own_folder(self) -> Path | None:
        """Its folder in ROADCAST_DATA, if there is one."""
        root = os.environ.get("ROADCAST_DATA")
        return folder if root and (folder := Path(root, self.name).expanduser()).is_dir() else None

    @property
    def is_local(self) -> bool:
        """Whether it can be read without downloading the readings."""
        return bool(self.own_folder) or (cache_folder() / self.name / self.readings.name).is_file()

    def folder(self) -> Path:
        """Its folder in ROADCAST_DATA, or else in the user's cache, downloading what that lacks."""
        if own := self.own_folder:
            return own
        for file in self.files:
            fetch(file, cache_folder() / self.name)
        return cache_folder() / self.name

    def is_as_published(self, network: Network) -> bool:
        """Whether the clock and measure are the benchmark's own, whatever the shape."""
        clock = replace(network.clock, step=STEP, timezone=self.timezone, phase=0)
        return network.clock == clock and network.measure == self.measure

    def marking_missing(self, network: Network) -> Network:
        """The speed benchmarks write 0 for no reading. The flow benchmarks' zeros stay."""
        if self.measure.quantity != "speed" or not (zeros := network.readings == 0).any():
            return network
        note = f"Left out {zeros.sum():,} zeros, which in {self.name} mean no reading."
        readings = np.where(zeros, np.float32("nan"), network.readings)
        return replace(network, readings=readings, notes=(*network.notes, note))


def _pems(
    number: str, shape: tuple[int, int], start: str, readings: str, edges: str, ids: str = ""
) -> Benchmark:
    path = f"{TORCH_MTS}/PEMS{number}/PEMS{number}"
    return Benchmark(
        f"pems{number}",
        shape,
        start,
        Measure("flow", "veh"),
        split=(60, 20, 20),
        readings=Published(f"{path}.npz", readings),
        edges=Published(f"{path}.csv", edges),
        ids=Published(f"{path}.txt", ids) if ids else None,
    )


_ALL = (
    Benchmark(
        "metr-la",
        (34_272, 207),
        "2012-03-01",
        Measure("speed", "mph"),
        split=(70, 10, 20),
        readings=Published(
            f"{TORCH_MTS}/METRLA/METRLA.h5", "7df0003054d1bccd255d38949b2ef011dcadad3f"
        ),
        edges=Published(
            f"{DCRNN}/distances_la_2012.csv", "759d2bc751c89b91fd63dc1fc8ceba904a85b1c2"
        ),
        sensors=Published(
            f"{DCRNN}/graph_sensor_locations.csv", "d0bb95872860d274678d2dff4ab52ce51f74b706"
        ),
    ),
    Benchmark(
        "pems-bay",
        (52_116, 325),
        "2017-01-01",
        Measure("speed", "mph"),
        split=(70, 10, 20),
        readings=Published(
            f"{TORCH_MTS}/PEMSBAY/PEMSBAY.zip", "f0796056cc431c95f20becf2fd027a747182dcc2"
        ),
        edges=Published(
            f"{DCRNN}/distances_bay_2017.csv", "7ab39dbef8e7722c733f8cfdfbf3d1d3baef305b"
        ),
        sensors=Published(
            f"{DCRNN}/graph_sensor_locations_bay.csv", "b3e2471001f719e805ed4bae8d5d5e6262a1006a"
        ),
        timezone="America/Los_Angeles",  # its times skip the hour that the clocks did
    ),
    _pems(
        "03",
        (26_208, 358),
        "2018-09-01",
        readings="b4487154fc9611a3bf9856b0aad34efa610ea8ae",
        edges="00dec00c904e85045f41fd5325eccbbbdf30e70d",
        ids="4d5aacb57797d3d701a890e7a91d2f7458646531",
    ),
    _pems(
        "04",
        (16_992, 307),
        "2018-01-01",
        readings="a1a39eac4b86963b1ac22874fd1cc693eb642cd2",
        edges="2569623e29fa9685ae230246a20f31741ee6cf01",
    ),
    _pems(
        "07",
        (28_224, 883),
        "2017-05-01",
        readings="28c547f80eb8804d3e378168c80f77f82db2680a",
        edges="0a5a3bb0b5a1510fbe424fe7887f31ea2e178fbc",
    ),
    _pems(
        "08",
        (17_856, 170),
        "2016-07-01",
        readings="f5f3e84a00417573aa8487fe1e9e8cd13c6026c8",
        edges="cf11bea3ff4229d2d900fdcf1085828d25429c88",
    ),
)
BENCHMARKS: Mapping[str, Benchmark] = {benchmark.name: benchmark for benchmark in _ALL}


def benchmark_in(data: object) -> tuple[Benchmark, Path | None] | None:
    """The benchmark that `data` is named after, and its path unless it is only a name."""
    if isinstance(data, list | tuple) and len(data) == 1:
        data = data[0]
    if not isinstance(data, str | os.PathLike):
        return None
    path = Path(data).expanduser()
    if path.exists():
        name = _letters(path.resolve().name if path.is_dir() else path.stem)
        alike = [(each, path) for each in BENCHMARKS.values() if _letters(each.name) == name]
        return alike[0] if alike and (path.is_dir() or path.suffix in (".h5", ".npz")) else None
    if len(path.parts) != 1 or path.suffix:
        return None
    if path.name.lower() not in BENCHMARKS:
        raise RoadcastError(
            f"{path} does not exist; check the path, or name a benchmark: {', '.join(BENCHMARKS)}."
        )
    return BENCHMARKS[path.name.lower()], None


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
