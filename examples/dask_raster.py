"""A vegetation index for a raster that is larger than the memory it is processed in.

Two uint16 bands are read from disk chunk by chunk. On each worker's device they become NDVI, which is
despeckled with a 3x3 median across chunk borders and written back to disk.

    python examples/dask_raster.py --side 8192 --chunk 1024 --device-memory 96
"""

import argparse
import tempfile
import time
from pathlib import Path

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from numpy.lib.format import open_memmap

import clarray_ext as cx


def ndvi(red, nir):
    """Plain NumPy, which serves for host arrays, device arrays and Dask arrays of either."""
    red, nir = red.astype(np.float32), nir.astype(np.float32)
    return np.clip((nir - red) / (nir + red + 1), -1, 1)


def despeckle(chunk):
    return cx.image.median_filter(chunk, 3, mode="nearest")


def write_scene(path, side):
    """Smooth fields with sensor noise, as (red, near infrared)."""
    scene, rng = open_memmap(path, "w+", np.uint16, (2, side, side)), np.random.default_rng(0)
    across = np.sin(np.arange(side, dtype=np.float32) / 90)
    for top in range(0, side, 256):
        lush = np.outer(across[top : top + 256], across)
        for band, level in enumerate((2000 - 1200 * lush, 3000 + 2000 * lush)):
            scene[band, top : top + 256] = level + rng.integers(0, 400, lush.shape, np.uint16)


def window(block_info):
    return tuple(slice(*span) for span in block_info["array-location"])


def read_block(path, band, block_info):
    return np.array(np.load(path, "r")[band][window(block_info[None])])


def write_block(chunk, path, block_info):
    """Returns the chunk's sum, so that one pass gives both the file and the mean."""
    np.load(path, "r+")[window(block_info[0])] = chunk.get()
    return chunk.sum(keepdims=True).get().astype(np.float64)


def process(source, target, chunk):
    """Writes the filtered index to `target`, and returns its mean."""
    shape = np.load(source, "r").shape[1:]
    open_memmap(target, "w+", np.float32, shape)
    chunks, meta = da.core.normalize_chunks(chunk, shape), np.empty((0, 0), np.uint16)
    red, nir = (
        cx.dask.to_device(da.map_blocks(read_block, source, band, chunks=chunks, meta=meta))
        for band in (0, 1)
    )
    index = ndvi(red, nir).map_overlap(despeckle, depth=1, boundary="none")
    sums = index.map_blocks(write_block, target, chunks=(1, 1), meta=np.empty((0, 0)))
    return sums.sum().compute() / index.size


def device_memory():
    return cx.current_context().pool.reserved_bytes


def local_cluster():
    """Two worker processes that listen on this machine only."""
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # a status server runs even with no dashboard
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--side", type=int, default=8192, help="of the square raster, in pixels")
    parser.add_argument("--chunk", type=int, default=512, help="side of a chunk, in pixels")
    parser.add_argument("--device-memory", type=int, default=96, help="limit for each worker, in MB")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, local_cluster() as cluster, Client(cluster) as client:
        client.register_plugin(cx.dask.DevicePerWorker(memory_limit=args.device_memory * 10**6))
        source, target = Path(folder, "scene.npy"), Path(folder, "ndvi.npy")
        write_scene(source, args.side)
        start = time.perf_counter()
        mean = process(source, target, args.chunk)
        print(f"mean NDVI {mean:.4f}, in {time.perf_counter() - start:.1f} s")
        print(f"read {source.stat().st_size / 1e6:.0f} MB and wrote {target.stat().st_size / 1e6:.0f} MB")
        for worker, nbytes in client.run(device_memory).items():
            print(f"{worker} took {nbytes / 1e6:.0f} MB of device memory, of {args.device_memory} MB allowed")


if __name__ == "__main__":
    main()
