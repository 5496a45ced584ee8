"""Stride-heavy model code, as functions of a namespace T (torch or jaxstride).

Each returns views and non-contiguous intermediates on purpose. Both libraries must agree on
their shape, strides, storage offset, dtype and values.
"""

import math

import numpy as np


def _make_sampler(T, seed):
    g = np.random.default_rng(seed)
    return lambda *s, scale=1.0: T.tensor((g.standard_normal(s) * scale).astype(np.float32))


def work_longformer(T):
    """Sliding-window attention: overlapping chunks and band extraction through as_strided."""
    F, r = T.nn.functional, _make_sampler(T, 0)
    B, S, H, D, w = 2, 16, 2, 8, 4
    q, k, v = r(B, S, 3, H, D).unbind(2)  # sliced, with storage offsets

    def split_heads(x):
        return x.transpose(1, 2).reshape(B * H, S, D)

    def make_overlapping_chunks(x):  # (N, S, D) -> (N, S/w, 3w, D), consecutive chunks share 2w rows
        x = F.pad(x, (0, 0, w, w))
        s = x.stride()
        return x.as_strided((x.size(0), S // w, 3 * w, D), (s[0], w * s[1], s[1], s[2]))

    def extract_band(x):  # (N, C, w, 3w) -> (N, C, w, 2w+1), row i starts at column i
        s = x.stride()
        return x.as_strided((*x.shape[:3], 2 * w + 1), (s[0], s[1], s[2] + s[3], s[3]))

    qc = (split_heads(q) / math.sqrt(D)).view(B * H, S // w, w, D)
    kc, vc = make_overlapping_chunks(split_heads(k)), make_overlapping_chunks(split_heads(v))
    scores = extract_band(T.einsum("bcxd,bcyd->bcxy", qc, kc))
    pos = T.arange(S)[:, None] + T.arange(-w, w + 1)[None, :]
    masked = scores.reshape(B * H, S, 2 * w + 1).masked_fill((pos < 0) | (pos >= S), float("-inf"))
    p = F.softmax(masked, dim=-1, dtype=T.float32).view(B * H, S // w, w, 2 * w + 1)
    p = F.pad(p, (0, w)).flatten(2)[..., :-w].view(B * H, S // w, w, 3 * w)  # skew back
    out = T.einsum("bcwy,bcyd->bcwd", p, vc).reshape(B, H, S, D).transpose(1, 2)
    return out, kc, scores, p


def work_unet_channels_last(T):
    """Dense layer, down, up and skip connection, all expected to stay channels_last."""
    F, r = T.nn.functional, _make_sampler(T, 4)

    def run_layer(x, c_out):
        c = x.size(1)
        x = F.batch_norm(x, r(c, scale=0.1), r(c).abs() + 0.5, r(c), r(c), training=False)
        wt = r(c_out, c, 3, 3, scale=0.15).to(memory_format=T.channels_last)
        return F.conv2d(F.relu(x), wt, r(c_out), padding=1)

    x = r(2, 4, 12, 12).contiguous(memory_format=T.channels_last)
    skip = T.cat([x, run_layer(x, 4)], 1)
    down = run_layer(F.max_pool2d(skip, 2), 8)
    bottom = F.interpolate(F.avg_pool2d(down, 2), scale_factor=2, mode="nearest")
    up = F.interpolate(down + bottom, size=skip.shape[-2:], mode="bilinear", align_corners=False)
    out = run_layer(T.cat([up, skip], dim=1), 4)
    pooled = F.adaptive_avg_pool2d(out, 1)
    mixed = T.cat([out, x.contiguous()], 1)  # mixed formats fall back to contiguous
    return out * T.sigmoid(pooled), skip, up, pooled, mixed, out[:, 1:3]


def work_kv_cache_gqa(T):
    """RMSNorm, rotary embedding, KV-cache append and grouped-query attention."""
    F, r = T.nn.functional, _make_sampler(T, 6)
    B, P, S, Hq, Hk, D = 2, 5, 3, 4, 2, 8
    x = r(B, S, Hq * D)
    x = x * T.rsqrt(x.to(T.float32).pow(2).mean(-1, keepdim=True) + 1e-6)
    qkv = F.linear(x, r((Hq + 2 * Hk) * D, Hq * D, scale=0.2))
    q, k, v = (t.view(B, S, -1, D).transpose(1, 2) for t in qkv.split([Hq * D, Hk * D, Hk * D], -1))
    pos = T.arange(P, P + S)
    ang = pos[:, None].float() / (10000 ** (T.arange(0, D, 2, dtype=T.int64).float() / D))
    ang = T.cat((ang, ang), dim=-1)

    def apply_rope(t):
        return t * ang.cos() + T.cat((-t[..., D // 2 :], t[..., : D // 2]), dim=-1) * ang.sin()

    def repeat_kv(t):
        return t[:, :, None].expand(B, Hk, Hq // Hk, P + S, D)

    q = apply_rope(q)
    keys = T.cat([r(B, Hk, P, D), apply_rope(k)], dim=-2)  # growing cache
    cache = r(B, Hk, 12, D).index_copy(2, pos, v)  # preallocated cache
    kx, vx = repeat_kv(keys), repeat_kv(cache.narrow(2, 0, P + S))
    kk, vv = kx.reshape(B, Hq, -1, D), vx.reshape(B, Hq, -1, D)
    ok = T.arange(P + S)[None, :] <= pos[:, None]
    a = (T.matmul(q, kk.transpose(2, 3)) * D**-0.5).masked_fill(~ok, float("-inf"))
    out = T.matmul(F.softmax(a, dim=-1), vv).transpose(1, 2).reshape(B, S, -1)
    fused = F.scaled_dot_product_attention(q, kk, vv, attn_mask=ok)
    return out, fused, q, kx, vx, out[:, -1].argmax(-1)
