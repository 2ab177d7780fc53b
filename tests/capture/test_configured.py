import dataclasses
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import clarray_ext as cx
from clarray_ext.cl import programs
from clarray_ext.codegen.limits import LARGE
from tests.support import assert_same, masked_context, random_array

VECTOR = cx.Spec(1024, "f4")


def six(a, b):
    return ((a + b) * a - b) / (a + 2) * b


def whole_numbers(rng, shape, count=2):
    """Floats whose sums are exact in any order."""
    return [rng.integers(1, 9, shape).astype("f4") for _ in range(count)]


def test_run_only_launches_and_allocates_its_result(rng):
    op = cx.configure(six, VECTOR, VECTOR)
    assert len(op.kernels) == 1
    for _ in range(2):
        a, b = whole_numbers(rng, 1024)
        x, y = cx.asarray(a), cx.asarray(b)
        with cx.profile() as p:
            result = op.run(x, y)
        assert [event.kind for event in p.events] == ["allocation", "kernel"]
        assert_same(result, six(a, b))


def test_run_compiles_nothing_after_the_program_cache_has_moved_on(monkeypatch):
    monkeypatch.setattr(programs, "MAX_BUILT_BYTES", 1)
    with cx.Context(cx.current_context().device) as context:
        op, x = cx.configure(six, VECTOR, VECTOR), cx.ones(1024, "f4").wait()
        before = context.programs.compiles
        assert_same(op.run(x, x), np.full(1024, 1 / 3, "f4"))
        assert context.programs.compiles == before


def test_validate_does_nothing_on_the_device(context):
    used = context.pool.used_bytes
    with cx.profile() as p:
        status = cx.validate(lambda x: np.tan(x - np.arange(64)).sum(0), cx.Spec((4096, 64), "i2"))
    assert status and not status.reason
    assert not p.events and context.pool.used_bytes <= used


@pytest.mark.parametrize(
    ("function", "error", "words"),
    [
        (lambda x: x + x[:3], ValueError, "broadcast"),
        (lambda x: x << 1, TypeError, "left_shift"),
        (lambda x: x.sum(2), np.exceptions.AxisError, "axis 2"),
        (lambda x: np.poly(x), TypeError, "numpy.poly cannot run on the device"),
        (lambda x: x if x.max() > 0 else -x, cx.ValueReadError, "reads an array's values"),
        (lambda x: x[x > 0], cx.ValueReadError, "shape depends on values"),
        (lambda x: x * cx.random.rand(1024), ValueError, "repeat its random numbers"),
        (lambda x: print(x), cx.ValueReadError, "printing"),
        (lambda x: np.asarray(x), cx.ValueReadError, "conversion to NumPy"),
        (lambda x: np.ones(3), TypeError, "must return device arrays"),
        (
            lambda x: x[:, None, None, None] * x[:, None, None] * x[:, None] * x,
            MemoryError,
            "cannot allocate",
        ),
    ],
)
def test_validate_and_configure_refuse_alike(function, error, words):
    status = cx.validate(function, VECTOR)
    assert not status and words in status.reason
    with pytest.raises(error, match=words):
        cx.configure(function, VECTOR)


def test_validate_knows_the_device():
    integers = cx.Spec(8, "i4")
    assert cx.validate(np.divide, integers, integers)
    assert (
        "float64" in cx.validate(np.divide, integers, integers, context=masked_context(float64=False)).reason
    )


def test_device_arrays_from_outside_are_refused_and_placeholders_do_not_escape():
    outside, escaped = cx.ones(1024, "f4"), []
    for function in (lambda x: x + outside, lambda x: outside, lambda x: np.add(x, 1, out=outside)):
        assert "pass each as an argument" in cx.validate(function, VECTOR).reason
    assert_same(outside, np.ones(1024, "f4"))
    cx.configure(escaped.append, VECTOR)
    with pytest.raises(ValueError, match="being configured"):
        outside + escaped[0]


def test_an_operator_keeps_no_arrays(context):
    x = cx.ones(1024, "f4").wait()
    op = cx.configure(lambda a, unused=x: a * 2 - a.max(), x)
    cx.synchronize()
    gc.collect()
    used, link = context.pool.used_bytes, weakref.ref(x)
    op.run(x)
    del x
    assert link() is None and context.pool.used_bytes == used - 4096


