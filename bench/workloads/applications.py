"""Realistic programs from several fields, in plain NumPy. Each is also timed from host array to host array.

PyTorch runs the same code wherever it accepts NumPy's spelling, and its own idiom elsewhere.
"""

import numpy as np

from ..workload import application, side, uniform


def _f4(x):
    return x.astype("float32") if hasattr(x, "astype") else x.float()


# Finance


def _normal_cdf(xp, x):
    """Abramowitz and Stegun's formula 26.2.17."""
    k = 1 / (1 + 0.2316419 * xp.abs(x))
    series = k * (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))))
    tail = 0.3989422804 * xp.exp(-0.5 * x * x) * series
    return xp.where(x > 0, 1 - tail, tail)


def black_scholes(xp, price, strike, years, rate=0.02, volatility=0.3):
    spread = volatility * xp.sqrt(years)
    d1 = (xp.log(price / strike) + (rate + 0.5 * volatility**2) * years) / spread
    n1, n2 = _normal_cdf(xp, d1), _normal_cdf(xp, d1 - spread)
    discounted = strike * xp.exp(-rate * years)
    return price * n1 - discounted * n2, discounted * (1 - n2) - price * (1 - n1)


def _numexpr_black_scholes(ne, price, strike, years):
    def normal_cdf(x):
        k = ne.evaluate("1 / (1 + 0.2316419 * abs(x))")  # noqa: F841 (numexpr finds it by name)
        series = "k*(0.31938153 + k*(-0.356563782 + k*(1.781477937 + k*(-1.821255978 + k*1.330274429))))"
        tail = ne.evaluate(f"0.3989422804 * exp(-0.5 * x * x) * {series}")
        return ne.evaluate("where(x > 0, 1 - tail, tail)", {"x": x, "tail": tail})

    d1 = ne.evaluate("(log(price / strike) + 0.065 * years) / (0.3 * sqrt(years))")
    known = {"n1": normal_cdf(d1), "n2": normal_cdf(ne.evaluate("d1 - 0.3 * sqrt(years)")), "price": price}
    known["paid"] = ne.evaluate("strike * exp(-0.02 * years)")
    return ne.evaluate("price * n1 - paid * n2", known), ne.evaluate(
        "paid * (1 - n2) - price * (1 - n1)", known
    )


application(
    "Black-Scholes",
    uniform(3, shape=lambda n: 10**7),
    black_scholes,
    versions={"numexpr": _numexpr_black_scholes},
    compilers=True,
    atol=1e-5,
)


# Physics


def heat(xp, u, steps=500):
    u = u + 0
    for step in range(1, steps + 1):
        new = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        if step % 50 == 0 and float(xp.abs(new - u[1:-1, 1:-1]).max()) < 1e-9:
            break
        u[1:-1, 1:-1] = new
    return u


application(
    "heat stencil, 500 steps on grids of 150, 700 and 2800",
    lambda rng: [rng.random((n, n), "f4") for n in (150, 700, 2800)],
    lambda xp, *grids: tuple(heat(xp, u) for u in grids),
)


def gray_scott(xp, u, v):
    def laplacian(z):
        return xp.roll(z, 1, 0) + xp.roll(z, -1, 0) + xp.roll(z, 1, 1) + xp.roll(z, -1, 1) - 4 * z

    u, v = u / 1.5, v / 6
    for _ in range(10):
        reaction = u * v * v
        u, v = (
            u + 0.16 * laplacian(u) - reaction + 0.035 * (1 - u),
            v + 0.08 * laplacian(v) + reaction - 0.1 * v,
        )
    return u, v


