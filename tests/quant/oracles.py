"""Independent answers, and arrays of every kind to test with."""

import gguf
import ml_dtypes
import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

import clarray_ext as cx

ONNX_TYPES = {
    "qasymm8": np.uint8,
    "qasymm8_signed": np.int8,
    "qsymm8": np.int8,
    "qsymm16": np.int16,
    "qasymm16": np.uint16,
    "qasymm16_signed": np.int16,
    "int4": ml_dtypes.int4,
    "uint4": ml_dtypes.uint4,
    "float8_e4m3fn": ml_dtypes.float8_e4m3fn,
    "float8_e5m2": ml_dtypes.float8_e5m2,
}
GGUF = [kind.name.lower() for kind in gguf.quants._type_traits if kind.name != "BF16"]  # all that it decodes


def run_onnx(nodes, x, constants, outputs):
    inputs = [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)]
    graph = helper.make_graph(
        nodes,
        "oracle",
        inputs,
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    settings.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), settings).run(None, {"x": x})


def onnx_round_trip(x, scheme, scale, zero_point, **granularity):
    """ONNX Runtime's codes and dequantized values. Dequantizing by 1 gets small codes out of it."""
    kind = ONNX_TYPES[scheme]
    constants = {"s": scale, "z": np.asarray(zero_point).astype(kind), "one": np.ones((), "f4")}
    nodes = [
        helper.make_node("QuantizeLinear", ["x", "s", "z"], ["q"], **granularity),
        helper.make_node("DequantizeLinear", ["q", "s", "z"], ["y"], **granularity),
        helper.make_node("DequantizeLinear", ["q", "one"], ["levels"]),
    ]
    levels, values = run_onnx(nodes, x, constants, ["levels", "y"])
    if scheme.startswith("float8"):
        return levels.astype(kind).view("u1"), values
    return levels.astype({"int4": "i1", "uint4": "u1"}.get(scheme, kind)), values


def ggml_type(name):
    return gguf.GGMLQuantizationType[name.upper()]


def random_blocks(rng, name, shape):
    """Random bytes, and the gguf package's values for them. Blocks with wild scales are drawn again."""
    size, nbytes = gguf.GGML_QUANT_SIZES[ggml_type(name)]
    count = int(np.prod(shape)) // size
    raw = rng.integers(0, 256, (8 * count + 8, nbytes), "u1")
    values = gguf.quants.dequantize(raw, ggml_type(name))
    tame = np.flatnonzero(np.abs(values).max(axis=1) < 1e3)[:count]
    return raw[tame].reshape(*shape[:-1], -1), values[tame].reshape(shape)


KINDS = {
    "tensor": {"scheme": "qasymm8"},
    "axis": {"scheme": "qasymm8_signed", "axis": 0},
    "last axis, packed": {"scheme": "int4", "axis": -1},
    "blocks, packed": {"scheme": "uint4", "block_size": 32},
    "short blocks across": {"scheme": "qsymm8", "axis": 0, "block_size": 5},
    "gguf": {"scheme": "q4_0"},
}


def sample(rng, kind, shape=(6, 64)):
    """A quantized array and its values."""
    q = cx.quantize(rng.standard_normal(shape).astype("f4"), **KINDS[kind])
    return q, q.get()


def with_given_parameters(q):
    """The same values, under parameters that writes leave alone."""
    shared = {"axis": q.axis, "block_size": q.block_size}
    return cx.QuantizedArray(q.codes, q.scale, q.zero_point, scheme=q.scheme, **shared).wait()


def spread(q, name):
    """A parameter for each element, on the host."""
    values = getattr(q, name).get()
    if q.block_size:
        return np.repeat(values, q.block_size, q.axis).take(range(q.shape[q.axis]), q.axis)
    return values.reshape([n if axis == q.axis else 1 for axis, n in enumerate(q.shape)])


def by_formula(q):
    """The values that the public attributes of an integer scheme describe."""
    values = (q.codes.get().astype("f4") - spread(q, "zero_point")) * spread(q, "scale")
    return values + spread(q, "offset")
