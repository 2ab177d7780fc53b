"""ONNX Runtime's answers, and quantized operands in the form that its operators take."""

import numpy as np
from onnx import helper

import clarray_ext as cx
from tests.quant.oracles import run_onnx
from tests.support import random_array


def onnx(operator, x, *constants, **attributes):
    named = {f"c{k}": np.asarray(value) for k, value in enumerate(constants)}
    return run_onnx([helper.make_node(operator, ["x", *named], ["y"], **attributes)], x, named, ["y"])[0]


def affine(rng, shape, dtype, axis=None, shifted=True):
    """(codes, scale, zero point), and the array of them. Round scales make many ties.

    Signed codes keep to 7 bits, since without VNNI, ONNX Runtime's sums of two products saturate.
    """
    codes, count = random_array(rng, shape, dtype), () if axis is None else shape[axis]
    codes = codes // 2 if codes.dtype.kind == "i" else codes
    scale = np.asarray(rng.choice([0.02, 0.05, 0.1], count), "f4")
    zero_point = np.asarray(random_array(rng, count, dtype) // 2 * shifted, dtype)
    return (codes, scale, zero_point), cx.QuantizedArray(codes, scale, zero_point, axis=axis)


def output(shape, dtype, scale, zero_point):
    return cx.QuantizedArray(cx.empty(shape, dtype), scale, zero_point)
