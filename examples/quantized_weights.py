"""Size, error and speed of each quantization scheme, on the token embeddings of distilgpt2.

    pip install 'clarray-ext[weights]'
    python examples/quantized_weights.py

The first run downloads the model (350 MB). The plot goes to out/quantized_weights.png.
"""

import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from huggingface_hub import hf_hub_download
from matplotlib.figure import Figure

import clarray_ext as cx

MODEL, TENSOR = "distilbert/distilgpt2", "transformer.wte.weight"
SCHEMES = {
    "qasymm8 per tensor": {"scheme": "qasymm8"},
    "qsymm8 per row": {"scheme": "qsymm8", "axis": 0},
    "q8_0": {"scheme": "q8_0"},
    "float8_e4m3fn per row": {"scheme": "float8_e4m3fn", "axis": 0},
    "int4 per row": {"scheme": "int4", "axis": 0},
    "int4, blocks of 128": {"scheme": "int4", "block_size": 128},
    "uint4, blocks of 32": {"scheme": "uint4", "block_size": 32},
    "nf4, blocks of 64": {"scheme": "nf4"},
    "q4_0": {"scheme": "q4_0"},
}


class Result(NamedTuple):
    name: str
    bits: float  # for each weight, parameters included
    error: float  # relative to the weights' norm
    milliseconds: float  # to score every token against one hidden state


def product_time(matrix, hidden, calls=20):
    times = []
    for _ in range(5):
        start = time.perf_counter()
        for _ in range(calls):
            scores = hidden @ matrix.T
        scores.wait()
        times.append((time.perf_counter() - start) / calls)
    return 1e3 * np.median(times)


def measure(name, matrix, weights):
    error = np.linalg.norm(matrix - weights) / np.linalg.norm(weights)
    hidden = weights[1000].copy().wait()
    return Result(name, 8 * matrix.nbytes / matrix.size, float(error), product_time(matrix, hidden))


def plot(results, title, path):
    figure = Figure(figsize=(11, 4), layout="constrained")
    figure.suptitle(title)
    panels = [
        ("Bits per weight", [r.bits for r in results], "%.2f"),
        ("Relative error (%)", [100 * r.error for r in results], "%.1f"),
        ("Vector times matrix (ms)", [r.milliseconds for r in results], "%.3g"),
    ]
    colours = ["0.6", *["C0"] * (len(results) - 1)]
    for axes, (label, values, digits) in zip(figure.subplots(1, 3, sharey=True), panels, strict=True):
        axes.bar_label(axes.barh([r.name for r in results], values, color=colours), fmt=digits, padding=3)
        axes.set(xlabel=label, xlim=(0, 1.2 * max(values)), ylim=(len(results) - 0.5, -0.5))
        axes.spines[["top", "right"]].set_visible(False)
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=130)


def main():
    weights = cx.quant.load_safetensors(hf_hub_download(MODEL, "model.safetensors"))[TENSOR]
    results = [measure("float32", weights, weights)]
    results += [measure(name, cx.quantize(weights, **scheme), weights) for name, scheme in SCHEMES.items()]

    title = f"{MODEL}, token embeddings {weights.shape}, on {weights.device}"
    print(f"{title}\n\n{'scheme':24}{'MB':>7}{'bits':>7}{'error':>8}{'product ms':>12}")
    for name, bits, error, milliseconds in results:
        print(f"{name:24}{bits * weights.size / 8e6:7.1f}{bits:7.2f}{error:8.2%}{milliseconds:12.3f}")
    plot(results, title, path := Path("out/quantized_weights.png"))
    print(f"\nWrote {path}")


if __name__ == "__main__":
    main()
