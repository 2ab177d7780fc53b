import importlib.metadata

import pytest

import clarray_ext as cx

from .peers import peer, peer_names
from .report import report

_results = []


@pytest.fixture(autouse=True)
def collect(request):
    timer = request.getfixturevalue("benchmark") if "benchmark" in request.fixturenames else None
    yield
    if timer is not None and timer.stats:
        _results.append(timer.extra_info | {"seconds": timer.stats.stats.median / timer.extra_info["calls"]})


def pytest_terminal_summary(terminalreporter):
    if not _results:
        return
    device = cx.current_context().device
    modules = {name.split(".")[0]: peer(name).xp for name in peer_names()[1:] if "jax" not in name}
    versions = {name: module.__version__ for name, module in modules.items()}
    versions |= {name: importlib.metadata.version(name) for name in ("numpy", "pyopencl")}
    terminalreporter.section("ratios")
    terminalreporter.line(f"{device}, driver {device.driver}")
    terminalreporter.line(", ".join(f"{name} {version}" for name, version in versions.items()) + "\n")
    terminalreporter.line(report(_results))
