"""Connectionist temporal classification (Graves et al., 2006)."""

from __future__ import annotations

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._dispatch.call import op
from jaxstride._kernel.arrays import result, values, wide
from jaxstride._kernel.checks import check_choice, check_dtype, check_ndim, check_range
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics


def _compute_logsumexp(paths: Array) -> Array:
    max_value = jnp.nan_to_num(paths.max(0), neginf=0)
    return jnp.log(jnp.exp(paths - max_value).sum(0)) + max_value


# A state that no path reaches has -inf, and passes on no gradient.
_merge_paths = numerics.differentiated(
    _compute_logsumexp, lambda d, z, paths: (d * jnp.exp(paths - jnp.where(z == -np.inf, 0, z))).sum(0)
)


def _read_lengths(provided: Tensor | Sequence[int], name: str, count: int, limit: int) -> Array:
    if isinstance(provided, Tensor):
        check_dtype(provided.dtype, "i", RuntimeError)
    lengths = (values(provided) if isinstance(provided, Tensor) else jnp.asarray(provided)).reshape(-1)
    if len(lengths) != count:
        raise RuntimeError(f"{name} has {len(lengths)} entries. Give one for each of the {count} sequences.")
    check_range(lengths, 0, limit, RuntimeError, f"{name} holds {{}}. Each must lie from 0 to {limit}.")
    return lengths.clip(-1, limit + 1).astype(np.int32)


@op
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | Sequence[int],
    target_lengths: Tensor | Sequence[int],
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """Minus the log-probability of each target, over all its alignments with (time, batch, classes)."""
    check_choice("reduction", reduction, ("none", "mean", "sum"), ValueError)
    check_dtype(log_probs.dtype, "f")
    check_ndim(log_probs, 2, 3, "log_probs")
    check_ndim(targets, 1, 2, "targets")
    scores = wide(log_probs if log_probs.ndim == 3 else log_probs[:, None])
    (steps, count, classes), width = scores.shape, targets.shape[-1]
    if not 0 <= blank < classes or (targets.ndim == 2 and len(targets) != count):
        raise RuntimeError(f"blank={blank} and targets of {tuple(targets.shape)} must fit log_probs of {scores.shape}.")
    frames = _read_lengths(input_lengths, "input_lengths", count, steps)
    sizes = _read_lengths(target_lengths, "target_lengths", count, width)
    # The states are the labels with a blank around each. At most one label for each time step is reachable.
    position, flat = lax.iota(np.int32, min(width, steps)), values(targets).astype(np.int32).ravel()
    starts = sizes.cumsum() - sizes if targets.ndim == 1 else lax.iota(np.int32, count) * width
    labels = jnp.where(position < sizes[:, None], jnp.take(flat, starts[:, None] + position, mode="fill"), blank)
    check_range(labels, 0, classes - 1, RuntimeError, f"target {{}} is out of range for {classes} classes.")
    states = jnp.full((count, 2 * len(position) + 1), blank, np.int32).at[:, 1::2].set(labels)

    def shift_states(x: Array, by: int, filler: float) -> Array:
        return jnp.pad(x, [(0, 0), (by, 0)], constant_values=filler)[:, : x.shape[1]]

    def advance_step(reached: Array, step: tuple[Array, Array]) -> tuple[Array, None]:
        skips = jnp.where(states != shift_states(states, 2, blank), shift_states(reached, 2, -np.inf), -np.inf)
        moved = _merge_paths(jnp.stack([reached, shift_states(reached, 1, -np.inf), skips])) + step[0]
        return jnp.where(step[1][:, None], moved, reached), None

    is_used = lax.iota(np.int32, steps)[:, None] < frames
    emitted = jnp.take_along_axis(scores, states[None], 2, mode="fill", wrap_negative_indices=False)
    start = jnp.full(states.shape, -np.inf, scores.dtype).at[:, 0].set(0)
    reached = lax.scan(advance_step, start, (emitted, is_used))[0]
    ends = jnp.take_along_axis(
        reached, 2 * sizes[:, None] - np.arange(2, dtype=np.int32), 1, "fill", -np.inf, wrap_negative_indices=False
    )
    # PyTorch's gradient is the one that a log_softmax before this would pass on.
    total_probability = jnp.where(is_used[..., None], jnp.exp(jnp.where(is_used[..., None], scores, 0)), 0).sum((0, 2))
    losses = numerics.attach_gradient(jnp.zeros_like(total_probability), total_probability) - _merge_paths(ends.T)
    losses = jnp.where(losses == np.inf, 0, losses) if zero_infinity else losses
    losses = jnp.where((frames < 0) | (frames > steps) | (sizes < 0) | (sizes > width), np.nan, losses)
    if reduction == "none":
        return result(losses if log_probs.ndim == 3 else losses[0], log_probs.dtype)
    return result(losses.sum() if reduction == "sum" else (losses / jnp.maximum(sizes, 1)).mean(), log_probs.dtype)
