"""Saving, pickling and GGUF files."""

import io
import json
import pickle
import zipfile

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


def flipped(data, bit):
    return data[: bit // 8] + bytes([data[bit // 8] ^ 1 << bit % 8]) + data[bit // 8 + 1 :]


def test_a_flipped_bit_is_an_error_or_harmless(rng, tmp_path):
    path, values = tmp_path / "model.npz", np.arange(3000, dtype="i2")  # more than zipfile reads ahead
    cx.quant.save(path, {"w": values})
    data = path.read_bytes()
    around_values = np.r_[: 8 * 200, 8 * 6180 : 8 * len(data)]
    for bit in [*rng.choice(around_values, 1500, replace=False).tolist(), 8 * data.index(b"3000")]:
        path.write_bytes(flipped(data, bit))
        try:
            loaded = cx.quant.load(path)
        except ValueError as error:
            assert "cannot load" in str(error)
        else:
            assert_same(loaded["w"], values)


ABSURD = [None, -1, 0, 2**31, 2**63, 10**30, 1.5, float("inf"), True, "", "x", [], [[]], {}, [1] * 99]


def places(value):
    """Each container within a JSON value, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("kind", ["blocks, packed", "axis", "gguf"])
def test_an_absurd_header_is_an_error_or_gives_a_usable_array(rng, kind, tmp_path):
    path = tmp_path / "model.npz"
    cx.quant.save(path, {"w": sample(rng, kind)[0][:1, None]})
    with np.load(path) as saved:
        members = dict(saved)
    header = json.loads(members["header"].tobytes())
    for container, key in list(places(header)):
        right = container[key]
        for container[key] in ABSURD:
            np.savez(path, **members | {"header": np.frombuffer(json.dumps(header).encode(), "u1")})
            try:
                loaded = cx.quant.load(path)
            except ValueError as error:
                assert "cannot load" in str(error)
            else:
                assert all(q.get().size <= 64 for q in loaded.values())
        container[key] = right


def test_absurd_sizes_and_depths(tmp_path):
    np.savez(path := tmp_path / "model.npz", header=np.frombuffer(b"[" * 100_000, "u1"))
    with pytest.raises(ValueError, match="damaged"):
        cx.quant.load(path)
    for length in (2**50, 10**30):
        outline = {"descr": "|u1", "fortran_order": False, "shape": (length,)}
        np.lib.format.write_array_header_1_0(stream := io.BytesIO(), outline)
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("header.npy", stream.getvalue())
        with pytest.raises(ValueError, match="cannot load"):
            cx.quant.load(path)


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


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
    writer.add_array("numbers", [1, 2, 3])
    finish(writer)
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


def test_a_flipped_bit_in_a_gguf_header_raises_only_value_error(model, rng, tmp_path):
    data, bad = model[0].read_bytes(), tmp_path / "bad.gguf"
    top_of_array_length = 8 * (data.index(b"numbers") + 7 + 4 + 4 + 7)
    refused = set()
    for bit in [*rng.choice(8 * 340, 400, replace=False).tolist(), top_of_array_length]:
        bad.write_bytes(flipped(data, bit))
        try:
            cx.quant.load_gguf(bad)
        except ValueError:
            refused.add(bit)
    assert top_of_array_length in refused


def test_any_shard_gives_the_whole_model(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "model.gguf", "llama", split_max_tensors=2)
    for number in range(3):
        writer.add_tensor(f"t{number}", np.full(4, number, "f4"))
    finish(writer)
    first, second = sorted(tmp_path.iterdir())
    for path in (first, second):
        tensors = cx.quant.load_gguf(path)
        assert {name: x.tolist() for name, x in tensors.items()} == {f"t{n}": [n] * 4 for n in range(3)}
        assert tensors.metadata["general.architecture"] == "llama"
    del tensors  # Windows cannot rename a mapped file
    with pytest.raises(ValueError, match="one of 2 shards"):
        cx.quant.load_gguf(second.rename(tmp_path / "renamed.gguf"))
    with pytest.raises(FileNotFoundError, match=second.name):
        cx.quant.load_gguf(first)
    second.write_bytes(first.read_bytes())
    with pytest.raises(ValueError, match="does not hold shard 2"):
        cx.quant.load_gguf(first)