def test_temporaries_are_released_as_the_run_goes():
    def smooth(x):
        for _ in range(12):
            x = (x + x[::-1]).wait()
        return x

    with cx.Context(cx.current_context().device, memory_limit=7 << 19):
        x = cx.ones(1 << 18, "f4")
        assert_same(cx.configure(smooth, x).run(x), np.full(1 << 18, 4096, "f4"))


def accumulate(a, b):
    a += b
    return a


def stencil(a, b):
    a[1:-1] = a[2:] + a[:-2] - b[1:-1]
    return a.sum()


def old_and_new(a, b):
    before = a * 2
    a += b
    return before, a[::2]


def swap(a, b):
    a[...], b[...] = b.copy(), a.copy()


def transposed_update(a, b):
    view = a.T
    view *= 2
    a[0] = b[1]
    return view


def changed_constant(a, b):
    total = np.asarray(np.ones(a.shape, "f4"), like=a)
    total[1:] += a[1:]
    other = np.asarray(np.ones(a.shape, "f4"), like=a)
    other += b
    return total + 1, other


FUNCTIONS = {
    "reductions": lambda a, b: (a - a.max(0)) * b.sum(1, keepdims=True),
    "nested": lambda a, b: {"sum": a + b, "more": [a - b, (a.argmax(), None, 3)]},
    "host operand": lambda a, b: a * np.arange(a.shape[1], dtype="f4"),
    "creation": lambda a, b: np.zeros_like(a) + np.ones(a.shape, "f4", device=a.device, like=a),
    "constant": lambda a, b: np.asarray([1, 2], like=a),
    "views": lambda a, b: (a, b[1:].T, (a + b)[::-1].view("i4")),
    "empty": lambda a, b: (a[:0] * 2, a[:0].sum()),
    **{f.__name__: f for f in (accumulate, stencil, old_and_new, swap, transposed_update, changed_constant)},
}
# Each makes (a base array, an argument that is a view of it) from values.
ARGUMENTS = {
    "plain": lambda xp, v: (base := xp.array(v), base),
    "pending": lambda xp, v: (base := xp.array(v) + 0, base),
    "reshaped": lambda xp, v: (base := xp.array(v.ravel()), base.reshape(v.shape)),
    "first of two": lambda xp, v: (base := xp.array([v, v]), base[0]),
    "second of two": lambda xp, v: (base := xp.array([v, v]), base[1]),
    "reversed": lambda xp, v: (base := xp.array(v), base[::-1]),
}


def assert_all_same(actual, expected):
    if isinstance(expected, np.ndarray | np.generic):
        assert_same(actual, expected)
    elif isinstance(expected, dict):
        assert_all_same(list(actual.items()), list(expected.items()))
    elif isinstance(expected, tuple | list):
        assert type(actual) is type(expected)
        for pair in zip(actual, expected, strict=True):
            assert_all_same(*pair)
    else:
        assert actual == expected


