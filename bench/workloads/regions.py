"""Warps, labels, distances, and a whole microscopy pipeline. "numpy" times SciPy."""

import importlib

import numpy as np

import clarray_ext as cx

from ..peers import on_gpu
from ..workload import workload

IMAGE, VOLUME = (4096, 4096), (256, 256, 256)


def _scipy():
    return importlib.import_module("scipy.ndimage")


def _sized(shape):
    """On a CPU it has a quarter or an eighth of the pixels, for SciPy's sake."""
    return shape if on_gpu() else tuple(n // 2 for n in shape)


def _noise(shape):
    return lambda rng: [rng.random(_sized(shape), "f4")]


def _micrograph(rng, shape):
    """Bright, round cells on an uneven background, with noise."""
    shape = _sized(shape)
    coarse = rng.random([n // 4 for n in shape], "f4") < 0.2 / 4 ** len(shape)
    cells = _scipy().binary_dilation(coarse).astype("f4")
    for axis in range(len(shape)):
        cells = cells.repeat(4, axis)
    return cells + np.linspace(0, 1, shape[-1], dtype="f4") + 0.3 * rng.standard_normal(shape, "f4")


def _cells(shape):
    def make(rng):
        image = _micrograph(rng, shape) - np.linspace(0, 1, _sized(shape)[-1], dtype="f4")
        return [_scipy().uniform_filter(image, 5) > 0.5]

    return make


def _add(name, inputs, code, **details):
    """`code(xp, ndimage, *arrays)`"""

    def using(module):
        return lambda xp, *arrays: code(xp, importlib.import_module(module), *arrays)

    versions = {"clarray": using(f"{cx.__name__}.scipy.ndimage"), "cupy": using("cupyx.scipy.ndimage")}
    workload(name, "image", inputs, using("scipy.ndimage"), versions=versions | {"torch": None}, **details)


def segment(xp, ndimage, image):
    """Blur, subtract the background, threshold, label, and measure each object's area, mean and peak."""
    smooth = ndimage.gaussian_filter(image, 2)
    signal = smooth - ndimage.uniform_filter(smooth, 31)
    labels, count = ndimage.label(signal > 0.3)
    index = xp.arange(1, count + 1)
    areas = xp.bincount(labels.ravel())[1:]
    return areas, ndimage.mean(image, labels, index), ndimage.maximum(image, labels, index)


def _summary(xp, ndimage, image):
    """A pixel within rounding of the threshold may add an object, so tables are compared by their means."""
    return xp.stack([column.astype("f8").mean() for column in segment(xp, ndimage, image)])


for _order, _kind in ((1, "linear"), (3, "cubic")):
    _add(
        f"rotate, {_kind}",
        _noise(IMAGE),
        lambda xp, nd, a, order=_order: nd.rotate(a, 30, reshape=False, order=order),
        atol=2e-3,  # CuPy's positions are float32
        outliers=1e-3,
    )
_add(
    "zoom 1.5x, linear", _noise(IMAGE), lambda xp, nd, a: nd.zoom(a, 1.5, order=1, mode="nearest"), atol=2e-3
)
_add("label, noise", lambda rng: [_noise(IMAGE)(rng)[0] > 0.5], lambda xp, nd, a: nd.label(a)[0], rtol=0)
for _shape, _kind in ((IMAGE, "image"), (VOLUME, "volume")):
    _add(f"label, cells, {_kind}", _cells(_shape), lambda xp, nd, a: nd.label(a)[0], rtol=0)
    _add(f"distance transform, {_kind}", _cells(_shape), lambda xp, nd, a: nd.distance_transform_edt(~a))
    _add(
        f"segment and measure, {_kind}",
        lambda rng, s=_shape: [_micrograph(rng, s)],
        _summary,
        rtol=1e-3,
        to_host=True,
    )
