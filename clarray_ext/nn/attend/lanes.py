"""The design of attention for prompts on a CPU."""

from ...base.integers import ceil_div
from ...base.tracing import pin
from ...codegen.design import Design
from ...codegen.loader import MAX_LANES
from ...codegen.op import read_source
from .problem import SOURCE, K, Problem, Q, V

HEIGHT, TILE = 2 * MAX_LANES, 64
MOST_DEPTH = 256  # tiles lie on the stack


def suits(problem: Problem) -> bool:
    return (
        problem.device.is_cpu
        and problem.rows > HEIGHT // 2
        and max(problem.depth, problem.value_depth) <= MOST_DEPTH
    )


def design(problem: Problem) -> Design:
    real, depths = problem.real, (pin(problem.depth), pin(problem.value_depth))
    reads = ceil_div(problem.rows, HEIGHT)
    flows = problem.flow(Q, real), problem.flow(K, real, reads), problem.flow(V, real, reads)
    whole = depths[0] % MAX_LANES == depths[1] % MAX_LANES == 0
    return problem.design(
        SOURCE + read_source(__file__, "lanes.cl"),
        HEIGHT,
        1,
        1,
        loaders=[problem.loader(operand, flow, MAX_LANES) for operand, flow in enumerate(flows)],
        defines={
            "TILE": TILE,
            "PATCH": 8 if problem.device.register_bytes >= MAX_LANES * real.itemsize else 2,
            "LANES": MAX_LANES,
            "KEY_VECTORS": ceil_div(depths[0], MAX_LANES),
            "VALUE_VECTORS": ceil_div(depths[1], MAX_LANES),
            "WHOLE": int(whole),
            "EXACT": 1,
        },
        types={"staged": (real, MAX_LANES), "real": (real, 1), "result": (problem.result.dtype, 1)},
    )
