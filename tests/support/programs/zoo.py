"""Unmodified PyTorch models, tiny and seeded. ZOO maps a name to a function that gives (module, args, kwargs).

Those in EAGER_ONLY branch on data.
"""

import functools
import importlib

import torch
import torch.nn.functional as F
from torch import nn

ZOO = {}
EAGER_ONLY = {"longformer_masked", "mixtral_loop"}


def register_model(build, name=None):
    def build_seeded():
        torch.manual_seed(0)
        return build()

    ZOO[name or build.__name__] = build_seeded
    return build_seeded


def import_library(name):
    """Only the tests that run a model need the models extra."""
    return importlib.import_module(name)


def build_transformers_model(model, config, **options):
    transformers = import_library("transformers")
    return getattr(transformers, model)(getattr(transformers, config)(**options)).eval()


def build_timm_model(name, **options):
    """A timm model whose zero-initialised scales are redrawn, so that every block counts."""
    model = import_library("timm").create_model(name, num_classes=10, **options).eval()
    with torch.no_grad():
        for key, value in model.named_parameters():
            if key.endswith("gamma") or (key.endswith("weight") and not value.any()):
                value.uniform_(0.5, 1.0)
    return model


def make_text_inputs(length=8):
    mask = torch.ones(2, length, dtype=torch.long)
    mask[1, -2:] = 0
    return {"input_ids": torch.randint(3, 90, (2, length)), "attention_mask": mask}


SMALL = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
SEQ2SEQ = {
    "d_model": 32,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "encoder_attention_heads": 4,
    "decoder_attention_heads": 4,
    "encoder_ffn_dim": 48,
    "decoder_ffn_dim": 48,
}
TOKENS = {"vocab_size": 96, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}


@register_model
def llama():
    return (
        build_transformers_model(
            "LlamaForCausalLM", "LlamaConfig", **SMALL, **TOKENS, num_key_value_heads=2, tie_word_embeddings=True
        ),
        (),
        make_text_inputs(),
    )


@register_model
def bloom():
    """Its activation is an `autograd.Function`."""
    return (
        build_transformers_model(
            "BloomForCausalLM", "BloomConfig", hidden_size=32, n_layer=1, n_head=4, **TOKENS
        ).train(),
        (),
        make_text_inputs(),
    )


@register_model
def phi3_longrope():
    """It caches a table of frequencies in a plain attribute."""
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4, "rope_theta": 1e4}
    lengths = {"max_position_embeddings": 32, "original_max_position_embeddings": 4}
    return (
        build_transformers_model("Phi3ForCausalLM", "Phi3Config", **SMALL, **TOKENS, **lengths, rope_parameters=rope),
        (),
        make_text_inputs(),
    )


@register_model
def bert():
    return build_transformers_model("BertForMaskedLM", "BertConfig", **SMALL, **TOKENS), (), make_text_inputs()


@register_model
def whisper():
    model = build_transformers_model(
        "WhisperForConditionalGeneration",
        "WhisperConfig",
        **SEQ2SEQ,
        **TOKENS,
        num_mel_bins=8,
        max_source_positions=10,
        max_target_positions=16,
        decoder_start_token_id=1,
    )
    return model, (), {"input_features": torch.randn(2, 8, 20), "decoder_input_ids": torch.randint(3, 90, (2, 4))}


def _build_longformer():
    return build_transformers_model(
        "LongformerModel",
        "LongformerConfig",
        **SMALL | {"num_hidden_layers": 1},
        **TOKENS,
        attention_window=4,
        max_position_embeddings=64,
    )


@register_model
def longformer():
    return _build_longformer(), (torch.randint(3, 90, (2, 16)),), {}


@register_model
def longformer_masked():
    """Branches on the values of its mask."""
    return _build_longformer(), (), make_text_inputs(16)


def _build_mixtral(**options):
    return build_transformers_model(
        "MixtralForCausalLM", "MixtralConfig", **SMALL, **TOKENS, num_key_value_heads=2, num_local_experts=4, **options
    )


@register_model
def mixtral():
    return _build_mixtral(), (), make_text_inputs()


@register_model
def mixtral_loop():
    """Loops over the experts that were hit: shapes depend on data."""
    return _build_mixtral(experts_implementation="eager"), (), make_text_inputs()


@register_model
def resnet_train():
    return build_timm_model("resnet10t", channels=(8, 8, 16, 16)).train(), (torch.randn(4, 3, 64, 64),), {}


@register_model
def convnext_channels_last():
    model = build_timm_model("convnext_atto", depths=(1, 1, 1, 1), dims=(8, 16, 16, 32)).to(
        memory_format=torch.channels_last
    )
    model.head = nn.Identity()  # So that the result has interesting strides.
    return model, (torch.randn(2, 3, 64, 64).contiguous(memory_format=torch.channels_last),), {}


@register_model
def lstm():
    return nn.LSTM(6, 8, 2, batch_first=True, bidirectional=True).eval(), (torch.randn(2, 5, 6),), {}


@register_model
def transformer_encoder():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 4, 32, batch_first=True), 2).eval()
    return model, (torch.randn(2, 6, 16),), {"src_key_padding_mask": torch.arange(6) >= torch.tensor([[6], [4]])}


class KVCache(nn.Module):
    """gpt-fast's cache: buffers written at a position that is a tensor."""

    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(8, 24)
        self.register_buffer("kv", torch.randn(2, 2, 2, 10, 4), persistent=False)
        self.register_buffer("steps", torch.zeros((), dtype=torch.long))

    def forward(self, x, position):
        q, k, v = self.qkv(x).view(2, -1, 3, 2, 4).permute(2, 0, 3, 1, 4)
        self.kv[0][:, :, position] = k
        self.kv[1].index_copy_(2, position, v)
        keys, values = self.kv
        self.steps += 1
        return F.scaled_dot_product_attention(q, keys, values, torch.arange(10) <= position[:, None])


