"""The model file: arrays in safetensors, described by JSON in its header. Loading runs no code."""

import json
import zlib
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from scipy.sparse import csr_array

from roadcast.anchors.climatology import Climatology
from roadcast.errors import RoadcastError
from roadcast.files import check_model_path, replacing
from roadcast.forecasting.forecaster import FitRecord, Forecaster
from roadcast.forecasting.intervals import Calibration
from roadcast.forecasting.memory import Memory
from roadcast.health import Screen
from roadcast.models.base import Setup
from roadcast.models.registry import model_type
from roadcast.network import Clock, Measure, Network, ReadChoices
from roadcast.training.devices import choose_device
from roadcast.training.log import TrainingLog
from roadcast.windows.gather import Scale

FORMAT = 1

Arrays = dict[str, NDArray[Any]]


def save(forecaster: Forecaster, path: Path) -> None:
    check_model_path(path)
    model, memory, network = forecaster.model, forecaster.memory, forecaster.network
    arrays: Arrays = {
        "tail": network.readings,
        "last_seen": memory.last_seen,
        "habits": memory.screen.habits,
        "runs": memory.screen.runs,
        "calibration": forecaster.calibration.quantiles,
        **{f"climatology.{i}": table for i, table in enumerate(memory.climatology.sums)},
        **{f"model.{name}": value.cpu().numpy() for name, value in model.state_dict().items()},
    }
    if (graph := model.setup.graph) is not None:
        arrays |= {"graph.weights": graph.data, "graph.to": graph.indices}
        arrays["graph.rows"] = graph.indptr
    arrays = {name: np.require(values, requirements="C") for name, values in arrays.items()}
    description = json.dumps(
        {
            "name": forecaster.name,
            "config": asdict(model.config),
            "trained_sensors": model.setup.sensors,
            "horizon": forecaster.horizon,
            "scale": asdict(model.setup.scale),
            "track": model.setup.track,
            "screening": memory.screening,
            "learning": memory.learning,
            "clock": asdict(network.clock),
            "measure": asdict(network.measure),
            "read_with": network.read_with.to_dict(),
            "tail_start": network.start,
            "ids": network.ids,
            "sensors": json.loads(network.sensors.to_json(orient="split", double_precision=15)),
            "record": asdict(forecaster.record),
        }
    )
    checksum = _checksum(description, arrays)
    with replacing(path) as scratch:
        mode = _created(scratch)
        save_file(arrays, scratch, {"roadcast": str(FORMAT), "model": description, "crc": checksum})
        scratch.chmod(mode)


def load(path: str | PathLike[str], device: str = "cpu") -> Forecaster:
    """Read a model file that `Forecaster.save` or `roadcast fit` wrote."""
    if not Path(path).is_file():
        raise RoadcastError(f"There is no model file at {path}; make one with `roadcast fit`.")
    damaged = RoadcastError(f"{path} is damaged or is not a model file; restore it or fit again.")
    try:
        with safe_open(path, "np") as file:
            header = file.metadata() or {}
            version = int(header["roadcast"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, ValueError, TypeError):
        raise damaged from None
    if version > FORMAT:
        raise RoadcastError(
            f"{path} has format {version}, newer than this roadcast's {FORMAT}; upgrade roadcast."
        )
    if header.get("crc") != _checksum(header.get("model", ""), arrays):
        raise damaged
    return _assemble(json.loads(header["model"]), arrays, choose_device(device))


def _assemble(saved: dict[str, Any], arrays: Arrays, device: torch.device) -> Forecaster:
    clock, measure = Clock(**saved["clock"]), Measure(**saved["measure"])
    trained, horizon, graph = saved["trained_sensors"], saved["horizon"], None
    if "graph.weights" in arrays:
        links = arrays["graph.weights"], arrays["graph.to"], arrays["graph.rows"]
        graph = csr_array(links, shape=(trained, trained))
    kind = model_type(saved["name"])
    config = kind.config_type(**saved["config"])
    scale = Scale(**saved["scale"])
    setup = Setup(trained, horizon, clock.slots_per_day, graph, scale, saved["track"])
    with torch.random.fork_rng([]):
        model = kind(config, setup)
    model.load_state_dict({n: torch.tensor(arrays[f"model.{n}"]) for n in model.state_dict()})

    inputs, table = kind.inputs(config, setup.track), saved["sensors"]
    sensors = pd.DataFrame(table["data"], pd.Index(saved["ids"], name="sensor"), table["columns"])
    sums = tuple(arrays[f"climatology.{index}"] for index in range(len(inputs.levels)))
    start, read_with = saved["tail_start"], ReadChoices.from_dict(saved["read_with"])
    memory = Memory(
        Network(arrays["tail"], start, clock, sensors, measure, graph, read_with=read_with),
        Climatology(clock, inputs.levels, inputs.main, sums),
        Screen.from_format_1(clock, measure, arrays["habits"], arrays["runs"]),
        arrays["last_seen"],
        saved["screening"],
        saved["learning"],
        inputs.lookback,
        horizon,
    )
    record = FitRecord(**saved["record"] | {"log": TrainingLog.from_dict(saved["record"]["log"])})
    model.requires_grad_(False).eval().to(device)
    calibration = Calibration(arrays["calibration"])
    return Forecaster(saved["name"], model, memory, calibration, record, device)


def _checksum(description: str, arrays: Arrays) -> str:
    checksum = zlib.crc32(description.encode())
    for name in sorted(arrays):
        layout = f"{name} {arrays[name].dtype} {arrays[name].shape}".encode()
        checksum = zlib.crc32(arrays[name].reshape(-1).data, zlib.crc32(layout, checksum))
    return f"{checksum:08x}"


def _created(path: Path) -> int:
    """Create a file and return its permissions: safetensors would make it private to its owner."""
    path.touch()
    return path.stat().st_mode
