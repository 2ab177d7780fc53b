"""`scipy.special` on the device. Its ufuncs are also reached by calling SciPy's own on a CLArray."""

from typing import Any

import numpy as np

from ..arithmetic import Ufunc
from ..array import CLArray, asarray
from ..base.dtypes import FLOAT16, FLOAT32, FLOAT64, DType, is_inexact, widened
from ..base.errors import Unsupported
from ..ufuncs.operands import common_dtype
from ..ufuncs.row import Row
from ..ufuncs.special import SPECIAL
from ._names import from_scipy, host_name, routine

_BINARY = {"xlogy", "xlog1py", "rel_entr"}
# SciPy lists the float32 loop of these first, so it also takes small integers. The others give those float64.
_FLOAT32_FIRST = {"erfinv", "erfcinv", "ndtri", "entr", "rel_entr"}


class _ScipysUfunc:
    """Stands for SciPy's, which is imported only for what the device cannot do."""

    nout = 1

    def __init__(self, name: str) -> None:
        self.__name__, self.__module__ = name, "scipy.special"
        self.nin = 2 if name in _BINARY else 1
        self.nargs = self.nin + 1

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return from_scipy("special", self.__name__)(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(from_scipy("special", self.__name__), name)

    def resolve_dtypes(
        self, dtypes: Any, *, signature: Any = None, casting: Any = "same_kind"
    ) -> tuple[DType, ...]:
        """NumPy checks the casts, through a ufunc of its own that has loops for the same dtypes."""
        inputs, model = dtypes[: self.nin], np.hypot if self.nin == 2 else np.cbrt
        if any(np.dtype(kind).kind == "c" for kind in inputs):
            raise Unsupported(f"{self.__name__} has no device version for complex numbers")
        if signature is None:
            is_single = all(kind is not float and kind == FLOAT32 for kind in inputs)
            if self.__name__ in _FLOAT32_FIRST:
                is_single = widened(model.resolve_dtypes((*inputs, None))[-1]) == FLOAT32
            signature = (FLOAT32 if is_single else FLOAT64,) * self.nargs
        return model.resolve_dtypes(dtypes, signature=signature, casting=casting)


class _SpecialUfunc(Ufunc):
    def __reduce__(self) -> tuple[Any, ...]:
        return _ufunc, (self.__name__,)


def _ufunc(name: str) -> Ufunc:
    return _UFUNCS[name]


_STAND_INS: dict[str, Any] = {name: _ScipysUfunc(name) for name in SPECIAL}
_UFUNCS = {name: _SpecialUfunc(Row(name, _STAND_INS[name], {"f": code})) for name, code in SPECIAL.items()}

erf, erfc, erfinv, erfcinv = map(_ufunc, ("erf", "erfc", "erfinv", "erfcinv"))
ndtr, ndtri, expit, log_expit, logit = map(_ufunc, ("ndtr", "ndtri", "expit", "log_expit", "logit"))
gamma, gammaln, psi, digamma = map(_ufunc, ("gamma", "gammaln", "psi", "psi"))
j0, j1, i0, i1, i0e, i1e = map(_ufunc, ("j0", "j1", "i0", "i1", "i0e", "i1e"))
entr, rel_entr, xlogy, xlog1py = map(_ufunc, ("entr", "rel_entr", "xlogy", "xlog1py"))

__all__ = sorted([*SPECIAL, "digamma", "log_softmax", "logsumexp", "softmax"])


def _as_floats(x: Any) -> tuple[CLArray, DType]:
    """The values in the dtype to work in, and the dtype of the result."""
    x = asarray(x)
    dtype = x.dtype if is_inexact(x.dtype) else np.result_type(x.dtype, FLOAT16)
    return x.astype(widened(dtype), copy=False), dtype


@routine("special")
def softmax(x: Any, axis: Any = None) -> Any:
    x, dtype = _as_floats(x)
    powers = np.exp(x - x.max(axis, keepdims=True))
    return (powers / powers.sum(axis, keepdims=True)).astype(dtype, copy=False)


@routine("special")
def log_softmax(x: Any, axis: Any = None) -> Any:
    x, dtype = _as_floats(x)
    peak = x.max(axis, keepdims=True)
    shifted = x - np.where(np.isfinite(peak), peak, 0)
    return (shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))).astype(dtype, copy=False)


@routine("special")
def logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    given = [x if isinstance(x, int | float) else asarray(x) for x in ((a,) if b is None else (a, b))]
    dtype = common_dtype(*given)
    if dtype.kind == "c":
        raise Unsupported("logsumexp has no device version for complex numbers")
    dtype = dtype if is_inexact(dtype) else FLOAT64
    a, *weights = (np.atleast_1d(asarray(x, widened(dtype))) for x in given)
    for b in weights:
        a = np.where(b == 0, -np.inf, a)  # whatever it was, it counts for nothing
    peak = a.max(axis, keepdims=True) if a.size else a.sum(axis, keepdims=True) - np.inf
    # The largest terms are summed apart from the rest, which 1 + rest would round away.
    is_peak = a == peak
    terms = is_peak.astype(a.dtype), np.where(is_peak, 0, np.exp(a - peak))
    largest, rest = ((part * b if weights else part).sum(axis, keepdims=True) for part in terms)
    total, is_apart = largest + rest, abs(rest) < abs(largest)
    first = np.where(is_apart, largest, total)
    results = [
        peak
        + (np.log(abs(first) if return_sign else first) + np.log1p(np.where(is_apart, rest / largest, 0)))
    ]
    if weights:  # a negative weight on nothing is no negative sum
        results[0] = np.where(peak == -np.inf, peak, results[0])
    if return_sign:
        results.append(np.where(peak == -np.inf, 0 if a.size else -1, np.sign(total)))
    results = [
        x.astype(dtype, copy=False) if keepdims else x.astype(dtype, copy=False).squeeze(axis)[()]
        for x in results
    ]
    return tuple(results) if return_sign else results[0]


def __getattr__(name: str) -> Any:
    return host_name("special", name)
