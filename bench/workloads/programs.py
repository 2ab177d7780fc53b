"""Loops of small steps, as whole NumPy programs have them. The host's work decides most of these times.

Data is float64, except in the language model. A time is for one step.
"""

import itertools
import math

import numpy as np

import clarray_ext as cx

from ..workload import Staged, side, workload

GRID = (200, 202)
STEPS = 50


def _random(*shapes):
    return lambda rng: [rng.random(shape) for shape in shapes]


def _program(name, inputs, code, wait_each=True, **details):
    workload(name, "program", inputs, code, wait_each=wait_each, **details)


def _slices(lengths):
    def set_up(xp, _, a, b):
        remaining = itertools.cycle(lengths)

        def add():
            n = next(remaining)
            return a[:n] + b[:n]

        return add

    return Staged(set_up)


_VECTORS = _random(30_000, 30_000)
_program("a[:n] + b[:n], a new n each call", _VECTORS, _slices(range(1000, 30_000)), wait_each=False)
_program("a[:n] + b[:n], the same n", _VECTORS, _slices([5000]), wait_each=False)


def _triangular_inputs(rng):
    return 1 + 1e-4 * rng.random(2001), rng.random(2001)


def triangular(xp, w, b):
    x = xp.zeros_like(b)
    for i in range(1, len(b)):
        x[i] = (b[i] - w[:i] @ x[:i]) / w[i]
    return x


_program("x[i] = (b[i] - w[:i] @ x[:i]) / w[i]", _triangular_inputs, triangular, steps=2000)


def one_element(xp, a, b):
    for _ in range(STEPS):
        a[5] = a[6] * b[7]
    return a


_program("a[5] = a[6] * b[7]", _random(100, 100), one_element, steps=STEPS)


def stencil_and_boundaries(xp, u):
    for _ in range(STEPS):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        u[0, :] = u[1, :]
        u[-1, :] = 1
        u[:, 0] = u[:, 1]
        u[:, -1] = u[:, -2]
    return u


_program("stencil and four boundary rows", _random(GRID), stencil_and_boundaries, steps=STEPS)


def column_sweep(xp, u):
    for j in range(2, u.shape[1]):
        u[:, j] = 0.3 * u[:, j] + 0.4 * u[:, j - 1] + 0.2 * u[:, j - 2]
    return u


_program("column sweep", _random(GRID), column_sweep, steps=GRID[1] - 2)


def _masked_updates(size, inputs, steps):
    """Each call starts from a copy, since a dozen steps would leave the mask empty."""

    def by_mask(xp, u):
        u = u + 0
        for _ in range(steps):
            m = u < 0.9
            u[m] = u[m] ** 2 + 0.3
        return u

    def by_where(xp, u):
        u = u + 0
        for _ in range(steps):
            u[...] = xp.where(u < 0.9, u**2 + 0.3, u)
        return u

    _program(f"masked update, {size}", inputs, by_mask, steps=steps)
    _program(f"the same by where, {size}", inputs, by_where, steps=steps)


