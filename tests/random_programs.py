"""Random programs of operations, views, writes, deletions and reads, run on NumPy and on the device.

A kernel takes twenty times longer to build than a program takes to run, and nearly every new graph or
layout is a new kernel. So a long run goes in batches: the programs of one batch differ in their actions'
order and operands and in their data, but share a small vocabulary, and with it most of their kernels.

`python -m tests.random_programs FIRST_SEED COUNT`. A seed gives the same program in any range.
"""

import argparse
import operator
import sys
import time
import warnings
from collections import Counter
from contextlib import nullcontext

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided, sliding_window_view

import clarray_ext as cx
from clarray_ext.capture import routines
from clarray_ext.cl import programs
from clarray_ext.cl.queue import KernelQueue
from clarray_ext.codegen import limits, plans
from clarray_ext.kernels import rows
from clarray_ext.ndarray import dispatch
from tests import graph_checker
from tests.support import assert_same, masked_context, random_array

# The three lengths share no factor, so consecutive batches go through every combination.
DTYPE_SETS = [["i4"], ["f4"], ["u1"], ["i2", "f4"], ["f2"], ["i8", "f8"], ["c8", "f4"], ["u2", "?"]]
DTYPE_SETS += [["u4", "u8"], ["c16"], ["i1", "u1"], ["f8"], ["?"]]
SHAPES = [(6, 5), (37,), (3, 4, 5), (4, 64), (33, 33), (), (2, 130), (300,), (16, 16), (2, 3, 32), (17, 3)]
LIMITS = [512, 3, 1]
BATCH, STEPS = 1000, 8

BINARY = [operator.add, operator.sub, operator.mul, np.maximum, np.minimum]
IN_PLACE = [operator.iadd, operator.isub, operator.imul]
ACTIONS = []


def action(weight, needs=lambda host: True):
    """Register a step, which is given a random live array that has what it `needs`."""

    def register(function):
        function.needs = needs
        ACTIONS.extend([function] * weight)
        return function

    return register


def choose(rng, items):
    return items[rng.integers(len(items))]


class Vocabulary:
    """Everything: any action, with any parameters."""

    def __init__(self, number):
        self.number, self.actions = number, ACTIONS
        self.dtypes, self.shape, self.limit = (c[number % len(c)] for c in (DTYPE_SETS, SHAPES, LIMITS))

    def style(self, program, name):
        """The generator for the choices that change an action's kernels, such as its operation or axis."""
        return program.rng


class SmallVocabulary(Vocabulary):
    """Arithmetic, a view, a write and a few other actions, each always with the same parameters."""

    def __init__(self, number):
        super().__init__(number)
        examples = [np.empty(self.shape, dtype) for dtype in self.dtypes]
        usable = [step for step in dict.fromkeys(ACTIONS) if any(map(step.needs, examples))]
        self.actions = [expression if number % 2 else binary, delete, read if number % 4 else wait]
        # Dealt in turn, so that no action is left out by chance.
        for kind, turn in (VIEWS, number), (WRITES, number), (OTHERS, number), (OTHERS, 3 * number + 5):
            dealt = (kind[(turn + k) % len(kind)] for k in range(len(kind)))
            self.actions += [step for step in dealt if step in usable and step not in self.actions][:1]

    def style(self, program, name):
        return np.random.default_rng([self.number, *name.encode()])


