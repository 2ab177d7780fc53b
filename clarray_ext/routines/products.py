"""Products of vectors, matrices and tensors."""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..array import CLArray, asarray
from ..base.dtypes import DType, device_dtype
from ..base.errors import Unsupported
from ..ndarray.dispatch import implements
from .contraction import contract
from .results import deliver


def _loop_dtype(ufunc: np.ufunc, a: CLArray, b: CLArray, out: Any, keywords: dict[str, Any]) -> DType:
    """The dtype in which NumPy would multiply, with its casting errors."""
    if others := keywords.keys() - {"dtype", "casting", "subok"}:
        raise Unsupported(f"the keyword {min(others)!r} has no device version")
    dtype, target = keywords.get("dtype"), out[0] if isinstance(out, tuple) else out
    loop = ufunc.resolve_dtypes(
        (a.dtype, b.dtype, None if target is None or not keywords else target.dtype),
        signature=(None, None, None if dtype is None else np.dtype(dtype)),
        casting=keywords.get("casting", "same_kind"),
    )
    return device_dtype(loop[-1])


def _check_cores(name: str, a: CLArray, b: CLArray, ranks: tuple[int, int], b_axis: int) -> None:
    for number, (operand, rank) in enumerate(zip((a, b), ranks, strict=True)):
        if operand.ndim < rank:
            raise ValueError(
                f"{name}: Input operand {number} does not have enough dimensions "
                f"(has {operand.ndim}, needs {rank})"
            )
    if a.shape[-1] != b.shape[b_axis]:
        raise ValueError(
            f"{name}: shapes {a.shape} and {b.shape} have a mismatch in their core dimension "
            f"(size {b.shape[b_axis]} is different from {a.shape[-1]})"
        )


def _last_axes(a: CLArray, b: CLArray, dtype: DType) -> CLArray:
    """The inner products along both last axes, broadcast over the others."""
    missing = a.ndim - b.ndim
    return contract(
        a[(None,) * -missing] if missing < 0 else a, b[(None,) * missing] if missing > 0 else b, 1, dtype
    )


def _deliver_broadcast(result: CLArray, out: Any, core: int, keywords: dict[str, Any]) -> Any:
    """A generalised ufunc's `out` may have more loop axes than its inputs."""
    target = out[0] if isinstance(out, tuple) else out
    if isinstance(target, CLArray | np.ndarray) and target.shape != result.shape:
        same_core = target.shape[target.ndim - core :] == result.shape[result.ndim - core :]
        result = np.broadcast_to(result, target.shape) if same_core else result  # type: ignore[assignment]
    return deliver(result, target, keywords.get("casting", "same_kind"))


@implements(np.matmul, np.linalg.matmul)
def matmul(a: Any, b: Any, /, out: Any = None, **keywords: Any) -> Any:
    a, b = asarray(a), asarray(b)
    _check_cores("matmul", a, b, (1, 1), -min(b.ndim, 2))
    dtype, core = _loop_dtype(np.matmul, a, b, out, keywords), (a.ndim > 1) + (b.ndim > 1)
    if b.ndim > 1:
        a, b = (a[..., None, :], b.mT[..., None, :, :]) if a.ndim > 1 else (a, b.mT)
    return _deliver_broadcast(_last_axes(a, b, dtype), out, core, keywords)


@implements(np.vecdot, np.linalg.vecdot)
def vecdot(
    a: Any, b: Any, /, out: Any = None, *, axis: int = -1, keepdims: bool = False, **keywords: Any
) -> Any:
    a, b = asarray(a), asarray(b)
    if a.ndim and b.ndim:
        a, b = np.moveaxis(a, axis, -1), np.moveaxis(b, axis, -1)
    _check_cores("vecdot", a, b, (1, 1), -1)
    dtype = _loop_dtype(np.vecdot, a, b, out, keywords)
    result = _last_axes(a.conj(), b, dtype)
    return _deliver_broadcast(np.expand_dims(result, axis) if keepdims else result, out, 0, keywords)  # type: ignore[arg-type]


def matvec(a: Any, b: Any, /, out: Any = None, **keywords: Any) -> Any:
    a, b = asarray(a), asarray(b)
    _check_cores("matvec", a, b, (2, 1), -1)
    dtype = _loop_dtype(np.matmul, a, b, out, keywords)
    return _deliver_broadcast(_last_axes(a, b[..., None, :], dtype), out, 1, keywords)


def vecmat(a: Any, b: Any, /, out: Any = None, **keywords: Any) -> Any:
    a, b = asarray(a), asarray(b)
    _check_cores("vecmat", a, b, (1, 2), -2)
    dtype = _loop_dtype(np.matmul, a, b, out, keywords)
    return _deliver_broadcast(_last_axes(a.conj()[..., None, :], b.mT, dtype), out, 1, keywords)


if hasattr(np, "matvec"):  # since NumPy 2.2
    implements(np.matvec)(matvec)
    implements(np.vecmat)(vecmat)


