"""Every kernel skeleton at awkward sizes, small enough for a simulator: `python -m tests.workout cpu|gpu`.

The largest work-group and the bytes of local memory may follow. The last line names the skeletons that ran.
Each module in workouts/ adds a `run(rng)`, and may print lines with the word "form".
"""

import pkgutil
import re
import sys
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyopencl as cl
import scipy.ndimage

import clarray_ext as cx
from clarray_ext.cl import programs
from clarray_ext.codegen import limits
from clarray_ext.kernels import reduce, rows, spans
from clarray_ext.quant.formats import FORMATS
from tests.support import masked_context

PACKAGE = Path(cx.__file__).parent
# Each by its opening comment, which a kernel's source repeats.
SKELETONS = {
    path.relative_to(PACKAGE).as_posix(): text.partition("\n")[0]
    for path in PACKAGE.rglob("*.cl")
    if re.search(r"^KERNEL \{", text := path.read_text(), re.MULTILINE)
}


def _stencil(a):
    a[1:-1, 1:-1] = a[:-2, 1:-1] + a[2:, 2:]
    return a


def _scatter(a):
    a[[3, 1, 3]] = a[:3]
    np.add.at(a[0], [1, 1, 4], 1)
    return a


def _crowded(a):
    """Too many repeated indices for one work-item."""
    places, totals = a[1].astype(int), a[2, :9].astype("i8" if a.dtype.kind == "u" else a.dtype)
    np.add.at(totals, places, a[3])
    a[0, places] = a[4]
    return a[0, :9] + totals


def _filter(name, size, key=...):
    return lambda a: getattr(cx.image if isinstance(a, cx.CLArray) else scipy.ndimage, name)(a[key], size)


def _long(a):
    """A row that is split among work-groups."""
    return np.concatenate([a.ravel()] * 6)[:-3]


FORMS = [
    lambda a: a.ravel()[3:] + a.ravel()[:-3],
    lambda a: a[::-1, ::-1] + a[0],
    lambda a: a[:, :3] * a[0, :3],
    lambda a: _long(a)[: 37 * 133].reshape(133, 37).T.copy(),
    _stencil,
    lambda a: a.max(),
    lambda a: a.sum(0),
    lambda a: a[:, 1:].argmax(1),
    lambda a: _long(a).sum(),
    lambda a: a.cumsum(1),
    lambda a: a.cumsum(0),
    lambda a: np.maximum.accumulate(_long(a)),
    lambda a: np.sort(a[:5], 1),
    lambda a: np.sort(a.ravel()),
    lambda a: np.argsort(a[:3], 0, kind="stable"),
    lambda a: np.argsort(_long(a)[:2101], kind="stable"),
    lambda a: a[a > 4],
    _scatter,
    _crowded,
    lambda a: (b := a - a.min(1, keepdims=True)) + b.sum(1, keepdims=True),
    lambda a: _long(a)[: 7 * 1301].reshape(1301, 7).sum(0),
    lambda a: np.stack([a, a[::-1], a + 1], -1),
    lambda a: np.add.reduceat(a.ravel(), [0, 5, 5, 700]),
    lambda a: np.bincount(a.ravel().astype("u1")),
    lambda a: np.bincount(a[0].astype("u2") * 601),
    lambda a: np.median(_long(a)[:4099]),
    lambda a: np.pad(np.roll(a, 5, 1), 2),
    lambda a: a @ a.T,
    lambda a: a[:, :7].T @ a[:, :21],
    lambda a: a @ a[0],
    _filter("median_filter", 3),
    _filter("median_filter", 17, np.s_[:, :19]),
    _filter("minimum_filter", 9),
]


def _arrays(rng):
    for dtype in ("u1", "f4"):
        # A whole number of words: an unaligned load of bytes discards the rest of its last one.
        host = rng.integers(0, 9, (12, 133)).astype(dtype)
        for number, form in enumerate(FORMS):
            print(f"{dtype} form {number}", flush=True)
            np.testing.assert_array_equal(form(cx.asarray(host)).get(), form(host.copy()))
    for method in ("nearest", "bilinear", "bicubic", "area"):
        print(f"{method} form", flush=True)
        resized = cx.image.resize(np.ones((9, 21), "f4"), (5, 37), method=method)
        np.testing.assert_allclose(resized.get(), 1, 1e-5)


def _quantized(rng):
    weights = rng.standard_normal((7, 96), "f4")
    schemes = [("qasymm8", None), ("int4", None), ("uint4", 32), ("nf4", 32), ("q4_0", None), ("q8_0", None)]
    matrices = [cx.quantize(weights, name, block_size=size) for name, size in schemes]
    for name in ("q5_1", "q6_k"):
        raw = rng.integers(0, 48, (3, FORMATS[name].nbytes), "u1")
        matrices.append(cx.quant.from_blocks(raw, name, (3, FORMATS[name].size)))
    for number, q in enumerate(matrices):
        print(f"quantized form {number}", flush=True)
        values, x = q.dequantize().get(), rng.standard_normal((q.shape[1], 1 + number % 3), "f4")
        np.testing.assert_allclose((q @ x).get(), values @ x, 1e-4, 1e-3)
        np.testing.assert_array_equal(q[::2, 3:-2].dequantize().get(), values[::2, 3:-2])


def main(kind, max_group_size=64, local_memory=16384):
    rng, ran, build = np.random.default_rng(0), set(), programs.build_kernel

    def checked_build(context, device, source, label, *rest):
        handle, from_disk = build(context, device, source, label, *rest)
        needed = handle.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, device.handle)
        assert needed <= device.local_memory, f"{label} needs {needed} bytes of local memory"
        ran.update(name for name, comment in SKELETONS.items() if comment in source)
        return handle, from_disk

    def allocate(nbytes):
        """A reused or rounded-up block would hide stray reads, and Oclgrind misjudges a reused one."""
        buffers.append(cl.Buffer(context.handle, cl.mem_flags.READ_WRITE, -(-max(nbytes, 1) // 16) * 16))
        return buffers[-1]

    claims = {"max_group_size": max_group_size, "local_memory": local_memory, "compute_units": 4}
    context, buffers = (
        masked_context(is_cpu=kind == "cpu", exact_divide=True, register_bytes=64, **claims),
        [],
    )
    with (
        context,
        patch.object(context.pool, "allocate", allocate),
        cx.options(fallback="raise"),
        patch.object(programs, "build_kernel", checked_build),
        patch.object(limits, "LARGE", 1),
        patch.object(limits, "GPU_SMALL", 512),
        patch.object(rows, "CPU_SHORTEST", 16),
        patch.object(reduce, "CPU_SPAN", 4096),
        patch.object(spans, "CPU_LEAST_SPAN", 4096),
    ):
        _arrays(rng)
        _quantized(rng)
        for module in pkgutil.iter_modules([str(Path(__file__).with_name("workouts"))]):
            import_module(f"tests.workouts.{module.name}").run(rng)
    print("done:", *sorted(ran))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
