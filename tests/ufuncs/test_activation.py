import numpy as np
import pytest
from scipy import special

import clarray_ext as cx
from tests.support import FLOATS, assert_same, in_one_kernel

# name: (parameters, the function in float64)
REFERENCE = {
    "linear": ({"a": 2, "b": -1}, lambda x: 2 * x - 1),
    "relu": ({}, lambda x: np.maximum(x, 0)),
    "relu6": ({}, lambda x: np.clip(x, 0, 6)),
    "bounded_relu": ({"a": 2}, lambda x: np.clip(x, 0, 2)),
    "lu_bounded_relu": ({"a": 2, "b": -3}, lambda x: np.clip(x, -3, 2)),
    "leaky_relu": ({}, lambda x: np.where(x > 0, x, 0.01 * x)),
    "elu": ({"a": 0.5}, lambda x: np.where(x >= 0, x, 0.5 * np.expm1(x))),
    "logistic": ({}, special.expit),
    "tanh": ({"a": 2, "b": 0.5}, lambda x: 2 * np.tanh(0.5 * x)),
    "soft_relu": ({}, lambda x: np.logaddexp(x, 0)),
    "swish": ({}, lambda x: np.where(x == -np.inf, 0, x * special.expit(x))),
    "hard_swish": ({}, lambda x: np.where(x == -np.inf, 0, x * np.clip(x + 3, 0, 6) / 6)),
    "gelu": ({}, lambda x: np.where(x == -np.inf, 0, x * special.ndtr(x))),
    "abs": ({}, np.abs),
    "square": ({}, np.square),
    "sqrt": ({}, np.sqrt),
}


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_activations_as_functions_and_fused(dtype):
    x = np.concatenate([np.linspace(-8, 8, 101), [0, 100, -100, 3e4, -3e4, np.inf, -np.inf, np.nan]]).astype(
        dtype
    )
    device, info = cx.asarray(x), np.finfo(dtype)
    alone = in_one_kernel([getattr(cx, name)(device, **given) for name, (given, _) in REFERENCE.items()])
    fused = in_one_kernel(
        [cx.multiply(device, 1, activation=cx.Activation(n, **g)) for n, (g, _) in REFERENCE.items()]
    )
    for (name, (_, function)), one, other in zip(REFERENCE.items(), alone, fused, strict=True):
        expected = function(x.astype("f8")).astype(dtype)
        tolerance = (80 if name == "gelu" and dtype != "f2" else 8) * info.eps
        np.testing.assert_allclose(one.get(), expected, tolerance, info.tiny, err_msg=name)
        assert_same(other, one.get(), name)


def test_an_activation_shares_its_operations_kernel():
    a, out = cx.asarray(np.array([-4, 8, 40], "f4")), cx.empty(3, "f4")
    with cx.profile() as profile:
        cx.divide(a, 2, activation="relu6", out=out).wait()
    assert len(profile.kernels) == 1
    assert out.tolist() == [0, 4, 6]
    with cx.options(activation=cx.Activation("leaky_relu", a=0.5)):
        assert (a - 8).tolist() == [-6, 0, 32]


def test_integer_results_take_only_clamps():
    x = cx.asarray(np.array([-100, 3, 100], "i1"))
    assert_same(cx.add(x, x, saturate=True, activation="relu"), np.array([0, 6, 127], "i1"))
    assert_same(
        cx.add(x, 0, activation=cx.Activation("lu_bounded_relu", 1000, -2.5)), np.array([-2, 3, 100], "i1")
    )
    with pytest.raises(TypeError, match="needs a float result"):
        cx.add(x, x, activation="gelu", out=x)
    assert x.tolist() == [-100, 3, 100]
    assert cx.logistic(x).dtype == np.float16


def test_bad_parameters():
    with pytest.raises(TypeError, match="no parameter"):
        cx.Activation("relu", a=1)
    with pytest.raises(TypeError, match="real number"):
        cx.Activation("elu", a="1); evil(")
