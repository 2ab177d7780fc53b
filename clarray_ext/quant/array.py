"""QuantizedArray: integer codes that stand for `(codes - zero_point) * scale`."""

from typing import Any

import numpy as np

from ..array import CLArray, asarray
from ..dtypes import FLOAT32, INT8, INT16, INT32, UINT8, UINT16, device_dtype, int_range
from ..graph.op import DIVISION, Op
from ..graph.record import apply, cast

SCHEMES = {"qasymm8": UINT8, "qasymm8_signed": INT8, "qsymm8": INT8, "qsymm16": INT16, "qasymm16": UINT16}


class QuantizedArray:
    def __init__(self, codes: Any, scale: float, zero_point: int = 0) -> None:
        self.codes, self.scale, self.zero_point = asarray(codes), np.float32(scale), int(zero_point)

    def dequantize(self, dtype: Any = np.float32) -> CLArray:
        op = Op("dequantize", (INT32, INT32, FLOAT32), FLOAT32, "convert_$R(x - y) * z", 2)
        return CLArray._of(
            cast(apply(op, self.codes._value(), self.zero_point, self.scale), device_dtype(dtype))
        )


def quantize(x: Any, scheme: str = "qasymm8", *, scale: float, zero_point: int = 0) -> QuantizedArray:
    low, high = int_range(SCHEMES[scheme])
    code = f"x = rint(x / y); x = x == x ? x + z : z; return convert_$R(clamp(x, {low}.0f, {high}.0f));"
    op = Op("quantize", (FLOAT32,) * 3, SCHEMES[scheme], code, DIVISION + 4)
    return QuantizedArray(CLArray._of(apply(op, asarray(x)._value(), scale, zero_point)), scale, zero_point)
