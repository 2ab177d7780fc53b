"""SciPy and scikit-learn through the Array API, which SciPy turns on only at import: hence a process."""

import os
import subprocess
import sys
import warnings

import numpy as np
import pytest

import clarray_ext as cx


def compare(function, *arrays):
    actual, expected = function(*map(cx.asarray, arrays)), function(*arrays)
    assert isinstance(actual, cx.CLArray) and actual.dtype == expected.dtype
    np.testing.assert_allclose(actual.get(), expected, rtol=1e-7, atol=1e-9)


def use_scipy(x, y):
    from scipy import cluster, special, stats

    compare(lambda x: special.logsumexp(x, axis=1), x)
    compare(lambda x: special.softmax(x, axis=0), x)
    compare(special.erf, x)
    compare(stats.zscore, x)
    compare(stats.skew, x)
    compare(lambda x, y: stats.pearsonr(x[:, 0], y).pvalue, x, y)
    with warnings.catch_warnings(action="ignore", category=stats.ConstantInputWarning):
        compare(lambda y: stats.pearsonr(y * 0 + 0.1, y).statistic, y)
    compare(cluster.vq.whiten, x)


def use_sklearn(x, y):
    import sklearn
    from sklearn import decomposition, linear_model, metrics, preprocessing

    sklearn.set_config(array_api_dispatch=True)
    compare(preprocessing.MinMaxScaler().fit_transform, x)
    compare(preprocessing.StandardScaler().fit_transform, x)
    compare(metrics.pairwise.rbf_kernel, x)
    with cx.options(fallback="ignore"):  # for the SVD
        compare(decomposition.PCA(3, svd_solver="full").fit_transform, x)
        compare(lambda x, y: linear_model.Ridge(solver="svd").fit(x, y).predict(x), x, y)


@pytest.mark.parametrize("library", ["scipy", "sklearn"])
def test_results_are_device_arrays_with_numpys_values(library):
    pytest.importorskip(library)
    environment = os.environ | {"SCIPY_ARRAY_API": "1"}
    command = [sys.executable, "-m", "tests.interop.test_scientific", library]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    warnings.simplefilter("error", cx.HostFallbackWarning)
    rng = np.random.default_rng(0)
    {"scipy": use_scipy, "sklearn": use_sklearn}[sys.argv[1]](rng.normal(size=(40, 6)), rng.normal(size=40))
