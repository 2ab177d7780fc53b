"""Realistic programs from several fields, in plain NumPy. Each is also timed from host array to host array.

Every peer runs the same lines wherever it accepts NumPy's spelling. CuPy and PyTorch also run their own
forms, made of the built-in functions that their users would call. A compiler that cannot take a whole program
is given the parts that it can take.
"""

import numpy as np

from ..peers import COMPILERS
from ..workload import Staged, application, side, uniform


def _f4(x):
    return x.astype("float32") if hasattr(x, "astype") else x.float()


def _cupyx():
    import cupyx.scipy.ndimage
    import cupyx.scipy.special

    return cupyx.scipy


# Finance


def _normal_cdf(xp, x):
    """Abramowitz and Stegun's formula 26.2.17."""
    k = 1 / (1 + 0.2316419 * xp.abs(x))
    series = k * (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))))
    tail = 0.3989422804 * xp.exp(-0.5 * x * x) * series
    return xp.where(x > 0, 1 - tail, tail)


def black_scholes(xp, price, strike, years, rate=0.02, volatility=0.3, cdf=_normal_cdf):
    spread = volatility * xp.sqrt(years)
    d1 = (xp.log(price / strike) + (rate + 0.5 * volatility**2) * years) / spread
    n1, n2 = cdf(xp, d1), cdf(xp, d1 - spread)
    discounted = strike * xp.exp(-rate * years)
    return price * n1 - discounted * n2, discounted * (1 - n2) - price * (1 - n1)


def _cupy_black_scholes(cupy, *arrays):
    ndtr = _cupyx().special.ndtr
    return black_scholes(cupy, *arrays, cdf=lambda _, x: ndtr(x))


def _torch_black_scholes(torch, price, strike, years, rate=0.02, volatility=0.3):
    spread = years.sqrt().mul_(volatility)
    d1 = (price / strike).log_().add_(years, alpha=rate + 0.5 * volatility**2).div_(spread)
    discounted = (years * -rate).exp_().mul_(strike)
    call = (price * torch.special.ndtr(d1)).addcmul_(discounted, torch.special.ndtr(d1 - spread), value=-1)
    return call, (call - price).add_(discounted)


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
    own_forms={"cupy": _cupy_black_scholes, "torch": _torch_black_scholes},
    atol=1e-5,
)


# Physics


def _mean_of_four(up, down, left, right):
    return 0.25 * (up + down + left + right)


def _neighbours(u):
    return u[:-2, 1:-1], u[2:, 1:-1], u[1:-1, :-2], u[1:-1, 2:]


def _relaxed(u):
    return _mean_of_four(*_neighbours(u))


def heat(xp, *grids, relaxed=_relaxed):
    def solve(u):
        for step in range(1, 501):
            new = relaxed(u)
            if step % 50 == 0 and float(xp.abs(new - u[1:-1, 1:-1]).max()) < 1e-9:
                break
            u[1:-1, 1:-1] = new
        return u

    return tuple(solve(u + 0) for u in grids)


_CROSS = [[0, 0.25, 0], [0.25, 0, 0.25], [0, 0.25, 0]]


def _cupy_heat(cupy, _, *grids):
    weights, correlate = cupy.asarray(_CROSS, "f4"), _cupyx().ndimage.correlate
    return lambda: heat(cupy, *grids, relaxed=lambda u: correlate(u, weights, mode="nearest")[1:-1, 1:-1])


def _torch_heat(torch, _, *grids):
    weights, conv2d = grids[0].new_tensor([[_CROSS]]), torch.nn.functional.conv2d
    return lambda: heat(torch, *grids, relaxed=lambda u: conv2d(u[None], weights)[0])


def _fused_heat(cupy, fuse, *grids):
    mean = fuse(_mean_of_four)
    return lambda: heat(cupy, *grids, relaxed=lambda u: mean(*_neighbours(u)))


def _with_interior(u, values):
    if hasattr(u, "at"):  # JAX's arrays are immutable
        return u.at[1:-1, 1:-1].set(values)
    u[1:-1, 1:-1] = values
    return u


