import numpy as np
import pytest

import clarray_ext as cx
from tests.routines.agreement import agrees, refuses
from tests.support import assert_same, masked_context, random_array


def on_device(key):
    return tuple(cx.asarray(item) if isinstance(item, np.ndarray) else item for item in key)


def random_key(rng, shape):
    """A mixture of every kind of index, which NumPy may refuse."""
    key, axis = [], 0
    index_shape = [(3,), (2, 3), (1,), (0,)][rng.choice(4, p=[0.5, 0.3, 0.15, 0.05])]
    while axis < len(shape) and (not key or rng.random() < 0.85):
        n, kind = shape[axis], rng.choice(8, p=[0.35, 0.15, 0.1, 0.2, 0.06, 0.06, 0.04, 0.04])
        item = [
            rng.integers(-n, n + (rng.random() < 0.1), index_shape[-rng.integers(1, 3) :]),
            rng.random(shape[axis : axis + rng.integers(1, 3)]) < 0.5,
            int(rng.integers(-n, n)),
            slice(rng.integers(2), None, rng.choice([1, 2, -1])),
            None,
            ...,
            bool(rng.random() < 0.8),
            np.array(n - 1),
        ][kind]
        key.append(item)
        axis += item.ndim if kind == 1 else kind not in (4, 5, 6)
    return tuple(key)


@pytest.mark.parametrize("seed", range(30))
def test_random_keys_read_and_write_as_numpy(seed):
    rng = np.random.default_rng(seed)
    host = random_array(rng, (4, 3, 5), "f4")
    device, key = cx.asarray(host), random_key(rng, host.shape)
    ours = on_device(key) if seed % 2 else key
    try:
        expected = host[key].copy()
    except IndexError:
        with pytest.raises(IndexError):
            device[ours]
        with pytest.raises(IndexError):
            device[ours] = 1
        assert_same(device, host)
        return
    before = device[ours].copy()
    value = random_array(rng, expected.shape[rng.integers(2) :], "f4")
    host[key] = device[ours] = value
    assert_same(before, expected, str(key))
    assert_same(device, host, str(key))


@pytest.mark.parametrize("dtype", ["?", "u1", "f2", "f8", "c8"])
def test_every_width_is_gathered_compacted_and_scattered(rng, dtype):
    host = random_array(rng, (70, 32), dtype)
    device, rows, mask = cx.asarray(host), rng.permutation(70)[:40], rng.random(host.shape) < 0.3
    assert_same(device[rows], host[rows])
    assert_same(device[mask], host[mask])
    device[rows], host[rows] = device[:40], host[:40].copy()
    assert_same(device, host)


def test_views_of_a_gather_and_gathers_of_a_view(rng):
    host = random_array(rng, (40, 32), "f4")
    device, rows = cx.asarray(host), rng.integers(-13, 13, 32)
    assert_same(device[::-3, 1::2][rows], host[::-3, 1::2][rows])
    assert_same(device[rows].reshape(-1)[::33], host[rows].diagonal())
    assert_same(device[rows].T + 1, host[rows].T + 1)


def test_a_gather_fuses_and_is_a_snapshot(rng):
    host, rows = random_array(rng, 100, "f4"), rng.integers(0, 100, 50)
    device, indices = cx.asarray(host), cx.asarray(rows)
    result = device[indices] * 2 + 1
    with cx.profile() as profile:
        (device[rows] * 2 + 1).wait()
    assert len(profile.kernels) == 1
    indices[:3], device[:50] = 10**9, 0
    assert_same(result, host[rows] * 2 + 1)


@pytest.mark.parametrize("size", [0, 1, 17, 8193, 300_001])
@pytest.mark.parametrize("share", [0, 0.02, 0.5, 1])
def test_masks_of_any_length_and_density(rng, size, share):
    host = rng.random(size, "f4")
    device = cx.asarray(host)
    assert_same(device[device < share], host[host < share])
    assert_same(np.flatnonzero(device < share), np.flatnonzero(host < share))


def test_assigning_a_scalar_through_a_mask_fuses(rng):
    host = random_array(rng, (9, 7), "f4")
    device = cx.asarray(host)
    with cx.profile() as profile:
        device[device < 0] = np.nan
        device.wait()
    assert (len(profile.kernels), len(profile.transfers)) == (1, 0)
    assert_same(device, np.where(host < 0, np.nan, host))


@pytest.mark.parametrize("length", [7, 70_000])
def test_the_last_of_repeated_indices_wins(rng, length):
    indices, values = rng.integers(-length, length, 50_000), random_array(rng, 50_000, "f4")
    host, device = np.zeros(length, "f4"), cx.zeros(length, "f4")
    host[indices] = values
    device[::-1][cx.asarray(indices)] = cx.asarray(values)
    assert_same(device, host[::-1])


