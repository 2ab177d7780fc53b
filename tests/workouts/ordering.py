from unittest.mock import patch

import numpy as np

import clarray_ext as cx
from clarray_ext.kernels import radix, select
from clarray_ext.kernels.keys import keys_of


def run(rng):
    host = rng.integers(0, 99, 4101).astype("f4")
    print("partition form", flush=True)
    with patch.object(select, "UNSPLIT", 1024), patch.object(select, "LEAST_SPAN", 2048):
        places = np.argpartition(cx.asarray(host), 70).get()
    assert host[places[:70]].max() <= host[places[70]] <= host[places[71:]].min()

    if not cx.current_context().device.is_cpu:  # sorts use it only with warps, which a simulator lacks
        print("digits form", flush=True)
        plan = radix._Plan(64, 16, True, False, True, 1024, 5)
        table = radix._count_all_digits(keys_of(cx.asarray(host.astype("u2"))._value()).node, 2, plan)
        counts = cx.CLArray._of(table).get()[0, 256:512]
        np.testing.assert_array_equal(counts, np.bincount(host.astype(int), minlength=256))

    print("tally form", flush=True)
    numbers = rng.integers(0, 5, host.size)
    np.testing.assert_array_equal(
        np.bincount(cx.asarray(numbers), host - 50).get(), np.bincount(numbers, host - 50)
    )
