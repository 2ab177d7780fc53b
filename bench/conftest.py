"""What each process of `python -m bench` does besides timing: its share, its turns and its results."""

import json
import os
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

import clarray_ext as cx

from .workload import WORKLOADS

os.environ["CUDA_CACHE_DISABLE"] = "1"  # or a first call might find its kernel built

PACKAGES = ("numpy", "pyopencl", "numexpr", "cupy", "torch", "jax", "cv2")


def pytest_addoption(parser):
    parser.addoption("--folder", type=Path, help="for the results and the locks")
    parser.addoption("--share", default="0/1", type=lambda text: tuple(map(int, text.split("/"))))
    parser.addoption("--patience", default=90, type=float, help="seconds that a first call may take")


def _result_file(config, item):
    return (folder := config.getoption("--folder")) and folder / f"{item.number:05}.json"


@pytest.hookimpl(trylast=True)  # after -k, so that what is left is shared evenly
def pytest_collection_modifyitems(config, items):
    """Workloads with one code go to one process, which computes their reference once."""
    job, jobs = config.getoption("--share")
    codes, mine = {}, []
    for number, item in enumerate(items):
        item.number = number
        code = WORKLOADS[item.callspec.params["name"]].code if hasattr(item, "callspec") else item
        begun = (file := _result_file(config, item)) and file.exists()
        if codes.setdefault(code, len(codes)) % jobs == job and not begun:
            mine.append(item)
    items[:] = mine


@pytest.fixture
def alone(request):
    """`with alone():` waits until no other process is doing anything."""
    if request.config.getoption("--share")[1] == 1:
        yield nullcontext
    else:
        from .turns import Turns

        with Turns(request.config.getoption("--folder")) as turns:
            yield turns.alone


class Cell:
    """One peer's result on one workload. It is saved at each change, in case the process dies."""

    def __init__(self, file):
        self._file, self._facts = file, {}

    def update(self, **facts):
        self._facts.update(facts)
        if self._file:
            self._file.write_text(json.dumps(self._facts))


@pytest.fixture
def cell(request):
    device = cx.current_context().device
    cell = Cell(_result_file(request.config, request.node))
    cell.update(device=f"{device}, driver {device.driver}")
    yield cell
    loaded = [sys.modules[name] for name in PACKAGES if name in sys.modules]
    cell.update(packages=[f"{module.__name__} {module.__version__}" for module in loaded])
