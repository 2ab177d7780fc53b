"""The design of attention on matrix instructions, for prompts."""

from ...base.dtypes import FLOAT32, UINT16, is_narrow
from ...base.integers import ceil_div, round_up
from ...base.tracing import pin
from ...codegen import vendor
from ...codegen.casts import to_bits_op
from ...codegen.design import Design
from ...codegen.op import read_source
from ...kernels.matmul.design import give_bits, is_plain_memory
from .problem import SOURCE, K, Problem, Q, V

CHUNK = 16  # bytes
STRIP, WARPS = 16, 4
MOST_CHUNKS = 32  # of a row. Longer queries and sums do not fit a warp's registers
TILES = (64, 32, 16)


def suits(problem: Problem) -> bool:
    dtype = problem.result.dtype
    fits = max(problem.depth, problem.value_depth) * dtype.itemsize <= MOST_CHUNKS * CHUNK
    return (
        problem.real == FLOAT32 and vendor.multiplies(problem.device, dtype) and problem.rows > STRIP and fits
    )


def design(problem: Problem) -> Design:
    device, dtype = problem.device, problem.result.dtype
    lanes, in_parts, depths = (
        CHUNK // dtype.itemsize,
        dtype == FLOAT32,
        (pin(problem.depth), pin(problem.value_depth)),
    )
    key_chunks, value_chunks = (
        round_up(ceil_div(depths[0], lanes), 2),
        round_up(ceil_div(depths[1], lanes), 8 if in_parts else 2),
    )
    is_plentiful = problem.matrices * (problem.rows // (2 * STRIP * WARPS)) >= device.compute_units
    down = 2 if not in_parts and max(depths) <= 64 and is_plentiful else 1
    tile = next(
        n
        for n in TILES
        if n * (key_chunks + value_chunks + 2) * CHUNK <= 3 * device.local_memory // 4 or n == TILES[-1]
    )
    warps = min(WARPS, device.group_size // vendor.MATRIX_WARP)
    height = down * STRIP * warps
    reads = ceil_div(problem.rows, height)
    flows = problem.flow(Q, dtype), problem.flow(K, dtype, reads), problem.flow(V, dtype, reads)
    for flow in flows if is_narrow(dtype) else ():
        give_bits(flow, dtype)
    loaders = [problem.loader(operand, flow, lanes, has_address=True) for operand, flow in enumerate(flows)]
    whole = depths[0] % lanes == depths[1] % lanes == 0
    headers = vendor.COLLECTIVES + vendor.MATRICES + read_source(vendor.__file__, "powers.cl")
    return problem.design(
        headers + SOURCE + read_source(__file__, "tensor.cl"),
        height,
        1,
        warps * vendor.MATRIX_WARP,
        loaders=loaders,
        defines={
            "TILE": tile,
            "DOWN": down,
            "LANES": lanes,
            "KEY_CHUNKS": key_chunks,
            "VALUE_CHUNKS": value_chunks,
            "LOCAL_CHUNKS": max(height * (key_chunks + 1), tile * (key_chunks + value_chunks + 2)),
            "WHOLE": int(whole),
            "EXACT": int(depths == (key_chunks * lanes, value_chunks * lanes)),
            "IN_PARTS": int(in_parts),
            "K_COPIED": int(whole and is_plain_memory(loaders[K])),
            "V_COPIED": int(whole and is_plain_memory(loaders[V])),
            "MATRIX_A": vendor.MATRIX_KINDS[dtype],
            "MATRIX_B": vendor.MATRIX_KINDS[dtype],
        },
        types={
            "staged": (dtype if in_parts else UINT16, lanes),
            "real": (FLOAT32, 1),
            "results": (dtype, 4 if in_parts else 2),
        },
        functions={} if in_parts else {"to_bits": (to_bits_op(dtype), 2)},
    )
