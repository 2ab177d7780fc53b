"""Files, DLPack and shared memory. What passes through the host by its nature is no fallback."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..array import CLArray, asarray
from ..ndarray.dispatch import implements
from .fallback import downloaded, fits_device


def _saving(function: Callable[..., None]) -> Callable[..., None]:
    def save(*args: Any, **kwargs: Any) -> None:
        function(*downloaded(args), **downloaded(kwargs))

    return save


for _function in (np.save, np.savez, np.savez_compressed, np.savetxt):
    implements(_function, repeatable=False)(_saving(_function))


@implements(np.load, fallback=False, repeatable=False)
def load(file: Any, mmap_mode: Any = None, *args: Any, **kwargs: Any) -> Any:
    """A `.npy` file of numbers goes to the device. An archive or a memory map stays as NumPy gives it."""
    loaded = np.load(file, mmap_mode, *args, **kwargs)
    return asarray(loaded) if fits_device(loaded) else loaded


@implements(np.from_dlpack, fallback=False, repeatable=False)
def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> CLArray:
    if not isinstance(x, CLArray):
        if copy is False:
            raise BufferError("DLPack data reaches the device only as a copy")
        x = np.from_dlpack(x, device="cpu")
    return asarray(x, device=device, copy=copy)


def _sharing(function: Any) -> None:
    @implements(function)
    def routine(a: Any, b: Any, /, *args: Any, **kwargs: Any) -> bool:
        from ..interop.host_copies import stands_for

        if not isinstance(a, CLArray) and not isinstance(b, CLArray):
            return function(a, b, *args, **kwargs)
        if not isinstance(a, CLArray) or not isinstance(b, CLArray):
            # scikit-learn asks this of what np.asarray gave it, to see if it needs a copy to write to.
            copy, array = (a, b) if isinstance(b, CLArray) else (b, a)
            return function is np.may_share_memory and stands_for(copy, array)
        return a._storage is b._storage and function(_at_its_offset(a), _at_its_offset(b), *args, **kwargs)


def _at_its_offset(a: CLArray) -> np.ndarray:
    """An ndarray with the addresses of `a` within its buffer. Its elements must never be read."""
    start = as_strided(_ORIGIN.view(a.dtype), (2,), (a._offset * a.itemsize,))[1:]
    return as_strided(start, a.shape, a.strides, writeable=False)


_ORIGIN = np.empty(1, np.complex128)
_sharing(np.shares_memory)
_sharing(np.may_share_memory)
