"""`python -m bench.first_run`: what a small finite-volume solver builds, and how long its first run takes.

It starts with no kernels on disk. Each later run has a new context and the kernels of the runs before it,
as a new process would.
"""

import os
import time
from tempfile import TemporaryDirectory

import numpy as np

import clarray_ext as cx

GAMMA, STEPS = 5 / 3, 20


def _conserved(density, u, v, pressure):
    return [density, density * u, density * v, pressure / (GAMMA - 1) + 0.5 * density * (u**2 + v**2)]


def _primitive(density, x_momentum, y_momentum, energy):
    u, v = x_momentum / density, y_momentum / density
    return [density, u, v, (GAMMA - 1) * (energy - 0.5 * density * (u**2 + v**2))]


def _limited_slope(xp, field, axis):
    behind, ahead = field - xp.roll(field, 1, axis), xp.roll(field, -1, axis) - field
    return xp.where(behind * ahead > 0, xp.sign(ahead) * xp.minimum(abs(behind), abs(ahead)), 0)


def _flux_and_speed(xp, fields, axis):
    density, pressure, normal = fields[0], fields[3], fields[1 + axis]
    flux = [quantity * normal for quantity in _conserved(*fields)]
    flux[1 + axis] += pressure
    flux[3] += pressure * normal
    return flux, abs(normal) + xp.sqrt(GAMMA * pressure / density)


def _face_fluxes(xp, fields, axis):
    """Rusanov's flux between each cell and the next."""
    slopes = [_limited_slope(xp, field, axis) for field in fields]
    left = [field + slope / 2 for field, slope in zip(fields, slopes, strict=True)]
    right = [xp.roll(field - slope / 2, -1, axis) for field, slope in zip(fields, slopes, strict=True)]
    (left_flux, left_speed), (right_flux, right_speed) = (_flux_and_speed(xp, f, axis) for f in (left, right))
    speed = xp.maximum(left_speed, right_speed)
    sides = zip(left_flux, right_flux, _conserved(*left), _conserved(*right), strict=True)
    return [0.5 * (f + g) - 0.5 * speed * (b - a) for f, g, a, b in sides]


def shear_layer(xp, n):
    """Euler's equations on a periodic square. Returns the density."""
    centres = (xp.arange(n) + 0.5) / n
    x, y = xp.meshgrid(centres, centres, indexing="ij")
    band = abs(y - 0.5) < 0.25
    state = _conserved(1.0 + band, band - 0.5, 0.1 * xp.sin(4 * np.pi * x), xp.full((n, n), 2.5))
    for _ in range(STEPS):
        density, u, v, pressure = fields = _primitive(*state)
        ratio = 0.3 / float((xp.sqrt(GAMMA * pressure / density) + xp.hypot(u, v)).max())
        for axis, fluxes in enumerate([_face_fluxes(xp, fields, axis) for axis in (0, 1)]):
            state = [q - ratio * (f - xp.roll(f, 1, axis)) for q, f in zip(state, fluxes, strict=True)]
    return state[0]


def main():
    os.environ["CUDA_CACHE_DISABLE"] = "1"
    print(cx.current_context().device)
    with TemporaryDirectory() as folder:
        for label, n in (("first run", 128), ("again", 128), ("another size", 150)):
            with cx.Context(cache_dir=folder) as context:
                start = time.perf_counter()
                density = shear_layer(cx, n).get()
                seconds = time.perf_counter() - start
            np.testing.assert_allclose(density, shear_layer(np, n), rtol=1e-7)
            loaded = context.programs.disk_hits
            built = context.programs.compiles - loaded
            print(f"{label}, {n}x{n}: {seconds:.2f} s, {built} kernels built, {loaded} loaded from disk")


if __name__ == "__main__":
    main()
