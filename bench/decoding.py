"""Greedy decoding with random q4_0 weights in a Llama's shape, under `cx.jit`.

    python -m bench.decoding 7b torch        # against float16 with CUDA graphs; needs 20 GB on the GPU
    python -m bench.decoding 1b llama.cpp    # against `llama-bench`, which must be on the PATH, on all cores

Each token is read by the host before the next is begun. Every layer has its own copy of one layer's weights.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import gguf
import numpy as np

import clarray_ext as cx

TOKENS, EPSILON, THETA = 128, 1e-5, 1e4
Weights = dict[str, np.ndarray]  # the bytes of q4_0 matrices
Step = Callable[[int, int], Any]  # from a token and its position to the logits of the next, and that token


class Shape(NamedTuple):
    layers: int
    width: int
    heads: int
    kv_heads: int
    hidden: int
    vocabulary: int

    @property
    def depth(self) -> int:
        return self.width // self.heads


SHAPES = {
    "135m": Shape(30, 576, 9, 3, 1536, 49152),  # SmolLM2
    "1b": Shape(22, 2048, 32, 4, 5632, 32000),  # TinyLlama
    "7b": Shape(32, 4096, 32, 32, 11008, 32000),  # Llama 2
}
LAYER = ("qkv", "attn_output", "gate_up", "ffn_down")


def random_weights(shape: Shape) -> Weights:
    rng = np.random.default_rng(0)

    def matrix(rows: int, length: int) -> np.ndarray:
        blocks = np.frombuffer(rng.bytes(rows * length // 32 * 18), "<f2").reshape(rows, -1, 9).copy()
        blocks[..., 0] = rng.choice([-0.2, 0.2], blocks.shape[:2]) / length**0.5
        return blocks.view(np.uint8).reshape(rows, -1)

    return {
        "token_embd": matrix(shape.vocabulary, shape.width),
        "output": matrix(shape.vocabulary, shape.width),
        "qkv": matrix((shape.heads + 2 * shape.kv_heads) * shape.depth, shape.width),
        "attn_output": matrix(shape.width, shape.width),
        "gate_up": matrix(2 * shape.hidden, shape.width),
        "ffn_down": matrix(shape.width, shape.hidden),
    }


def upload(raw: np.ndarray) -> cx.QuantizedArray:
    return cx.quant.from_blocks(raw, "q4_0", (len(raw), raw.shape[1] // 18 * 32))


def rotations(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    angles = np.outer(np.arange(TOKENS), THETA ** -(np.arange(0, shape.depth, 2) / shape.depth)).astype("f4")
    return np.hstack([np.cos(angles)] * 2), np.hstack([-np.sin(angles), np.sin(angles)])


def ours(shape: Shape, weights: Weights) -> Step:
    w = {name: upload(raw) for name, raw in weights.items()}
    layers = [[w[name].copy() for name in LAYER] for _ in range(shape.layers)]
    caches = [cx.zeros((2, shape.kv_heads, TOKENS, shape.depth), np.float16) for _ in layers]
    gain, (cos, sin) = cx.asarray(np.ones(shape.width, "f4")), map(cx.asarray, rotations(shape))
    is_key = cx.asarray([True, False]).reshape(2, 1, 1)

    def normalize(x: Any) -> Any:
        return x * (x @ x / len(x) + EPSILON) ** -0.5 * gain

    @cx.jit(dynamic=("token", "pos"))
    def step(token: int, pos: int) -> Any:
        def rotate(y: Any) -> Any:
            return y * cos[pos] + np.roll(y, shape.depth // 2, axis=-1) * sin[pos]

        x = w["token_embd"][token].dequantize()
        for (qkv, output, gate_up, down), cache in zip(layers, caches, strict=True):
            heads = (normalize(x) @ qkv.T).reshape(-1, 1, shape.depth)
            q, kv = heads[: shape.heads], heads[shape.heads :].reshape(2, -1, shape.depth)
            cache[:, :, pos] = np.where(is_key, rotate(kv), kv)
            x = x + cx.nn.attention(rotate(q), *cache, length=pos + 1).ravel() @ output.T
            gate, up = np.split(normalize(x) @ gate_up.T, 2)
            x = x + (cx.swish(gate) * up) @ down.T
        logits = normalize(x) @ w["output"].T
        return logits, logits.argmax()

    return step


def pytorch(shape: Shape, weights: Weights) -> Step:
    import torch
    from torch.nn import functional as F

    half = {"device": "cuda", "dtype": torch.half}
    w = {name: torch.tensor(upload(raw).astype(np.float16).get(), **half) for name, raw in weights.items()}
    layers = [[w[name].clone() for name in LAYER] for _ in range(shape.layers)]
    caches = [torch.zeros(2, 1, shape.kv_heads, TOKENS, shape.depth, **half) for _ in layers]
    gain, tables = torch.ones(shape.width, **half), torch.tensor(np.stack(rotations(shape)), **half)
    token, pos = torch.zeros(2, 1, dtype=torch.long, device="cuda")
    slots, rotated = torch.arange(TOKENS, device="cuda"), shape.heads + shape.kv_heads

    def normalize(x: Any) -> Any:
        return F.rms_norm(x, gain.shape, gain, EPSILON)

    def forward() -> Any:
        x, (cos, sin) = w["token_embd"][token], tables[:, pos]
        mask = torch.zeros(1, TOKENS, **half).masked_fill(slots > pos, -torch.inf)
        for (qkv, output, gate_up, down), (keys, values) in zip(layers, caches, strict=True):
            heads = F.linear(normalize(x), qkv).view(1, -1, 1, shape.depth)
            qk = torch.addcmul(heads[:, :rotated] * cos, heads[:, :rotated].roll(shape.depth // 2, -1), sin)
            keys.index_copy_(2, pos, qk[:, shape.heads :])
            values.index_copy_(2, pos, heads[:, rotated:])
            is_grouped = shape.heads != shape.kv_heads
            mixed = F.scaled_dot_product_attention(
                qk[:, : shape.heads], keys, values, mask, enable_gqa=is_grouped
            )
            x = x + F.linear(mixed.view(1, -1), output)
            gate, up = F.linear(normalize(x), gate_up).chunk(2, -1)
            x = x + F.linear(F.silu(gate) * up, down)
        logits = F.linear(normalize(x), w["output"])[0]
        return logits, logits.argmax()

    forward()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        results = forward()

    def step(new_token: int, new_pos: int) -> Any:
        token.fill_(new_token)
        pos.fill_(new_pos)
        graph.replay()
        return results

    return step


def llama_cpp(shape: Shape, weights: Weights, threads: int) -> float:
    """Its tokens a second, on a file with these weights."""
    edges = shape.depth * np.cumsum([shape.heads, shape.kv_heads])
    parts = dict(zip(("attn_q", "attn_k", "attn_v"), np.split(weights["qkv"], edges), strict=True))
    parts |= dict(zip(("ffn_gate", "ffn_up"), np.split(weights["gate_up"], 2), strict=True))
    parts |= {name: weights[name] for name in ("attn_output", "ffn_down")}
    parts |= dict.fromkeys(("attn_norm", "ffn_norm"), gain := np.ones(shape.width, "f4"))
    tensors = {f"blk.{n}.{name}": part for n in range(shape.layers) for name, part in parts.items()}
    tensors |= {"token_embd": weights["token_embd"], "output": weights["output"], "output_norm": gain}
    with tempfile.TemporaryDirectory() as folder:
        writer = gguf.GGUFWriter(path := f"{folder}/model.gguf", "llama")
        writer.add_block_count(shape.layers)
        writer.add_context_length(4 * TOKENS)
        writer.add_embedding_length(shape.width)
        writer.add_feed_forward_length(shape.hidden)
        writer.add_head_count(shape.heads)
        writer.add_head_count_kv(shape.kv_heads)
        writer.add_layer_norm_rms_eps(EPSILON)
        writer.add_vocab_size(shape.vocabulary)
        writer.add_tokenizer_model("none")
        for name, tensor in tensors.items():
            kind = gguf.GGMLQuantizationType.Q4_0 if tensor.dtype == np.uint8 else None
            writer.add_tensor(f"{name}.weight", tensor, raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        command = f"llama-bench -p 0 -n {TOKENS} -t {threads} -r 3 -o json -m".split()
        report = subprocess.run([*command, path], check=True, stdout=subprocess.PIPE).stdout
    return float(np.median(json.loads(report)[0]["samples_ts"]))


def tokens_a_second(step: Step) -> float:
    """The median of three runs."""
    int(step(1, 1)[1])  # builds the kernels
    rates = []
    for _ in range(3):
        token, start = 1, time.perf_counter()
        for pos in range(TOKENS):
            token = int(step(token, pos)[1])
        rates.append(TOKENS / (time.perf_counter() - start))
    return float(np.median(rates))


def logits_after_a_few_tokens(step: Step) -> np.ndarray:
    return np.array([step(token, pos)[0].tolist() for pos, token in enumerate((5, 70, 900))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("peer", nargs="?", choices=["torch", "llama.cpp"])
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="for llama.cpp")
    options = parser.parse_args()
    weights = random_weights(shape := SHAPES[options.shape])
    rate = tokens_a_second(step := ours(shape, weights))
    print(f"{cx.zeros(0).device}: {rate:.1f} tokens a second", flush=True)
    if options.peer == "torch":
        peer = tokens_a_second(theirs := pytorch(shape, weights))
        found, wanted = map(logits_after_a_few_tokens, (step, theirs))
        print(f"The logits differ by {np.linalg.norm(found - wanted) / np.linalg.norm(wanted):.2%}")
    elif options.peer:
        peer = llama_cpp(shape, weights, options.threads)
    if options.peer:
        print(f"{options.peer}: {peer:.1f} tokens a second. Ours is {rate / peer:.2f}x that")


if __name__ == "__main__":
    main()
