"""What the filter kernels have in common: their settings, their input with its border, and their launch."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..base.dtypes import INT32, DType
from ..cl.context import Context
from ..codegen.design import Design
from ..codegen.loader import make_loader
from ..codegen.lowering import lower
from ..codegen.op import Op, read_source
from ..codegen.structure import BUFFER, Graph
from ..graph.launcher import Skeleton, launch
from ..graph.node import Node
from .network import Network
from .window import Frame

BORDERS = ("replicate", "constant", "reflect", "mirror", "wrap")  # in the order of source.cl

# Operations for each compute unit in one launch: tens of milliseconds on a slow GPU, whose
# desktop's watchdog resets it after about two seconds.
LAUNCH_OPERATIONS = 1 << 29


@dataclass(frozen=True)
class Job(ABC):
    """What to make of each window of a frame. The kernels read pixels as `dtype`, and hold them as *keys*."""

    frame: Frame
    dtype: DType

    @property
    @abstractmethod
    def to_key(self) -> Op: ...

    @property
    def keys(self) -> DType:
        return self.to_key.result

    @property
    @abstractmethod
    def network_rows(self) -> int:
        """How many rows of results one network should give. 0 if the window is too large for one."""

    @abstractmethod
    def network(self, rows: int) -> Network: ...

    @abstractmethod
    def complete(self, design: Design, lanes: int) -> Design:
        """Adds the type `result`, the macro FINISH that makes one, and what the job's own steps need.

        FIRST(key, weight) and NEXT(total, key, weight) fold a window's cells into a total, one at a time.
        """


class Border(NamedTuple):
    """The values of the parameters that `reading_design` declares."""

    z: int
    y: int
    x: int
    constant: Any


def reading_design(graph: Graph, job: Job, name: str, lanes: int, groups: int, group_size: int) -> Design:
    """The part of a design that source.cl needs. Its parameters are `first_group`, `out` and a Border."""
    frame, flow = job.frame, lower(graph, dtypes=[job.dtype])
    single = make_loader("b", flow, frame.groups, 1, graph.device)
    single.nbytes = single.work = 0  # it only reads the rim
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
        functions={"to_key": (job.to_key, 1), "to_keys": (job.to_key, lanes)},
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
