"""Reductions along rows fuse with what they are broadcast into."""

import numpy as np
import pytest

import clarray_ext as cx
from clarray_ext.kernels import rows
from tests.support import assert_same

ALONG = {"axis": -1, "keepdims": True}


def softmax(x):
    e = np.exp(x - x.max(**ALONG))
    return e / e.sum(**ALONG)


def layer_norm(x):
    centred = x - x.mean(**ALONG)
    return centred / np.sqrt((centred**2).mean(**ALONG) + 1e-3)


def stretched(x):
    low = x.min(-1)
    return (x - low[..., None]) / (x.max(-1) - low)[..., None]


def standardised(x):
    return (x - x.mean(-1)[..., None]) / x.std(-1)[..., None]


@pytest.fixture(autouse=True)
def short_rows(monkeypatch):
    monkeypatch.setattr(rows, "CPU_SHORTEST", 16)


@pytest.mark.parametrize("program", [softmax, layer_norm, stretched, standardised])
@pytest.mark.parametrize(("shape", "dtype"), [((301, 1021), "f4"), ((3, 411, 67), "f2"), ((290, 256), "f8")])
def test_a_normalisation_is_one_pass_and_equals_its_parts(program, shape, dtype, rng):
    host = rng.standard_normal(shape).astype(dtype)
    x = cx.asarray(host)
    with cx.profile() as profile:
        fused = program(x).get()
    assert [kernel.nbytes < 2.1 * host.nbytes for kernel in profile.kernels] == [True]
    with cx.options(fuse=False):
        assert_same(program(x), fused)
    tolerance = 20 * np.finfo(dtype).eps
    np.testing.assert_allclose(fused, program(host.astype("f8")), tolerance, tolerance)


USES = {
    "alone": lambda x: x.sum(**ALONG),
    "narrow": lambda x: x.max(**ALONG) * 2 - x.min(**ALONG),
    "flattened": lambda x: x.max(**ALONG).ravel() + 1,
    "transposed": lambda x: x - x.max(**ALONG).T,
    "along the other axis": lambda x: x - x.max(1),
    "both shapes": lambda x: x.sum(1) + x.max(**ALONG)[:, 0],
    "shifted": lambda x: x - x.sum(**ALONG)[::-1],
    "grown": lambda x: np.stack([x, x]) - x.min(**ALONG),
    "other lengths": lambda x: x - x[:, :280].copy().sum(**ALONG) + x.sum(**ALONG),
    "other dtypes": lambda x: x - x.astype("i8").max(**ALONG) + x.min(**ALONG),
    "reduced again": lambda x: (x - x.max(**ALONG)).sum(0),
    "chained": lambda x: [x := x - x.max(**ALONG) // 2 for _ in range(7)][-1],
    "booleans": lambda x: np.where((x > 97).max(**ALONG), x, (x > 3).sum(**ALONG)),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_every_use_of_a_recorded_reduction(use, rng):
    host = rng.integers(-99, 99, (301, 301), "i4")
    assert_same(use(cx.asarray(host)), use(host))


def test_writes_do_not_reach_a_recorded_reduction(rng):
    host = rng.integers(-99, 99, (301, 301), "i4")
    device, highest = cx.asarray(host), []
    for x in (host, device):
        highest.append(x.max(**ALONG))
        x[:, 5] = 1000
        x -= x.min(**ALONG)
        x[:, :1] = x.max(**ALONG)
        x[1:] += x[:-1].max(**ALONG)
    assert_same(device, host)
    assert_same(*highest[::-1])


def test_nan_and_infinity(rng):
    host = rng.random((301, 301), "f4")
    host[0, 300], host[1, 0], host[2, 7], host[3, :2] = np.nan, np.nan, np.inf, (np.inf, -np.inf)
    assert_same(cx.asarray(host).max(**ALONG), host.max(**ALONG))
    np.testing.assert_allclose(cx.asarray(host).sum(**ALONG).get(), host.sum(**ALONG), 1e-6)
