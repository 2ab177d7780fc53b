"""Dequantizing, quantizing, arithmetic on codes, and products with packed weights."""

from functools import cache

import gguf
import numpy as np

import clarray_ext as cx

from ..peers import on_gpu
from ..workload import side, uniform, workload

GROUP = "quantized"
ONLY_US = {"cupy": None, "torch": None, "numpy": None}
BLOCK = 32


def _float(xp, codes):
    return codes.float() if xp.__name__ == "torch" else codes.astype("f4")


def _bytes(xp, values):
    return values.byte() if xp.__name__ == "torch" else values.astype("u1")


def _weights(rng):
    return [rng.standard_normal((side(), side()), "f4")]


def _moved(bits):
    """The bytes of a square float32 matrix and of its codes and parameters, at `bits` for each element."""
    return lambda *_: int(side() ** 2 * (4 + bits / 8))


# Dequantize


def _affine_dequantize(label, scheme, dtype, bits, block_size=None):
    def inputs(rng):
        n = side()
        shape = (n, n // block_size) if block_size else (n, 1)
        codes = rng.integers(0, min(2**bits, 128), (n, n), dtype)
        return [codes, rng.random(shape, "f4") + 0.5, rng.integers(0, 8, shape, dtype)]

    def formula(xp, codes, scale, zero_point):
        groups = _float(xp, codes).reshape(*scale.shape, -1)
        return ((groups - _float(xp, zero_point)[..., None]) * scale[..., None]).reshape(codes.shape)

    shared = {"block_size": block_size} if block_size else {"axis": 0}
    workload(
        f"dequantize {label}",
        GROUP,
        inputs,
        formula,
        versions={"clarray": lambda xp, q: q.dequantize()},
        prepare={"clarray": lambda *arrays: [cx.QuantizedArray(*arrays, scheme=scheme, **shared)]},
        nbytes=_moved(bits + (40 / block_size if block_size else 0)),
    )


_affine_dequantize("int8 per row", "qasymm8_signed", "i1", 8)
_affine_dequantize("uint16 per row", "qasymm16", "u2", 16)
_affine_dequantize("uint8 in blocks", "qasymm8", "u1", 8, BLOCK)
_affine_dequantize("uint4 in blocks", "uint4", "u1", 4, BLOCK)


def _block_dequantize(name):
    kind = gguf.GGMLQuantizationType[name.upper()]
    size, nbytes = gguf.GGML_QUANT_SIZES[kind]
    # Bytes in this range make every kind of scale finite and normal.
    workload(
        f"dequantize {name}",
        GROUP,
        lambda rng: [rng.integers(4, 120, (side(), side() // size * nbytes), "u1")],
        lambda xp, raw: gguf.quants.dequantize(raw, kind),
        versions={"clarray": lambda xp, q: q.dequantize(), "cupy": None, "torch": None},
        prepare={"clarray": lambda raw: [cx.quant.from_blocks(raw, name, (side(), side()))]},
    )


for _name in "q4_0 q4_1 q5_0 q5_1 q8_0 q2_k q3_k q4_k q5_k q6_k iq4_nl iq4_xs iq3_s mxfp4".split():
    _block_dequantize(_name)


# Quantize


def _encode(xp, x, scale, zero_point):
    return _bytes(xp, xp.clip(xp.round(x / scale) + zero_point, 0, 255))


# PyTorch multiplies by a scalar's reciprocal, which moves a few codes by one.
workload(
    "quantize uint8",
    GROUP,
    _weights,
    lambda xp, x: _encode(xp, x, 0.03, 128),
    versions={"clarray": lambda xp, x: cx.quantize(x, scale=0.03, zero_point=128).codes},
    atol=1,
)


def _in_steps(x, block_size, high):
    """The values after a symmetric round trip. Packed results are checked through their values."""
    groups = x.reshape(-1, block_size)
    scale = np.abs(groups).max(axis=1, keepdims=True) / np.float32(high)
    return (np.rint(groups / scale) * scale).reshape(x.shape)


def _quantize_into(xp, x, q):
    q[...] = x
    return q


def _affine_quantize(label, scheme, bits, high, **shared):
    def reference(xp, x):
        return _in_steps(x, shared.get("block_size", side()), high)

    def with_given_scale(x):
        return cx.quantize(x, scheme, scale=cx.quantize(x, scheme, **shared).scale, **shared)

    details = {"nbytes": _moved(bits + 32 / shared.get("block_size", side()))}
    workload(
        f"quantize {label}",
        GROUP,
        _weights,
        reference,
        versions=ONLY_US | {"clarray": _quantize_into},
        prepare={"clarray": lambda x: [x, with_given_scale(x)]},
        **details,
    )
    workload(
        f"calibrate and quantize {label}",
        GROUP,
        _weights,
        reference,
        versions=ONLY_US | {"clarray": lambda xp, x: cx.quantize(x, scheme, **shared)},
        **details,
    )


_affine_quantize("int8 per row", "qsymm8", 8, 127, axis=0)
_affine_quantize("int4 in blocks", "int4", 4, 7, block_size=BLOCK)


def _block_quantize(name, bits):
    kind = gguf.GGMLQuantizationType[name.upper()]
    workload(
        f"quantize {name}",
        GROUP,
        _weights,
        lambda xp, x: gguf.quants.dequantize(gguf.quants.quantize(x, kind), kind),
        versions=ONLY_US | {"clarray": lambda xp, x: cx.quantize(x, name)},
        nbytes=_moved(bits),
    )


_block_quantize("q4_0", 4.5)
_block_quantize("q8_0", 8.5)


# Arithmetic

_PARAMETERS = [(0.02, 128), (0.013, 100), (0.031, 117)]


def _add(xp, a, b):
    (scale_a, zero_a), (scale_b, zero_b), result = _PARAMETERS
    return _encode(xp, (_float(xp, a) - zero_a) * scale_a + (_float(xp, b) - zero_b) * scale_b, *result)


def _wrap_operands(a, b):
    return [
        cx.QuantizedArray(codes, *pair) for codes, pair in zip((a, b, a.copy()), _PARAMETERS, strict=True)
    ]


workload(
    "quantized add",
    GROUP,
    uniform(2, "u1"),
    _add,
    versions={"clarray": lambda xp, a, b, out: np.add(a, b, out=out).codes},
    prepare={"clarray": _wrap_operands},
    atol=1,
)


# Products

COPIES = 4  # of the matrix, used in turn: together they are far larger than any cache
_Q4_0 = gguf.GGMLQuantizationType.Q4_0


def _matrix_shape():
    return (14336, 8192) if on_gpu() else (4096, 4096)


@cache
def _q4_0_bytes():
    return gguf.quants.quantize(np.random.default_rng(1).standard_normal(_matrix_shape(), "f4") / 100, _Q4_0)


def _in_turn(xp, x, *matrices):
    return tuple(x @ matrix.T for matrix in matrices)


_IN_TURN = {"clarray": _in_turn, "torch": _in_turn, "numpy": _in_turn, "cupy": None}


def _product(label, rows):
    def inputs(rng):
        return [_q4_0_bytes(), rng.standard_normal((*rows, _matrix_shape()[1]), "f4")]

    def as_half(raw, x):
        matrix = x.new_tensor(gguf.quants.dequantize(raw.cpu().numpy(), _Q4_0)).half()
        return [x.half(), *(matrix.clone() for _ in range(COPIES))]

    workload(
        f"{COPIES} products, {label}",
        GROUP,
        inputs,
        lambda xp, raw, x: (x @ gguf.quants.dequantize(raw, _Q4_0).T,) * COPIES,
        versions=_IN_TURN,
        prepare={
            "clarray": lambda raw, x: [x, *(_as_q4_0(raw) for _ in range(COPIES))],
            "torch": as_half,
            "numpy": lambda raw, x: [x, *(gguf.quants.dequantize(raw, _Q4_0) for _ in range(COPIES))],
        },
        nbytes=lambda raw, x: COPIES * raw.nbytes,
        rtol=2e-3,  # for PyTorch's float16
        atol=3e-3,
    )


def _as_q4_0(raw):
    return cx.quant.from_blocks(raw, "q4_0", _matrix_shape())


_product("q4_0 matrix by vector", ())
_product("q4_0 matrix by 4 rows", (4,))
_product("q4_0 matrix by 24 rows", (24,))
_product("q4_0 matrix by 25 rows", (25,))


def _nf4_product():
    def inputs(rng):
        matrix = cx.quantize(rng.standard_normal(_matrix_shape(), "f4") / 100, "nf4").get()
        return [matrix, rng.standard_normal(matrix.shape[1], "f4")]

    workload(
        f"{COPIES} products, nf4 matrix by vector",
        GROUP,
        inputs,
        lambda xp, matrix, x: (x @ matrix.T,) * COPIES,
        versions=_IN_TURN,
        prepare={
            "clarray": lambda matrix, x: [x, *(cx.quantize(matrix, "nf4") for _ in range(COPIES))],
            "torch": lambda matrix, x: [x.half(), *(matrix.half() for _ in range(COPIES))],
            "numpy": lambda matrix, x: [x, *(matrix.copy() for _ in range(COPIES))],
        },
        nbytes=lambda matrix, x: COPIES * matrix.size * 9 // 16,
        rtol=2e-3,  # for PyTorch's float16
        atol=3e-3,
    )


_nf4_product()
