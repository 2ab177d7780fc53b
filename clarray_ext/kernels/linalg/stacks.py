"""Decompositions of stacks of small matrices, each in one launch. See stack.cl.

Inputs are not empty, and are read through loaders. `failures` has a byte for each work-group, which is 0
unless one of its matrices failed.
"""

from collections.abc import Mapping, Sequence
from math import prod
from typing import NamedTuple

from ...base.dtypes import INT32, UINT8, DType, real_dtype
from ...base.integers import ceil_div, next_power_of_two, round_up
from ...base.layout import Shape, dense
from ...base.tracing import pin
from ...cl.device import Device
from ...codegen.design import Design
from ...codegen.structure import BUFFER, Graph
from ...graph.launcher import launch, new_result
from ...graph.node import Node
from .common import matrix_design, matrix_loader

LARGEST_SIDE = 64
TINY_SIDE, TINY_DIRECT_SIDE = 4, 6  # for registers. Elimination and Cholesky have less code to unroll
SIDE_STEP = 8  # local memory is sized in such steps, each of which is another kernel
NARROWEST_TEAM, WIDEST_TEAM, TEAMS_GROUP, TINY_GROUP = 4, 64, 64, 128  # work-items
SPLIT_ROWS = 8  # that one work-item rotates. Jacobi's method is long enough to repay wider teams
RESERVED_BYTES = 64  # of local memory, for what is not a matrix
CPU_RUN_ELEMENTS = 2048  # for each work-group

GIVES = ("SOLUTION", "INVERSE", "FACTORS", "DETERMINANT", "LOG_DETERMINANT", "REFLECTORS", "BASIS")
_JACOBI = ("eigh", "svd")


class _Teams(NamedTuple):
    is_tiny: bool
    team: int
    group_size: int
    per_group: int  # matrices
    room: int  # elements for each team
    is_in_scratch: bool = False  # the rooms do not fit local memory
    split: int = 1  # members that share a pair of columns
    staged: int = 0  # elements of the largest result, if it goes through local memory


def _room(rows: int, columns: int, others: int, split: int = 1) -> int:
    """Two matrices, and two numbers for each column."""
    return (round_up(rows, split) | split) * (columns + others) + 2 * columns