application("reaction-diffusion, 10 steps", uniform(2, shape=lambda n: (n // 2, n // 2)), gray_scott)


def gravity(xp, x, y, z, mass):
    dx, dy, dz = x[None, :] - x[:, None], y[None, :] - y[:, None], z[None, :] - z[:, None]
    squared = dx * dx + dy * dy + dz * dz + 1e-3
    pull = mass / (squared * xp.sqrt(squared))
    return (dx * pull).sum(axis=1), (dy * pull).sum(axis=1), (dz * pull).sum(axis=1)


application("N-body accelerations", uniform(4, shape=lambda n: n), gravity, rtol=1e-3, atol=0.1)


def mandelbrot(xp, re, im):
    re, im = 2 * re - 2.6, 2 * im - 2
    x, y, count = re, im, xp.zeros_like(re)
    for _ in range(20):
        inside = x * x + y * y <= 4
        x, y = xp.where(inside, x * x - y * y + re, x), xp.where(inside, 2 * x * y + im, y)
        count = count + inside
    return count


application("Mandelbrot, 20 iterations", uniform(2, shape=lambda n: (n // 2, n // 2)), mandelbrot)


# Earth sciences


def haversine(xp, lat1, lon1, lat2, lon2):
    h = xp.sin((lat2 - lat1) / 2) ** 2 + xp.cos(lat1) * xp.cos(lat2) * xp.sin((lon2 - lon1) / 2) ** 2
    return 2 * 6371 * xp.arcsin(xp.sqrt(h))


application(
    "great-circle distances",
    uniform(4, shape=lambda n: n * n // 2),
    haversine,
    versions={
        "numexpr": "2 * 6371 * arcsin(sqrt(sin((c - a) / 2)**2 + cos(a) * cos(c) * sin((d - b) / 2)**2))"
    },
    compilers=True,
)


def _scenes(rng):
    n = side() // 4
    bands = [rng.integers(100, 6000, (8, n, n), "i2") for _ in range(2)]  # PyTorch has little for uint16
    return [*bands, rng.integers(0, 12, (8, n // 2, n // 2), "u1")]


def ndvi(xp, red, infrared, classes):
    red, infrared = red.astype("f4") / 10000, infrared.astype("f4") / 10000
    cloudy = xp.isin(classes, xp.asarray([3, 8, 9])).repeat(2, axis=1).repeat(2, axis=2)
    composite = xp.nanmedian(xp.where(cloudy, np.nan, (infrared - red) / (infrared + red)), axis=0)
    valid = composite[~xp.isnan(composite)]
    low, high = xp.percentile(valid, xp.asarray([2, 98])).astype("f4")
    return xp.clip((composite - low) / (high - low), 0, 1)


def _torch_ndvi(torch, red, infrared, classes):
    red, infrared = red.float() / 10000, infrared.float() / 10000
    cloudy = torch.isin(classes, torch.tensor([3, 8, 9], device="cuda"))
    cloudy = cloudy.repeat_interleave(2, 1).repeat_interleave(2, 2)
    composite = torch.nanquantile(torch.where(cloudy, np.nan, (infrared - red) / (infrared + red)), 0.5, 0)
    low, high = torch.nanquantile(composite, torch.tensor([0.02, 0.98], device="cuda"))
    return torch.clip((composite - low) / (high - low), 0, 1)


application("NDVI composite", _scenes, ndvi, versions={"torch": _torch_ndvi}, atol=1e-4)


# Machine learning


def adam(xp, weights, gradient, mean, variance):
    mean = 0.9 * mean + 0.1 * gradient
    variance = 0.999 * variance + 0.001 * gradient * gradient
    step = (mean / (1 - 0.9**10)) / (xp.sqrt(variance / (1 - 0.999**10)) + 1e-8)
    return weights - 1e-3 * (step + 0.01 * weights), mean, variance


def _numexpr_adam(ne, weights, gradient, mean, variance):
    mean = ne.evaluate("0.9 * mean + 0.1 * gradient")
    variance = ne.evaluate("0.999 * variance + 0.001 * gradient * gradient")
    step = f"(mean / {1 - 0.9**10}) / (sqrt(variance / {1 - 0.999**10}) + 1e-8)"
    return ne.evaluate(f"weights - 1e-3 * ({step} + 0.01 * weights)"), mean, variance


application(
    "AdamW step",
    uniform(4, shape=lambda n: n * n // 2),
    adam,
    versions={"numexpr": _numexpr_adam},
    compilers=True,
)


def norm_and_gelu(xp, x, residual):
    x = x + residual
    centred = x - x.mean(axis=-1, keepdims=True)
    y = centred / xp.sqrt((centred**2).mean(axis=-1, keepdims=True) + 1e-5)
    return 0.5 * y * (1 + xp.tanh(0.7978845608 * (y + 0.044715 * y**3)))


application(
    "residual, layer norm and GELU",
    uniform(2, shape=lambda n: (n, n // 2)),
    norm_and_gelu,
    versions={"cupy.fuse": None},
    compilers=True,
    atol=1e-4,
)


def k_means_assignment(xp, points, centres):
    distances = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2)
    nearest = xp.amin(distances, axis=1)
    return nearest, nearest.mean()


application(
    "k-means distances",
    lambda rng: [rng.random((side() * 32, 16), "f4"), rng.random((32, 16), "f4")],
    k_means_assignment,
    rtol=1e-4,
)


def inspect_weights(xp, weights):
    """The errors of 8 bits for each row, and of 4 bits in groups of 32; then a layer on four rows."""
    errors = []
    for w, levels in ((weights - 1, 127), ((weights - 1).reshape(-1, 32), 7)):
        scale = xp.amax(xp.abs(w), axis=1, keepdims=True) / levels
        restored = xp.clip(xp.round(w / scale), -levels, levels) * scale
        errors.append(xp.sqrt(((restored - w) ** 2).mean()))
    restored = restored.reshape(weights.shape)
    y = restored[[5, 50, 500, 4000]] @ restored.T / 300
    y = y / (1 + xp.exp(-y))
    e = xp.exp(y - xp.amax(y, axis=1, keepdims=True))
    return *errors, e / e.sum(axis=1, keepdims=True)


application("LLM weight inspection", uniform(1, shape=lambda n: (4096, 11008)), inspect_weights, rtol=1e-3)


# Images


def lightness(xp, rgb):
    """CIE L* of an sRGB image."""
    c = _f4(rgb) / 255
    linear = xp.where(c > 0.04045, ((c + 0.055) / 1.055) ** 2.4, c / 12.92)
    y = 0.2126 * linear[..., 0] + 0.7152 * linear[..., 1] + 0.0722 * linear[..., 2]
    return xp.where(y > 0.008856, 116 * y ** (1 / 3) - 16, 903.3 * y)


application("sRGB to lightness", uniform(1, "u1", lambda n: (n // 2, n // 2, 3)), lightness, atol=1e-3)


def sobel(xp, image):
    p = _f4(image)
    across = (p[:-2, 2:] + 2 * p[1:-1, 2:] + p[2:, 2:]) - (p[:-2, :-2] + 2 * p[1:-1, :-2] + p[2:, :-2])
    down = (p[2:, :-2] + 2 * p[2:, 1:-1] + p[2:, 2:]) - (p[:-2, :-2] + 2 * p[:-2, 1:-1] + p[:-2, 2:])
    return xp.sqrt(across**2 + down**2)


application("Sobel edges", uniform(1, "u1", lambda n: (n, n)), sobel)
