"""Saving, pickling, and GGUF and safetensors files."""

import io
import json
import pickle
import re
import sys
import zipfile
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

import clarray_ext as cx
from clarray_ext.quant import model_files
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
    writer.add_tensor("scratch", np.zeros((1, 292), "u1"), raw_dtype=ggml_type("q8_k"))
    raw = gguf.quants.quantize(rng.standard_normal((2, 5)).astype("f4"), ggml_type("bf16"))
    writer.add_tensor("bf16", raw, raw_dtype=ggml_type("bf16"))
    values["bf16"] = gguf.quants.dequantize(raw, ggml_type("bf16"))
    for name in ("iq3_s", "q4_k"):
        raw, values[name] = random_blocks(rng, name, (2, 3, 256))
        writer.add_tensor(name, raw, raw_dtype=ggml_type(name))
    writer.add_array("numbers", [1, 2, 3])
    finish(writer)
    return tmp_path / "model.gguf", values


def test_gguf_uploads_packed_bytes_on_demand(model):
    path, values = model
    with cx.profile() as p:
        tensors = cx.quant.load_gguf(path)
        assert len(tensors) == 5 and "scratch" in tensors and "other" not in tensors
        assert tensors.describe("q4_k") == ("q4_k", (2, 3, 256))
        assert tensors.metadata["general.architecture"] == "llama"
        assert not p.transfers
        q = tensors["q4_k"]
    assert [event.nbytes for event in p.transfers] == [q.nbytes] == [6 * 144]
    for name, expected in values.items():
        np.testing.assert_array_equal(tensors[name].get(), expected, strict=True)
    with pytest.raises(TypeError, match=r"'scratch'.* unsupported type q8_k"):
        tensors["scratch"]


def test_bfloat16_can_stay(model):
    path, values = model
    kept = cx.quant.load_gguf(path, keep_bfloat16=True)["bf16"]
    np.testing.assert_array_equal(kept.get(), values["bf16"].astype(ml_dtypes.bfloat16), strict=True)


def test_a_type_newer_than_the_package_stops_no_other_tensor(model):
    path, values = model
    data = bytearray(path.read_bytes())
    data[data.index(b"scratch") + 7 + 4 + 2 * 8] = 250
    path.write_bytes(data)
    tensors = cx.quant.load_gguf(path)
    assert tensors.describe("scratch") == ("number 250", (1, 256))
    with pytest.raises(TypeError, match="unsupported type number 250"):
        tensors["scratch"]
    for name, tensor in tensors.load(values).items():
        np.testing.assert_array_equal(tensor.get(), values[name], strict=True)


def test_a_slow_load_shows_progress(model, monkeypatch, capsys):
    tensors = cx.quant.load_gguf(model[0])
    tensors.load(["norm"])
    monkeypatch.setattr(model_files, "QUIET_SECONDS", 0)
    tensors.load(["norm"], progress=False)
    assert not capsys.readouterr().err
    assert list(tensors.load(model[1])) == list(model[1])
    assert "model.gguf: 100%" in capsys.readouterr().err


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


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("kind", ["gguf", "safetensors"])
def test_tensors_do_not_pile_up_on_the_host(kind, tmp_path):
    path, arrays = tmp_path / f"model.{kind}", {f"t{n}": np.full(1 << 21, n, "f4") for n in range(12)}
    if kind == "gguf":
        writer = gguf.GGUFWriter(path, "llama")
        for name, values in arrays.items():
            writer.add_tensor(name, values)
        finish(writer)
    else:
        save_file(arrays, path)

    def resident():
        return 1024 * int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    tensors = getattr(cx.quant, f"load_{kind}")(path)
    assert tensors["t0"][5] == 0
    before = resident()
    assert [float(tensors[name][5]) for name in arrays] == [*range(12)]
    assert resident() - before < 4 * arrays["t0"].nbytes


@pytest.mark.skipif(sys.platform == "win32", reason="an open file cannot shrink there")
def test_a_file_that_shrinks_after_it_is_opened(model, shards):
    for path, load, name in [
        (model[0], cx.quant.load_gguf, "q4_k"),
        (shards[0] / "m-00002-of-00002.safetensors", cx.quant.load_safetensors, "half"),
    ]:
        tensors = load(path)
        path.write_bytes(path.read_bytes()[:20])
        with pytest.raises(ValueError, match=name):
            tensors[name]


@pytest.fixture
def shards(rng, tmp_path):
    """A folder with a model in two safetensors files and their index, and its tensors."""
    (folder := tmp_path / "model").mkdir()
    first = {"brain": rng.standard_normal((2, 3)).astype(ml_dtypes.bfloat16), "step": np.array(7)}
    second = {"half": rng.standard_normal(5).astype("f2"), "none": np.ones((0, 2), bool)}
    homes = {}
    for number, arrays in enumerate((first, second), 1):
        save_file(arrays, folder / (name := f"m-0000{number}-of-00002.safetensors"), {"format": "np"})
        homes |= dict.fromkeys(arrays, name)
    (folder / "m.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))
    return folder, first | second


def test_safetensors_by_folder_index_or_shard(shards):
    folder, arrays = shards
    for path in (folder, *folder.iterdir()):
        with cx.profile() as p:
            tensors = cx.quant.load_safetensors(path)
            assert tensors.describe("brain") == ("bf16", (2, 3)) and tensors.metadata == {"format": "np"}
        assert not p.transfers and set(tensors) == set(arrays)
        for name, tensor in tensors.load().items():
            np.testing.assert_array_equal(tensor.get(), arrays[name], strict=True)
    (folder / "m.safetensors.index.json").unlink()
    assert len(cx.quant.load_safetensors(folder)) == 4
    save_file({"eight": np.ones(2, ml_dtypes.float8_e5m2), "x": np.ones(2)}, folder / "other.safetensors")
    with pytest.raises(ValueError, match="several models"):
        cx.quant.load_safetensors(folder)
    other = cx.quant.load_safetensors(folder / "other.safetensors")
    assert other["x"].tolist() == [1, 1]
    with pytest.raises(TypeError, match=r"'eight'.* unsupported type f8_e5m2"):
        other["eight"]
    with pytest.raises(KeyError):
        other["brain"]


def test_damaged_safetensors(shards, tmp_path):
    first, second, index = sorted(shards[0].iterdir())
    for text, cause in [
        ("{", "no index"),
        ('{"weight_map": 3}', "no index"),
        (f'{{"weight_map": {{"half": "../model/{second.name}"}}}}', "no index"),
        (f'{{"weight_map": {{"lost": "{second.name}"}}}}', "'lost', which no shard holds"),
    ]:
        (bad := index.with_name("bad.json")).write_text(text)
        with pytest.raises(ValueError, match=cause):
            cx.quant.load_safetensors(bad)
    for data, cause in [
        (second.read_bytes()[:-1], "truncated"),
        (b"", "truncated"),
        (first.read_bytes(), "repeats"),
    ]:
        second.write_bytes(data)
        with pytest.raises(ValueError, match=f"{second.name}.*{cause}"):
            cx.quant.load_safetensors(first)
    second.unlink()
    for path in (first, index):
        with pytest.raises(FileNotFoundError, match=second.name):
            cx.quant.load_safetensors(path)
    with pytest.raises(FileNotFoundError, match=r"no \.safetensors file"):
        cx.quant.load_safetensors(tmp_path)
