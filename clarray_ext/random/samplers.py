"""The operations behind the distributions that take parameters, or more than one number for each element."""

from ..base.dtypes import FLOAT32, FLOAT64, INT64, UINT64, DType
from ..codegen.op import TRANSCENDENTAL, Op, Uniform, read_source
from ..ufuncs.special import ANY_LANE
from .stream import PHILOX

_HELPERS = PHILOX, ANY_LANE, read_source(__file__, "rejection.cl")


def _by_rejection(name: str, result: DType, *parameters: DType) -> Op:
    names = (*("x", "y", "z")[: len(parameters)], "place", "draw", "key")
    return Op(
        name,
        (*parameters, INT64, Uniform(UINT64), Uniform(UINT64)),
        result,
        f"{name}_$T({', '.join(names)})",
        24 * TRANSCENDENTAL,
        _HELPERS,
        names,
        approximate=True,
    )


GAMMA = {dtype: _by_rejection("gamma", dtype, dtype) for dtype in (FLOAT32, FLOAT64)}
POISSON = _by_rejection("poisson", INT64, FLOAT64)
BINOMIAL = _by_rejection("binomial", INT64, FLOAT64, INT64)
HYPERGEOMETRIC = _by_rejection("hypergeometric", INT64, FLOAT64, FLOAT64, FLOAT64)
ZIPF = _by_rejection("zipf", INT64, FLOAT64)
VON_MISES = _by_rejection("von_mises", FLOAT64, FLOAT64)
