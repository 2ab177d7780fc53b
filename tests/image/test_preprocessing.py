"""Camera frames prepared for a network, wholly on the device."""

import cv2
import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import clarray_ext as cx

MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def prepare(frames, dark, size, filters, subtract, resize, to_bytes):
    batch = subtract(np.stack(frames), dark)
    batch = filters.median_filter(batch, (1, size, size, 1), mode="mirror")
    background = filters.minimum_filter(batch, 25, axes=(1, 2), mode="nearest")
    batch = subtract(batch, filters.maximum_filter(background, 25, axes=(1, 2), mode="nearest"))
    batch = np.pad(batch[:, 6:-6, 10:-10][:, :, ::-1], ((0, 0), (4, 4), (0, 0), (0, 0)), mode="edge")
    small = resize(batch.astype(np.float32) / np.float32(255))
    planes = np.ascontiguousarray(((small - MEAN) / DEVIATION).transpose(0, 3, 1, 2), like=small)
    scores = (small - small.mean(axis=(1, 2), keepdims=True)) / small.std(axis=(1, 2), keepdims=True)
    low, high = np.percentile(small, [2, 98]).astype(np.float32)
    preview = to_bytes(np.rint(np.clip((small - low) / (high - low), 0, 1) * 300))
    return batch, planes, scores, preview


@pytest.mark.parametrize("size", [3, 5])
def test_preprocessing(rng, size):
    frames = [
        photograph[100:208, 150:342] for photograph in (data.astronaut(), data.chelsea(), data.coffee())
    ]
    dark = rng.integers(0, 30, frames[0].shape, "u1")
    expected = prepare(
        frames,
        dark,
        size,
        ndimage,
        lambda a, b: a - np.minimum(a, b),
        lambda batch: np.stack([cv2.resize(frame, (56, 56)) for frame in batch]),
        lambda a: a.clip(0, 255).astype("u1"),
    )
    on_device = [cx.asarray(frame) for frame in frames], cx.asarray(dark)
    with cx.options(fallback="raise"):
        actual = prepare(
            *on_device,
            size,
            cx.image,
            lambda a, b: cx.subtract(a, b, saturate=True),
            lambda batch: cx.image.resize(batch, (56, 56), layout="NHWC"),
            lambda a: a.astype("u1", saturate=True),
        )
    for ours, theirs, tolerance in zip(actual, expected, (0, 1e-4, 1e-3, 1), strict=True):
        assert isinstance(ours, cx.CLArray) and ours.dtype == theirs.dtype
        np.testing.assert_allclose(ours.get().astype("f8"), theirs, 0, tolerance)
