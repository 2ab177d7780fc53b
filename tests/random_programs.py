"""Random programs of operations, views, writes, deletions and reads, run on NumPy and on the device.

For a long run: `python -m tests.random_programs FIRST_SEED COUNT [STEPS] [DATA_SETS]`.
"""

import operator
import sys
import warnings

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import clarray_ext as cx
from clarray_ext.graph import launcher, policy, write
from tests.support import assert_same, random_array

DTYPE_SETS = [["i4"], ["f4"], ["u1"], ["i2", "f4"], ["f2"], ["i8", "f8"], ["c8", "f4"], ["?", "u2", "i1"]]
DTYPE_SETS += [["u4", "u8"], ["c16"]]
SHAPES = [(6, 5), (37,), (3, 4, 5), (4, 64), (33, 33), (2, 130), ()]
BINARY = [operator.add, operator.sub, operator.mul, np.maximum, np.minimum]
IN_PLACE = [operator.iadd, operator.isub, operator.imul]
ACTIONS = []


def action(weight):
    def register(function):
        ACTIONS.extend([function] * weight)
        return function

    return register


class Program:
    """`pairs` holds each live array twice: (NumPy's, ours)."""

    def __init__(self, seed, data_seed=0):
        self.rng, self.data = np.random.default_rng(seed), np.random.default_rng([seed, data_seed])
        self.dtypes = DTYPE_SETS[seed % len(DTYPE_SETS)]
        self.pairs, self.log = [], [f"seed {seed}, data {data_seed}"]
        self.shape = self.choose(SHAPES)
        for _ in range(2):
            create(self)

    def choose(self, items):
        return items[self.rng.integers(len(items))]

    def pick(self, condition=lambda host: True):
        matches = [pair for pair in self.pairs if condition(pair[0])]
        return self.choose(matches) if matches else None

    def partner(self, host):
        """An operand that broadcasts to `host` and casts to its dtype."""

        def fits(other):
            tail = host.shape[host.ndim - other.ndim :]
            shaped = other.ndim <= host.ndim and all(
                n in (1, m) for n, m in zip(other.shape, tail, strict=True)
            )
            return shaped and np.can_cast(np.result_type(other, host), host.dtype, "same_kind")

        scalar = int(self.rng.integers(1, 9))
        return (self.rng.random() < 0.8 and self.pick(fits)) or (scalar, scalar)

    def both(self, function, *operands, ours=None):
        """Where NumPy refuses, we must refuse likewise, and the result is None."""
        try:
            expected = function(*(pair[0] for pair in operands))
        except (TypeError, ValueError, IndexError, OverflowError) as error:
            kind = next(k for k in (IndexError, TypeError, ValueError, OverflowError) if isinstance(error, k))
            with pytest.raises(kind):
                (ours or function)(*(pair[1] for pair in operands))
            return None
        return expected, (ours or function)(*(pair[1] for pair in operands))

    def keep(self, function, *operands, ours=None):
        pair = self.both(function, *operands, ours=ours)
        if pair and 0 < pair[0].size < 20_000:
            self.pairs.append(pair)
        elif pair:
            self.check(pair)

    def arithmetic(self, choices, host):
        # NumPy's complex product uses fused multiply-adds on some CPUs.
        return self.choose(choices[:2] if host.dtype.kind == "c" else choices)

    def indices(self, host):
        """Positions along the first axis, on the host or on the device."""
        positions = self.data.integers(-len(host), len(host), 5)
        return positions, self.choose([np.asarray, cx.asarray])(positions)

    def slices(self, shape, lengths=None):
        key = []
        for axis, n in enumerate(shape):
            length = lengths[axis] if lengths else int(self.rng.integers((n + 1) // 2, n + 1))
            step = self.choose([1, 1, 1, -1, 2]) if 2 * length <= n + 1 else self.choose([1, 1, 1, -1])
            span = (length - 1) * abs(step) + 1
            start = int(self.rng.integers(0, n - span + 1))
            forward = slice(start, start + span, step)
            key.append(forward if step > 0 else slice(start + span - 1, start - 1 if start else None, step))
        return (*key, ...)

    def check(self, pair):
        assert_same(pair[1], pair[0], "; ".join(self.log), signed_zeros=False)

    def run(self, steps):
        for _ in range(steps):
            step = self.choose(ACTIONS)
            self.log.append(step.__name__)
            step(self)
        for pair in self.pairs:
            self.check(pair)


def writable(host):
    return isinstance(host, np.ndarray) and host.flags.writeable


@action(1)
def create(p):
    host = np.array(random_array(p.data, p.shape, p.choose(p.dtypes)), order=p.choose("CCF"))
    p.pairs.append((host, cx.asarray(host)))


@action(6)
def binary(p):
    x = p.pick()
    p.keep(p.arithmetic(BINARY, x[0]), x, p.partner(x[0]))


@action(1)
def select(p):
    x = p.pick()
    p.keep(lambda a, b, c: np.where(a > b, a, c), x, p.partner(x[0]), p.partner(x[0]))


@action(1)
def copy(p):
    order = p.choose("CFK")
    p.keep(lambda a: a.copy(order), p.pick())


@action(3)
def sliced(p):
    x = p.pick()
    key = p.slices(x[0].shape)
    p.keep(lambda a: a[key], x)


@action(1)
def row(p):
    if x := p.pick(lambda host: host.ndim):
        position = int(p.rng.integers(len(x[0])))
        p.keep(lambda a: a[position], x)


@action(1)
def transposed(p):
    x = p.pick()
    order = tuple(p.rng.permutation(x[0].ndim).tolist())
    p.keep(lambda a: a.transpose(order), x)


@action(1)
def reshaped(p):
    if x := p.pick(lambda host: host.ndim):
        shape = p.choose([(-1,), x[0].shape[::-1], (x[0].shape[0], -1), (1, -1)])
        p.keep(lambda a: a.reshape(shape), x)


@action(1)
def reduced(p):
    if x := p.pick(lambda host: host.ndim):
        axis, function = int(p.rng.integers(x[0].ndim)), p.choose([np.max, np.min])
        p.keep(lambda a: function(a, axis, keepdims=True), x)


@action(3)
def in_place(p):
    if x := p.pick(writable):
        p.both(p.arithmetic(IN_PLACE, x[0]), x, p.partner(x[0]))


@action(1)
def out(p):
    if x := p.pick(writable):
        mask, masked = p.partner(x[0]), p.rng.random() < 0.5
        p.both(
            lambda a, b, m: np.add(b, a, out=a, where=(a > m) if masked else True), x, p.partner(x[0]), mask
        )


@action(2)
def assign(p):
    if x := p.pick(writable):
        key = p.slices(x[0].shape)
        p.both(lambda a, b: a.__setitem__(key, b), x, p.partner(x[0][key]))


@action(2)
def shift(p):
    """A write that overlaps what it reads."""
    if x := p.pick(writable):
        target = p.slices(x[0].shape)
        source = p.slices(x[0].shape, x[0][target].shape)
        form = p.choose(
            [lambda a: a[source], lambda a: a[source] + a[source] + a[target], lambda a: (a + 1)[source]]
        )
        p.both(lambda a: a.__setitem__(target, form(a)), x)


@action(3)
def delete(p):
    if len(p.pairs) > 2:
        del p.pairs[p.rng.integers(len(p.pairs))]


@action(1)
def read(p):
    p.check(p.pick())


@action(1)
def wait(p):
    cx.synchronize() if p.rng.random() < 0.2 else p.pick()[1].wait()


def real(host):
    return host.dtype.kind != "c" and host.ndim


@action(1)
def cast(p):
    x, dtype = p.pick(), p.choose(p.dtypes)
    if x[0].dtype.kind not in "fc" or np.dtype(dtype).kind in "fcb":  # the other casts may be undefined
        p.keep(lambda a: a.astype(dtype), x)


@action(1)
def summed(p):
    if x := p.pick(lambda host: host.ndim and host.dtype.kind in "biu"):
        axis, function = int(p.rng.integers(x[0].ndim)), p.choose([np.sum, np.cumsum])
        p.keep(lambda a: function(a, axis, a.dtype), x)


@action(1)
def gather(p):
    if x := p.pick(lambda host: host.ndim):
        # NumPy promises no memory order here, and a later reshape aliases or not by that order.
        p.keep(lambda a, i: a[i].copy(), x, p.indices(x[0]))


@action(1)
def scatter(p):
    if x := p.pick(lambda host: writable(host) and host.ndim):
        # NumPy's result is unspecified if the value overlaps the target.
        p.both(lambda a, i, v: a.__setitem__(i, np.copy(v)), x, p.indices(x[0]), p.partner(x[0][0]))


@action(1)
def masked(p):
    if x := p.pick(real):
        other = p.partner(x[0])
        p.check(p.both(lambda a, b: a[a > b], x, other))
        p.both(lambda a, b: a.__setitem__(a < b, 1), x, other)


@action(1)
def rearranged(p):
    if x := p.pick(real):
        forms = [
            lambda a: np.roll(a, 2, -1),
            lambda a: np.concatenate([a, a[::-1]])[1 : len(a) + 1],
            lambda a: np.pad(a, 1, "edge")[(slice(2, None),) * a.ndim],
            lambda a: np.sort(a, 0),
        ]
        form = p.choose(forms)
        p.keep(lambda a: form(a).copy(), x)


@action(1)
def with_options(p):
    def ours(a, b):
        with cx.options(saturate=True, activation="relu"):
            return a - b

    def numpys(a, b):
        exact = np.asarray(a).astype(object) - np.asarray(b).astype(object)
        return np.array(np.clip(exact, 0, np.iinfo(a.dtype).max), a.dtype)

    if x := p.pick(lambda host: host.ndim and host.dtype.kind in "iu"):
        p.check(
            p.both(
                numpys,
                x,
                p.pick(lambda host: host.shape == x[0].shape and host.dtype == x[0].dtype),
                ours=ours,
            )
        )


@action(1)
def quantized(p):
    def ours(a):
        return cx.quantize(a.astype("f4"), "qasymm8", scale=0.25, zero_point=3).dequantize().copy()

    def numpys(a):
        codes = np.clip(np.nan_to_num(np.rint(a.astype("f4") * 4)), -3, 252)
        return (codes / 4).copy()

    if x := p.pick(real):
        p.keep(numpys, x, ours=ours)


@action(1)
def filtered(p):
    if x := p.pick(lambda host: host.ndim == 2 and host.dtype.kind in "iuf"):
        p.keep(
            lambda a: sliding_window_view(np.pad(a, 1, "edge"), (3, 3)).max((2, 3)).copy(),
            x,
            ours=lambda a: cx.image.nonlinear_filter(a, "max").copy(),
        )


def _reverse_rows(a):
    a[...] = a[::-1].copy()


@action(1)
def on_the_host(p):
    if x := p.pick(lambda host: writable(host) and host.ndim):
        with cx.options(fallback="ignore"):
            p.both(_reverse_rows, x, ours=lambda a: cx.dispatch.run(_reverse_rows, (a,), {}))


def run_program(seed, limit, steps, data_seed=0):
    with pytest.MonkeyPatch.context() as patch, cx.options(max_fused_ops=limit), np.errstate(all="ignore"):
        if seed % 3:  # the paths that are otherwise only for large arrays and frequent graphs
            patch.setattr(policy, "LARGE", 1)
            patch.setattr(write, "SWAP_BYTES", 1)
            patch.setattr(launcher, "USES_BEFORE_MATCHER", 2)
        with warnings.catch_warnings(action="ignore", category=np.exceptions.ComplexWarning):
            Program(seed, data_seed).run(steps)


def main(first, count, steps=12, data_sets=1):
    failures = 0
    for seed in range(first, first + count):
        try:
            for data_seed in range(data_sets):
                run_program(seed, (1, 3, 64)[seed // 30 % 3], steps, data_seed)
        except (Exception, pytest.fail.Exception) as error:
            failures += 1
            print(f"seed {seed}: {error!r}"[:600], flush=True)
    print(f"{count} programs on {data_sets} data sets each: {failures} failed")
    return failures


if __name__ == "__main__":
    sys.exit(bool(main(*map(int, sys.argv[1:]))))
