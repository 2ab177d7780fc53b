"""An array as a NumPy array, a Python scalar, bytes or text, for CLArray to inherit."""

import sys
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..base.layout import order_letter
from ..graph import host
from ..graph.storage import SCALAR, View
from .display import to_text

_DLPACK_HOST = (1, 0)


class Conversions(View):
    __slots__ = ()

    def get(self) -> np.ndarray:
        """A NumPy copy, which later device work never changes."""
        return host.download(self._value())

    def to_numpy(self) -> np.ndarray:
        """`get`, under the name that matplotlib looks for."""
        return self.get()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """Read-only wherever an ndarray would have shared its memory, since a write could not come back."""
        from ..interop import host_copies

        if copy is False:
            raise ValueError("a CLArray cannot become a NumPy array without a copy")
        caller = sys._getframe(1)
        host_copies.announce(self, caller)
        if self._layout.dtype.kind == "b":
            host_copies.refuse_mask_as_positions(caller)
        if copy or self._flags & SCALAR or (dtype is not None and np.dtype(dtype) != self._layout.dtype):
            return np.asarray(self.get(), dtype)
        # NumPy does not dispatch as_strided, whose strides describe the device's memory, gaps and all.
        needs_gaps = caller.f_code is as_strided.__code__ and self._layout.size
        return host_copies.read_only(
            host_copies.with_device_strides(self) if needs_gaps else self.get(), self
        )

    @property
    def __array_interface__(self) -> dict[str, Any]:
        """For `PIL.Image.fromarray`, which reads this and then, given strides, calls `tobytes`.

        Others must not find it: they would take it for a promise of shared host memory.
        """
        from ..interop import host_copies

        caller = sys._getframe(1)
        if (caller.f_globals.get("__name__"), caller.f_code.co_name) != ("PIL.Image", "fromarray"):
            raise AttributeError("a CLArray has no __array_interface__, since it is not in host memory")
        host_copies.announce(self, caller)
        layout = self._layout
        strides = tuple(stride * layout.dtype.itemsize for stride in layout.strides)
        return {"version": 3, "shape": layout.shape, "typestr": layout.dtype.str, "strides": strides}

    @property
    def __numpy_dtype__(self) -> np.dtype:
        """An array is no dtype. If it passed for one, `scipy.ndimage.label` would ignore `output=x`."""
        module = sys._getframe(1).f_globals.get("__name__", "")
        # The Array API standard has finfo and iinfo take an array.
        if self._flags & SCALAR or module == "numpy._core.getlimits":
            return self._layout.dtype
        raise TypeError("Cannot construct a dtype from an array")

    def _single(self) -> np.ndarray:
        """What to convert to a Python scalar. A larger array gets NumPy's error, and no download."""
        return (
            self.get() if self._layout.size == 1 else np.zeros(min(self._layout.size, 2), self._layout.dtype)
        )

    def tolist(self) -> Any:
        return self.get().tolist()

    def tobytes(self, order: Any = "C") -> bytes:
        if order_letter(order, "C") == "A":  # the download of a view with gaps has an order of its own
            order = "F" if self._layout.f_contiguous and not self._layout.c_contiguous else "C"
        return self.get().tobytes(order)

    def tofile(self, fid: Any, /, sep: str = "", format: str = "%s") -> None:
        self.get().tofile(fid, sep, format)

    def __bool__(self) -> bool:
        return bool(self._single())

    def __int__(self) -> int:
        return int(self._single())

    def __float__(self) -> float:
        return float(self._single())

    def __complex__(self) -> complex:
        return complex(self._single())

    def __index__(self) -> int:
        if self._layout.shape or self._layout.dtype.kind not in "iu":
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        return int(self)

    def __hash__(self) -> int:
        if not self._flags & SCALAR:
            raise TypeError("unhashable type: 'CLArray'")
        return hash(self.get().item())

    def __dlpack_device__(self) -> tuple[int, int]:
        """The host, since that is where the exported copy lies."""
        return _DLPACK_HOST

    def __dlpack__(
        self, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: bool | None = None
    ) -> Any:
        from ..interop import host_copies

        if copy is False or dl_device not in (None, _DLPACK_HOST):
            raise BufferError("a CLArray is exported through DLPack only as a copy on the host")
        return host_copies.dlpack_capsule(self.get(), stream, max_version, writeable=bool(copy))

    def __repr__(self) -> str:
        summarised = self._layout.size > np.get_printoptions()["threshold"] or (
            not self._layout.size and len(self._layout.shape) > 1
        )
        shape = f", shape={self._layout.shape}" if summarised else ""
        return f"CLArray({to_text(self, 'CLArray(')}{shape}, dtype={self._layout.dtype})"

    def __str__(self) -> str:
        return to_text(self)

    def __format__(self, spec: str) -> str:
        return format(self.get()[()], spec) if not self._layout.shape else super().__format__(spec)
