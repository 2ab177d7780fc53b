"""The dtypes that live on a device, and their spellings in OpenCL C."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from .errors import Unsupported
from .tracing import Traced, derive

DType: TypeAlias = np.dtype[Any]

BOOL, INT8, INT16, INT32, INT64 = map(np.dtype, ("?", "i1", "i2", "i4", "i8"))
UINT8, UINT16, UINT32, UINT64 = map(np.dtype, ("u1", "u2", "u4", "u8"))
FLOAT16, FLOAT32, FLOAT64, COMPLEX64, COMPLEX128 = map(np.dtype, ("f2", "f4", "f8", "c8", "c16"))

# The type of a value in registers. float16 is held as a float that is rounded after each
# operation, so no device needs cl_khr_fp16.
_C_NAMES: dict[DType, str] = {
    BOOL: "uchar",
    INT8: "char",
    INT16: "short",
    INT32: "int",
    INT64: "long",
    UINT8: "uchar",
    UINT16: "ushort",
    UINT32: "uint",
    UINT64: "ulong",
    FLOAT16: "float",
    FLOAT32: "float",
    FLOAT64: "double",
    COMPLEX64: "cfloat",
    COMPLEX128: "cdouble",
}
SUPPORTED = tuple(_C_NAMES)
_CANONICAL = {dtype: dtype for dtype in SUPPORTED}


def device_dtype(dtype: Any) -> DType:
    """The native-order dtype that stands for `dtype` on a device."""
    dtype = np.dtype(dtype)
    found = _CANONICAL.get(dtype if dtype.isnative else dtype.newbyteorder("="))
    if found is None:
        raise Unsupported(
            f"dtype {dtype} cannot live on an OpenCL device: "
            "use bool, an integer, float16/32/64 or complex64/128"
        )
    return found


def c_type(dtype: DType, lanes: int = 1) -> str:
    """The C type of `lanes` values in registers."""
    return _C_NAMES[dtype] + (str(lanes) if lanes > 1 else "")


def memory_type(dtype: DType) -> str:
    """The C type of an element in a buffer."""
    return "half" if dtype == FLOAT16 else c_type(real_dtype(dtype), 2 if dtype.kind == "c" else 1)


def real_dtype(dtype: DType) -> DType:
    """The dtype of a complex dtype's parts; any other dtype itself."""
    return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def register_dtype(dtype: DType) -> DType:
    """The dtype in which a value is held in registers and passed as a kernel argument."""
    return FLOAT32 if dtype == FLOAT16 else UINT8 if dtype == BOOL else dtype


def is_double(dtype: DType) -> bool:
    return real_dtype(dtype) == FLOAT64


@cache
def int_range(dtype: DType) -> tuple[int, int]:
    if dtype == BOOL:
        return 0, 1
    info = np.iinfo(dtype)
    return info.min, info.max


@cache
def scalar_converter(dtype: DType) -> Callable[[Any], Any]:
    """A function that turns a host scalar into a kernel argument of `dtype`, as NumPy would."""
    convert = plain_converter(dtype)
    return lambda value: derive(convert, value) if type(value) is Traced else convert(value)


@cache
def plain_converter(dtype: DType) -> Callable[[Any], Any]:
    """`scalar_converter`, for a value that is not traced."""
    if dtype in (FLOAT32, FLOAT64):
        return float
    if dtype.kind == "b":
        return lambda value: 1 if value else 0
    if dtype.kind == "c":
        return complex if dtype == COMPLEX128 else _quietly(dtype)
    if dtype.kind == "f":
        return _quietly(dtype)
    low, high = int_range(dtype)

    def to_integer(value: Any) -> int:
        if type(value) is int and low <= value <= high:
            return value
        return int(np.array(value, dtype))  # raises NumPy's OverflowError for a Python integer

    return to_integer


def _quietly(dtype: DType) -> Callable[[Any], Any]:
    def convert(value: Any) -> Any:
        with np.errstate(over="ignore"):
            return dtype.type(value).item()

    return convert