class Program:
    """`pairs` holds each live array twice: (NumPy's, ours). `log` has each action and its operands."""

    def __init__(self, seed, vocabulary):
        self.rng, self.data = np.random.default_rng(seed), np.random.default_rng([seed, 1])
        self.seed, self.vocabulary = seed, vocabulary
        self.uses_jit = seed % 7 == 3
        self.pairs, self.calls, self.log = [], [], []
        for name in ("first", "second"):
            self.style = vocabulary.style(self, name)
            self.add_array(vocabulary.dtypes[-(name == "second")])

    def add_array(self, dtype):
        host = np.array(random_array(self.data, self.vocabulary.shape, dtype), order=self.choose("CCCF"))
        self.pairs.append((host, cx.asarray(host)))

    def choose(self, items):
        return choose(self.style, items)

    def pick(self, condition):
        matches = [number for number, pair in enumerate(self.pairs) if condition(pair[0])]
        if not matches:
            return None
        self.log.append(choose(self.rng, matches))
        return self.pairs[self.log[-1]]

    def partner(self, host):
        """An operand that broadcasts to `host` and casts to its dtype."""

        def fits(other):
            tail = host.shape[host.ndim - other.ndim :]
            shaped = other.ndim <= host.ndim and all(
                n in (1, m) for n, m in zip(other.shape, tail, strict=True)
            )
            return shaped and np.can_cast(np.result_type(other, host), host.dtype, "same_kind")

        scalar = int(self.data.integers(1, 9))
        return (self.style.random() < 0.8 and self.pick(fits)) or (scalar, scalar)

    def both(self, function, *operands, ours=None):
        """Where NumPy refuses, we must refuse likewise, and the result is None."""
        try:
            expected = function(*(pair[0] for pair in operands))
        except (TypeError, ValueError, IndexError, OverflowError) as error:
            kind = next(k for k in (IndexError, TypeError, ValueError, OverflowError) if isinstance(error, k))
            with pytest.raises(kind):
                (ours or function)(*(pair[1] for pair in operands))
            return None
        ours, given = ours or function, [pair[1] for pair in operands]
        return expected, self.under_jit(ours, given) if self.uses_jit else ours(*given)

    def under_jit(self, function, given):
        """The results are compared with NumPy's bit for bit, as the plain function's are."""
        try:
            return cx.jit(function)(*given)
        except cx.ValueReadError:
            return function(*given)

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
            length = lengths[axis] if lengths else int(self.style.integers((n + 1) // 2, n + 1))
            step = self.choose([1, 1, 1, -1, 2]) if 2 * length <= n + 1 else self.choose([1, 1, 1, -1])
            span = (length - 1) * abs(step) + 1
            start = int(self.style.integers(0, n - span + 1))
            forward = slice(start, start + span, step)
            key.append(forward if step > 0 else slice(start + span - 1, start - 1 if start else None, step))
        return (*key, ...)

    def check(self, pair):
        assert_same(pair[1], pair[0], self.describe(), signed_zeros=False)

    def describe(self):
        return f"seed {self.seed}: {' '.join(map(str, self.log))}"

    def run(self, steps):
        while steps:
            step = choose(self.rng, self.vocabulary.actions)
            if any(step.needs(host) for host, _ in self.pairs) and (
                step is not delete or len(self.pairs) > 2
            ):
                self.log.append(step.__name__)
                self.style = self.vocabulary.style(self, step.__name__)
                step(self, self.pick(step.needs))
                steps -= 1
        for pair in self.pairs[::-1]:  # the newest first, while what it is made of is still pending
            self.check(pair)


def writable(host):
    return isinstance(host, np.ndarray) and host.flags.writeable


def has_axes(host):
    return host.ndim


def has_writable_rows(host):
    return host.ndim and writable(host)


def real(host):
    return host.dtype.kind != "c" and host.ndim


@action(1)
def create(p, x):
    p.add_array(x[0].dtype)


@action(6)
def binary(p, x):
    p.keep(p.arithmetic(BINARY, x[0]), x, p.partner(x[0]))


@action(2)
def expression(p, x):
    inner, outer = p.arithmetic(BINARY, x[0]), p.arithmetic(BINARY, x[0])
    p.keep(lambda a, b: outer(inner(a, b), a), x, p.partner(x[0]))


@action(1)
def select(p, x):
    p.keep(lambda a, b, c: np.where(a > b, a, c), x, p.partner(x[0]), p.partner(x[0]))


@action(1)
def copy(p, x):
    order = p.choose("CFK")
    p.keep(lambda a: a.copy(order), x)


@action(3)
def sliced(p, x):
    key = p.slices(x[0].shape)
    p.keep(lambda a: a[key], x)


@action(1, lambda host: host.ndim < 4)
def new_axis(p, x):
    key = (slice(None),) * p.choose(range(x[0].ndim + 1)) + (None,)
    p.keep(lambda a: a[key], x)


@action(2, has_writable_rows)
def sweep(p, x):
    """A loop whose lengths and offsets change, so that its plans and tapes become general."""

    def shrink(a, n):
        a[n:] = np.maximum(a[n:], a[n - 1]) if a.dtype.kind != "c" else a[n:] - a[n - 1]

    def shift(a, n):
        a[1 : n + 1] = a[:n] + a[1 : n + 1]

    def fold(a, n):
        a[n] = a[:n].max(0) if a.dtype.kind != "c" else a[n - 1]

    step = p.choose([shrink, shift, fold])
    for n in p.data.integers(1, len(x[0]), 4).tolist() if len(x[0]) > 1 else ():
        p.both(lambda a, n=n: step(a, n), x)


@action(1, has_axes)
def row(p, x):
    position = int(p.data.integers(len(x[0])))
    p.keep(lambda a: a[position], x)


@action(1, lambda host: host.ndim > 1)
def transposed(p, x):
    order = p.style.permutation(x[0].ndim).tolist()
    order = order[::-1] if order == sorted(order) else order
    p.keep(lambda a: a.transpose(order), x)


@action(1, has_axes)
def reshaped(p, x):
    shape = p.choose([(-1,), x[0].shape[::-1], (x[0].shape[0], -1), (1, -1)])
    p.keep(lambda a: a.reshape(shape), x)


@action(1, has_axes)
def reduced(p, x):
    function, axis = p.choose([np.max, np.min]), p.choose(range(x[0].ndim))
    p.keep(lambda a: function(a, axis, keepdims=True), x)


@action(3, writable)
def in_place(p, x):
    p.both(p.arithmetic(IN_PLACE, x[0]), x, p.partner(x[0]))


@action(1, writable)
def out(p, x):
    masked = p.choose((False, True))
    other = p.partner(x[0])
    mask = p.partner(x[0]) if masked else other
    p.both(lambda a, b, m: np.add(b, a, out=a, where=(a > m) if masked else True), x, other, mask)


@action(2, writable)
def assign(p, x):
    key = p.slices(x[0].shape)
    p.both(lambda a, b: a.__setitem__(key, b), x, p.partner(x[0][key]))


@action(2, writable)
def shift(p, x):
    """A write that overlaps what it reads."""
    form = p.choose(
        [lambda a: a[source], lambda a: a[source] + a[source] + a[target], lambda a: (a + 1)[source]]
    )
    target = p.slices(x[0].shape)
    source = p.slices(x[0].shape, x[0][target].shape)
    # Without the copy, NumPy smears values in `a[::2] = a[:3]`, where both sides start at one element.
    p.both(
        lambda a: a.__setitem__(target, np.copy(form(a))), x, ours=lambda a: a.__setitem__(target, form(a))
    )


@action(3)
def delete(p, x):
    p.pairs = [pair for pair in p.pairs if pair is not x]


@action(1)
def read(p, x):
    p.check(x)


@action(1)
def wait(p, x):
    cx.synchronize() if p.style.random() < 0.3 else x[1].wait()


@action(1)
def cast(p, x):
    dtype = p.choose(p.vocabulary.dtypes)
    undefined = x[0].dtype.kind in "fc" and np.dtype(dtype).kind in "iu"
    p.keep(lambda a: a.astype(bool if undefined else dtype), x)


@action(1, lambda host: host.ndim and host.dtype.kind in "biu")
def summed(p, x):
    function, axis = p.choose([np.sum, np.cumsum]), p.choose(range(x[0].ndim))
    p.keep(lambda a: function(a, axis, a.dtype), x)


@action(1, has_axes)
def gather(p, x):
    # NumPy promises no memory order here, and a later reshape aliases or not by that order.
    p.keep(lambda a, i: a[i].copy(), x, p.indices(x[0]))


@action(1, has_writable_rows)
def scatter(p, x):
    # NumPy's result is unspecified if the value overlaps the target.
    p.both(lambda a, i, v: a.__setitem__(i, np.copy(v)), x, p.indices(x[0]), p.partner(x[0][0]))


@action(1, real)
def masked(p, x):
    other = p.partner(x[0])
    p.check(p.both(lambda a, b: a[a > b], x, other))
    p.both(lambda a, b: a.__setitem__(a < b, 1), x, other)
    p.both(lambda a, b: a.__setitem__(a > b, np.maximum(a[a > b], a.dtype.type(1))), x, other)


REARRANGEMENTS = [
    lambda a: np.roll(a, 2, -1),
    lambda a: np.concatenate([a, a[::-1]])[1 : len(a) + 1],
    lambda a: np.pad(a, 1, "edge")[(slice(2, None),) * a.ndim],
    lambda a: np.sort(a, 0),
    lambda a: np.take(a, [0, -1, 0], -1),
    lambda a: np.max(a, -1),
    lambda a: np.argmin(a, 0),
]
SUMS = [np.sum, np.mean, lambda a: a.sum(0), lambda a: a.mean(-1), lambda a: np.cumsum(a, -1)]


@action(1, real)
def rearranged(p, x):
    form = p.choose(REARRANGEMENTS)
    p.calls.append((form, x[1]._layout))
    p.keep(lambda a: form(a).copy(), x)


def _fresh(p, layout):
    """New data in a given layout, computed or pending."""
    start = int(p.data.integers(2)) - layout.low
    flat = random_array(p.data, layout.high - layout.low + 2, layout.dtype)
    ours = cx.asarray(flat)
    if p.data.random() < 0.3:
        flat, ours = flat + flat, ours + ours
    strides = [stride * flat.itemsize for stride in layout.strides]
    return as_strided(flat[start:], layout.shape, strides), ours._view(layout, start)


def _check_sum(p, form, host, ours):
    """Float sums are taken in another order than NumPy's, so compare them with a wider one."""
    expected = np.asarray(form(host))
    if expected.dtype.kind not in "fc":
        return p.check((expected, ours))
    assert (ours.shape, ours.dtype) == (expected.shape, expected.dtype), p.describe()
    wide = host.astype(np.clongdouble)
    bound = 8 * np.finfo(expected.dtype).eps * form(abs(wide))
    assert np.all(abs(ours.get() - form(wide)) <= bound), p.describe()


@action(2, has_axes)
def repeated(p, x):
    """A new routine call or an earlier one, several times with the same layouts and on other data."""
    p.calls.append((p.choose(SUMS + REARRANGEMENTS if real(x[0]) else SUMS), x[1]._layout))
    p.log.append(int(p.rng.integers(len(p.calls))))
    form, layout = p.calls[p.log[-1]]
    for host, ours in [(host, form(ours)) for host, ours in (_fresh(p, layout) for _ in range(4))]:
        _check_sum(p, form, host, ours) if form in SUMS else p.check((form(host), ours))


@action(1, lambda host: host.ndim and host.dtype.kind in "iu")
def with_options(p, x):
    def ours(a, b):
        with cx.options(saturate=True, activation="relu"):
            return a - b

    def numpys(a, b):
        exact = np.asarray(a).astype(object) - np.asarray(b).astype(object)
        return np.array(np.clip(exact, 0, np.iinfo(a.dtype).max), a.dtype)

    other = p.pick(lambda host: host.shape == x[0].shape and host.dtype == x[0].dtype)
    p.check(p.both(numpys, x, other, ours=ours))


@action(1, real)
def quantized(p, x):
    def ours(a):
        return cx.quantize(a.astype("f4"), "qasymm8", scale=0.25, zero_point=3).dequantize().copy()

    def numpys(a):
        codes = np.clip(np.nan_to_num(np.rint(a.astype("f4") * 4)), -3, 252)
        return (codes / 4).copy()

    p.keep(numpys, x, ours=ours)


@action(1, lambda host: host.ndim == 2 and host.dtype.kind in "iuf")
def filtered(p, x):
    name = p.choose(["max", "min"])
    p.keep(
        lambda a: getattr(np, name)(sliding_window_view(np.pad(a, 1, "edge"), (3, 3)), (2, 3)).copy(),
        x,
        ours=lambda a: cx.image.nonlinear_filter(a, name).copy(),
    )


def _reverse_rows(a):
    a[...] = a[::-1].copy()


@action(1, has_writable_rows)
def on_the_host(p, x):
    with cx.options(fallback="ignore"):
        _reverse_rows(x[0])
        dispatch.run(_reverse_rows, (x[1],), {})


VIEWS = [sliced, transposed, sliced, row, reshaped, new_axis, new_axis]
WRITES = [in_place, shift, assign, in_place, shift, out, scatter, sweep]
OTHERS = [repeated, with_options, reduced, filtered, gather, quantized, select, on_the_host, summed, masked]
OTHERS += [rearranged, repeated, cast, filtered, copy, reduced, create]


def run_program(program, steps):
    vocabulary = program.vocabulary
    with pytest.MonkeyPatch.context() as patch, cx.options(max_fused_ops=vocabulary.limit):
        if (
            vocabulary.number % 8 > 2
        ):  # the paths that are otherwise only for large arrays and frequent graphs
            patch.setattr(limits, "LARGE", 1)
            patch.setattr(limits, "GPU_SMALL", 0)
            patch.setattr(plans, "EXACT_BEFORE_GENERAL", 1)
            patch.setattr(routines, "EXACT_BEFORE_GENERAL", 1)
            patch.setattr(routines, "CALLS_BEFORE_TAPE", 1)
            patch.setattr(rows, "CPU_SHORTEST", 16)
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore", np.exceptions.ComplexWarning)
            program.run(steps)


class Tally:
    """What a run did. Programs that differ only in their data and scalars do not count as distinct."""

    def __init__(self, patch):
        self.counts, self.actions, self.limits = Counter(), Counter(), Counter()
        self.programs, self.sequences, self.kernels = set(), set(), set()
        launch, build = KernelQueue.launch, programs.build_kernel

        def counted_launch(*arguments):
            self.counts["launches"] += 1
            return launch(*arguments)

        def counted_build(context, device, source, *rest):
            self.counts["builds"] += 1
            self.kernels.add(hash(source))
            return build(context, device, source, *rest)

        patch.setattr(KernelQueue, "launch", counted_launch)
        patch.setattr(programs, "build_kernel", counted_build)

    def add(self, program):
        vocabulary, names = program.vocabulary, [entry for entry in program.log if isinstance(entry, str)]
        self.programs.add(hash((*vocabulary.dtypes, vocabulary.shape, *program.log)))
        self.sequences.add(hash(tuple(names)))
        self.actions.update(names)
        self.limits[vocabulary.limit] += 1

    def __str__(self):
        return (
            f"{self.limits.total()} programs, {len(self.programs)} distinct, "
            f"{len(self.sequences)} distinct action sequences, {self.counts['launches']} launches, "
            f"{len(self.kernels)} distinct kernels in {self.counts['builds']} builds, "
            f"{self.counts['failures']} failures"
        )


def main(first, count, steps=STEPS, batch=BATCH, as_gpu=False):
    start = time.process_time()
    with pytest.MonkeyPatch.context() as patch, masked_context(is_cpu=False) if as_gpu else nullcontext():
        tally = Tally(patch)
        graph_checker.install(patch)
        for seed in range(first, first + count):
            program = Program(seed, SmallVocabulary(seed // batch) if batch else Vocabulary(seed))
            try:
                run_program(program, steps)
            except (Exception, pytest.fail.Exception) as error:
                tally.counts["failures"] += 1
                print(f"FAILED {program.describe()}: {error!r}"[:800], flush=True)
            tally.add(program)
            if (seed + 1) % BATCH == 0:
                print(f"to seed {seed}, {time.process_time() - start:.0f} s of CPU: {tally}", flush=True)
    print(f"programs by graph limit: {dict(tally.limits)}\nactions: {dict(tally.actions)}\n{tally}")
    return tally


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int)
    parser.add_argument("--steps", type=int, default=STEPS, help="actions in each program")
    parser.add_argument(
        "--batch", type=int, default=BATCH, help="programs for each vocabulary; 0 lifts its limits"
    )
    parser.add_argument("--as-gpu", action="store_true", help="with the kernels that a GPU gets")
    sys.exit(bool(main(**vars(parser.parse_args())).counts["failures"]))
