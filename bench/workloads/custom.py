"""Users' own kernels, special functions and distributions. PyTorch has no kernels of this kind."""

from functools import cache
from importlib import import_module

import numpy as np

import clarray_ext as cx

from ..workload import uniform, workload

_NO_TORCH = {"torch": None}


def _fractions(rng):
    return [uniform(1, shape=lambda n: (n, n))(rng)[0] * np.float32(0.6)]


def _special(name, **keywords):
    def version(module):
        return lambda xp, x: getattr(import_module(module), name)(x, **keywords)

    versions = {"clarray": version("clarray_ext.scipy.special"), "cupy": version("cupyx.scipy.special")}
    along = (1,) if keywords else ()
    versions["torch"] = lambda xp, x: getattr(import_module("torch.special"), name)(x, *along)
    workload(name, "special", _fractions, version("scipy.special"), versions=versions, rtol=1e-4)


for _name in ("digamma", "erfinv", "ndtri", "i0"):
    _special(_name)
_special("logsumexp", axis=1)


@cache
def _kernels(module):
    gap = module.ElementwiseKernel("T x, T y", "T z", "z = x > y ? x - y : 2 * (y - x)", "gap")
    return gap, module.ReductionKernel("T x", "T y", "x * x", "a + b", "y = sqrt(a)", "0", "norm")


def _with_kernels(module, a, b):
    gap, norm = _kernels(module)
    return norm(gap(a, b), axis=1)


workload(
    "ElementwiseKernel into ReductionKernel",
    "custom",
    uniform(2, shape=lambda n: (n, n)),
    lambda xp, a, b: np.linalg.norm(np.where(a > b, a - b, 2 * (b - a)), axis=1),
    versions={"clarray": lambda xp, a, b: _with_kernels(cx, a, b), "cupy": _with_kernels, **_NO_TORCH},
    rtol=1e-4,
)


def _distribution(name, torch_name):
    """The libraries draw different numbers, so the result is their mean."""

    def draw(module, parameter):
        parameter = parameter.astype("f8") * 20
        return getattr(module.random.default_rng(0), name)(parameter, size=parameter.shape).mean()

    def in_torch(xp, parameter):
        return getattr(import_module("torch"), torch_name)(parameter.double() * 20).mean()

    versions = {"clarray": lambda xp, parameter: draw(cx, parameter), "torch": in_torch}
    inputs = uniform(1, shape=lambda n: n * n // 4)
    workload(f"mean of {name}, array parameter", "random", inputs, draw, versions=versions, rtol=0.02)


_distribution("poisson", "poisson")
_distribution("standard_gamma", "_standard_gamma")