def _teams(kernel: str, rows: int, columns: int, others: int, dtype: DType, device: Device) -> _Teams:
    longest, capacity = max(rows, columns, others), (device.local_memory - RESERVED_BYTES) // dtype.itemsize
    is_roomy = kernel in ("eliminate", "cholesky") and dtype.itemsize <= 8 and not device.is_cpu
    is_tiny = longest <= (TINY_DIRECT_SIDE if is_roomy else TINY_SIDE)
    if device.is_cpu:
        room = _room(rows, columns, others) if is_tiny else _room(*[LARGEST_SIDE] * 3)
        return _Teams(is_tiny, 1, 1, CPU_RUN_ELEMENTS // longest**2 + 1, room)
    if is_tiny:
        staged, size = rows * max(columns, others), min(TINY_GROUP, device.group_size)
        while size * (staged | 1) > capacity:
            size //= 2
        return _Teams(True, 1, size, size, _room(rows, columns, others), staged=staged)
    rows, columns, others = (n if n <= 1 else round_up(n, SIDE_STEP) for n in (rows, columns, others))
    tasks = ceil_div(columns, 2) if kernel in _JACOBI else max(columns, others)
    team, split = min(max(next_power_of_two(tasks), NARROWEST_TEAM), WIDEST_TEAM), 1
    if kernel in _JACOBI:
        split = min(next_power_of_two(rows // SPLIT_ROWS), device.group_size // team)
        team *= split
    room = (_room(rows, columns, others, split) + 3 * team * (kernel == "svd" and split > 1)) | 1
    size = max(min(TEAMS_GROUP, device.group_size), team)
    while size > team and size // team * room > capacity:
        size //= 2
    return _Teams(False, team, size, size // team, room, room > capacity, split)


def fits(rows: int, columns: int, others: int, dtype: DType, device: Device) -> bool:
    """Whether LU, Cholesky or QR stays out of global memory, with `others` more columns."""
    return not _teams("qr", pin(rows), pin(columns), pin(others), dtype, device).is_in_scratch


def _run(
    kernel: str,
    gives: str | None,
    operands: Sequence[Node],
    dtype: DType,
    others: int,
    results: Mapping[str, tuple[DType, Shape]],
    can_fail: bool = False,
) -> list[Node]:
    """`results` has each buffer's name, its dtype, and the shape of one matrix's part. Failures come last."""
    context, (*stack, rows, columns) = operands[0].context, operands[0].shape
    rows, columns, others = pin(rows), pin(columns), pin(others)
    teams = _teams(kernel, rows, columns, others, dtype, context.device)
    groups = ceil_div(prod(stack), teams.per_group)
    layouts = {name: dense(kind, (*stack, *shape)) for name, (kind, shape) in results.items()}
    if can_fail:
        layouts["failures"] = dense(UINT8, (groups,))
    if teams.is_in_scratch:
        layouts["scratch"] = dense(dtype, (groups * teams.per_group, teams.room))
    made = [new_result(context, layout) for layout in layouts.values()]
    settings = kernel, gives, dtype, others, tuple(layouts), sum(layout.nbytes for layout in layouts.values())
    launch(context, _design, settings, operands, [node.buffer for node in made])
    return made[: len(results) + can_fail]


def _design(
    graph: Graph,
    kernel: str,
    gives: str | None,
    dtype: DType,
    others: int,
    buffers: Sequence[str],
    nbytes: int,
) -> Design:
    *stack, rows, columns = graph.layout(0).shape
    rows, columns, others, matrices = pin(rows), pin(columns), pin(others), prod(stack)
    teams = _teams(kernel, rows, columns, others, dtype, graph.device)
    defines = {name: number for number, name in enumerate(GIVES)} | {
        "GIVES": gives or 0,
        "HAS_OTHERS": int(others > 0),
        "TINY": int(teams.is_tiny),
        "TEAM": teams.team,
        "ROOM": teams.room,
        "IN_SCRATCH": int(teams.is_in_scratch),
        "SPLIT": teams.split,
        "STAGED": teams.staged,
        "RUN": "((index_t)per_group)",
    }
    sizes = {"matrices": matrices, "per_group": teams.per_group, "largest_index": nbytes // dtype.itemsize}
    if teams.is_tiny:
        defines |= {"M": rows, "N": columns, "K": others, "LONGEST": max(rows, columns, others)}
    else:
        sizes |= {"rows": rows, "columns": columns, "others": others}
    return matrix_design(
        ("stack", "jacobi", kernel) if kernel in _JACOBI else ("stack", kernel),
        dtype,
        defines,
        groups=ceil_div(matrices, teams.per_group),
        group_size=teams.group_size,
        loaders=[matrix_loader(graph, root, dtype) for root in range(len(graph.roots))],
        parameters=dict.fromkeys(buffers, BUFFER),
        sizes=sizes,
        nbytes=nbytes,
        work=nbytes + matrices * rows * columns * (columns + others) * (16 if kernel in _JACOBI else 1),
    )


def solve(a: Node, b: Node, dtype: DType) -> list[Node]:
    """The solutions and the failures. `a` and `b` are stacks of one shape."""
    return _run("eliminate", "SOLUTION", [a, b], dtype, b.shape[-1], {"out": (dtype, b.shape[-2:])}, True)


def invert(a: Node, dtype: DType) -> list[Node]:
    """The inverses and the failures."""
    return _run("eliminate", "INVERSE", [a], dtype, a.shape[-1], {"out": (dtype, a.shape[-2:])}, True)


def lu(a: Node, dtype: DType) -> list[Node]:
    """L and U in one matrix, the row that each step interchanged with its own, and the failures."""
    results = {"out": (dtype, a.shape[-2:]), "pivots": (INT32, (min(a.shape[-2:]),))}
    return _run("eliminate", "FACTORS", [a], dtype, 0, results, True)


def determinant(a: Node, dtype: DType) -> Node:
    return _run("eliminate", "DETERMINANT", [a], dtype, 0, {"out": (dtype, ())})[0]


def log_determinant(a: Node, dtype: DType) -> list[Node]:
    """The signs, and the logarithms of the magnitudes."""
    results = {"out": (dtype, ()), "logarithms": (real_dtype(dtype), ())}
    return _run("eliminate", "LOG_DETERMINANT", [a], dtype, 0, results)


def cholesky(a: Node, dtype: DType) -> list[Node]:
    """The lower factors and the failures."""
    return _run("cholesky", None, [a], dtype, 0, {"out": (dtype, a.shape[-2:])}, True)


def qr(a: Node, dtype: DType, width: int) -> list[Node]:
    """R, after `width` columns of Q unless that is 0."""
    rows, columns = a.shape[-2:]
    results = {"basis": (dtype, (rows, width))} if width else {}
    results["out"] = dtype, (max(width, min(rows, columns)), columns)
    return _run("qr", "FACTORS", [a], dtype, width, results)


def reflectors(a: Node, dtype: DType) -> list[Node]:
    """R with the Householder vectors below it, and their factors."""
    results = {"out": (dtype, a.shape[-2:]), "taus": (dtype, (min(a.shape[-2:]),))}
    return _run("qr", "REFLECTORS", [a], dtype, 0, results)


def eigh(a: Node, dtype: DType, with_vectors: bool) -> list[Node]:
    """The eigenvalues, and perhaps the eigenvectors."""
    side = a.shape[-1]
    results: dict[str, tuple[DType, Shape]] = {"spectrum": (real_dtype(dtype), (side,))}
    if with_vectors:
        results["vectors"] = dtype, (side, side)
    return _run("eigh", None, [a], dtype, side if with_vectors else 0, results)


def svd(a: Node, dtype: DType, width: int) -> list[Node]:
    """S and the failures, after `width` columns of U, and V, unless that is 0. No matrix may be wide."""
    rows, columns = a.shape[-2:]
    values = {"spectrum": (real_dtype(dtype), (columns,))}
    if not width:
        return _run("svd", None, [a], dtype, 0, values, True)
    results = {"out": (dtype, (rows, columns)), "vectors": (dtype, (columns, columns)), **values}
    orthogonal, *rest = _run("svd", None, [a], dtype, columns, results, True)
    # Dividing by the singular values would not do where they are 0, nor give further columns.
    return _run("qr", "BASIS", [orthogonal], dtype, width, {"basis": (dtype, (rows, width))}) + rest
