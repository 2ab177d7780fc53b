"""`CLArray.flat`."""

from typing import Any, Self

import numpy as np


class Flat:
    """An array's elements in C order, to iterate over, read and write."""

    def __init__(self, base: Any) -> None:
        self.base, self.index = base, 0

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self.index >= len(self):
            raise StopIteration
        self.index += 1
        return self[self.index - 1]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self.base.__array__(dtype, copy).ravel()

    def copy(self) -> Any:
        return self.base.flatten()

    def _place(self, position: Any) -> Any:
        return np.unravel_index(range(len(self))[position], self.base.shape)

    def __getitem__(self, key: Any) -> Any:
        if type(key) is int or isinstance(key, np.integer):
            return self.base[self._place(key)]
        return self.base.ravel()[key].copy()

    def __setitem__(self, key: Any, value: Any) -> None:
        """Too few values are repeated, as in NumPy."""
        if type(key) is int or isinstance(key, np.integer):
            self.base[self._place(key)] = value
            return
        line = self.base.ravel()
        if np.ndim(value):
            if not np.size(value):
                return
            value = np.resize(np.asarray(value, line.dtype, like=line), line[key].shape)
        line[key] = value
        if not self.base.flags.c_contiguous:
            self.base[...] = line.reshape(self.base.shape)
