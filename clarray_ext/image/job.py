"""What the filter kernels have in common: their settings, their input with its border, and their launch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..base.dtypes import INT32, DType, is_float
from ..base.integers import ceil_div
from ..cl.context import Context
from ..codegen.design import Design
from ..codegen.loader import make_loader
from ..codegen.lowering import lower
from ..codegen.op import read_source
from ..codegen.structure import BUFFER, Graph
from ..graph.launcher import Skeleton, launch
from ..graph.node import Node
from .keys import key_dtype, key_to_bits, to_key
from .window import Frame

BORDERS = ("replicate", "constant", "reflect", "mirror", "wrap")  # in the order of source.cl

# Operations for each compute unit in one launch: tens of milliseconds on a slow GPU, whose
# desktop's watchdog resets it after about two seconds.
LAUNCH_OPERATIONS = 1 << 29


class Job(NamedTuple):
    """Select the value of this rank, counted from the lowest, in each window of a frame."""

    frame: Frame
    rank: int

    @property
    def dtype(self) -> DType:
        return self.frame.result.dtype

    @property
    def keys(self) -> DType:
        return key_dtype(self.dtype)

    @property
    def is_extreme(self) -> bool:
        return self.rank in (0, self.frame.window.cells - 1)

    @property
    def looks_for_nan(self) -> bool:
        """A minimum or a maximum need not: its keys put NaN at the end that wins."""
        return is_float(self.dtype) and not self.is_extreme

    @property
    def defines(self) -> dict[str, int | str]:
        return {"KEY_TO_BITS(x)": f"({key_to_bits(self.dtype)})", "HIGHEST_KEY": "((key_t)-1)"}


class Border(NamedTuple):
    """The values of the parameters that `reading_design` declares."""

    z: int
    y: int
    x: int
    constant: Any


def reading_design(graph: Graph, job: Job, name: str, lanes: int, groups: int, group_size: int) -> Design:
    """The part of a design that source.cl needs. Its parameters are `first_group`, `out` and a Border."""
    frame, flow = job.frame, lower(graph)
    single = make_loader("b", flow, frame.groups, 1, graph.device)
    single.nbytes = single.work = 0  # it only reads the rim
    op = to_key(job.dtype, job.rank == 0)
    borders = {f"border_{axis}": INT32 for axis in "zyx"}
    _, depth, height, length = frame.extents
    return Design(
        name,
        read_source(__file__, "source.cl") + read_source(__file__, f"{name}.cl"),
        groups,
        group_size,
        loaders=[make_loader("a", flow, frame.groups, lanes, graph.device), single],
        parameters={"first_group": INT32, "out": BUFFER, **borders, "outside": job.dtype},
        sizes={"depth": depth, "height": height, "length": length},
        defines={"CHANNELS": frame.channels, "READ_LANES": lanes},
        types={"key": (job.keys, lanes)},
        functions={"to_key": (op, 1), "to_keys": (op, lanes)},
    )


def launch_in_parts(
    context: Context,
    skeleton: Skeleton,
    plan: Any,
    roots: Sequence[Node],
    parameters: Sequence[Any],
) -> None:
    """Run `plan.groups` work-groups of `plan.operations` each, in launches of bounded length.

    The skeleton's settings are the plan and a number of groups, and its first parameter the first group.
    """
    device = context.device
    limit = max(1, LAUNCH_OPERATIONS * device.compute_units // plan.operations)
    for first in range(0, plan.groups, limit):
        launch(context, skeleton, (plan, min(limit, plan.groups - first)), roots, (first, *parameters))


def round_up(value: int, multiple: int) -> int:
    return ceil_div(value, multiple) * multiple
