"""Both skeletons of the product. Matrix instructions are acted out where the device has none."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import clarray_ext as cx
from clarray_ext.base.dtypes import FLOAT64
from clarray_ext.codegen import vendor
from clarray_ext.kernels import matmul
from clarray_ext.kernels.matmul import tensor_tilings
from tests.support import assert_same, masked_context, random_array


@pytest.fixture(scope="module")
def tensor_context(session_context):
    if vendor.multiplies(session_context.device, FLOAT64):
        return session_context
    if session_context.device.max_group_size < 256 or session_context.device.is_pocl:
        pytest.skip("needs large work-groups, and a compiler that is quick with many barriers")
    with session_context:
        return masked_context(
            is_cpu=False, compute_units=2, fast_forms=frozenset({vendor.SIMULATED_MATRICES})
        )


@pytest.fixture(params=["own", "tensor"])
def skeleton(request):
    with request.getfixturevalue("tensor_context") if request.param == "tensor" else cx.current_context():
        yield


def small_integers(rng, shape, dtype):
    """Every order of summing gives the same bits."""
    return rng.integers(-3, 4, shape).astype(dtype)


@pytest.mark.parametrize(
    ("dtype", "sides", "order"),
    [
        ("f4", (144, 160, 136), "CC"),
        ("f4", (35, 131, 13), "FF"),
        ("f8", (130, 40, 72), "CC"),
        ("f8", (20, 37, 51), "FF"),
        ("f2", (136, 72, 144), "CC"),
        ("f2", (33, 45, 19), "FF"),
        (bfloat16, (16, 64, 40), "FC"),
        ("i1", (70, 144, 130), "CF"),
        ("u1", (21, 75, 40), "FC"),
    ],
)
def test_dtypes_and_layouts(skeleton, rng, dtype, sides, order):
    a, b = (np.asarray(small_integers(rng, sides[k : k + 2], dtype), order=order[k]) for k in (0, 1))
    assert_same(cx.asarray(a) @ cx.asarray(b), a @ b, signed_zeros=False)


@pytest.mark.parametrize("dtype", ["f4", "i1"])
def test_unaligned_operands_are_copied_first(tensor_context, rng, monkeypatch, dtype):
    monkeypatch.setattr(matmul, "LEAST_TO_ALIGN", 1)
    monkeypatch.setattr(matmul, "WORTH_ALIGNING", 1)
    a, b = small_integers(rng, (2, 71, 333), dtype), small_integers(rng, (331, 67), dtype)
    with tensor_context:
        assert_same(cx.asarray(a)[:, ::-1, 2:] @ cx.asarray(b), a[:, ::-1, 2:] @ b, signed_zeros=False)


@pytest.mark.parametrize(
    ("dtype", "length", "order"),
    [("f4", 140, "CC"), ("f4", 133, "FF"), ("f2", 272, "CC"), (bfloat16, 261, "FF"), ("i1", 528, "CF")],
)
def test_strips(tensor_context, rng, monkeypatch, dtype, length, order):
    monkeypatch.setattr(tensor_tilings, "TILES", {})
    monkeypatch.setattr(tensor_tilings, "_choices", tensor_tilings._choices.__wrapped__)
    a = np.asarray(small_integers(rng, (128, length), dtype), order=order[0])
    b = np.asarray(small_integers(rng, (length, 272 if dtype != "f4" else 132), dtype), order=order[1])
    if dtype == "f4":
        a *= np.float32(1 + 2**-12)  # so that there are low parts
        b[0, -1] = np.inf
    with tensor_context:
        forms = tensor_context.device.fast_forms
        if vendor.SIMULATED_MATRICES not in forms and not vendor.multiplies_strips(
            tensor_context.device, a.dtype
        ):
            pytest.skip("has no strips")
        if vendor.SIMULATED_MATRICES in forms and order != "CC":
            pytest.skip("acting strips out takes a long build")
        with masked_context(fast_forms=forms | {vendor.SIMULATED_STRIPS}), cx.profile() as profile:
            assert_same(cx.asarray(a) @ cx.asarray(b), a @ b, signed_zeros=False)
    assert any("#define IN_STRIPS 1" in kernel.source for kernel in profile.kernels)


def test_bytes_are_summed_exactly_in_a_wider_dtype(skeleton, rng):
    a, b = random_array(rng, (2, 24, 1100), "u1"), random_array(rng, (1100, 17), "i1")
    with cx.profile() as profile:
        assert_same(cx.asarray(a).astype("i4") @ cx.asarray(b).astype("i4"), a.astype("i4") @ b.astype("i4"))
    assert not any(kernel.name.startswith("map") for kernel in profile.kernels)


def test_sums_of_bytes_pass_int32():
    a = np.full((7, 40000), 255, "u1")
    assert_same(np.matmul(cx.asarray(a), cx.asarray(a).T, dtype="i8"), np.full((7, 7), 255 * 255 * 40000))


@pytest.mark.parametrize("kind", ["normal", "positive", "badly scaled", "tiny", "largest"])
def test_float32_keeps_its_precision(skeleton, rng, kind):
    a, b = rng.standard_normal((24, 256), "f4"), rng.standard_normal((256, 24), "f4")
    scales = np.float32(10) ** rng.uniform(-15, 15, 256).astype("f4")
    a, b = {
        "normal": (a, b),
        "positive": (abs(a), abs(b)),
        "badly scaled": (a * scales, b / scales[:, None]),
        "tiny": (a * np.float32(1e-40), b * np.float32(1e30)),
        "largest": (np.sign(a) * np.finfo("f4").max, b * np.float32(1e-20)),
    }[kind]
    truth = a.astype("f8") @ b
    assert np.linalg.norm((cx.asarray(a) @ cx.asarray(b)).get() - truth) < 4e-7 * np.linalg.norm(truth)


def test_infinity_and_nan(skeleton, rng):
    a, b = small_integers(rng, (24, 256), "f4"), small_integers(rng, (256, 24), "f4")
    a[1, 5], a[2, 200], b[7, 3] = np.inf, np.nan, -np.inf
    assert_same(cx.asarray(a) @ cx.asarray(b), (a[:, :, None] * b).sum(1), signed_zeros=False)


@pytest.mark.parametrize("columns", [40, 37])
def test_work_before_and_after_is_one_kernel(skeleton, rng, columns):
    hosts = [small_integers(rng, shape, "f4") for shape in ((3, 20, 130), (130, columns), columns)]

    def layer(x, w, bias):
        return np.maximum((x + 1) @ w + bias, 0).astype("f2")

    arrays = [*map(cx.asarray, hosts)]
    with cx.profile() as profile:
        assert_same(layer(*arrays), layer(*hosts), signed_zeros=False)
    assert len(profile.kernels) == 1


def test_a_block_is_updated_in_place_from_its_own_matrix(skeleton, rng):
    host = small_integers(rng, (60, 60), "f8")
    x = cx.asarray(host)
    with cx.profile() as profile:
        x[20:, 20:] -= x[20:, :20] @ x[:20, 20:]
    assert len(profile.kernels) == 1
    host[20:, 20:] -= host[20:, :20] @ host[:20, 20:]
    for matrix in (x, host):
        matrix[:30, :30] = matrix[:30, :40] @ matrix[:40, :30]
    assert_same(x, host, signed_zeros=False)


def test_a_product_that_is_used_twice_runs_once(rng):
    a = random_array(rng, (300, 40), "f4")
    x = cx.asarray(a)
    with cx.profile() as profile:
        shifted = x @ x.T + 1
        results = [np.tanh(shifted).get(), shifted.get(), (shifted.T * 2).get()]
    assert sum("matmul" in kernel.name for kernel in profile.kernels) == 1
    np.testing.assert_allclose(results[1], a @ a.T + 1, 1e-4, 1e-3)


@pytest.mark.parametrize(
    "after", [lambda p: p.T + 1, lambda p: p.ravel() * 2, lambda p: p[1:] - p[:-1], np.sum]
)
def test_any_use_of_a_product(rng, after):
    a, b = small_integers(rng, (19, 23), "f4"), small_integers(rng, (23, 21), "f4")
    assert_same(after(cx.asarray(a) @ cx.asarray(b)), after(a @ b), signed_zeros=False)


@pytest.mark.parametrize("seed", range(4))
def test_random_shapes_and_views(request, seed):
    """`--programs` scales the count. A GPU gets sizes that reach its largest tiles."""
    rng, most = np.random.default_rng(seed), 150 if cx.current_context().device.shares_host_memory else 2500
    for _ in range(request.config.getoption("--programs") // 5):
        dtype = str(rng.choice(["f2", "f4", "f8", "i1", "u1", "i4", "c8"]))
        step = rng.choice([1, 16])
        m, k, n = (int(most ** rng.uniform(0.3, 1)) // step * step + step for _ in range(3))
        batch = () if m * n > 1 << 16 or rng.random() < 0.6 else (3,)
        hosts = [small_integers(rng, shape, dtype) for shape in ((*batch, m, k), (k, n), n)]
        hosts[:2] = [x.mT.copy().mT if rng.random() < 0.5 else x for x in hosts[:2]]
        key = (..., slice(int(rng.integers(2)), None, rng.choice([1, 1, 2])), slice(None))
        a, b, bias = map(cx.asarray, hosts)
        exact = np.result_type(dtype, "f8")
        expected = hosts[0][key].astype(exact) @ hosts[1].astype(exact)
        expected = (expected.astype("i8") if dtype[0] in "iu" else expected).astype(dtype) + hosts[2]
        assert_same(a[key] @ b + bias, expected, f"{dtype} {batch} {m} {k} {n}", signed_zeros=False)
