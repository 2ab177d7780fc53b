"""Retouch a photograph with plain NumPy calls, once on the host and once on an OpenCL device."""

import time
from pathlib import Path

import numpy as np
import skimage

import clarray_ext as cx

SCALE = np.float32(1 / 255)


def retouch(photo, glow, add_saturating, relu6, round_trip):
    lit = add_saturating(photo, glow).astype(np.float32) / 255
    contrast = relu6((lit - 0.5) * 7.5 + 3) / 6
    graded = round_trip(np.sqrt(contrast) * 0.4 + contrast * 0.6)
    return np.rint(graded * 255).astype(np.uint8)


def with_numpy(photo, glow):
    return retouch(
        photo,
        glow,
        lambda a, b: np.minimum(a.astype(np.uint16) + b, 255).astype(np.uint8),
        lambda x: np.clip(x, 0, 6),
        lambda x: np.clip(np.rint(x / SCALE), 0, 255).astype(np.uint8) * SCALE,
    )


def with_clarray(photo, glow):
    return retouch(
        photo,
        glow,
        lambda a, b: cx.add(a, b, saturate=True),
        cx.relu6,
        lambda x: cx.quantize(x, "qasymm8", scale=SCALE, zero_point=0).dequantize(),
    ).wait()


def median_seconds(function, *arguments):
    times = []
    for _ in range(7):
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return np.median(times)


def main():
    # NASA's public-domain portrait of Eileen Collins, enlarged to four megapixels.
    photo = skimage.data.astronaut().repeat(4, axis=0).repeat(4, axis=1)
    y, x = np.ogrid[: photo.shape[0], : photo.shape[1]]
    glow = (np.exp(-(x**2 + y**2) / 900**2)[..., None] * [150, 100, 30]).astype(np.uint8)
    on_device = cx.asarray(photo), cx.asarray(glow)

    with cx.profile() as profile:
        result = with_clarray(*on_device).get()
    np.testing.assert_array_equal(result, with_numpy(photo, glow))

    picture = Path("out/demo.png")
    picture.parent.mkdir(exist_ok=True)
    skimage.io.imsave(picture, np.hstack([photo, result])[::4, ::4])

    ours, numpys = median_seconds(with_clarray, *on_device), median_seconds(with_numpy, photo, glow)
    print(f"device:   {on_device[0].device}")
    print(f"result:   equal to NumPy's in all {result.size:,} values")
    print(f"kernels:  {len(profile.kernels)}")
    print(f"speed-up: {numpys / ours:.1f}x ({ours * 1e3:.2f} ms against NumPy's {numpys * 1e3:.1f} ms)")
    print(f"picture:  {picture} (before and after)")


if __name__ == "__main__":
    main()
