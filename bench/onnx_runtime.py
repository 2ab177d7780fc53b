"""8-bit products and convolutions against ONNX Runtime, on a CPU: `python -m bench.onnx_runtime`.

Activations are uint8 with a zero point, and weights int8 with a scale for each output. ONNX Runtime arranges
its weights once, when the session starts. Our rows marked "arranged" do too, as docs/nn.md shows.
"""

import os
import timeit
from functools import partial

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

import clarray_ext as cx

SCALE, ZERO_POINT, OUT_SCALE = np.float32(0.05), np.uint8(114), np.float32(7)
PRODUCTS = [((1024, 1024), (1024, 1024)), ((128, 768), (768, 3072))]
CONVOLUTIONS = [  # x, w, stride, groups
    ((8, 64, 56, 56), (64, 64, 3, 3), 1, 1),
    ((8, 256, 14, 14), (256, 256, 3, 3), 1, 1),
    ((1, 512, 7, 7), (512, 512, 3, 3), 1, 1),
    ((8, 256, 56, 56), (64, 256, 1, 1), 1, 1),
    ((8, 3, 224, 224), (64, 3, 7, 7), 2, 1),
    ((8, 128, 56, 56), (128, 1, 3, 3), 1, 128),
]


def seconds(function):
    return np.median(timeit.repeat(function, number=1, repeat=30)[5:])


def run_peer(operator, x, w, scales, **attributes):
    """(its codes, its time)"""
    values = SCALE, ZERO_POINT, w, scales, np.zeros(len(scales), "i1"), OUT_SCALE, ZERO_POINT
    constants = [numpy_helper.from_array(np.asarray(value), f"c{k}") for k, value in enumerate(values)]
    graph = helper.make_graph(
        [helper.make_node(operator, ["x", *(constant.name for constant in constants)], ["y"], **attributes)],
        operator,
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)],
        [helper.make_empty_tensor_value_info("y")],
        constants,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = len(os.sched_getaffinity(0))
    run = partial(onnxruntime.InferenceSession(model.SerializeToString(), settings).run, None, {"x": x})
    return run()[0], seconds(run)


def compare(label, function, x, w, expected, peer_seconds):
    x = cx.QuantizedArray(np.ascontiguousarray(x), SCALE, ZERO_POINT)
    out = cx.QuantizedArray(cx.empty(expected.shape, "u1"), OUT_SCALE, ZERO_POINT)
    fast = cx.jit(lambda x, out: function(x, w, out=out))
    plain, jitted = seconds(lambda: function(x, w, out=out).wait()), seconds(lambda: fast(x, out).wait())
    times = "".join(f"{1e3 * t:9.2f}" for t in (peer_seconds, plain, jitted))
    differing = np.count_nonzero(out.codes.get() != expected)
    print(
        f"{label:58}{times}{peer_seconds / plain:8.2f}x{peer_seconds / jitted:7.2f}x{differing:8}", flush=True
    )


def operands(rng, x, w, outputs):
    """Weights have 7 bits, since without VNNI, ONNX Runtime's sums of two products saturate."""
    return (
        rng.integers(0, 256, x, "u1"),
        rng.integers(-63, 64, w, "i1"),
        rng.uniform(0.01, 0.1, outputs).astype("f4"),
    )


def main():
    rng = np.random.default_rng(0)
    print(f"{cx.current_context().device}, ONNX Runtime {onnxruntime.__version__}; times in ms\n")
    print(f"{'':58}{'ONNX':>9}{'ours':>9}{'cx.jit':>9}{'ours':>9}{'cx.jit':>8}{'differ':>8}")
    for x_shape, w_shape in PRODUCTS:
        x, w, scales = operands(rng, x_shape, w_shape, w_shape[1])
        peer = run_peer("QLinearMatMul", x, w, scales)
        compare(f"{x_shape} @ {w_shape}", cx.matmul, x, cx.QuantizedArray(w, scales, axis=1), *peer)
    for x_shape, w_shape, stride, groups in CONVOLUTIONS:
        (x, w, scales), padding = operands(rng, x_shape, w_shape, w_shape[0]), w_shape[-1] // 2
        codes, peer = run_peer(
            "QLinearConv", x, w, scales, pads=[padding] * 4, strides=[stride] * 2, group=groups
        )
        arranged = cx.asarray(w.transpose(0, 2, 3, 1), order="C").transpose(0, 3, 1, 2)
        for layout, weights, note in (("NCHW", w, ""), ("NHWC", w, ""), ("NHWC", arranged, ", arranged")):
            order = (0, 2, 3, 1) if layout == "NHWC" else (0, 1, 2, 3)
            compare(
                f"{x_shape} by {w_shape}, {layout}{note}",
                partial(cx.nn.conv2d, stride=stride, padding=padding, groups=groups, layout=layout),
                x.transpose(order),
                cx.QuantizedArray(weights, scales, axis=0),
                codes.transpose(order),
                peer,
            )


if __name__ == "__main__":
    main()
