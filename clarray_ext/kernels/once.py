"""The skeleton for an operation that writes through its pointers."""

from collections.abc import Sequence
from typing import Any

from ..base.dtypes import DType, scalar_converter
from ..base.integers import ceil_div
from ..base.layout import Shape
from ..cl.context import Context
from ..codegen.design import Design
from ..codegen.loader import make_loader
from ..codegen.lowering import lower
from ..codegen.op import Op, Pointer, dtype_of, read_source
from ..codegen.structure import BUFFER, Graph
from ..graph.launcher import launch
from ..graph.node import Node


def call_once_each(context: Context, op: Op, operands: Sequence[Any], shape: Shape) -> None:
    """The operands are buffers for its pointers, and else host scalars or nodes. One at least is a node."""
    nodes = [operand for operand in operands if type(operand) is Node]
    others = [
        operand if isinstance(parameter, Pointer) else scalar_converter(dtype_of(parameter))(operand)
        for parameter, operand in zip(op.parameters, operands, strict=True)
        if type(operand) is not Node
    ]
    launch(context, _design, (op, tuple(type(operand) is Node for operand in operands), shape), nodes, others)


def _design(graph: Graph, op: Op, are_nodes: tuple[bool, ...], shape: Shape) -> Design:
    loaded: list[DType] = []
    parameters: dict[str, DType | str] = {}
    arguments, types = [], {}
    for k, (parameter, is_node) in enumerate(zip(op.parameters, are_nodes, strict=True)):
        if is_node:
            arguments.append(f"values.v{len(loaded)}")
            loaded.append(dtype_of(parameter))
        elif isinstance(parameter, Pointer):
            arguments.append(f"(global void *)given{k}")
            parameters[f"given{k}"] = BUFFER
        else:
            arguments.append(f"given{k}_from_argument(given{k})")
            parameters[f"given{k}"], types[f"given{k}"] = dtype_of(parameter), (dtype_of(parameter), 1)
    device, flow = graph.device, lower(graph, range(len(loaded)), shape, dtypes=loaded)
    loader = make_loader("a", flow, [range(len(shape))], 1, device)
    size = loader.sizes["a_length"]
    return Design(
        op.name,
        f"#define CALL function({', '.join(arguments)})\n" + read_source(__file__, "once.cl"),
        groups=ceil_div(size, device.group_size),
        group_size=device.group_size,
        loaders=[loader],
        parameters=parameters,
        types=types,
        functions={"function": (op, 1)},
        work=size * (4 + op.cost // 4),
    )
