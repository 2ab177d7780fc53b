"""`python -m bench.sweep`: many single operations over sizes, dtypes and layouts, worst ratio first.

The peer is CuPy on a GPU and NumPy on a CPU. Shapes are odd and drawn from `--seed`, so that a rerun
tries ones that nothing was tuned to.
"""

import argparse
import statistics
import time

import numpy as np

import clarray_ext as cx

from .peers import on_gpu, peer

# expression: dtypes. `a` and `b` are matrices, `v` is `a` flattened, and `i` holds indices into `v`.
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
}
# Each interface that users call, on one operation. The peer writes `a / b` for all of them.
INTERFACES = ("xp.divide(a, b)", "a / b", "cx.divide(a, b)", "op.run(a, b)")


def matrix(library, shape, dtype, seed):
    """Random values, tiled on the device so that a billion of them cost no time to make."""
    size, rng = shape[0] * shape[1], np.random.default_rng(seed)
    count = min(size, 1_000_003)
    values = rng.integers(1, 256, count) if np.dtype(dtype).kind in "iu" else rng.random(count) + 0.5
    return library.xp.tile(library.put(values.astype(dtype)), -(-size // count))[:size].reshape(shape).copy()


def variables(library, shape, dtype):
    a, b = (matrix(library, shape, dtype, seed) for seed in (0, 1))
    thin = lambda x: x.ravel()[: x.size // 3 * 3].reshape(-1, 3)  # noqa: E731
    i = library.put(np.random.default_rng(2).integers(0, a.size, min(a.size, 1 << 24)))
    return {"xp": library.xp, "cx": cx, "a": a, "b": b, "v": a.ravel(), "i": i, "thin": thin}


def measure(library, expression, names):
    """(seconds for each warm call, seconds for the first, a sample of the result)"""
    function = eval(f"lambda: {expression}", names)

    def batch(calls):
        start = time.perf_counter()
        for _ in range(calls - 1):
            function()
        library.finish(result := function())
        return (time.perf_counter() - start) / calls, result

    library.finish(None)
    cold, result = batch(1)
    sample = library.get(result.ravel()[:: result.size // 999 + 1])
    del result
    calls = max(1, min(200, round(0.003 / batch(1)[0])))
    return statistics.median(batch(calls)[0] for _ in range(3)), cold, sample


def sweep(size, seed, pattern):
    ours, other = peer("clarray"), peer("cupy" if on_gpu() else "numpy")
    rows = int(size**0.5 * np.random.default_rng(seed).uniform(0.8, 1.25)) | 1
    shape = rows, size // rows | 1
    cases = [(dtype, e, e) for e, dtypes in OPERATIONS.items() for dtype in dtypes.split()]
    cases += [("f4", expression, "a / b") for expression in INTERFACES]
    cases = [case for case in cases if any(part in f"{case[1]} {case[0]}" for part in pattern)]
    for dtype in dict.fromkeys(case[0] for case in cases):
        mine, theirs = variables(ours, shape, dtype), variables(other, shape, dtype)
        mine["op"] = cx.configure(np.divide, mine["a"], mine["b"])
        for _, expression, their_expression in (case for case in cases if case[0] == dtype):
            seconds, cold, sample = measure(ours, expression, mine)
            their_seconds, _, expected = measure(other, their_expression, theirs)
            agrees = np.allclose(sample, expected, 2e-2 if dtype == "f2" else 1e-3, 1e-5)
            with cx.profile() as profile:
                eval(expression, mine).wait()
            rate = sum(kernel.nbytes for kernel in profile.kernels) / seconds / 1e9
            yield their_seconds / seconds, expression, dtype, size, seconds, their_seconds, cold, rate, agrees
        del mine, theirs
        ours.release(), other.release()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sizes", nargs="+", type=float, default=[1e3, 2**20, 3e7] if on_gpu() else [1e3, 4e6]
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", default=[""], help="parts of an expression or dtype")
    options = parser.parse_args()
    print(cx.current_context().device)
    for size in options.sizes:
        print(
            "\n| ratio | expression | dtype | elements | ms | peer ms | first call ms | GB/s | |\n"
            + "| --- " * 9
            + "|"
        )
        for ratio, expression, dtype, n, *times, rate, agrees in sorted(
            sweep(int(size), options.seed, options.only)
        ):
            cells = [
                f"{ratio:.2f}",
                expression,
                dtype,
                f"{n:.0e}",
                *(f"{t * 1e3:.3g}" for t in times),
                f"{rate:.0f}",
            ]
            print("| " + " | ".join([*cells, "" if agrees else "DIFFERS"]) + " |", flush=True)


if __name__ == "__main__":
    main()
