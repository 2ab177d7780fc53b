"""What the host costs: small arrays, and transfers."""

from ..workload import uniform, workload
from .elementwise import clipped_ratio

_SMALL = uniform(2, shape=lambda n: 1024)

workload("1024 elements, one operation", "overhead", _SMALL, lambda xp, a, b: xp.divide(a, b))
workload("1024 elements, one operator", "overhead", _SMALL, lambda xp, a, b: a / b)
workload(
    "1024 elements, six operations", "overhead", _SMALL, lambda xp, a, b: ((a + b) * a - b) / (a + 2) * b
)
workload("1024 elements, clipped ratio", "overhead", _SMALL, clipped_ratio)
workload("1024 elements, slices", "overhead", _SMALL, lambda xp, a, b: a[1:] - b[:-1])
workload("1024 elements, sum", "overhead", _SMALL, lambda xp, a, b: a.sum())

_ONE_WAY = {"nbytes": lambda a: a.nbytes, "versions": {"numpy": lambda xp, a: a.copy()}}
workload("upload", "transfer", uniform(1), lambda xp, a: a, from_host=True, **_ONE_WAY)
workload("download", "transfer", uniform(1), lambda xp, a: a, to_host=True, **_ONE_WAY)
