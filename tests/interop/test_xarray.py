import numpy as np
import pytest

import clarray_ext as cx

xr = pytest.importorskip("xarray")

OPERATIONS = {
    "arithmetic": lambda a: np.sqrt(a * 2 + a.isel(time=0)).transpose("x", ...),
    "selection": lambda a: a.sel(time=[30, 10]).isel(x=slice(1, None)),
    "mean": lambda a: a.mean("time"),
    "spread": lambda a: a.max("y") - a.std("y"),
    "where": lambda a: a.where(a > 3).fillna(-1),
    "concat": lambda a: xr.concat([a, a + 1], "y"),
    "groupby": lambda a: a.groupby(a.time > 15).sum(),
    "shift": lambda a: a.shift(x=1),
    "coarsen": lambda a: a.coarsen(x=2).mean(),
    "dot": lambda a: xr.dot(a, a, dim="x"),
}


def labelled(data):
    return xr.DataArray(data, {"time": [10, 20, 30]}, ("time", "y", "x"))


@pytest.fixture
def values(rng):
    values = rng.integers(0, 9, (3, 5, 4)).astype("f4")
    values[1, 2, 3] = np.nan
    return values


@pytest.mark.parametrize("name", OPERATIONS)
def test_data_stays_on_the_device(name, values):
    result, expected = (OPERATIONS[name](labelled(data)) for data in (cx.asarray(values), values))
    assert isinstance(result.data, cx.CLArray) and result.dtype == expected.dtype
    xr.testing.assert_allclose(result.as_numpy(), expected)


def test_display(values):
    array = labelled(cx.asarray(values))
    assert "CLArray" in repr(array.to_dataset(name="a")) or "CLArray" in repr(array)
    assert "CLArray" in array._repr_html_()
