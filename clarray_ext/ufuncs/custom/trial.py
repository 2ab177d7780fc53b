"""Compiles users' C by itself, so that a mistake shows at the call and not in some later, fused kernel."""

from collections.abc import Mapping, Sequence

import numpy as np

from ... import codegen
from ...base.errors import BuildError
from ...cl.context import Context
from ...cl.programs import Kernel
from ...cl.user_programs import complaint, first_bytes
from ...codegen.op import Op, Pointer, dtype_of, read_source
from ...codegen.source import Source
from .unit import SUFFIX

_SLOT = 16  # bytes for each value


def try_out(context: Context, ops: Sequence[Op], texts: Mapping[str, str]) -> np.ndarray | None:
    """Raises BuildError in terms of the user's `texts`. Gives the first op's value if it is a constant."""
    source = Source(context.device)
    lines: list[str] = []
    for op in ops:
        operands = [
            "(global void *)p"
            if isinstance(kind, Pointer)
            else f"*(global {source.type(dtype_of(kind))} *)(p + {k * _SLOT})"
            for k, kind in enumerate(op.parameters)
        ]
        # The compiler cannot know that the test fails, so it has to link each call.
        call = f"*(global {source.type(op.result)} *)p = {source.op(op, 1)}({', '.join(operands)});"
        lines.append(f"if (p[{_SLOT}]) {call}" if lines or operands else call)
    parts = [
        f"#define HAS_FLOAT64 {int(context.device.float64)}",
        *(f"#define HAS_{name.upper()} 1" for name in sorted(context.device.fast_forms)),
        read_source(codegen.__file__, "prelude.cl"),
        source.text(),
        "kernel void run(global uchar *p) {",
        *lines,
        "}",
    ]
    kernel = Kernel(ops[-1].name, "\n".join(parts), [None], (1,))
    try:
        with context.lock:
            context.programs.build(kernel)
            if ops[0].parameters:
                return None
            return first_bytes(context.programs, kernel, 2 * _SLOT).view(ops[0].result)[0]
    except BuildError as error:
        log = SUFFIX.sub("", str(error).partition("\n")[2])
        raise complaint(kernel.label, log, kernel.source, texts) from None
