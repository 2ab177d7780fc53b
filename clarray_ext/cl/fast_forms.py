"""Which vendor instructions a device offers. Their spellings, and portable forms, are in codegen/vendor/."""

import os
from collections.abc import Callable
from typing import Any

from numpy._core._multiarray_umath import __cpu_features__

AVX512_BYTES = "avx512_bytes"
PTX_SHUFFLES, SUBGROUPS = "ptx_shuffles", "subgroups"
PTX_MATRICES, PTX_WIDE_FLOAT64 = "ptx_matrices", "ptx_wide_float64"
# A work-group that has started runs to its end whatever the others do, and they see its volatile stores.
# So one may wait for another that started earlier.
FORWARD_PROGRESS = "forward_progress"
WIDE_ATOMICS = "wide_atomics"
PTX_STRIPS = "ptx_strips"
_LATER = "//sm_90a "  # hides an instruction from the first build


def _has_ptx(least_major: int) -> Callable[[Any], bool]:
    return lambda handle: (
        "cl_nv_device_attribute_query" in handle.extensions
        and "NVIDIA" in handle.platform.name
        and handle.compute_capability_major_nv >= least_major
    )


def _has_avx512_bytes(handle: Any) -> bool:
    """PoCL names its target, and takes assembly. Intel's runtime takes an intrinsic, but ends the process if
    its LLVM declares that otherwise. The second part of the driver's version is LLVM's.
    """
    if not __cpu_features__.get("AVX512VNNI") or handle.native_vector_width_float < 16:
        return False
    is_intel = (
        handle.platform.name.strip() == "Intel(R) OpenCL" and "CL_CONFIG_CPU_TARGET_ARCH" not in os.environ
    )
    return "avx512" in handle.name or (is_intel and handle.driver_version.split(".")[1:2] == ["22"])


_IS_OFFERED: dict[str, Callable[[Any], bool]] = {
    AVX512_BYTES: _has_avx512_bytes,
    PTX_SHUFFLES: _has_ptx(5),
    # A kernel has to know the size of its subgroups, and only this extension lets it choose.
    SUBGROUPS: lambda handle: (
        {"cl_intel_subgroups", "cl_intel_required_subgroup_size"} <= {*handle.extensions.split()}
    ),
    # Intel's CPU runtime, the one with this extension, gives each running work-group a thread of the system.
    FORWARD_PROGRESS: lambda handle: _has_ptx(7)(handle) or "cl_intel_vec_len_hint" in handle.extensions,
    WIDE_ATOMICS: lambda handle: "cl_khr_int64_base_atomics" in handle.extensions,
    PTX_MATRICES: _has_ptx(8),
    PTX_WIDE_FLOAT64: _has_ptx(9),
    # Strips need large tiles. These drivers report 48 KiB of local memory, but give what a kernel declares.
    PTX_STRIPS: lambda handle: (
        _has_ptx(9)(handle)
        and handle.compute_capability_major_nv == 9
        and int(handle.driver_version.split(".")[0]) >= 580
    ),
}


def needs_retargeting(source: str, forms: frozenset[str]) -> bool:
    return PTX_STRIPS in forms and _LATER in source


def retargeted(ptx: bytes) -> bytes:
    """NVIDIA's binaries are text. This one gets the target that has strips, and their instructions."""
    return ptx.replace(_LATER.encode(), b"").replace(b".target sm_90", b".target sm_90a")


def offered(handle: Any) -> frozenset[str]:
    if os.environ.get("CLARRAY_FAST_FORMS") == "0":
        return frozenset()
    return frozenset(name for name, is_offered in _IS_OFFERED.items() if is_offered(handle))


def warp_size(forms: frozenset[str]) -> int:
    """The WARP of codegen/vendor/warp.cl, for a GPU's work-groups of a multiple of 32."""
    return 32 if PTX_SHUFFLES in forms else 16 if SUBGROUPS in forms else 1
