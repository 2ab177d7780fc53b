"""Which vendor instructions a device offers. Their spellings, and portable forms, are in codegen/vendor/."""

import os
from collections.abc import Callable
from typing import Any

PTX_SHUFFLES, SUBGROUPS = "ptx_shuffles", "subgroups"
PTX_MATRICES, PTX_WIDE_FLOAT64 = "ptx_matrices", "ptx_wide_float64"


def _has_ptx(least_major: int) -> Callable[[Any], bool]:
    return lambda handle: (
        "cl_nv_device_attribute_query" in handle.extensions
        and "NVIDIA" in handle.platform.name
        and handle.compute_capability_major_nv >= least_major
    )


_IS_OFFERED: dict[str, Callable[[Any], bool]] = {
    PTX_SHUFFLES: _has_ptx(5),
    # A kernel has to know the size of its subgroups, and only this extension lets it choose.
    SUBGROUPS: lambda handle: (
        {"cl_intel_subgroups", "cl_intel_required_subgroup_size"} <= {*handle.extensions.split()}
    ),
    PTX_MATRICES: _has_ptx(8),
    PTX_WIDE_FLOAT64: _has_ptx(9),
}


def offered(handle: Any) -> frozenset[str]:
    if os.environ.get("CLARRAY_FAST_FORMS") == "0":
        return frozenset()
    return frozenset(name for name, is_offered in _IS_OFFERED.items() if is_offered(handle))
