"""NumPy arrays on any OpenCL device, where whole expressions fuse into one kernel.

Besides the names below, every name of NumPy's is here too: see `namespace`.
"""

from importlib import import_module as _import
from types import ModuleType as _ModuleType
from typing import Any as _Any

import numpy as _numpy
from ml_dtypes import bfloat16

from . import fft, image, lib, linalg, nn, quant, random, routines, scipy
from .api.configured import Operator, Status, configure, validate
from .api.elementwise_kernel import ElementwiseKernel
from .api.explaining import explain
from .api.jit import jit
from .api.matmul import matmul
from .api.namespace import argsort, clip, get_array_module, identity, isscalar, sort
from .api.namespace import numpy_name as _numpy_name
from .api.profiling import profile
from .api.raw_kernel import RawKernel
from .api.reduction_kernel import ReductionKernel
from .api.spec import Spec
from .arithmetic import UFUNCS as _UFUNCS
from .arithmetic import activation_function as _activation
from .array import API_VERSIONS as _API_VERSIONS
from .array import CLArray, asarray, asnumpy
from .base.errors import BuildError, DeviceError, HostFallbackWarning, ValueReadError
from .base.options import Activation, options
from .cl.context import Context, current_context
from .cl.device import Device
from .cl.discovery import devices
from .graph.host import synchronize
from .interop import cuda
from .interop.opencl import from_pyopencl, to_pyopencl
from .quant import QuantizedArray, quantize

__version__ = "0.1.0"

trunc_divide = _UFUNCS["trunc_divide"]
squared_difference = _UFUNCS["squared_difference"]
prelu = _UFUNCS["prelu"]

linear = _activation("linear")
relu = _activation("relu")
relu6 = _activation("relu6")
bounded_relu = _activation("bounded_relu")
lu_bounded_relu = _activation("lu_bounded_relu")
leaky_relu = _activation("leaky_relu")
elu = _activation("elu")
logistic = _activation("logistic")
soft_relu = _activation("soft_relu")
swish = _activation("swish")
hard_swish = _activation("hard_swish")
gelu = _activation("gelu")

ndarray = CLArray
__array_api_version__ = _API_VERSIONS[-1]

array = _numpy_name("array")  # importing our module of this name bound it here


def __array_namespace_info__() -> _Any:
    """The Array API's inspection object."""
    from .interop.array_api import Info

    return Info()


def __getattr__(name: str) -> _Any:
    if name == "__all__":
        return [name for name in __dir__() if not name.startswith("_") and _is_exported(name)]
    value = globals()[name] = _import(".interop.dask", __name__) if name == "dask" else _numpy_name(name)
    return value


def _is_exported(name: str) -> _Any:
    """`import *` leaves out our internal modules, and those that NumPy imports on first use."""
    value = globals().get(name, vars(_numpy).get(name))
    return name in ("newaxis", "fft", "linalg", "random") or not isinstance(value, _ModuleType | None)


def __dir__() -> list[str]:
    return sorted({*globals(), *_numpy.__all__})
