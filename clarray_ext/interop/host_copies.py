"""The copies that other code gets when it converts an array for itself, as `np.asarray` does."""

import ctypes
from types import FrameType
from typing import Any
from weakref import ref

import numpy as np

from ..base.errors import HostFallbackWarning, warn
from ..base.options import current_options
from ..graph import host
from ..graph.storage import READ_ONLY, View


class _Origin:
    """The base of a read-only copy. Having no buffer of its own, it also stops `setflags(write=True)`."""

    def __init__(self, data: np.ndarray, array: View) -> None:
        self.data, self.storage = data, ref(array._storage)
        self.__array_interface__ = data.__array_interface__ | {"data": (data.ctypes.data, True)}


def read_only(data: np.ndarray, array: View) -> np.ndarray:
    """`data`, which was downloaded from `array`, such that a write meant for the device raises."""
    return np.asarray(_Origin(data, array)).view(data.dtype)


def stands_for(copy: Any, array: View) -> bool:
    """Whether `copy` is, or is a view of, what `np.asarray` gave for memory of `array`."""
    while isinstance(copy, np.ndarray):
        copy = copy.base
    if not isinstance(copy, _Origin):
        return False
    storage = copy.storage()
    # A quantized array's real values are a new, read-only array each time that they are asked for.
    return storage is array._storage or (storage is None and bool(array._flags & READ_ONLY))


def with_device_strides(array: View) -> np.ndarray:
    """A copy of all the memory that `array` is a view of, seen as `array` sees it."""
    layout, size = array._layout, array._layout.dtype.itemsize
    memory = host.download(array._storage.node).ravel("K")
    strides = tuple(stride * size for stride in layout.strides)
    return np.ndarray(layout.shape, layout.dtype, memory, array._offset * size, strides)


def announce(array: View, caller: FrameType) -> None:
    """Apply the `downloads` option to a conversion, unless this library is the one that asked for it."""
    policy = current_options().downloads
    if policy == "allow" or not array._layout.shape or not array._layout.size:
        return
    level = 3
    while caller.f_back and (_package(caller) == "numpy" or caller.f_code.co_name == "__array__"):
        caller, level = caller.f_back, level + 1
    if _package(caller) == __name__.partition(".")[0]:
        return
    message = (
        f"{caller.f_globals.get('__name__')} converts a device array of shape {array._layout.shape} "
        f"to NumPy, and downloads={policy!r} is set. Call .get() where a host copy is meant"
    )
    if policy == "raise":
        raise TypeError(message)
    warn(message, HostFallbackWarning, level)


def refuse_mask_as_positions(caller: FrameType) -> None:
    """pandas knows a mask only by its type, and would take the rows 0 and 1 for `frame.iloc[x > 0]`."""
    if _package(caller) == "pandas" and caller.f_code.co_name == "take":
        raise TypeError("pandas would read this boolean CLArray as positions: pass mask.get()")


def _package(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "").partition(".")[0]


class _DLPackHeader(ctypes.Structure):
    """How a DLManagedTensorVersioned begins."""

    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
    )


_DLPACK_READ_ONLY, _DLPACK_IS_COPIED = 1, 2
_capsule_contents = ctypes.PYFUNCTYPE(ctypes.POINTER(_DLPackHeader), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def dlpack_capsule(data: np.ndarray, stream: Any, max_version: Any, writeable: bool) -> Any:
    """NumPy's export of `data`, flagged as a copy, which NumPy does only after copying it again."""
    capsule = data.__dlpack__(stream=stream, max_version=max_version)
    if max_version is not None and max_version[0] >= 1:  # earlier versions have no flags
        header = _capsule_contents(capsule, b"dltensor_versioned").contents
        header.flags |= _DLPACK_IS_COPIED | (0 if writeable else _DLPACK_READ_ONLY)
    return capsule
