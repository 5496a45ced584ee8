"""distilgpt2 with a KV cache. The model is plain functions of T, which is torch or jaxstride."""

import argparse
import functools

import jax
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import jaxstride as js

REPO, LAYERS, HEADS, WIDTH, CONTEXT = "distilbert/distilgpt2", 6, 12, 768, 1024


def load_weights(T):
    """Each module's (weight, bias), by its name."""
    arrays = load_file(hf_hub_download(REPO, "model.safetensors"))
    names = [name.removesuffix(".weight") for name in arrays if name.endswith(".weight")]
    return {
        name.removeprefix("transformer."): [
            T.from_numpy(arrays[key]) for key in (f"{name}.weight", f"{name}.bias") if key in arrays
        ]
        for name in names
    }


def load_tokenizer():
    return Tokenizer.from_file(hf_hub_download(REPO, "tokenizer.json"))


def apply_linear(T, x, weight, bias):
    return T.addmm(bias, x.flatten(0, 1), weight).unflatten(0, x.shape[:2])


def forward(T, weights, tokens, positions, cache, monitor=lambda *tensors: None):
    """The last token's logits and the new cache. `watch` is shown the intermediate tensors."""
    F = T.nn.functional
    x = F.embedding(tokens, *weights["wte"]) + F.embedding(positions, *weights["wpe"])
    visible = T.arange(cache[0][0].size(2)) <= positions[:, None]
    new_cache = []
    for layer, (keys, values) in enumerate(cache):
        h = F.layer_norm(x, (WIDTH,), *weights[f"h.{layer}.ln_1"])
        qkv = apply_linear(T, h, *weights[f"h.{layer}.attn.c_attn"]).split(WIDTH, -1)
        q, k, v = (t.unflatten(-1, (HEADS, -1)).transpose(1, 2) for t in qkv)
        keys, values = keys.index_copy(2, positions, k), values.index_copy(2, positions, v)
        attended = F.scaled_dot_product_attention(q, keys, values, visible).transpose(1, 2)
        x = x + apply_linear(T, attended.reshape(x.shape), *weights[f"h.{layer}.attn.c_proj"])
        h = F.layer_norm(x, (WIDTH,), *weights[f"h.{layer}.ln_2"])
        h = F.gelu(apply_linear(T, h, *weights[f"h.{layer}.mlp.c_fc"]), approximate="tanh")
        x = x + apply_linear(T, h, *weights[f"h.{layer}.mlp.c_proj"])
        new_cache.append((keys, values))
        monitor(q, k, v, keys, attended, h, x)
    return F.linear(F.layer_norm(x[:, -1], (WIDTH,), *weights["ln_f"]), *weights["wte"]), new_cache


def make_empty_cache(T, length):
    """A cache of fixed size gives every step the same shapes, so each kernel compiles once."""
    return [tuple(T.zeros(1, HEADS, length, WIDTH // HEADS) for _ in "kv") for _ in range(LAYERS)]


def generate(T, step, weights, prompt, count):
    """Greedy decoding. `step` is `forward` for T, jitted or not."""
    tokens, cache, start = list(prompt), make_empty_cache(T, len(prompt) + count), 0
    for _ in range(count):
        logits, cache = step(weights, T.tensor([tokens[start:]]), T.arange(start, len(tokens)), cache)
        start = len(tokens)
        tokens.append(logits.argmax().item())
    return tokens


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The Eiffel Tower is located in the city of")
    parser.add_argument("--tokens", type=int, default=24, help="how many to generate")
    args = parser.parse_args()
    words = load_tokenizer()
    prompt = words.encode(args.prompt).ids
    if not prompt or not 0 <= args.tokens <= CONTEXT - len(prompt):
        parser.error(f"give a prompt, and at most {CONTEXT} tokens with it")
    step = jax.jit(functools.partial(forward, js))
    print(words.decode(generate(js, step, load_weights(js), prompt, args.tokens)))


if __name__ == "__main__":
    main()
