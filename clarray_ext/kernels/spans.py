"""Sharing long rows out among work-groups, for the skeletons that walk them in order."""

from ..base.integers import ceil_div
from ..cl.device import Device
from ..cl.fast_forms import FORWARD_PROGRESS

GPU_GROUPS_PER_UNIT = 8
CPU_GROUPS_PER_UNIT = 4
CPU_LEAST_SPAN = 1 << 15  # elements that are worth waking another core for


def group_size(device: Device) -> int:
    """A CPU's work-item walks its span alone."""
    return 1 if device.is_cpu else device.group_size


def wanted_groups(device: Device) -> int:
    """Enough to keep the device busy."""
    return device.compute_units * (CPU_GROUPS_PER_UNIT if device.is_cpu else GPU_GROUPS_PER_UNIT)


def can_relay(device: Device) -> bool:
    """Whether a work-group may wait for the totals of those that started before it, which saves a pass."""
    return not device.is_cpu and device.groups_can_meet and FORWARD_PROGRESS in device.fast_forms


def share_out(device: Device, rows: int, length: int, granule: int, least: int = 1) -> tuple[int, int]:
    """(span, splits): each row is cut into `splits` spans, of a whole number of granules."""
    least = max(least, CPU_LEAST_SPAN) if device.is_cpu else least
    splits = max(1, min(wanted_groups(device) // rows, length // least))
    span = ceil_div(length, splits * granule) * granule
    return span, ceil_div(length, span)