def _compiled_heat(xp, compile, *grids):
    """The test for convergence reads a value, so it stays outside. Steps go in sevens, to compile quickly."""

    @compile
    def seven_steps(u):
        for _ in range(7):
            u = _with_interior(u, _relaxed(u))
        return u

    @compile
    def measured_step(u):
        new = _relaxed(u)
        change = xp.abs(new - u[1:-1, 1:-1]).max()
        return _with_interior(u, new), change

    def solve(u):
        for _ in range(10):
            for _ in range(7):
                u = seven_steps(u)
            u, change = measured_step(u)
            if float(change) < 1e-9:
                break
        return u

    return lambda: tuple(solve(u + 0) for u in grids)


application(
    "heat stencil, 500 steps on grids of 150, 700 and 2800",
    lambda rng: [rng.random((n, n), "f4") for n in (150, 700, 2800)],
    heat,
    versions=dict.fromkeys(COMPILERS, Staged(_compiled_heat)) | {"cupy.fuse": Staged(_fused_heat)},
    own_forms={"cupy": Staged(_cupy_heat), "torch": Staged(_torch_heat)},
)


def _rolled_laplacian(xp, z):
    return xp.roll(z, 1, 0) + xp.roll(z, -1, 0) + xp.roll(z, 1, 1) + xp.roll(z, -1, 1) - 4 * z


def gray_scott(xp, u, v, laplacian=_rolled_laplacian):
    u, v = u / 1.5, v / 6
    for _ in range(10):
        reaction = u * v * v
        u, v = (
            u + 0.16 * laplacian(xp, u) - reaction + 0.035 * (1 - u),
            v + 0.08 * laplacian(xp, v) + reaction - 0.1 * v,
        )
    return u, v


_LAPLACIAN = [[0, 1, 0], [1, -4, 1], [0, 1, 0]]


def _cupy_gray_scott(cupy, _, u, v):
    weights, correlate = cupy.asarray(_LAPLACIAN, "f4"), _cupyx().ndimage.correlate
    return lambda: gray_scott(cupy, u, v, lambda _, z: correlate(z, weights, mode="wrap"))


def _torch_gray_scott(torch, _, first_u, first_v):
    """Everything linear is one convolution over two channels."""
    functional = torch.nn.functional
    weights = first_u.new_tensor(_LAPLACIAN) * first_u.new_tensor([0.16, 0.08]).view(2, 1, 1, 1)
    weights[:, 0, 1, 1] += first_u.new_tensor([1 - 0.035, 1 - 0.1])
    feed = first_u.new_tensor([0.035, 0])

    def run():
        state = torch.stack([first_u / 1.5, first_v / 6])
        for _ in range(10):
            u, v = state
            state = functional.conv2d(
                functional.pad(state, (1, 1, 1, 1), "circular"), weights, feed, groups=2
            )
            product = u * v
            state[0].addcmul_(product, v, value=-1)
            state[1].addcmul_(product, v)
        return state[0], state[1]

    return run


def _fused_gray_scott(cupy, fuse, first_u, first_v):
    @fuse
    def step(u, v, u1, u2, u3, u4, v1, v2, v3, v4):
        reaction = u * v * v
        return (
            u + 0.16 * (u1 + u2 + u3 + u4 - 4 * u) - reaction + 0.035 * (1 - u),
            v + 0.08 * (v1 + v2 + v3 + v4 - 4 * v) + reaction - 0.1 * v,
        )

    def run():
        u, v = first_u / 1.5, first_v / 6
        for _ in range(10):
            u, v = step(u, v, *_neighbours(cupy.pad(u, 1, "wrap")), *_neighbours(cupy.pad(v, 1, "wrap")))
        return u, v

    return run


