import copy
import pickle

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import clarray_ext as cx
from clarray_ext.base.layout import Layout
from tests.support import DTYPES, assert_same, random_array


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_round_trip(dtype, rng):
    x = random_array(rng, (3, 4, 5), dtype)
    for host in (x, x.T, x[::-1, 1:, ::2], x.astype(dtype.newbyteorder()), np.broadcast_to(x[0, 0], (2, 5))):
        assert_same(cx.asarray(host), host.astype(dtype))


def test_memmap_and_masked_input(tmp_path):
    np.arange(5, dtype=">f8").tofile(tmp_path / "data")
    assert cx.asarray(np.memmap(tmp_path / "data", ">f8", "r")).max() == 4
    with pytest.raises(TypeError, match="mask"):
        cx.asarray(np.ma.array([1, 2], mask=[0, 1]))
    with pytest.raises(TypeError, match="cannot live"):
        cx.asarray(["text"])


def test_asarray_copies_only_when_it_must():
    x = cx.arange(4)
    assert cx.asarray(x) is x and cx.asarray(x, "i8", device=x.device, copy=False) is x
    cx.asarray(x, copy=True)[0] = 9
    assert x[0] == 0
    for call in (lambda: cx.asarray(x, "f4", copy=False), lambda: np.asarray(x, copy=False)):
        with pytest.raises(ValueError, match="copy"):
            call()


def test_download_is_one_transfer():
    x = cx.arange(100).wait()
    with cx.profile() as profile:
        assert np.asarray(x[10:]).tolist() == list(range(10, 100))
    assert (len(profile.transfers), len(profile.kernels)) == (1, 0)


VIEWS = [
    lambda a: a[np.int64(1)],
    lambda a: a[..., None, ::-2],
    lambda a: a[-1, 1:3, 0],
    lambda a: a[0, 0, 0, ...],
    lambda a: a[5:],
    lambda a: a.T,
    lambda a: a.transpose(1, 0, 2),
    lambda a: a.mT,
    lambda a: a.reshape(6, -1),
    lambda a: a[:, ::2].reshape(2, 2, 2, 2),
    lambda a: a[:, :, ::2].reshape(-1),
    lambda a: a[:, 1:].reshape(-1),
    lambda a: a.T.reshape(4, 6, order="F"),
    lambda a: a.T.ravel(),
    lambda a: a.T.ravel("K"),
    lambda a: a.T.ravel("A"),
    lambda a: a.flatten(),
    lambda a: a.view("f4"),
    lambda a: a[1:].view("u1")[..., 1::2],
    lambda a: a.real,
    lambda a: a[:, 1:].imag,
]


@pytest.mark.parametrize("view", VIEWS)
def test_views_alias_as_numpys_do(view):
    host = (np.arange(24) * (1 + 2j)).astype("c8").reshape(2, 3, 4)
    device = cx.asarray(host)
    ours, numpys = view(device), view(host)
    assert_same(ours, numpys)
    assert (ours.flags.c_contiguous, ours.flags["F"]) == (numpys.flags.c_contiguous, numpys.flags["F"])
    ours[...], numpys[...] = 7, 7
    assert_same(device, host)


def test_reshape_aliases_exactly_when_numpys_does(rng):
    host = np.zeros((4, 6, 2, 3))
    device = cx.asarray(host)
    for _ in range(300):
        order, key = (
            rng.permutation(4) if rng.random() < 0.5 else range(4),
            np.s_[:: rng.choice([1, 1, -1, 2])],
        )
        ours, numpys = (a.transpose(*order)[:, key] for a in (device, host))
        divisors = [n for n in range(1, 25) if numpys.size % n == 0]
        shape = (rng.choice(divisors), 1, -1)
        aliases = ours.reshape(shape)._storage is device._storage
        assert aliases == np.shares_memory(numpys.reshape(shape), host)


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (IndexError, lambda a: a[2]),
        (IndexError, lambda a: a[0, 0, 0]),
        (IndexError, lambda a: a[..., ...]),
        (ValueError, lambda a: a[::0]),
        (TypeError, lambda a: a[1.0:]),
        (ValueError, lambda a: a.reshape(4)),
        (ValueError, lambda a: a.T.reshape(6, copy=False)),
        (ValueError, lambda a: a.transpose(0, 0)),
        (ValueError, lambda a: a.__setitem__(0, [1, 2])),
        (ValueError, lambda a: np.broadcast_to(a, (2, 2, 3)).fill(1)),
        (OverflowError, lambda a: a.__setitem__(0, 256)),
        (ValueError, bool),
        (TypeError, float),
        (TypeError, hash),
        (TypeError, lambda a: a.astype(">i2")),
        (ValueError, lambda a: cx.zeros(-1)),
        (TypeError, lambda a: cx.zeros(2, "U3")),
        (MemoryError, lambda a: cx.zeros(10**15)),
        (ValueError, lambda a: cx.empty((2**40, 2**40))),
    ],
)
def test_bad_input(error, call):
    x = cx.zeros((2, 3), "u1")
    with pytest.raises(error):
        call(x)
    assert not x.any()


