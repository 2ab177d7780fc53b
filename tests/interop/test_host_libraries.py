"""Files, pickle, DLPack, Pillow and matplotlib. A host fallback on the way would be an error."""

import copy
import io
import pickle

import numpy as np
import pytest

import clarray_ext as cx
from tests.support import DTYPES, assert_same, random_array


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_round_trips_keep_every_dtype(dtype, rng, tmp_path):
    values = random_array(rng, (3, 5), dtype).T
    x = cx.asarray(values)
    np.save(tmp_path / "x.npy", x)
    assert_same(cx.load(tmp_path / "x.npy"), values)
    assert_same(x, np.load(tmp_path / "x.npy"))
    assert_same(pickle.loads(pickle.dumps(x)), values)
    assert_same(cx.from_dlpack(values), values)
    assert_same(x, np.from_dlpack(x))


def test_archives_text_and_memory_maps(tmp_path):
    x = cx.arange(6, dtype="i4")[::-2] * 2
    np.savez_compressed(tmp_path / "x.npz", x, named=x[1:], host=np.ones(1))
    with cx.load(tmp_path / "x.npz") as archive:
        assert {k: v.tolist() for k, v in archive.items()} == {
            "arr_0": [10, 6, 2],
            "named": [6, 2],
            "host": [1],
        }
    np.savetxt(text := io.StringIO(), x, fmt="%d")
    assert text.getvalue().split() == ["10", "6", "2"]
    cx.save(tmp_path / "x.npy", x)
    assert isinstance(cx.load(tmp_path / "x.npy", "r"), np.memmap)


def test_copies_are_independent_and_pickle_can_go_out_of_band():
    x, buffers = cx.arange(1000, dtype="i4") * 2, []
    stream = pickle.dumps(x, protocol=5, buffer_callback=buffers.append)
    with cx.profile() as p:
        deep = copy.deepcopy({"x": x, "again": x})
    assert not p.transfers and deep["x"] is deep["again"] and len(stream) < 500
    x[:] = 0
    for other in (deep["x"], pickle.loads(stream, buffers=buffers)):
        assert_same(other, np.arange(1000, dtype="i4") * 2)


def test_dlpack_never_pretends_to_share():
    x = cx.zeros(3, "f4")
    np.from_dlpack(x, device="cpu", copy=True)[0] = 1
    assert x.tolist() == [0, 0, 0] and cx.from_dlpack(x, copy=False) is x
    for refused in (
        lambda: np.from_dlpack(x, copy=False),
        lambda: x.__dlpack__(dl_device=(2, 0)),
        lambda: cx.from_dlpack(np.zeros(3), copy=False),
    ):
        with pytest.raises(BufferError):
            refused()


def test_pytorch(rng):
    torch = pytest.importorskip("torch")
    values = random_array(rng, (4, 6), "f4")
    tensor = torch.from_dlpack((cx.asarray(values) * 2)[::-1].T)
    assert torch.equal(tensor, torch.tensor(values).flip(0).T * 2)
    x = cx.from_dlpack(tensor[1::2])
    tensor.zero_()
    assert_same(x, (values * 2)[::-1].T[1::2])


def test_pillow(rng):
    from PIL import Image, ImageOps

    image = Image.fromarray(random_array(rng, (20, 30, 3), "u1"))
    assert Image.fromarray((255 - cx.asarray(image)).get()) == ImageOps.invert(image)


@pytest.mark.parametrize(
    "draw",
    [
        lambda axes, x: axes.imshow(x),
        lambda axes, x: axes.plot(x[0], x[1:3].T * 2),
        lambda axes, x: axes.scatter(x[0], x[1], c=x[2]),
        lambda axes, x: axes.hist(x.ravel()),
        lambda axes, x: axes.contourf(x),
    ],
    ids=["imshow", "plot", "scatter", "hist", "contourf"],
)
def test_matplotlib_draws_the_same_picture(draw, rng):
    from matplotlib.figure import Figure

    def picture(array):
        figure, file = Figure((2, 2), 50), io.BytesIO()
        draw(figure.subplots(), array)
        figure.savefig(file, format="rgba")
        return file.getvalue()

    values = random_array(rng, (12, 16), "f4")
    assert picture(cx.asarray(values)) == picture(values)
