"""Plain NumPy statements of what the image operators must give."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

import clarray_ext as cx

PAD_MODES = {
    "nearest": "edge",
    "constant": "constant",
    "reflect": "symmetric",
    "mirror": "reflect",
    "wrap": "wrap",
}


def agree(name, image, *args, last_bits=False, **settings):
    """`cx.scipy.ndimage` gives SciPy's result: exactly, except for float32 sums and with `last_bits`."""
    actual = getattr(cx.scipy.ndimage, name)(cx.asarray(image), *args, **settings).get()
    expected = getattr(ndimage, name)(image, *args, **settings)
    is_sum = not any(
        word in name for word in ("grey", "tophat", "morphological", "imum", "median", "rank", "perc")
    )
    tolerance = 0
    if (
        is_sum
        and expected.dtype.kind in "fc"
        and (last_bits or expected.real.itemsize == 4 or "laplace" in name)
    ):
        tolerance = (
            16 * np.finfo(expected.dtype).eps * max(np.abs(x).max(initial=0) for x in (image, expected))
        )
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if tolerance:
        np.testing.assert_allclose(actual, expected, 0, tolerance)
    else:
        np.testing.assert_array_equal(actual, expected)


def ranked(image, footprint, rank, mode="reflect", cval=0, origin=0):
    """SciPy's rank filter where SciPy is no guide: NaN, float16, 64-bit integers, oversized windows."""
    before = np.array(footprint.shape) // 2 + origin
    widths = list(zip(before, footprint.shape - before - 1, strict=True))
    extra = {"constant_values": np.array(cval, image.dtype)} if mode == "constant" else {}
    padded = np.pad(image, widths, PAD_MODES[mode], **extra)
    cells = np.sort(sliding_window_view(padded, footprint.shape)[..., footprint], axis=-1)
    return np.where(cells[..., -1] != cells[..., -1], cells[..., -1], cells[..., rank])
