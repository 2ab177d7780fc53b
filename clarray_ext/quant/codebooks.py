"""The grids of GGUF's i-quants, which are read from the `gguf` package."""

from functools import cache

import numpy as np

from ..base.dtypes import UINT8
from .model_files import optional_package


@cache
def codebook(name: str) -> np.ndarray:
    """The points of a format's grid, with a byte for each coordinate. -1, 0 and 1 become 0, 1 and 2."""
    kind = getattr(optional_package("gguf", "gguf", f"the format {name}").quants, name.upper())
    kind.init_grid()
    return (kind.grid - min(kind.grid.min(), 0)).astype(UINT8).ravel()
