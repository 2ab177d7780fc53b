"""What `make` installs to get a device, with stand-ins for every program that it runs."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from clarray_ext.__main__ import NO_DEVICE_WORKS as NONE

pytestmark = pytest.mark.skipif(os.name != "posix" or not shutil.which("make"), reason="needs make and sh")


def make_runtime(folder, statuses, user=1000, answer=None):
    """(whether it succeeded, the installers that ran, its output). An `answer` comes from a terminal."""
    (folder / "statuses").write_text("".join(f"{status}\n" for status in statuses))
    (folder / "log").touch()
    next_status = "s=$(head -n 1 statuses); tail -n +2 statuses >rest; mv rest statuses; echo report; exit $s"
    programs = {name: f"echo {name} >>log" for name in ("sudo", "apt-get")}
    programs |= {"id": f"echo {user}", "python": f'[ "$2" = pip ] && echo pip >>log && exit; {next_status}'}
    for name, script in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    keyboard, terminal = os.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    done = subprocess.run(
        ["make", "-f", Path(__file__).parents[1] / "Makefile", "runtime", "BIN=."],
        cwd=folder,
        env={"PATH": f"{folder}:{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL if answer is None else terminal,
        capture_output=True,
        text=True,
        timeout=20,
    )
    os.close(keyboard), os.close(terminal)
    return done.returncode == 0, (folder / "log").read_text().split(), done.stdout + done.stderr


@pytest.mark.parametrize(
    ("statuses", "settings", "succeeds", "installers", "says"),
    [
        ([0], {}, True, [], ""),
        ([1], {}, False, [], "report"),
        ([139], {}, False, [], "report"),
        ([NONE, 0], {}, True, ["pip"], "1.1 GB"),
        ([NONE, 1], {"answer": "y"}, False, ["pip"], "report"),
        ([NONE, NONE], {}, False, ["pip"], "apt-get install"),
        ([NONE, NONE], {"answer": ""}, False, ["pip"], "sudo?"),
        ([NONE, NONE, 0], {"answer": "y"}, True, ["pip", "sudo"], "sudo?"),
        ([NONE, NONE, 0], {"user": 0}, True, ["pip", "apt-get", "apt-get"], "PoCL"),
        ([NONE] * 3, {"user": 0}, False, ["pip", "apt-get", "apt-get"], "PoCL"),
    ],
)
def test_a_runtime_is_installed_only_if_no_device_works(
    tmp_path, statuses, settings, succeeds, installers, says
):
    *outcome, output = make_runtime(tmp_path, statuses, **settings)
    assert outcome == [succeeds, installers]
    assert says in output
