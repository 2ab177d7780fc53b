"""Every routine takes what the installed NumPy's function of that name takes."""

import inspect

import numpy as np
import pytest

import clarray_ext as cx
from clarray_ext.ndarray.dispatch import IMPLEMENTATIONS
from clarray_ext.random.arguments import ON_DEVICE
from tests.routines.calls import check, check_error, compare

needs_2_6 = pytest.mark.skipif(not hasattr(np, "top_k"), reason="new in NumPy 2.6")
PAIRS = [
    *((f, routine) for f, routine in IMPLEMENTATIONS.items() if callable(f) and f.__name__ != "on_host"),
    *((getattr(np.random.Generator, name), routine) for name, routine in ON_DEVICE.items()),
    *((getattr(np, name), getattr(cx, name)) for name in ("sort", "argsort")),
]


def differences(theirs, ours):
    """The parameters that cannot be given to ours as they can to theirs, or that default differently."""
    parameters = list(ours.parameters.values())
    positional = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    kinds = {p.kind for p in parameters}
    for place, p in enumerate(theirs.parameters.values()):
        if p.name in ("like", "self") or p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):  # dispatch takes `like`
            continue
        mine = positional[place] if p.kind < p.KEYWORD_ONLY and place < len(positional) else None
        if p.kind < p.KEYWORD_ONLY and mine is None and p.VAR_POSITIONAL not in kinds:
            yield f"{p.name} by position"
        if p.kind != p.POSITIONAL_ONLY:
            named = ours.parameters.get(p.name)
            if (named is None or named.kind == p.POSITIONAL_ONLY) and p.VAR_KEYWORD not in kinds:
                yield f"{p.name} by name"
            elif mine is not None and named is not None and mine is not named:
                yield f"the place of {p.name}"
            mine = named
        if mine is not None and p.default is not p.empty and mine.default is p.empty:
            yield f"the default of {p.name}"


def test_signatures():
    found, compared = {}, 0
    for function, routine in PAIRS:
        if (getattr(function, "__module__", None) or "numpy").startswith("numpy"):
            try:
                theirs = inspect.signature(function)
            except ValueError:  # before NumPy 2.4, functions written in C have none
                continue
            compared += 1
            if missing := list(differences(theirs, inspect.signature(routine))):
                found[function.__name__] = missing
    assert not found and compared > 200


VALUES = [
    np.array([[1, np.nan, 3, -np.inf, 3], [0, 5, 4, 2, np.nan]], "f4"),
    np.array([[-128, 127, 0, 5, 5], [1, 2, 3, 4, 0]], "i1"),
    np.array([[1 + 1j, complex(np.nan, 1), complex(1, np.nan), 3, 1 + 2j]] * 2, "c8"),
]


@needs_2_6
@pytest.mark.parametrize("a", VALUES, ids=lambda a: a.dtype.name)
@pytest.mark.parametrize("descending", [None, False, True])
def test_directions(a, descending):
    ordered = check(np.sort, a, descending=descending)
    check(np.argsort, a, stable=True, descending=descending)
    check(lambda a: a.sort(descending=descending) or a, a.copy())
    check(lambda a: np.partition(a, 2, descending=descending)[:, 2], a)
    places = cx.asarray(a).argpartition(2, descending=descending)
    compare(np.take_along_axis(cx.asarray(a), places, 1)[:, 2], ordered.get()[:, 2])


@needs_2_6
def test_top_k():
    a = np.float32([[1, np.nan, 3, -np.inf], [0, 5, 4, 2]])
    for k, keywords in [(2, {}), (0, {}), (4, {"mode": "smallest"}), (1, {"axis": 0}), (3, {"axis": None})]:
        check(np.top_k, a, k, **keywords)
    for k, keywords in [(-1, {}), (5, {}), (1, {"mode": "most"}), (1, {"axis": 2})]:
        check_error(np.top_k, a, k, **keywords)


@needs_2_6
def test_minmax():
    a = VALUES[0]
    check(np.minmax, a)
    check(np.minmax, a, 0, keepdims=True)
    check(np.minmax, a, 1, initial=(-1, 4), where=a == a)
    check(np.minmax, a, 0, out=(np.zeros(5), np.zeros(5)))
    check_error(np.minmax, a, 0, out=np.zeros(5))
    check_error(np.minmax, a, initial=(0,))
    check_error(np.minmax, a[:0])
