"""Unmodified models from transformers and timm, bridged and compiled, against themselves in PyTorch."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import torch

import jaxstride as js
from benchmarks.timing import DEVICE, Row, Selector, compute_relative_error, time_interleaved
from jaxstride import bridge


def _make_vision_model(name: str, image_count: int, format: Any = torch.channels_last) -> tuple[Any, Any]:
    import timm

    return timm.create_model(name).to(memory_format=format), torch.randn(image_count, 3, 224, 224).to(
        memory_format=format
    )


def _make_text_model(family: str, *shape: int, **settings: Any) -> tuple[Any, Any]:
    import transformers

    config = transformers.AutoConfig.for_model(family, use_cache=False, **settings)
    return transformers.AutoModel.from_config(config), torch.randint(config.vocab_size, shape)


def _make_llama(*shape: int, layer_count: int, width: int, head_count: int) -> tuple[Any, Any]:
    heads = {"num_attention_heads": head_count, "num_key_value_heads": head_count // 3}
    return _make_text_model(
        "llama", *shape, num_hidden_layers=layer_count, hidden_size=width, intermediate_size=width * 8 // 3, **heads
    )


# name: (target, the model with random weights and its input)
CPU_MODELS = {
    "ViT-S/16, 8 images": (1.1, lambda: _make_vision_model("vit_small_patch16_224", 8, torch.contiguous_format)),
    "BERT-base, 8 x 128 tokens": (1.1, lambda: _make_text_model("bert", 8, 128)),
    "Llama, 12 layers of 576, 1,024 tokens": (
        1.1,
        lambda: _make_llama(1, 1024, layer_count=12, width=576, head_count=9),
    ),
    "ResNet-18, 8 images": (1.2, lambda: _make_vision_model("resnet18", 8)),
    "ResNet-50, 8 images": (0.9, lambda: _make_vision_model("resnet50", 8)),
    "ConvNeXt-T, 8 images": (2, lambda: _make_vision_model("convnext_tiny", 8)),
    "MobileNetV3-L, 8 images": (2, lambda: _make_vision_model("mobilenetv3_large_100", 8)),
    "EfficientNet-B0, 8 images": (2, lambda: _make_vision_model("efficientnet_b0", 8)),
    "Swin-T, 4 images": (2, lambda: _make_vision_model("swin_tiny_patch4_window7_224", 4, torch.contiguous_format)),
    "DistilBERT, 1 x 32 tokens": (2, lambda: _make_text_model("distilbert", 1, 32)),
    "LSTM, 2 layers of 256, 100 x 32": (1, lambda: (torch.nn.LSTM(128, 256, 2), torch.randn(100, 32, 128))),
    "GRU, 2 layers of 256, 100 x 32": (1, lambda: (torch.nn.GRU(128, 256, 2), torch.randn(100, 32, 128))),
}
GPU_MODELS = {
    "ViT-B/16, 64 images": (1.5, lambda: _make_vision_model("vit_base_patch16_224", 64, torch.contiguous_format)),
    "BERT-base, 24 x 512 tokens": (1.5, lambda: _make_text_model("bert", 24, 512)),
    "Llama, 6 layers of 1,536, 4 x 2,048 tokens": (
        1.5,
        lambda: _make_llama(4, 2048, layer_count=6, width=1536, head_count=12),
    ),
    "ResNet-50, 96 images": (1.5, lambda: _make_vision_model("resnet50", 96)),
}


def get_output(result: Any) -> Any:
    return result[0] if type(result) is tuple else getattr(result, "last_hidden_state", result)


def _make_calls(model: Any, x: Any, is_training: bool, uses_compile: bool) -> dict[str, Any]:
    """In training, each gives the gradient of every parameter, in the module's order."""
    apply, params, state = bridge.module(model)

    def run_forward(params: Any, state: Any, x: Any) -> Any:
        return get_output(apply(params, state, x)[0])

    def compute_gradients(params: Any, state: Any, x: Any) -> Any:
        gradients = js.grad(lambda params: run_forward(params, state, x).float().tanh().mean())(params)
        return [gradients[name] for name, _ in model.named_parameters()]

    def run_pytorch(module: Any) -> Any:
        with torch.set_grad_enabled(is_training):
            output = get_output(module(x))
        if not is_training:
            return output
        return torch.autograd.grad(output.float().tanh().mean(), [*model.parameters()], materialize_grads=True)

    program, arguments = compute_gradients if is_training else run_forward, (params, state, js.tensor(x))
    calls = {
        "jaxstride": functools.partial(js.jit(program), *arguments),
        "PyTorch": functools.partial(run_pytorch, model),
    }
    if uses_compile:
        calls["torch.compile"] = functools.partial(run_pytorch, torch.compile(model, dynamic=False))
    return calls


def _describe_memory(calls: dict[str, Any]) -> str:
    """What one call needs on the GPU beyond its arguments. Ours is XLA's plan, and PyTorch's its allocator's peak."""
    torch.cuda.reset_peak_memory_stats()
    baseline = torch.cuda.memory_allocated()
    calls["PyTorch"]()
    plan = calls["jaxstride"].func.lower(*calls["jaxstride"].args).compile().memory_analysis()
    sizes = plan.temp_size_in_bytes + plan.output_size_in_bytes, torch.cuda.max_memory_allocated() - baseline
    return "{:.0f} MB, PyTorch {:.0f} MB".format(*(size / 1e6 for size in sizes))


def measure_rows(is_selected: Selector) -> Iterator[Row]:
    """On a GPU, float32 has PyTorch's default precision in both libraries, so only convolutions use TF32."""
    on_gpu = DEVICE == "cuda"
    dtypes, models = (("bfloat16", "float32"), GPU_MODELS) if on_gpu else (("float32",), CPU_MODELS)
    for dtype, is_training, (model_name, (target, build)) in itertools.product(dtypes, (False, True), models.items()):
        if is_selected(name := f"{model_name}, {dtype}, {'training' if is_training else 'forward'}"):
            torch.manual_seed(0)
            model, x = build()
            model, x = model.to(DEVICE, getattr(torch, dtype)).eval(), x.to(DEVICE)
            x = x.to(getattr(torch, dtype)) if x.is_floating_point() else x
            calls = _make_calls(model, x, is_training, uses_compile=on_gpu and dtype == "bfloat16")
            error = compute_relative_error(calls["jaxstride"](), calls["PyTorch"]())
            note = _describe_memory(calls) if on_gpu else ""
            yield Row(name, time_interleaved(calls, rounds=3), "PyTorch", target, error, note)
