"""Writes a box that fills most of its array into a new buffer, and copies the rim around it.

The old buffer stays as it is for its readers, so `u[1:-1] = f(u)` takes one kernel and one pass.
"""

from ..base.integers import ceil_div
from ..base.layout import Layout, broadcast_strides
from .design import Design
from .lowering import Access, lower
from .map import design_map
from .op import read_source
from .structure import BUFFER, Graph

LEAST_SHARE = 4  # of the array to the rim, which is copied one element at a time
MAX_AXES = 4


def box_corner(whole: Layout, box: Layout, offset: int) -> tuple[int, ...] | None:
    """The index of a view's first element in a dense array. None unless it is a box with a thin rim."""
    if (box.dtype, box.strides) != (whole.dtype, whole.strides) or len(whole.shape) > MAX_AXES:
        return None
    if LEAST_SHARE * (whole.size - box.size) > whole.size:
        return None
    corner = tuple(
        offset // stride % n if n > 1 else 0 for n, stride in zip(whole.shape, whole.strides, strict=True)
    )
    fits = all(start + n <= m for start, n, m in zip(corner, box.shape, whole.shape, strict=True))
    return corner if fits else None


def design_patch(graph: Graph) -> Design | None:
    """The roots are the new values and their target. None unless that is a box."""
    target, old = (graph.entries[p] for p in (graph.roots[1], graph.base(graph.roots[1])))
    whole, box = old.layout, target.layout
    corner = box_corner(whole, box, target.offset)
    if corner is None or target is old:
        return None
    flow = lower(graph, (0,), box.shape, dtypes=[box.dtype])
    store = Access("out", box.dtype, broadcast_strides(box, box.shape), target.offset)
    design = design_map(graph, flow, [store], may_be_tiny=False)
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
    design.groups += ceil_div(sizes["rim_size"], design.group_size)
    design.nbytes = 2 * (whole.nbytes - box.nbytes)
    design.parameters, design.patches = {"out": BUFFER}, True
    design.sizes = {**design.sizes, **sizes}
    design.defines = {
        **design.defines,
        "RIM": " ".join(f"RIM_AXIS({k})" for k in range(len(order))),
        "OLD": f"p{old.argument}",
        "bits_t": {1: "uchar", 2: "ushort", 4: "uint", 8: "uint2", 16: "uint4"}[box.dtype.itemsize],
    }
    return design
