"""What the rest of the library knows about a device."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import pyopencl as cl

from ..base.errors import DeviceError
from . import fast_forms

MAX_ARGUMENTS = 255  # of one kernel, however many bytes the device allows them


@dataclass(frozen=True, repr=False)
class Device:
    """An OpenCL device. `dataclasses.replace` makes one that claims less, to test weaker hardware."""

    name: str
    platform: str
    driver: str
    is_cpu: bool
    shares_host_memory: bool
    compute_units: int
    register_bytes: int  # of a CPU's vector registers
    memory: int
    local_memory: int
    max_allocation: int
    max_group_size: int
    max_argument_bytes: int
    float64: bool
    exact_divide: bool  # float32 division and square root are correctly rounded, given `build_flags`
    groups_can_meet: bool  # atomics are known to be coherent between the work-groups of one launch
    fast_forms: frozenset[str]  # see fast_forms.py
    build_flags: tuple[str, ...]
    handle: Any
    # A weak reference, set on an array's `.device`, so that `device=x.device` means x's own context.
    context: Any = field(default=None, compare=False)

    @classmethod
    def describe(cls, handle: Any) -> "Device":
        platform = handle.platform.name.strip()
        is_cpu = bool(handle.type & cl.device_type.CPU) and not handle.type & cl.device_type.GPU
        offers_exact = bool(handle.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT)
        # NVIDIA reports a quarter of its memory but allocates all of it.
        largest = handle.global_mem_size if "NVIDIA" in platform else handle.max_mem_alloc_size
        return cls(
            name=handle.name.strip(),
            platform=platform,
            driver=handle.driver_version.strip(),
            is_cpu=is_cpu,
            shares_host_memory=is_cpu or _has_unified_memory(handle),
            compute_units=handle.max_compute_units,
            register_bytes=4 * handle.native_vector_width_float,
            memory=handle.global_mem_size,
            local_memory=handle.local_mem_size,
            max_allocation=min(largest, 2**handle.address_bits - 1),
            max_group_size=min(handle.max_work_group_size, handle.max_work_item_sizes[0]),
            max_argument_bytes=min(handle.max_parameter_size, 8 * MAX_ARGUMENTS),
            float64="cl_khr_fp64" in handle.extensions,
            # Intel's CPU runtime has no such option, and is exact without it.
            exact_divide=offers_exact or (is_cpu and "Intel" in platform),
            # OpenCL 1.2 does not promise this. These vendors' GPUs do all atomics in one shared cache.
            groups_can_meet=is_cpu
            or any(name in handle.vendor for name in ("NVIDIA", "Advanced Micro", "Intel")),
            fast_forms=fast_forms.offered(handle),
            build_flags=("-w", "-cl-fp32-correctly-rounded-divide-sqrt") if offers_exact else ("-w",),
            handle=handle,
        )

    @property
    def is_pocl(self) -> bool:
        return self.platform == "Portable Computing Language"

    @property
    def group_size(self) -> int:
        """The usual work-group size: a power of two, fixed because PoCL recompiles for each new one."""
        return min(256, 1 << (self.max_group_size.bit_length() - 1))

    def __hash__(self) -> int:
        return hash(self.name)  # devices key hot caches, and hashing every field takes a microsecond

    def __repr__(self) -> str:
        return f"{self.name} ({'CPU' if self.is_cpu else 'GPU'}, {self.platform})"

    def __reduce__(self) -> tuple[Any, ...]:
        """By name and place among its twins, without its context, which belongs to one process."""
        real = Device.describe(self.handle)
        twins = _named(real.name, real.platform)
        if real not in twins:
            raise TypeError(f"{self} cannot be pickled: it is a sub-device, which no driver lists")
        claims = {name: value for name, value in vars(self).items() if value != getattr(real, name)}
        claims.pop("context", None)
        return _unpickle, (real.name, real.platform, twins.index(real), claims)

    def __dask_tokenize__(self) -> Any:
        return "Device", self.__reduce__()[1]

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def _named(name: str, platform: str) -> list[Device]:
    from .discovery import candidates

    return [device for device in candidates() if (device.name, device.platform) == (name, platform)]


def _unpickle(name: str, platform: str, position: int, claims: dict[str, Any]) -> Device:
    twins = _named(name, platform)
    if position >= len(twins):
        raise DeviceError(f"the pickle names {name} ({platform}) number {position}, which is not here")
    return replace(twins[position], **claims)


def _has_unified_memory(handle: Any) -> bool:
    try:
        return bool(handle.host_unified_memory)
    except cl.Error:  # OpenCL 2.0 deprecated the query
        return False
