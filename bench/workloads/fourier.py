"""Fourier transforms and convolutions. On a CPU the peer is `scipy.fft` on all cores."""

from functools import partial
from types import SimpleNamespace

import scipy.fft
import scipy.signal

import clarray_ext as cx

from ..workload import uniform, workload

_NAMES = ("fft", "fftn", "ifftn", "rfft2", "irfft2")
_SCIPY = SimpleNamespace(
    fft=SimpleNamespace(**{n: partial(getattr(scipy.fft, n), workers=-1) for n in _NAMES})
)


def _noise(*specs):
    """Without a mean, which would dwarf the other frequencies."""

    def make(rng):
        arrays = [uniform(1, dtype, lambda _, shape=shape: shape)(rng)[0] for shape, dtype in specs]
        return [array - array.mean() for array in arrays]

    return make


def _transform(name, code, *specs, atol=2e-2, **details):
    versions = {"numpy": lambda _, *arrays: code(_SCIPY, *arrays)}
    workload(name, "fft", _noise(*specs), code, versions=versions, rtol=1e-4, atol=atol, **details)


def _rows(xp, a):
    return xp.fft.fft(a)


_transform("FFT of 4096 rows of 4096", _rows, ((4096, 4096), "c8"))
_transform("FFT of 4096 rows of 4093, a prime", _rows, ((4096, 4093), "c8"))
_transform("FFT of 1,000,003 points, a prime", _rows, (1_000_003, "c8"))
_transform("FFT of 256^3", lambda xp, a: xp.fft.fftn(a), ((256, 256, 256), "c8"))
_transform(
    "irfft2(rfft2(a) * h), 3000^2",
    lambda xp, a, h: xp.fft.irfft2(xp.fft.rfft2(a) * h),
    ((3000, 3000), "f4"),
    ((3000, 1501), "c8"),
    atol=1e-5,
)


def _spectral_step(xp, w, k):
    """One Euler step of the vorticity equation, from and to real space."""
    kx, ky = k[: len(k) // 2 + 1], k[:, None]
    squared, spectrum = kx * kx + ky * ky + 1, xp.fft.rfft2(w)
    u, v = (xp.fft.irfft2(1j * k * spectrum / squared) for k in (ky, -kx))
    dx, dy = (xp.fft.irfft2(1j * k * spectrum) for k in (kx, ky))
    return xp.fft.irfft2((spectrum - 1e-3 * xp.fft.rfft2(u * dx + v * dy)) / (1 + 1e-3 * squared))


_transform(
    "spectral solver's step, 2048^2",
    _spectral_step,
    ((2048, 2048), "f4"),
    (2048, "f4"),
    atol=1e-5,
    compilers=["cx.jit"],
)


def _signal(name, function, *specs, atol):
    def on_cupy(_, a, v):
        import cupyx.scipy.signal

        return getattr(cupyx.scipy.signal, function)(a, v, "same")

    versions = {
        "clarray": lambda _, a, v: getattr(cx.scipy.signal, function)(a, v, "same"),
        "cupy": on_cupy,
        "torch": None,
    }
    code = lambda _, a, v: getattr(scipy.signal, function)(a, v, "same")  # noqa: E731
    workload(name, "fft", _noise(*specs), code, versions=versions, atol=atol)


_signal("convolve, 2^22 points and 4097 taps", "convolve", (1 << 22, "f4"), (4097, "f4"), atol=1e-4)
_signal("convolve2d, 2048^2 and 7x7", "convolve2d", ((2048, 2048), "f4"), ((7, 7), "f4"), atol=1e-5)
_signal("fftconvolve, 2048^2 and 65x65", "fftconvolve", ((2048, 2048), "f4"), ((65, 65), "f4"), atol=1e-4)
