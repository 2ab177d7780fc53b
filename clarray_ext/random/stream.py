"""Random numbers as pending arrays.

An element depends only on the seed, the number of the draw and its own index. So it is the same on every
device and for every launch size, and is made inside whatever kernel uses it.
"""

from collections.abc import Callable
from threading import Lock
from typing import Any

import numpy as np

from ..array import CLArray
from ..base.dtypes import FLOAT32, FLOAT64, INT64, UINT64, DType
from ..base.errors import Unsupported
from ..base.layout import Shape, dense
from ..capture.rehearsal import NotRepeatable, Rehearsal
from ..cl.context import current_context, existing_context
from ..codegen.op import TRANSCENDENTAL, Op, Uniform, read_source
from ..graph.record import apply, index

PHILOX = read_source(__file__, "philox.cl")
_lock = Lock()


def _sampler(name: str, dtype: DType, code: str, *extra: DType, approximate: bool = False) -> Op:
    return Op(
        name,
        (*extra, INT64, Uniform(UINT64), Uniform(UINT64)),
        dtype,
        f"bits$N x = philox$N(place, draw, key); {code}",
        (6 if approximate else 4) * TRANSCENDENTAL,
        (PHILOX,),
        (*("last",) * len(extra), "place", "draw", "key"),
        approximate=approximate,
    )


def _fraction(dtype: DType, high: str, low: str) -> str:
    """C for a multiple of the dtype's precision in [0, 1)."""
    if dtype == FLOAT32:
        return f"(convert_$R(x.{high} >> 8) * 0x1p-24f)"
    return f"(convert_$R(upsample(x.{high}, x.{low}) >> 11) * 0x1p-53)"


def _normal(dtype: DType) -> Op:
    """Box and Muller's transform. The radius gets 32 bits or more, for the tails."""
    above_zero = (
        "(convert_$R(x.a) + 0.5f) * 0x1p-32f" if dtype == FLOAT32 else f"1 - {_fraction(dtype, 'a', 'b')}"
    )
    pi = "M_PI_F" if dtype == FLOAT32 else "M_PI"
    code = f"return sqrt(-2 * log({above_zero})) * cos({pi} * {_fraction(dtype, 'c', 'd')});"
    return _sampler("normal", dtype, code, approximate=True)


UNIFORM = {t: _sampler("random", t, f"return {_fraction(t, 'a', 'b')};") for t in (FLOAT32, FLOAT64)}
# Neither 0 nor 1, so that it has a logarithm and so has its complement.
INSIDE = _sampler("random", FLOAT64, "return (convert_$R(upsample(x.a, x.b) >> 12) + 0.5) * 0x1p-52;")
NORMAL = {t: _normal(t) for t in (FLOAT32, FLOAT64)}
# A 128-bit fraction times the count: no value is favoured by more than 2^-64, so nothing is rejected.
UP_TO = _sampler(
    "integers",
    UINT64,
    """
    $R high = upsample(x.a, x.b), count = last + 1, middle = high * count;
    $R carry = middle + mul_hi(upsample(x.c, x.d), count) < middle ? ($R)1 : ($R)0;
    return count == 0 ? high : mul_hi(high, count) + carry;
    """,
    UINT64,
)


def _rehearsal() -> Rehearsal | None:
    context = existing_context()
    return context if isinstance(context, Rehearsal) else None


def refuse_in_capture() -> None:
    """For what a tape could not do again."""
    if (rehearsal := _rehearsal()) and rehearsal.trace:
        raise NotRepeatable


class Stream:
    """A key and a count of draws."""

    def __init__(self, seed: Any) -> None:
        if isinstance(seed, np.random.Generator | np.random.BitGenerator):
            seed = np.random.default_rng(seed).integers(2**63, size=2)
        elif isinstance(seed, CLArray):
            seed = seed.tolist()
        self.seeds = seed if isinstance(seed, np.random.SeedSequence) else np.random.SeedSequence(seed)
        self.key, self.draws = int(self.seeds.generate_state(1, np.uint64)[0]), 0
        if rehearsal := _rehearsal():
            rehearsal.own_streams.append(self)
            if seed is None:
                refuse_in_capture()

    def reserve(self, count: int) -> int:
        """The first of the next draws."""
        with _lock:
            self.draws += count
            return self.draws - count

    def _next_draw(self) -> tuple[int, int]:
        """Its number, and the key. A tape reserves its draws at each run."""
        rehearsal = _rehearsal()
        if rehearsal and not rehearsal.trace:
            raise ValueError(
                "a configured function would repeat its random numbers at every run: pass them as an argument"
            )
        if not rehearsal or not rehearsal.trace or self in rehearsal.own_streams:
            return self.reserve(1), self.key
        trace, earlier = rehearsal.trace, rehearsal.draws.setdefault(self, 0)
        rehearsal.draws[self] += 1
        first = trace.number(f"draw{[*rehearsal.draws].index(self)}", self.draws)
        return first + earlier, trace.number(f"{trace.constant(self)}.key", self.key)

    def draw(self, op: Op, shape: Shape, *extra: Any) -> Any:
        context, layout = current_context(), dense(op.result, shape)
        context.check_fits(layout.nbytes)
        operands = (x._value() if isinstance(x, CLArray) else x for x in extra)
        return CLArray._result(apply(op, *operands, index(context, shape), *self._next_draw(), layout=layout))

    def draw_by_place(self, op: Op, *extra: Any) -> Callable[[CLArray], Any]:
        """One draw, as a function from places to its elements there, so that it need not fit in memory."""
        number, key = self._next_draw()
        return lambda places: CLArray._of(apply(op, *extra, places._value(), number, key))

    def on_host(self) -> "np.random.BitGenerator":
        """One draw's worth of NumPy's bits, for what has no device version."""
        refuse_in_capture()
        return np.random.PCG64(self._next_draw()[::-1])


class OneDraw(Stream):
    """Any number of independent draws that take one draw of another stream. Each has a key of its own."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self.draws = stream, 0

    def _next_draw(self) -> tuple[int, int]:
        if not self.draws:
            self._number, self.key = self._stream._next_draw()
        self.draws += 1
        return self._number, self.key ^ self.draws

    def draw(self, op: Op, shape: Shape, *extra: Any) -> Any:
        device = current_context().device
        if op.needs_float64 and not device.float64:  # before the draw is taken, since the host will take it
            raise Unsupported(f"it needs float64, which {device} lacks")
        return super().draw(op, shape, *extra)
