"""Text generation with SmolLM2-135M-Instruct, in NumPy syntax under `cx.jit`.

    pip install 'clarray-ext[weights]'
    python examples/generate_text.py "Why is the sky blue?"
    python examples/generate_text.py "Why is the sky blue?" --scheme q8_0
    python examples/generate_text.py "Why is the sky blue?" --gguf SmolLM2-135M-Instruct-Q4_K_M.gguf

The first run downloads the model (270 MB), which Hugging Face publishes under Apache 2.0.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np

import clarray_ext as cx

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT = (
    "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face<|im_end|>\n"
    "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
)
# Each layer's tensors, by their names in GGUF and in safetensors.
LAYER = {
    "attn_norm": "input_layernorm",
    "attn_q": "self_attn.q_proj",
    "attn_k": "self_attn.k_proj",
    "attn_v": "self_attn.v_proj",
    "attn_output": "self_attn.o_proj",
    "ffn_norm": "post_attention_layernorm",
    "ffn_gate": "mlp.gate_proj",
    "ffn_up": "mlp.up_proj",
    "ffn_down": "mlp.down_proj",
}


class Llama:
    def __init__(self, config, embedding, norm, layers, length):
        """It has room for `length` tokens."""
        self.embedding, self.norm, self.layers, self.epsilon = embedding, norm, layers, config["rms_norm_eps"]
        self.depth = depth = config["hidden_size"] // config["num_attention_heads"]
        shape = (config["num_key_value_heads"], length, depth)
        self.caches = [(cx.zeros(shape, np.float32), cx.zeros(shape, np.float32)) for _ in layers]
        angles = np.outer(np.arange(length), config["rope_theta"] ** -(np.arange(0, depth, 2) / depth))
        self.cos = cx.asarray(np.hstack([np.cos(angles), np.cos(angles)]), np.float32)
        self.sin = cx.asarray(np.hstack([-np.sin(angles), np.sin(angles)]), np.float32)

    def normalize(self, x, gain):
        return x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + self.epsilon) * gain

    def heads(self, x):
        return x.reshape(len(x), -1, self.depth).swapaxes(0, 1)

    def rotate(self, x, now):
        return x * self.cos[now] + np.roll(x, self.depth // 2, axis=-1) * self.sin[now]

    @cx.jit(dynamic=("start",))
    def logits(self, tokens, start):
        """The scores of the next token, after these tokens and the `start` earlier ones in the caches."""
        now = slice(start, start + len(tokens))
        x = self.embedding[tokens].astype(np.float32)
        for w, (keys, values) in zip(self.layers, self.caches, strict=True):
            h = self.normalize(x, w["attn_norm"])
            values[:, now] = self.heads(h @ w["attn_v"].T)
            keys[:, now] = self.rotate(self.heads(h @ w["attn_k"].T), now)
            queries = self.rotate(self.heads(h @ w["attn_q"].T), now)
            mixed = cx.nn.attention(queries, keys, values, causal=True, length=now.stop)
            x = x + mixed.swapaxes(0, 1).reshape(x.shape) @ w["attn_output"].T
            h = self.normalize(x, w["ffn_norm"])
            x = x + (cx.swish(h @ w["ffn_gate"].T) * (h @ w["ffn_up"].T)) @ w["ffn_down"].T
        return self.normalize(x[-1], self.norm) @ self.embedding.T


def from_safetensors(folder, config, scheme=None):
    tensors = cx.quant.load_safetensors(folder).load()
    if scheme:
        tensors = {name: cx.quantize(x, scheme) if x.ndim == 2 else x for name, x in tensors.items()}
    layers = [
        {part: tensors[f"model.layers.{n}.{name}.weight"] for part, name in LAYER.items()}
        for n in range(config["num_hidden_layers"])
    ]
    return tensors["model.embed_tokens.weight"], tensors["model.norm.weight"], layers


def from_gguf(path, config):
    tensors = cx.quant.load_gguf(path).load()
    layers = [
        {part: tensors[f"blk.{n}.{part}.weight"] for part in LAYER}
        for n in range(config["num_hidden_layers"])
    ]
    pairs = config["hidden_size"] // config["num_attention_heads"] // 2
    for w in layers:
        for part in ("attn_q", "attn_k"):  # GGUF puts the rows that rotate together next to each other
            w[part] = w[part].reshape(-1, pairs, 2, w[part].shape[1]).swapaxes(1, 2).reshape(w[part].shape)
    return tensors["token_embd.weight"], tensors["output_norm.weight"], layers


def generate(model, prompt, count, stop):
    """The likeliest tokens, one at a time."""
    tokens, start = cx.asarray(prompt), 0
    for _ in range(count):
        tokens, start = model.logits(tokens, start).argmax(keepdims=True), start + len(tokens)
        if (token := tokens.item()) == stop:
            return
        yield token


def main():
    from huggingface_hub import snapshot_download
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("prompt", nargs="?", default="Why is the sky blue?")
    parser.add_argument("--tokens", type=int, default=100, help="the most to generate")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--scheme", choices=["q8_0", "q4_0", "nf4"], help="quantize the weights as they load")
    source.add_argument("--gguf", help="take the weights from this file of the same model")
    options = parser.parse_args()

    files = ["config.json", "tokenizer.json", *["model.safetensors"] * (not options.gguf)]
    folder = Path(snapshot_download(MODEL, allow_patterns=files))
    config = json.loads((folder / "config.json").read_text())
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
    weights = (
        from_gguf(options.gguf, config) if options.gguf else from_safetensors(folder, config, options.scheme)
    )
    prompt = tokenizer.encode(CHAT.format(options.prompt)).ids
    model = Llama(config, *weights, len(prompt) + options.tokens)

    answer, shown, times = [], "", []
    for token in generate(model, prompt, options.tokens, config["eos_token_id"]):
        answer.append(token)
        times.append(time.perf_counter())
        text = tokenizer.decode(answer).rstrip("\ufffd")  # a character may take several tokens
        print(text[len(shown) :], end="", flush=True)
        shown = text
    if len(times) > 1:
        print(f"\n\n{1 / np.median(np.diff(times)):.0f} tokens a second on {model.norm.device}")


if __name__ == "__main__":
    main()
