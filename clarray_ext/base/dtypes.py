"""The dtypes that live on a device, and their spellings in OpenCL C."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import ml_dtypes
import numpy as np

from .errors import Unsupported
from .tracing import Traced, derive

DType: TypeAlias = np.dtype[Any]

BOOL, INT8, INT16, INT32, INT64 = map(np.dtype, ("?", "i1", "i2", "i4", "i8"))
UINT8, UINT16, UINT32, UINT64 = map(np.dtype, ("u1", "u2", "u4", "u8"))
FLOAT16, FLOAT32, FLOAT64, COMPLEX64, COMPLEX128 = map(np.dtype, ("f2", "f4", "f8", "c8", "c16"))
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


class Traits(NamedTuple):
    """A *narrow* float is 16 bits in memory. In registers it is a float that is rounded after each operation,
    so no device needs an extension for it. Its conversions are C function bodies, at $N lanes."""

    kind: str  # NumPy's letter, which for bfloat16 itself is "V"
    register: str  # the C type of a value
    from_bits: str = ""
    to_bits: str = ""


TRAITS: dict[DType, Traits] = {
    BOOL: Traits("b", "uchar"),
    INT8: Traits("i", "char"),
    INT16: Traits("i", "short"),
    INT32: Traits("i", "int"),
    INT64: Traits("i", "long"),
    UINT8: Traits("u", "uchar"),
    UINT16: Traits("u", "ushort"),
    UINT32: Traits("u", "uint"),
    UINT64: Traits("u", "ulong"),
    FLOAT16: Traits(
        "f",
        "float",
        "return vload_half$N(0, (const half *)&bits);",
        "ushort$N bits; vstore_half${N}_rte(x, 0, (half *)&bits); return bits;",
    ),
    BFLOAT16: Traits(
        "f",
        "float",
        "return as_float$N(convert_uint$N(bits) << 16);",
        """
        uint$N b = as_uint$N(x), nan = (b & 0x7f0000) != 0 ? b : b | 0x400000;
        return convert_ushort$N((x != x ? nan : b + 0x7fff + (b >> 16 & 1)) >> 16);
        """,
    ),
    FLOAT32: Traits("f", "float"),
    FLOAT64: Traits("f", "double"),
    COMPLEX64: Traits("c", "cfloat"),
    COMPLEX128: Traits("c", "cdouble"),
}
SUPPORTED = tuple(TRAITS)
BY_CHAR: dict[str, DType] = {dtype.char: dtype for dtype in SUPPORTED}
_CANONICAL = {dtype: dtype for dtype in SUPPORTED}
_NARROW = frozenset(dtype for dtype, traits in TRAITS.items() if traits.to_bits)


def device_dtype(dtype: Any) -> DType:
    """The native-order dtype that stands for `dtype` on a device."""
    dtype = np.dtype(dtype)
    found = _CANONICAL.get(dtype if dtype.isnative else dtype.newbyteorder("="))
    if found is None:
        raise Unsupported(
            f"dtype {dtype} cannot live on an OpenCL device: "
            "use bool, an integer, float16/32/64, bfloat16 or complex64/128"
        )
    return found


def kind_letter(dtype: DType) -> str:
    """`dtype.kind`, but "f" for every real float."""
    return TRAITS[dtype].kind if dtype in _NARROW else dtype.kind


def is_float(dtype: DType) -> bool:
    return kind_letter(dtype) == "f"


def is_inexact(dtype: DType) -> bool:
    return kind_letter(dtype) in "fc"


def is_narrow(dtype: DType) -> bool:
    return dtype in _NARROW


def widened(dtype: DType) -> DType:
    """float32 for a narrow float, which would lose too much in a long sum; any other dtype itself."""
    return FLOAT32 if dtype in _NARROW else dtype


def c_type(dtype: DType, lanes: int = 1) -> str:
    """The C type of `lanes` values in registers."""
    return TRAITS[dtype].register + (str(lanes) if lanes > 1 else "")


def memory_type(dtype: DType) -> str:
    """The C type of an element in a buffer."""
    return "ushort" if is_narrow(dtype) else c_type(real_dtype(dtype), 2 if dtype.kind == "c" else 1)


def from_memory(dtype: DType, element: str) -> str:
    """C for the value of an element or vector that an operation has read through a pointer."""
    return f"{dtype.name}_from_bits({element})" if is_narrow(dtype) else element


def real_dtype(dtype: DType) -> DType:
    """The dtype of a complex dtype's parts; any other dtype itself."""
    return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def register_dtype(dtype: DType) -> DType:
    """The dtype in which a value is held in registers and passed as a kernel argument."""
    return UINT8 if dtype == BOOL else widened(dtype)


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
    if is_float(dtype):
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
