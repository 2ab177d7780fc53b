"""The pack skeleton: writes 4-bit codes, or whole GGUF blocks, in one pass that absorbs pending work."""

from ..dtypes import FLOAT32, UINT8
from ..graph.design import Design
from ..graph.launcher import launch, launch_dropped
from ..graph.loader import make_loader, vector_lanes
from ..graph.node import Node, computed
from ..graph.op import read_source
from ..graph.planner import lower
from ..graph.trace import BUFFER, Graph
from ..layout import dense
from .formats import Format
from .readers import at_lanes


def pack(node: Node, format: Format) -> list[Node]:
    """The bytes of each field, for a node's elements in C order: floats if the format has an encoder."""
    context, blocks = node.context, -(-node.layout.size // format.size)
    launch_dropped(context)
    fields = [computed(context, dense(UINT8, (blocks * size,))) for size in format.fields.values()]
    if blocks:
        launch(context, _design, (format,), [node], [field.buffer for field in fields])
    return fields


def _design(graph: Graph, format: Format) -> Design:
    device, layout = graph.device, graph.layout()
    element = FLOAT32 if format.encoder else layout.dtype
    flow = lower(graph, dtypes=[element])
    lanes = vector_lanes(device, FLOAT32.itemsize)
    blocks = -(-layout.size // format.size)
    defines: dict[str, int | str] = {"LANES": lanes, "BITS": format.bits}
    if format.encoder:
        high = 2 ** (format.bits - (format.dtype.kind == "i")) - 1
        scale, code = format.encoder
        low = -high if format.dtype.kind == "i" else 0
        defines |= {"SCALE": scale, "CODE": at_lanes(code, lanes), "LOW": low, "HIGH": high}
    return Design(
        f"pack_{format.name}",
        at_lanes(read_source(__file__, "pack.cl"), lanes),
        groups=-(-blocks * 16 // lanes // device.group_size),
        group_size=device.group_size,
        loaders=[make_loader("a", flow, [range(len(layout.shape))], lanes, device)],
        parameters=dict.fromkeys(format.fields, BUFFER),
        sizes={"blocks": blocks},
        defines=defines,
        types={"element": (element, lanes), "bytes": (UINT8, lanes)},
        nbytes=blocks * format.nbytes,
    )
