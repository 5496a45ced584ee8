"""Decoding of a transformers model as one program. Its own `generate` prepares the call, and this replaces the loop."""

from __future__ import annotations

import copy
import functools
import weakref
from typing import Any, NamedTuple

import jax
import torch
from torch.nn import functional as F

import jaxstride as js
from jaxstride._tensor.annotations import Key
from jaxstride._tensor.host import as_operand
from jaxstride._tensor.tensor import Tensor
from jaxstride._typing import Function, Kwargs, PyTree
from jaxstride.bridge import _internals, _trees
from jaxstride.bridge._functions import function
from jaxstride.bridge._logits import Processor, Processors, Table, tabulate_processors
from jaxstride.bridge._modules import module
from jaxstride.bridge._tensor import to_cpu_tensor

type Model = Any  # transformers is imported only on use.

_MIN_BUCKET = 16
_UNSUPPORTED_KEYWORDS = ("assistant_model", "custom_generate", "streamer", "synced_gpus")
_UNSUPPORTED_SETTINGS = ("output_attentions", "output_hidden_states", "output_logits", "output_scores")
_MODEL_KEYWORDS = {"attention_mask", "cache", "encoder_outputs", "logits_to_keep", "position_ids", "use_cache"}


def _round_to_bucket(length: int) -> int:
    """The next power of two, or above 256 the next multiple of 256."""
    return max(1 << (length - 1).bit_length(), _MIN_BUCKET) if length <= 256 else length + -length % 256


def _raise_unsupported(option: str) -> None:
    raise NotImplementedError(
        f"bridge.generate: {option} is not supported in a compiled loop. Drop it, or run the loop eagerly with "
        'bridge.module(model, method="generate").'
    )


