"""Geometric transforms. Each says where its results lie in the input, and one spline gives their values."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ...array import CLArray, asarray
from ...base.dtypes import FLOAT32, FLOAT64, DType, real_dtype
from ...base.errors import warn
from ...base.layout import Shape, dense
from ...codegen.op import Op
from ...graph.node import Node
from ...graph.record import apply, cast, fill
from ...kernels.spatial.splines import Spline, evaluate, rounding_op
from ...routines.fallback import on_host
from .._names import routine
from .arguments import ArgumentError, Output, check_fits, checked_mode, per_axis
from .grid import counter
from .prefilter import by_parts, checked_order, coefficients_along, working_dtype
from .sums import as_array

__all__ = ["affine_transform", "map_coordinates", "rotate", "shift", "zoom"]

MARGIN = 12  # pixels by which SciPy pads an image, for the modes that its prefilter lacks
PADDED = {"nearest": "edge", "grid-constant": "constant"}


class _Warp(NamedTuple):
    """The checked arguments that all transforms have."""

    image: CLArray
    order: int
    mode: str
    cval: Any
    prefilter: bool

    @classmethod
    def of(cls, input: Any, order: Any, mode: Any, cval: Any, prefilter: Any) -> "_Warp":
        order, image = checked_order(order), as_array(input)
        if not image.ndim:
            raise ArgumentError("input and output rank must be > 0")
        cval = complex(cval) if image.dtype.kind == "c" else float(cval)
        return cls(image, order, checked_mode(mode), cval, bool(prefilter) and order > 1)

    @property
    def real(self) -> DType:
        """The dtype of positions."""
        return FLOAT64 if self.image.device.float64 else FLOAT32

    def target(self, output: Any, shape: Shape) -> Output:
        if not shape:
            raise ArgumentError("input and output rank must be > 0")
        if min(shape) < 0:
            raise ValueError(f"negative dimensions are not allowed, but the result would have shape {shape}")
        target = Output.of(output, self.image.dtype, shape, self.image.dtype.kind == "c")
        check_fits("the result", self.image, shape, target.dtype)
        return target

    def affine(self, shape: Shape, axes: Shape, matrix: Any, offsets: Any) -> list[Node]:
        """The positions `offsets + matrix @ index`, for the result's index along `axes`."""
        counters = [counter(self.image.context, shape, axis) for axis in axes]
        op, layout = _affine_op(self.real, len(axes)), dense(self.real, shape)
        rows = zip(offsets, matrix, strict=True)
        return [apply(op, offset, *row, *counters, layout=layout) for offset, row in rows]

    def scale(
        self, output: Any, shape: Shape, shifts: Sequence[float], factors: Sequence[float], after: float = 0.0
    ) -> Any:
        """Interpolates at `(index + shift) * factor + after` along each axis."""
        target, image = self.target(output, shape), self.image

        def stays(axis: int) -> bool:
            """Whether the spline just gives the pixels back, as along an image's channels."""
            is_same = shape[axis] == image.shape[axis] and factors[axis] == 1 and shifts[axis] == -after
            return is_same and (self.order < 2 or self.prefilter)

        axes = tuple(axis for axis in range(image.ndim) if not stays(axis))
        if not axes:
            return self._replace(order=0, prefilter=False).sample(
                target, (0,), shape, lambda: self.affine(shape, (0,), [[1.0]], [0.0])
            )
        op, layout = _scale_op(self.real), dense(self.real, shape)
        terms = [(counter(image.context, shape, a), shifts[a], factors[a], after) for a in axes]
        return self.sample(target, axes, shape, lambda: [apply(op, *own, layout=layout) for own in terms])

    def sample(self, target: Output, axes: Shape, shape: Shape, locate: Callable[[], list[Node]]) -> Any:
        """Interpolates along `axes`, at the positions that `locate` gives."""
        image, dtype = self.image, real_dtype(target.dtype)
        margin = MARGIN if self.prefilter and self.mode in PADDED else 0
        spline = Spline(self.order, self.mode, axes, margin, working_dtype(image, target.dtype))
        if self.prefilter:
            padded = tuple(n + 2 * margin * (axis in axes) for axis, n in enumerate(image.shape))
            check_fits("the spline's coefficients", image, padded, spline.work)
        if math.prod(shape) and not image.size and "constant" not in self.mode:
            raise ValueError(f"mode {self.mode!r} cannot extend an empty input, of shape {image.shape}")

        def interpolate(part: CLArray, name: str) -> CLArray:
            outside = self.cval if image.dtype.kind != "c" else getattr(self.cval, name)
            if not image.size or not math.prod(shape):
                constant = fill(image.context, dense(spline.work, shape), outside)
                return CLArray._of(apply(rounding_op(spline.work, dtype), constant))
            if margin:
                widths = [(margin, margin) if axis in axes else (0, 0) for axis in range(image.ndim)]
                extra = {"constant_values": outside} if self.mode == "grid-constant" else {}
                part = asarray(np.pad(part, widths, PADDED[self.mode], **extra))  # type: ignore[call-overload]
            for axis in axes if self.prefilter else ():
                part = coefficients_along(part, self.order, axis, self.mode, spline.work)
            return CLArray._of(evaluate(spline, part._value(), locate(), outside, dtype))

        return target.deliver(by_parts(image, target.dtype, interpolate))


