"""What the readers of model files share: a lazy mapping, the names of shards, and optional packages."""

import os
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from importlib import import_module
from math import prod
from typing import TYPE_CHECKING, Any

from ..array import CLArray
from ..base.layout import Shape
from ..cl.context import as_context

if TYPE_CHECKING:
    from .array import QuantizedArray

QUIET_SECONDS = 1  # a load that ends sooner shows no progress
_SHARD_NAME = re.compile(r"(.*)-\d{5}-of-(\d{5})(\.\w+)", re.DOTALL)


def optional_package(name: str, extra: str, user: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise ImportError(f"{user} needs the {name} package: pip install 'clarray-ext[{extra}]'") from error


def shard_paths(path: str) -> list[str] | None:
    """For a name like model-00002-of-00003.gguf, all the shards, which exist. None for another name."""
    if not (named := _SHARD_NAME.fullmatch(path)):
        return None
    stem, count, suffix = named.groups()
    paths = [f"{stem}-{number + 1:05}-of-{count}{suffix}" for number in range(int(count))]
    for shard in paths:
        if not os.path.exists(shard):
            raise FileNotFoundError(f"{path} is one of {int(count)} shards, and {shard} is missing")
    return paths


class ModelFile(Mapping[str, "QuantizedArray | CLArray"]):
    """A model's tensors by name. Each look-up uploads that tensor's bytes, so keep the result."""

    _tensors: Mapping[str, Any]  # where each is to be found

    def __init__(self, path: str | os.PathLike[str], device: Any) -> None:
        self.path = os.fspath(path)
        self._context = as_context(device)

    @abstractmethod
    def describe(self, name: str) -> tuple[str, Shape]:
        """A tensor's type and shape, without uploading it."""

    @abstractmethod
    def _upload(self, name: str) -> "QuantizedArray | CLArray":
        """Holds no host memory once it has returned."""

    def _unsupported(self, name: str, known: Any) -> TypeError:
        kind, listed = self.describe(name)[0], ", ".join(known)
        return TypeError(
            f"tensor {name!r} of {self.path} has the unsupported type {kind}; these work: {listed}"
        )

    def __getitem__(self, name: str) -> "QuantizedArray | CLArray":
        with self._context:
            return self._upload(name)

    def load(self, names: Any = None, *, progress: bool = True) -> "dict[str, QuantizedArray | CLArray]":
        """Upload all the tensors, or those in `names`, one at a time. A slow load shows a progress bar."""
        from tqdm.auto import tqdm  # which comes with either extra

        if isinstance(names, str):
            raise TypeError(f"names must be a collection of names, such as [{names!r}]")
        sizes = {name: prod(self.describe(name)[1]) for name in (self if names is None else names)}
        label, tensors = os.path.basename(os.fsdecode(self.path)), {}
        style = {"unit": " weights", "unit_scale": True, "delay": QUIET_SECONDS, "disable": not progress}
        with tqdm(desc=label, total=sum(sizes.values()), **style) as bar:
            for name, size in sizes.items():
                tensors[name] = self[name]
                bar.update(size)
        return tensors

    def __contains__(self, name: object) -> bool:
        return name in self._tensors

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.path!r}, {len(self)} tensors>"
