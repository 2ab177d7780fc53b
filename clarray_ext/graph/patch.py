"""Writes a box that fills most of its array into a new buffer, and copies the rim around it.

The old buffer stays as it is for its readers, so `u[1:-1] = f(u)` takes one kernel and one pass.
"""

from functools import lru_cache

from ..layout import Layout, broadcast_strides
from .design import Design
from .map import design_map
from .op import read_source
from .planner import Access, lower
from .trace import BUFFER, Graph

MAX_RIM = 1 / 4  # of the array, since it is copied one element at a time
MAX_AXES = 4


@lru_cache(1024)
def box_corner(whole: Layout, box: Layout, offset: int) -> tuple[int, ...] | None:
    """The index of a view's first element in a dense array. None unless it is a box with a thin rim."""
    if (box.dtype, box.strides) != (whole.dtype, whole.strides) or len(whole.shape) > MAX_AXES:
        return None
    corner = tuple(
        offset // stride % n if n > 1 else 0 for n, stride in zip(whole.shape, whole.strides, strict=True)
    )
    fits = all(start + n <= m for start, n, m in zip(corner, box.shape, whole.shape, strict=True))
    return corner if fits and whole.size - box.size <= MAX_RIM * whole.size else None


def design_patch(graph: Graph, box: Layout, offset: int) -> Design:
    """The roots are the box's new values and the old array."""
    old = graph.entries[graph.roots[1]]
    whole, corner = old.layout, box_corner(old.layout, box, offset)
    assert corner is not None
    flow = lower(graph, (0,), box.shape, dtypes=[box.dtype])
    design = design_map(graph, flow, [Access("out", box.dtype, broadcast_strides(box, box.shape), offset)])
    sizes = {"box_items": design.groups * design.group_size, "rim_size": whole.size - box.size}
    pitch, inner = whole.size, box.size
    for k, axis in enumerate(order := whole.memory_order()):
        pitch, inner = pitch // whole.shape[axis], inner // box.shape[axis]
        sizes |= {
            f"before{k}": corner[axis] * pitch,
            f"inside{k}": box.shape[axis] * pitch,
            f"outside{k}": (whole.shape[axis] - box.shape[axis]) * pitch,
            f"pitch{k}": pitch,
            f"per_slice{k}": max(pitch - inner, 1),
        }
    design.source = read_source(__file__, "rim.cl") + design.source
    design.groups += -(-sizes["rim_size"] // design.group_size)
    design.nbytes = 2 * (whole.nbytes - box.nbytes)
    design.parameters = {"out": BUFFER}
    design.sizes = {**design.sizes, **sizes}
    design.defines = {
        **design.defines,
        "RIM": " ".join(f"RIM_AXIS({k})" for k in range(len(order))),
        "OLD": f"p{old.argument}",
        "bits_t": {1: "uchar", 2: "ushort", 4: "uint", 8: "uint2", 16: "uint4"}[box.dtype.itemsize],
    }
    return design
