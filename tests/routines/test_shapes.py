import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import clarray_ext as cx
from tests.routines.calls import check, check_error, compare
from tests.support import assert_same, random_array

CUBE = np.arange(4 * 6 * 8, dtype="f4").reshape(4, 6, 8)
GRID, LINE = CUBE[0], CUBE[0, 0]

VIEWS = [
    (np.reshape, (6, -1)),
    (np.ravel,),
    (np.transpose, (1, 0, 2)),
    (np.swapaxes, 0, 2),
    (np.moveaxis, 0, -1),
    (np.rollaxis, 2),
    (np.squeeze,),
    (np.expand_dims, (0, 2)),
    (np.broadcast_to, (2, 4, 6, 8)),
    (np.flip,),
    (np.flip, (0, 2)),
    (np.flipud,),
    (np.fliplr,),
    (np.rot90, 3, (2, 1)),
    (np.matrix_transpose,),
    (np.diagonal, -1, 2, 1),
    (np.linalg.diagonal,),
    (sliding_window_view, (2, 3), (0, 2)),
    (np.split, 2),
    (np.array_split, [1, 5, 20], 2),
    (np.hsplit, 3),
    (np.vsplit, [1]),
    (np.dsplit, 4),
    (np.unstack,),
    (np.real,),
    (np.atleast_1d,),
]


@pytest.mark.parametrize("call", VIEWS, ids=lambda call: call[0].__name__)
def test_views_alias_as_numpys_do(call):
    (function, *args), host, x = call, CUBE.copy(), cx.asarray(CUBE)
    expected, actual = function(host, *args), function(x, *args)
    host[1:] = x[1:] = -CUBE[1:]
    compare(actual, expected)
    if isinstance(expected, np.ndarray):
        assert actual.flags.writeable == expected.flags.writeable


def test_ranks_broadcasts_and_questions():
    for function in (np.atleast_1d, np.atleast_2d, np.atleast_3d, np.broadcast_arrays):
        check(function, np.array(1.0), LINE, GRID, CUBE)
    for function in (
        np.shape,
        np.ndim,
        np.size,
        np.result_type,
        np.common_type,
        np.iscomplexobj,
        np.isrealobj,
    ):
        check(function, GRID)
    check(np.can_cast, GRID, "f8")
    check(np.flip, np.array(2.0))
    check(np.split, LINE, np.array([2, 3]))
    for function in (np.shares_memory, np.may_share_memory):
        check(
            lambda a, f=function: [f(a[::2], a[1::2]), f(a[:4], a[4:]), f(a[::-1], a[3:4]), f(a, a + 1)], LINE
        )
    check_error(np.split, LINE, 3)
    check_error(np.flip, LINE, 1)
    check_error(sliding_window_view, LINE, 9)


def test_joins():
    for axis in (0, 1, -1, None):
        check(np.concatenate, [CUBE, CUBE[::-1] * 2], axis)
    for axis in (0, 2):
        check(np.stack, [GRID, GRID.astype("i4")], axis)
    for function in (np.vstack, np.hstack, np.dstack, np.column_stack):
        check(function, [LINE, LINE + 1])
        check(function, (GRID, GRID))
    check(np.concatenate, [LINE, LINE[:0], [1, 2]])
    check(np.concatenate, [LINE, 1.5], None)
    check(np.concatenate, GRID)
    check(np.concatenate, [LINE, LINE], dtype="i4", casting="unsafe")
    check(np.append, GRID, 3)
    check(np.block, [[GRID, GRID[:, :1]], [LINE, 7]])
    assert check(np.concatenate, [GRID.T, GRID.T]).flags.f_contiguous

    def into_its_own_input(a):
        return np.concatenate([a[4:], a[:4]], out=a)

    compare(into_its_own_input(cx.asarray(LINE)), np.roll(LINE, 4))
    check_error(np.concatenate, [GRID, LINE])
    check_error(np.concatenate, [GRID, GRID.T])
    check_error(np.concatenate, [LINE, LINE], dtype="i4")
    check_error(np.concatenate, [LINE, LINE], 1)
    check_error(np.stack, [GRID, GRID[1:]])
    check_error(np.block, [[LINE], LINE])


@pytest.mark.parametrize("dtype", ["?", "i2", "f2", "f8", "c8"])
def test_remapping_moves_every_dtype(rng, dtype):
    check(np.pad, random_array(rng, (5, 41), dtype), ((1, 2), (3, 1)), constant_values=1)


