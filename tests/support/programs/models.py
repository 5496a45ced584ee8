"""More stride-heavy model code, as functions of a namespace T (torch or jaxstride)."""

import math

from support.programs.workloads import _make_sampler


def work_swin_windows(T):
    """Shifted windows: roll, partition, a relative-position bias, and patch merging."""
    F, r = T.nn.functional, _make_sampler(T, 1)
    B, H, W, C, w, heads = 2, 8, 8, 12, 4, 3
    x = F.conv2d(r(B, 3, 16, 16), r(C, 3, 2, 2, scale=0.3), stride=2).flatten(2).transpose(1, 2)
    x = F.layer_norm(x, (C,)).view(B, H, W, C)
    shifted = T.roll(x, (-2, -2), (1, 2))
    windows = shifted.view(B, H // w, w, W // w, w, C).permute(0, 1, 3, 2, 4, 5).reshape(-1, w * w, C)
    qkv = F.linear(windows, r(3 * C, C, scale=0.3)).reshape(-1, w * w, 3, heads, C // heads)
    q, k, v = qkv.permute(2, 0, 3, 1, 4)
    grid = T.stack(T.meshgrid(T.arange(w), T.arange(w), indexing="ij")).flatten(1)
    offsets = (grid[:, :, None] - grid[:, None, :]).permute(1, 2, 0) + (w - 1)
    index = offsets[..., 0] * (2 * w - 1) + offsets[..., 1]
    bias = r((2 * w - 1) ** 2, heads)[index.reshape(-1)].view(w * w, w * w, -1).permute(2, 0, 1)
    attended = (q @ k.transpose(-2, -1) / 2 + bias.unsqueeze(0)).softmax(-1) @ v
    y = attended.transpose(1, 2).reshape(B, H // w, W // w, w, w, C).permute(0, 1, 3, 2, 4, 5)
    y = y.contiguous().view(B, H, W, C).roll((2, 2), (1, 2))
    merged = T.cat([y[:, 0::2, 0::2], y[:, 1::2, 0::2], y[:, 0::2, 1::2], y[:, 1::2, 1::2]], -1)
    return merged, q, offsets, bias, F.scaled_dot_product_attention(q, k, v), y[:, 1::2, 1::2]


def work_convnext_block(T):
    """A depthwise convolution, with LayerNorm over the channels through two permutes."""
    F, r = T.nn.functional, _make_sampler(T, 2)
    x = r(2, 8, 6, 6).to(memory_format=T.channels_last)
    y = F.conv2d(x, r(8, 1, 7, 7, scale=0.1), r(8), padding=3, groups=8).permute(0, 2, 3, 1)
    y = F.gelu(F.linear(F.layer_norm(y, (8,), r(8), r(8)), r(32, 8, scale=0.3)))
    strength = T.norm(y, p=2, dim=(1, 2), keepdim=True)
    y = T.addcmul(y, r(32), y * strength / (strength.mean(-1, keepdim=True) + 1e-6))
    y = F.linear(y, r(8, 32, scale=0.2)).permute(0, 3, 1, 2)
    out = x + y
    mixed = F.channel_shuffle(F.group_norm(out, 2), 2)
    return (out, y, F.pixel_shuffle(mixed, 2), F.pad(mixed, (1, 1, 1, 1), "reflect"), out.mean((2, 3)))


def work_conformer_front_end(T):
    """A spectrogram, a gated depthwise convolution over time, and the relative-shift trick."""
    F, r = T.nn.functional, _make_sampler(T, 3)
    audio = r(2, 256)
    spectra = T.stft(audio, 32, 8, window=T.hann_window(32), return_complex=True)
    power = spectra[..., :-1].abs() ** 2
    mel = (r(17, 6).abs().T @ power).clamp(min=1e-10).log10()
    x = F.glu(F.conv1d(mel, r(12, 6, 1)), dim=1)
    x = F.silu(F.conv1d(x, r(6, 1, 5, scale=0.3), padding="same", groups=6)).transpose(1, 2)
    scores = T.einsum("btd,pd->btp", x, r(63, 6))
    shifted = F.pad(scores, (1, 0)).view(2, 64, 32)[:, 1:].view_as(scores)[..., :32]
    energy = audio.unfold(1, 32, 8).pow(2).mean(-1)
    return shifted, spectra, T.view_as_real(spectra), x, energy, audio.unfold(1, 32, 8).sum(-1)


def work_mixture_of_experts(T):
    """Top-k routing with gathers and scatters, after a rotary embedding in complex numbers."""
    F, r = T.nn.functional, _make_sampler(T, 5)
    x = r(10, 2, 8)
    turn = T.polar(T.ones(10, 4), T.outer(T.arange(10.0), 1 / 100 ** T.linspace(0, 1, 4)))
    x = T.view_as_real(T.view_as_complex(x.reshape(10, 2, 4, 2)) * turn[:, None]).flatten(1)
    gates, experts = T.topk(F.softmax(x @ r(16, 4), -1), 2)
    gates /= gates.sum(-1, keepdim=True)
    dense = T.zeros(10, 4).scatter(1, experts, gates)
    outputs = T.einsum("td,edh->teh", x, r(4, 16, 16, scale=0.25))
    chosen = outputs.gather(1, experts[..., None].expand(-1, -1, 16))
    order = experts.flatten().argsort(stable=True)
    rows = (chosen * gates.unsqueeze(-1)).flatten(0, 1)[order]
    combined = T.zeros_like(x).index_add(0, order // 2, rows)
    return combined, dense, outputs, F.one_hot(experts, 4).permute(2, 1, 0), chosen


def work_state_space_scan(T):
    """Segment sums from an expanded cumsum, as in chunked state-space layers."""
    r = _make_sampler(T, 7)
    decay = -r(2, 8, 3).abs().transpose(1, 2)
    deviation = decay[..., None].expand(*decay.shape, 8)
    below = T.tril(T.ones(8, 8, dtype=T.bool), diagonal=-1)
    sums = deviation.masked_fill(~below, 0).cumsum(-2).masked_fill(below.T, -math.inf)
    y = T.einsum("bln,bsn,bhls,bshp->blhp", r(2, 8, 4), r(2, 8, 4), sums.exp(), r(2, 8, 3, 5))
    return y, deviation, sums.diagonal(-1, -2, -1), T.flip(y, [1])[:, ::3]