# Both add and multiply in SciPy's order. The last bit decides whether a position lies beyond the edge.
@cache
def _affine_op(real: DType, rank: int) -> Op:
    names = ("offset", *(f"{letter}{axis}" for letter in "mi" for axis in range(rank)))
    code = " + ".join(["offset", *(f"i{axis} * m{axis}" for axis in range(rank))])
    return Op("affine", (real,) * len(names), real, code, 2 * rank, names=names)


@cache
def _scale_op(real: DType) -> Op:
    return Op("scale", (real,) * 4, real, "(x + y) * z + w", 3)


def _numbers(name: str, value: Any, count: int) -> list[Any]:
    """Python's own floats are left as they are, so that under `cx.jit` they stay run-time values."""
    return [n if isinstance(n, float) else float(n) for n in per_axis(name, value, count)]


@routine("ndimage")
def map_coordinates(
    input: Any,
    coordinates: Any,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
) -> Any:
    """See `scipy.ndimage.map_coordinates`. The coordinates may be a list of device arrays, which fuse in."""
    warp = _Warp.of(input, order, mode, cval, prefilter)
    is_listed = isinstance(coordinates, list | tuple) and all(isinstance(c, CLArray) for c in coordinates)
    if not is_listed:
        coordinates = asarray(coordinates)
    if (not is_listed and not coordinates.ndim) or len(coordinates) != warp.image.ndim:
        raise ArgumentError(f"invalid shape for coordinate array: the input has {warp.image.ndim} axes")
    rows = list(coordinates)
    shape = rows[0].shape
    if any(row.shape != shape for row in rows):
        raise ValueError(f"the coordinates have different shapes: {[row.shape for row in rows]}")
    if any(row.dtype.kind == "c" for row in rows):
        raise TypeError("Complex type not supported: coordinates must be real")
    target, axes = warp.target(output, shape), tuple(range(len(rows)))
    return warp.sample(target, axes, shape, lambda: [cast(row._value(), warp.real) for row in rows])


@routine("ndimage")
def affine_transform(
    input: Any,
    matrix: Any,
    offset: Any = 0.0,
    output_shape: Any = None,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
) -> Any:
    """See `scipy.ndimage.affine_transform`."""
    warp = _Warp.of(input, order, mode, cval, prefilter)
    rank, matrix = warp.image.ndim, np.asarray(on_host(matrix), FLOAT64)
    if output_shape is None:
        output_shape = (output if isinstance(output, CLArray | np.ndarray) else warp.image).shape
    shape = tuple(map(operator.index, output_shape))
    if matrix.ndim not in (1, 2) or not len(matrix):
        raise ArgumentError(f"no proper affine matrix provided: it has shape {matrix.shape}")
    if matrix.shape in ((rank, rank + 1), (rank + 1, rank + 1)):
        if len(matrix) > rank and matrix[rank].tolist() != [0] * rank + [1]:
            raise ValueError(
                f"Expected homogeneous transformation matrix with shape {matrix.shape} for image shape "
                f"{warp.image.shape}, but bottom row was not equal to {[0] * rank + [1]}"
            )
        matrix, offset = matrix[:rank, :rank], matrix[:rank, rank]
    if len(matrix) != rank:
        raise ArgumentError(f"affine matrix has wrong number of rows: {len(matrix)} for {rank} axes")
    if matrix.shape[-1] != len(shape):
        raise ArgumentError(
            f"affine matrix has wrong number of columns: {matrix.shape[-1]} for {len(shape)} axes"
        )
    offsets = _numbers("offset", offset, rank)
    if matrix.ndim == 1 and matrix.all():
        return warp.scale(output, shape, (offsets / matrix).tolist(), matrix.tolist())
    rows, axes = (np.diag(matrix) if matrix.ndim == 1 else matrix).tolist(), tuple(range(len(shape)))
    target = warp.target(output, shape)
    return warp.sample(target, tuple(range(rank)), shape, lambda: warp.affine(shape, axes, rows, offsets))


