"""`python -m bench [pytest options]`, such as `-k reduction` or `--benchmark-json out.json`."""

import sys
from pathlib import Path

import pytest

sys.exit(pytest.main([str(Path(__file__).parent), "-q", "--tb=short", "--benchmark-quiet", *sys.argv[1:]]))
