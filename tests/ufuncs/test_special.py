import subprocess
import sys

import numpy as np
import pytest
from scipy import special

import clarray_ext as cx
from tests.support import assert_ulps, edge_values

RANGES = {
    "erf": (-6, 6),
    "erfc": (-6, 9),
    "expit": (-80, 40),
    "log_expit": (-99, 60),
    "logit": (0, 1),
    "gammaln": (3, 900),
}


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("name", RANGES)
def test_against_scipy(rng, name, dtype):
    function = getattr(special, name)
    x = np.concatenate([rng.uniform(*RANGES[name], 500), [0, 1, 2, -3, np.inf, -np.inf, np.nan]]).astype(
        dtype
    )
    # SciPy's own erfc loses a bit or more to each unit of its argument.
    ulps = 96 if (name, dtype) == ("erfc", "f8") else 16
    assert_ulps(function(cx.asarray(x)), function(x.astype("f8")).astype(dtype), ulps)


def test_ndtr_keeps_its_tail(rng):
    x = np.concatenate([rng.uniform(-12, 6, 2000), [0, -1e30, np.inf, -np.inf, np.nan]])
    assert_ulps(special.ndtr(cx.asarray(x, "f4")), special.ndtr(x.astype("f4").astype("f8")).astype("f4"), 16)
    np.testing.assert_allclose(special.ndtr(cx.asarray(x)), special.ndtr(x), rtol=1e-13)


def test_xlogy():
    x, y = np.meshgrid(np.array([0, 2, np.nan], "f4"), edge_values("f4"))
    assert_ulps(special.xlogy(cx.asarray(x), y), special.xlogy(x, y))


def test_they_fuse_and_follow_scipys_dtypes():
    x = cx.asarray(np.arange(-3, 4))
    with cx.profile() as p:
        result = (special.erf(x) + special.expit(x)).wait()
    assert len(p.kernels) == 1 and result.dtype == special.erf(np.arange(3)).dtype


def test_the_others_fall_back():
    with cx.options(fallback="ignore"), cx.profile() as p:
        assert isinstance(special.y0(cx.ones(3)), cx.CLArray)
        assert special.erf(cx.ones(3, complex)).dtype == complex
    assert len(p.fallbacks) == 2


def test_importing_loads_neither_scipy_nor_numpys_lazy_modules():
    code = "import sys, clarray_ext; assert not {'scipy', 'numpy.random', 'numpy.ma'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
