"""Fits a flow to a kernel's loops: merges axes, and picks how each buffer is read or written."""

import operator
from collections.abc import Container, Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from ..base.dtypes import DType
from ..base.layout import Shape, merge_axes
from ..base.tracing import pin
from ..cl.device import Device
from . import limits
from .lowering import SCALAR, VECTOR, Access, Flow, Step

MAX_LANES = 16
# A CPU's kernel for a large array is built for a last axis this short, and strides this small.
MAX_CHANNELS = 4

# How the lanes of one vector lie in memory.
SAME, ALIGNED, UNIT, REVERSED, STRIDED = "same", "aligned", "unit", "reversed", "strided"

# Where along the last group a kernel starts its vectors.
AT_MULTIPLES = "multiples"  # of the lanes
AFTER_LEAD = "lead"  # at such multiples minus `lead`, which aligns the first store
ANYWHERE = "anywhere"


class Walk(NamedTuple):
    """An access without its numbers. Strides are C text: a small number or a parameter's name."""

    buffer: str | None
    dtype: DType
    offsets: tuple[str, ...]
    outer: tuple[str, ...]  # one stride for each merged axis outside the last group
    inner: tuple[str, ...]  # those of the last group; a single one if it is even across them
    mode: str


class Structure(NamedTuple):
    """All that a loader's source depends on."""

    name: str
    lanes: int
    ranks: tuple[int, ...]
    steps: tuple[Step, ...]
    results: tuple[int, ...]
    loads: tuple[Walk, ...]
    stores: tuple[Walk, ...]
    has_lead: bool
    has_address: bool
    channels: int  # the extent of the last axis, if it is a constant; or else 0


@dataclass
class Loader:
    structure: Structure
    sizes: dict[str, int]  # kernel parameters
    nbytes: int
    work: int
    flow: Flow
    stores: Sequence[Access]


def vector_lanes(device: Device, itemsize: int) -> int:
    """16 lanes on a CPU; on a GPU, 16 bytes for each work-item."""
    return MAX_LANES if device.is_cpu else max(1, 16 // itemsize)


def make_loader(
    name: str,
    flow: Flow,
    groups: Sequence[Sequence[int]],
    lanes: int,
    device: Device,
    *,
    stores: Sequence[Access] = (),
    starts: str = AT_MULTIPLES,
    vectors: Container[str] = (),
    has_address: bool = False,
) -> Loader:
    """Gives a kernel these C names, for `name` "a" and two groups of axes:

        a_values a_load(i0, i1, full)     the flow's results, as vectors .v0, .v1, ...
        void a_store0(i0, i1, full, v)    writes a vector through the first of `stores`
        index_t a_lead(i0)                see AFTER_LEAD
        a_address(i0, i1)                 with `has_address`, where the first load reads
        a_length                          the extent of the last group

    Each index runs over one group's axes, flattened in the order given. The lanes are consecutive
    along the last group. `full` promises that they all lie inside it; otherwise lanes outside load
    the nearest element and store nothing. If the last group has several axes, i1 must lie inside it.
    `vectors` names those of the flow's known variables that have a value for each lane.
    """
    accesses, lanes = [*flow.accesses, *stores], pin(lanes)
    merged = [merge_axes(flow.shape, axes, [access.strides for access in accesses]) for axes in groups]
    if not merged[-1][0]:
        merged[-1] = (1,), [(0,)] * len(accesses)
    extents = merged[-1][0]
    sizes = {f"{name}_length": prod(extents)}
    for group, (group_extents, _) in enumerate(merged):
        sizes.update({f"{name}_n{group}_{axis}": n for axis, n in enumerate(group_extents) if axis})
    outer = [tuple(s for _, strides in merged[:-1] for s in strides[k]) for k in range(len(accesses))]
    flat = tuple(prod(extents[axis + 1 :]) for axis in range(len(extents)))

    def terms(k: int) -> Shape:
        """Access k's address minus the lane index, term by term."""
        drift = [stride - even for stride, even in zip(merged[-1][1][k], flat, strict=True)]
        return (accesses[k].offset + accesses[k].shifted_by, *outer[k], *drift)

    def in_phase(k: int, other: int | None = None) -> bool:
        """Whether access k is aligned wherever the other is, or by default wherever the lane index is."""
        gaps = terms(k) if other is None else map(operator.sub, terms(k), terms(other))
        return not sum(gap % lanes for gap in gaps)

    has_lead = starts == AFTER_LEAD and not device.is_cpu and not in_phase(len(flow.accesses))
    has_lead = has_lead and merged[-1][1][len(flow.accesses)] == (1,)

    def is_aligned(k: int) -> bool:
        if starts == ANYWHERE or lanes == 1:
            return False
        if accesses[k].buffer is None:  # only a run that is always whole can use an op's run_code
            return not has_lead and in_phase(k) and extents[-1] % lanes == 0
        return not device.is_cpu and in_phase(k, len(flow.accesses) if has_lead else None)

    channels = 0
    if device.is_cpu and lanes > 1 and len(extents) > 1 and prod(flow.shape) >= limits.LARGE:
        channels = pin(extents[-1]) if extents[-1] <= MAX_CHANNELS else 0

    def parameter(label: str, value: int) -> str:
        if value in (0, 1):
            return "1" if value else "0"
        if channels and label[0] == "t" and abs(value) <= MAX_CHANNELS:
            return str(pin(value))
        sizes[f"{name}_{label}"] = value
        return f"{name}_{label}"

    walks = []
    for k, access in enumerate(accesses):
        inner = merged[-1][1][k]
        step = inner[-1]
        if all(stride == step * even for stride, even in zip(inner, flat, strict=True)):
            inner = (step,)
        if step == 1:
            mode = ALIGNED if is_aligned(k) else UNIT
        else:
            mode = SAME if step == 0 else REVERSED if step == -1 else STRIDED
        if access.offset:
            sizes[f"{name}_o{k}"] = access.offset
        offsets = tuple(filter(None, (access.shift, f"{name}_o{k}" if access.offset else None)))
        walks.append(
            Walk(
                access.buffer,
                access.dtype,
                tuple(map(str, offsets)),
                tuple(parameter(f"s{k}_{axis}", stride) for axis, stride in enumerate(outer[k])),
                tuple(parameter(f"t{k}_{axis}", stride) for axis, stride in enumerate(inner)),
                mode,
            )
        )
    count = len(flow.accesses)
    structure = Structure(
        name,
        lanes,
        tuple(len(group_extents) for group_extents, _ in merged),
        tuple(
            s._replace(what=VECTOR) if s.what == SCALAR and s.operands[0] in vectors else s
            for s in flow.steps
        ),
        tuple(flow.results),
        tuple(walks[:count]),
        tuple(walks[count:]),
        bool(has_lead),
        has_address,
        channels,
    )
    nbytes = flow.nbytes + sum(store.footprint(flow.shape) for store in stores)
    return Loader(structure, sizes, nbytes, nbytes + prod(flow.shape) * (flow.cost // 4), flow, stores)
