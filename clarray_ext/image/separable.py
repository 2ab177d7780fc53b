"""The minimum or maximum over a large box, in a number of passes that grows with the logarithm of its sides.

Where each element is the extreme of a run of `n`, eight of them, `n` apart, give that of a run of `8 n`.
"""

from functools import cache

from ..base.dtypes import DType
from ..base.layout import Layout, dense
from ..codegen.op import Op
from ..graph.launcher import compute
from ..graph.node import Node
from ..graph.record import apply, view
from .job import round_up
from .keys import key_to_bits
from .pad import Padding

TAPS = 8


@cache
def _extreme(name: str, keys: DType, taps: int) -> Op:
    names = tuple(f"x{tap}" for tap in range(taps))
    steps = "".join(f"x0 = {name}(x0, {other}); " for other in names[1:])
    return Op(f"{name}imum", (keys,) * taps, keys, steps + "return x0;", taps, names=names)


def filter_box(padded: Node, padding: Padding) -> Node:
    job, frame = padding.job, padding.job.frame
    node, strides = padded, padded.layout.strides
    shape, offset = list(padded.shape), padding.corner
    # Rows keep their full pitch to the end, so that the passes along z and y read aligned vectors.
    for axis, side, step in zip((1, 2, 3), frame.window.shape, (1, 1, frame.channels), strict=True):
        covered = 1
        while covered < side:
            wanted = min(side, covered * TAPS)
            shifts = [min(shift, wanted - covered) for shift in range(0, round_up(wanted, covered), covered)]
            start = offset if axis == 3 else 0
            shape[axis] -= start + shifts[-1] * step
            part = Layout(job.keys, tuple(shape), strides)
            compute(node)
            taps = [view(node, part, start + shift * step * strides[axis]) for shift in shifts]
            op = _extreme("max" if job.rank else "min", job.keys, len(taps))
            node = apply(op, *taps, layout=dense(job.keys, part.shape))
            strides, offset, covered = node.layout.strides, offset - start, wanted
    keys = view(node, Layout(job.keys, frame.extents, strides), offset)
    to_bits = Op("from_key", (job.keys,), job.keys, key_to_bits(job.dtype))
    bits = apply(to_bits, keys, layout=dense(job.keys, frame.extents))
    compute(bits)
    return bits
