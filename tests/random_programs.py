"""Random programs of operations, views, writes, deletions and reads, run on NumPy and on the device."""

import operator

import numpy as np

import clarray_ext as cx
from tests.support import assert_same, random_array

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

    def __init__(self, seed, dtypes):
        self.rng = np.random.default_rng(seed)
        self.dtypes, self.pairs, self.log = dtypes, [], [f"seed {seed}"]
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

    def both(self, function, *operands):
        return tuple(function(*(pair[side] for pair in operands)) for side in (0, 1))

    def keep(self, function, *operands):
        self.pairs.append(self.both(function, *operands))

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
    host = np.array(random_array(p.rng, p.shape, p.choose(p.dtypes)), order=p.choose("CCF"))
    p.pairs.append((host, cx.asarray(host)))


@action(6)
def binary(p):
    x = p.pick()
    p.keep(p.choose(BINARY), x, p.partner(x[0]))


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
        p.both(p.choose(IN_PLACE), x, p.partner(x[0]))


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
        form = p.choose([lambda a: a[source], lambda a: a[source] * 2 + a[target], lambda a: (a + 1)[source]])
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
