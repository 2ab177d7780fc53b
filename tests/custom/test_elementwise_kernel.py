import pickle
import time

import numpy as np
import pytest

import clarray_ext as cx
from tests.support import assert_same, masked_context, random_array

SQUARED = cx.ElementwiseKernel("T x, T y", "T z", "T d = x - y; z = d * d", "squared")
ESCAPE = cx.ElementwiseKernel(
    "T cr, T ci, int32 most",
    "int32 steps, T last",
    """
    T x = 0, y = 0;
    for (steps = 0; steps < most && x * x + y * y <= 4; steps++) {
        T t = x * x - y * y + cr;
        y = 2 * x * y + ci, x = t;
    }
    last = x;
    """,
    "escape",
)
SCATTER = cx.ElementwiseKernel("T x, I at", "raw T sums", "atomicAdd(&sums[at], x)", "scatter")


def escape(cr, ci, most):
    x, y, steps = np.zeros_like(cr + ci), np.zeros_like(cr + ci), np.zeros((cr + ci).shape, "i4")
    for _ in range(most):
        going = x * x + y * y <= 4
        x, y = np.where(going, x * x - y * y + cr, x), np.where(going, 2 * x * y + ci, y)
        steps += going
    return steps, x


@pytest.mark.parametrize("dtype", ["u1", "i8", "f4"])
def test_it_broadcasts_views_and_fuses(rng, dtype):
    x, y = random_array(rng, (37, 50), dtype), random_array(rng, 37, dtype)
    a, b = cx.asarray(x), cx.asarray(y)
    with cx.profile() as p:
        result = (SQUARED(a.T[::-2] + 1, b) * 3).wait()
    assert len(p.kernels) == 1 and "squared" in p.kernels[0].name
    assert_same(result, np.square(x.T[::-2] + 1 - y) * 3)


def test_scalars_host_arrays_and_odd_shapes():
    assert_same(SQUARED(np.arange(3, dtype="f4"), 5), np.array([25, 16, 9], "f4"))
    assert SQUARED(cx.zeros((0, 3), "f4"), 1).get().shape == (0, 3)
    assert SQUARED(cx.asarray(np.float32(3)), 1) == 4
    assert_same(cx.ElementwiseKernel("T x", "T z", "z = x + i")(0.5, size=3), np.arange(3) + 0.5)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_loop_with_two_outputs_runs_once(dtype):
    cr, ci = np.linspace(-2, 1, 45, dtype=dtype), np.linspace(-1, 1, 31, dtype=dtype)[:, None]
    with cx.profile() as p:
        steps, last = ESCAPE(cr, ci, 40)
        for actual, expected in zip((steps, last), escape(cr, ci, 40), strict=True):
            assert_same(actual, expected)
    assert len(p.kernels) == 1 and p.kernels[0].source.count("entry0_own") == 3  # declared, defined, called


def test_a_named_result_of_a_loop_is_evaluated_once():
    kernel = cx.ElementwiseKernel(
        "float32 x", "float32 z", "z = x; for (int k = 0; k < 9; k++) z *= x", "tenth"
    )
    z = kernel(cx.asarray(np.full(1 << 19, 2, "f4")))
    with cx.profile() as p:
        assert z.max() == 1024 and z.min() == 1024
    assert sum("tenth" in kernel.name for kernel in p.kernels) == 1


def test_outputs_of_every_kind(rng):
    kernel = cx.ElementwiseKernel(
        "float64 x, C w, H h",
        "bool a, int8 b, uint16 c, float32 d, float64 e, int64 f, C g, H half_",
        """a = x * 256; b = -3; c = 65535; d = -x; e = x / 4; f = -i;
           g.re = w.imag(), g.im = w.re; half_ = h * h + h;""",
    )
    x, w, h = np.arange(21.0), random_array(rng, 21, "c8"), random_array(rng, 21, "f2")
    wide = h.astype("f4")
    expected = x != 0, np.full(21, -3, "i1"), np.full(21, 65535, "u2"), -x.astype("f4"), x / 4, -np.arange(21)
    expected += w.imag + 1j * w.real, (wide * wide + wide).astype("f2")
    for actual, wanted in zip(kernel(x, w, h), expected, strict=True):
        assert_same(actual, wanted)


def test_raw_inputs_are_seen_in_c_order(rng):
    kernel = cx.ElementwiseKernel(
        "T x, raw T y", "T z", "z = x + y[_ind.size() - i - 1] + y.size() * y.shape()[1]"
    )
    x = rng.integers(99, size=(5, 7)).astype("f2")
    a = cx.asarray(x)
    for pick in (lambda v: v.T, lambda v: v[1:]):
        y = pick(x)
        expected = y.astype("f4") + y[::-1, ::-1] + y.size * y.shape[1]
        assert_same(kernel(pick(a), pick(a)), expected.astype("f2"))


