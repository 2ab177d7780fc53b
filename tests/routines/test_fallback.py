import warnings

import numpy as np
import pytest

import clarray_ext as cx
from clarray_ext.ndarray import dispatch
from clarray_ext.routines import fallback
from tests.support import assert_same


@pytest.fixture
def host_only(monkeypatch):
    """As if nothing but the fallback were registered."""
    monkeypatch.setattr(dispatch, "IMPLEMENTATIONS", {dispatch.HOST: fallback.run_on_host})
    with cx.options(fallback="ignore"):
        yield


def test_it_warns_once_at_the_callers_line(monkeypatch):
    monkeypatch.setattr(fallback, "_warned", set())
    x = cx.asarray(np.diag([2.0, 4.0]))
    with warnings.catch_warnings(record=True, action="always") as seen, cx.profile() as profile:
        np.linalg.eigvals(x)
        assert_same(np.linalg.eigvals(x), np.linalg.eigvals(x.get()))
    assert [(w.category, w.filename) for w in seen] == [(cx.HostFallbackWarning, __file__)]
    assert [event.name for event in profile.fallbacks] == ["numpy.linalg.eigvals"] * 2


def test_it_can_be_an_error():
    with cx.options(fallback="raise"), pytest.raises(TypeError, match=r"numpy\.linalg\.eigvals"):
        np.linalg.eigvals(cx.eye(2))


def test_results_keep_their_structure(host_only):
    result = np.linalg.slogdet(cx.asarray(np.eye(2)))
    assert_same(result.sign, 1.0)


def test_mutations_are_written_back(host_only):
    x, out = cx.asarray(np.zeros((3, 3))), cx.asarray(np.zeros(3))
    np.fill_diagonal(x[1:], 5)
    assert np.sum(x, 0, out=out) is out
    assert out.tolist() == [5, 5, 0]


def test_a_view_that_became_a_copy_refuses_writes(host_only):
    with pytest.raises(ValueError, match="read-only"):
        np.flip(cx.asarray([1, 2]))[0] = 9