def test_scalars_act_like_numpys():
    x = cx.asarray([1.5, 2.0])
    total = x.sum()
    assert (float(total), int(total), f"{total:.2f}", round(total), {3.5: "found"}[total]) == (
        3.5,
        3,
        "3.50",
        4,
        "found",
    )
    assert [10, 20][x.argmax()] == 20
    assert x[: x.argmax()].tolist() == [1.5]
    assert [float(v) for v in x] == [1.5, 2] and 2 in x and x.item(1) == 2


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3), (2000,), (300, 400), (2, 900, 3)], ids=str)
def test_text_matches_numpy_and_downloads_only_what_it_prints(shape, rng):
    host = random_array(rng, shape, "f4")
    device = cx.asarray(host)
    with cx.profile() as profile:
        assert str(device) == str(host)
    assert sum(transfer.nbytes for transfer in profile.transfers) <= 4 * 36
    assert repr(cx.asarray([1, 2], "u1")) == "CLArray([1, 2], dtype=uint8)"


def test_pickle_and_copy():
    x = (cx.arange(6) * 2).reshape(2, 3).T
    for other in (pickle.loads(pickle.dumps(x)), copy.copy(x), copy.deepcopy(x)):
        assert_same(other, x.get())
        other[0] = -1
    assert x.min() == 0


@pytest.mark.parametrize(
    "make",
    [
        lambda xp: xp.zeros((2, 3), order="F"),
        lambda xp: xp.ones(3, "c8"),
        lambda xp: xp.full((2, 2), [1, 2], "f2"),
        lambda xp: xp.full_like(xp.ones((2, 3)).T, 2.5, "i4"),
        lambda xp: xp.array([1, 2], ndmin=2),
        lambda xp: xp.arange(7),
        lambda xp: xp.arange(9, -40, -3, "i1"),
        lambda xp: xp.arange(0.1, 9, 0.7),
        lambda xp: xp.arange(0.1, 9, 0.7, "f4"),
        lambda xp: xp.arange(3, 1),
        lambda xp: xp.linspace(0, np.pi, 100),
        lambda xp: xp.linspace(-1, 1, 7, endpoint=False, dtype="f4"),
        lambda xp: xp.eye(3, 4, 1, "i2"),
        lambda xp: np.zeros(3, like=xp.ones(1)),
    ],
)
def test_creation(make):
    ours, numpys = make(cx), make(np)
    assert_same(ours, numpys)
    assert ours.strides == numpys.strides or min(numpys.shape) <= 1


def test_orders_of_views_with_odd_strides(rng):
    host = np.arange(200, dtype="i4")
    device = cx.asarray(host)
    for _ in range(150):
        shape = tuple(rng.integers(1, 4, rng.integers(1, 4)).tolist())
        steps = tuple(rng.choice([0, 0, 1, 1, -1, 2, 3, -3, 6], len(shape)).tolist())
        numpys = as_strided(host[100:], shape, [4 * step for step in steps])
        ours = device._view(Layout(host.dtype, shape, steps), 100)
        for order in ("K", "A", "c", "F", None):
            label = f"{shape} {steps} {order}"
            assert_same(ours.flatten(order), numpys.flatten(order), label)
            assert np.shares_memory(ours.ravel(order), device) == np.shares_memory(
                numpys.ravel(order), host
            ), label
            assert (ours.astype("i4", order, copy=False) is ours) == (
                numpys.astype("i4", order, copy=False) is numpys
            ), label
            for copied in (lambda a, o=order: a.copy(o), lambda a, o=order: a.astype("f4", o)):
                assert _long_strides(copied(ours)) == _long_strides(copied(numpys)), label
        assert_same(ours.reshape(-1, order="A"), numpys.reshape(-1, order="A"))


