"""Remove salt-and-pepper noise from photographs, then prepare them as an int8 batch for a network.

    python examples/denoise_and_prepare.py

It writes denoise.png (noisy above, filtered below) and batch.png (what the network gets) to out/.
"""

import argparse
from pathlib import Path

import numpy as np
from skimage import data, io

import clarray_ext as cx

MEAN, DEVIATION = np.float32([123.7, 116.3, 103.5]), np.float32([58.4, 57.1, 57.4])  # ImageNet's


def photographs():
    """The middle 300x400 pixels of three of scikit-image's photographs."""
    crops = []
    for photograph in (data.astronaut()[:340], data.chelsea(), data.coffee()):
        top, left = (photograph.shape[0] - 300) // 2, (photograph.shape[1] - 400) // 2
        crops.append(photograph[top : top + 300, left : left + 400])
    return np.stack(crops)


def with_noise(images, share):
    draw = np.random.default_rng(0).random((*images.shape[:3], 1))
    return np.where(draw < share / 2, 0, np.where(draw > 1 - share / 2, 255, images))


def for_network(images):
    """Resize, normalise, move the channels first and quantize: one kernel."""
    small = cx.image.resize(images, (224, 224), layout="NHWC", dtype=np.float32)
    planes = cx.ascontiguousarray(((small - MEAN) / DEVIATION).transpose(0, 3, 1, 2))
    return cx.quantize(planes, "qasymm8_signed", scale=0.0187, zero_point=-14)


def decibels(images, originals):
    """The peak signal-to-noise ratio."""
    return float(10 * np.log10(255**2 / np.mean((images.astype(np.float32) - originals) ** 2)))


def save_sheet(path, *rows):
    io.imsave(path, np.vstack([np.hstack(cx.asnumpy(row)) for row in rows]))
    print(f"wrote {path}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--noise", type=float, default=0.12, help="the share of pixels to spoil")
    parser.add_argument("--out", type=Path, default=Path("out"), help="the folder for the pictures")
    arguments = parser.parse_args()

    originals = photographs()
    noisy = cx.asarray(with_noise(originals, arguments.noise))
    with cx.profile() as profile:
        clean = cx.image.nonlinear_filter(noisy, "median", 3, layout="NHWC")
        batch = for_network(clean)
        cx.synchronize()
    print(profile)
    print(
        f"PSNR: {decibels(noisy, originals):.1f} dB with noise, {decibels(clean, originals):.1f} dB filtered"
    )
    print(batch)

    arguments.out.mkdir(parents=True, exist_ok=True)
    save_sheet(arguments.out / "denoise.png", noisy, clean)
    restored = batch.dequantize().transpose(0, 2, 3, 1) * DEVIATION + MEAN
    save_sheet(arguments.out / "batch.png", restored.astype(np.uint8, saturate=True))


if __name__ == "__main__":
    main()
