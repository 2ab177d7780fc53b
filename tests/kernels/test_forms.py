"""What is built on the collectives, in each of their forms that this device can run."""

from dataclasses import replace

import numpy as np
import pytest

import clarray_ext as cx
from clarray_ext.cl.fast_forms import FORWARD_PROGRESS, PTX_SHUFFLES, SUBGROUPS
from tests.kernels.test_select import stable_partition
from tests.support import assert_same, random_array

FORMS = {
    "local memory": set(),
    "subgroups": {SUBGROUPS},
    "subgroups that wait": {SUBGROUPS, FORWARD_PROGRESS},
    "shuffles": {PTX_SHUFFLES},
    "shuffles that wait": {PTX_SHUFFLES, FORWARD_PROGRESS},
}


@pytest.fixture(scope="module", params=FORMS)
def form(request):
    device = cx.Context().device
    if not FORMS[request.param] <= device.fast_forms:
        pytest.skip("the device lacks this form")
    # With few compute units, a small array gets the large tiles.
    claims = {"is_cpu": False, "compute_units": 2, "fast_forms": frozenset(FORMS[request.param])}
    return cx.Context(replace(device, **claims))


@pytest.fixture(autouse=True)
def context(form):
    with form:
        yield form


@pytest.mark.parametrize("shape", [(2, 70_001), (5, 3001)])
def test_sorts(rng, shape):
    host = random_array(rng, shape, "i2")
    assert_same(np.argsort(cx.asarray(host)), np.argsort(host, stable=True))


def test_scans(rng):
    host = random_array(rng, (2, 70_001), "i8")
    assert_same(cx.asarray(host).cumsum(1), host.cumsum(1))


def test_a_long_float_scan_is_the_same_on_every_run_and_never_steps_back(rng):
    host = rng.random(2_500_001, "f4") * (rng.random(2_500_001) < 0.5)
    device = cx.asarray(host)
    sums = device.cumsum().get()
    np.testing.assert_allclose(sums, host.cumsum(dtype="f8"), 1e-5)
    assert (np.diff(sums) >= 0).all()
    assert_same(device.cumsum(), sums)


def test_compaction_and_selection(rng):
    host = random_array(rng, 70_001, "f4")
    device = cx.asarray(host)
    assert_same(device[device > 1], host[host > 1])
    assert_same(np.argpartition(device, 999), stable_partition(host, 999, 0))
