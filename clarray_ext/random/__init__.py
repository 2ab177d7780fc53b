"""`numpy.random`'s interface over a counter-based generator. The numbers differ from NumPy's for a seed."""

import contextvars
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from ..ndarray import dispatch
from . import closed_forms, counts, distributions, gamma_family, multivariate  # noqa: F401, they register
from .arguments import ON_DEVICE
from .stream import Stream, refuse_in_capture

__all__ = ["Generator", "RandomState", "default_rng"]


@cache
def _routine(kind: str, name: str) -> Callable[..., Any]:
    """A method of NumPy's class `kind`, as a function of a stream that dispatch knows."""

    def on_host(stream: Stream, *args: Any, **kwargs: Any) -> Any:
        return getattr(getattr(np.random, kind)(stream.on_host()), name)(*args, **kwargs)

    on_host.__name__, on_host.__module__ = name, "numpy.random"
    if name in ON_DEVICE:
        dispatch.implements(on_host, repeatable=False)(ON_DEVICE[name])
    return on_host


def _call(routine: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    contexts = (x.context for x in (*args, *kwargs.values()) if hasattr(x, "context"))
    return dispatch.run(routine, args, kwargs, next(contexts, None))


class _Source:
    """Has the methods of NumPy's class of the same name. Those without a device version fall back."""

    def __init__(self, seed: Any = None) -> None:
        self._stream = Stream(seed)

    def _method(self, kind: str, name: str) -> Any:
        if (
            name.startswith("_")
            or name.endswith("_state")
            or not callable(getattr(getattr(np.random, kind), name, None))
        ):
            raise AttributeError(f"{kind!r} object has no attribute {name!r}")
        return partial(_call, _routine(kind, name), self._stream)


class Generator(_Source):
    """See `numpy.random.Generator`. Results go to the current context."""

    def __getattr__(self, name: str) -> Any:
        return self._method("Generator", name)

    def spawn(self, n_children: int) -> list["Generator"]:
        refuse_in_capture()
        return [Generator(seed) for seed in self._stream.seeds.spawn(n_children)]


class RandomState(_Source):
    """NumPy's legacy interface, which the functions of this module share one instance of."""

    def __getattr__(self, name: str) -> Any:
        return self._method("RandomState", name)

    def seed(self, seed: Any = None) -> None:
        refuse_in_capture()
        vars(self._stream).update(vars(Stream(seed)))  # in place, since bound methods hold the stream

    def get_state(self) -> tuple[int, int]:
        refuse_in_capture()
        return self._stream.key, self._stream.draws

    def set_state(self, state: tuple[int, int]) -> None:
        refuse_in_capture()
        self._stream.key, self._stream.draws = state

    def random_sample(self, size: Any = None) -> Any:
        return self.random(size)

    ranf = sample = random_sample

    def rand(self, *shape: int) -> Any:
        return self.random(shape or None)

    def randn(self, *shape: int) -> Any:
        return self.standard_normal(shape or None)

    def randint(self, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
        values = self._method("Generator", "integers")(low, high, size, dtype)
        return int(values) if size is None and not values.ndim and dtype is int else values


def default_rng(seed: Any = None) -> Generator:
    """A generator for this seed: an integer, a sequence of them, a SeedSequence, or None for a fresh one."""
    return seed if isinstance(seed, Generator) else Generator(seed)


@cache
def _shared() -> RandomState:
    return contextvars.Context().run(RandomState)  # it outlives any capture that asks for it first


def __getattr__(name: str) -> Any:
    if name.startswith("_") or not hasattr(np.random, name):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = getattr(np.random, name)
    return value if isinstance(value, type) else getattr(_shared(), name)
