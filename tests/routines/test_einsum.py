import numpy as np
import pytest

import clarray_ext as cx
from tests.routines.calls import check, check_error, compare
from tests.support import random_array

EXTENTS = {"b": 3, "i": 9, "j": 11, "k": 7, "l": 5, "I": 9}


def operands(rng, subscripts, dtype="f4"):
    terms = subscripts.partition("->")[0].replace("...", "bl").split(",")
    return [random_array(rng, [EXTENTS[letter] for letter in term], dtype) for term in terms]


@pytest.mark.parametrize(
    "subscripts",
    ["ji", "ii", "ii->i", "ij->j", "i,i", "i,j", "ij,ij->ij", "ij,jk", "ij,kj->ki", "bij,bjk->bik", "jI,jk",
     "...ij,...jk", "i...,j->j...", "ij,jk,kl->il", "bi,ij,bj->b", "iij,kl->k", ",ij"],
)  # fmt: skip
def test_subscripts(rng, subscripts):
    check(np.einsum, subscripts, *operands(rng, subscripts), rtol=1e-5)


def test_random_subscripts_are_exact_on_integers(rng):
    for _ in range(8):
        terms = ["".join(rng.choice(list("bijkl"), rng.integers(1, 4))) for _ in range(rng.integers(1, 4))]
        output = "".join(
            letter for letter in rng.permutation(sorted({*"".join(terms)})) if rng.random() < 0.6
        )
        subscripts = f"{','.join(terms)}->{output}"
        check(np.einsum, subscripts, *operands(rng, subscripts, "i4"))


def test_keywords_sublists_and_broadcasting(rng):
    a, b = operands(rng, "ij,jk")
    check(np.einsum, a, [0, 1], b, [1, 2], [2, 0], rtol=1e-5)
    check(np.einsum, "ij,jk", a, b, out=np.empty((9, 7), "f4"), optimize=True, rtol=1e-5)
    check(np.einsum, "ij,jk", a[:, :1], b, rtol=1e-5)
    check(np.einsum, "ij->", a, dtype="f8", rtol=1e-14)
    check(np.einsum_path, "ij,jk", a, b)
    for subscripts in ("ij,ij", "ij", "i,jk", "ij,jk->iz", "ij,jk->ii", "ii,jk", "i1,1k", "...j,jk->k"):
        check_error(np.einsum, subscripts, a, b)
    check_error(np.einsum, "ij,jk", a, b, dtype="i4")


def test_a_diagonal_is_a_writeable_view():
    x = cx.zeros((3, 3))
    np.einsum("ii->i", x)[:] = 1
    compare(x, np.eye(3))
