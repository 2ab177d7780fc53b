from unittest.mock import patch

import numpy as np
from scipy import ndimage

import clarray_ext as cx
from clarray_ext.image import methods


@patch.object(methods, "FEW_PIXELS", 0)
def run(rng):
    image, ring = rng.integers(0, 99, (9, 21), "u1"), np.hypot(*np.ogrid[-12:13, -12:13]) < 12
    for name, dtype, settings in [
        ("sobel", "f4", {}),
        ("gaussian_filter", "u1", {"sigma": 1}),
        ("correlate1d", "f4", {"weights": np.ones(227), "axis": 0}),
        ("uniform_filter1d", "u1", {"size": 230}),
        ("grey_erosion", "u1", {"footprint": ring}),
    ]:
        print(f"{name} form", flush=True)
        actual = getattr(cx.scipy.ndimage, name)(image.astype(dtype), **settings)
        np.testing.assert_array_equal(actual.get(), getattr(ndimage, name)(image.astype(dtype), **settings))
