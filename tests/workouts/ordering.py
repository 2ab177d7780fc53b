from unittest.mock import patch

import numpy as np

import clarray_ext as cx
from clarray_ext.kernels import select


def run(rng):
    host = rng.integers(0, 99, 4101).astype("f4")
    print("partition form", flush=True)
    with patch.object(select, "UNSPLIT", 1024), patch.object(select, "LEAST_SPAN", 2048):
        places = np.argpartition(cx.asarray(host), 70).get()
    assert host[places[:70]].max() <= host[places[70]] <= host[places[71:]].min()

    print("tally form", flush=True)
    numbers = rng.integers(0, 5, host.size)
    np.testing.assert_array_equal(
        np.bincount(cx.asarray(numbers), host - 50).get(), np.bincount(numbers, host - 50)
    )
