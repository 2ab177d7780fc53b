"""Where the packed product finds a matrix's codes and parameters, and the C with which it reads them."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from ..array import CLArray
from ..base.dtypes import FLOAT32, UINT8, UINT32, DType
from ..base.layout import broadcast_strides, dense
from ..codegen.op import Op
from .blocks import BlockStore
from .coded import PARAMETERS, CodedStore
from .formats import BARE_CODES, Format
from .indexing import Store
from .readers import at_lanes, field_helpers
from .schemes import Scheme
from .selection import Window

CHUNK = 32  # weights that a work-item takes from one row at a time
RUN = 16  # weights that it decodes together


class Weights(NamedTuple):
    """All about a matrix that a kernel's source depends on."""

    scheme: Scheme | Format
    block_size: int | None  # of a Scheme, if a row has several blocks
    has_whole_blocks: bool  # of a Format
    buffers: tuple[DType, ...]  # the codes' fields, and then those of the parameters that are arrays
    scalars: tuple[str, ...]  # the names of its numbers. A parameter that is a number goes by its own name

    @property
    def format(self) -> Format:
        return self.scheme if isinstance(self.scheme, Format) else BARE_CODES[self.scheme.bits]


Located = tuple[Weights, list[CLArray], tuple[Any, ...]]  # with a value for each of its buffers and scalars

# Each store's latest window. The host's time counts: a 4096 x 4096 product takes a few microseconds on a GPU.
_latest: WeakKeyDictionary[Store, tuple[Window, Located | None]] = WeakKeyDictionary()


def locate(store: Store, window: Window) -> Located | None:
    """None unless each row of the window's matrix is whole, aligned chunks."""
    last_window, located = _latest.get(store, (None, None))
    if last_window != window:
        _latest[store] = window, (located := _locate(store, window))
    return located


def _locate(store: Store, window: Window) -> Located | None:
    codes, offset = dense(UINT8, store.shape), 0
    if isinstance(store, CodedStore):
        codes, offset = store.layout, store.data._offset
    (by_row, by_column), start = window.over(codes.strides)
    edges = (by_row * (window.shape[0] > 1), start + offset, window.shape[1])
    if by_column != 1 or any(edge % CHUNK for edge in edges):
        return None
    numbers = {"row_chunks": edges[0] // CHUNK, "first_chunk": edges[1] // CHUNK}
    if isinstance(store, BlockStore):
        arrays, block_size = store.operands, None
        is_whole = not any(edge % store.scheme.size for edge in edges)
    elif store.scheme.bits in BARE_CODES and _has_parameters_by_run(store, window):
        block_size = store.block_size if store.block_size and store.block_size < store.shape[-1] else None
        arrays, is_whole = [store.data], False
        for name in PARAMETERS:
            numbers |= _parameter_numbers(store, window, name)
            arrays += [values] if isinstance(values := getattr(store, name), CLArray) else []
    else:
        return None
    weights = Weights(store.scheme, block_size, is_whole, tuple(a.dtype for a in arrays), tuple(numbers))
    return weights, arrays, tuple(numbers.values())


def _has_parameters_by_run(store: CodedStore, window: Window) -> bool:
    """Whether the weights that are decoded together share their parameters."""
    if not store.block_size:
        return store.axis is None or window.axes[1] != store.axis
    is_aligned = store.block_size % RUN == 0 or store.block_size >= store.shape[-1]
    return is_aligned and (window.axes[1], window.steps[1], window.starts[-1] % CHUNK) == (store.axis, 1, 0)


def _parameter_numbers(store: CodedStore, window: Window, name: str) -> dict[str, Any]:
    values = getattr(store, name)
    if not isinstance(values, CLArray):
        return {name: float(values)}
    strides = broadcast_strides(values._layout, values.shape)
    (by_row, _), offset = window.over((*strides[:-1], 0) if store.block_size else strides)
    numbers = {f"first_{name}": values._offset + offset, f"{name}_by_row": by_row}
    if store.block_size and store.block_size < store.shape[-1]:
        numbers |= {f"{name}_by_block": strides[-1], "first_column": window.starts[-1]}
    return numbers


def reading(
    weights: Weights, buffers: Sequence[str], scalars: Sequence[str]
) -> tuple[dict[str, Any], dict[str, tuple[DType, int]]]:
    """The macros and the types for `fetch` in product.cl, given the names of the kernel's parameters."""
    scheme, format, unread = weights.scheme, weights.format, zip(buffers, weights.buffers, strict=True)
    fields = [(name, next(unread)[0], format.fields.get(name, 0)) for name in format.operands]
    defines: dict[str, Any] = {
        "BLOCK": format.size,
        "EACH_FIELD(f)": " ".join(f"f({name}, {buffer}, {size})" for name, buffer, size in fields),
        "CODE": at_lanes(format.code, RUN),
        "GROUP": weights.block_size or format.group,
        "SIGN_BIT": 1 << scheme.bits - 1 if scheme.dtype.kind == "i" else 0,
        "HAS_LEVELS": int(bool(scheme.levels)),
        "HAS_OFFSET": int(bool(format.offset)),
        "SCALE": format.scale,
        "ZERO_POINT": format.zero_point,
        "OFFSET": format.offset or 0,
    }
    for name, scalar in zip(weights.scalars, scalars, strict=True):
        defines |= {name.upper(): scalar} if name in PARAMETERS else {name: f"(index_t){scalar}"}
    types = {}
    for name in PARAMETERS:
        if f"first_{name}" in weights.scalars:
            (buffer, dtype), place = next(unread), f"first_{name} + n * {name}_by_row"
            if weights.block_size:
                place += f" + (index_t)((uindex_t)(first_column + column + within) / GROUP) * {name}_by_block"
            defines[name.upper()], types[name] = f"(float){name}_read({buffer}, {place})", (dtype, 1)
    return defines, types


@cache
def level_op(scheme: Scheme | Format, format: Format) -> Op:
    """It brings the format's C with it, which a loader that dequantizes would otherwise define again."""
    code = f"{scheme.levels.name}_level$N(x)" if scheme.levels else "convert_float$N(x)"
    return Op("level", (UINT32,), FLOAT32, code, helpers=field_helpers(format, scheme.levels))
