import dataclasses
import os
import subprocess
import sys
from types import SimpleNamespace

import pyopencl as cl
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
    with pytest.warns(RuntimeWarning, match="broken .* could not build"):
        assert discovery.select("") == good
    assert cx.devices() == [good]


class Reporting:
    """A real device's handle, with other answers to some queries. None makes a query fail."""

    def __init__(self, **answers):
        self._real, self._answers = cx.devices()[0].handle, answers

    def __getattr__(self, name):
        answer = self._answers.get(name, getattr(self._real, name))
        if answer is None:
            raise cl.LogicError("INVALID_VALUE")
        return answer


@pytest.mark.parametrize(
    ("answers", "words"),
    [
        ({"compiler_available": False}, "a compiler"),
        ({"opencl_c_version": "OpenCL C 1.1 Mesa"}, "OpenCL C 1.2"),
        ({"profile": "EMBEDDED_PROFILE", "extensions": ""}, "64-bit integers"),
        ({"single_fp_config": cl.device_fp_config.ROUND_TO_ZERO}, "IEEE rounding"),
        ({"endian_little": False}, "little-endian"),
        ({"local_mem_size": 1024}, "local memory"),
        ({"type": cl.device_type.GPU, "max_work_group_size": 2}, "work-groups"),
    ],
)
def test_a_device_that_lacks_what_kernels_assume_is_refused(answers, words):
    device = cx.Device.describe(Reporting(**answers))
    assert words in discovery.fault(device)
    with pytest.raises(cx.DeviceError, match=words):
        cx.Context(device)


def test_limits_that_no_single_query_gives():
    large = {"global_mem_size": 2**33, "max_mem_alloc_size": 2**33, "max_parameter_size": 4096}
    device = cx.Device.describe(Reporting(address_bits=32, **large))
    assert device.max_allocation < 2**32 and device.max_argument_bytes // 8 == 255


def test_failing_queries_hide_no_other_device_and_accelerators_come_last(monkeypatch):
    handles = [
        Reporting(name=None),
        Reporting(name="emulator", type=cl.device_type.ACCELERATOR),
        Reporting(name="cpu", type=cl.device_type.CPU),
        Reporting(name="gpu", type=cl.device_type.GPU, host_unified_memory=None),
    ]
    monkeypatch.setattr(cl, "get_platforms", lambda: [SimpleNamespace(get_devices=lambda: handles)])
    assert [device.name for device in discovery._candidates.__wrapped__()] == ["gpu", "cpu", "emulator"]


def test_choosing_a_device_without_subnormals_warns(monkeypatch):
    floats = cl.device_fp_config.ROUND_TO_NEAREST | cl.device_fp_config.INF_NAN
    device = cx.Device.describe(Reporting(single_fp_config=floats))
    monkeypatch.setattr(discovery, "_candidates", lambda: (device,))
    monkeypatch.setattr(discovery, "fault", lambda device: None)
    monkeypatch.setattr(discovery, "as_trusted", lambda device: device)
    with pytest.warns(RuntimeWarning, match="below 1.2e-38"):
        assert discovery.select("") is device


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
