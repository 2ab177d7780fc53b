import pytest

import clarray_ext as cx
from clarray_ext.graph import launcher, policy, write
from tests.random_programs import Program

DTYPE_SETS = [["i4"], ["f4"], ["u1"], ["i2", "f4"], ["f2"], ["i8", "f8"]]


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(metafunc.config.getoption("--programs")))


@pytest.mark.parametrize("limit", [1, 3, 64])
def test_random_program_equals_numpy(seed, limit, monkeypatch):
    monkeypatch.setattr(launcher, "USES_BEFORE_MATCHER", 1 if seed % 2 else 200)
    if seed % 4 >= 2:  # the paths that are otherwise only for large arrays
        monkeypatch.setattr(policy, "LARGE", 1)
        monkeypatch.setattr(write, "SWAP_BYTES", 1)
    with cx.options(max_fused_ops=limit):
        Program(seed * 100 + limit, DTYPE_SETS[seed % len(DTYPE_SETS)]).run(40)
