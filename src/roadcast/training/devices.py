"""Where training runs: one device, or one in each of the processes that torchrun started."""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import torch
from torch import Tensor, distributed

from roadcast.errors import RoadcastError


def choose_device(name: str | None) -> torch.device:
    """The named device; by default this process's GPU if there is one, else the CPU."""
    if name in (None, "auto"):
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = str(name).partition(":")
    if kind == "cpu":
        return torch.device("cpu")
    if kind != "cuda" or not (index or "0").isdecimal():
        raise RoadcastError(f"Unknown device {name!r}; use cpu, cuda or cuda:N.")
    number = int(index or os.environ.get("LOCAL_RANK", "0"))
    if number >= torch.cuda.device_count():
        raise RoadcastError(f"This machine has no GPU cuda:{number}; use --device cpu.")
    torch.cuda.set_device(number)
    return torch.device("cuda", number)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Leaves the caller's own random numbers as they were."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        yield


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 products run in hardware. Emulated, they are slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@dataclass(frozen=True)
class Processes:
    """The processes that share a job. Without torchrun, there is just one."""

    rank: int = 0
    size: int = 1

    @classmethod
    def launched(cls) -> Self:
        """Join the processes that torchrun started, if it started this one."""
        if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "RANK" not in os.environ:
            return cls()
        if not distributed.is_initialized():
            # In a grid, one process may wait many hours for another to finish its fits.
            # Scores and barriers are CPU tensors even in a GPU job, and NCCL cannot reduce those.
            backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
            distributed.init_process_group(backend, timeout=timedelta(days=7))
            # Its threads must end before the interpreter does, or they can abort the process.
            atexit.register(distributed.destroy_process_group)
        return cls(distributed.get_rank(), distributed.get_world_size())

    @property
    def leads(self) -> bool:
        return self.rank == 0

    @property
    def share(self) -> slice:
        """This process's part of any list."""
        return slice(self.rank, None, self.size)

    def add_up(self, tensors: list[Tensor]) -> list[Tensor]:
        """Each tensor summed over the processes, in one exchange."""
        if self.size == 1:
            return tensors
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        distributed.all_reduce(flat)
        parts = flat.split([tensor.numel() for tensor in tensors])
        return [part.view(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]

    def mean(self, *values: float) -> list[float]:
        """Each value averaged over the processes."""
        (totals,) = self.add_up([torch.tensor(values, dtype=torch.float64)])
        return (totals / self.size).tolist()

    def wait(self) -> None:
        if self.size > 1:
            self.add_up([torch.zeros(1)])
