"""Saving, pickling and GGUF files."""

import json
import pickle

import gguf
import numpy as np
import pytest

import clarray_ext as cx
from tests.quant.oracles import KINDS, ggml_type, random_blocks, sample
from tests.support import assert_same


def test_round_trip(rng, tmp_path):
    arrays = {kind: sample(rng, kind)[0] for kind in KINDS}
    arrays |= {"odd/é": cx.quantize([-1, 0.5, 1], "int4"), "view": arrays["gguf"][::-2, 40:].T}
    cx.quant.save(tmp_path / "model", arrays | {"header": np.arange(3)})
    loaded = cx.quant.load(tmp_path / "model")
    assert_same(loaded.pop("header"), np.arange(3))
    assert list(loaded) == list(arrays)
    for name, q in arrays.items():
        assert repr(loaded[name]) == repr(q)
        assert_same(loaded[name].dequantize(), q.get(), name)


def test_version_1_as_documented(tmp_path):
    entry = {"name": "w", "scheme": "int4", "shape": [3], "axis": None, "block_size": None}
    header = {"format": "clarray_ext.quant", "version": 1, "arrays": [entry]}
    members = {"0.codes": np.array([0xF1, 0x07], "u1"), "0.scale": np.float32(2), "0.zero_point": np.int8(1)}
    np.savez(tmp_path / "old.npz", header=np.frombuffer(json.dumps(header).encode(), "u1"), **members)
    loaded = cx.quant.load(tmp_path / "old.npz")
    assert loaded["w"].get().tolist() == [0, -4, 12]
    cx.quant.save(tmp_path / "new.npz", loaded)
    with np.load(tmp_path / "new.npz", allow_pickle=False) as saved:
        assert json.loads(saved["header"].tobytes()) == header
        for name, values in members.items():
            np.testing.assert_array_equal(saved[name], values, strict=True)


@pytest.mark.parametrize("kind", ["blocks, packed", "gguf"])
def test_pickles_stay_packed(rng, kind):
    q, values = sample(rng, kind, (64, 256))
    data = pickle.dumps(q)
    assert len(data) < q.nbytes + 1000 < values.nbytes / 5
    assert len(pickle.dumps(q[:8])) < q.nbytes / 8 + 1000
    assert_same(pickle.loads(data).dequantize(), values)


def test_a_failed_save_leaves_the_old_file(rng, tmp_path):
    path, (q, _) = tmp_path / "model.npz", sample(rng, "tensor")
    cx.quant.save(path, {"w": q})
    before = path.read_bytes()
    for arrays in ({"v": q, "bad": np.array([None])}, {1: q}, [q]):
        with pytest.raises(TypeError):
            cx.quant.save(path, arrays)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_damaged_files(rng, tmp_path):
    path, bad = tmp_path / "model.npz", tmp_path / "bad.npz"
    cx.quant.save(path, {"w": sample(rng, "gguf")[0]})
    bad.write_bytes(path.read_bytes()[:300])
    with pytest.raises(ValueError, match="truncated"):
        cx.quant.load(bad)
    with np.load(path) as saved:
        members = dict(saved)
    for old, new, cause in [
        ('"version": 1', '"version": 2', "has version 2"),
        ("q4_0", "q9_9", "unknown scheme"),
        ("q4_0", "q8_0", "bytes"),
        ("q4_0", "qasymm8", "lacks a part"),
        ('"starts": [0, 0]', '"starts": [1, 0]', "does not lie inside"),
    ]:
        header = members["header"].tobytes().replace(old.encode(), new.encode())
        np.savez(bad, **members | {"header": np.frombuffer(header, "u1")})
        with pytest.raises(ValueError, match=cause):
            cx.quant.load(bad)


@pytest.fixture
def model(rng, tmp_path):
    """A GGUF file from the gguf package's writer, and its tensors' values."""
    writer, values = gguf.GGUFWriter(tmp_path / "model.gguf", "llama"), {}
    values["norm"] = rng.standard_normal(7).astype("f2")
    writer.add_tensor("norm", values["norm"])
    writer.add_tensor("ternary", np.zeros((1, 66), "u1"), raw_dtype=ggml_type("tq2_0"))
    raw = gguf.quants.quantize(rng.standard_normal((2, 5)).astype("f4"), ggml_type("bf16"))
    writer.add_tensor("bf16", raw, raw_dtype=ggml_type("bf16"))
    values["bf16"] = gguf.quants.dequantize(raw, ggml_type("bf16"))
    for name in ("q4_0", "q4_k"):
        raw, values[name] = random_blocks(rng, name, (2, 3, 256))
        writer.add_tensor(name, raw, raw_dtype=ggml_type(name))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return tmp_path / "model.gguf", values


def test_gguf_uploads_packed_bytes_on_demand(model):
    path, values = model
    with cx.profile() as p:
        tensors = cx.quant.load_gguf(path)
        assert len(tensors) == 5 and "ternary" in tensors and "other" not in tensors
        assert tensors.describe("q4_k") == ("q4_k", (2, 3, 256))
        assert tensors.metadata["general.architecture"] == "llama"
        assert not p.transfers
        q = tensors["q4_k"]
    assert [event.nbytes for event in p.transfers] == [q.nbytes] == [6 * 144]
    for name, expected in values.items():
        np.testing.assert_array_equal(tensors[name].get(), expected, strict=True)
    with pytest.raises(TypeError, match=r"'ternary'.* unsupported type tq2_0"):
        tensors["ternary"]


def test_damaged_gguf(model, tmp_path):
    data, bad = model[0].read_bytes(), tmp_path / "bad.gguf"
    for length in (4, 6, 20, 70, 150, 400, len(data) - 40):
        bad.write_bytes(data[:length])
        with pytest.raises(ValueError, match="truncated"):
            cx.quant.load_gguf(bad)
    bad.write_bytes(b"")
    with pytest.raises(ValueError, match="not a GGUF file"):
        cx.quant.load_gguf(bad)
