"""Codes and values of the elementwise schemes, against ONNX Runtime, ml_dtypes and NumPy."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

import clarray_ext as cx
from tests.quant.oracles import ONNX_TYPES, by_formula, onnx_round_trip, run_onnx, spread
from tests.support import assert_same, in_one_kernel, masked_context

SHAPE = (3, 10, 37)
GRANULARITIES = [
    ({}, ()),
    ({"axis": 1}, (10,)),
    ({"axis": 2}, (37,)),
    ({"axis": 2, "block_size": 16}, (3, 10, 3)),
    ({"axis": 1, "block_size": 4}, (3, 3, 37)),
]
NF4 = np.array(
    [
        *(-1, -0.69619280, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.091050036, 0),
        *(0.07958030, 0.16093020, 0.24611230, 0.33791524, 0.44070983, 0.56261700, 0.72295684, 1),
    ],
    "f4",
)


@pytest.mark.parametrize("scheme", ONNX_TYPES)
def test_codes_and_values_equal_onnx_runtime(rng, scheme):
    is_float = scheme.startswith("float8")
    limits = (ml_dtypes.finfo if is_float else ml_dtypes.iinfo)(ONNX_TYPES[scheme])
    low, high = int(limits.min), int(limits.max)
    x = (rng.standard_normal(SHAPE) * high / 8).astype("f4")
    x[0] = np.round(x[0] * 8) / 8  # ties, where the scale is a quarter
    x[1, 0, :2] = 1e7, -1e7  # no larger: some releases of the oracle overflow int32 before they saturate
    found, wanted = [], []
    for granularity, shape in GRANULARITIES:
        scale = np.asarray(rng.choice([0.25, 0.1, 0.37], shape), "f4")
        symmetric = is_float or "qsymm" in scheme
        zero_point = np.zeros(shape, int) if symmetric else np.asarray(rng.integers(low, high + 1, shape))
        q = cx.quantize(cx.asarray(x), scheme, scale=scale, zero_point=zero_point, **granularity)
        found += [q.codes, q.dequantize()]
        wanted += onnx_round_trip(x, scheme, scale, zero_point, **granularity)
    in_one_kernel([array for array in found if array._storage.node.shape == SHAPE])
    for number, (actual, expected) in enumerate(zip(found, wanted, strict=True)):
        assert_same(actual, expected, str(GRANULARITIES[number // 2]))


def codes_of(values, scheme="qasymm8", **parameters):
    return cx.quantize(np.array(values, "f4"), scheme, **parameters).codes.tolist()


def test_int32_codes(rng):
    x = (rng.standard_normal((5, 37)) * 10.0 ** rng.integers(-2, 10, (5, 37))).astype("f4")
    x[0, :6] = 0.125, 0.375, -0.625, np.inf, -np.inf, 2**29
    scale = np.array([0.25, 0.1, 0.37, 1e-3, -3], "f4")
    q = cx.quantize(cx.asarray(x), "qsymm32", scale=scale, axis=0)
    codes = np.rint(x / scale[:, None]).astype("f8").clip(-(2**31), 2**31 - 1).astype("i4")
    assert_same(q.codes, codes)
    assert_same(q.dequantize(), codes.astype("f4") * scale[:, None])
    wrapped = cx.QuantizedArray(codes, scale, axis=0)
    assert wrapped.scheme == "qsymm32"
    assert_same(wrapped.dequantize("f8"), codes * scale[:, None].astype("f8"))
    assert codes_of([0.5, -2.5, 0.49999997, np.nan], "qsymm32", scale=1, rounding="away") == [1, -3, 0, 0]
    np.testing.assert_allclose(cx.quantize([1, -3, 0.7], "qsymm32").get(), [1, -3, 0.7], rtol=1e-6)


def test_the_zero_point_is_added_after_rounding():
    assert codes_of([0.5, 1.5, 2.5, -0.5], scale=1, zero_point=1) == [1, 3, 3, 1]
    halves = cx.asarray(np.array([0.5, 1.5, 2.5, -0.5], "f2"))
    assert cx.quantize(halves, scale=1, zero_point=1).codes.tolist() == [1, 3, 3, 1]


def test_rounding_away():
    values = [0.5, 1.5, 2.5, -0.5, 0.49999997, -1.4999999, np.inf, np.nan]
    assert codes_of(values, scale=1, zero_point=9, rounding="away") == [10, 11, 12, 8, 9, 8, 255, 9]


def test_infinities_saturate_and_nan_is_the_zero_point():
    assert codes_of([np.inf, -np.inf, 2**32, np.nan], scale=0.5, zero_point=1) == [255, 0, 255, 1]


def test_the_division_is_exact():
    assert codes_of([-2.5], "qsymm8", scale=np.float32(5) / 255) == [-127]


@pytest.mark.parametrize("scheme", ["qasymm8", "int4", "nf4", "float8_e4m3fn", "q4_0"])
def test_zeros_come_back(scheme):
    assert not cx.quantize(np.zeros((2, 64)), scheme).get().any()


def test_a_short_last_block(rng):
    x = rng.standard_normal((3, 4304)).astype("f4")
    q = cx.quantize(x, "int4", block_size=64)
    peaks = np.maximum.reduceat(np.abs(x), range(0, 4304, 64), axis=1)
    assert_same(q.scale, peaks / np.float32(7))
    assert_same(q.dequantize(), np.rint(x / spread(q, "scale")) * spread(q, "scale"), signed_zeros=False)
    assert q.nbytes < x.size // 2 + peaks.nbytes + 32


def test_calibration_equals_dynamic_quantize_linear(rng):
    for shift in (0, 9, -9, 1.3):
        x = (rng.standard_normal(1000) + shift).astype("f4")
        node = helper.make_node("DynamicQuantizeLinear", ["x"], ["q", "s", "z"])
        q = cx.quantize(x)
        for actual, expected in zip(
            (q.codes, q.scale, q.zero_point), run_onnx([node], x, {}, "qsz"), strict=True
        ):
            assert_same(actual, expected)


def test_calibration_stays_on_the_device(rng):
    x = cx.asarray(rng.standard_normal(1000).astype("f4"))
    with cx.profile() as p:
        cx.quantize(x).wait()
    assert not p.transfers


def test_calibration_goes_by_the_finite_range():
    q = cx.quantize([np.nan, -np.inf, -1, 0, 4.1, np.inf])
    assert q.codes.tolist() == [50, 0, 0, 50, 255, 255]
    huge = cx.quantize([-3e38, 0, 0, 0, 0, 3e38]).get()
    np.testing.assert_allclose(huge[[0, -1]], [-3e38, 3e38], rtol=0.01)
    assert np.isfinite(cx.quantize([0, 0, 0, 0, 0, 1e-44]).get()).all()


def test_calibrating_one_parameter():
    x = [-1, 0, 3]
    assert cx.quantize(x, scale=0.125).zero_point.item() == 8
    assert cx.quantize(x, zero_point=4).scale.item() == 0.25
    assert cx.quantize(x, zero_point=0).scale.item() == np.float32(3) / 255


@pytest.mark.parametrize("granularity", [{"axis": 1}, {"axis": 1, "block_size": 4}, {"block_size": 100}])
def test_calibrated_error_is_half_a_step(rng, granularity):
    x = (rng.standard_normal(SHAPE) * rng.random((10, 1)) + 0.3).astype("f4")
    q = cx.quantize(x, "uint4", **granularity)
    assert (np.abs(q.get() - x) <= 0.50001 * spread(q, "scale")).all()
    np.testing.assert_array_equal(q.get(), by_formula(q))


@pytest.mark.parametrize("scheme", ["float8_e4m3fn", "float8_e5m2"])
def test_every_float8(scheme):
    kind, codes = ONNX_TYPES[scheme], np.arange(256, dtype="u1")
    levels = codes.view(kind).astype("f4")
    assert_same(cx.QuantizedArray(codes.view(kind), 1).dequantize(), levels)
    finite = np.unique(levels[np.isfinite(levels)])
    ties = (finite[1:] + finite[:-1]) / 2
    x = np.concatenate(
        [finite, ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties), [1e9, -np.inf, np.nan]]
    )
    x = x.astype("f4")
    expected = np.clip(x, finite[0], finite[-1]).astype(kind).astype("f4")
    assert_same(cx.quantize(x, scheme, scale=1).dequantize(), expected)
    expected[finite.size :][: ties.size] = np.where(ties > 0, finite[1:], finite[:-1])
    assert_same(cx.quantize(x, scheme, scale=1, rounding="away").dequantize(), expected)


def test_nf4_picks_the_nearest_level(rng):
    x = rng.standard_normal((5, 100)).astype("f4")
    q = cx.quantize(x, "nf4")
    assert_same(q.scale, np.maximum.reduceat(np.abs(x), [0, 64], axis=1))
    nearest = np.abs((x / spread(q, "scale"))[..., None].astype("f8") - NF4).argmin(-1)
    assert_same(q.codes, nearest.astype("u1"))
    assert_same(q.dequantize(), NF4[nearest] * spread(q, "scale"))
    ties = [NF4[6] / 2, NF4[8] / 2, np.nan, np.inf]
    assert codes_of(ties, "nf4", scale=1) == [6, 8, 7, 15]
    assert codes_of([NF4[6] / 2, NF4[8] / 2, 0, -np.inf], "nf4", scale=1, rounding="away") == [6, 8, 7, 0]


def test_output_dtypes_and_half_scales(rng):
    codes = rng.integers(0, 16, (4, 70))
    scale = (rng.random((4, 3)) + 0.01).astype("f2")
    q = cx.QuantizedArray(codes, scale, 3, block_size=32, scheme="uint4")
    assert q.scale.dtype == np.float16
    for dtype in ("f2", "f4", "f8"):
        assert_same(q.dequantize(dtype), ((codes - 3) * spread(q, "scale").astype("f8")).astype(dtype))


def test_a_device_without_float64(rng):
    x = rng.standard_normal(100)
    expected = cx.quantize(x).get()
    with masked_context(float64=False):
        np.testing.assert_array_equal(cx.quantize(x).get(), expected)


def test_the_scheme_follows_the_dtype():
    found = [
        cx.QuantizedArray(np.zeros(2, dtype), 1, zero_point).scheme
        for dtype, zero_point in [("u1", 0), ("i1", 0), ("i2", 0), (">i2", 5), ("u2", 0), (ml_dtypes.int4, 0)]
    ]
    assert found == ["qasymm8", "qasymm8_signed", "qsymm16", "qasymm16_signed", "qasymm16", "int4"]


@pytest.mark.parametrize("scheme", ["qasymm8", "int4", "nf4"])
def test_empty_and_0d(scheme):
    assert float(cx.quantize(2.5, scheme)) == pytest.approx(2.5)
    for shape in [(0,), (0, 3), (3, 0)]:
        for granularity in [{}, {"axis": 0}, {"block_size": 2}]:
            q = cx.quantize(np.zeros(shape), scheme, **granularity)
            assert q.get().shape == q.T.T.copy().codes.shape == shape


X, CODES = np.ones((4, 6), "f4"), np.ones((4, 6), "u1")


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        *(({"scale": s}, ValueError, "finite and nonzero") for s in (-np.inf, np.nan, np.inf, 1e-60, 1e60)),
        ({"scale": [1, 1, np.nan, 1], "axis": 0}, ValueError, "finite and nonzero"),
        ({"scale": "1"}, TypeError, "real numbers"),
        ({"scale": [1] * 4}, ValueError, "without `axis`"),
        ({"scale": [1] * 4, "axis": 1}, ValueError, r"shape \(6,\)"),
        ({"scale": np.ones((4, 1)), "block_size": 4}, ValueError, r"shape \(4, 2\)"),
        ({"zero_point": [1, 2]}, ValueError, "zero_point must have shape"),
        ({"zero_point": 256}, ValueError, "0 to 255, not 256"),
        ({"zero_point": 1.5}, ValueError, "integers"),
        ({"zero_point": 8, "scheme": "int4"}, ValueError, "-8 to 7"),
        ({"zero_point": 1, "scheme": "qsymm8"}, ValueError, "must be 0"),
        ({"axis": 2}, np.exceptions.AxisError, "axis 2"),
        ({"block_size": 0}, ValueError, "block_size"),
        ({"scheme": "int3"}, ValueError, "unknown scheme"),
    ],
)
def test_bad_parameters(arguments, error, cause):
    with pytest.raises(error, match=cause):
        cx.quantize(X, **arguments)
    with pytest.raises(error, match=cause):
        cx.QuantizedArray(CODES, **{"scale": 1} | arguments)


def test_bad_values():
    for call, error, cause in [
        (lambda: cx.QuantizedArray(CODES, cx.asarray(np.float32(-np.inf))), ValueError, "not -inf"),
        (lambda: cx.quantize(X, scale=[1, 1, 0, 1], axis=0), ValueError, "nonzero"),
        (lambda: cx.QuantizedArray(CODES * 16, 1, scheme="uint4"), ValueError, "not 16"),
        (lambda: cx.QuantizedArray([1, 2], 1), TypeError, "need a `scheme`"),
        (lambda: cx.QuantizedArray(X, 1, scheme="qsymm8"), TypeError, "must be integers"),
        (lambda: cx.QuantizedArray(CODES, 1, scheme="q4_0"), ValueError, "from_blocks"),
        (lambda: cx.QuantizedArray(CODES, 1).dequantize("i4"), TypeError, "float16"),
        (lambda: cx.quantize(X * 1j), TypeError, "real numbers"),
        (lambda: cx.quantize(X, rounding="up"), ValueError, "rounding"),
    ]:
        with pytest.raises(error, match=cause):
            call()


@pytest.mark.parametrize(("scheme", "block_size"), [("uint4", 32), ("int4", 128), ("nf4", 64)])
def test_calibrating_while_packing_changes_nothing(rng, scheme, block_size):
    x = (rng.standard_normal((9, 385)) + rng.integers(-4, 5, (9, 1))).astype("f4")
    x[0], x[1, :3] = 0, (np.nan, np.inf, -np.inf)
    device = cx.asarray(x)
    with cx.profile() as p:
        q = cx.quantize(device[:, :384], scheme, block_size=block_size)
    assert len(p.kernels) == 1
    in_steps = cx.quantize(device, scheme, block_size=block_size)[:, :384]  # it has a short last block
    for name in ("codes", "scale", "zero_point"):
        assert_same(getattr(q, name), getattr(in_steps, name).get(), name)
