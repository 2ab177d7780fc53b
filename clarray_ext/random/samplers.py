"""The distributions that are sampled by rejection."""

from dataclasses import replace
from typing import Any

from ..base.dtypes import FLOAT32, FLOAT64, INT64, UINT64, DType
from ..base.layout import Shape
from ..cl.context import current_context
from ..codegen.op import TRANSCENDENTAL, Op, Uniform, read_source
from ..ufuncs.special import ANY_LANE
from .stream import PHILOX, Stream

_HELPERS = PHILOX, ANY_LANE, read_source(__file__, "rejection.cl")


class Sampler:
    """A function of rejection.cl."""

    def __init__(self, name: str, result: DType, *parameters: DType) -> None:
        names = (*("x", "y", "z")[: len(parameters)], "place", "draw", "key")
        self._in_step = Op(
            name,
            (*parameters, INT64, Uniform(UINT64), Uniform(UINT64)),
            result,
            f"{name}_$T({', '.join(names)})",
            24 * TRANSCENDENTAL,
            _HELPERS,
            names,
            approximate=True,
        )
        self._lanewise = replace(self._in_step, lanewise=True)

    def draw(self, stream: Stream, shape: Shape, *parameters: Any) -> Any:
        """Lanes in step all wait for the unluckiest. That pays only where they share an instruction."""
        return stream.draw(
            self._in_step if current_context().device.is_cpu else self._lanewise, shape, *parameters
        )


GAMMA = {dtype: Sampler("gamma", dtype, dtype) for dtype in (FLOAT32, FLOAT64)}
POISSON = Sampler("poisson", INT64, FLOAT64)
BINOMIAL = Sampler("binomial", INT64, FLOAT64, INT64)
HYPERGEOMETRIC = Sampler("hypergeometric", INT64, FLOAT64, FLOAT64, FLOAT64)
ZIPF = Sampler("zipf", INT64, FLOAT64)
VON_MISES = Sampler("von_mises", FLOAT64, FLOAT64)
