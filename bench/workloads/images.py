"""Filters and resize. OpenCV gives the reference, since SciPy takes minutes; "numpy" times SciPy."""

import importlib
from functools import partial

import numpy as np

import clarray_ext as cx

from ..peers import on_gpu
from ..workload import Staged, application, uniform, workload

MEAN, DEVIATION = np.float32([123.7, 116.3, 103.5]), np.float32([58.4, 57.1, 57.4])
SCIPY_FILTERS = {"median": "median_filter", "min": "minimum_filter", "max": "maximum_filter"}


def _cv2():
    return importlib.import_module("cv2")


def _ndimage(xp):
    return importlib.import_module("scipy.ndimage" if xp is np else "cupyx.scipy.ndimage")


def _images(shape, dtype="u1", on_cpu=None):
    """One random array. On a CPU it is smaller, for SciPy's sake."""
    return uniform(
        1, dtype, lambda _: shape if on_gpu() else on_cpu or (shape[0] // 4, shape[1] // 4, *shape[2:])
    )


def _image_workload(name, inputs, opencv, ours, scipy=None, torch=None, **details):
    versions = {"clarray": ours, "numpy": scipy, "cupy": scipy, "torch": torch, "opencv": opencv}
    workload(name, "image", inputs, opencv, versions=versions, **details)


def _filter(function, size, shape, dtype="u1", with_scipy=True, torch=None):
    layout = "HWC"[: len(shape)]

    def opencv(xp, a):
        if function == "median":
            return _cv2().medianBlur(a, size)
        return (_cv2().erode if function == "min" else _cv2().dilate)(a, np.ones((size, size), "u1"))

    def scipy(xp, a):
        return getattr(_ndimage(xp), SCIPY_FILTERS[function])(a, (size, size, 1)[: a.ndim], mode="nearest")

    _image_workload(
        f"{function} {size}x{size}, {np.dtype(dtype)} {layout}{', odd size' * (shape[1] % 2)}",
        _images(shape, dtype),
        opencv,
        lambda xp, a: cx.image.nonlinear_filter(a, function, size, layout=layout),
        scipy if with_scipy else None,
        torch,
        rtol=0,
        atol=0,
    )


for _shape in [(8192, 8192), (8191, 8197), (4320, 5120, 3)]:
    for _function, _size in [("median", 3), ("median", 5), ("min", 3)]:
        _filter(_function, _size, _shape)
_filter("median", 3, (8192, 8192), "f4")
_filter("max", 3, (8192, 8192), "f4", torch=lambda xp, a: xp.nn.functional.max_pool2d(a[None], 3, 1, 1)[0])
_filter("max", 51, (8192, 8192))
_filter("median", 51, (5120, 5120), with_scipy=False)


def _zoom(xp, a, size, layout, **settings):
    wanted = dict(zip("HW", size, strict=True))
    factors = [wanted.get(letter, n) / n for letter, n in zip(layout, a.shape, strict=True)]
    return _ndimage(xp).zoom(a, factors, order=1, mode="nearest", grid_mode=True, **settings)


def _resize(name, inputs, size, layout, method="bilinear", **details):
    def opencv(xp, a):
        flag = _cv2().INTER_AREA if method == "area" else _cv2().INTER_LINEAR
        result = np.empty((len(a), *size, *a.shape[3:]), a.dtype)
        for image, target in zip(a, result, strict=True):
            _cv2().resize(image, size[::-1], target, interpolation=flag)
        return result

    def torch(xp, a):
        if layout == "CHW":
            return xp.nn.functional.interpolate(a[None], size, mode=method)[0]
        # PyTorch does not resize integers on a GPU.
        result = xp.nn.functional.interpolate(a.permute(0, 3, 1, 2).float(), size, mode=method)
        return result.round().to(a.dtype).permute(0, 2, 3, 1)

    _image_workload(
        name,
        inputs,
        opencv,
        lambda xp, a: cx.image.resize(a, size, method=method, layout=layout),
        None if method == "area" else lambda xp, a: _zoom(xp, a, size, layout),
        torch,
        **details,
    )


_FRAMES = _images((16, 1080, 1920, 3), on_cpu=(1, 1080, 1920, 3))
_PLANES = _images((12, 1080, 1920), "f4", (1, 1080, 1920))
_resize("bilinear to double size, float32", _PLANES, (2160, 3840), "CHW")
_resize("bilinear to an odd size, float32", _PLANES, (2161, 3833), "CHW", atol=1e-3)
_resize("bilinear to 1440p, uint8 HWC", _FRAMES, (1440, 2560), "NHWC", atol=1)
_resize("area to a quarter, uint8 HWC", _FRAMES, (270, 480), "NHWC", "area", atol=1)


def _frames_and_dark(rng):
    (frames,) = _FRAMES(rng)
    return frames, rng.integers(0, 16, frames.shape[1:], "u1")


def _prepare(xp, frames, dark):
    clean = cx.image.nonlinear_filter(cx.subtract(frames, dark, saturate=True), "median", layout="NHWC")
    small = cx.image.resize(clean, (224, 224), layout="NHWC", dtype=np.float32)
    return cx.ascontiguousarray(((small - MEAN) / DEVIATION).transpose(0, 3, 1, 2))


def _prepare_with_scipy(xp, frames, dark):
    clean = _ndimage(xp).median_filter(xp.maximum(frames, dark) - dark, (1, 3, 3, 1), mode="nearest")
    small = _zoom(xp, clean, (224, 224), "NHWC", output=np.float32)
    return xp.ascontiguousarray(((small - xp.asarray(MEAN)) / xp.asarray(DEVIATION)).transpose(0, 3, 1, 2))


def _prepare_with_opencv(xp, frames, dark):
    cv2 = _cv2()
    clean = (cv2.medianBlur(cv2.subtract(frame, dark), 3) for frame in frames)
    small = np.stack([cv2.resize(frame.astype(np.float32), (224, 224)) for frame in clean])
    return np.ascontiguousarray(((small - MEAN) / DEVIATION).transpose(0, 3, 1, 2))


def _median_3x3(xp, frames):
    """From minima and maxima, for PyTorch and JAX, which have no median filter."""

    def in_order(a, b, c):
        low, high = xp.minimum(a, b), xp.maximum(a, b)
        return xp.minimum(low, c), xp.maximum(low, xp.minimum(high, c)), xp.maximum(high, c)

    def across(x):
        return x[:, :, :-2], x[:, :, 1:-1], x[:, :, 2:]

    p = xp.concatenate([frames[:, :1], frames, frames[:, -1:]], axis=1)
    p = xp.concatenate([p[:, :, :1], p, p[:, :, -1:]], axis=2)
    lows, middles, highs = map(across, in_order(p[:, :-2], p[:, 1:-1], p[:, 2:]))
    low = xp.maximum(xp.maximum(lows[0], lows[1]), lows[2])
    high = xp.minimum(xp.minimum(highs[0], highs[1]), highs[2])
    return in_order(low, in_order(*middles)[1], high)[1]


def _prepare_with_torch(torch, compile, frames, dark):
    mean, deviation = (torch.tensor(x, device=frames.device)[:, None, None] for x in (MEAN, DEVIATION))

    def prepare(frames, dark):
        clean = _median_3x3(torch, torch.maximum(frames, dark) - dark).permute(0, 3, 1, 2)
        small = torch.nn.functional.interpolate(clean.float(), (224, 224), mode="bilinear")
        return ((small - mean) / deviation).contiguous()

    return partial(compile(prepare) if compile else prepare, frames, dark)


def _prepare_with_jax(xp, frames, dark):
    clean = _median_3x3(xp, xp.maximum(frames, dark) - dark).astype("f4")
    resize = importlib.import_module("jax.image").resize
    small = resize(clean, (len(clean), 224, 224, 3), "bilinear", antialias=False)
    return ((small - MEAN) / DEVIATION).transpose(0, 3, 1, 2)


application(
    "image preprocessing",
    _frames_and_dark,
    _prepare_with_opencv,
    versions={
        "clarray": _prepare,
        "numpy": _prepare_with_scipy,
        "cupy": _prepare_with_scipy,
        "cupy.fuse": None,
        "torch": Staged(_prepare_with_torch),
        "jax.jit": _prepare_with_jax,
        "opencv": _prepare_with_opencv,
    },
    atol=2e-3,
)
