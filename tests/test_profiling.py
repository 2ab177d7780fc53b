import json

import numpy as np
import pytest

import clarray_ext as cx


def test_a_profile_lists_what_ran_and_exports_it(tmp_path):
    with cx.Context(cx.current_context().device), cx.profile() as profile:
        (cx.asarray(np.ones(1000, "f4")) * 2).get()
    cx.ones(3).wait()
    (kernel,) = profile.kernels
    assert (kernel.name, kernel.nbytes) == ("map(multiply)", 8000)
    assert kernel.gb_per_s == pytest.approx(8e-6 / kernel.seconds)
    assert [(event.kind, event.nbytes) for event in profile.transfers] == [
        ("upload", 4000),
        ("download", 4000),
    ]
    assert [event.source for event in profile.compiles] == [kernel.source]
    assert "GB/s" in repr(profile) and "map(multiply)" in repr(profile)

    profile.export_chrome_trace(tmp_path / "trace.json")
    exported = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["cat"] for event in exported] == [event.kind for event in profile.events]