def _long_strides(a):
    return [stride for n, stride in zip(a.shape, a.strides, strict=True) if n > 1]


def test_asarray_keeps_a_strided_view_under_any_order():
    x = cx.zeros(4)
    cx.asarray(x[::2], order="A")[:] = 1
    cx.asarray(x.flat)[1] = 2
    assert x.tolist() == [1, 2, 1, 0]


def test_an_unaligned_view_is_refused_clearly():
    x = cx.arange(6.0)
    assert x[2:].view(complex).tolist() == [2 + 3j, 4 + 5j]
    with pytest.raises(ValueError, match="multiples of 16 bytes"):
        x[1:5].view(complex)


def test_ravel_of_a_broadcast():
    assert cx.broadcast_to(cx.arange(3), (2, 3)).ravel("K").tolist() == [0, 1, 2, 0, 1, 2]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(3, 4), (2, 2), (3, 2), 0, ()], ids=str)
def test_resize(order, shape):
    host = np.arange(1, 7).reshape(2, 3).copy(order)
    device = cx.asarray(host)
    doubled = device * 2
    assert device.resize(shape) is host.resize(shape, refcheck=False)
    assert_same(device, host)
    assert doubled.tolist() == [[2, 4, 6], [8, 10, 12]]


def test_resize_never_detaches_a_view():
    x = cx.arange(4)
    v = x[:2]
    with pytest.raises(ValueError, match="has views"):
        x.resize(6)
    with pytest.raises(ValueError, match="does not own"):
        v.resize(3, refcheck=False)
    x.resize(6, refcheck=False)
    v[0] = 9
    x += 1
    assert (x.tolist(), v.tolist()) == ([10, 2, 3, 4, 1, 1], [10, 2])
    x.resize(1, refcheck=False)
    v[:] = 5
    assert x.tolist() == [5]
    del v
    x.resize(3)
    assert x.tolist() == [5, 0, 0]


@pytest.mark.parametrize(
    ("source", "target", "kept", "changed"),
    [
        ("i8", "u1", [0, 255], [256, -1]),
        ("i8", "u8", [0, 2**63 - 1], [-1]),
        ("u8", "i1", [127], [2**64 - 1]),
        ("i8", "f8", [-(2**63), 2**53], [2**53 + 1, 2**63 - 1]),
        ("i4", "f2", [2048], [2049, -(2**31)]),
        ("f4", "i4", [-(2.0**31), -0.0], [2.0**31, 0.5, np.nan, np.inf]),
        ("f8", "f4", [0.5, np.nan, -np.inf], [0.1, 1e300]),
        ("c16", "c8", [complex(np.nan, 1)], [0.1j]),
        ("c8", "f4", [2], [2 + 1j]),
        ("f4", "c8", [0.1, np.nan], []),
        ("?", "i1", [True, False], []),
        ("i1", "?", [0, 1, 2], []),
    ],
)
@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
def test_same_value_casting(source, target, kept, changed):
    host = np.array(kept, source)
    assert_same(cx.asarray(host).astype(target, casting="same_value"), host.astype(target))
    for value in changed:
        with pytest.raises(ValueError, match="same_value"):
            cx.asarray([value, *kept[1:]], source).astype(target, casting="same_value")


def test_slice_bounds_are_not_remembered():
    for _ in range(2):
        with cx.Context(cx.current_context().device):
            a = cx.arange(5)
            assert a[: a[2]].tolist() == [0, 1] and a[a[1] :: a[2]].tolist() == [1, 3]

    class Cursor:
        def __index__(self):
            return self.position

    cursor = Cursor()
    for cursor.position in (1, 3):
        assert len(a[:cursor]) == cursor.position


def test_explicit_transfers_are_no_implicit_downloads():
    x = cx.arange(3)
    with cx.options(downloads="raise"):
        cx.asnumpy(x)[0] = 9
        y = cx.asarray([x, x + 1])
        y[0] = [x[2], x.sum(), 7]
        y[1] = x.flat
        y.flat[:1] = [x[1]]
        assert np.add(y, [x, x]).tolist() == [[1, 4, 9], [0, 2, 4]]