class _Steps(torch.nn.Module):
    """The calls of a model that generation makes, as one module so that they share its parameters."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def _make_cache(self, length: int) -> PyTree:
        from transformers import cache_utils

        cache = cache_utils.StaticCache(self.model.config, length)
        # A sliding layer counts its tokens in Python. The mask applies the window to a full layer just as well.
        cache.layers = [cache_utils.StaticLayer(length) if getattr(x, "is_sliding", False) else x for x in cache.layers]
        is_encoder_decoder = self.model.config.is_encoder_decoder
        return cache_utils.EncoderDecoderCache(cache, cache_utils.DynamicCache()) if is_encoder_decoder else cache

    def forward(self, tokens: torch.Tensor | None, cache: PyTree, inputs: Kwargs) -> PyTree:
        """The last logits and the cache. `cache` is a length for the first step. Without `tokens`, run the encoder."""
        if tokens is None:
            return self.model.get_encoder()(**inputs, return_dict=True).last_hidden_state
        is_first, cache = isinstance(cache, int), self._make_cache(cache) if isinstance(cache, int) else cache
        if "encoder_outputs" in inputs:
            inputs = inputs | {"encoder_outputs": _wrap_encoder_states(inputs["encoder_outputs"])}
        inputs = self.model.prepare_inputs_for_generation(
            tokens, cache=cache, is_first_iteration=is_first, use_cache=True, **inputs
        )
        return self.model(**inputs, return_dict=True).logits[:, -1].float(), cache


def _wrap_encoder_states(states: torch.Tensor) -> PyTree:
    from transformers.modeling_outputs import BaseModelOutput

    return BaseModelOutput(states)


class _Settings(NamedTuple):
    """The static arguments of the decoding program."""

    processors: Processors
    do_sample: bool
    max_steps: int
    keeps_last_logits: bool


class _Prompt(NamedTuple):
    """The run-time arguments, as PyTorch tensors outside the program and as Tensors inside."""

    tokens: PyTree  # Padded on the left to a bucket.
    is_given: PyTree  # For each column: whether it is part of the caller's prompt.
    inputs: Kwargs  # For the model.
    tables: list[Table]  # For the processors.
    step_count: PyTree
    end_tokens: PyTree
    pad_token: PyTree


def _select_tokens(
    settings: _Settings, logits: torch.Tensor, history: torch.Tensor, step: torch.Tensor, tables: list[Table]
) -> torch.Tensor:
    scores = settings.processors.apply(logits, history, step, tables)
    return torch.multinomial(scores.softmax(-1), 1) if settings.do_sample else scores.argmax(-1, keepdim=True)


def _decode(
    apply: Function, settings: _Settings, weights: PyTree, prompt: _Prompt, key: jax.Array
) -> tuple[Tensor, Tensor]:
    """The history, which ends with the new tokens, and their number."""
    select_tokens, inputs = function(functools.partial(_select_tokens, settings)), prompt.inputs
    options = {"logits_to_keep": 1} if settings.keeps_last_logits else {}

    def append_tokens(step: Tensor, history: Tensor, is_finished: Tensor, logits: Tensor, cache: PyTree) -> PyTree:
        tokens = select_tokens(logits, history, step, prompt.tables, key=jax.random.fold_in(key, step.jax()))
        tokens = js.where(is_finished, prompt.pad_token, tokens)
        is_finished |= (tokens == prompt.end_tokens).any(-1, keepdim=True)
        return step + 1, js.cat([history[:, 1:], tokens], 1), is_finished, cache

    def run_step(carry: PyTree) -> PyTree:
        step, history, is_finished, cache = carry
        positions = {"position_ids": inputs["position_ids"][..., -1:] + step} if "position_ids" in inputs else {}
        outputs, _ = apply(*weights, history[:, -1:], cache, inputs | options | positions)
        return js.restride_like(append_tokens(step, history, is_finished, *outputs), carry)

    batch_size, length = prompt.tokens.shape
    (logits, cache), _ = apply(*weights, prompt.tokens, length + settings.max_steps, inputs | options)
    history = prompt.tokens.where(prompt.is_given, logits.shape[-1])
    history = js.nn.functional.pad(history, (settings.max_steps, 0), value=logits.shape[-1])
    first = append_tokens(js.tensor(0), history, js.zeros(batch_size, 1, dtype=js.bool), logits, cache)
    step_count, history, *_ = jax.lax.while_loop(
        lambda carry: ((carry[0] < prompt.step_count) & ~carry[2].all()).jax(), run_step, first
    )
    return history, step_count


class _CompiledModel:
    """The programs and the converted weights of one model."""

    def __init__(self, model: Model) -> None:
        self.structure, self._checksums = self.describe_structure(model), self._compute_checksums(model)
        apply, *self.weights = module(_Steps(model))
        self.decode = js.jit(functools.partial(_decode, apply), static_argnums=0)
        self.encode = js.jit(lambda weights, inputs: apply(*weights, None, None, inputs)[0])

    @staticmethod
    def describe_structure(model: Model) -> object:
        tensors = [(name, id(x), x.shape, x.dtype) for name, x in (*model.named_parameters(), *model.named_buffers())]
        return tensors, list(map(_internals.describe_module, model.modules())), model.config.to_dict()

    @staticmethod
    def _compute_checksums(model: Model) -> dict[str, object]:
        """A write through `.data` leaves the version as it was, so this also reads the values."""
        named = (*model.named_parameters("model"), *model.named_buffers("model"))
        return {name: (_internals.get_version(x), repr(x.detach().sum().item())) for name, x in named}

    def refresh_weights(self, model: Model) -> None:
        checksums = self._compute_checksums(model)
        for name, x in (*model.named_parameters("model"), *model.named_buffers("model")):
            for weights in (weights for weights in self.weights if name in weights):
                weights[name] = weights[name] if checksums[name] == self._checksums[name] else _trees.tensors(x)
        self._checksums = checksums

    def run_encoder(self, model: Model, **inputs: PyTree) -> PyTree:
        inputs = {name: x for name, x in inputs.items() if name in (model.main_input_name, "attention_mask")}
        length = None
        if "input_ids" in inputs:
            length, inputs = inputs["input_ids"].shape[1], _pad_encoder_inputs(inputs, "input_ids")
        states = self.encode(self.weights, _trees.tensors(inputs))[:, :length]
        return _wrap_encoder_states(to_cpu_tensor(states).to(model.device))

    def run_decoder(
        self,
        key: Key,
        model: Model,
        input_ids: torch.Tensor,
        logits_processor: list[Processor],
        stopping_criteria: list[Processor],
        config: Any,
        **inputs: PyTree,
    ) -> PyTree:
        from transformers.generation import utils

        _check_options(config, stopping_criteria, inputs)
        length, step_count = input_ids.shape[1], config.max_length - input_ids.shape[1]
        max_steps = _round_to_bucket(max(step_count, 64))
        settings = _Settings(
            Processors(logits_processor), bool(config.do_sample), max_steps, "logits_to_keep" in inputs
        )
        # Padding would shift the positions of a model that derives them from its cache.
        padding = _round_to_bucket(length) - length if inputs.get("position_ids") is not None else 0
        end_tokens = next((x.eos_token_id for x in stopping_criteria if hasattr(x, "eos_token_id")), torch.tensor([-1]))
        vocabulary_size = model.get_output_embeddings().weight.shape[0]
        prompt = _Prompt(
            tokens=F.pad(input_ids, (padding, 0)),
            is_given=torch.arange(padding + length) >= padding,
            inputs=_pad_model_inputs(model, input_ids, inputs, padding, max_steps),
            tables=tabulate_processors(
                logits_processor, range(length, length + max_steps), vocabulary_size, model.device
            ),
            step_count=torch.tensor(step_count),
            end_tokens=end_tokens,
            pad_token=torch.tensor(0) if config._pad_token_tensor is None else config._pad_token_tensor,
        )
        history, count = self.decode(settings, self.weights, _trees.tensors(prompt), key)
        sequences = to_cpu_tensor(history)[:, -length - count.item() :].to(input_ids).contiguous()
        output_type = (
            utils.GenerateEncoderDecoderOutput if "encoder_outputs" in inputs else utils.GenerateDecoderOnlyOutput
        )
        return output_type(sequences) if config.return_dict_in_generate else sequences


def _check_options(config: Any, stopping_criteria: list[Processor], inputs: Kwargs) -> None:
    if (mode := config.get_generation_mode().value) not in ("greedy_search", "sample"):
        _raise_unsupported(mode)
    for criterion in stopping_criteria:
        if type(criterion).__name__ not in ("EosTokenCriteria", "MaxLengthCriteria"):
            _raise_unsupported(f"a {type(criterion).__name__}")
    names = [name for name in _UNSUPPORTED_SETTINGS if getattr(config, name)]
    names += [name for name, x in inputs.items() if x is not None and name not in _MODEL_KEYWORDS]
    names += ["cache_implementation"] * (config.cache_implementation not in (None, "dynamic", "hybrid", "static"))
    names += ["stopping_criteria"] * any(
        getattr(x, "max_length", config.max_length) != config.max_length for x in stopping_criteria
    )
    if names := names + ["cache"] * getattr(inputs.get("cache"), "_is_user_defined", False):
        _raise_unsupported(f"{names[0]}=")


def _pad_encoder_inputs(inputs: Kwargs, name: str) -> Kwargs:
    """Pad dimension 1 of `inputs[name]` and of the mask on the right, to a bucket."""
    x, mask = inputs[name], inputs.get("attention_mask")
    padding = 0, _round_to_bucket(x.shape[1]) - x.shape[1]
    mask = x.new_ones(x.shape[:2], dtype=torch.long) if mask is None else mask
    return {name: F.pad(x, (0, 0) * (x.ndim - 2) + padding), "attention_mask": F.pad(mask, padding)}


def _pad_model_inputs(model: Model, input_ids: torch.Tensor, inputs: Kwargs, padding: int, max_steps: int) -> Kwargs:
    mask = inputs.get("attention_mask")
    if model.config.is_encoder_decoder:
        encoded = {"encoder_outputs": inputs["encoder_outputs"][0], "attention_mask": mask}
        return _pad_encoder_inputs(encoded, "encoder_outputs") if model.main_input_name == "input_ids" else encoded
    mask = F.pad(torch.ones_like(input_ids) if mask is None else mask.long(), (0, max_steps), value=1)
    padded = {"attention_mask": mask, "position_ids": inputs.get("position_ids")}
    return {name: F.pad(x, (padding, 0)) for name, x in padded.items() if x is not None}


_compiled_models: weakref.WeakKeyDictionary[torch.nn.Module, _CompiledModel] = weakref.WeakKeyDictionary()


def generate(model: Model, inputs: PyTree = None, *, key: Key = None, **kwargs: PyTree) -> PyTree:
    """`model.generate(inputs, **kwargs)` for a transformers model, with its decoding loop compiled as one program.

    It decodes greedily, or samples with `key`. Later calls on the same model reuse the program and the weights.
    """
    if not (hasattr(model, "generation_config") and hasattr(model, "modules")):
        raise TypeError(f"bridge.generate: got a {type(model).__name__}. Pass a transformers model that can generate.")
    for name in filter(kwargs.get, _UNSUPPORTED_KEYWORDS):
        _raise_unsupported(f"{name}=")
    compiled = _compiled_models.get(model)
    if compiled is None or compiled.structure != _CompiledModel.describe_structure(model):
        compiled = _compiled_models[model] = _CompiledModel(model)
    else:
        compiled.refresh_weights(model)
    keys = [jax.random.key(js.randint(2**31, ()).item()) if key is None else key]

    def run_loop(
        model: Model,
        input_ids: torch.Tensor,
        logits_processor: list[Processor],
        stopping_criteria: list[Processor],
        generation_config: Any,
        **inputs: PyTree,
    ) -> PyTree:
        keys[0], own_key = jax.random.split(keys[0])  # Whisper runs one loop for each segment.
        return compiled.run_decoder(
            own_key, model, input_ids, logits_processor, stopping_criteria, generation_config, **inputs
        )

    def convert_tensor(x: PyTree) -> torch.Tensor:
        return (x if isinstance(x, torch.Tensor) else to_cpu_tensor(as_operand(x))).to(model.device)

    driver: Model = copy.copy(model)
    if model.config.is_encoder_decoder:
        encoder = functools.partial(compiled.run_encoder, model)
        vars(encoder)["forward"] = model.get_encoder().forward  # `generate` reads its signature.
        driver.get_encoder = lambda *_, **__: encoder
    inputs, kwargs = jax.tree.map(
        lambda x: convert_tensor(x) if _trees.is_tensor_like(x) else x, (inputs, kwargs), is_leaf=js.is_tensor
    )
    return _trees.tensors(driver.generate(inputs, custom_generate=run_loop, **kwargs))