_masked_updates("200x202", _random(GRID), steps=5)
_masked_updates("large", lambda rng: [rng.random((side() // 2, side() // 2))], steps=2)


def long_formula(xp, a, b, c):
    """25 stages of 12 operations. Intermediates live to the end, as a long function's variables do."""
    named = []
    for stage in range(25):
        mixed = (0.6 + stage / 100) * a + 0.4 * b * c
        ratio = mixed / (1 + a * a)
        root = xp.sqrt(ratio + 0.1 * c)
        a, b, c = root + 0.05 * b, a, ratio
        named += mixed, ratio, root, a
    return a


_program(
    "a formula of 300 operations",
    _random(GRID, GRID, GRID),
    long_formula,
    compilers=("cx.jit", "jax.jit"),
    rtol=1e-9,
    atol=0,
)


# A Llama of 135 million parameters, with random weights

LAYERS, WIDTH, HIDDEN, VOCABULARY = 30, 576, 1536, 49152
HEADS, KV_HEADS, DEPTH = 9, 3, 64
PROMPT, CONTEXT = 16, 256
LAYER_SHAPES = {
    "attention_gain": (WIDTH,),
    "query": (WIDTH, WIDTH),
    "key": (KV_HEADS * DEPTH, WIDTH),
    "value": (KV_HEADS * DEPTH, WIDTH),
    "output": (WIDTH, WIDTH),
    "mlp_gain": (WIDTH,),
    "gate": (HIDDEN, WIDTH),
    "up": (HIDDEN, WIDTH),
    "down": (WIDTH, HIDDEN),
    "key_cache": (KV_HEADS, CONTEXT, DEPTH),  # random too, as if a prompt had filled it
    "value_cache": (KV_HEADS, CONTEXT, DEPTH),
}


def _llama_arrays(rng):
    def draw(shape):
        values = rng.random(shape, "f4")
        return values + 0.5 if len(shape) == 1 else (values - 0.5) * (3 / math.sqrt(shape[-1]))

    angles = np.arange(CONTEXT)[:, None] / 1e5 ** np.linspace(0, 1, DEPTH // 2, endpoint=False)
    shapes = [(VOCABULARY, WIDTH), (WIDTH,), *list(LAYER_SHAPES.values()) * LAYERS]
    return [np.cos(angles).astype("f4"), np.sin(angles).astype("f4"), *map(draw, shapes)]


def _normalise(xp, x, gain):
    return x / xp.sqrt((x * x).mean(axis=-1, keepdims=True) + 1e-5) * gain


def _rotate(xp, x, cos, sin):
    first, second = x[:, : DEPTH // 2], x[:, DEPTH // 2 :]
    return xp.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


def _llama(xp, arrays, fixed_shapes):
    """The function that gives the next token's logits. With fixed shapes it masks the cache's unused part."""
    cosines, sines, embeddings, final_gain, *rest = arrays
    count = len(LAYER_SHAPES)
    layers = [dict(zip(LAYER_SHAPES, rest[i : i + count], strict=True)) for i in range(0, len(rest), count)]

    def forward(token, pos):
        x, cos, sin = embeddings[token], cosines[pos], sines[pos]
        seen = cx.arange(CONTEXT) <= pos if fixed_shapes else None
        for layer in layers:
            h = _normalise(xp, x, layer["attention_gain"])
            q = _rotate(xp, (h @ layer["query"].T).reshape(HEADS, DEPTH), cos, sin)
            keys, values = layer["key_cache"], layer["value_cache"]
            keys[:, pos] = _rotate(xp, (h @ layer["key"].T).reshape(KV_HEADS, DEPTH), cos, sin)
            values[:, pos] = (h @ layer["value"].T).reshape(KV_HEADS, DEPTH)
            if not fixed_shapes:
                keys, values = keys[:, : pos + 1], values[:, : pos + 1]
            scores = q.reshape(KV_HEADS, -1, DEPTH) @ keys.swapaxes(1, 2) / math.sqrt(DEPTH)
            if fixed_shapes:
                scores = xp.where(seen, scores, -np.inf)
            e = xp.exp(scores - xp.amax(scores, axis=-1, keepdims=True))
            x = x + (e / e.sum(axis=-1, keepdims=True) @ values).reshape(WIDTH) @ layer["output"].T
            h = _normalise(xp, x, layer["mlp_gain"])
            gate = h @ layer["gate"].T
            x = x + (gate / (1 + xp.exp(-gate)) * (h @ layer["up"].T)) @ layer["down"].T
        return _normalise(xp, x, final_gain) @ embeddings.T

    return forward


def _decode(xp, compile, *arrays):
    """Each call picks one token, at the next position, and reads it back."""
    forward = _llama(xp, arrays, fixed_shapes=bool(compile))
    if compile:
        forward = cx.jit(dynamic=("token", "pos"))(forward)
    token, positions = 1, itertools.cycle(range(PROMPT, CONTEXT))

    def next_token():
        nonlocal token
        logits = forward(token, next(positions))
        token = int(logits.argmax())
        return logits

    return next_token


_program("a token of a 135M Llama", _llama_arrays, Staged(_decode), compilers=("cx.jit",), atol=1e-3)
