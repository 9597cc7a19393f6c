"""A fit's state on disk, so that one which is killed can finish with the same model."""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from roadcast.errors import RoadcastError
from roadcast.files import replacing
from roadcast.training.log import TrainingLog


class Checkpoints:
    """Saves at every validation check. `job` identifies the data and settings being fitted."""

    def __init__(self, path: Path, job: str, resume: bool) -> None:
        self._path, self._job = path, job
        self._tensors: dict[str, Tensor] = {}
        self._log = TrainingLog()
        if resume and path.exists():
            self._read()

    def save(self, model: nn.Module, stage_state: list[Tensor], log: TrainingLog) -> None:
        tensors = {f"model.{name}": value for name, value in model.state_dict().items()}
        tensors |= {f"stage.{index}": value for index, value in enumerate(stage_state)}
        tensors["random"] = _generator(stage_state[0].device).get_state()
        with replacing(self._path) as scratch:
            copies = {name: value.cpu().clone().contiguous() for name, value in tensors.items()}
            save_file(copies, scratch, {"job": self._job, "log": json.dumps(asdict(log))})

    def restore_model(self, model: nn.Module) -> TrainingLog:
        if self._tensors:
            model.load_state_dict({n: self._tensors[f"model.{n}"] for n in model.state_dict()})
        return self._log

    def restore_stage(self, stage_state: list[Tensor]) -> None:
        """Only the first stage to ask, the interrupted one, has anything to restore."""
        if self._tensors:
            for index, tensor in enumerate(stage_state):
                tensor.copy_(self._tensors[f"stage.{index}"])
            _generator(stage_state[0].device).set_state(self._tensors["random"])
            self._tensors = {}

    def _read(self) -> None:
        try:
            with safe_open(self._path, "pt") as file:
                notes = file.metadata() or {}
                self._tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        except SafetensorError:
            notes = {}
        if notes.get("job") != self._job:
            raise RoadcastError(
                f"{self._path} is not a checkpoint of this data and these settings; "
                "repeat the first command exactly, or fit without --resume."
            )
        self._log = TrainingLog.from_dict(json.loads(notes["log"]))


def _generator(device: torch.device) -> torch.Generator:
    if device.type == "cuda":
        return torch.cuda.default_generators[device.index]
    return torch.default_generator
