"""`python -m bench.sweep`: many single operations over sizes, dtypes and layouts, worst ratio first.

The peer is CuPy on a GPU and NumPy on a CPU. Shapes are odd and drawn from `--seed`, so that a rerun
tries ones that nothing was tuned to.
"""

import argparse
import statistics
import time
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

import clarray_ext as cx

from .peers import on_gpu, peer

# expression: dtypes. `a` and `b` are matrices, `v` is `a` flattened, `i` holds indices into `v`, and
# `labels` puts its elements in 255 groups. `own` is the library's own namespace.
OPERATIONS = {
    "a + b": "u1 i2 f2 f4 i8 c8",
    "xp.multiply(a, b, out=a * 1)": "f4",
    "a > b": "u1 f4",
    "a // 7": "u1 i4 i8 f4",
    "a % b": "i4 f4",
    "a ** b": "f4 f8",
    "xp.sin(a)": "f2 f4 f8",
    "xp.log(a)": "f4 f8",
    "xp.exp(a)": "c8",
    "abs(a)": "c8",
    "xp.where(a > b, a, 0)": "f4",
    "a.astype('f4')": "u1 f8",
    "a.astype('u1')": "f4",
    "a[1:, 1:] + b[:-1, :-1]": "u1 f4",
    "a[::-1, ::-1] + b": "u1 f4",
    "a[::2, ::2] + 1": "u1 f4",
    "a.T.copy()": "u1 f4 f8",
    "a + a[0]": "u1 f4",
    "a + a[:, :1]": "u1",
    "thin(a).T.copy()": "u1 f4",
    "thin(a) * thin(b)[0]": "u1 f4",
    "a.sum()": "u1 i4 f2 f4 f8 c8",
    "a.sum(axis=0)": "u1 f4",
    "a.max(axis=1)": "u1 f4",
    "a.argmax()": "u1 f4",
    "thin(a).sum(axis=0)": "f4",
    "thin(a).sum(axis=1)": "u1 f4",
    "(a > b).any()": "f4",
    "a.std(axis=0)": "f4",
    "xp.nanmean(a)": "f4",
    "v.cumsum()": "i4 f4",
    "a.cumsum(axis=0)": "f4",
    "a.cumsum(axis=1)": "f4",
    "v[i]": "f4",
    "a[i[: len(a)] % len(a)]": "f4",
    "a[a > b]": "u1 f4",
    "xp.nonzero(v > 1.4)[0]": "f4",
    "xp.concatenate([a, b], axis=1)": "u1 f4",
    "xp.roll(a, 1, 1)": "f4",
    "xp.pad(a, 2)": "f4",
    "a.repeat(2, axis=1)": "u1",
    "xp.diff(a)": "f4",
    "xp.bincount(v)": "u1",
    "xp.histogram(v, 64, (0, 2))[0]": "f4",
    "xp.searchsorted(xp.sort(v[:999]), v)": "f4",
    "xp.median(a, axis=1)": "f4",
    "xp.sort(v)": "f4",
    "xp.argsort(a, kind='stable')": "f4",
    "a @ b[0]": "f4",
    "b[:, 0] @ a": "f4",
    "xp.dot(v, v)": "f4",
    "thin(a) @ b[:3, :3]": "f4",
    "xp.einsum('ij,ij->i', a, b)": "f4",
    "xp.outer(a[:, 0], b[0])": "f4",
    "xp.linalg.norm(a, axis=1)": "f4",
    "xp.cross(thin(a), thin(b))": "f4",
    "xp.tril(a)": "f4",
    "a / a.sum(axis=1, keepdims=True)": "f4",
    "a.std(axis=1)": "f4",
    "a.var()": "f4",
    "a.mean(axis=1)": "u1 f4",
    "a.argmin(axis=0)": "f4",
    "xp.count_nonzero(a > b)": "f4",
    "xp.nanmax(a, axis=0)": "f4",
    "xp.isclose(a, b)": "f4",
    "xp.nan_to_num(a)": "f4",
    "xp.clip(a, 0.7, 1.2)": "f4",
    "xp.round(a, 2)": "f4",
    "xp.select([a < 0.8, a > 1.2], [a, b])": "f4",
    "xp.gradient(a, axis=0)": "f4",
    "xp.interp(v, own.linspace(0, 2, 999), v[:999])": "f8",
    "xp.convolve(v, v[:15], 'same')": "f4",
    "xp.ones_like(a)": "u1 f4",
    "own.arange(a.size, dtype='i4')": "i4",
    "rng.random(a.shape, 'f4')": "f4",
    "rng.standard_normal(a.shape, 'f4')": "f4",
    "xp.stack([a, b, a, b], axis=-1)": "u1 f4",
    "xp.tile(a[0], (len(a), 1))": "f4",
    "a[:, i[: a.shape[1]] % a.shape[1]]": "f4",
    "v[i + 0]": "f4",
    "xp.take_along_axis(a, a.argmax(axis=1, keepdims=True), 1)": "f4",
    "assigned(a.copy(), a > b, 0)": "f4",
    "assigned(v.copy(), i, 0)": "f4",
    "assigned(v.copy(), i, v[i])": "f4",
    "assigned(a.copy(), np.s_[::2, 1:], 0)": "f4",
    "added_at(xp, xp.zeros_like(v[:256]), labels, v)": "i4 f4",
    "added_at(xp, v.copy(), i, v[: i.size])": "i4 f4",
    "xp.bincount(labels, v)": "f4",
    "xp.unique(v)": "u1 i4 f4",
    "xp.isin(v, v[:99])": "i4",
    "xp.percentile(v, 30)": "f4",
    "xp.sort(a, axis=1)": "f4",
    "xp.argsort(v, kind='stable')": "u1 f4",
    "xp.partition(v, 99)[99]": "f4",
    "xp.packbits(v > 99)": "u1",
}
# Each interface that users call, on one operation. The peer writes `a / b` for all of them.
INTERFACES = ("xp.divide(a, b)", "a / b", "cx.divide(a, b)", "op.run(a, b)")
# Dask, with each library's arrays as its chunks.
ON_DASK = ("(chunked(a) / chunked(b)).compute()", "((chunked(a) - chunked(b)) ** 2).mean(axis=0).compute()")
WARM_UP, ROUNDS, ROUND_SECONDS = 8, 5, 0.003


