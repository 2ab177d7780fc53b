"""`scipy.fft` for CLArrays, and a backend for `scipy.fft.set_backend`.

`overwrite_x` and `workers` are accepted, and change nothing.
"""

import operator
from collections.abc import Callable, Sequence
from math import sqrt
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..api.namespace import numpy_name
from ..array import CLArray, asarray
from ..base.dtypes import real_dtype
from ..base.errors import Unsupported
from ..base.layout import dense, dense_like
from ..base.tracing import pin
from ..kernels.fft.cosine import CosineStage, cosine_transform
from ..kernels.fft.elementwise import with_item
from ..kernels.fft.lengths import next_product
from ..routines import fourier
from ..routines.contraction import from_parts
from ..routines.fallback import on_host
from ..routines.fourier import Kind
from ._names import host_name, routine

fftfreq, rfftfreq, fftshift, ifftshift = (
    numpy_name(name, np.fft) for name in ("fftfreq", "rfftfreq", "fftshift", "ifftshift")
)
_TRANSFORMS: dict[str, Callable[..., Any]] = {}

__ua_domain__ = "numpy.scipy.fft"


def __ua_function__(method: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """SciPy keeps the calls on host arrays, and those that have no device version."""
    name, x = method.__name__, args[0] if args else kwargs.get("x")
    kind = args[1] if len(args) > 1 else kwargs.get("type", 2)
    if name not in _TRANSFORMS or not isinstance(x, CLArray) or ("fft" not in name and kind in (1, 4)):
        return NotImplemented
    return _TRANSFORMS[name](*args, **kwargs)


def __getattr__(name: str) -> Any:
    if name in ("prev_fast_len", "get_workers", "set_workers") or name.endswith("_backend"):
        return host_name("fft", name).__wrapped__  # they take no arrays
    return host_name("fft", name)


def next_fast_len(target: int, real: bool = False) -> int:
    """See `scipy.fft.next_fast_len`."""
    if (target := operator.index(target)) < 0:
        raise ValueError(f"Target length must be positive, not {target}")
    return target and next_product(target, (3, 5) if real else (3, 5, 7, 11))


def _offer(name: str, function: Callable[..., Any]) -> None:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"See `scipy.fft.{name}`."
    globals()[name] = _TRANSFORMS[name] = routine("fft")(function)


def _integers(given: Any, name: str) -> list[int]:
    given = on_host(given)
    try:
        return [operator.index(n) for n in (given if np.iterable(given) else (given,))]
    except TypeError as error:
        raise ValueError(f"{name} must be a scalar or iterable of integers") from error


def _sizes_and_axes(x: CLArray, s: Any, axes: Any) -> tuple[list[int], list[int]]:
    sizes = None if s is None else _integers(s, "s")
    if axes is None and sizes is not None and len(sizes) > x.ndim:
        raise ValueError("shape requires more axes than are present")
    axes = range(-(x.ndim if sizes is None else len(sizes)), 0) if axes is None else _integers(axes, "axes")
    axes = [normalize_axis_index(axis, x.ndim) for axis in axes]
    if len(set(axes)) < len(axes):
        raise ValueError("all axes must be unique")
    if sizes is not None and len(sizes) != len(axes):
        raise ValueError("when given, axes and shape arguments have to be of the same length")
    pairs = zip(sizes or [-1] * len(axes), axes, strict=True)
    return [x.shape[axis] if n == -1 else n for n, axis in pairs], axes


def _fourier(x: CLArray, steps: Sequence[tuple[Kind, Any, Any]], norm: Any, plan: Any) -> CLArray:
    if plan is not None:
        raise NotImplementedError("Passing a precomputed plan is not supported")
    return fourier.transformed(x, steps, norm) if steps else x


def _offer_fourier(name: str, kind: Kind) -> None:
    def one_axis(
        x: Any,
        n: Any = None,
        axis: Any = -1,
        norm: Any = None,
        overwrite_x: Any = False,
        workers: Any = None,
        *,
        plan: Any = None,
    ) -> CLArray:
        return _fourier(asarray(x), [(kind, n, axis)], norm, plan)

    def many_axes(default: Any) -> Callable[..., CLArray]:
        def transform(
            x: Any,
            s: Any = None,
            axes: Any = default,
            norm: Any = None,
            overwrite_x: Any = False,
            workers: Any = None,
            *,
            plan: Any = None,
        ) -> CLArray:
            x = asarray(x)
            sizes, axes = _sizes_and_axes(x, s, axes)
            if not axes and (kind.from_real or kind.to_real):
                raise ValueError("at least 1 axis must be transformed")
            if kind.to_real and s is None:
                sizes[-1] = 2 * sizes[-1] - 2
            return _fourier(x, fourier.steps_over(kind, sizes, axes) if axes else [], norm, plan)

        return transform

    _offer(name, one_axis)
    _offer(f"{name}2", many_axes((-2, -1)))
    _offer(f"{name}n", many_axes(None))


def _offer_cosine(name: str) -> None:
    is_inverse, is_sine = name.startswith("i"), name.endswith("dst")

    def transformed(
        x: Any, type: Any, sizes: Sequence[Any], axes: Sequence[Any], norm: Any, orthogonal: Any
    ) -> Any:
        if type not in (1, 2, 3, 4):
            raise ValueError(f"invalid type of {name}: {type!r}")
        if type in (1, 4):
            raise Unsupported("only types 2 and 3 have a device version")
        dtype = fourier.working_dtype(x)
        if x.dtype.kind == "c":
            re, im = (transformed(part, type, sizes, axes, norm, orthogonal) for part in (x.real, x.imag))
            return asarray(from_parts(re, im, dtype), order="C")
        type = 5 - type if is_inverse else type
        orthogonal = norm == "ortho" if orthogonal is None else orthogonal
        weight = sqrt(2 if type == 3 else 0.5) if orthogonal else 1.0
        shape, order, stages = (
            tuple(map(pin, x.shape)),
            tuple(dense_like(x._layout, dtype).memory_order()),
            [],
        )
        for n, axis in zip(sizes, axes, strict=True):
            axis = normalize_axis_index(axis, x.ndim)
            n = fourier.checked_length(shape[axis] if n is None else n)
            shape = with_item(shape, axis, n)
            layout = dense(real_dtype(dtype), shape, order)
            x.context.check_fits(2 * layout.nbytes)
            stages.append(
                CosineStage(axis, layout, type, is_sine, fourier.scale_of(norm, 2 * n, is_inverse), weight)
            )
        return CLArray._of(cosine_transform(x._value(), stages)) if stages else x

    def one_axis(
        x: Any,
        type: Any = 2,
        n: Any = None,
        axis: Any = -1,
        norm: Any = None,
        overwrite_x: Any = False,
        workers: Any = None,
        orthogonalize: Any = None,
    ) -> Any:
        return transformed(asarray(x), type, [n], [axis], norm, orthogonalize)

    def many_axes(
        x: Any,
        type: Any = 2,
        s: Any = None,
        axes: Any = None,
        norm: Any = None,
        overwrite_x: Any = False,
        workers: Any = None,
        orthogonalize: Any = None,
    ) -> Any:
        x = asarray(x)
        return transformed(x, type, *_sizes_and_axes(x, s, axes), norm, orthogonalize)

    _offer(name, one_axis)
    _offer(f"{name}n", many_axes)


for _name, _kind in fourier.KINDS.items():
    _offer_fourier(_name, _kind)
for _name in ("dct", "idct", "dst", "idst"):
    _offer_cosine(_name)

__all__ = [*_TRANSFORMS, "fftfreq", "fftshift", "ifftshift", "next_fast_len", "rfftfreq"]