def test_a_raw_input_is_read_as_it_was_at_the_call():
    reverse = cx.ElementwiseKernel("raw T x", "T z", "z = x[_ind.size() - 1 - i]")
    x = cx.arange(1000).wait()
    early = reverse(x, size=1000)
    reverse(x[:900], x[:900])
    assert_same(early, np.arange(1000)[::-1])
    assert_same(x, np.r_[899:-1:-1, 900:1000])


def test_outputs_that_are_passed_keep_what_is_not_assigned():
    kernel = cx.ElementwiseKernel(
        "T x", "T a, T b", "if (x == 1) continue; a += x; if (x == 2) return; else b = a"
    )
    both = cx.full((2, 4), 10)
    a, _ = kernel(cx.arange(4), both[0], both[1, ::-1])
    assert both.tolist() == [[10, 10, 12, 13], [13, 10, 10, 10]] and np.shares_memory(a, both)
    swap = cx.ElementwiseKernel("T x, T y", "T u, T v", "u = y; v = x;")
    swap(both[0], both[1], both[0], both[1])
    assert both.tolist() == [[13, 10, 10, 10], [10, 10, 12, 13]]


@pytest.mark.parametrize("dtype", ["i4", "f4", "f8", "f2"])
def test_raw_outputs_are_written_once_for_each_element(rng, dtype):
    at, sums = rng.integers(5, size=1001), cx.ones(10, dtype)
    before = sums + 1
    assert SCATTER(cx.ones(1001, dtype), at, view := sums[::2]) is view
    assert_same(sums[::2], (1 + np.bincount(at)).astype(dtype))
    assert before.tolist() == [2] * 10 and sums[1::2].tolist() == [1] * 5


def test_an_input_may_be_the_raw_output():
    kernel = cx.ElementwiseKernel("T x", "raw T y, T twice", "y[y.size() - 1 - i] = x; twice += 2 * x")
    x, twice = cx.arange(5000).wait(), cx.ones(5000, int)
    with cx.options(fuse=False):
        kernel(x, x, twice)
    assert_same(x, np.arange(5000)[::-1])
    assert_same(twice, 2 * np.arange(5000) + 1)


def test_under_jit(rng):
    def step(x, at, sums, scale):
        SCATTER(SQUARED(x, scale), at, sums)
        return ESCAPE(x, scale, 9)

    x, at = cx.asarray(np.arange(-8, 8, dtype="f4") / 4), cx.asarray(rng.integers(3, size=16))
    plain, replayed, calls = cx.zeros(3, "f4"), cx.zeros(3, "f4"), []
    jitted = cx.jit(lambda *args: calls.append(1) or step(*args))
    for scale in (0.5, 0.25, 1.0):
        for actual, expected in zip(jitted(x, at, replayed, scale), step(x, at, plain, scale), strict=True):
            assert_same(actual, expected.get())
    assert_same(replayed, plain.get())
    assert len(calls) == 1


CLASHING = """
#define GROUP_SIZE {n}
#define EACH(x) (x)
#define convert_float not_this
typedef struct {{ T re; }} state;
enum {{ KERNEL = 1, LANES }};
constant int index_t[] = {{0, {n}}};
__device__ inline T run(T x) {{ return x + index_t[KERNEL]; }}  // costs $1, or ${{T}}
T mix(T x) {{ state s = {{run(x)}}; return s.re * GROUP_SIZE; }}
"""


def test_users_names_clash_with_nothing():
    def kernel(n):
        operation = "int INLINE = '$', a_load = LANES; WARP = EACH(mix(PASSED)) + INLINE + a_load;"
        return cx.ElementwiseKernel("T PASSED", "T WARP", operation, preamble=CLASHING.format(n=n))

    x = np.arange(9)
    with cx.profile() as p:
        total = (kernel(2)(kernel(3)(x)) + kernel(2)(x.astype("f4"))).sum()
        assert total == ((((x + 3) * 3 + 38) + 2) * 2 + 38 + (x + 2) * 2 + 38).sum()
    assert len(p.kernels) == 1


@pytest.mark.parametrize(
    "preamble",
    [
        "#define DEFINE(name, value) T get_##name(T x) {{ return x + value; }}\nDEFINE(it, {n})",
        "constant int w[] = {{{n}}}; T get_it(T x) {{ return x + ((int4)(w[0])).w; }}",
    ],
)
def test_names_that_cannot_be_renamed_stay_apart(preamble):
    one, two = (
        cx.ElementwiseKernel("T x", "T z", "z = get_it(x)", preamble=preamble.format(n=n)) for n in (1, 2)
    )
    assert_same(one(two(cx.arange(3)) * 2) + one(cx.zeros(3, int)), np.arange(3) * 2 + 6)


