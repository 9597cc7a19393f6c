"""Reading model files of format 1, which left much of what they depend on to the code.

What that code assumed is written out here, so that no later change to a model can alter it.
"""

import math
from typing import Any

import numpy as np

from roadcast.anchors.levels import Key, Level
from roadcast.effects.terms import Effects
from roadcast.effects.works import blank_record
from roadcast.forecasting.archive import Archive, Arrays
from roadcast.health import Screen
from roadcast.network import Clock, Measure

ANCHORNET_LEVELS: tuple[Level, ...] = (
    Level("any", 0.0, 0.0, math.inf),
    Level("working", 3.5, 1.0, 15.0),
    Level("holiday", 0.0, 0.5, 6.0),
    Level("working", 10.0, 1.0, 1.5),
)
ANCHORNET_DRIFT_EDGES = (12, 18, 24, 36, 72, 144, 264, 276, 288)
ANCHORED = ("blend", "res-dlinear", "res-tcn", "res-stnet", "stid", "gwnet")


def from_format_1(archive: Archive) -> Archive:
    """The same model in format 2."""
    _, saved, arrays = archive
    family, clock = saved["name"].partition(":")[0], Clock(**saved["clock"])
    inputs = _inputs(family, saved["config"], saved["track"])
    smoothed = max(
        int(2.5 * (level.smoothing_minutes * 60 / clock.step)) for level in inputs["levels"]
    )
    lost_hour = clock.slots_per_day // 24 if clock.follows_elapsed_time else 0
    config = saved["config"] | _later_options(family, saved["config"])
    if family == "anchornet":
        config, arrays = _with_shared_heads(config, arrays)
        arrays["model.around.kin"] = np.zeros((2, 0, saved["trained_sensors"]), np.int64)
    description = saved | {
        "config": config,
        "steps": saved["horizon"],
        "inputs": inputs | {"levels": [vars(level) for level in inputs["levels"]]},
        "anchor": None,
        "lookback": max((inputs["steps"], *inputs["drift_edges"])) + 1,
        "lag": math.ceil((saved["horizon"] + smoothed + lost_hour) / clock.slots_per_day),
        "diary_start": None,
        "effects": Effects().to_dict(),
        "known": None,
        "record": saved["record"] | {"effort": "standard", "kept": "own"},
    }
    measure = Measure(**saved["measure"])
    screen = Screen.from_format_1(clock, measure, arrays["habits"], arrays["runs"])
    # Which weights are a network's own is settled by the model when it is next saved.
    renamed = {
        f"own.{name}" if name.startswith("model.") else name: arrays[name] for name in arrays
    }
    added = {
        "habits": screen.habits,
        "runs": screen.runs,
        "typical": Effects().blank_typical(),
        "works": blank_record(len(saved["ids"])),
    }
    return Archive(2, description, renamed | added)


def _with_shared_heads(config: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Each of anchornet's blocks had one adjacency of its own, and now all hear by the same heads.

    So each block's adjacency becomes a head, to which the other blocks send nothing. A quarter of
    the channels went each way by road, and the rest by the adjacency.
    """
    arrays, width, blocks = dict(arrays), config["width"], range(config["blocks"])
    by_road = [width // 4] * (2 if "graph.weights" in arrays else 0)
    channels, heads = width - sum(by_road), len(by_road) + len(blocks)
    for member in (f"model.members.{number}" for number in range(config["members"])):
        for name in ("sensor_key", "sensor_query", "prior"):
            each = [arrays.pop(f"{member}.blocks.{block}.mix.{name}") for block in blocks]
            arrays[f"{member}.adjacency.{name}"] = np.stack(each)
        for block in blocks:
            used = [*enumerate(by_road), (len(by_road) + block, channels)]
            places = np.concatenate([head * channels + np.arange(count) for head, count in used])
            spread = np.eye(heads * channels, dtype=np.float32)[:, places]
            mix = f"{member}.blocks.{block}.mix"
            arrays[f"{mix}.send.weight"] = spread @ arrays[f"{mix}.send.weight"]
            arrays[f"{mix}.receive.weight"] = arrays[f"{mix}.receive.weight"] @ spread.T
    return config | {"heads": len(blocks), "channels": channels}, arrays


def _later_options(family: str, config: dict[str, Any]) -> dict[str, Any]:
    """The options that a model has gained since, at the values that its code then assumed."""
    if family == "anchornet":
        return {"pretrained": False, "outdated": 0.0, "kin": 0}
    if family in ANCHORED:
        return {"centre": "climatology", "schedule": "plateau"}
    if family == "st-fgdir":
        return {
            "stable_epochs": config["warm_up_epochs"],
            "decoder": "direct",
            "future_evidence": False,
            "pooled_anchor": False,
            "matrix_rate": 0.0,
            "routing": "gain",
        }
    return {}


def _inputs(family: str, config: dict[str, Any], track: str) -> dict[str, Any]:
    window = {"steps": 12, "drift_edges": (), "leave_out": config.get("leave_out", False)}
    if family == "anchornet":
        levels = ANCHORNET_LEVELS
        if track == "window":
            return window | {"levels": levels[:3], "main": 2, "leave_out": True}
        longer = {"steps": 24, "drift_edges": ANCHORNET_DRIFT_EDGES, "leave_out": True}
        return longer | {"levels": levels, "main": 2}
    keys: list[Key] = ["weekday"] if family == "st-fgdir" else ["any", config.get("key", "holiday")]
    levels = tuple(Level(key, 0.0, 0.0, math.inf) for key in keys)
    return window | {"levels": levels, "main": len(levels) - 1}
