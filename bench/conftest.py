"""What each process of `python -m bench` does besides timing: its share, its turns and its results."""

import importlib.metadata
import json
import os
from contextlib import nullcontext
from pathlib import Path

import pytest

import clarray_ext as cx

from .peers import peer, peer_names
from .workload import WORKLOADS

os.environ["CUDA_CACHE_DISABLE"] = "1"  # or a first call might find its kernel built

_results = []


def pytest_addoption(parser):
    parser.addoption("--folder", type=Path, help="for the results and the locks")
    parser.addoption("--share", default="0/1", type=lambda text: tuple(map(int, text.split("/"))))


def pytest_collection_modifyitems(config, items):
    """Workloads with one code go to one process, which computes their reference once."""
    job, jobs = config.getoption("--share")
    codes = list(dict.fromkeys(work.code for work in WORKLOADS.values()))
    for number, item in enumerate(items):
        item.number = number
    names = {item: item.callspec.params["name"] for item in items if hasattr(item, "callspec")}
    items[:] = [
        i for i in items if (codes.index(WORKLOADS[names[i]].code) if i in names else 0) % jobs == job
    ]


@pytest.fixture
def alone(request):
    """`with alone():` waits until no other process is doing anything."""
    if request.config.getoption("--share")[1] == 1:
        yield nullcontext
    else:
        from .turns import Turns

        with Turns(request.config.getoption("--folder")) as turns:
            yield turns.alone


@pytest.fixture(autouse=True)
def collect(request, benchmark):
    yield
    if benchmark.stats:
        seconds = benchmark.stats.stats.median / benchmark.extra_info["calls"]
        _results.append(benchmark.extra_info | {"seconds": seconds, "number": request.node.number})


def pytest_sessionfinish(session):
    if _results and (folder := session.config.getoption("--folder")):
        device = cx.current_context().device
        packages = {name.split(".")[0] for name in peer_names()[1:]}
        versions = {name: peer(name).xp.__version__ for name in sorted(packages - {"jax"})}
        for name in ("numpy", "pyopencl", *packages & {"jax"}):
            versions[name] = importlib.metadata.version(name)
        listed = ", ".join(f"{name} {version}" for name, version in versions.items())
        setup = f"{device}, driver {device.driver}\n{listed}"
        (folder / f"{os.getpid()}.json").write_text(json.dumps({"setup": setup, "results": _results}))
