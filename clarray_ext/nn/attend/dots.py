"""The design of attention by multiply-adds: for single tokens, and for whatever suits no other."""

from ...base.dtypes import FLOAT32
from ...base.integers import ceil_div, next_power_of_two
from ...base.tracing import derive, pin
from ...cl.context import BOARD_WORDS, TICKETS
from ...codegen.design import Design
from ...codegen.loader import MAX_LANES
from ...codegen.op import read_source
from ...codegen.structure import BUFFER
from ...codegen.vendor import COLLECTIVES
from .problem import SOURCE, K, Problem, Q, V

GPU_GROUP, CPU_TILE = 128, 128
HEIGHTS = (1, 2, 4, 8)
GPU_SUMS, CPU_SUMS = 32, 256  # that one work-item keeps in registers
GROUPS_PER_UNIT = 4
MAX_SPLITS = 64
BATCH = 8


def design(problem: Problem) -> Design:
    device, real = problem.device, problem.real
    group_size = 1 if device.is_cpu else min(GPU_GROUP, device.group_size)
    tile = CPU_TILE if device.is_cpu else group_size
    height = next(n for n in HEIGHTS if n >= problem.rows or n == HEIGHTS[-1])
    reads = ceil_div(problem.rows, height)
    flows = problem.flow(Q, real), problem.flow(K, real, reads), problem.flow(V, real, reads)
    is_narrow = flows[K].widest < 4 and height < HEIGHTS[-1]
    lanes = MAX_LANES if device.is_cpu else 8 if is_narrow else 4
    depths = pin(problem.depth), pin(problem.value_depth)
    key_vectors, value_vectors = ceil_div(depths[0], lanes), next_power_of_two(ceil_div(depths[1], lanes))
    whole = depths[0] % lanes == depths[1] % lanes == 0
    sums = ceil_div(value_vectors, group_size) * lanes
    row_bytes = (
        max(key_vectors, value_vectors, group_size) * lanes + tile + group_size + 2 * MAX_SPLITS
    ) * real.itemsize
    most_sums = CPU_SUMS if device.is_cpu else GPU_SUMS // (1 + is_narrow)
    while height > 1 and (height * sums > most_sums or 8 * height * row_bytes > 7 * device.local_memory):
        height //= 2

    groups = problem.matrices * ceil_div(problem.rows, height)
    notes = problem.matrices * problem.rows * (value_vectors * lanes + 2)
    most = min(
        GROUPS_PER_UNIT * device.compute_units // groups,
        (BOARD_WORDS - TICKETS) // notes,
        MAX_SPLITS,
    )
    meets = bool(
        device.groups_can_meet and not device.is_cpu and real == FLOAT32 and groups <= TICKETS and most > 1
    )
    splits = derive(_splits, problem.length, tile, most) if meets else 1
    return problem.design(
        COLLECTIVES + SOURCE + read_source(__file__, "dots.cl"),
        height,
        splits,
        group_size,
        loaders=[problem.loader(operand, flow, lanes) for operand, flow in enumerate(flows)],
        parameters={"board": BUFFER} if meets else {},
        sizes={"splits": splits},
        defines={
            "TILE": tile,
            "BATCH": BATCH if whole and not device.is_cpu else 1,
            "LANES": lanes,
            "KEY_VECTORS": key_vectors,
            "VALUE_VECTORS": value_vectors,
            "WHOLE": int(whole),
            "EXACT": int(depths[1] == value_vectors * lanes),
            "MEETS": int(meets),
            "MAX_SPLITS": MAX_SPLITS,
            "TICKETS": TICKETS,
        },
        types={
            "staged": (real, lanes),
            "real": (real, 1),
            "four": (real, 4),
            "row": (real, height),
            "result": (problem.result.dtype, 1),
        },
        uses_board=meets,
    )


def _splits(length: int, tile: int, most: int) -> int:
    """The fewest that leave each work-group as few tiles as `most` would."""
    tiles = max(ceil_div(length, tile), 1)
    return ceil_div(tiles, ceil_div(tiles, most))
