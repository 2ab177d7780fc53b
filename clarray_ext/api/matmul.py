"""`cx.matmul`: NumPy's, with what follows a product in a neural network."""

from typing import Any

from ..nn.products import is_summed_exactly, product
from .namespace import numpy_name

_plain = numpy_name("matmul")


def matmul(
    a: Any, b: Any, /, out: Any = None, *, bias: Any = None, activation: Any = None, **keywords: Any
) -> Any:
    """`activation(a @ b + bias)`, in the product's kernel. `out` may be quantized. See also `numpy.matmul`.

    Two affine 8-bit operands are summed exactly, in integers. A `bias` of int32 is then added to those sums.
    """
    if bias is None and activation is None and (keywords or not is_summed_exactly(a, b)):
        return _plain(a, b, **keywords) if out is None else _plain(a, b, out=out, **keywords)
    target = out[0] if isinstance(out, tuple) and len(out) == 1 else out
    return product(a, b, bias, activation, out=target, **keywords)
