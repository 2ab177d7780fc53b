import numpy as np

from tests.random_programs import ACTIONS, LIMITS, Program, SmallVocabulary, Vocabulary, main, run_program
from tests.support import DTYPES


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(len(LIMITS) * metafunc.config.getoption("--programs")))


def test_random_program_equals_numpy(seed):
    run_program(Program(seed, Vocabulary(seed)), steps=30)


def test_distinct_programs_of_a_batch_share_their_kernels():
    tally = main(first=4000, count=300)
    assert tally.counts["failures"] == 0
    assert len(tally.programs) == 300
    assert len(tally.kernels) < 150 < 1500 < tally.counts["launches"]


def test_a_hundred_batches_have_every_dtype_and_action_at_every_graph_limit():
    for limit in LIMITS:
        batches = [batch for batch in map(SmallVocabulary, range(100)) if batch.limit == limit]
        assert {np.dtype(dtype) for batch in batches for dtype in batch.dtypes} == set(DTYPES)
        assert {step for batch in batches for step in batch.actions} == set(ACTIONS)
