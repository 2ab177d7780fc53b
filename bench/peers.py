"""The libraries that a workload can run on, each used as its own users would."""

import importlib.util
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import clarray_ext as cx

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX takes most of the GPU

COMPILERS = ("cx.jit", "cupy.fuse", "torch.compile", "jax.jit")


@dataclass(frozen=True)
class Peer:
    name: str
    xp: Any  # the namespace that a workload's code is given
    put: Callable[[np.ndarray], Any]
    get: Callable[[Any], np.ndarray]
    finish: Callable[[Any], Any]  # blocks until the given result, and all before it, is complete
    compile: Callable[[Callable[..., Any]], Callable[..., Any]] | None = None
    release: Callable[[], Any] = lambda: None  # gives idle device memory back


def _ours() -> list[Peer]:
    def release() -> None:
        cx.current_context().free_memory()

    shared = (np, cx.asarray, np.asarray, lambda _: cx.synchronize())
    return [Peer("clarray", *shared, None, release), Peer("cx.jit", *shared, lambda f: cx.jit(f), release)]


def package(name: str) -> str:
    """The eager peer that a compiler belongs to."""
    return "clarray" if name == "cx.jit" else name.split(".")[0]


def module_name(name: str) -> str:
    return {"opencv": "cv2", "clarray": "clarray_ext"}.get(package(name), package(name))


def _host(name: str) -> list[Peer]:
    return [Peer(name, importlib.import_module(module_name(name)), np.array, np.asarray, lambda _: None)]


def _cupy() -> list[Peer]:
    import cupy

    shared = (cupy, cupy.asarray, cupy.asnumpy, lambda _: cupy.cuda.Device().synchronize())
    release = cupy.get_default_memory_pool().free_all_blocks
    fuse = cupy.fuse(kernel_name="fused")  # a lambda's own name is not valid in C
    return [Peer("cupy", *shared, None, release), Peer("cupy.fuse", *shared, fuse, release)]


def _torch() -> list[Peer]:
    import torch

    torch.backends.cudnn.allow_tf32 = False  # everyone computes float32 in full

    def put(host: np.ndarray) -> Any:
        return torch.from_numpy(np.asarray(host, order="K")).cuda()

    def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
        torch.compiler.reset()
        return torch.compile(function, dynamic=False)

    shared = (torch, put, lambda x: x.cpu().numpy(), lambda _: torch.cuda.synchronize())
    release = torch.cuda.empty_cache
    return [Peer("torch", *shared, None, release), Peer("torch.compile", *shared, compiled, release)]


def _jax() -> list[Peer]:
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    return [Peer("jax.jit", jax.numpy, jax.numpy.asarray, np.asarray, jax.block_until_ready, jax.jit)]


def on_gpu() -> bool:
    return not cx.current_context().device.is_cpu


def peer_names() -> list[str]:
    """Us and the installed peers that run on the same kind of device, and OpenCV, always on the CPU."""
    names = ["cupy", "torch", "cupy.fuse", "torch.compile", "jax.jit"] if on_gpu() else ["numpy", "numexpr"]
    return [n for n in ("clarray", "cx.jit", *names, "opencv") if importlib.util.find_spec(module_name(n))]


_loaded: dict[str, Peer] = {}


def peer(name: str) -> Peer:
    if name not in _loaded:
        make = {"clarray": _ours, "cupy": _cupy, "torch": _torch, "jax": _jax}.get(package(name))
        _loaded.update({found.name: found for found in (make() if make else _host(name))})
    return _loaded[name]


def release_all() -> None:
    for library in _loaded.values():
        library.release()
