"""Classifies a photograph with ResNet-18, in float32 and with 8-bit weights and activations.

    pip install 'clarray-ext[demo,weights]'
    python examples/classify_int8.py [photograph]

The first run downloads timm's weights (47 MB). The default photograph is Stefan van der Walt's, of Chelsea
the cat, from scikit-image.
"""

import json
import sys
import timeit
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from skimage import color, data, io, transform

import clarray_ext as cx

MODEL, MODEL_WITH_LABELS = "timm/resnet18.a1_in1k", "microsoft/resnet-50"
MEAN, DEVIATION, SIDE = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225), 224


def load_layers(tensors):
    """By name, (weights, bias) on the device, with each batch normalization folded into its convolution."""
    layers = {"fc": (cx.asarray(tensors["fc.weight"]), cx.asarray(tensors["fc.bias"]))}
    for key, w in tensors.items():
        if w.ndim == 4:
            name = key.removesuffix(".weight")
            norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
            gain = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + 1e-5)
            bias = tensors[f"{norm}.bias"] - gain * tensors[f"{norm}.running_mean"]
            # conv2d reads weights without a copy if their channels lie together in memory.
            w = cx.asarray(w.transpose(0, 2, 3, 1) * gain[:, None, None, None], order="C")
            layers[name] = w.transpose(0, 3, 1, 2), cx.asarray(bias)
    return layers


def resnet18(images, layers, keep):
    """The logits. Each activation passes through `keep(name, x)`, which joins the kernel that computes it."""

    def conv(name, x, stride=1):
        w, bias = layers[name]
        return cx.nn.conv2d(x, w, bias, stride=stride, padding=w.shape[-1] // 2, layout="NHWC")

    x = keep("stem", np.maximum(conv("conv1", keep("images", images), 2), 0))
    x = keep("pooled", cx.nn.pool2d(x, "max", 3, stride=2, padding=1, layout="NHWC"))
    for block in (f"layer{stage}.{number}" for stage in range(1, 5) for number in range(2)):
        halves = f"{block}.downsample.0" in layers
        shortcut = conv(f"{block}.downsample.0", x, 2) if halves else x
        x = keep(f"{block}.inner", np.maximum(conv(f"{block}.conv1", x, 1 + halves), 0))
        x = keep(block, np.maximum(conv(f"{block}.conv2", x) + shortcut, 0))
    w, bias = layers["fc"]
    return cx.matmul(keep("features", x.mean((1, 2))), w.T, bias=bias)


def quantized(layers, samples):
    """The network as a function of images, in 8 bits. The samples show each activation's range."""
    steps = {}

    def observe(name, x):
        calibrated = cx.quantize(x)
        steps[name] = {"scale": calibrated.scale.item(), "zero_point": calibrated.zero_point.item()}
        return x

    resnet18(samples, layers, observe)
    layers = {name: (cx.quantize(w, "qsymm8", axis=0), bias) for name, (w, bias) in layers.items()}
    return lambda images: resnet18(images, layers, lambda name, x: cx.quantize(x, **steps[name]))


def prepared(*photographs):
    """The central square of each, as the network was trained to see it."""
    squares = []
    for photograph in photographs:
        rgb = color.gray2rgb(photograph) if photograph.ndim == 2 else photograph[..., :3]
        top, left = ((n - (side := min(rgb.shape[:2]))) // 2 for n in rgb.shape[:2])
        squares.append(transform.resize(rgb[top : top + side, left : left + side], (SIDE, SIDE), order=3))
    return cx.asarray((np.stack(squares) - MEAN) / DEVIATION, np.float32)


def report(title, network, images, labels):
    logits = network(images)[0].get()
    chances = np.exp(logits - logits.max())
    seconds = min(timeit.repeat(lambda: network(images).wait(), number=1, repeat=10))
    print(f"\n{title}, {1e3 * seconds:.1f} ms on {images.device}")
    for label in np.argsort(-logits)[:3]:
        print(f"{chances[label] / chances.sum():7.1%}  {labels[str(label)]}")


def main():
    layers = load_layers(load_file(hf_hub_download(MODEL, "model.safetensors")))
    labels = json.loads(Path(hf_hub_download(MODEL_WITH_LABELS, "config.json")).read_text())["id2label"]
    images = prepared(io.imread(sys.argv[1]) if sys.argv[1:] else data.chelsea())
    report("float32", cx.jit(lambda images: resnet18(images, layers, lambda _, x: x)), images, labels)
    samples = prepared(data.astronaut(), data.coffee(), data.rocket())
    report("int8", cx.jit(quantized(layers, samples)), images, labels)


if __name__ == "__main__":
    main()
