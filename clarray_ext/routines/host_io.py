"""Functions that belong on the host: parsing, text and small tables. Their transfer is no fallback."""

from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..dispatch import implements
from ..dtypes import SUPPORTED
from .fallback import map_nested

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


def _to_host(value: Any) -> Any:
    return value.get() if isinstance(value, CLArray) else value


def _register(function: Any) -> None:
    @implements(function, fallback=False, repeatable=False)
    def routine(*args: Any, device: Any = None, **kwargs: Any) -> Any:
        def to_device(value: Any) -> Any:
            fits = type(value) is np.ndarray and value.dtype.newbyteorder("=") in SUPPORTED
            return asarray(value, device=device) if fits else value

        return map_nested(to_device, function(*map_nested(_to_host, args), **map_nested(_to_host, kwargs)))


for _function in (*READERS, *TABLES, *DESCRIBERS):
    _register(_function)
