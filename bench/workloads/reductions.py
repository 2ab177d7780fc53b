"""Reductions, alone and with work fused into them."""

from ..workload import uniform, workload

_SQUARE = uniform(1, shape=lambda n: (n, n))
_TORCH_NAMES = {"sum": "sum", "max": "amax", "argmax": "argmax"}


def _reduction(name, axis, label="", inputs=_SQUARE):
    workload(
        f"{name}(axis={axis}){label}",
        "reduction",
        inputs,
        lambda xp, a: getattr(xp, name)(a, axis=axis),
        versions={
            "torch": lambda xp, a: getattr(xp, _TORCH_NAMES[name])(
                a, axis if name == "argmax" or axis is not None else ()
            )
        },
        rtol=0.2 if label else 1e-4,  # NumPy's float32 sums drift along a long outer axis
    )


for _name in _TORCH_NAMES:
    for _axis in (None, 0, 1):
        _reduction(_name, _axis)
for _axis in (0, 1):
    _reduction("sum", _axis, ", odd size", uniform(1, shape=lambda n: (n - 1, n + 3)))
    _reduction("max", _axis, ", 3 columns", uniform(1, shape=lambda n: (n * n // 3, 3)))
_reduction("sum", None, ", uint8", uniform(1, "u1", lambda n: 4 * n * n))

workload("mean squared error", "fused", uniform(2), lambda xp, a, b: ((a - b) ** 2).mean(), rtol=1e-4)


def _softmax(xp, x):
    e = xp.exp(x - xp.amax(x, axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


workload("row softmax", "fused", _SQUARE, _softmax, rtol=1e-4)
workload(
    "min, max, mean and std",
    "fused",
    uniform(1),
    lambda xp, a: (a.min(), a.max(), a.mean(), a.std()),
    own_forms={"torch": lambda torch, a: (*torch.aminmax(a), *torch.std_mean(a, correction=0)[::-1])},
    rtol=1e-4,
)
