"""The array files in which research benchmarks are passed around. Neither is unpickled."""

from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from roadcast.errors import RoadcastError

PEMS_CHANNELS = ("flow", "occupancy", "speed")


def hdf5_cells(name: str, stream: IO[bytes]) -> pa.Table:
    """A wide table that pandas stored, read directly since pandas no longer opens its old files."""
    import h5py  # slow to import

    with h5py.File(stream, "r") as store:
        frames = [key for key, g in store.items() if isinstance(g, h5py.Group) and "axis1" in g]
        if len(frames) != 1:
            raise RoadcastError(
                f"{name} does not hold exactly one pandas table; save it as Parquet."
            )
        frame = store[frames[0]]
        resolution = np.bytes_(frame["axis1"].attrs.get("kind", b"")).decode().partition("[")[2]
        times = frame["axis1"][:].astype(f"M8[{resolution or 'ns]'}")
        zone = "UTC" if "tz" in frame["axis1"].attrs else None
        ids, values = frame["axis0"][:].astype(str).tolist(), frame["block0_values"][:]
    if values.shape != (len(times), len(ids)):
        raise RoadcastError(f"{name} has columns of several types; save it as Parquet.")
    return _wide(ids, values).add_column(0, "timestamp", pa.array(pd.DatetimeIndex(times, tz=zone)))


def npz_cells(name: str, stream: IO[bytes], quantity: str | None) -> pa.Table:
    """An array of (time, sensor) or (time, sensor, channel), whose sensors go by position."""
    with np.load(stream, allow_pickle=False) as arrays:
        if "data" not in arrays or (values := arrays["data"]).ndim not in (2, 3):
            raise RoadcastError(f"{name} has no array 'data' of time by sensor; save it so.")
    if values.ndim == 3:
        values = values[:, :, _channel(name, values.shape[2], quantity)]
    return _wide([str(sensor) for sensor in range(values.shape[1])], values)


def _channel(name: str, channels: int, quantity: str | None) -> int:
    if channels == 1:
        return 0
    if channels == len(PEMS_CHANNELS) and quantity in PEMS_CHANNELS:
        return PEMS_CHANNELS.index(str(quantity))
    raise RoadcastError(
        f"{name} has {channels} channels; choose among PeMS's {', '.join(PEMS_CHANNELS)} "
        "with --quantity, or save one channel alone."
    )


def _wide(ids: list[str], values: NDArray[Any]) -> pa.Table:
    return pa.table(list(values.T.astype(np.float32, order="C")), ids)