def test_a_write_may_read_its_own_target(rng):
    host = rng.permutation(5000)
    device = cx.asarray(host)
    earlier = device + 1
    device[device] = device[::-1] * 2
    expected = host.copy()
    expected[host] = host[::-1] * 2
    assert_same(device, expected)
    assert_same(earlier, host + 1)


def test_a_device_scalar_indexes_like_a_numpy_scalar():
    device = cx.asarray(np.arange(6).reshape(3, 2))
    device[device[:, 0].argmax()][:] = -1
    assert device.tolist() == [[0, 1], [2, 3], [-1, -1]]


@pytest.mark.parametrize(
    "key",
    [
        ([3],),
        (np.array([-4]),),
        (np.array([2**32]),),
        (np.array([200], "u1"),),
        (np.array([0.0]),),
        (1.5,),
        ("a",),
        (np.ones(4, bool),),
        ([0, 1], [0, 1, 0]),
        ([0], [0], [0]),
        (..., [0], ...),
    ],
)
def test_bad_keys_raise_index_error_and_change_nothing(key):
    device = cx.ones((3, 2))
    for ours in (key, on_device(key)):
        with pytest.raises(IndexError):
            device[ours]
        with pytest.raises(IndexError):
            device[ours] = 0
    assert device.get().all()


@pytest.mark.parametrize(
    "call",
    [
        lambda a: np.take(a, [[0, -1], [5, 5]]),
        lambda a: np.take(a, 2, 1),
        lambda a: np.take(a, 7),
        lambda a: np.take(a, [], 0),
        lambda a: a.take([-9, 1, 9], -1, mode="wrap"),
        lambda a: a.take([-9, 1, 9], -1, mode="clip"),
        lambda a: np.take_along_axis(a, a.argmax(1, keepdims=True), 1),
        lambda a: np.take_along_axis(a, np.array([3, -2]), None),
        lambda a: np.nonzero(a > 0)[0],
        lambda a: np.where(a.T > 0)[1],
        lambda a: np.argwhere(a > 0),
        lambda a: np.argwhere(a[0, 0]),
        lambda a: np.compress([0, 1, 1], a, 1),
        lambda a: np.extract(a > 0, a),
        lambda a: np.put(a, [0, -1, 0, 7], [1, 2, 3]),
        lambda a: np.put(a.T, [3, 25, -22], a[0], mode="wrap"),
        lambda a: np.put_along_axis(a, a.argmax(1, keepdims=True), 0, 1),
        lambda a: np.put_along_axis(a, np.array([[0, 1, 0, 1, 3]] * 2), a[2:], 0),
        lambda a: np.putmask(a, a > 0, [1, 2, 3]),
        lambda a: np.putmask(a, a > 0, a.T),
        lambda a: np.place(a, a > 0, [1, 2, 3]),
        lambda a: np.fill_diagonal(a, [1, 2, 3]),
        lambda a: np.fill_diagonal(a.reshape(10, 2), 9, wrap=True),
        lambda a: np.choose((a > 0) * 2, [a, 5, a[0]]),
        lambda a: np.choose([[3], [-7]], a, mode="clip"),
        lambda a: np.select([a > 1, a > 0], [a, 2], -1),
        lambda a: np.delete(a, [0, -1, 0], 1),
        lambda a: np.delete(a, slice(1, None, 3)),
        lambda a: np.delete(a, a[:, 0] > 0, 0),
        lambda a: np.insert(a, -1, a[:, 0], 1),
        lambda a: np.insert(a, [1], a[:2], 0),
        lambda a: np.insert(a, [20, 3, -20, 3], [1, 2, 3, 4]),
        lambda a: np.trim_zeros(a[2] * [0, 1, 0, 1, 0]),
        lambda a: np.trim_zeros(a[2] * 0, "f"),
        lambda a: a[np.ix_(a[:, 0] > 0, [4, 0])],
        lambda a: np.unravel_index(a.argmax(), a.shape),
        lambda a: np.unravel_index(a.argmax(0), (2, 1, 3), "F"),
        lambda a: np.ravel_multi_index((a.argmax(0), [9]), (4, 5), ("raise", "wrap"), "F"),
    ],
)
def test_functions(rng, call):
    agrees(call, random_array(rng, (4, 5), "f4"))


