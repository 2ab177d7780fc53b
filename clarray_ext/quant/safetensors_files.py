"""Safetensors model files, read through the `safetensors` package."""

import json
import os
from functools import cached_property
from pathlib import Path
from typing import Any

from ..array import CLArray, asarray
from ..base.layout import Shape
from .model_files import ModelFile, optional_package, shard_paths

_TYPES = "bool u8 i8 u16 i16 u32 i32 u64 i64 f16 bf16 f32 f64 c64".split()  # that the package gives to NumPy


class SafetensorsFile(ModelFile):
    """The tensors of a safetensors file, or of all the shards of a model."""

    def __init__(self, path: str | os.PathLike[str], device: Any = None) -> None:
        super().__init__(path, device)
        self._package = optional_package("safetensors", "safetensors", "load_safetensors")
        paths, promised = _find_files(Path(os.fsdecode(path)))
        self._shards = [self._open(shard) for shard in paths]
        self._tensors = tensors = {}
        for shard_path, shard in zip(paths, self._shards, strict=True):
            for name in shard.offset_keys():
                if name in tensors:
                    raise ValueError(f"{shard_path} repeats the tensor {name!r} of an earlier shard")
                tensors[name] = shard
        if missing := [name for name in promised if name not in tensors]:
            raise ValueError(f"the index of {self.path} lists {missing[0]!r}, which no shard holds")

    def _open(self, path: Path) -> Any:
        try:  # a mapped file would keep every tensor that was read in the process's memory
            return self._package.safe_open(path, "numpy", backend="pread")
        except self._package.SafetensorError as error:
            raise ValueError(f"{path} is truncated, damaged or no safetensors file ({error})") from error

    @cached_property
    def metadata(self) -> dict[str, str]:
        """The strings that the files' headers hold, such as "format"."""
        return {key: value for shard in self._shards for key, value in (shard.metadata() or {}).items()}

    def describe(self, name: str) -> tuple[str, Shape]:
        outline = self._tensors[name].get_slice(name)
        return outline.get_dtype().lower(), tuple(outline.get_shape())

    def _upload(self, name: str) -> CLArray:
        if self.describe(name)[0] not in _TYPES:
            raise self._unsupported(name, _TYPES)
        try:
            return asarray(self._tensors[name].get_tensor(name))
        except self._package.SafetensorError as error:
            raise ValueError(f"cannot read tensor {name!r} of {self.path} ({error})") from error


def _find_files(path: Path) -> tuple[list[Path], list[str]]:
    """(the model's files, the tensors that an index promises)"""
    if path.is_dir():
        found = sorted(path.glob("*.safetensors.index.json")) or sorted(path.glob("*.safetensors"))
        if not found:
            raise FileNotFoundError(f"{path} holds no .safetensors file")
        if len(found) > 1 and shard_paths(str(found[0])) != [*map(str, found)]:
            raise ValueError(
                f"{path} holds several models, such as {found[0].name} and {found[-1].name}: name one"
            )
        path = found[0]
    if path.suffix != ".json":
        return [*map(Path, shard_paths(str(path)) or [str(path)])], []
    try:
        homes = dict(json.loads(path.read_bytes())["weight_map"])
        paths = [path.with_name(name) for name in sorted(set(homes.values()))]  # which refuses another folder
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise ValueError(f"{path} is damaged, or no index of safetensors shards ({error!r})") from error
    for shard in paths:
        if not shard.is_file():
            raise FileNotFoundError(f"{path} lists the shard {shard.name}, which is missing")
    return paths, list(homes)


def load_safetensors(path: str | os.PathLike[str], *, device: Any = None) -> SafetensorsFile:
    """A lazy mapping from tensor name to array, each in the dtype that the file gives it.

    `path` is a file, any shard of a split model, the shards' `.index.json`, or the model's folder.
    """
    return SafetensorsFile(path, device)
