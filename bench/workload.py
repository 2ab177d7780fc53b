"""How a workload is described."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import numpy as np

from .peers import COMPILERS, Peer, on_gpu, package

Code = Callable[..., Any]


@dataclass(frozen=True)
class Staged:
    """Code with a step that is not timed: `set_up(xp, compile, *arrays)` returns the function to time.

    It is for code that keeps state between calls, or that hands only some of its parts to a compiler.
    """

    set_up: Code


def bind(code: Code | Staged | str, peer: Peer, arrays: Sequence[Any]) -> Callable[[], Any]:
    """A function of no arguments that runs the code on the peer's arrays."""
    if isinstance(code, str):
        return partial(peer.xp.evaluate, code, dict(zip("abcdefgh", arrays, strict=False)))
    if isinstance(code, Staged):
        return code.set_up(peer.xp, peer.compile, *arrays)
    xp = peer.xp

    def run(*arrays: Any) -> Any:
        return code(xp, *arrays)

    return partial(peer.compile(run) if peer.compile else run, *arrays)


@dataclass(frozen=True)
class Workload:
    """`code(xp, *arrays)` returns an array or a tuple of them. NumPy's answer is the reference.

    `versions` holds other code for a peer that needs it, by the peer's name or its package's, and None
    for one that cannot run this. numexpr's is an expression over the inputs, named a, b, c. It and
    OpenCV run only the workloads that give them a version.

    `own_forms` holds, by the peer's name, what its users would write with its built-in functions. That is
    timed as well as the version above.
    """

    name: str
    group: str
    inputs: Callable[[np.random.Generator], Sequence[np.ndarray]]
    code: Code | Staged
    versions: Mapping[str, Code | Staged | str | None] = field(default_factory=dict)
    own_forms: Mapping[str, Code | Staged] = field(default_factory=dict)
    # For a peer that holds this data in a type of its own: (peer's arrays) -> the arguments of its code.
    prepare: Mapping[str, Code] = field(default_factory=dict)
    compilers: Sequence[str] = ()  # those to time as well
    nbytes: Callable[..., int] | None = None  # of the inputs; by default, every input and output once
    rtol: float = 1e-5
    atol: float = 1e-6
    outliers: float = 0  # the share of elements that may be out of tolerance
    steps: int = 1  # in one call; the time reported is for one of them
    wait_each: bool = False  # wait after every call, or an output that another has used is never stored
    from_host: bool = False  # the time includes uploading the inputs
    to_host: bool = False  # and downloading the results

    def version(self, name: str, own: bool) -> Code | Staged | str | None:
        """What that peer runs, if anything."""
        if name in COMPILERS and name not in self.compilers:
            return None
        if own:
            return self.own_forms.get(name)
        default = None if name in ("numexpr", "opencv") else self.code
        return self.versions.get(name, self.versions.get(package(name), default))


WORKLOADS: dict[str, Workload] = {}


def workload(name: str, group: str, inputs: Callable[..., Any], code: Code | Staged, **details: Any) -> None:
    WORKLOADS[name] = Workload(name, group, inputs, code, **details)


def application(name: str, inputs: Callable[..., Any], code: Code, **details: Any) -> None:
    """A whole program, timed with its data on the device and again from host array to host array."""
    workload(name, "application", inputs, code, wait_each=True, compilers=COMPILERS, **details)
    trip = details | {"from_host": True, "to_host": True, "own_forms": {}}  # transfers take nearly all of it
    workload(f"{name}, host to host", "application, host to host", inputs, code, **trip)


def side() -> int:
    """The side of the standard square matrix."""
    return 8192 if on_gpu() else 4096


def uniform(
    count: int, dtype: Any = "f4", shape: Callable[[int], Any] = lambda n: n * n
) -> Callable[..., Any]:
    """Inputs: `count` random arrays, whose shape is a function of `side()`. Floats lie in [0.5, 1.5)."""

    def make(rng: np.random.Generator) -> list[np.ndarray]:
        size, kind = shape(side()), np.dtype(dtype).kind
        flat = [_noise(int(np.prod(size)), kind in "iu", seed) for seed in range(count)]
        arrays = [values.reshape(size).astype(dtype, copy=False) for values in flat]
        return [array + 1j * np.flip(array) for array in arrays] if kind == "c" else arrays

    return make


@lru_cache(8)
def _noise(size: int, integers: bool, seed: int) -> np.ndarray:
    """Kept between workloads, since drawing takes far longer than what is timed."""
    rng = np.random.default_rng([seed, size])
    return rng.integers(0, 255, size, "u1", endpoint=True) if integers else rng.random(size, "f4") + 0.5
