"""Built programs outlive the process, and no state of a cache is fatal."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest
from pyopencl.characterize import has_src_build_cache

import clarray_ext as cx
from clarray_ext.cl.binaries import BinaryFile, prune

PROGRAM = """
import clarray_ext as cx
assert (cx.arange(4, dtype="i4") * 3).tolist() == [0, 3, 6, 9]
print(cx.current_context().programs.disk_hits)
"""


@pytest.fixture
def device(context):
    if has_src_build_cache(context.device.handle):
        pytest.skip("this driver has a cache of its own")
    return context.device


def hits(device, directory):
    with cx.Context(device, cache_dir=directory) as context:
        assert (cx.arange(4, dtype="i4") * 3).tolist() == [0, 3, 6, 9]
    return context.programs.disk_hits


def hits_in_new_process(cache_home):
    environment = os.environ | {
        "XDG_CACHE_HOME": str(cache_home),
        "CLARRAY_CACHE_DIR": str(cache_home / "ours"),
    }
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    return int(done.stdout)


def test_a_second_process_starts_warm_and_survives_damage(device, tmp_path):
    assert [hits_in_new_process(tmp_path) for _ in range(2)] == [0, 1]
    for file in tmp_path.rglob("*.*"):  # pyopencl's SQLite file too
        file.write_bytes(file.read_bytes()[::-1])
    assert hits_in_new_process(tmp_path) == 0
    assert hits(cx.devices()[0], tmp_path / "ours") == 1


def test_no_cache_can_be_written(device, tmp_path):
    (tmp_path / "file").touch()  # unlike permissions, this stops root too
    assert hits_in_new_process(tmp_path / "file") == 0


def test_the_key_has_the_device_and_the_driver(device, tmp_path):
    others = [device, replace(device, driver="0"), replace(device, name="other"), device]
    assert [hits(other, tmp_path) for other in others] == [0, 0, 0, 1]


def test_a_binary_that_the_driver_refuses_is_rebuilt(device, tmp_path, monkeypatch):
    write = BinaryFile.write
    with monkeypatch.context() as patch:
        patch.setattr(BinaryFile, "write", lambda file, binary: write(file, b"not a program" * 9))
        hits(device, tmp_path)
    assert [hits(device, tmp_path) for _ in range(2)] == [0, 1]


def test_a_file_is_trusted_only_whole_and_under_its_own_name(tmp_path):
    one, other = BinaryFile(str(tmp_path), "one"), BinaryFile(str(tmp_path), "other")
    one.write(b"binary")
    assert one.read() == b"binary"
    content = one._path.read_bytes()
    other._path.write_bytes(content)
    one._path.write_bytes(content[:-1])
    assert one.read() is other.read() is None


def test_pruning_removes_only_our_oldest_files(tmp_path):
    for age, name in enumerate(["a.clbin", "b.clbin", "c.clbin", "notes.txt"]):
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name, (100 - age, 100 - age))
    prune(tmp_path, 25)
    assert sorted(os.listdir(tmp_path)) == ["a.clbin", "b.clbin", "notes.txt"]
