"""The libraries that a workload can run on, each used as its own users would."""

import importlib.util
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

import clarray_ext as cx

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX takes most of the GPU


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

    return [Peer("clarray", np, cx.asarray, np.asarray, lambda _: cx.synchronize(), release=release)]


def _module(name: str) -> str:
    return "cv2" if name == "opencv" else name.split(".")[0]


def _host(name: str) -> list[Peer]:
    return [Peer(name, importlib.import_module(_module(name)), np.array, np.asarray, lambda _: None)]


def _cupy() -> list[Peer]:
    import cupy

    shared = (cupy, cupy.asarray, cupy.asnumpy, lambda _: cupy.cuda.Device().synchronize())
    release = cupy.get_default_memory_pool().free_all_blocks
    return [Peer("cupy", *shared, None, release), Peer("cupy.fuse", *shared, cupy.fuse(), release)]


def _torch() -> list[Peer]:
    import torch

    def put(host: np.ndarray) -> Any:
        return torch.from_numpy(np.asarray(host, order="K")).cuda()

    def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
        torch.compiler.reset()
        return torch.compile(function)

    shared = (torch, put, lambda x: x.cpu().numpy(), lambda _: torch.cuda.synchronize())
    release = torch.cuda.empty_cache
    return [Peer("torch", *shared, None, release), Peer("torch.compile", *shared, compiled, release)]


def _jax() -> list[Peer]:
    import jax

    jax.config.update("jax_enable_x64", True)
    return [Peer("jax.jit", jax.numpy, jax.numpy.asarray, np.asarray, jax.block_until_ready, jax.jit)]


def on_gpu() -> bool:
    return not cx.current_context().device.is_cpu


def peer_names() -> list[str]:
    """Us and the installed peers that run on the same kind of device, and OpenCV, always on the CPU."""
    names = ["cupy", "torch", "cupy.fuse", "torch.compile", "jax.jit"] if on_gpu() else ["numpy", "numexpr"]
    return ["clarray", *(name for name in (*names, "opencv") if importlib.util.find_spec(_module(name)))]


@cache
def _library(package: str) -> list[Peer]:
    makers = {"clarray": _ours, "cupy": _cupy, "torch": _torch, "jax": _jax}
    return makers[package]() if package in makers else _host(package)


def peer(name: str) -> Peer:
    return next(found for found in _library(name.split(".")[0]) if found.name == name)