@pytest.mark.parametrize(
    "call",
    [
        lambda a: np.take(a, [20]),
        lambda a: np.take(a, a[0]),
        lambda a: np.take(a[:0], [0], 0, mode="wrap"),
        lambda a: np.take(a, [0], mode="other"),
        lambda a: np.take_along_axis(a, a.argmax(1, keepdims=True) + 5, 1),
        lambda a: np.compress([1] * 5, a, 0),
        lambda a: np.put(a, [20], 1),
        lambda a: np.putmask(a, [True], 1),
        lambda a: np.place(a, a > 0, []),
        lambda a: np.choose(a.argmax(0) - 9, [1, 2]),
        lambda a: np.select([a], [a]),
        lambda a: np.delete(a, 4, 0),
        lambda a: np.insert(a, -5, 0, 0),
        lambda a: np.insert(a, 5, 0, 0),
        lambda a: np.unravel_index(a.argmax() + 20, a.shape),
        lambda a: a.__setitem__([0, 1], [1, 2]),
        lambda a: a.__setitem__(a > 0, a),
        lambda a: np.broadcast_to(a, a.shape).__setitem__([0], 1),
    ],
)
def test_errors(rng, call):
    refuses(call, random_array(rng, (4, 5), "f4"))


def test_indices_that_are_known_to_be_in_range_cost_no_wait():
    a, checked = cx.arange(9) * 10, cx.asarray([8, -9, 3])
    a[checked].wait()
    known = [
        checked,
        checked[1:],
        (checked + 100) % 9,
        np.argsort(-a),
        a.reshape(3, 3).argmax(1),
        *a.nonzero(),
    ]
    with cx.profile() as profile:
        results = [a[indices] for indices in known]
    assert not profile.transfers
    for result, indices in zip(results, known, strict=True):
        assert_same(result, np.arange(9)[indices.get()] * 10)


@pytest.mark.parametrize(
    "change",
    [
        lambda i: i.__setitem__(1, 9),
        lambda i: i.__iadd__(9),
        lambda i: i.__setitem__([1], 9),
        lambda i: i.__setitem__(slice(1, None), i[:-1] + 9),
        lambda i: i.view("u1").__setitem__(1, 9),
        lambda i: np.add.at(i, [0], 9),
        lambda i: cx.configure(lambda x: x.__setitem__(1, 9), i).run(i),
    ],
)
def test_indices_are_checked_again_after_a_change(change):
    a = cx.arange(9).wait()
    for _ in range(4):
        indices = cx.arange(8).wait()
        for _ in range(4):
            assert a[indices].tolist() == list(range(8))
        with pytest.raises(IndexError):
            a[:7][indices]
        change(indices)
        with pytest.raises(IndexError):
            a[indices]


def test_a_check_of_some_indices_says_nothing_of_the_others():
    a, indices = cx.arange(9).wait(), cx.asarray([1, -2, 99], "i1")
    for _ in range(4):
        assert a[indices[:2]].tolist() == [1, 7]
        with pytest.raises(IndexError):
            a[indices]
    signed = indices[:2].copy()
    a[signed]
    with pytest.raises(IndexError):
        a[signed.view("u1")]


@pytest.mark.parametrize("dtype", ["i2", "i4", "u4", "i8", "u8"])
@pytest.mark.parametrize("ufunc", [np.add, np.subtract, np.minimum, np.bitwise_xor])
def test_a_gpu_combines_crowded_integers_exactly(ufunc, dtype, rng):
    host, values, places = (
        random_array(rng, 7, dtype),
        random_array(rng, 999, dtype),
        rng.integers(-7, 7, 999),
    )
    with masked_context(is_cpu=False):
        device = cx.asarray(host)
        for target in (host, device):
            ufunc.at(target, places, values)
        assert_same(device, host)


@pytest.mark.parametrize("scalar", [np.uint8(221), np.int64(2**40), np.float32("nan")], ids=repr)
def test_a_scalar_that_does_not_fit_is_refused_as_by_numpy(scalar):
    with pytest.raises((OverflowError, ValueError)) as refusal:
        np.zeros(2, "i1")[0] = scalar
    target = cx.zeros(2, "i1")
    for value in (scalar, cx.asarray(scalar)[()]):
        with pytest.raises(refusal.type):
            target[0] = value
    target[1] = cx.asarray([3, 4]).sum()
    assert target.tolist() == [0, 7]


def test_functions_that_cast_a_scalar_as_an_array_still_wrap():
    for value in (np.int64(300), cx.asarray([300]).sum()):
        target = cx.zeros(2, "i1")
        np.copyto(target, value)
        assert target.tolist() == cx.full(2, value, "i1").tolist() == [44, 44]
