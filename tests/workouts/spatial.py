"""Splines, components, minima of regions and distances."""

import numpy as np
import scipy.ndimage

import clarray_ext as cx
from clarray_ext.scipy import ndimage


def run(rng):
    mask = rng.random((2, 6, 70)) < 0.55
    for part, structure in ((mask, None), (mask[0], np.ones((3, 3)))):
        print("label form", flush=True)
        (labels, count), expected = (
            ndimage.label(cx.asarray(part), structure),
            scipy.ndimage.label(part, structure),
        )
        assert count == expected[1] and np.array_equal(labels.get(), expected[0])
        assert ndimage.find_objects(labels) == scipy.ndimage.find_objects(expected[0])
    print("distance form", flush=True)
    sparse = rng.random((6, 22)) > 0.03
    found = ndimage.distance_transform_edt(cx.asarray(sparse))
    np.testing.assert_array_equal(found.get(), scipy.ndimage.distance_transform_edt(sparse))
    image = rng.random((17, 19), "f4")
    for part, order, mode in ((image, 1, "grid-constant"), (image[:3], 2, "mirror")):
        print("spline form", flush=True)
        settings = {"order": order, "mode": mode, "prefilter": False}
        found = ndimage.rotate(cx.asarray(part), 30, **settings)
        np.testing.assert_allclose(found.get(), scipy.ndimage.rotate(part, 30, **settings), 0, 1e-5)