application(
    "reaction-diffusion, 10 steps",
    uniform(2, shape=lambda n: (n // 2, n // 2)),
    gray_scott,
    versions={"cupy.fuse": Staged(_fused_gray_scott)},
    own_forms={"cupy": Staged(_cupy_gray_scott), "torch": Staged(_torch_gray_scott)},
)


def gravity(xp, x, y, z, mass):
    dx, dy, dz = x[None, :] - x[:, None], y[None, :] - y[:, None], z[None, :] - z[:, None]
    squared = dx * dx + dy * dy + dz * dz + 1e-3
    pull = mass / (squared * xp.sqrt(squared))
    return (dx * pull).sum(axis=1), (dy * pull).sum(axis=1), (dz * pull).sum(axis=1)


def _squared_distances(a, b):
    """As a matrix product, since CuPy's `cdist` needs another package."""
    squared = a @ (-2 * b.T)
    squared += (a * a).sum(axis=1)[:, None]
    squared += (b * b).sum(axis=1)
    return squared


def _gravity_by_products(inverse_cubes):
    """Takes the function that gives the softened distance to the power -3, for each pair of points."""

    def code(xp, x, y, z, mass):
        points = xp.stack([x, y, z], axis=1)
        points = points - points.mean(axis=0)  # the products lose fewer digits near the origin
        cubes = inverse_cubes(xp, points)
        return tuple((cubes @ (mass[:, None] * points) - points * (cubes @ mass)[:, None]).T)

    return code


def _fused_gravity(cupy, fuse, x, y, z, mass):
    @fuse
    def pulls(x1, y1, z1, x2, y2, z2, mass):
        dx, dy, dz = x2 - x1, y2 - y1, z2 - z1
        squared = dx * dx + dy * dy + dz * dz + 1e-3
        pull = mass / (squared * cupy.sqrt(squared))
        return dx * pull, dy * pull, dz * pull

    operands = x[:, None], y[:, None], z[:, None], x[None], y[None], z[None], mass[None]
    return lambda: tuple(pull.sum(axis=1) for pull in pulls(*operands))


application(
    "N-body accelerations",
    uniform(4, shape=lambda n: n),
    gravity,
    versions={"cupy.fuse": Staged(_fused_gravity)},
    own_forms={
        "cupy": _gravity_by_products(lambda _, p: (_squared_distances(p, p) + 1e-3) ** -1.5),
        "torch": _gravity_by_products(lambda torch, p: torch.cdist(p, p).square_().add_(1e-3).pow_(-1.5)),
    },
    rtol=1e-3,
    atol=0.1,
)


def mandelbrot(xp, re, im, zeros_like=None):
    re, im = 2 * re - 2.6, 2 * im - 2
    x, y, count = re, im, (zeros_like or xp.zeros_like)(re)
    for _ in range(20):
        inside = x * x + y * y <= 4
        x, y = xp.where(inside, x * x - y * y + re, x), xp.where(inside, 2 * x * y + im, y)
        count = count + inside
    return count


def _cupy_mandelbrot(cupy, re, im):
    z = c = (2 * re - 2.6) + 1j * (2 * im - 2)
    count = cupy.zeros_like(re)
    for _ in range(20):
        inside = cupy.abs(z) <= 2
        z = cupy.where(inside, z * z + c, z)
        count += inside
    return count


def _torch_mandelbrot(torch, re, im):
    z = c = torch.complex(2 * re - 2.6, 2 * im - 2)
    count = torch.zeros_like(re)
    for _ in range(20):
        inside = z.abs() <= 2
        z = torch.where(inside, torch.addcmul(c, z, z), z)
        count += inside
    return count


application(
    "Mandelbrot, 20 iterations",
    uniform(2, shape=lambda n: (n // 2, n // 2)),
    mandelbrot,
    versions={"cupy.fuse": lambda cupy, re, im: mandelbrot(cupy, re, im, zeros_like=lambda x: x - x)},
    own_forms={"cupy": _cupy_mandelbrot, "torch": _torch_mandelbrot},
    outliers=1e-4,  # on the set's edge, a fused multiply-add can change the count
)


# Earth sciences


def haversine(xp, lat1, lon1, lat2, lon2):
    h = xp.sin((lat2 - lat1) / 2) ** 2 + xp.cos(lat1) * xp.cos(lat2) * xp.sin((lon2 - lon1) / 2) ** 2
    return 2 * 6371 * xp.arcsin(xp.sqrt(h))


def _torch_haversine(torch, lat1, lon1, lat2, lon2):
    north, east = (lat2 - lat1).mul_(0.5).sin_(), (lon2 - lon1).mul_(0.5).sin_()
    h = north.square_().addcmul_(lat1.cos().mul_(lat2.cos()), east.square_())
    return h.sqrt_().asin_().mul_(2 * 6371)


application(
    "great-circle distances",
    uniform(4, shape=lambda n: n * n // 2),
    haversine,
    versions={
        "numexpr": "2 * 6371 * arcsin(sqrt(sin((c - a) / 2)**2 + cos(a) * cos(c) * sin((d - b) / 2)**2))"
    },
    own_forms={"torch": _torch_haversine},
)


def _scenes(rng):
    n = side() // 4
    bands = [rng.integers(100, 6000, (8, n, n), "i2") for _ in range(2)]  # PyTorch has little for uint16
    return [*bands, rng.integers(0, 12, (8, n // 2, n // 2), "u1")]


def _composite(xp, red, infrared, classes):
    red, infrared = red.astype("f4") / 10000, infrared.astype("f4") / 10000
    cloudy = xp.isin(classes, xp.asarray([3, 8, 9])).repeat(2, axis=1).repeat(2, axis=2)
    return xp.nanmedian(xp.where(cloudy, np.nan, (infrared - red) / (infrared + red)), axis=0)


def ndvi(xp, *scenes):
    composite = _composite(xp, *scenes)
    valid = composite[~xp.isnan(composite)]
    low, high = xp.percentile(valid, xp.asarray([2, 98])).astype("f4")
    return xp.clip((composite - low) / (high - low), 0, 1)


def _compiled_ndvi(xp, *scenes):
    """With no selection by a mask, whose size a compiler cannot know."""
    composite = _composite(xp, *scenes)
    low, high = xp.nanpercentile(composite, xp.asarray([2, 98])).astype("f4")
    return xp.clip((composite - low) / (high - low), 0, 1)


def _torch_ndvi(torch, red, infrared, classes):
    red, infrared = red.float() / 10000, infrared.float() / 10000
    cloudy = torch.isin(classes, torch.tensor([3, 8, 9], device=classes.device))
    cloudy = cloudy.repeat_interleave(2, 1).repeat_interleave(2, 2)
    composite = torch.nanquantile(torch.where(cloudy, np.nan, (infrared - red) / (infrared + red)), 0.5, 0)
    low, high = torch.nanquantile(composite, torch.tensor([0.02, 0.98], device=classes.device))
    return torch.clip((composite - low) / (high - low), 0, 1)


application(
    "NDVI composite",
    _scenes,
    ndvi,
    # PyTorch's translation is made of its built-in functions already.
    versions={"torch": _torch_ndvi, "cx.jit": _compiled_ndvi, "jax.jit": _compiled_ndvi, "cupy.fuse": None},
    atol=1e-4,
)


# Machine learning


def adam(xp, weights, gradient, mean, variance):
    mean = 0.9 * mean + 0.1 * gradient
    variance = 0.999 * variance + 0.001 * gradient * gradient
    step = (mean / (1 - 0.9**10)) / (xp.sqrt(variance / (1 - 0.999**10)) + 1e-8)
    return weights - 1e-3 * (step + 0.01 * weights), mean, variance


def _torch_adam(torch, _, weights, gradient, mean, variance):
    """It updates its arrays in place, where the others make new ones."""
    weights.grad = gradient
    optimizer = torch.optim.AdamW([weights], lr=1e-3, weight_decay=0.01, fused=True)
    optimizer.state[weights] = {"step": weights.new_tensor(9), "exp_avg": mean, "exp_avg_sq": variance}

    def step():
        optimizer.step()
        return weights, mean, variance

    return step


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
    own_forms={"torch": Staged(_torch_adam)},
)


def _gelu(xp, y):
    return 0.5 * y * (1 + xp.tanh(0.7978845608 * (y + 0.044715 * y**3)))


def norm_and_gelu(xp, x, residual):
    x = x + residual
    centred = x - x.mean(axis=-1, keepdims=True)
    return _gelu(xp, centred / xp.sqrt((centred**2).mean(axis=-1, keepdims=True) + 1e-5))


def _torch_norm_and_gelu(torch, x, residual):
    functional = torch.nn.functional
    return functional.gelu(functional.layer_norm(x + residual, x.shape[-1:]), approximate="tanh")


def _fused_norm_and_gelu(cupy, fuse, x, residual):
    squares = fuse(lambda x, mean: cupy.sum((x - mean) * (x - mean), axis=1))
    activate = fuse(lambda x, mean, variance: _gelu(cupy, (x - mean) / cupy.sqrt(variance + 1e-5)))

    def run():
        total = x + residual
        mean = total.mean(axis=1, keepdims=True)
        return activate(total, mean, squares(total, mean)[:, None] / x.shape[1])

    return run


application(
    "residual, layer norm and GELU",
    uniform(2, shape=lambda n: (n, n // 2)),
    norm_and_gelu,
    versions={"cupy.fuse": Staged(_fused_norm_and_gelu)},
    own_forms={"torch": _torch_norm_and_gelu, "torch.compile": _torch_norm_and_gelu},
    atol=1e-4,
)


def _nearest(xp, distances):
    nearest = xp.amin(distances, axis=1)
    return nearest, nearest.mean()


def k_means_assignment(xp, points, centres):
    return _nearest(xp, ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2))


def _torch_k_means(torch, points, centres):
    nearest = torch.cdist(points, centres).amin(1).square_()
    return nearest, nearest.mean()


def _fused_k_means(cupy, fuse, points, centres):
    distances = fuse(lambda a, b: cupy.sum((a - b) * (a - b), axis=2))
    return lambda: _nearest(cupy, distances(points[:, None, :], centres[None, :, :]))


application(
    "k-means distances",
    lambda rng: [rng.random((side() * 32, 16), "f4"), rng.random((32, 16), "f4")],
    k_means_assignment,
    versions={"cupy.fuse": Staged(_fused_k_means)},
    own_forms={"cupy": lambda cupy, a, b: _nearest(cupy, _squared_distances(a, b)), "torch": _torch_k_means},
    rtol=1e-4,
)

_ROWS = [5, 50, 500, 4000]


def _restore(xp, w, scale, levels):
    restored = xp.clip(xp.round(w / scale), -levels, levels) * scale
    return restored, ((restored - w) ** 2).mean()


def inspect_weights(xp, weights, rows=_ROWS, restore=_restore):
    """The errors of 8 bits for each row, and of 4 bits in groups of 32; then a layer on four rows."""
    errors = []
    for w, levels in ((weights - 1, 127), ((weights - 1).reshape(-1, 32), 7)):
        scale = xp.amax(xp.abs(w), axis=1, keepdims=True) / levels
        restored, mean_square = restore(xp, w, scale, levels)
        errors.append(xp.sqrt(mean_square))
    restored = restored.reshape(weights.shape)
    y = restored[rows] @ restored.T / 300
    y = y / (1 + xp.exp(-y))
    e = xp.exp(y - xp.amax(y, axis=1, keepdims=True))
    return *errors, e / e.sum(axis=1, keepdims=True)


def _torch_inspect_weights(torch, weights):
    functional, errors, centred = torch.nn.functional, [], weights - 1
    for w, levels in ((centred, 127), (centred.view(-1, 32), 7)):
        scale = torch.linalg.vector_norm(w, np.inf, dim=1) / levels
        zero = torch.zeros_like(scale, dtype=torch.int32)
        restored = torch.fake_quantize_per_channel_affine(w, scale, zero, 0, -levels, levels)
        errors.append(functional.mse_loss(restored, w).sqrt())
    restored = restored.view(weights.shape)
    return *errors, functional.silu(functional.linear(restored[_ROWS], restored) / 300).softmax(1)


def _fused_inspect_weights(cupy, fuse, weights):
    def fused_for(levels):
        @fuse
        def restore(w, scale):
            restored = cupy.minimum(cupy.maximum(cupy.rint(w / scale), -levels), levels) * scale
            return restored, (restored - w) * (restored - w)

        return restore

    fused = {levels: fused_for(levels) for levels in (127, 7)}

    def restore(_, w, scale, levels):
        restored, squares = fused[levels](w, scale)
        return restored, squares.mean()

    return lambda: inspect_weights(cupy, weights, restore=restore)


application(
    "LLM weight inspection",
    uniform(1, shape=lambda n: (4096, 11008)),
    inspect_weights,
    versions={
        "cupy.fuse": Staged(_fused_inspect_weights),
        "jax.jit": lambda xp, weights: inspect_weights(xp, weights, np.array(_ROWS)),
    },
    own_forms={"torch": _torch_inspect_weights},
    rtol=1e-3,
)


# Images


def _linear(xp, codes):
    c = _f4(codes) / 255
    return xp.where(c > 0.04045, ((c + 0.055) / 1.055) ** 2.4, c / 12.92)


def _lightness_of_linear(xp, red, green, blue):
    y = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    return xp.where(y > 0.008856, 116 * y ** (1 / 3) - 16, 903.3 * y)


def lightness(xp, rgb):
    """CIE L* of an sRGB image."""
    linear = _linear(xp, rgb)
    return _lightness_of_linear(xp, linear[..., 0], linear[..., 1], linear[..., 2])


def _torch_lightness(torch, rgb):
    c = rgb / 255
    red, green, blue = torch.where(c > 0.04045, (c + 0.055).div_(1.055).pow_(2.4), c / 12.92).unbind(-1)
    y = (0.2126 * red).add_(green, alpha=0.7152).add_(blue, alpha=0.0722)
    return torch.where(y > 0.008856, y.pow(1 / 3).mul_(116).sub_(16), 903.3 * y)


def _fused_lightness(cupy, fuse, rgb):
    fused = fuse(lambda *channels: _lightness_of_linear(cupy, *(_linear(cupy, c) for c in channels)))
    return lambda: fused(rgb[..., 0], rgb[..., 1], rgb[..., 2])


application(
    "sRGB to lightness",
    uniform(1, "u1", lambda n: (n // 2, n // 2, 3)),
    lightness,
    versions={"cupy.fuse": Staged(_fused_lightness)},
    own_forms={"torch": _torch_lightness},
    atol=1e-3,
)


def _ring(p):
    """Each pixel's eight neighbours, in reading order."""
    parts = np.s_[:-2], np.s_[1:-1], np.s_[2:]
    return [p[parts[i], parts[j]] for i in range(3) for j in range(3) if (i, j) != (1, 1)]


def _edge_strength(xp, nw, n, ne, w, e, sw, s, se):
    across = (ne + 2 * e + se) - (nw + 2 * w + sw)
    down = (sw + 2 * s + se) - (nw + 2 * n + ne)
    return xp.sqrt(across**2 + down**2)


def sobel(xp, image):
    return _edge_strength(xp, *_ring(_f4(image)))


def _cupy_sobel(cupy, image):
    p, derivative = _f4(image), _cupyx().ndimage.sobel
    return cupy.hypot(derivative(p, 0), derivative(p, 1))[1:-1, 1:-1]


def _torch_sobel(torch, _, image):
    across = torch.tensor([[-1.0, 0, 1], [-2, 0, 2], [-1, 0, 1]], device=image.device)
    weights = torch.stack([across, across.T])[:, None]
    return lambda: torch.hypot(*torch.nn.functional.conv2d(image.float()[None], weights))


def _fused_sobel(cupy, fuse, image):
    fused = fuse(lambda *ring: _edge_strength(cupy, *map(_f4, ring)))
    return lambda: fused(*_ring(image))


application(
    "Sobel edges",
    uniform(1, "u1", lambda n: (n, n)),
    sobel,
    versions={"cupy.fuse": Staged(_fused_sobel)},
    own_forms={"cupy": _cupy_sobel, "torch": Staged(_torch_sobel)},
    atol=1e-3,
)
