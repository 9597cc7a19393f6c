"""The model file: a model's whole state as an archive, in the current format."""

import json
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_array

from roadcast.anchors.climatology import Climatology
from roadcast.anchors.diary import Diary
from roadcast.anchors.levels import Level
from roadcast.effects.terms import Effects
from roadcast.errors import RoadcastError
from roadcast.files import check_model_path
from roadcast.forecasting.anchor import Anchor, Networks
from roadcast.forecasting.archive import Archive, Arrays, load_weights, weights_of
from roadcast.forecasting.intervals import Calibration
from roadcast.forecasting.memory import Memory
from roadcast.forecasting.migration import from_format_1
from roadcast.forecasting.state import FitRecord, ModelState
from roadcast.health import Screen
from roadcast.models.base import Model, Setup, sensor_axes_in
from roadcast.models.registry import model_type
from roadcast.network import Clock, Known, Measure, Network, ReadChoices
from roadcast.network.graph import reordered
from roadcast.network.known import COLUMNS
from roadcast.training.log import TrainingLog
from roadcast.windows.gather import Inputs, Scale

FORMAT = 2
ANCHOR_SHARES = ("fitted_share", "day_share", "unfitted_day_share")


def write(state: ModelState, path: Path) -> None:
    check_model_path(path)
    model, memory, anchor, tail = state.model, state.memory, state.anchor, state.memory.tail
    per_sensor = sensor_axes_in(model)
    arrays: Arrays = {
        "tail": tail.readings,
        "last_seen": memory.last_seen,
        "diary": memory.diary.means,
        "typical": memory.typical,
        "works": memory.works_record,
        "habits": memory.screen.habits,
        "runs": memory.screen.runs,
        "calibration": state.calibration.quantiles,
        **{f"climatology.{index}": table for index, table in enumerate(memory.climatology.sums)},
        **{
            f"{'own' if name in per_sensor else 'shared'}.model.{name}": values
            for name, values in weights_of(model).items()
        },
    }
    if (graph := model.setup.graph) is not None:
        arrays |= {
            "graph.weights": graph.data,
            "graph.to": graph.indices,
            "graph.rows": graph.indptr,
        }
    known_texts, known_arrays = tail.known.packed() if tail.known else (None, {})
    arrays |= {f"known.{name}": values for name, values in known_arrays.items()}
    if anchor is not None:
        arrays |= anchor.networks.arrays() | {
            f"own.{name}": getattr(anchor, name) for name in ANCHOR_SHARES
        }
    description = {
        "name": state.name,
        "horizon": state.horizon,
        "config": asdict(model.config),
        "trained_sensors": model.setup.sensors,
        "steps": model.setup.horizon,
        "scale": asdict(model.setup.scale),
        "track": model.setup.track,
        "inputs": asdict(model.setup.inputs),
        "anchor": anchor and anchor.networks.describe(),
        "screening": memory.screening,
        "learning": memory.learning,
        "lookback": memory.lookback,
        "lag": memory.lag,
        "diary_start": memory.diary.first_day,
        "effects": memory.effects.to_dict(),
        "known": known_texts,
        "clock": asdict(tail.clock),
        "measure": asdict(tail.measure),
        "read_with": tail.read_with.to_dict(),
        "tail_start": tail.start,
        "ids": tail.ids,
        "sensors": json.loads(tail.sensors.to_json(orient="split", double_precision=15)),
        "record": asdict(state.record),
    }
    Archive(FORMAT, description, arrays).write(path)


def read(path: Path, device: torch.device) -> ModelState:
    if not path.is_file():
        raise RoadcastError(
            f"There is no model file at {path}; make one with `roadcast fit`, or name pretrained."
        )
    archive = Archive.read(path, newest=FORMAT)
    _, saved, arrays = from_format_1(archive) if archive.version == 1 else archive
    model, anchor = _model(saved, arrays).to(device), None
    if saved["anchor"] is not None:
        networks = Networks.restored(saved["anchor"], arrays)
        anchor = Anchor(networks, *(arrays[f"own.{name}"] for name in ANCHOR_SHARES))
    record = FitRecord(**saved["record"] | {"log": TrainingLog.from_dict(saved["record"]["log"])})
    memory, calibration = _memory(saved, arrays, model.setup), Calibration(arrays["calibration"])
    return ModelState(
        saved["name"], saved["horizon"], model, anchor, memory, calibration, record, device
    )


def _model(saved: dict[str, Any], arrays: Arrays) -> Model[Any]:
    kind, sensors, graph = model_type(saved["name"]), saved["trained_sensors"], None
    if "graph.weights" in arrays:
        links = arrays["graph.weights"], arrays["graph.to"], arrays["graph.rows"]
        graph = csr_array(links, shape=(sensors, sensors))
    levels = tuple(Level(**level) for level in saved["inputs"]["levels"])
    edges = tuple(saved["inputs"]["drift_edges"])
    inputs = Inputs(**saved["inputs"] | {"levels": levels, "drift_edges": edges})
    scale, per_day = Scale(**saved["scale"]), Clock(**saved["clock"]).slots_per_day
    setup = Setup(sensors, saved["steps"], per_day, graph, scale, saved["track"], inputs)
    weights = {name.partition(".")[2]: values for name, values in arrays.items()}
    changed = RoadcastError(
        f"The model {saved['name']!r} has other options or weights than when this file was saved; "
        "use the version of it that was fitted, or fit again."
    )
    # An option that the file lacks must not take today's default, which training never saw.
    if saved["config"].keys() != {option.name for option in fields(kind.config_type)}:
        raise changed
    with torch.random.fork_rng([]):
        model = kind(kind.config_type(**saved["config"]), setup)
    try:
        load_weights(model, weights, "model.")
    except (KeyError, RuntimeError):
        raise changed from None
    return model


def _memory(saved: dict[str, Any], arrays: Arrays, setup: Setup) -> Memory:
    clock, measure, table = Clock(**saved["clock"]), Measure(**saved["measure"]), saved["sensors"]
    sensors = pd.DataFrame(table["data"], pd.Index(saved["ids"], name="sensor"), table["columns"])
    # Sensors added since training come last, and have no links.
    trained = np.where(np.arange(len(sensors)) < setup.sensors, np.arange(len(sensors)), -1)
    graph = None if setup.graph is None else reordered(setup.graph, trained)
    read_with = ReadChoices.from_dict(saved["read_with"])
    levels = setup.inputs.levels
    sums = tuple(arrays[f"climatology.{index}"] for index in range(len(levels)))
    diary = Diary.empty(clock.day(saved["tail_start"]), len(sensors))
    tail = Network(arrays["tail"], saved["tail_start"], clock, sensors, measure, graph)
    known = None
    if saved["known"] is not None:
        columns = {name: arrays[f"known.{name}"] for name in COLUMNS}
        known = Known.unpacked(clock, saved["known"], columns)
    return Memory(
        replace(tail, read_with=read_with, known=known),
        Climatology(clock, levels, setup.inputs.main, sums),
        Screen(clock, measure, arrays["habits"], arrays["runs"]),
        arrays["last_seen"],
        Diary(saved["diary_start"], arrays["diary"]) if "diary" in arrays else diary,
        Effects.from_dict(saved["effects"]),
        arrays["typical"],
        arrays["works"],
        bool(saved["anchor"] and saved["anchor"]["days"]),
        saved["screening"],
        saved["learning"],
        saved["lookback"],
        saved["steps"],
        saved["lag"],
    )