def test_units_survive_being_chained(context):
    if context.device.is_pocl:
        pytest.skip("PoCL's mended math functions cannot be chained")
    kernel = cx.ElementwiseKernel("T x", "T z", "z = mix(x) % 1000", preamble=CLASHING.format(n=3))
    with masked_context(is_cpu=False) as gpu:
        x, expected, deadline = cx.asarray(np.arange(8)), np.arange(8), time.monotonic() + 60
        for _ in range(2):  # until a chain has been built, and then through it
            while True:
                for array, function in (x, kernel), (expected, lambda v: (v + 3) * 3 % 1000):
                    array[:4] = function(array[4:])
                    array[4:] = function(array[:4]) + 1
                gpu.finish()
                if any(chain.kernel for chain in gpu.kernels._chains.values()):
                    break
                assert time.monotonic() < deadline
        assert_same(x, expected)


def test_cudas_spellings():
    kernel = cx.ElementwiseKernel(
        "T x, int32 n",
        "T z, uint64 wrapped",
        "float logf = sqrtf(n * n); z = abs(x) + (abs(n) - 9) + logf; wrapped = twice(1ULL << 63) >> 1;",
        preamble="__device__ __forceinline__ unsigned long long twice(uint64_t x) { return x * 2; }",
    )
    z, wrapped = kernel(np.array([-1.5, 2], "f4"), -4)
    assert z.tolist() == [0.5, 1] and wrapped.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("operation", "preamble", "parts"),
    [
        ("T t = x;\nz = t + missing;\nz += 1;", "", ["operation:2", "missing", "    z = t + missing;"]),
        ("z = f(x)", "\n\nT f(T x) { return x +; }", ["preamble:3", "    T f(T x) { return x +; }"]),
        ("x = 1", "", ["operation:1", "const"]),
        ("if (x) { z = 1;", "", ["if (x) { z = 1;"]),
        ("z = f(x)", "T f(T x);", ["z = f(x)"]),
    ],
)
def test_mistakes_raise_at_the_first_call(operation, preamble, parts):
    kernel, out = cx.ElementwiseKernel("T x", "T z", operation, "wrong", preamble), cx.ones(3)
    with pytest.raises(cx.BuildError) as error:
        kernel(cx.zeros(3), out)
    assert all(part in str(error.value) for part in ["'wrong'", *parts]) and "_own" not in str(error.value)
    assert out.tolist() == [1, 1, 1]


def test_double_is_refused_where_it_is_missing():
    with masked_context(float64=False):
        with pytest.raises(cx.BuildError, match="float64"):
            cx.ElementwiseKernel("T x", "T z", "double d = x; z = d")(cx.ones(2, "f4"))
        parts = cx.ElementwiseKernel("T x", "T a, T b, T c", "a = x, b = 2 * x, c = 3 * x")(cx.ones(1, "f4"))
        assert [part.item() for part in parts] == [1, 2, 3]


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda x: SQUARED(x), TypeError, "takes 2 arguments"),
        (lambda x: SQUARED(x, x.astype("f4")), TypeError, "`T y` must be float64"),
        (lambda x: SQUARED(x, x[:2]), ValueError, "broadcast"),
        (lambda x: SQUARED(x, x[:, None], x), ValueError, r"shape \(3, 3\)"),
        (lambda x: SQUARED(x, x, np.ones(3)), TypeError, "CLArray"),
        (lambda x: SQUARED(x, x, cx.broadcast_to(x, 3)), ValueError, "read-only"),
        (lambda x: SQUARED(x, x, size=3), ValueError, "size="),
        (lambda x: SQUARED(1, 2), ValueError, "size="),
        (lambda x: SQUARED(1, 2, size=2**50), MemoryError, "allocate"),
        (lambda x: SQUARED(x.astype("u1"), 256), OverflowError, "256"),
        (lambda x: SCATTER(x, 0), ValueError, "output"),
        (lambda x: cx.ElementwiseKernel("X x", "Z z", "z = x")(x), TypeError, "`Z z`"),
        (lambda x: cx.ElementwiseKernel("T i", "T z", ""), ValueError, "reserved"),
        (lambda x: cx.ElementwiseKernel("T x", "T x", ""), ValueError, "repeated"),
        (lambda x: cx.ElementwiseKernel("x", "T z", ""), ValueError, "looks like"),
        (lambda x: cx.ElementwiseKernel("real x", "T z", ""), ValueError, "'real'"),
        (lambda x: cx.ElementwiseKernel("T x", "T z", "", "a b"), ValueError, "identifier"),
    ],
)
def test_bad_arguments(call, kind, words):
    with pytest.raises(kind, match=words):
        call(cx.ones(3))


def test_equal_kernels_share_their_builds():
    SQUARED(cx.ones(3), 3).wait()
    with cx.profile() as p:
        assert pickle.loads(pickle.dumps(SQUARED))(cx.ones(3), 3).tolist() == [4] * 3
    assert not p.compiles
