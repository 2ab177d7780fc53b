"""Fourier transforms of any length, along any axes, from tiles and elementwise operations.

Each function takes the dense layout of its result, which also says how many of the outputs are wanted. Its
source is cut, or filled with zeros, to the transform's length n.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...base.dtypes import COMPLEX64, DType, real_dtype
from ...base.integers import ceil_div
from ...base.layout import Layout, Shape, dense
from ...base.layout import transposed as with_axes
from ...codegen.form import VIEW_FORM
from ...graph.launcher import compute
from ...graph.node import Node, computed
from ...graph.record import cast, convert, fill, produce, view
from . import elementwise, lengths, tables, tile, tiling
from .elementwise import part, positions, reordered, scaled, times_table, twiddled, untangled, with_item
from .tile import Scaling

UNSCALED = Scaling()


class Stage(NamedTuple):
    """Forward transforms along one axis. If the result is real, the source is half a Hermitian spectrum."""

    axis: int
    n: int
    result: Layout
    scaling: Scaling


def transform(x: Node, stages: Sequence[Stage]) -> Node:
    result = stages[-1].result
    if not x.layout.size or not result.size:
        return fill(x.context, result, 0)
    for axis, n, layout, scaling in stages:
        x = along(x, axis, n, layout, scaling)
    return _owning(x, result)


def _owning(x: Node, layout: Layout) -> Node:
    return x if x.layout is layout and x.form is not VIEW_FORM else convert(x, layout)


COMPLEX_OF = {real: np.result_type(real, COMPLEX64) for real in map(np.dtype, "fdFD")}


def _like(layout: Layout, axis: int, length: int, dtype: DType | None = None) -> Layout:
    """A dense layout with the same order of axes, and another length along one."""
    dtype = layout.dtype if dtype is None else dtype
    return dense(dtype, with_item(layout.shape, axis, length), _order(layout))


def _order(layout: Layout) -> Shape:
    return tuple(layout.memory_order())


def _plan(x: Node, axis: int, n: int, result: Layout) -> tile.Plan | None:
    return tile.plan(x.context.device, x.layout, result, COMPLEX_OF[result.dtype], axis, n)


def along(x: Node, axis: int, n: int, result: Layout, scaling: Scaling = UNSCALED) -> Node:
    is_real = result.dtype.kind != "c"
    if is_real and n % 2:
        return _to_odd_reals(x, axis, n, result, scaling)
    if planned := _plan(x, axis, n, result):
        return tile.transform(x, planned, scaling)
    if is_real:
        return _to_real_pairs(x, axis, n, result, scaling)
    if x.dtype.kind != "c" and n % 2 == 0 and result.shape[axis] == n // 2 + 1:
        return _from_real_pairs(x, axis, n, result, scaling)
    if lengths.largest_prime(n) > tiling.LARGEST_PRIME or lengths.largest_prime(n) == n:
        return _by_convolution(x, axis, n, result, scaling)
    return _in_two_steps(x, axis, n, result, scaling)


def resized(x: Node, axis: int, length: int, like: Layout) -> Node:
    """Cut, or filled with zeros."""
    if x.shape[axis] >= length:
        return part(x, axis, 0, length)
    if x.dtype not in COMPLEX_OF:
        x = cast(x, real_dtype(like.dtype))
    return reordered(x, axis, "k", length, _like(like, axis, length, x.dtype))


def _split(layout: Layout, axis: int, slow: int, fast: int) -> Layout:
    step = layout.strides[axis]
    shape, strides = (
        with_item(layout.shape, axis, slow, fast),
        with_item(layout.strides, axis, step * fast, step),
    )
    return Layout(layout.dtype, shape, strides)


def _in_two_steps(x: Node, axis: int, n: int, result: Layout, scaling: Scaling) -> Node:
    """The four-step method: as a matrix, transform the columns, twiddle, transform the rows, and transpose.

    The first kernel stores its result transposed, so the last only has to keep that order.
    """
    wanted = result.shape[axis]
    longest = tiling.longest_step(x.context.device, result.dtype, n, result.size // wanted)
    rows = lengths.first_step(n, longest)
    columns = n // rows

    def transposed(length: int) -> Layout:
        swapped = (*range(axis), axis + 1, axis, *range(axis + 2, len(result.shape) + 1))
        return with_axes(_split(_like(result, axis, rows * length), axis, length, rows), swapped)

    x = resized(x, axis, n, result)
    x, middle = view(x, _split(x.layout, axis, rows, columns)), transposed(columns)
    x = along(x, axis, rows, middle, Scaling(scaling.sign))
    x = twiddled(x, positions(x, axis), positions(x, axis + 1), n, middle)
    kept = ceil_div(wanted, rows)
    x = along(x, axis + 1, columns, transposed(kept), scaling._replace(sign=1.0))
    return view(x, Layout(x.dtype, result.shape, with_item(x.layout.strides, axis + 1)))


def _by_convolution(x: Node, axis: int, n: int, result: Layout, scaling: Scaling) -> Node:
    """Bluestein's method: between two products with a chirp, a transform is a convolution, of any length."""
    dtype, padded = result.dtype, lengths.padded_length(2 * n - 1)
    chirp, spectrum = tables.beside(x, (dtype, tables.chirp, n), n), _like(result, axis, padded)
    x, factors = part(x, axis, 0, min(n, x.shape[axis])), chirp
    if not _plan(x, axis, padded, spectrum):  # zeros that are added after the product would cost it a pass
        x, factors = resized(x, axis, padded, result), resized(chirp, 0, padded, chirp.layout)
    x = times_table(scaled(x, 1, scaling.sign), factors, axis, _like(result, axis, x.shape[axis]))
    response = tables.beside(x, (dtype, tables.chirp_spectrum, n, padded), padded)
    x = times_table(along(x, axis, padded, spectrum), response, axis, spectrum)
    x = along(x, axis, padded, result, Scaling(-1.0, 1.0, -1.0))
    return scaled(times_table(x, chirp, axis, result), scaling.re, scaling.im)


