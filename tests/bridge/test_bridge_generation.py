"""`bridge.generate` gives the tokens of transformers' own `generate`."""

import gc
import weakref

import jax
import pytest
from support.oracle import torch

import jaxstride as js
from jaxstride import bridge

pytestmark = [pytest.mark.models, pytest.mark.filterwarnings("ignore")]

COMMON = {"vocab_size": 50, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
DECODER = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.6}
LLAMA = DECODER | {"num_key_value_heads": 2, "intermediate_size": 24}
WHISPER = {
    f"{part}_{name}": size
    for part in ("encoder", "decoder")
    for name, size in (("layers", 1), ("attention_heads", 2), ("ffn_dim", 16))
}
MODELS = {
    "llama": ("CausalLM", LLAMA),
    "mistral": ("CausalLM", LLAMA | {"sliding_window": 4}),
    "gpt2": ("CausalLM", DECODER),
    "bloom": ("CausalLM", DECODER),
    "t5": (
        "Seq2SeqLM",
        {
            "d_model": 16,
            "d_kv": 4,
            "d_ff": 16,
            "num_layers": 1,
            "num_heads": 2,
            "decoder_start_token_id": 0,
            "initializer_factor": 4.0,
            "tie_word_embeddings": False,
        },
    ),
    "whisper": (
        "SpeechSeq2Seq",
        WHISPER
        | {
            "d_model": 16,
            "num_mel_bins": 4,
            "max_source_positions": 10,
            "decoder_start_token_id": 1,
            "init_std": 0.6,
            "begin_suppress_tokens": [2, 7],
        },
    ),
}
TOKENS = torch.tensor([[0, 0, 5, 9, 11], [7, 3, 9, 3, 30]])


def make_model(family):
    import transformers

    torch.manual_seed(0)
    head, settings = MODELS[family]
    config = transformers.AutoConfig.for_model(family, **COMMON, **settings)
    return getattr(transformers, f"AutoModelFor{head}").from_config(config).eval()


@pytest.fixture(scope="module")
def llama():
    return make_model("llama")


def assert_same_tokens(model, inputs=TOKENS, **options):
    options = {"max_new_tokens": 12} | options
    options |= {} if inputs.is_floating_point() else {"attention_mask": (inputs != 0).long()}
    expected = model.generate(inputs, **options)
    assert bridge.generate(model, bridge.tensors(inputs), **options).tolist() == expected.tolist()
    return expected


@pytest.mark.parametrize("family", MODELS)
def test_greedy_tokens_of_a_padded_batch(family):
    inputs = torch.randn(2, 4, 20) if family == "whisper" else TOKENS
    options = {"no_repeat_ngram_size": 1} if family == "t5" else {}  # With random weights it repeats one token.
    assert len(assert_same_tokens(make_model(family), inputs, **options)[:, -6:].unique()) > 2


def test_other_lengths_and_new_weights_reuse_the_program(llama, compilations):
    assert_same_tokens(llama, min_new_tokens=3)
    with compilations as count:
        first = assert_same_tokens(llama, TOKENS.repeat(1, 3), max_new_tokens=20, min_new_tokens=5)
        llama.lm_head.weight.data.neg_()
        assert not torch.equal(
            assert_same_tokens(llama, TOKENS.repeat(1, 3), max_new_tokens=20, min_new_tokens=5), first
        )
        assert count() == 0


def test_it_stops_when_every_row_has_ended(llama):
    tokens = assert_same_tokens(llama, eos_token_id=None)
    ends = [tokens[0, 6].item(), tokens[1, 9].item()]
    assert assert_same_tokens(llama, eos_token_id=ends).shape[1] <= 10
    assert assert_same_tokens(llama, eos_token_id=ends, min_new_tokens=8).shape[1] >= 13


def test_logits_processors(llama):
    tokens = assert_same_tokens(llama, eos_token_id=None)[1].tolist()
    options = {"repetition_penalty": 1.3, "no_repeat_ngram_size": 2, "bad_words_ids": [tokens[4:6], [tokens[8]]]}
    assert_same_tokens(llama, **options, suppress_tokens=[4], begin_suppress_tokens=[tokens[5]], forced_eos_token_id=2)


def test_samples_follow_the_processed_distribution(llama):
    options = {"do_sample": True, "temperature": 3.0, "top_k": 6, "top_p": 0.9, "max_new_tokens": 1}
    scores = llama.generate(TOKENS[1:], **options, output_scores=True, return_dict_in_generate=True).scores[0]
    options |= {"num_return_sequences": 600, "return_dict_in_generate": True}
    samples = [bridge.generate(llama, TOKENS[1:], key=jax.random.key(i), **options).sequences[:, -1] for i in (0, 0, 1)]
    assert js.equal(*samples[:2]) and not js.equal(*samples[1:])
    frequencies = torch.tensor(samples[0].tolist()).bincount(minlength=50) / 600
    assert (frequencies - scores[0].softmax(0)).abs().max() < 0.07 and not frequencies[scores[0].isinf()].any()


@pytest.mark.parametrize(
    "option",
    [
        {"num_beams": 2},
        {"streamer": print},
        {"max_time": 1.0},
        {"output_scores": True, "return_dict_in_generate": True},
        {"logits_processor": [lambda tokens, scores: scores]},
        {"prefix_allowed_tokens_fn": lambda row, tokens: [1]},
    ],
)
def test_an_option_that_cannot_be_compiled_raises(llama, option):
    with pytest.raises(NotImplementedError, match='method="generate"'):
        bridge.generate(llama, TOKENS, max_new_tokens=2, **option)


def test_the_weights_are_freed_with_the_model():
    model = make_model("gpt2")
    with pytest.raises(NotImplementedError):
        bridge.generate(model, TOKENS, num_beams=2)
    reference = weakref.ref(model.lm_head.weight)
    del model
    gc.collect()
    assert reference() is None