@register_model
def kv_cache():
    return KVCache(), (torch.randn(2, 2, 8), torch.tensor([3, 4])), {}


class Aliasing(nn.Module):
    """Writes through views, and reads that depend on strides."""

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(4, 6))

    def forward(self, x):
        y = (x * self.weight).t()
        row, flat = y[1], y.as_strided((5, 3), (4, 2), 1)
        y[:, ::2] += 1
        y.diagonal().zero_()
        y.t().reshape(-1)[3] = 7  # A view.
        y.reshape(-1)[4] = 9  # A copy.
        z = torch.zeros(3, 8)
        z[1:, 2:6] = y[:2]
        z[z < 0] = -1
        z.unsqueeze_(0).transpose_(1, 2)
        return row, flat, y, z


@register_model
def aliasing():
    return Aliasing(), (torch.randn(4, 6),), {}


def _build_language_case(model, config, inputs=make_text_inputs, **options):
    return build_transformers_model(model, config, **TOKENS | options), (), inputs()


def _make_translation_inputs():
    return make_text_inputs() | {"decoder_input_ids": torch.randint(3, 90, (2, 4))}


def _make_image_inputs(size=32):
    return {"pixel_values": torch.randn(2, 3, size, size)}


GROUPED = SMALL | {"num_key_value_heads": 2}
PATCHES = SMALL | {"image_size": 32, "patch_size": 8}
TRANSFORMERS = {
    "gpt2": ("GPT2LMHeadModel", "GPT2Config", make_text_inputs, {"n_embd": 32, "n_layer": 2, "n_head": 4}),
    "gemma2": ("Gemma2ForCausalLM", "Gemma2Config", make_text_inputs, dict(GROUPED, head_dim=8, sliding_window=4)),
    "qwen3_moe": (
        "Qwen3MoeForCausalLM",
        "Qwen3MoeConfig",
        make_text_inputs,
        dict(GROUPED, num_experts=4, num_experts_per_tok=2, moe_intermediate_size=16),
    ),
    "bloom": ("BloomForCausalLM", "BloomConfig", make_text_inputs, {"hidden_size": 32, "n_layer": 2, "n_head": 4}),
    "mamba": (
        "MambaForCausalLM",
        "MambaConfig",
        make_text_inputs,
        {"hidden_size": 32, "num_hidden_layers": 1, "state_size": 4},
    ),
    "deberta": (
        "DebertaV2Model",
        "DebertaV2Config",
        make_text_inputs,
        dict(SMALL, relative_attention=True, pos_att_type=["c2p", "p2c"], position_buckets=4),
    ),
    "modernbert": (
        "ModernBertModel",
        "ModernBertConfig",
        make_text_inputs,
        dict(SMALL, local_attention=4, cls_token_id=1, sep_token_id=2),
    ),
    "t5": (
        "T5ForConditionalGeneration",
        "T5Config",
        _make_translation_inputs,
        {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 1, "num_heads": 4},
    ),
    "bart": ("BartForConditionalGeneration", "BartConfig", make_text_inputs, SEQ2SEQ),
    "vit": ("ViTModel", "ViTConfig", _make_image_inputs, PATCHES),
    "dinov2": ("Dinov2Model", "Dinov2Config", functools.partial(_make_image_inputs, 48), PATCHES),
    "swin": (
        "SwinModel",
        "SwinConfig",
        _make_image_inputs,
        {"image_size": 32, "embed_dim": 8, "depths": [2, 1], "num_heads": [2, 2], "window_size": 4},
    ),
    "segformer": (
        "SegformerForSemanticSegmentation",
        "SegformerConfig",
        _make_image_inputs,
        {"hidden_sizes": [8, 8, 10, 16], "depths": [1] * 4, "decoder_hidden_size": 8},
    ),
    "wav2vec2": (
        "Wav2Vec2ForCTC",
        "Wav2Vec2Config",
        lambda: {"input_values": torch.randn(2, 800)},
        dict(SMALL, conv_dim=[8] * 7, num_conv_pos_embeddings=16),
    ),
    "clip": (
        "CLIPModel",
        "CLIPConfig",
        lambda: make_text_inputs() | _make_image_inputs(),
        {"text_config": SMALL | TOKENS, "vision_config": PATCHES},
    ),
}
for _name, (_model, _config, _inputs, _options) in TRANSFORMERS.items():
    register_model(functools.partial(_build_language_case, _model, _config, _inputs, **_options), _name)

TIMM = {
    "test_efficientnet": {},
    "test_nfnet": {},
    "test_byobnet": {},
    "test_vit3": {"img_size": 64},
    "test_mambaout": {},
    "mobilenetv3_small_050": {},
    "eva02_tiny_patch14_224": {"img_size": 56, "depth": 1},
    "swinv2_cr_tiny_224": {"img_size": 64, "embed_dim": 8, "depths": (2, 1, 1, 1), "num_heads": (1, 1, 1, 1)},
    "levit_128s": {"img_size": 64, "embed_dim": (16, 32, 48), "depth": (1, 1, 1)},
    "xcit_nano_12_p16_224": {"depth": 1},
}


def _build_timm_case(name, options):
    size = options.get("img_size", 64)
    return build_timm_model(name, **options), (torch.randn(2, 3, size, size),), {}


for _name, _options in TIMM.items():
    register_model(functools.partial(_build_timm_case, _name, _options), _name)
