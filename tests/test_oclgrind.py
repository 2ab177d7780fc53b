"""Oclgrind simulates a device, and reports stray accesses, races and reads of uninitialised memory."""

import glob
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.workout import SKELETONS

LIBRARIES = glob.glob("/usr/lib/oclgrind/*icd.so")


RACES = {"OCLGRIND_DATA_RACES": "1"}
# This check cannot follow some instructions that the optimiser and the inliner make.
UNINITIALISED = {"OCLGRIND_UNINITIALIZED": "1", "PYOPENCL_BUILD_OPTIONS": "-cl-opt-disable -DINLINE=static"}


def skeletons_that_run_clean(kind, check):
    device = {"OCL_ICD_FILENAMES": LIBRARIES[0], "CLARRAY_DEVICE": "oclgrind", "OCLGRIND_MAX_ERRORS": "3"}
    result = subprocess.run(
        [sys.executable, "-m", "tests.workout", kind],
        cwd=Path(__file__).parents[1],
        env=os.environ | device | check,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    reports = [line for line in result.stdout.splitlines() if not re.search(r" form\b|generated\.", line)]
    assert len(reports) == 1 and reports[0].startswith("done:"), result.stdout
    return set(reports[0].split()[1:])


@pytest.mark.skipif(not LIBRARIES, reason="needs Debian's oclgrind")
@pytest.mark.parametrize("check", [RACES, UNINITIALISED], ids=["races", "reads"])
def test_every_skeleton_runs_clean(check):
    assert skeletons_that_run_clean("cpu", check) | skeletons_that_run_clean("gpu", check) == set(SKELETONS)
