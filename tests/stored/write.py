"""Wrote the files in 0.1.0/, when run with that release. Never write them again: add a new folder.

    python -m tests.stored.write FOLDER

expected.npz has each array's values from ONNX Runtime, the gguf package or NumPy. Only the random numbers
come from this library: they are what each generator went on to draw.
"""

import pickle
import sys
from pathlib import Path

import numpy as np

import clarray_ext as cx
from tests.quant.oracles import GGUF, ONNX_TYPES, onnx_round_trip, random_blocks
from tests.quant.test_schemes import NF4

GRANULARITIES = {
    "tensor": ((), {}),
    "axis": ((3,), {"axis": 0}),
    "blocks": ((3, 2), {"axis": 1, "block_size": 4}),
}


def quantized_arrays(rng):
    """Yields (name, array, values). The odd size leaves half a byte of 4-bit codes over."""
    x = rng.standard_normal((3, 7)).astype("f4")
    for number, scheme in enumerate(ONNX_TYPES):
        for name, (shape, granularity) in list(GRANULARITIES.items())[number % 3 :][
            : 3 if "4" in scheme else 1
        ]:
            scale = np.asarray(rng.uniform(0.1, 0.3, shape), "f4")
            zero_point = rng.integers(1, 5, shape) * ("asymm" in scheme or "int4" in scheme)
            _, values = onnx_round_trip(x, scheme, scale, zero_point, **granularity)
            q = cx.quantize(x, scheme, scale=scale, zero_point=zero_point, **granularity)
            yield f"{scheme} {name}", q, values
    codes, scale = rng.integers(0, 16, (5, 3), "u1"), rng.uniform(1, 2, (3, 3)).astype("f2")
    q = cx.QuantizedArray(codes, scale, axis=0, block_size=2, scheme="nf4")
    yield "nf4 with float16 scales", q, NF4[codes] * scale.repeat(2, 0)[:5]
    for scheme in GGUF:
        shape = (1, 256) if scheme.endswith("_k") else (2, 64)
        raw, values = random_blocks(rng, scheme, shape)
        q = cx.quant.from_blocks(raw, scheme, shape)
        yield scheme, q, values
        if scheme == "q4_0":
            yield "q4_0 view", q[::-1, None, 5:50:2].T, values[::-1, None, 5:50:2].T


def main(folder):
    folder.mkdir()
    saved, expected = {}, {}
    for name, q, values in quantized_arrays(np.random.default_rng(0)):
        saved[name], expected[name] = q, values
    host = np.arange(12, dtype="f4").reshape(3, 4) / 8
    x = cx.asarray(host)
    expected |= {"array": host, "view": host[::-1, 1::2].T, "scalar": host.sum(), "0-d": np.array(7, "i2")}
    cx.quant.save(folder / "model.npz", saved | {"array": x})

    generator, state = cx.random.default_rng(1), cx.random.RandomState(2)
    generator.random(3, "f4"), state.randint(9, size=3)
    pickled = {
        "arrays": {
            "array": x,
            "view": x[::-1, 1::2].T,
            "scalar": x.sum(),
            "0-d": cx.asarray(expected["0-d"]),
        },
        "quantized": saved,
        "generators": {"generator": generator, "state": state},
        "ufuncs": {"add": cx.add, "squared_difference": cx.squared_difference},
    }
    for name, objects in pickled.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(objects, 4))
    expected["generator"] = generator.integers(2**40, size=5).get()
    expected["spawned"] = generator.spawn(1)[0].integers(2**40, size=5).get()
    expected["state"] = state.randint(2**30, size=5).get()
    np.savez_compressed(folder / "expected.npz", **expected)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
