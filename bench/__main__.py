"""`python -m bench [--jobs N] [--json FILE] [pytest options]`, such as `-k reduction`.

`-k "application and not compiler and not host"` leaves out the compilers and the host-to-host rows.
"""

import argparse
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from .report import report

STARTS = 4  # for each job, at most

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--jobs", type=int, default=1, help="processes that prepare workloads; they time in turns"
)
parser.add_argument("--json", type=Path, help="where to keep the results, for bench.chart")
options, others = parser.parse_known_args()
if options.jobs > 1:
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")  # or each job starts a worker for every core


def run_job(command):
    """A process that dies is started again, and goes on after the cell that it died in."""
    for _ in range(STARTS):
        if (status := subprocess.call(command)) in list(pytest.ExitCode):
            break
    return status


with TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
    command = [sys.executable, "-m", "pytest", str(Path(__file__).parent), "-q", "--tb=short", *others]
    command += ["--benchmark-quiet", "--folder", folder, "--share"]
    statuses = {pytest.ExitCode.INTERRUPTED}
    with suppress(KeyboardInterrupt):  # the cells that are done are still reported
        statuses = set(
            pool.map(run_job, ([*command, f"{job}/{options.jobs}"] for job in range(options.jobs)))
        )
    results = [json.loads(path.read_text()) for path in sorted(Path(folder).glob("*.json"))]

results = [cell for cell in results if "workload" in cell]
if options.json:
    options.json.write_text(json.dumps(results))
if results:
    print("", report(results), sep="\n")
passed = statuses <= {pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED}
sys.exit(not (passed and all(cell.get("agrees") for cell in results)))
