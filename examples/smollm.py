"""SmolLM2, unmodified from transformers, answers a question: as one compiled program, and in an eager loop."""

import argparse

import torch

# isort: split
import transformers

from jaxstride import bridge

REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"


def load_model():
    model = transformers.AutoModelForCausalLM.from_pretrained(REPO, dtype=torch.float32, use_kernels=False)
    return model, transformers.AutoTokenizer.from_pretrained(REPO)


def encode_question(tokenizer, question):
    chat = [{"role": "user", "content": question}]
    return tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")["input_ids"]


def generate_eagerly(model, prompt, count):
    """Hugging Face's own loop branches on each token, so it runs eagerly. It takes every option."""
    generate, params, state = bridge.module(model, method="generate")
    tokens, _ = generate(params, state, bridge.tensors(prompt), max_new_tokens=count, do_sample=False)
    return tokens[0, prompt.shape[1] :].tolist()


def generate_compiled(model, prompt, count):
    """The whole loop is one XLA program, which later calls reuse."""
    return bridge.generate(model, prompt, max_new_tokens=count, do_sample=False)[0, prompt.shape[1] :].tolist()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", nargs="?", default="Why is the sky blue?")
    parser.add_argument("--tokens", type=int, default=24)
    args = parser.parse_args()
    model, tokenizer = load_model()
    prompt = encode_question(tokenizer, args.question)
    expected = model.generate(prompt, max_new_tokens=args.tokens, do_sample=False)[0, prompt.shape[1] :].tolist()
    print(f"PyTorch:         {tokenizer.decode(expected)!r}")
    print(f"bridge.generate: {tokenizer.decode(generate_compiled(model, prompt, args.tokens))!r}")
    print(f"eager loop:      {tokenizer.decode(generate_eagerly(model, prompt, args.tokens))!r}")


if __name__ == "__main__":
    main()
