"""A device as other libraries handle it."""

import copy
import dataclasses
import pickle

import numpy as np
import pytest

import clarray_ext as cx


def test_a_device_can_be_pickled():
    device = cx.zeros(1).device
    for original in (device, dataclasses.replace(device, float64=False), *cx.devices()):
        assert pickle.loads(pickle.dumps(original)) == original
    assert cx.ones(2, "i4", device=pickle.loads(pickle.dumps(device))).tolist() == [1, 1]


def test_a_pickled_device_that_is_not_here():
    name = cx.devices()[0].name.encode()
    with pytest.raises(cx.DeviceError, match="not here"):
        pickle.loads(pickle.dumps(cx.devices()[0]).replace(name, b"?" * len(name)))


def test_a_copy_still_means_the_arrays_context():
    context = cx.Context()
    for duplicate in (copy.copy, copy.deepcopy):
        assert cx.zeros(1, device=duplicate(context.device)).context is context


def test_a_devices_dask_token_is_steady():
    tokenize = pytest.importorskip("dask.base").tokenize
    device = cx.zeros(1).device
    assert tokenize(device, ensure_deterministic=True) == tokenize(cx.Context(device).device)
    assert tokenize(device) != tokenize(dataclasses.replace(device, memory=1))


@pytest.mark.parametrize(("float64", "real", "complex_"), [(True, "f8", "c16"), (False, "f4", "c8")])
def test_default_dtypes_are_the_devices(float64, real, complex_, context):
    info = cx.__array_namespace_info__()
    device = dataclasses.replace(context.device, float64=float64, context=None)
    expected = {"real floating": real, "complex floating": complex_, "integral": np.intp, "indexing": np.intp}
    assert info.default_dtypes(device=device) == {kind: np.dtype(name) for kind, name in expected.items()}
    with pytest.raises(cx.DeviceError):
        info.default_dtypes(device="no such device")
