"""Two shear layers roll up into vortices: periodic Navier-Stokes equations, solved spectrally.

    python examples/shear_layer.py [--size 256] [--numpy]

It writes shear_layer.png, the vorticity at three times, to out/. With --numpy the same code runs on the host.
"""

import argparse
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import clarray_ext as cx

TIMES = (0.6, 1.0, 2.0)
SHARPNESS, COURANT = 30, 0.5


def first_vorticity(n):
    x, y = np.meshgrid(np.arange(n) / n, np.arange(n) / n)
    layers = np.cosh(SHARPNESS * (y - 0.75)) ** -2 - np.cosh(SHARPNESS * (y - 0.25)) ** -2
    return (SHARPNESS * layers + 0.3 * np.cos(2 * np.pi * x)).astype(np.float32)


def stepper(xp, n, dt, viscosity):
    """A function that advances the vorticity's spectrum by dt, with three Runge-Kutta stages."""
    kx = (2 * np.pi * n * xp.fft.rfftfreq(n)).astype(np.float32)
    ky = (2 * np.pi * n * xp.fft.fftfreq(n)).astype(np.float32)[:, None]
    squared = kx**2 + ky**2
    inverse = 1 / xp.maximum(squared, 1)
    unaliased = xp.maximum(abs(kx), abs(ky)) < 2 * np.pi * n / 3

    def rate(vorticity):
        u, v = (xp.fft.irfft2(1j * k * inverse * vorticity) for k in (ky, -kx))
        dx, dy = (xp.fft.irfft2(1j * k * vorticity) for k in (kx, ky))
        return -xp.fft.rfft2(u * dx + v * dy) * unaliased - viscosity * squared * vorticity

    def step(start):
        one = start + dt * rate(start)
        two = 0.75 * start + 0.25 * (one + dt * rate(one))
        return start / 3 + 2 / 3 * (two + dt * rate(two))

    return step


def simulate(xp, n):
    """The vorticity at each of TIMES, on the host."""
    dt = COURANT / n
    step = stepper(xp, n, dt, viscosity=8 / n**2)
    step = cx.jit(step) if xp is cx else step
    spectrum, done = xp.fft.rfft2(xp.asarray(first_vorticity(n))), 0
    for moment in TIMES:
        for _ in range(done, done := round(moment / dt)):
            spectrum = step(spectrum)
        yield cx.asnumpy(xp.fft.irfft2(spectrum))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", type=int, default=256, help="points along each side; even")
    parser.add_argument("--numpy", action="store_true", help="run on the host, to compare")
    parser.add_argument("--out", type=Path, default=Path("out"))
    given = parser.parse_args()
    if given.size < 64 or given.size % 2:
        parser.error("--size must be even, and at least 64")
    start = time.perf_counter()
    with cx.options(fallback="raise"):
        frames = list(simulate(np if given.numpy else cx, given.size))
    where = "the host" if given.numpy else cx.current_context().device
    print(f"{given.size}x{given.size} points in {time.perf_counter() - start:.1f} s on {where}")
    given.out.mkdir(parents=True, exist_ok=True)
    path = given.out / "shear_layer.png"
    plt.imsave(path, np.hstack(frames), vmin=-SHARPNESS, vmax=SHARPNESS, cmap="RdBu_r", origin="lower")
    print("wrote", path)


if __name__ == "__main__":
    main()
