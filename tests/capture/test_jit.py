"""`cx.jit` equals the plain function bit for bit, and runs its Python only once."""

import functools
import math
import weakref
from collections import deque, namedtuple
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import clarray_ext as cx
from clarray_ext.api import jit
from clarray_ext.capture.nesting import leaves, map_nested
from tests.support import assert_same

GAIN = 2


def counted(function, **options):
    """The function under jit, with a list that grows when its Python runs."""
    runs = []

    @functools.wraps(function)
    def body(*args, **kwargs):
        runs.append(0)
        return function(*args, **kwargs)

    return cx.jit(body, **options), runs


def assert_all_same(actual, expected):
    assert map_nested(type, actual) == map_nested(type, expected)
    for ours, plain in zip(leaves(actual), leaves(expected), strict=True):
        if isinstance(plain, cx.CLArray):
            assert_same(ours, plain.get())
            assert (ours.strides, cx.isscalar(ours)) == (plain.strides, cx.isscalar(plain))
        else:
            assert ours == plain


def in_place(a, b, s):
    a += b * s
    a[1:-1] = a[2:] - a[:-2]
    b[0, 0] = s
    return a.sum(), a[::2]


def masked(a, b, s):
    m = a > s
    a[m] = a[m] * b[m] + s


Pair = namedtuple("Pair", "low high")
FUNCTIONS = {
    "arithmetic": lambda a, b, s: np.exp(a * s) / (1 - s**2 + b * b) - np.float32(2) * s,
    "host scalars": lambda a, b, s: a * np.sqrt(1 + s * s) + abs(-s) / 3 + b**s,
    "routines": lambda a, b, s: np.clip(np.where(a > s, a, s), -s, 1).mean(0) @ b.T,
    "nested": lambda a, b, s: {"pair": Pair(a.min(), a.max()), "more": [a.T, (None, "text", 3, s * 2)]},
    "sorted": lambda a, b, s: np.take_along_axis(np.sort(a * s), b.argsort(), 1).cumsum(0),
    "joined": lambda a, b, s: np.concatenate([a * s, np.roll(b, 1, 0), cx.full((1, 7), s, "f4")]),
    "in place": in_place,
    "masked": masked,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_results_and_changes_equal_the_plain_functions(name, rng):
    function, (fast, runs) = FUNCTIONS[name], counted(FUNCTIONS[name])
    for scalar in (0.3, 0.4, 0.7):
        values = rng.random((2, 5, 7), "f4")
        outcomes = []
        for call in (fast, function):
            a, b = cx.asarray(values[0]), cx.asarray(values[1]) + 0
            earlier = a * 2
            outcomes.append((call(a, b, scalar), a, b, earlier))
        assert_all_same(*outcomes)
    assert len(runs) == 1


def test_results_alias_as_the_function_made_them():
    outside = cx.zeros(3)

    @cx.jit
    def function(a):
        doubled = a * 2
        return a, a[1:], doubled, doubled[1:], doubled, outside, outside[1:]

    kept = []
    for _ in range(3):
        x = cx.ones(3)
        same, tail, doubled, doubled_tail, again, itself, outside_tail = function(x)
        assert same is x and again is doubled and itself is outside
        tail[0], doubled_tail[0], outside_tail[0] = 7, len(kept), 5
        assert (x.tolist(), outside.tolist()) == ([1, 7, 1], [0, 5, 0])
        kept.append(doubled)
    assert [array.tolist() for array in kept] == [[2, k, 2] for k in range(3)]


def test_arguments_that_share_memory():
    def shift(a, b):
        a += b
        return b.sum()

    fast = cx.jit(shift)
    for views in (lambda x: (x[:4], x[4:] + 0), lambda x: (x[:4], x[2:6]), lambda x: (x[:4], x[:4])) * 2:
        host, ours = np.arange(8), cx.arange(8)
        assert fast(*views(ours)) == shift(*views(host))
        assert_same(ours, host)


def test_closed_over_arrays_are_read_and_written_at_each_call():
    weights, total = {"w": cx.ones(3) * 2}, cx.zeros(3)

    def step(x):
        total[...] += x * weights["w"].T

    fast, runs = counted(step)
    for k in range(1, 4):
        before = total + 0
        fast(cx.full(3, 1.0))
        weights["w"] += 1
        assert (before[0], total[0]) == (sum(range(2, k + 1)), sum(range(2, k + 2)))
    assert len(runs) == 1
    fast(total)  # now it is an argument as well
    assert total.tolist() == [9 + 9 * 5] * 3


def test_rebinding_what_the_function_reaches_captures_again(monkeypatch):
    offset, table, model = 1, {"w": cx.ones(2)}, SimpleNamespace(scale=1.0, unused=0)
    host = np.zeros(2)
    fast, runs = counted(lambda x: (x * GAIN + offset) * table["w"] * model.scale + host)
    x = cx.ones(2)
    assert fast(x)[0] == 3
    model.unused = 1
    assert (fast(x)[0], len(runs)) == (3, 1)
    offset = 2
    assert fast(x)[0] == 4
    monkeypatch.setitem(globals(), "GAIN", 3)
    assert fast(x)[0] == 5
    old, table["w"] = weakref.ref(table["w"]), cx.full(2, 2.0)
    assert fast(x)[0] == 10
    model.scale = 0.5
    assert fast(x)[0] == 5
    host += 1
    assert (fast(x)[0], fast(x)[0], len(runs)) == (6, 6, 6)
    assert old() is None


def test_lists_and_dicts_among_the_arguments_are_updated():
    def step(state, log):
        state["x"] = state["x"] * 2
        log[0] = log[1]

    fast, runs = counted(step)
    state = {"x": cx.ones(2)}
    for _ in range(3):
        log = [cx.zeros(1), cx.ones(1)]
        fast(state, log)
        assert log[0] is log[1]
    assert (state["x"].tolist(), len(runs)) == ([8, 8], 1)


def test_a_function_that_keeps_arrays_outside_still_works():
    class Counter:
        def __init__(self):
            self.value, self.history = cx.zeros(1), []

        @cx.jit
        def step(self, x):
            self.value = self.value + x
            self.history.append(self.value)
            return self.value

    counter = Counter()
    assert [float(counter.step(cx.ones(1))[0]) for _ in range(12)] == list(range(1, 13))
    assert [float(value[0]) for value in counter.history] == list(range(1, 13))


def test_a_dynamic_integer_is_an_operand_or_an_index():
    def step(cache, table, pos):
        cache[:, pos] = table[pos] * pos + table[pos : pos + 1].sum()
        return np.where(cx.arange(6) <= pos, cache, 0).sum(1)

    fast, runs = counted(step, dynamic=("pos",))
    table = cx.arange(18.0).reshape(6, 3)
    ours, plain = cx.zeros((3, 6)), cx.zeros((3, 6))
    for pos in range(6):
        assert_all_same(fast(ours, table, pos), step(plain, table, pos))
    assert len(runs) == 1
    with pytest.raises(IndexError, match="out of bounds"):
        fast(ours, table, 6)
    assert_all_same((fast(ours, table, pos=-2), ours), (step(plain, table, -2), plain))
    with pytest.raises(ValueError, match="'place'"):
        cx.jit(step, dynamic=("place",))


def test_a_value_that_decides_a_branch_or_a_shape_is_still_honoured():
    def function(x, s, n):
        return (x * math.exp(s) if s > 0 else -x)[:n].sum() + cx.ones(n).sum()

    fast, x = cx.jit(function, dynamic="n"), cx.arange(40.0)
    for s, n in [(1.0, 3), (2.0, 3), (-1.0, 30), (-0.0, 0), (1.0, 1), (math.nan, 17)] * 3:
        assert_all_same(fast(x, s, n), function(x, s, n))


def test_rows_of_a_batch_share_a_tape(rng):
    batch = cx.asarray(rng.random((9, 37), "f4"))
    fast, runs = counted(lambda row: row / row.sum())
    for row in batch:
        assert_all_same(fast(row), row / row.sum())
    assert len(runs) == 1


def test_other_values_select_a_variant():
    fast, runs = counted(lambda x, n, name, flag=None: getattr(np, name)(x, n) if flag else x[:n] + 0)
    x = cx.arange(4)
    for _ in range(2):
        assert fast(x, 2, "add", True).tolist() == [2, 3, 4, 5]
        assert fast(x, 2, "multiply", True).tolist() == [0, 2, 4, 6]
        assert fast(x, 2, "add").tolist() == [0, 1]
        assert fast(x, 3, "add", flag=False).tolist() == [0, 1, 2]
    assert len(runs) == 4


def test_the_options_of_the_call_apply():
    fast, x = cx.jit(lambda a: a + a), cx.asarray([200], "u1")
    for saturate in (False, True, False, True):
        with cx.options(saturate=saturate):
            assert fast(x).tolist() == [255 if saturate else 144]
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        cx.jit(lambda a: 1 / a)(cx.zeros(2))


def test_random_numbers_are_those_of_the_plain_function():
    def draws(wrap):
        generator = cx.random.default_rng(5)
        cx.random.seed(6)

        def noise(x):
            own = cx.random.default_rng(7).random(3)
            return x + generator.normal(size=3) * generator.random(3) + cx.random.rand(3) + own

        function = wrap(noise)
        results = [function(cx.zeros(3)), generator.random(), function(cx.zeros(3))]
        cx.random.seed(8)
        return [*results, function(cx.zeros(3)), cx.random.rand()]

    assert_all_same(draws(cx.jit), draws(lambda function: function))


def test_quantized_arrays_inside_and_outside(rng):
    weights = [cx.quantize(cx.asarray(rng.random((8, 64), "f4")), "q4_0") for _ in range(3)]

    def layer(x, q):
        return x @ q.T + x @ weights[0].T

    fast, runs = counted(layer)
    for q in weights[1:]:
        x = cx.asarray(rng.random(64, "f4"))
        assert_all_same(fast(x, q), layer(x, q))
    assert len(runs) == 1


def test_indices_are_checked_at_every_call():
    fast, x = cx.jit(lambda a, i: a[i]), cx.arange(5)
    for _ in range(2):
        for make in (cx.asarray, lambda values: cx.asarray(values) + 0):
            assert fast(x, make([4, -5])).tolist() == [4, 0]
            with pytest.raises(IndexError):
                fast(x, make([0, 5]))


def test_reading_values_names_the_line_and_changes_nothing(context):
    @cx.jit
    def function(x):
        x += 1
        return x if x.max() > 0 else -x

    x = cx.zeros(2)
    with pytest.raises(cx.ValueReadError, match=r"test_jit.py, line \d+ \(`return x if x.max"):
        function(x)
    assert x.tolist() == [0, 0] and cx.current_context() is context


def test_a_signature_that_keeps_changing_is_captured_rarely(monkeypatch):
    captures, real = [], jit.Jitted._capture
    monkeypatch.setattr(jit.Jitted, "_capture", lambda *args: captures.append(0) or real(*args))
    fast = cx.jit(lambda x: x + 1)
    for n in range(2, 100):
        assert fast(cx.zeros(n)).shape == (n,)
    assert len(captures) == jit.FREE_CAPTURES
    for _ in range(5):
        fast(cx.zeros(200))
    assert len(captures) == jit.FREE_CAPTURES + 1


def test_one_jitted_function_may_call_another():
    inner = cx.jit(lambda x: x * 2)
    outer = cx.jit(lambda x: inner(x) + inner(x + 1))
    assert [outer(cx.full(1, k)).item() for k in range(3)] == [2, 6, 10]


def test_threads_share_a_function_and_its_arrays(context):
    weights = cx.arange(64.0)
    fast = cx.jit(lambda x: (x * weights).sum())

    def work(k):
        with context:
            return [(float(fast(cx.full(64, float(k)))), float((weights + k).max())) for _ in range(20)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [[(2016.0 * k, 63.0 + k)] * 20 for k in range(8)]


def _counts_in_an_attribute():
    class Adam:
        t = 0

        def step(self, x):
            self.t += 1
            return x + (self.t > 2)

    return Adam().step


def _counts_in_a_closure():
    t = 0

    def step(x):
        nonlocal t
        t += 1
        return x * t

    return step


def _counts_in_a_nested_list():
    state = {"counts": [0]}
    alias = state["counts"]

    def step(x):
        alias[0] += 1
        return x * state["counts"][0]

    return step


def _counts_in_a_host_array():
    count = np.zeros(1)

    def step(x):
        count[0] += 1
        return x * count

    return step


def _measures_its_log():
    log = []
    return lambda x: log.append(0) or x * len(log)


def _takes_from_an_iterator():
    numbers = iter(range(9))
    return lambda x: x * next(numbers)


def _draws_from_a_generator():
    rng = np.random.default_rng(0)
    return lambda x: x * rng.random()


def _draws_from_numpy():
    np.random.seed(0)
    return lambda x: x * np.random.rand()


@pytest.mark.parametrize(
    "make",
    [
        _counts_in_an_attribute,
        _counts_in_a_closure,
        _counts_in_a_nested_list,
        _counts_in_a_host_array,
        _measures_its_log,
        _takes_from_an_iterator,
        _draws_from_a_generator,
        _draws_from_numpy,
    ],
)
def test_python_state_that_feeds_the_result_moves_on_at_each_call(make):
    plain = make()
    expected = [plain(np.ones(2)).tolist() for _ in range(5)]
    jitted = cx.jit(make())
    assert [jitted(cx.ones(2)).tolist() for _ in range(5)] == expected


def test_a_counter_that_feeds_nothing_and_device_draws_are_still_captured():
    calls, tally = 0, SimpleNamespace(runs=[0])

    @cx.jit
    def step(x):
        nonlocal calls
        calls += 1
        tally.runs[0] += 1
        return np.exp(x) + cx.random.random(2)

    assert len({tuple(step(cx.ones(2)).tolist()) for _ in range(3)}) == 3
    assert (calls, tally.runs) == (1, [1])


def test_a_new_item_in_a_deque_is_seen():
    recent = deque([cx.ones(2)], maxlen=1)
    add = cx.jit(lambda x: x + recent[0])
    assert add(cx.ones(2)).tolist() == [2, 2]
    recent.append(cx.zeros(2))
    assert add(cx.ones(2)).tolist() == [1, 1]


def test_errstate_inside_the_function_raises():
    @cx.jit
    def divide(a, b):
        with np.errstate(divide="raise"):
            return a / b

    assert divide(cx.ones(2), cx.ones(2)).tolist() == [1, 1]
    with pytest.raises(FloatingPointError):
        divide(cx.ones(2), cx.zeros(2))


@pytest.mark.parametrize("method", ["linear", "nearest", "averaged_inverted_cdf"])
def test_quantiles_of_a_long_row_with_nans_read_no_value(method, rng):
    jitted = cx.jit(lambda x: np.nanpercentile(x, [2, 50, 98], method=method))
    for share in (0.1, 0.6):
        host = np.where(rng.random(70_000) < share, np.nan, rng.random(70_000))
        assert_same(jitted(cx.asarray(host)), np.nanpercentile(host, [2, 50, 98], method=method))
