"""GGUF model files, read through the `gguf` package."""

import os
import weakref
from functools import cached_property
from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..base.dtypes import BFLOAT16, FLOAT32
from ..base.layout import Shape
from .array import QuantizedArray, from_blocks
from .formats import FORMATS
from .model_files import ModelFile, optional_package, shard_paths

_PLAIN = ("f16", "bf16", "f32", "f64", "i8", "i16", "i32", "i64")


class GGUFFile(ModelFile):
    """The tensors of a GGUF file, or of all the shards of a model."""

    def __init__(self, path: str | os.PathLike[str], device: Any = None, keep_bfloat16: bool = False) -> None:
        super().__init__(path, device)
        self._keeps_bfloat16 = keep_bfloat16
        shards = _open_shards(os.fsdecode(path))
        self._reader = shards[0]  # the others do not repeat the metadata
        self._tensors = {name: shard for shard in shards for name in shard.outlines}
        expected = _number(self._reader, "split.tensors.count")
        if len(shards) > 1 and expected not in (None, len(self._tensors)):
            raise ValueError(f"the shards of {self.path} hold {len(self._tensors)} tensors, not {expected}")

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """The file's keys and values, such as "general.architecture"."""
        return {name: field.contents() for name, field in self._reader.fields.items()}

    def describe(self, name: str) -> tuple[str, Shape]:
        return self._tensors[name].outlines[name]

    def _upload(self, name: str) -> QuantizedArray | CLArray:
        kind, shape = self.describe(name)
        if kind not in FORMATS and kind not in _PLAIN:
            raise self._unsupported(name, (*FORMATS, *_PLAIN))
        data = self._tensors[name].read(name)
        if kind in FORMATS:
            return from_blocks(data, kind, shape)
        if kind != "bf16":
            return asarray(data)
        values = asarray(data.view(BFLOAT16))
        return values if self._keeps_bfloat16 else values.astype(FLOAT32)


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
    paths = shard_paths(path)
    if paths is None or len(paths) != count:
        raise ValueError(
            f"{path} is one of {count} shards. To find the others, "
            f"they need names like model-00001-of-{count:05}.gguf"
        )
    shards = []
    for number, name in enumerate(paths):
        shards.append(shard := given if name == path else _open(name))
        if (_number(shard, "split.no"), _number(shard, "split.count")) != (number, count):
            raise ValueError(f"{name} does not hold shard {number + 1} of {count}")
    return shards


def _open(path: str) -> Any:
    gguf = optional_package("gguf", "gguf", "load_gguf")
    kinds = {kind.value: kind.name.lower() for kind in gguf.GGMLQuantizationType}

    class Reader(gguf.GGUFReader):  # type: ignore[name-defined]
        def _get(self, offset: int, dtype: Any, count: int = 1, *args: Any, **kwargs: Any) -> Any:
            # The package reads nothing past the end, again and again if a damaged length says so.
            if int(offset) + int(count) * np.dtype(dtype).itemsize > len(self.data) and count:
                raise ValueError("it ends too early")
            return super()._get(offset, dtype, count, *args, **kwargs)

        def _build_tensors(self, start: int, fields: list[Any]) -> None:
            # The package refuses a whole file for one type that is newer than itself.
            self.outlines, known = {}, []
            for field in fields:
                dimensions, (number,) = (part.tolist() for part in field.parts[3:5])
                self.outlines[field.name] = kinds.get(number, f"number {number}"), tuple(dimensions[::-1])
                known += [field] * (number in kinds)
            super()._build_tensors(start, known)
            self.named = {tensor.name: tensor for tensor in self.tensors}

        def read(self, name: str) -> np.ndarray:
            """In a mapping of its own, which ends with it. The reader's would keep the pages of them all."""
            tensor = self.named[name]
            if os.fstat(self.file.fileno()).st_size < tensor.data_offset + tensor.n_bytes:
                raise ValueError(f"{path} has been truncated since it was opened, and lacks {name!r}")
            if not tensor.n_bytes:
                return tensor.data
            return np.memmap(self.file, tensor.data.dtype, "r", tensor.data_offset, tensor.data.shape)

    with open(path, "rb") as file:
        if file.read(4) != b"GGUF":
            raise ValueError(f"{path} is not a GGUF file: it does not start with 'GGUF'")
    try:
        with np.errstate(over="raise"):  # or an absurd offset would wrap round
            reader = Reader(path)
    except (ValueError, LookupError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"{path} is truncated or damaged ({error})") from error
    if reader.byte_order != "I":
        raise ValueError(f"{path} has the other byte order: convert it with gguf-convert-endian")
    reader.file = open(path, "rb")  # noqa: SIM115
    weakref.finalize(reader, reader.file.close)
    return reader


def load_gguf(path: str | os.PathLike[str], *, device: Any = None, keep_bfloat16: bool = False) -> GGUFFile:
    """A lazy mapping from tensor name to array: quantized for a block format, else a CLArray.

    Any shard of a split model gives the whole model. bf16 becomes float32, unless `keep_bfloat16`.
    """
    return GGUFFile(path, device, keep_bfloat16)