def _from_real_pairs(x: Node, axis: int, n: int, result: Layout, scaling: Scaling) -> Node:
    half, x = n // 2, resized(x, axis, n, result)
    pairs = _like(result, axis, half)
    x = along(
        elementwise.paired(part(x, axis, 0, half, 2), part(x, axis, 1, half, 2), pairs), axis, half, pairs
    )
    own, mirrored = (
        reordered(x, axis, rule, half, result) for rule in ("k < n ? k : 0", "k > 0 ? n - k : 0")
    )
    return scaled(untangled(own, mirrored, axis, n, False, result), scaling.re / 2, scaling.im / 2)


def _to_real_pairs(x: Node, axis: int, n: int, result: Layout, scaling: Scaling) -> Node:
    half = n // 2
    pairs = _like(result, axis, half, COMPLEX_OF[result.dtype])
    x = resized(x, axis, half + 1, result)
    own, mirrored = (
        scaled(y, 1, scaling.sign) for y in (part(x, axis, 0, half), part(x, axis, half, half, -1))
    )
    x = along(
        untangled(own, mirrored, axis, n, True, pairs), axis, half, pairs, Scaling(1.0, *[scaling.re] * 2)
    )
    if result.strides[axis] == 1:
        return produce(_as_reals, result, (_owning(x, pairs),))
    x = view(x, _split(x.layout, axis, half, 1))
    return view(elementwise.unpaired(x, positions(x, axis + 1, 2), _split(result, axis, half, 2)), result)


def _as_reals(result: Layout, sources: Sequence[Node]) -> Node:
    """The same memory, which nothing else reads."""
    compute(sources[0])
    return computed(sources[0].context, result, sources[0].buffer)


def _to_odd_reals(x: Node, axis: int, n: int, result: Layout, scaling: Scaling) -> Node:
    """The missing half of the spectrum adds the same real parts again."""
    dtype, given = COMPLEX_OF[result.dtype], min(x.shape[axis], n // 2 + 1)
    x = elementwise.first_halved(part(x, axis, 0, given), axis, _like(result, axis, given, dtype))
    x = along(x, axis, n, _like(result, axis, n, dtype), Scaling(scaling.sign, 2 * scaling.re))
    return convert(x, result)
