import numpy as np
import pytest

import clarray_ext as cx
from tests.support import assert_same

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

from dask.base import tokenize  # noqa: E402
from dask.sizeof import sizeof  # noqa: E402
from distributed.protocol import deserialize_bytes, serialize_bytelist  # noqa: E402

from examples import dask_raster  # noqa: E402

DEVICE_MEMORY = 11_000_000


@pytest.fixture(scope="module")
def client():
    with dask_raster.local_cluster() as cluster, distributed.Client(cluster, set_as_default=False) as client:
        client.register_plugin(cx.dask.DevicePerWorker(memory_limit=DEVICE_MEMORY))
        yield client


OPERATIONS = {
    "elementwise": lambda x: np.where(x > 3, np.sqrt(x) * 2, x[::-1]),
    "sum": lambda x: x.sum(0),
    "mean": lambda x: x.mean(),
    "std": lambda x: x.std(1),
    "nanmean": lambda x: np.nanmean(x, 0),
    "argmax": lambda x: x.argmax(1),
    "cumsum": lambda x: x.cumsum(0),
    "matmul": lambda x: x @ x.T,
    "concatenate": lambda x: np.concatenate([x, x + 1]).reshape(4, 4, 12),
    "take": lambda x: x[[5, 0, 3], 2:],
    "mask": lambda x: x[:, 0][x[:, 0] > 4],
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_chunks_stay_on_the_device(name, rng):
    values = rng.integers(0, 9, (8, 12)).astype("f4")
    lazy = OPERATIONS[name](cx.dask.to_device(da.from_array(values, (4, 6))))
    result, expected = lazy.compute(scheduler="sync"), OPERATIONS[name](values)
    assert isinstance(result, cx.CLArray) and result.dtype == expected.dtype
    np.testing.assert_allclose(result.get(), expected, 1e-6)


def test_a_device_array_mixes_with_dask_arrays_and_threads(rng):
    values = rng.integers(0, 9, (64, 12)).astype("f4")
    x = cx.asarray(values)
    lazy = x[0] * da.from_array(x, (4, 12), asarray=False) - x
    assert isinstance(lazy, da.Array) and isinstance(lazy._meta, cx.CLArray)
    assert_same(lazy.compute(scheduler="threads", num_workers=4), values[0] * values - values)
    assert type(cx.dask.to_host(lazy).compute(scheduler="sync")) is np.ndarray


def test_sizes_tokens_and_spilling():
    x = cx.arange(10_000, dtype="i4")
    assert 40_000 <= sizeof(x) < 40_200 and sizeof(x[:10]) < 240
    assert sizeof(np.broadcast_to(x, (1000, 10_000))) < 40_200
    token = tokenize(x)
    assert token == tokenize(x + 0) != tokenize(x.get())
    x[5] = 0
    assert token != tokenize(x)
    assert_same(deserialize_bytes(b"".join(serialize_bytelist(x[::2]))), x.get()[::2])


def test_workers_take_devices_in_turn(client):
    def describe(dask_worker):
        context = cx.current_context()
        return dask_worker.name, (context.device.platform, context.pool.limit)

    devices = cx.devices()
    try:
        client.register_plugin(cx.dask.DevicePerWorker(range(len(devices)), memory_limit=DEVICE_MEMORY + 1))
        found = dict(client.run(describe).values())
    finally:
        client.register_plugin(cx.dask.DevicePerWorker(memory_limit=DEVICE_MEMORY))
    assert found == {n: (devices[n % len(devices)].platform, DEVICE_MEMORY + 1) for n in range(2)}
    with pytest.raises(ValueError, match="list of indices or names"):
        cx.dask.DevicePerWorker("gpu")


def test_chunks_move_between_workers_and_are_accounted_for(client):
    one, other = client.nthreads()
    made = client.submit(lambda: cx.arange(100_000, dtype="i4") * 2, workers=[one])
    moved = client.submit(lambda x: x[::-1] + 1, made, workers=[other])
    assert_same(moved.result(), np.arange(100_000, dtype="i4")[::-1] * 2 + 1)
    assert 400_000 <= client.nbytes([made.key], summary=False)[made.key] < 401_000


def test_the_example_matches_scipy_in_less_memory_than_the_raster(client, tmp_path):
    from scipy import ndimage

    source, target = tmp_path / "scene.npy", tmp_path / "ndvi.npy"
    dask_raster.write_scene(source, 2900)
    assert source.stat().st_size > 3 * DEVICE_MEMORY
    with client.as_current():
        mean = dask_raster.process(source, target, 200)
    expected = ndimage.median_filter(dask_raster.ndvi(*np.load(source)), 3, mode="nearest")
    np.testing.assert_array_equal(np.load(target), expected)
    assert mean == pytest.approx(expected.mean(dtype=float), rel=1e-6)
    assert all(0 < nbytes <= DEVICE_MEMORY for nbytes in client.run(dask_raster.device_memory).values())


@pytest.mark.parametrize("dtype", ["?", "u1", "f4", "c8"])
def test_chunks_are_stored_as_zarr(dtype, tmp_path):
    zarr = pytest.importorskip("zarr")
    values = np.tri(5, 6, -2, dtype)  # with chunks that are all zero, and partial ones
    cx.dask.to_device(da.from_array(values, chunks=2)).T.to_zarr(tmp_path / "a.zarr")
    np.testing.assert_array_equal(zarr.open(tmp_path / "a.zarr")[...], values.T, strict=True)
