import dataclasses

import numpy as np
import pytest

import clarray_ext as cx
from clarray_ext.codegen import limits
from tests import graph_checker

MASKS = {
    # The code that a GPU gets, on whatever device is here.
    "gpu": {"is_cpu": False, "shares_host_memory": False},
    "weak": {
        "is_cpu": False,
        "max_group_size": 64,
        "local_memory": 16384,
        "max_argument_bytes": 1024,
        "exact_divide": False,
        "groups_can_meet": False,
        "fast_forms": frozenset(),
    },
}


def pytest_addoption(parser):
    parser.addoption("--mask", choices=MASKS, help="make the device claim to be of another kind")
    parser.addoption("--thread-seconds", type=float, default=1, help="how long threads share arrays")
    parser.addoption("--interrupts", type=int, default=400, help="real signals in a mixed workload")
    parser.addoption("--slow", action="store_true", help="also run the tests that take minutes or 10 GB")
    parser.addoption("--programs", type=int, default=10, help="random programs for each graph limit")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        pytest.skip("needs --slow")


def pytest_report_header():
    return f"device: {cx.current_context().device}"


@pytest.fixture(scope="session")
def session_context(request):
    mask = request.config.getoption("--mask")
    default = cx.current_context()
    if mask == "weak":  # the code for large arrays, which few tests could afford otherwise
        limits.GPU_SMALL = 64
    return cx.Context(dataclasses.replace(default.device, **MASKS[mask])) if mask else default


@pytest.fixture(scope="session", autouse=True)
def checked_graphs():
    with pytest.MonkeyPatch.context() as patch:
        graph_checker.install(patch)
        yield


@pytest.fixture(autouse=True)
def context(session_context):
    with session_context, np.errstate(all="ignore"):
        yield session_context


@pytest.fixture
def rng():
    return np.random.default_rng(0)
