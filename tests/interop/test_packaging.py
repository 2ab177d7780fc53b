"""What an installed copy offers: types, and a cheap import."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tools import make_stub

USER_CODE = """
import clarray_ext as cx
x = cx.zeros((2, 3), dtype=cx.float32)
reveal_type(x)
reveal_type(cx.add(x, 1, saturate=True))
reveal_type(cx.sum(x, axis=0, keepdims=True))
reveal_type(cx.gelu(x))
cx.configure(cx.sqrt, cx.Spec(3, "f4")).run(x)
cx.zeros(size=3)
"""


def test_the_stub_has_every_name():
    def names(text):
        return {name for found in re.findall(r"^def (\w+)|^(\w+):| as (\w+)", text, re.M) for name in found}

    assert not names(make_stub.stub()) - names(make_stub.STUB.read_text()), "run `python -m tools.make_stub`"


def test_a_type_checker_sees_signatures(tmp_path):
    api = pytest.importorskip("mypy.api")
    (tmp_path / "user.py").write_text(USER_CODE)
    report, _, _ = api.run([str(tmp_path / "user.py")])
    assert report.count('.CLArray"') == 4
    assert re.findall(r"user.py:(\d+): error", report) == ["9"], report


def test_importing_starts_no_driver_and_no_optional_library():
    code = """
import sys, pyopencl
pyopencl.get_platforms = pyopencl.Context = None
import clarray_ext
assert not {"dask", "scipy", "PIL", "gguf", "pyopencl.array"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


def test_the_cpu_extra_needs_a_loader_that_can_find_it():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    needs = [Requirement(line) for line in project["optional-dependencies"]["cpu"]]
    assert any(need.name == "pyopencl" and "2026.1.4" not in need.specifier for need in needs)
