"""`python -m bench [--jobs N] [--json FILE] [pytest options]`, such as `-k reduction`."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from .report import report

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--jobs", type=int, default=1, help="processes that prepare workloads; they time in turns"
)
parser.add_argument("--json", type=Path, help="where to keep the results, for bench.chart")
options, others = parser.parse_known_args()

with TemporaryDirectory() as folder:
    command = [sys.executable, "-m", "pytest", str(Path(__file__).parent), "-q", "--tb=short", *others]
    command += ["--benchmark-quiet", "--folder", folder, "--share"]
    jobs = [subprocess.Popen([*command, f"{job}/{options.jobs}"]) for job in range(options.jobs)]
    failed = bool({job.wait() for job in jobs} - {0, 5})  # 5: nothing was left for that job
    shares = [json.loads(path.read_text()) for path in Path(folder).glob("*.json")]

results = sorted((result for share in shares for result in share["results"]), key=lambda r: r["number"])
if results:
    print("", shares[0]["setup"], "", report(results), sep="\n")
if options.json:
    options.json.write_text(json.dumps(results))
sys.exit(failed)
