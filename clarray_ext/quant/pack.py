"""The pack skeleton: writes 4-bit codes, or whole GGUF blocks, in one pass that absorbs pending work."""

from ..base.dtypes import COMPLEX64, FLOAT32, UINT8, DType
from ..base.integers import ceil_div
from ..base.layout import dense
from ..cl.device import Device
from ..codegen.design import Design
from ..codegen.loader import make_loader, vector_lanes
from ..codegen.lowering import lower
from ..codegen.op import read_source
from ..codegen.structure import BUFFER, Graph
from ..codegen.vendor import COLLECTIVES
from ..graph.launcher import launch, launch_dropped
from ..graph.node import Node, computed
from .calibration import fitting_scale_op, spanning_scale_op, zero_point_op
from .formats import BARE_CODES, Format
from .readers import at_lanes
from .schemes import Scheme, encode_op

NIBBLES = BARE_CODES[4]


def pack(node: Node, format: Format) -> list[Node]:
    """The bytes of each field, for a node's elements in C order: floats if the format has an encoder."""
    context, blocks = node.context, ceil_div(node.layout.size, format.size)
    launch_dropped(context)
    fields = [computed(context, dense(UINT8, (blocks * size,))) for size in format.fields.values()]
    if blocks:
        element = FLOAT32 if format.encoder else node.dtype
        launch(context, _design, (format, element), [node], [field.buffer for field in fields])
    return fields


def packs_in_one_pass(device: Device, length: int, block_size: int) -> bool:
    """Whether `calibrate_and_pack` takes rows of this length."""
    team = _team(device, block_size)
    fits = block_size % NIBBLES.size == 0 and device.group_size % team == 0
    return fits and length % block_size == 0


def calibrate_and_pack(node: Node, scheme: Scheme, block_size: int, rounding: str) -> list[Node]:
    """For a 4-bit scheme: the packed codes, the scales, and unless it is centred the zero points."""
    context, (*rows, length) = node.context, node.shape
    launch_dropped(context)
    dtypes = [FLOAT32] if scheme.centred else [FLOAT32, scheme.dtype]
    parts = [computed(context, dense(UINT8, (node.layout.size // 2,)))]
    parts += [computed(context, dense(dtype, (*rows, length // block_size))) for dtype in dtypes]
    if node.layout.size:
        launch(
            context, _calibrating_design, (scheme, block_size, rounding), [node], [p.buffer for p in parts]
        )
    return parts


def _team(device: Device, block_size: int) -> int:
    """The work-items that share a block, each with two vectors."""
    return block_size // (2 * vector_lanes(device, FLOAT32.itemsize))


def _calibrating_design(graph: Graph, scheme: Scheme, block_size: int, rounding: str) -> Design:
    design = _design(graph, NIBBLES, FLOAT32)
    lanes = vector_lanes(graph.device, FLOAT32.itemsize)
    design.label = f"pack_{scheme.name}"
    design.parameters = dict.fromkeys(("qs", "scales", "zero_points")[: 3 - scheme.centred], BUFFER)
    design.defines = {
        **design.defines,
        "CENTRED": int(scheme.centred),
        "TEAM": _team(graph.device, block_size),
    }
    design.types = {**design.types, "range": (COMPLEX64, 1), "code": (scheme.dtype, 1)}
    design.functions = {
        "encode": (encode_op(scheme, rounding), lanes),
        "choose_scale": (fitting_scale_op(scheme) if scheme.centred else spanning_scale_op(scheme), 1),
        "choose_zero_point": (zero_point_op(scheme), 1),
    }
    return design


def _design(graph: Graph, format: Format, element: DType) -> Design:
    device, layout = graph.device, graph.layout()
    flow = lower(graph, dtypes=[element])
    lanes = vector_lanes(device, FLOAT32.itemsize)
    blocks = ceil_div(layout.size, format.size)
    defines: dict[str, int | str] = {"LANES": lanes, "BITS": format.bits, "TEAM": _team(device, format.size)}
    if format.encoder:
        high = 2 ** (format.bits - (format.dtype.kind == "i")) - 1
        scale, code = format.encoder
        low = -high if format.dtype.kind == "i" else 0
        defines |= {"SCALE": scale, "CODE": at_lanes(code, lanes), "LOW": low, "HIGH": high}
    return Design(
        f"pack_{format.name}",
        COLLECTIVES + at_lanes(read_source(__file__, "pack.cl"), lanes),
        groups=ceil_div(blocks * 16 // lanes, device.group_size),
        group_size=device.group_size,
        loaders=[make_loader("a", flow, [range(len(layout.shape))], lanes, device)],
        parameters=dict.fromkeys(format.fields, BUFFER),
        sizes={"chunks": blocks, "padded": blocks * format.size},
        defines=defines,
        types={"element": (element, lanes), "bytes": (UINT8, lanes)},
        nbytes=blocks * format.nbytes,
    )
