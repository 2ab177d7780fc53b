"""Arrays past 2^31 elements."""

import numpy as np
import pytest

import clarray_ext as cx

pytestmark = pytest.mark.slow
N = 2**31 + 5


@pytest.fixture
def huge(context):
    x = cx.zeros(N, "u1")
    x[-1], x[2**31] = 9, 4
    yield x
    del x
    context.free_memory()


def test_ufuncs_and_reductions(huge):
    assert (huge.argmax(), huge.sum(), (huge + 1).sum()) == (N - 1, 13, N + 13)
    assert (huge[::-1] * 2 + huge).wait()[[0, 4, -1]].tolist() == [18, 8, 9]
    pairs = huge[1:].reshape(-1, 2)
    assert (pairs.sum(0).tolist(), pairs.max(1)[-3:].tolist()) == ([0, 13], [4, 0, 9])
    assert pairs.T.copy()[1, -1] == 9
    assert cx.arange(N)[-2:].tolist() == [N - 2, N - 1]


def test_indexing_and_scans(huge):
    huge[[N - 2]] = 7
    assert np.flatnonzero(huge).tolist() == [2**31, N - 2, N - 1]
    assert huge[huge > 0].tolist() == [4, 7, 9]
    assert huge.cumsum(dtype="u1")[-1] == 20
    assert np.roll(huge, 1)[[0, -1]].tolist() == [9, 7]


def test_transfers(huge):
    host = huge.get()
    assert host[-5:].tolist() == [4, 0, 0, 0, 9]
    assert (cx.asarray(host) == huge).all()


def test_filling_a_gpu_raises_memory_error_and_loses_nothing(context):
    if context.device.handle.host_unified_memory:
        pytest.skip("this would fill the host's memory")
    kept, blocks = cx.arange(5) * 2, []
    with pytest.raises(MemoryError, match="cannot allocate"):
        while True:
            blocks.append(cx.ones(context.device.memory // 400, "f4").wait())
    assert blocks[-1][-1] == 1
    blocks.clear()
    context.free_memory()
    assert kept.sum() == 20
