"""CLArray as a chunk type of Dask arrays, and a device for each worker. This module is `cx.dask`."""

import re
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.array import dispatch
from dask.tokenize import normalize_token

from ..array import CLArray, asarray
from ..cl.context import Context, set_default_context
from ..cl.discovery import devices as working_devices
from ..cl.discovery import select

try:
    from distributed import WorkerPlugin
except ImportError:  # the threaded scheduler needs no plugin
    WorkerPlugin = object  # type: ignore[assignment, misc]

__all__ = ["DevicePerWorker", "to_device", "to_host"]

da.register_chunk_type(CLArray)
dispatch.percentile_lookup.register(CLArray, dispatch.percentile_lookup.dispatch(np.ndarray))
dispatch.to_numpy_dispatch.register(CLArray, lambda chunk, **_: chunk.get())


@normalize_token.register(CLArray)
def _token(array: CLArray) -> Any:
    """Dask's default pickles and unpickles an object twice, which here is four transfers."""
    return "CLArray", normalize_token(array.get())


def _upload(chunk: Any) -> CLArray:
    return asarray(chunk)  # a function of this module, so that the worker imports the lines above


def _download(chunk: Any) -> np.ndarray:
    return chunk.get() if isinstance(chunk, CLArray) else np.asarray(chunk)


def to_device(array: da.Array) -> da.Array:
    """The same Dask array, with each chunk on the device of the worker that computes it."""
    meta = CLArray((0,) * array.ndim, array.dtype)
    return array.map_blocks(_upload, meta=meta, token="to-device")


def to_host(array: da.Array) -> da.Array:
    """The same Dask array, with NumPy chunks."""
    return array.map_blocks(_download, meta=np.empty((0,) * array.ndim, array.dtype), token="to-host")


class DevicePerWorker(WorkerPlugin):
    """Gives each worker process its own default device: `client.register_plugin(DevicePerWorker())`.

    A worker whose name ends in the number n takes the n-th of `devices`, which are indices or names,
    counting round. By default they are the worker's best device and the others of its platform.
    `memory_limit` caps each worker's device memory, in bytes.
    """

    name = "clarray-device-per-worker"

    def __init__(self, devices: Sequence[int | str] | None = None, memory_limit: int | None = None) -> None:
        if devices is not None and (
            isinstance(devices, str) or not devices or not all(isinstance(d, int | str) for d in devices)
        ):
            raise ValueError(f"devices must be a list of indices or names, not {devices!r}")
        self.devices, self.memory_limit = devices, memory_limit

    def setup(self, worker: Any) -> None:
        choices: Sequence[Any] | None = self.devices
        if choices is None:
            best = select()
            kind = best.platform, best.is_cpu
            choices = [device for device in working_devices() if (device.platform, device.is_cpu) == kind]
        number = re.search(r"\d+$", str(worker.name))
        chosen = choices[int(number[0]) % len(choices) if number else 0]
        set_default_context(Context(chosen, memory_limit=self.memory_limit))