def test_random_rolls_repeats_tiles_and_pads(rng):
    for _ in range(12):
        a = random_array(rng, rng.integers(2, 40, 2), "f4")
        counts = rng.integers(2, 9, 2).tolist()
        check(np.roll, a, rng.integers(-99, 99, 2).tolist(), (0, 1))
        check(np.repeat, a, counts[0], 1)
        check(np.tile, a, counts)
        for mode in ("constant", "edge", "wrap", "reflect", "symmetric"):
            check(np.pad, a, rng.integers(1, 50, (2, 2)).tolist(), mode)


def test_odd_rolls_repeats_and_tiles():
    check(np.roll, CUBE, 5)
    check(lambda a: np.roll(a[::-1, 1:, ::2].T, 1, 1), CUBE)
    check(np.roll, GRID[:0], 1, 0)
    check(np.fft.fftshift, GRID[:5])
    check(np.fft.ifftshift, GRID[:5], 0)
    for count in (0, 1, [3]):
        check(np.repeat, GRID, count)
    for reps in (2, (3, 1, 1), (0, 2), ()):
        check(np.tile, GRID, reps)
    check(np.resize, GRID, (7, 9))
    check(np.resize, GRID[:0], 3)
    check_error(np.repeat, GRID, -1)
    check_error(np.repeat, GRID, [1, 2], 0)
    check_error(np.tile, GRID, -1)
    check_error(np.roll, GRID, 1, 2)


def test_odd_pads():
    check(np.pad, GRID, ((1, 2), (0, 3)), constant_values=((1, 2), (3, 4)))
    check(np.pad, GRID[:0], 1)
    check(np.pad, GRID, 0)
    check(np.pad, GRID[:1], 2, "reflect")
    assert check(np.pad, GRID.T, 1).flags.f_contiguous
    check(np.pad, GRID, (1, 2), "maximum")
    check(np.pad, GRID.astype("i4"), (1, 2), "mean", stat_length=(2, 3))
    check(np.pad, GRID, 2, "median")
    check(np.pad, GRID, (3, 1), "linear_ramp", end_values=(5, -4), rtol=1e-6)
    check_error(np.pad, GRID, -1)
    check_error(np.pad, GRID, 1.5)
    check_error(np.pad, GRID, 1, "nearest")
    check_error(np.pad, GRID, 1, "edge", constant_values=1)
    check_error(np.pad, GRID[:0], 1, "wrap")


def _rolled(u):
    return np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1) - 4 * u


def _padded(u):
    p = np.pad(u, 1, "edge")
    return p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u


@pytest.mark.parametrize("stencil", [_rolled, _padded])
def test_stencils_are_one_kernel_and_may_overwrite_their_input(rng, stencil):
    u = random_array(rng, (37, 70), "f4")
    x = cx.asarray(u)
    with cx.profile() as p:
        x += stencil(x)
        x.wait()
    assert len(p.kernels) == 1
    compare(x, u + stencil(u))


def test_a_pending_roll_ignores_later_writes():
    x = cx.asarray(LINE)
    rolled = np.roll(x, 1)
    x[:3] = -1
    compare(rolled, np.roll(LINE, 1))


def test_a_count_for_each_element():
    check(np.repeat, GRID, np.array([0, 2, 1, 0, 3, 1]), 0)
    check(np.repeat, LINE[:2], [0, 0])
    check_error(np.repeat, LINE[:2], np.array([1, -1]))


def test_wide_indices():
    length = 2**29 + 8  # only a few elements are ever computed
    x = cx.asarray(LINE.astype("u1"))
    compare(np.tile(x, length // 8)[-5:] + 0, LINE.astype("u1")[-5:])
    compare(np.repeat(x, length // 8)[-5:] + 0, np.full(5, 7, "u1"))
    compare(np.pad(x, (length, 0), "symmetric")[:3] + 0, np.array([7, 6, 5], "u1"))


@pytest.mark.parametrize("count", [2, 3, 9])
def test_stacking_shares_kernels(count):
    host = np.arange(count * 35, dtype="f4").reshape(count, 5, 7)
    device = cx.asarray(host)
    for axis in range(3):
        with cx.profile() as profile:
            assert_same(np.stack([part * 2 for part in device], axis), np.stack(host * 2, axis))
        assert len(profile.kernels) == 1 + count // 9
