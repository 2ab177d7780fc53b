"""`CLArray.flags`."""

from .graph.storage import READ_ONLY, SCALAR, View

_KEYS = {"C": "c_contiguous", "F": "f_contiguous", "W": "writeable", "A": "aligned"}


class Flags:
    """The part of `ndarray.flags` that has a meaning on a device."""

    aligned = True

    def __init__(self, array: View) -> None:
        self._array = array

    @property
    def c_contiguous(self) -> bool:
        return self._array._layout.c_contiguous

    @property
    def f_contiguous(self) -> bool:
        return self._array._layout.f_contiguous

    contiguous = c_contiguous

    @property
    def forc(self) -> bool:
        return self.c_contiguous or self.f_contiguous

    @property
    def owndata(self) -> bool:
        """Whether this is the whole of its memory, as laid out. Dask copies small views that are not."""
        return self._array._layout is self._array._storage.node.layout

    @property
    def writeable(self) -> bool:
        return not self._array._flags & READ_ONLY

    @writeable.setter
    def writeable(self, value: bool) -> None:
        if value and self._array._flags & SCALAR:
            raise ValueError("cannot set WRITEABLE flag to True of this array")
        self._array._flags = self._array._flags & ~READ_ONLY if value else self._array._flags | READ_ONLY

    def __getitem__(self, key: str) -> bool:
        try:
            return getattr(self, _KEYS.get(key, key.lower()))
        except AttributeError:
            raise KeyError(f"unknown flag {key!r}") from None

    def __repr__(self) -> str:
        return "".join(f"  {name.upper()} : {getattr(self, name)}\n" for name in _KEYS.values())
