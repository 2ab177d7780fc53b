"""The multivariate normal distribution."""

from typing import Any

import numpy as np

from ..array import asarray, asnumpy
from ..base.dtypes import FLOAT64
from ..base.errors import warn
from .arguments import one_draw, shape_of
from .stream import NORMAL, Stream


@one_draw
def multivariate_normal(
    stream: Stream,
    mean: Any,
    cov: Any,
    size: Any = None,
    check_valid: str = "warn",
    tol: float = 1e-8,
    *,
    method: str = "svd",
) -> Any:
    """The covariance is factorised on the host."""
    if method not in ("svd", "eigh", "cholesky"):
        raise ValueError("method must be one of {'eigh', 'svd', 'cholesky'}")
    if check_valid not in ("warn", "raise", "ignore"):
        raise ValueError("check_valid must equal 'warn', 'raise', or 'ignore'")
    mean, cov = asarray(mean), asnumpy(cov)
    if "c" in (mean.dtype.kind, cov.dtype.kind):
        raise TypeError("mean and cov must not be complex")
    if mean.ndim != 1 or cov.shape != mean.shape * 2:
        raise ValueError(f"mean must have a shape (n,) and cov (n, n), not {mean.shape} and {cov.shape}")
    cov = cov.astype(FLOAT64)
    if method == "cholesky":
        factor = np.linalg.cholesky(cov)
    else:
        variances, directions = np.linalg.eigh(cov) if method == "eigh" else np.linalg.svd(cov)[1::-1]
        factor = directions * np.sqrt(abs(variances))
        if check_valid != "ignore" and not np.allclose(factor @ factor.T, cov, tol, tol):
            if check_valid == "raise":
                raise ValueError("covariance is not symmetric positive-semidefinite.")
            warn("covariance is not symmetric positive-semidefinite.", RuntimeWarning, 6)
    return stream.draw(NORMAL[FLOAT64], (*shape_of(size), mean.size)) @ asarray(factor.T) + mean