@pytest.mark.parametrize("shape", [(6, 16), (LARGE // 256, 256)], ids=["small", "reusing buffers"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_results_and_changes_match_numpy(name, shape, rng):
    function = FUNCTIONS[name]
    op = cx.configure(function, *[cx.Spec(shape, "f4")] * 2)
    for make in ARGUMENTS.values():
        values = whole_numbers(rng, shape)
        outcomes = []
        for xp, run in ((cx, op.run), (np, function)):
            (base_a, a), (base_b, b) = (make(xp, v) for v in values)
            earlier = a + 0
            first = run(a, b)
            outcomes.append((first, earlier, base_a, base_b))
        assert_all_same(*outcomes)


def test_results_alias_as_the_function_made_them():
    def function(a):
        doubled = a * 2
        return a, a[1:], doubled, doubled[1:], a.sum(), cx.asarray([1.0, 2.0])

    op, x = cx.configure(function, cx.Spec(4, "f4")), cx.ones(4, "f4")
    same, tail, doubled, doubled_tail, total, constant = op.run(x)
    assert same is x and not total.flags.writeable
    tail[0], doubled_tail[0], constant[0] = 7, 9, 0
    assert (x.tolist(), doubled.tolist()) == ([1, 7, 1, 1], [2, 9, 2, 2])
    assert op.run(x)[-1].tolist() == [1, 2]
    assert not op.run(x[::-1])[1].flags.writeable


def test_frames_of_a_batch_are_not_copied(rng):
    (values,) = whole_numbers(rng, (3, 4096), 1)
    batch, op = cx.asarray(values), cx.configure(lambda a: (a * 2, a.view("u1")[4:]), values[0])
    for frame, expected in zip(batch, values, strict=True):
        with cx.profile() as p:
            doubled, raw = op.run(frame)
        assert [event.kind for event in p.events] == ["allocation", "kernel"]
        frame[1] = expected[1] = 0
        assert_all_same((doubled[2:], raw), (expected[2:] * 2, expected.view("u1")[4:]))
        batch[2, 5] = values[2, 5] = values[2, 5] + 1


def test_host_arrays_and_scalars_are_arguments_too():
    op = cx.configure(np.multiply, cx.Spec((2, 3), "f4"), cx.Spec((), "f4"))
    a = np.arange(6, dtype="f4").reshape(3, 2).T
    for factor in (0.1, 3, np.float32(2), cx.asarray(a).max()):
        assert_same(op.run(a, factor), a * float(factor))


def test_options_are_captured_when_configuring():
    with cx.options(saturate=True):
        op = cx.configure(np.add, *[cx.Spec(2, "u1")] * 2)
    x = cx.asarray([200, 1], "u1")
    assert op.run(x, x).tolist() == [255, 2]


def test_out(rng):
    op = cx.configure(lambda a, b: a[::-1] - b, VECTOR, VECTOR)
    a, b = whole_numbers(rng, 1024)
    x, y, wide = cx.asarray(a), cx.asarray(b), cx.zeros(2048, "f4")
    op.run(x, y, out=wide[1::2])
    assert_same(wide.reshape(-1, 2), np.stack([0 * a, a[::-1] - b], 1))
    alias, earlier = x[:], x + 0
    with cx.profile() as p:
        assert op.run(x, y, out=x) is x
        x.wait()
    assert len(p.kernels) == 1
    assert_all_same((alias, earlier), (a[::-1] - b, a))


def test_out_may_be_what_other_results_view():
    op = cx.configure(lambda a, b: (b, a), *[cx.Spec(3, "i4")] * 2)
    x = cx.arange(6, dtype="i4")
    op.run(x[:3], x[3:], out=(x[:3], x[3:]))
    assert x.tolist() == [3, 4, 5, 0, 1, 2]


def test_bad_arguments_change_nothing():
    op, x, y = cx.configure(accumulate, VECTOR, VECTOR), cx.ones(1024, "f4"), cx.ones(1024, "f4")
    frozen, elsewhere = y.copy(), y.to_device(cx.Context(x.device))
    frozen.setflags(write=False)
    for arguments, out, error, words in [
        ((x,), None, TypeError, "takes 2 arrays"),
        ((x, y[1:]), None, ValueError, r"argument 1 has shape \(1023,\)"),
        ((x, y.view("i4")), None, TypeError, "argument 1 has dtype int32"),
        ((x, "y"), None, TypeError, "must be a CLArray"),
        ((x.get(), y), None, TypeError, "must be a CLArray"),
        ((x, elsewhere), None, ValueError, "different contexts"),
        ((x, x[::-1]), None, ValueError, "overlaps"),
        ((frozen, y), None, ValueError, "read-only"),
        ((x, y), frozen, ValueError, "read-only"),
        ((x, y), y[1:], ValueError, "out has shape"),
        ((x, y), (y, y), ValueError, "one array for each"),
    ]:
        with pytest.raises(error, match=words):
            op.run(*arguments, out=out)
    assert_same(x, np.ones(1024, "f4"))
    for bad in ((3, VECTOR), (six, (1024,))):
        with pytest.raises(TypeError, match="expected"):
            cx.validate(*bad)


def test_checks_of_values_are_made_at_every_run():
    op = cx.configure(lambda x, ids: x[ids] ** ids, cx.Spec(3, "i4"), cx.Spec(2, "i4"))
    x = cx.asarray([3, 4, 5], "i4")
    assert op.run(x, np.int32([2, 1])).tolist() == [25, 4]
    for bad in (3, -4):
        with pytest.raises(IndexError, match=f"index {bad} is out of bounds for axis 0 with size 3"):
            op.run(x, np.int32([0, bad]))
    with pytest.raises(ValueError, match="negative integer powers"):
        op.run(x, np.int32([0, -1]))


def test_image_operations(rng):
    def preprocess(frame):
        clean = cx.image.nonlinear_filter(cx.subtract(frame, 9, saturate=True), "median", layout="HWC")
        return cx.image.resize(clean, (16, 20), antialias=True, layout="HWC") / np.float32([58, 57, 56])

    op = cx.configure(preprocess, cx.Spec((40, 50, 3), "u1"))
    for _ in range(2):
        frame = cx.asarray(random_array(rng, (40, 50, 3), "u1"))
        assert_same(op.run(frame), preprocess(frame).get())


def test_sorts_scans_and_products(rng):
    def function(a, b):
        return np.sort(a @ b.T).cumsum(0), np.median(a, 1), np.take_along_axis(b, a.argsort(kind="stable"), 1)

    op = cx.configure(function, *[cx.Spec((9, 40), "f4")] * 2)
    for _ in range(2):
        a, b = whole_numbers(rng, (9, 40))
        assert_all_same(op.run(a, b), function(a, b))


@pytest.mark.parametrize(
    "quantize",
    [
        lambda w: cx.quantize(w, "qasymm8", scale=float(w.max()) / 99, zero_point=int(w[0, 0] > 0) + 100),
        lambda w: cx.quantize(w, "qasymm8_signed"),
        lambda w: cx.quantize(w, "qsymm8", axis=0, block_size=4),
        lambda w: cx.quantize(w, "int4", block_size=32),
        lambda w: cx.quantize(w, "q4_0")[1:],
    ],
    ids=["given", "calibrated", "blocks down", "packed", "GGUF slice"],
)
def test_quantized_arguments_and_results(quantize, rng):
    def layer(x, q, ids):
        return x @ q.T, q[ids], cx.quantize(x * q, "qsymm8", axis=0)

    op = None
    for _ in range(2):
        x, q = cx.asarray(random_array(rng, 64, "f4")), quantize(random_array(rng, (8, 64), "f4")).wait()
        ids = cx.asarray(rng.integers(0, 7, 3))
        op = op or cx.configure(layer, x, q, ids)
        with cx.profile() as p:
            product, rows, requantized = op.run(x, q, ids)
        assert len(p.kernels) == len(op.kernels) and not p.compiles
        np.testing.assert_allclose(product.get(), q.get() @ x.get(), atol=1e-3)
        assert_same(rows.dequantize(), q.get()[ids.get()])
        assert_same(requantized.dequantize(), layer(x, q, ids)[2].get())
    with pytest.raises(ValueError, match=r"argument 1, .*'nf4'"):
        op.run(x, cx.quantize(q, "nf4"), ids)
    with pytest.raises(TypeError, match="argument 1 must be a QuantizedArray"):
        op.run(x, q.dequantize(), ids)


def test_a_quantized_output_and_a_scale_that_is_an_argument():
    def add(a, codes, scale, total):
        np.add(a, cx.QuantizedArray(codes, scale), out=total)

    a, total = cx.QuantizedArray(np.uint8([2, 4]), 0.5), cx.QuantizedArray(np.int8([0, 0]), 0.25, -3)
    op = cx.configure(add, a, cx.Spec(2, "i1"), cx.Spec((), "f4"), total)
    op.run(a, np.int8([1, 100]), 2, total)
    assert total.codes.tolist() == [9, 127]
    with pytest.raises(ValueError, match="scale must be finite"):
        op.run(a, np.int8([1, 100]), np.inf, total)


def test_threads_share_an_operator():
    op = cx.configure(lambda a: a - a.max() + a, VECTOR)

    def work(value):
        x = cx.full(1024, value, "f4", device=op.context)
        for _ in range(50):
            x = op.run(x)
        return x.get()

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(work, range(8))), np.arange(8)[:, None].repeat(1024, 1))


def test_every_device_in_one_process(rng):
    a, b = whole_numbers(rng, 1024)
    narrow = dataclasses.replace(cx.current_context().device, max_group_size=64)
    ops = [cx.configure(six, a, b, context=cx.Context(device)) for device in (*cx.devices(), narrow)]
    for op in ops:
        result = op.run(a, b)
        assert result.context is op.context
        assert_same(result, six(a, b))
