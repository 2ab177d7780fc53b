"""Which region each pixel counts for, given SciPy's `labels` and `index`; and totals over those regions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...array import CLArray, asarray
from ...base.dtypes import INT32, INT64, UINT32, UINT64, DType
from ...kernels.count import count
from ...kernels.gather import index_dtype
from ...kernels.spatial.least import NOTHING, least
from ...routines.histograms import bin_totals
from .sums import as_array

SPARE_BINS = (
    1 << 12
)  # for labels between the wanted ones. With more than these and than pixels, they are searched for


class Regions(NamedTuple):
    """An image whose pixels are sorted into numbered bins. A table has one entry for each bin."""

    values: CLArray
    labels: CLArray | None
    index: Any
    bins: int
    first: int | None  # the label of bin 0, if the bins' labels count up from it
    known: CLArray | None  # otherwise the bins' labels, in order
    picks: Any  # the bins that `index` asks for, in its shape; None for all of them in order

    @classmethod
    def of(cls, input: Any, labels: Any, index: Any) -> "Regions":
        values = as_array(input)
        if labels is None:
            return cls(values, None, None, 1, None, None, 0)
        labels = asarray(labels)
        if labels.shape != values.shape:
            values, labels = map(asarray, np.broadcast_arrays(values, labels))
        if isinstance(index, range):  # far quicker than NumPy's own conversion
            index = np.arange(index.start, index.stop, index.step)
        elif index is not None and not isinstance(index, CLArray) and not np.isscalar(index):
            index = np.asarray(index)
        if index is None or not np.ndim(index):
            return cls(values, labels, index, 1, None, None, 0)
        if index.dtype.kind not in "biuf":
            raise TypeError(f"index must hold real numbers, not {index.dtype}")
        if not index.size:
            return cls(values, labels, index, 1, 1, None, np.zeros(index.shape, INT64))
        can_read = isinstance(index, np.ndarray) or not values.context.is_lasting  # as it is under `cx.jit`
        if can_read and np.can_cast(labels.dtype, INT64) and index.dtype.kind in "iu":
            first, last = map(int, (index.min(), index.max()))
            bins = last - first + 1
            if bins <= max(SPARE_BINS, min(values.size, 16 * index.size)) and max(-first, last) < 2**30:
                picks = index.astype(INT64, copy=False) - first
                is_all = isinstance(picks, np.ndarray) and np.array_equal(picks, np.arange(bins))
                return cls(values, labels, index, bins, first, None, None if is_all else picks)
        index = asarray(index)
        known = asarray(np.sort(index, axis=None))
        return cls(values, labels, index, known.size, None, known, np.searchsorted(known, index))

    @property
    def is_single(self) -> bool:
        """Whether results are scalars. Plain reductions serve then."""
        return type(self.picks) is int

    def members(self) -> Any:
        """Of a single region."""
        if self.labels is None:
            return True
        return self.labels > 0 if self.index is None else self.labels == self.index

    def numbers(self) -> CLArray:
        """Each pixel's bin. Other pixels get some number outside `range(bins)`."""
        labels = self.labels
        if self.is_single:
            return asarray(
                np.where(
                    np.broadcast_to(asarray(self.members()), self.values.shape), INT32.type(0), INT32.type(1)
                )
            )
        assert labels is not None
        if self.known is None:  # what wraps around stays out of range, since `first` and `bins` are small
            return (
                labels.astype(INT32 if np.can_cast(labels.dtype, INT32) else INT64, copy=False) - self.first
            )
        places: Any = np.minimum(np.searchsorted(self.known, labels), self.bins - 1)
        return asarray(
            np.where(
                np.take(self.known, places, mode="clip") == labels, places.astype(index_dtype(self.bins)), -1
            )
        )

    def pick(self, table: CLArray) -> Any:
        """The entries that `index` asks for, along a table's first axis."""
        if self.picks is None:
            return table
        return table[0] if self.is_single else np.take(table, self.picks, 0, mode="clip")

    def spread(self, table: CLArray) -> Any:
        """For each pixel, its bin's entry; or any entry, if it has no bin."""
        return table[0] if self.is_single else np.take(table, self.numbers(), mode="clip")

    def counts(self) -> CLArray:
        return CLArray._of(count(self.numbers()._value(), self.bins))[0]

    def sums(self, values: CLArray, dtype: DType) -> CLArray:
        """Integers are summed exactly, unless their total could overflow."""
        is_wide = values.dtype.kind in "iu" and values.dtype.itemsize * 8 + values.size.bit_length() > 63
        places = _at_most(self.numbers(), self.bins)
        return bin_totals(places, self.bins, values.astype(dtype) if is_wide else values).astype(dtype)

    def least(self, keys: Sequence[CLArray]) -> list[CLArray]:
        """Each bin's least key, for arrays of uint32 or of uint64. An empty bin gets the dtype's largest."""
        if keys[0].dtype == UINT32:
            return list(
                CLArray._of(least(self.numbers()._value(), self.bins, [key._value() for key in keys]))
            )
        # Atomics have 32 bits. So the high halves go first, and then the low halves of those that won.
        highs = self.least([(key >> 32).astype(UINT32) for key in keys])
        pairs = zip(keys, highs, strict=True)
        lows = self.least(
            [
                asarray(np.where(key >> 32 == self.spread(high), key.astype(UINT32), NOTHING))
                for key, high in pairs
            ]
        )
        return [high.astype(UINT64) << 32 | low for high, low in zip(highs, lows, strict=True)]


def _at_most(numbers: CLArray, limit: int) -> CLArray:
    """As unsigned, a negative number is beyond the limit too."""
    return asarray(np.minimum(numbers.astype(f"u{numbers.itemsize}"), limit)).astype(numbers.dtype)
