"""Files and DLPack. They pass through host memory by their nature, so they are not fallbacks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..dispatch import implements
from ..dtypes import SUPPORTED
from .fallback import map_nested


def _saving(function: Callable[..., None]) -> Callable[..., None]:
    def save(*args: Any, **kwargs: Any) -> None:
        args, kwargs = map_nested(lambda x: x.get() if isinstance(x, CLArray) else x, (args, kwargs))
        function(*args, **kwargs)

    return save


for _function in (np.save, np.savez, np.savez_compressed, np.savetxt):
    implements(_function, repeatable=False)(_saving(_function))


@implements(np.load, fallback=False, repeatable=False)
def load(file: Any, mmap_mode: Any = None, *args: Any, **kwargs: Any) -> Any:
    """A `.npy` file of numbers goes to the device. An archive or a memory map stays as NumPy gives it."""
    loaded = np.load(file, mmap_mode, *args, **kwargs)
    fits = type(loaded) is np.ndarray and loaded.dtype.newbyteorder("=") in SUPPORTED
    return asarray(loaded) if fits else loaded


@implements(np.from_dlpack, fallback=False, repeatable=False)
def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> CLArray:
    if not isinstance(x, CLArray):
        if copy is False:
            raise BufferError("DLPack data reaches the device only as a copy")
        x = np.from_dlpack(x, device="cpu")
    return asarray(x, device=device, copy=copy)
