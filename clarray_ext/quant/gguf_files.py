"""GGUF model files, read through the `gguf` package."""

import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..cl.context import as_context
from ..dtypes import FLOAT32, UINT16, UINT32
from ..graph.op import Op
from ..graph.record import apply
from .array import QuantizedArray, from_blocks
from .formats import FORMATS

_PLAIN = ("f16", "f32", "f64", "i8", "i16", "i32", "i64")
_FROM_BFLOAT16 = Op("from_bfloat16", (UINT32,), FLOAT32, "as_$R(x << 16)")


class GGUFFile(Mapping[str, QuantizedArray | CLArray]):
    """A file's tensors by name. Each look-up uploads that tensor's bytes, so keep the result."""

    def __init__(self, path: str | os.PathLike[str], device: Any = None) -> None:
        self.path = os.fspath(path)
        self._context = as_context(device)
        self._reader = _open(self.path)
        self._tensors = {tensor.name: tensor for tensor in self._reader.tensors}

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """The file's keys and values, such as "general.architecture"."""
        return {name: field.contents() for name, field in self._reader.fields.items()}

    def describe(self, name: str) -> tuple[str, tuple[int, ...]]:
        """A tensor's type and shape, without uploading it."""
        tensor = self._tensors[name]
        return tensor.tensor_type.name.lower(), tuple(reversed(tensor.shape.tolist()))

    def __getitem__(self, name: str) -> QuantizedArray | CLArray:
        (kind, shape), data = self.describe(name), self._tensors[name].data
        with self._context:
            if kind in FORMATS:
                return from_blocks(data, kind, shape)
            if kind in _PLAIN:
                return asarray(data)
            if kind == "bf16":
                return CLArray._of(apply(_FROM_BFLOAT16, asarray(np.asarray(data).view(UINT16))._value()))
        known = ", ".join([*FORMATS, *_PLAIN, "bf16"])
        raise TypeError(
            f"tensor {name!r} of {self.path} has the unsupported type {kind}; these work: {known}"
        )

    def __contains__(self, name: object) -> bool:
        return name in self._tensors

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)

    def __repr__(self) -> str:
        return f"<GGUFFile {self.path!r}, {len(self)} tensors>"


def _open(path: str) -> Any:
    try:
        import gguf
    except ImportError as error:
        raise ImportError("load_gguf needs the gguf package: pip install 'clarray-ext[gguf]'") from error
    with open(path, "rb") as file:
        if file.read(4) != b"GGUF":
            raise ValueError(f"{path} is not a GGUF file: it does not start with 'GGUF'")
    try:
        reader = gguf.GGUFReader(path)
    except (ValueError, IndexError, KeyError, OverflowError) as error:
        unknown = "GGMLQuantizationType" in str(error)
        cause = (
            "has a tensor type that the gguf package does not know" if unknown else "is truncated or damaged"
        )
        raise ValueError(f"{path} {cause} ({error})") from error
    if reader.byte_order != "I":
        raise ValueError(f"{path} has the other byte order: convert it with gguf-convert-endian")
    return reader


def load_gguf(path: str | os.PathLike[str], *, device: Any = None) -> GGUFFile:
    """A lazy mapping from tensor name to array: quantized for a block format, else a CLArray."""
    return GGUFFile(path, device)
