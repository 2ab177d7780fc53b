"""Plain NumPy statements of what the image operators must give."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

PAD_MODES = {
    "nearest": "edge",
    "constant": "constant",
    "reflect": "symmetric",
    "mirror": "reflect",
    "wrap": "wrap",
}


def ranked(image, footprint, rank, mode="reflect", cval=0, origin=0):
    """SciPy's rank filter where SciPy is no guide: NaN, float16, 64-bit integers, oversized windows."""
    before = np.array(footprint.shape) // 2 + origin
    widths = list(zip(before, footprint.shape - before - 1, strict=True))
    extra = {"constant_values": np.array(cval, image.dtype)} if mode == "constant" else {}
    padded = np.pad(image, widths, PAD_MODES[mode], **extra)
    cells = np.sort(sliding_window_view(padded, footprint.shape)[..., footprint], axis=-1)
    return np.where(cells[..., -1] != cells[..., -1], cells[..., -1], cells[..., rank])
