import numpy as np
import pytest

import clarray_ext as cx
from tests.routines.agreement import agrees
from tests.support import masked_context, random_array

CALLS = [
    lambda a: np.cumsum(a),
    lambda a: np.sort(a),
    lambda a: np.nanmedian(a),
    lambda a: np.percentile(a, 30),
    lambda a: np.histogram(a),
    lambda a: np.add.reduceat(a, [0, 9]),
    lambda a: np.add.at(a, [0, 0], 1),
    lambda a: a[a > 0],
]


@pytest.mark.parametrize(("dtype", "fallback"), [("f4", "raise"), ("f8", "ignore")])
def test_float32_stays_on_the_device_and_float64_is_right(rng, dtype, fallback):
    with masked_context(float64=False), cx.options(fallback=fallback):
        for call in CALLS:
            agrees(call, random_array(rng, 50, dtype), atol=1e-4)
