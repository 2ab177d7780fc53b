"""Products wait for their epilogues, so writes, views and other products must not disturb them."""

import numpy as np
import pytest

import clarray_ext as cx
from tests.support import assert_same

STATEMENTS = """
{x} = {y} @ {z}
{x} = ({y} @ {z}.T) % 7
{x} = {y}.T
{x} = {y}[::-1]
{x} = {y} + {z}
{x} = {y} - {z}.max(0)
{x} += {y} @ {z}
{x} @= {y}
{x}[2] = {y}[0] @ {z}
{x}[:6] = {y}[6:] @ {z}
{x}[6:, 6:] -= {x}[6:, :6] @ {y}[:6, 6:]
{x}[3, 4] = 5
{x}[...] = {y}
np.matmul({y}, {z}, out={x})
{y} @ {z}
""".strip().splitlines()


def program(rng):
    lines = []
    for statement in rng.choice(STATEMENTS, 9):
        lines.append(statement.format(**dict(zip("xyz", rng.choice([*"abcd"], 3), strict=True))))
    scope = {"np": np}
    exec("def run(a, b, c, d):\n    " + "\n    ".join([*lines, "return a, b, c, d"]), scope)
    return scope["run"], "\n".join(lines)


@pytest.mark.parametrize("seed", range(3))
def test_programs_of_products_equal_numpy(request, seed):
    rng = np.random.default_rng(seed)
    for number in range(request.config.getoption("--programs") // 3):
        (run, text), hosts = program(rng), [*rng.integers(-3, 4, (4, 12, 12), "i4")]
        arrays = [*map(cx.asarray, hosts)]
        results = (cx.jit(run) if number % 3 == 2 else run)(*arrays)
        for ours, expected in zip((*results, *arrays), (*run(*hosts), *hosts), strict=True):
            assert_same(ours, expected, text)
