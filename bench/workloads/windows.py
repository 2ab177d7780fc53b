"""Linear filters and morphology. "numpy" times SciPy."""

import numpy as np

from .regions import IMAGE, VOLUME, _add, _noise

WEIGHTS = np.random.default_rng(0).random((5, 5), "f4")
DISK = np.hypot(*np.ogrid[-15:16, -15:16]) <= 15


def _call(name, *args, **settings):
    """CuPy wants arrays on its device."""

    def code(xp, ndimage, image):
        on_device = xp.asarray if xp.__name__ == "cupy" else np.asarray
        given = {key: on_device(value) if np.ndim(value) else value for key, value in settings.items()}
        return getattr(ndimage, name)(image, *args, **given)

    return code


def _from_noise(shape, convert):
    return lambda rng: [convert(_noise(shape)(rng)[0])]


_add("Gaussian blur, sigma 2", _noise(IMAGE), _call("gaussian_filter", 2))
_add("Gaussian blur, sigma 2, volume", _noise(VOLUME), _call("gaussian_filter", 2))
_add("Gaussian blur, sigma 20", _noise(IMAGE), _call("gaussian_filter", 20))
_add(
    "Gaussian blur, sigma 2, uint8",
    _from_noise(IMAGE, lambda a: (255 * a).astype("u1")),
    _call("gaussian_filter", 2),
    atol=1,
)
_add("uniform filter, 51", _noise(IMAGE), _call("uniform_filter", 51))
_add("Sobel", _noise(IMAGE), _call("sobel"), atol=1e-5)
_add("correlate 5x5", _noise(IMAGE), _call("correlate", weights=WEIGHTS))
_add("erosion by a disk of radius 15", _noise(IMAGE), _call("grey_erosion", footprint=DISK), rtol=0, atol=0)
_add("binary opening", _from_noise(IMAGE, lambda a: a > 0.3), _call("binary_opening"), rtol=0, atol=0)