@routine("ndimage")
def shift(
    input: Any,
    shift: Any,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
) -> Any:
    """See `scipy.ndimage.shift`."""
    warp = _Warp.of(input, order, mode, cval, prefilter)
    shape = warp.image.shape
    return warp.scale(output, shape, [-n for n in _numbers("shift", shift, len(shape))], [1.0] * len(shape))


@routine("ndimage")
def zoom(
    input: Any,
    zoom: Any,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
    *,
    grid_mode: bool = False,
) -> Any:
    """See `scipy.ndimage.zoom`."""
    warp = _Warp.of(input, order, mode, cval, prefilter)
    image = warp.image
    zooms = _numbers("zoom", zoom, image.ndim)
    if not all(map(math.isfinite, zooms)):
        raise ValueError(f"zoom must be finite, not {zoom!r}")
    shape = tuple(round(n * factor) for n, factor in zip(image.shape, zooms, strict=True))
    if prefilter and all(factor == 1 for factor in zooms):
        return warp.target(output, shape).deliver(image.copy())
    if grid_mode and mode in ("constant", "wrap"):
        message = f"It is recommended to use mode = grid-{mode} instead of {mode} when grid_mode is True."
        warn(message, UserWarning, stacklevel=2)
    ends, half = (0, 0.5) if grid_mode else (1, 0.0)  # pixels' edges line up, or their centres
    factors = [
        (old - ends) / (new - ends) if new != ends else 1.0
        for old, new in zip(image.shape, shape, strict=True)
    ]
    return warp.scale(output, shape, [half] * image.ndim, factors, -half)


@routine("ndimage")
def rotate(
    input: Any,
    angle: float,
    axes: Any = (1, 0),
    reshape: bool = True,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
) -> Any:
    """See `scipy.ndimage.rotate`."""
    image = as_array(input)
    plane = _rotation_plane(list(axes), image.ndim)
    warp = _Warp.of(image, order, mode, cval, prefilter)
    sine, cosine = _sine_and_cosine(float(angle))
    matrix = np.array([[cosine, sine], [-sine, cosine]])
    old = new = np.array([operator.index(image.shape[axis]) for axis in plane])
    if reshape:
        corners = matrix @ (old[:, None] * [[0, 0, 1, 1], [0, 1, 0, 1]])
        new = (np.ptp(corners, axis=1) + 0.5).astype(int)
    offsets = ((old - 1) / 2 - matrix @ ((new - 1) / 2)).tolist()
    lengths = dict(zip(plane, new.tolist(), strict=True))
    shape = tuple(lengths.get(axis, n) for axis, n in enumerate(image.shape))
    target = warp.target(output, shape)
    return warp.sample(target, plane, shape, lambda: warp.affine(shape, plane, matrix.tolist(), offsets))


def _rotation_plane(axes: list[Any], ndim: int) -> Shape:
    if ndim < 2:
        raise ValueError("input array should be at least 2D")
    if len(axes) != 2:
        raise ValueError(f"axes should contain exactly two values, not {axes}")
    if not all(float(axis).is_integer() for axis in axes):
        raise ValueError(f"axes should contain only integer values, not {axes}")
    plane = {int(axis) % ndim for axis in axes if -ndim <= axis < ndim}
    if len(plane) != 2:
        raise ValueError(f"invalid rotation plane specified: axes {axes} of {ndim}")
    return tuple(sorted(plane))


def _sine_and_cosine(degrees: float) -> tuple[float, float]:
    """Exact at right angles, so that a quarter turn loses no edge."""
    if not math.isfinite(degrees):
        raise ValueError(f"the angle must be finite, not {degrees}")
    quarters = math.floor(abs(degrees) / 90 + 0.5)
    rest = math.radians(abs(degrees) - 90 * quarters)
    sine, cosine = math.sin(rest), math.cos(rest)
    for _ in range(quarters % 4):
        sine, cosine = cosine, -sine
    return (-sine if degrees < 0 else sine), cosine
