"""The text generation example on a small random model, against NumPy on the gguf package's values."""

import runpy
from pathlib import Path

import gguf
import numpy as np
import pytest
from safetensors.numpy import save_file

import clarray_ext as cx
from tests.quant.oracles import ggml_type, random_blocks
from tests.quant.test_files import finish

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "generate_text.py"))
WIDTH, HEADS, KV_HEADS, DEPTH = 256, 4, 2, 64
CONFIG = {
    "hidden_size": WIDTH,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KV_HEADS,
    "num_hidden_layers": 1,
    "rms_norm_eps": 1e-5,
    "rope_theta": 1e4,
}
# The types that files quantized as Q4_K_M, IQ4_XS and IQ3_M mostly hold, and each matrix's rows.
MATRICES = {
    "token_embd": ("q6_k", 50),
    "blk.0.attn_q": ("iq3_s", WIDTH),
    "blk.0.attn_k": ("iq3_s", KV_HEADS * DEPTH),
    "blk.0.attn_v": ("q4_k", KV_HEADS * DEPTH),
    "blk.0.attn_output": ("q4_k", WIDTH),
    "blk.0.ffn_gate": ("iq4_xs", WIDTH),
    "blk.0.ffn_up": ("iq4_xs", WIDTH),
    "blk.0.ffn_down": ("q4_k", WIDTH),
}


def logits_by_numpy(values, tokens):
    """For every position. GGUF's rotation takes each pair of neighbours as a complex number."""
    w, count = {name.removeprefix("blk.0."): x.astype("f8") for name, x in values.items()}, len(tokens)
    turns = np.exp(1j * np.outer(range(count), 1e4 ** -(np.arange(0, DEPTH, 2) / DEPTH)))[:, None]

    def normalized(x, name):
        return x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5) * w[name]

    h = normalized(x := w["token_embd"][tokens], "attn_norm")
    q, k, v = ((h @ w[f"attn_{part}"].T).reshape(count, -1, DEPTH) for part in "qkv")
    q, k = ((part.view("c16") * turns).view("f8") for part in (q, k))
    k, v = (part.repeat(HEADS // KV_HEADS, axis=1) for part in (k, v))
    scores = np.tril(np.exp(np.einsum("thd,shd->hts", q, k) / DEPTH**0.5))
    mixed = np.einsum("hts,shd->thd", scores / scores.sum(2, keepdims=True), v)
    h = normalized(x := x + mixed.reshape(count, -1) @ w["attn_output"].T, "ffn_norm")
    gate = h @ w["ffn_gate"].T
    x = x + (gate * (1 + np.tanh(gate / 2)) / 2 * (h @ w["ffn_up"].T)) @ w["ffn_down"].T
    return normalized(x, "output_norm") @ w["token_embd"].T


@pytest.fixture
def model(rng, tmp_path):
    writer, values = gguf.GGUFWriter(tmp_path / "model.gguf", "llama"), {}
    for name, (kind, rows) in MATRICES.items():
        raw, values[name] = random_blocks(rng, kind, (rows, WIDTH))
        writer.add_tensor(f"{name}.weight", raw, raw_dtype=ggml_type(kind))
    for name in ("blk.0.attn_norm", "blk.0.ffn_norm", "output_norm"):
        values[name] = rng.random(WIDTH, "f4") / 1000  # random blocks are large
        writer.add_tensor(f"{name}.weight", values[name])
    finish(writer)
    return tmp_path / "model.gguf", values


def test_a_gguf_file_gives_the_logits_of_its_dequantized_weights(model):
    path, values = model
    weights = EXAMPLE["from_gguf"](path, CONFIG)
    assert [weights[2][0][part].scheme for part in ("attn_q", "ffn_up")] == ["iq3_s", "iq4_xs"]
    llama, tokens = EXAMPLE["Llama"](CONFIG, *weights, 8), [3, 41, 7, 7, 20]
    found = [llama.logits(cx.asarray(tokens[a:b]), a).get() for a, b in [(0, 3), (3, 4), (4, 5)]]
    expected = logits_by_numpy(values, tokens)[2:]
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


def test_generating_from_safetensors(model, tmp_path):
    values = model[1]
    tensors = {"model.embed_tokens.weight": values["token_embd"], "model.norm.weight": values["output_norm"]}
    for part, name in EXAMPLE["LAYER"].items():
        x = values[f"blk.0.{part}"]
        if part in ("attn_q", "attn_k"):
            x = x.reshape(-1, DEPTH // 2, 2, WIDTH).swapaxes(1, 2).reshape(x.shape)
        tensors[f"model.layers.0.{name}.weight"] = x
    save_file(tensors, tmp_path / "model.safetensors")
    llama = EXAMPLE["Llama"](CONFIG, *EXAMPLE["from_safetensors"](tmp_path, CONFIG), 8)
    answer = list(EXAMPLE["generate"](llama, [3], 4, stop=-1))
    assert answer == logits_by_numpy(values, [3, *answer[:-1]]).argmax(1).tolist()
