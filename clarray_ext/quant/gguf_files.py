"""GGUF model files, read through the `gguf` package."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import BFLOAT16, FLOAT32
from ..cl.context import as_context
from .array import QuantizedArray, from_blocks
from .formats import FORMATS

_PLAIN = ("f16", "f32", "f64", "i8", "i16", "i32", "i64")
_SHARD_NAME = re.compile(r"(.*)-\d{5}-of-\d{5}\.gguf", re.DOTALL)


class GGUFFile(Mapping[str, QuantizedArray | CLArray]):
    """A model's tensors by name. Each look-up uploads that tensor's bytes, so keep the result."""

    def __init__(self, path: str | os.PathLike[str], device: Any = None) -> None:
        self.path = os.fspath(path)
        self._context = as_context(device)
        shards = _open_shards(os.fsdecode(path))
        self._reader = shards[0]  # the others do not repeat the metadata
        self._tensors = {tensor.name: tensor for shard in shards for tensor in shard.tensors}
        expected = _number(self._reader, "split.tensors.count")
        if len(shards) > 1 and expected not in (None, len(self._tensors)):
            raise ValueError(f"the shards of {self.path} hold {len(self._tensors)} tensors, not {expected}")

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
                return asarray(np.asarray(data).view(BFLOAT16)).astype(FLOAT32)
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


def _number(reader: Any, key: str) -> int | None:
    field = reader.get_field(key)
    value = None if field is None else field.contents()
    return value if type(value) is int else None


def _open_shards(path: str) -> list[Any]:
    """A reader for each file of the model that `path` is all or part of."""
    given = _open(path)
    count = _number(given, "split.count") or 1
    if count <= 1:
        return [given]
    named = _SHARD_NAME.fullmatch(path)
    if not named:
        raise ValueError(
            f"{path} is one of {count} shards. To find the others, "
            f"they need names like model-00001-of-{count:05}.gguf"
        )
    shards = []
    for number in range(count):
        name = f"{named[1]}-{number + 1:05}-of-{count:05}.gguf"
        if not os.path.exists(name):
            raise FileNotFoundError(f"{path} is one of {count} shards, and {name} is missing")
        shards.append(shard := given if name == path else _open(name))
        if (_number(shard, "split.no"), _number(shard, "split.count")) != (number, count):
            raise ValueError(f"{name} does not hold shard {number + 1} of {count}")
    return shards


def _open(path: str) -> Any:
    try:
        import gguf
    except ImportError as error:
        raise ImportError("load_gguf needs the gguf package: pip install 'clarray-ext[gguf]'") from error

    class Reader(gguf.GGUFReader):
        def _get(self, offset: int, dtype: Any, count: int = 1, *args: Any, **kwargs: Any) -> Any:
            # The package reads nothing past the end, again and again if a damaged length says so.
            if int(offset) + int(count) * np.dtype(dtype).itemsize > len(self.data) and count:
                raise ValueError("it ends too early")
            return super()._get(offset, dtype, count, *args, **kwargs)

    with open(path, "rb") as file:
        if file.read(4) != b"GGUF":
            raise ValueError(f"{path} is not a GGUF file: it does not start with 'GGUF'")
    try:
        with np.errstate(over="raise"):  # or an absurd offset would wrap round
            reader = Reader(path)
    except (ValueError, LookupError, ArithmeticError, RecursionError) as error:
        unknown = "GGMLQuantizationType" in str(error)
        cause = (
            "has a tensor type that the gguf package does not know" if unknown else "is truncated or damaged"
        )
        raise ValueError(f"{path} {cause} ({error})") from error
    if reader.byte_order != "I":
        raise ValueError(f"{path} has the other byte order: convert it with gguf-convert-endian")
    return reader


def load_gguf(path: str | os.PathLike[str], *, device: Any = None) -> GGUFFile:
    """A lazy mapping from tensor name to array: quantized for a block format, else a CLArray.

    Any shard of a split model gives the whole model.
    """
    return GGUFFile(path, device)
