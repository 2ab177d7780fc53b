"""Ordinary calls of libraries that know nothing of devices. Each is right or raises."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from scipy import interpolate, linalg, ndimage, signal, spatial, stats
from skimage import color, filters, morphology, segmentation
from sklearn import cluster, decomposition, linear_model, preprocessing

import clarray_ext as cx

TABLE = np.random.default_rng(0).random((20, 3))

RIGHT = {
    "gaussian_filter": lambda a: ndimage.gaussian_filter(a, 1),
    "lfilter": lambda a: signal.lfilter([1, 2], [1, 0.5], a),
    "detrend": lambda a: signal.detrend(a),
    "pearsonr": lambda a: stats.pearsonr(a[:, 0], a[:, 1]).statistic,
    "solve": lambda a: linalg.solve(a[:3], a[3:6]),
    "spline": lambda a: interpolate.CubicSpline(np.arange(20), a)(2.5),
    "KDTree": lambda a: spatial.KDTree(a).query(a, 2)[0],
    "KMeans": lambda a: cluster.KMeans(2, random_state=0).fit(a).cluster_centers_,
    "PCA": lambda a: decomposition.PCA(2).fit_transform(a),
    "Lasso": lambda a: linear_model.Lasso(0.01).fit(a, a[:, 0]).coef_,
    "StandardScaler": lambda a: preprocessing.StandardScaler().fit_transform(a),
    "gaussian": lambda a: filters.gaussian(a, 1),
    "rgb2gray": lambda a: color.rgb2gray(a[None]),
    "boxplot": lambda a: [line.get_ydata() for line in Figure().subplots().boxplot(a)["medians"]],
    "hist": lambda a: Figure().subplots().hist(a)[0],
    "describe": lambda a: pd.DataFrame(a).describe(),
    "iloc": lambda a: pd.DataFrame(TABLE).iloc[(a[:, 0] * 9).astype(int)],
    "mask of an index": lambda a: pd.RangeIndex(20)[a[:, 0] > 0.5],
    "to_pandas": lambda a: xr.DataArray(a).to_pandas(),
}

# These once gave uninitialised memory or other wrong values, or lost the write.
REFUSED = {
    "output": lambda a: ndimage.gaussian_filter(TABLE, 1, output=a),
    "output taken for a dtype": lambda a: ndimage.label(TABLE > 0.5, output=a.astype(int)),
    "erosion": morphology.erosion,
    "remove_small_objects": lambda a: morphology.remove_small_objects(a > 0.5),
    "find_boundaries": lambda a: segmentation.find_boundaries(a > 0.5),
    "values": lambda a: xr.DataArray(a).values.fill(9),
    "mask taken for positions": lambda a: pd.DataFrame(TABLE).iloc[a[:, 0] > 0.5],
}


@pytest.mark.parametrize("name", RIGHT)
def test_the_result_is_that_for_an_ndarray(name):
    x = cx.asarray(TABLE)
    with cx.options(fallback="ignore"):
        actual, expected = np.asarray(RIGHT[name](x)), np.asarray(RIGHT[name](TABLE))
    np.testing.assert_allclose(actual, expected, atol=1e-12, strict=True)
    assert x.tolist() == TABLE.tolist()


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_right_raises(name):
    REFUSED[name](TABLE.copy())
    with pytest.raises((TypeError, ValueError), match=r"read-only|dtype from an array|mask\.get"):
        REFUSED[name](cx.asarray(TABLE))


def test_only_a_scalar_passes_for_a_dtype():
    x = cx.ones(3, "f4")
    assert np.dtype(x[0]) == cx.finfo(x).dtype == np.float32 and cx.iinfo(x.view("i2")).max == 32767
    with pytest.raises(TypeError):
        np.empty(3, x)
