"""Functions that belong on the host: parsing, text and small tables. Their transfer is no fallback."""

from typing import Any

import numpy as np

from ..array import asarray
from ..capture.nesting import map_nested
from ..ndarray.dispatch import implements
from .fallback import downloaded, fits_device

READERS = (
    np.frombuffer,
    np.fromfile,
    np.fromiter,
    np.fromregex,
    np.fromstring,
    np.genfromtxt,
    np.loadtxt,
)
TABLES = (np.bartlett, np.blackman, np.hamming, np.hanning, np.kaiser, np.fft.fftfreq, np.fft.rfftfreq)
DESCRIBERS = (np.array2string, np.array_repr, np.array_str, np.min_scalar_type)


def _register(function: Any) -> None:
    @implements(function, fallback=False, repeatable=False)
    def routine(*args: Any, device: Any = None, **kwargs: Any) -> Any:
        def to_device(value: Any) -> Any:
            return asarray(value, device=device) if fits_device(value) else value

        return map_nested(to_device, function(*downloaded(args), **downloaded(kwargs)))


for _function in (*READERS, *TABLES, *DESCRIBERS):
    _register(_function)
