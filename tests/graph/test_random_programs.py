import pytest

from tests.random_programs import run_program


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(metafunc.config.getoption("--programs")))


@pytest.mark.parametrize("limit", [1, 3, 64])
def test_random_program_equals_numpy(seed, limit):
    run_program(seed + 100 * limit, limit, steps=40)
