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
ALL = pytest.mark.parametrize("form", FORMS)
WAITING = pytest.mark.parametrize("form", [name for name in FORMS if "wait" in name])
WITHOUT_WAITING = pytest.mark.parametrize("form", [name for name in FORMS if "wait" not in name])


@pytest.fixture(autouse=True)
def context(form):
    device = cx.Context().device
    if not FORMS[form] <= device.fast_forms:
        pytest.skip("the device lacks this form")
    # With few compute units, a small array gets the large tiles.
    with cx.Context(
        replace(device, is_cpu=False, compute_units=2, fast_forms=frozenset(FORMS[form]))
    ) as made:
        yield made


@ALL
def test_long_sorts(rng):
    host = random_array(rng, (2, 70_001), "i2")
    assert_same(np.argsort(cx.asarray(host)), np.argsort(host, stable=True))


@WITHOUT_WAITING
@pytest.mark.parametrize("length", [700, 3001])
def test_sorts_within_a_group(rng, length):
    host = random_array(rng, (5, length), "i2")
    assert_same(np.sort(cx.asarray(host)), np.sort(host))


@ALL
def test_scans(rng):
    host = random_array(rng, (2, 70_001), "i8")
    assert_same(cx.asarray(host).cumsum(1), host.cumsum(1))


@WAITING
def test_a_long_float_scan_is_the_same_on_every_run_and_never_steps_back(rng):
    host = rng.random(2_500_001, "f4") * (rng.random(2_500_001) < 0.5)
    device = cx.asarray(host)
    sums = device.cumsum().get()
    np.testing.assert_allclose(sums, host.cumsum(dtype="f8"), 1e-5)
    assert (np.diff(sums) >= 0).all()
    assert_same(device.cumsum(), sums)


@WITHOUT_WAITING
def test_compaction_and_selection(rng):
    host = random_array(rng, 70_001, "f4")
    device = cx.asarray(host)
    assert_same(device[device > 1], host[host > 1])
    assert_same(np.argpartition(device, 999), stable_partition(host, 999, 0))
