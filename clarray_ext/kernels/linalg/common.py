"""What the linear algebra skeletons share: numbers.cl, and loaders over stacks of matrices."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from ...base.dtypes import INT32, DType, is_double, real_dtype
from ...codegen.design import Design
from ...codegen.loader import Loader, make_loader
from ...codegen.lowering import buffer_access, lower
from ...codegen.op import Op, read_source
from ...codegen.structure import Graph
from ...codegen.vendor import COLLECTIVES


@cache
def exponent_op(real: DType) -> Op:
    """The exponent of a size, limited so that 2 to it and to its negative are both normal numbers."""
    info, word = np.finfo(real), "ulong" if is_double(real) else "uint"
    bias = info.maxexp - 1
    code = f"clamp((int)(as_{word}(x) >> {info.nmant} & {2 * bias + 1}) - {bias}, {1 - bias}, {bias - 1})"
    return Op("exponent", (real,), INT32, code, lanewise=True)


@cache
def power_of_two_op(real: DType) -> Op:
    """For such an exponent. Scaling by the result is exact."""
    info, bits = np.finfo(real), "as_double((ulong)" if is_double(real) else "as_float((uint)"
    return Op(
        "power_of_two", (INT32,), real, f"{bits}(x + {info.maxexp - 1}) << {info.nmant})", lanewise=True
    )


def matrix_loader(graph: Graph, root: int, dtype: DType, is_target: bool = False, reads: int = 1) -> Loader:
    """Loader `a` or `b`, indexed by matrix, row and column. A target is in memory, and can be stored to."""
    layout = graph.layout(root)
    rank = len(layout.shape)
    flow = lower(graph, (root,), dtypes=[dtype], reads=reads)
    stores = [buffer_access(graph, graph.roots[root], (0, layout.strides))] if is_target else []
    groups = [range(rank - 2), [rank - 2], [rank - 1]]
    return make_loader("ab"[root], flow, groups, 1, graph.device, stores=stores)


@cache
def _source(files: tuple[str, ...]) -> str:
    return COLLECTIVES + "".join(read_source(__file__, f"{name}.cl") for name in ("numbers", *files))


def matrix_design(files: tuple[str, ...], dtype: DType, defines: Mapping[str, Any], **rest: Any) -> Design:
    """A design from these .cl files, which follow numbers.cl. It is named after the last."""
    real, prefix = real_dtype(dtype), "DBL" if is_double(dtype) else "FLT"
    constants: dict[str, Any] = {
        "COMPLEX": int(dtype != real),
        "EPSILON": f"{prefix}_EPSILON",
        "SMALLEST": f"{prefix}_MIN",
        "LOG_2": "M_LN2" if is_double(dtype) else "M_LN2_F",
    }
    return Design(
        files[-1],
        _source(files),
        defines={**constants, **defines},
        types={"element": (dtype, 1), "real": (real, 2)},
        functions={"exponent_of": (exponent_op(real), 1), "power_of_two": (power_of_two_op(real), 1)},
        **rest,
    )