@implements(np.tensordot, np.linalg.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> CLArray:
    a, b = asarray(a), asarray(b)
    of_a, of_b = axes if np.iterable(axes) else (range(-operator.index(axes), 0), range(axes))
    of_a, of_b = normalize_axis_tuple(of_a, a.ndim), normalize_axis_tuple(of_b, b.ndim)
    if [a.shape[axis] for axis in of_a] != [b.shape[axis] for axis in of_b]:
        raise ValueError(f"shape-mismatch for sum: shapes {a.shape} and {b.shape} are not aligned")
    rows, columns = a.ndim - len(of_a), b.ndim - len(of_b)
    a, b = np.moveaxis(a, of_a, range(rows, a.ndim)), np.moveaxis(b, of_b, range(columns, b.ndim))
    a, b = a[(slice(None),) * rows + (None,) * columns + (...,)], b[(None,) * rows + (...,)]
    return contract(a, b, len(of_a), np.promote_types(a.dtype, b.dtype))


def _dot(a: Any, b: Any, b_axis: int) -> CLArray:
    a, b = asarray(a), asarray(b)
    return tensordot(a, b, (-1, max(b_axis, -b.ndim))) if a.ndim and b.ndim else a * b


@implements(np.dot)
def dot(a: Any, b: Any, out: Any = None) -> Any:
    result = _dot(a, b, -2)
    if isinstance(out, CLArray | np.ndarray) and out.dtype != result.dtype:
        raise ValueError(f"output array is not acceptable: it must have the dtype {result.dtype}")
    return deliver(result, out)


@implements(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    return deliver(_dot(a, b, -1))


@implements(np.vdot)
def vdot(a: Any, b: Any, /) -> Any:
    a, b = asarray(a), asarray(b)
    if a.size != b.size:
        raise ValueError(f"cannot reshape array of size {b.size} into shape ({a.size},)")
    return deliver(contract(a.conj(), b.reshape(a.shape), a.ndim, np.promote_types(a.dtype, b.dtype)))


@implements(np.outer)
def outer(a: Any, b: Any, out: Any = None) -> Any:
    return np.multiply(asarray(a).reshape(-1, 1), asarray(b).reshape(1, -1), out=out)


@implements(np.linalg.outer)
def _outer_of_vectors(a: Any, b: Any, /) -> Any:
    if np.ndim(a) != 1 or np.ndim(b) != 1:
        raise ValueError(
            f"Input arrays must be one-dimensional, but they have {np.ndim(a)} and {np.ndim(b)} axes"
        )
    return outer(a, b)


@implements(np.kron)
def kron(a: Any, b: Any) -> Any:
    a, b = asarray(a), asarray(b)
    if not a.ndim or not b.ndim:
        return a * b
    rank = max(a.ndim, b.ndim)
    a, b = a[(None,) * (rank - a.ndim)], b[(None,) * (rank - b.ndim)]
    blocks = a[(slice(None), None) * rank] * b[(None, slice(None)) * rank]
    return blocks.reshape([m * n for m, n in zip(a.shape, b.shape, strict=True)])


@implements(np.cross)
def cross(a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None) -> Any:
    a, b = asarray(a), asarray(b)
    if not a.ndim or not b.ndim:
        raise ValueError("At least one array has zero dimension")
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = np.moveaxis(a, axisa, -1), np.moveaxis(b, axisb, -1)
    if (a.shape[-1], b.shape[-1]) != (3, 3):
        if {a.shape[-1], b.shape[-1]} <= {2, 3}:
            raise Unsupported("NumPy deprecates vectors of two elements")
        raise ValueError("incompatible dimensions for cross product (dimension must be 3)")
    axisc = normalize_axis_index(axisc, max(a.ndim, b.ndim))
    parts = [a[..., j] * b[..., k] - a[..., k] * b[..., j] for j, k in ((1, 2), (2, 0), (0, 1))]
    return np.moveaxis(np.stack(parts, -1), -1, axisc)


@implements(np.linalg.cross)
def _cross_of_triples(a: Any, b: Any, /, *, axis: int = -1) -> Any:
    if np.shape(a)[axis] != 3 or np.shape(b)[axis] != 3:
        raise ValueError("Both input arrays must be (arrays of) 3-dimensional vectors")
    return cross(a, b, axis=axis)


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Any, *, out: Any = None) -> Any:
    """Multiplies in the order that takes the fewest operations."""
    arrays = [asarray(array) for array in arrays]
    if len(arrays) < 2:
        raise ValueError("Expecting at least two arrays.")
    if len(arrays) == 2:
        return dot(arrays[0], arrays[1], out)
    if any(x.ndim != 2 for x in arrays[1:-1]) or not {arrays[0].ndim, arrays[-1].ndim} <= {1, 2}:
        raise np.linalg.LinAlgError("every array but the first and the last must be two-dimensional")
    sides = [len(arrays[0]) if arrays[0].ndim == 2 else 1, *map(len, arrays[1:])]
    sides.append(arrays[-1].shape[1] if arrays[-1].ndim == 2 else 1)
    best = {(i, i + 1): (0, i) for i in range(len(arrays))}  # (cost, where to split) of arrays[i:j]
    for count in range(2, len(sides)):
        for i, j in zip(range(len(sides)), range(count, len(sides)), strict=False):
            best[i, j] = min(
                (best[i, k][0] + best[k, j][0] + sides[i] * sides[k] * sides[j], k) for k in range(i + 1, j)
            )

    def product(i: int, j: int, out: Any = None) -> Any:
        split = best[i, j][1]
        return arrays[i] if j == i + 1 else dot(product(i, split), product(split, j), out)

    return product(0, len(arrays), out)


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: int) -> Any:
    a, n = asarray(a), operator.index(n)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    if n < 0:
        a, n = np.linalg.inv(a), -n
    if n == 0:
        return np.broadcast_to(np.eye(a.shape[-1], dtype=a.dtype, like=a), a.shape).copy()
    result = a
    for bit in f"{n:b}"[1:]:
        result = result @ result
        result = result @ a if bit == "1" else result
    return result
