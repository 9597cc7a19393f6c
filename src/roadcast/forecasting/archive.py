"""Arrays in a safetensors file, described by JSON in its header. Reading one runs no code."""

import json
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from torch import nn

from roadcast.errors import RoadcastError
from roadcast.files import replacing

Arrays = dict[str, NDArray[Any]]


class Archive(NamedTuple):
    version: int
    description: dict[str, Any]
    arrays: Arrays

    def write(self, path: Path) -> None:
        arrays = {name: np.require(each, requirements="C") for name, each in self.arrays.items()}
        text = json.dumps(self.description)
        header = {"roadcast": str(self.version), "model": text, "crc": _checksum(text, arrays)}
        with replacing(path) as scratch:
            scratch.touch()
            mode = scratch.stat().st_mode  # safetensors would make the file private to its owner
            save_file(arrays, scratch, header)
            scratch.chmod(mode)

    @classmethod
    def read(cls, path: Path, newest: int) -> "Archive":
        """`newest` is the latest version that the caller understands."""
        damaged = RoadcastError(
            f"{path} is damaged or is not a model file; restore it or fit again."
        )
        try:
            # Mapped as tensors, so that NumPy does the copying, and lets a server's threads run.
            with safe_open(path, "pt") as file:
                header = file.metadata() or {}
                version = int(header["roadcast"])
                names = file.keys()
                arrays = {name: file.get_tensor(name).numpy().copy() for name in names}
        except (SafetensorError, KeyError, ValueError, TypeError):
            raise damaged from None
        if version > newest:
            raise RoadcastError(
                f"{path} has format {version}, newer than this roadcast's {newest}; "
                "upgrade roadcast."
            )
        if header.get("crc") != _checksum(header.get("model", ""), arrays):
            raise damaged
        return cls(version, json.loads(header["model"]), arrays)


def weights_of(module: nn.Module, prefix: str = "") -> Arrays:
    return {prefix + name: value.cpu().numpy() for name, value in module.state_dict().items()}


def load_weights(module: nn.Module, arrays: Arrays, prefix: str = "") -> None:
    module.load_state_dict({n: torch.tensor(arrays[prefix + n]) for n in module.state_dict()})
    module.requires_grad_(False).eval()


def _checksum(description: str, arrays: Arrays) -> str:
    checksum = zlib.crc32(description.encode())
    for name in sorted(arrays):
        layout = f"{name} {arrays[name].dtype} {arrays[name].shape}".encode()
        checksum = zlib.crc32(arrays[name].reshape(-1).data, zlib.crc32(layout, checksum))
    return f"{checksum:08x}"
