"""`CLArray.flat`."""

import operator
from collections.abc import Callable
from typing import Any, Self

import numpy as np


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda self, other: compare(self.copy(), other.copy() if isinstance(other, Flat) else other)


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
        return self.base.ravel().__array__(dtype, copy=copy)

    def copy(self) -> Any:
        return self.base.flatten()

    def _as_clarray(self) -> Any:
        return self.base.ravel()

    @property
    def coords(self) -> tuple[int, ...]:
        """Where the next element lies. After the last one, that is one past the end of the first axis."""
        if not self.base.ndim or not len(self):
            return (0,) * self.base.ndim
        first, *rest = self.base.shape
        return tuple(map(int, np.unravel_index(self.index, (first + 1, *rest))))

    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __delitem__(self, key: Any) -> None:
        raise TypeError("Cannot delete iterator elements")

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
        value = value.copy() if isinstance(value, Flat) else value
        if np.ndim(value):
            if not np.size(value):
                return
            value = np.resize(np.asarray(value, line.dtype, like=line), line[key].shape)
        line[key] = value
        if not self.base.flags.c_contiguous:
            self.base[...] = line.reshape(self.base.shape)