def matrix(library, shape, dtype, seed):
    """Random values, tiled on the device so that a billion of them cost no time to make."""
    size, rng = shape[0] * shape[1], np.random.default_rng(seed)
    count = min(size, 1_000_003)
    values = rng.integers(1, 256, count) if np.dtype(dtype).kind in "iu" else rng.random(count) + 0.5
    return library.xp.tile(library.put(values.astype(dtype)), -(-size // count))[:size].reshape(shape).copy()


def chunked(x):
    import dask.array

    return dask.array.from_array(x, chunks=(-(-len(x) // 4), -1), asarray=False, name=False)


def assigned(x, key, value):
    x[key] = value
    return x


def added_at(xp, x, key, value):
    xp.add.at(x, key, value)
    return x


def variables(library, shape, dtype):
    a, b = (matrix(library, shape, dtype, seed) for seed in (0, 1))
    thin = lambda x: x.ravel()[: x.size // 3 * 3].reshape(-1, 3)  # noqa: E731
    i = library.put(np.random.default_rng(2).integers(0, a.size, min(a.size, 1 << 24)))
    own = cx if isinstance(a, cx.CLArray) else library.xp
    arrays = {"a": a, "b": b, "v": a.ravel(), "i": i, "labels": matrix(library, shape, "i4", 2).ravel()}
    helpers = {"thin": thin, "chunked": chunked, "assigned": assigned, "added_at": added_at}
    return (
        {"xp": library.xp, "own": own, "rng": own.random.default_rng(0), "cx": cx, "np": np}
        | arrays
        | helpers
    )


class Timer:
    """Times one expression on one library. Making it takes the first call, and a sample of the result."""

    def __init__(self, library, expression, names):
        self.library, self.function, self.times = library, eval(f"lambda: {expression}", names), []
        library.finish(None)
        self.cold, result = self._batch(1)
        self.sample = library.get(result.ravel()[:: result.size // 999 + 1])
        del result
        if min(self._batch(1)[0], self._batch(1)[0]) < ROUND_SECONDS:
            self._batch(WARM_UP)
        self.calls = max(1, min(200, round(ROUND_SECONDS / self._batch(1)[0])))

    def _batch(self, calls):
        start = time.perf_counter()
        for _ in range(calls - 1):
            self.function()
        self.library.finish(result := self.function())
        return (time.perf_counter() - start) / calls, result

    def take_turn(self):
        self.times.append(self._batch(self.calls)[0])


class Row(NamedTuple):
    ratio: float
    expression: str
    dtype: str
    seconds: float
    peer_seconds: float
    cold: float
    rate: float  # bytes that our kernels move in a second
    allocated: int
    agrees: bool


def measure(expression, dtype, ours, theirs):
    for _ in range(ROUNDS):  # in turns, since the host's speed drifts
        ours.take_turn(), theirs.take_turn()
    seconds, peer_seconds = statistics.median(ours.times), statistics.median(theirs.times)
    samples, tolerance = (ours.sample, theirs.sample), (2e-2 if dtype == "f2" else 1e-3, 1e-5)
    if expression.startswith("rng."):  # the streams differ
        samples, tolerance = [(sample.mean(), sample.std()) for sample in samples], (0, 0.15)
    with cx.profile() as profile:
        ours.function().wait()
    return Row(
        peer_seconds / seconds,
        expression,
        dtype,
        seconds,
        peer_seconds,
        ours.cold,
        sum(kernel.nbytes for kernel in profile.kernels) / seconds,
        sum(allocation.nbytes for allocation in profile.allocations),
        np.allclose(*samples, *tolerance),
    )


def sweep(size, seed, pattern):
    ours, other = peer("clarray"), peer("cupy" if on_gpu() else "numpy")
    rows = int(size**0.5 * np.random.default_rng(seed).uniform(0.8, 1.25)) | 1
    shape = rows, size // rows | 1
    cases = [(dtype, e, e) for e, dtypes in OPERATIONS.items() for dtype in dtypes.split()]
    cases += [("f4", expression, "a / b") for expression in INTERFACES]
    cases += [("f4", expression, expression) for expression in ON_DASK if find_spec("dask")]
    cases = [case for case in cases if any(part in f"{case[1]} {case[0]}" for part in pattern)]
    for dtype in dict.fromkeys(case[0] for case in cases):
        mine, theirs = variables(ours, shape, dtype), variables(other, shape, dtype)
        mine["op"] = cx.configure(np.divide, mine["a"], mine["b"])
        for _, expression, their_expression in (case for case in cases if case[0] == dtype):
            timers = Timer(ours, expression, mine), Timer(other, their_expression, theirs)
            yield measure(expression, dtype, *timers)
        del mine, theirs, timers
        ours.release(), other.release()


def table(size, rows):
    """Markdown, worst first."""
    lines = [["ratio", "expression", "dtype", "ms", "peer ms", "first call ms", "GB/s", "MB allocated", ""]]
    lines.append(["---"] * len(lines[0]))
    for row in sorted(rows):
        times = (f"{seconds * 1e3:.3g}" for seconds in (row.seconds, row.peer_seconds, row.cold))
        sizes = f"{row.rate / 1e9:.0f}", f"{row.allocated / 1e6:.3g}"
        lines.append(
            [f"{row.ratio:.2f}", row.expression, row.dtype, *times, *sizes, "DIFFERS" * (not row.agrees)]
        )
    ratios = [row.ratio for row in rows if row.agrees]
    summary = (
        f"{size:.3g} elements: geometric mean {statistics.geometric_mean(ratios or [np.nan]):.2f}, "
        f"{sum(ratio < 0.8 for ratio in ratios)} of {len(ratios)} rows under 0.8; "
        f"{len(rows) - len(ratios)} more differ and are left out"
    )
    return "\n".join([summary, "", *("| " + " | ".join(cells) + " |" for cells in lines), ""])


def growth(smaller, larger):
    """How much more time and memory each row takes at the larger size."""
    lines = []
    for field in ("seconds", "allocated"):
        pairs = zip(smaller, larger, strict=True)
        factors = sorted(
            (getattr(b, field) / max(getattr(a, field), 1e-9), a.expression, a.dtype) for a, b in pairs
        )
        worst = ", ".join(
            f"{expression} {dtype} {factor:.1f}x" for factor, expression, dtype in factors[:-6:-1]
        )
        lines.append(f"Growth of {field}: median {factors[len(factors) // 2][0]:.1f}x; most {worst}")
    return "\n".join([*lines, ""])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sizes", nargs="+", type=float, default=[1e3, 2**20, 3e7, 3e8] if on_gpu() else [1e3, 4e6]
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", default=[""], help="parts of an expression or dtype")
    options = parser.parse_args()
    print(cx.current_context().device, end="\n\n")
    rows = {}
    for size in options.sizes:
        rows[size] = list(sweep(int(size), options.seed, options.only))
        print(table(size, rows[size]), flush=True)
        if size / 10 in rows:
            print(growth(rows[size / 10], rows[size]), flush=True)


if __name__ == "__main__":
    main()
