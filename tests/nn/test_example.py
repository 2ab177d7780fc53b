"""The ResNet example, on a narrow network with random weights."""

import numpy as np
import pytest

import clarray_ext as cx

pytest.importorskip("huggingface_hub")
from examples import classify_int8

WIDTH = 16


def random_tensors(rng):
    tensors = {"fc.weight": rng.standard_normal((10, WIDTH), "f4"), "fc.bias": rng.standard_normal(10, "f4")}
    convolutions = {("conv1", "bn1"): (3, 7)}
    for stage in range(1, 5):
        for number, k in np.ndindex(2, 2):
            convolutions[f"layer{stage}.{number}.conv{k + 1}", f"layer{stage}.{number}.bn{k + 1}"] = WIDTH, 3
    convolutions["layer2.0.downsample.0", "layer2.0.downsample.1"] = WIDTH, 1
    for (name, norm), (channels, size) in convolutions.items():
        tensors[f"{name}.weight"] = (
            rng.standard_normal((WIDTH, channels, size, size), "f4") / size / channels**0.5
        )
        for part, middle in (("weight", 1), ("bias", 0), ("running_mean", 0), ("running_var", 1)):
            tensors[f"{norm}.{part}"] = rng.uniform(middle - 0.2, middle + 0.2, WIDTH).astype("f4")
    return tensors


def test_eight_bits_give_nearly_the_logits_of_floats(rng):
    layers = classify_int8.load_layers(random_tensors(rng))
    images = cx.asarray(rng.standard_normal((2, 32, 32, 3), "f4"))
    expected = classify_int8.resnet18(images, layers, lambda _, x: x).get()
    logits = cx.jit(classify_int8.quantized(layers, images))(images).get()
    assert 0 < np.linalg.norm(logits - expected) < 0.05 * np.linalg.norm(expected)
