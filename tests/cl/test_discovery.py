import dataclasses
import os
import subprocess
import sys

import pytest

import clarray_ext as cx
from clarray_ext.cl import discovery


def run_python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=120)


def test_selection(monkeypatch):
    best = cx.devices()[0]
    for wanted in (0, "0", best.name[2:9].upper(), best.platform, "cpu" if best.is_cpu else "gpu"):
        assert discovery.select(wanted) == best
    monkeypatch.setenv("CLARRAY_DEVICE", "abacus")
    with pytest.raises(cx.DeviceError, match=r"(?s)'abacus'.*These work"):
        discovery.select()
    with pytest.raises(cx.DeviceError):
        discovery.select(99)


def test_a_device_that_cannot_build_is_skipped(monkeypatch):
    good = cx.devices()[0]
    broken = dataclasses.replace(good, name="broken", build_flags=("-Dx=@",))
    monkeypatch.setattr(discovery, "_candidates", lambda: (broken, good))
    assert discovery.select("") == good
    assert cx.devices() == [good]


@pytest.mark.parametrize(("machine", "advice"), [("x86_64", r"\[cpu\]"), ("aarch64", "pocl-opencl-icd")])
def test_without_a_runtime_the_error_says_what_to_install(machine, advice, monkeypatch):
    monkeypatch.setattr(discovery, "_candidates", tuple)
    monkeypatch.setattr(discovery.sys, "platform", "linux")
    monkeypatch.setattr(discovery.platform, "machine", lambda: machine)
    with pytest.raises(cx.DeviceError, match=advice):
        cx.Context()


def test_the_command_lists_and_tests_devices():
    result = run_python("-m", "clarray_ext")
    assert result.returncode == 0
    assert f"0: {cx.devices()[0]}\n   works" in result.stdout


def test_importing_touches_no_device_and_exit_is_clean_with_work_pending():
    result = run_python(
        "-c",
        "import numpy as np, clarray_ext as cx\n"
        "assert not cx.cl.context.all_contexts()\n"
        "x = cx.ones(1 << 22, 'f4')\n"
        "for _ in range(20): np.sin(x)\n"
        "pending, host = x * 2, x.get()",
    )
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_use_after_fork_names_spawn_and_downloads_stay_readable():
    result = run_python(
        "-c",
        "import multiprocessing, clarray_ext as cx\n"
        "x = cx.ones(1 << 20).wait()\n"
        "host = x.get()\n"
        "def child(use):\n"
        "    try: return [lambda: x + 1, x.get, lambda: cx.ones(2), cx.Context, host.sum][use]()\n"
        "    except cx.DeviceError as error: return 'spawn' in str(error)\n"
        "with multiprocessing.get_context('fork').Pool(1) as pool:\n"
        "    print(*pool.map_async(child, range(5)).get(20), (x + 1).max())",
    )
    assert result.stdout.split() == ["True"] * 4 + ["1048576.0", "2.0"], result.stderr


def test_a_register_holds_whole_floats(context):
    assert context.device.register_bytes in (4, 8, 16, 32, 64)
