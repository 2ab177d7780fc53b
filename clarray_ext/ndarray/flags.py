"""`CLArray.flags`."""

from ..graph.storage import READ_ONLY, SCALAR, View

_PRINTED = ("c_contiguous", "f_contiguous", "owndata", "writeable", "aligned", "writebackifcopy")
_BITS = (0x1, 0x2, 0x4, 0x400, 0x100, 0x2000)  # of those flags, in NumPy's `flags.num`
_SHORT_KEYS = dict(zip("CFOWAX", _PRINTED, strict=True)) | {"B": "behaved", "CA": "carray", "FA": "farray"}
_KEYS = _SHORT_KEYS | {
    name.upper(): name for name in (*_SHORT_KEYS.values(), "contiguous", "fortran", "forc", "fnc")
}


class Flags:
    """`ndarray.flags`, of which only `writeable` can be changed."""

    __slots__ = ("_array",)

    aligned = True
    writebackifcopy = False

    def __init__(self, array: View) -> None:
        self._array = array

    @property
    def c_contiguous(self) -> bool:
        return self._array._layout.c_contiguous

    @property
    def f_contiguous(self) -> bool:
        return self._array._layout.f_contiguous

    contiguous, fortran = c_contiguous, f_contiguous

    @property
    def forc(self) -> bool:
        return self.c_contiguous or self.f_contiguous

    @property
    def fnc(self) -> bool:
        return self.f_contiguous and not self.c_contiguous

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

    @property
    def behaved(self) -> bool:
        return self.writeable

    @property
    def carray(self) -> bool:
        return self.behaved and self.c_contiguous

    @property
    def farray(self) -> bool:
        return self.behaved and self.fnc

    @property
    def num(self) -> int:
        return sum(bit for name, bit in zip(_PRINTED, _BITS, strict=True) if getattr(self, name))

    def __eq__(self, other: object) -> bool:
        return self.num == other.num if isinstance(other, Flags) else NotImplemented

    def __getitem__(self, key: str) -> bool:
        return getattr(self, _name_of(key))

    def __setitem__(self, key: str, value: bool) -> None:
        if _name_of(key) != "writeable":
            raise KeyError(f"flag {key!r} cannot be set")
        self.writeable = value

    def __repr__(self) -> str:
        return "".join(f"  {name.upper()} : {getattr(self, name)}\n" for name in _PRINTED)


def _name_of(key: str) -> str:
    if (name := _KEYS.get(str(key).upper())) is None:
        raise KeyError(f"unknown flag {key!r}")
    return name
