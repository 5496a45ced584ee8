"""Loss functions."""

from __future__ import annotations

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxstride._dispatch.call import op
from jaxstride._kernel.arrays import promote, result, result_like, values, wide
from jaxstride._kernel.checks import check_choice, check_dtype, check_ndim, check_range, check_same_dtype, check_shape
from jaxstride._kernel.effects import warn
from jaxstride._kernel.elementwise import layout_for, pointwise
from jaxstride._tensor import dtypes
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics
from jaxstride._xla.kernels import reductions
from jaxstride._xla.variants import Formula, Formulation
from jaxstride.layout.core import splice_tuple
from jaxstride.ops.linalg.norms import vector_norm
from jaxstride.ops.views.shapes import broadcast_tensors


def _resolve_reduction(size_average: bool | None, reduce: bool | None, reduction: str, *extra: str) -> str:
    if size_average is not None or reduce is not None:
        reduction = "none" if reduce is False else "sum" if size_average is False else "mean"
        warn(f'size_average= and reduce= are deprecated. Pass reduction="{reduction}".')
    check_choice("reduction", reduction, ("none", "mean", "sum", *extra), ValueError)
    return reduction


def _reduce_losses(losses: Tensor, reduction: str) -> Tensor:
    return losses if reduction == "none" else losses.sum() if reduction == "sum" else losses.mean()


def _compute_error(formula: Formula, input: Tensor, target: Tensor, kinds: str = "f") -> Tensor:
    if input.shape != target.shape:
        warn(
            f"input has shape {tuple(input.shape)} and target {tuple(target.shape)}, so they "
            "broadcast, which is rarely intended. Give them the same shape."
        )
    return pointwise(lambda x, y: formula(x - y), *broadcast_tensors(input, target), kinds=kinds)


def _make_error_loss(name: str, doc: str, formula: Formula, kinds: str) -> Callable[..., Tensor]:
    def run_op(
        input: Tensor,
        target: Tensor,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        weight: Tensor | None = None,
    ) -> Tensor:
        losses = _compute_error(formula, input, target, kinds)
        reduction = _resolve_reduction(size_average, reduce, reduction)
        if weight is None:
            return _reduce_losses(losses, reduction)
        if weight.shape != losses.shape:
            raise ValueError(f"weight has shape {tuple(weight.shape)}. It must have shape {tuple(losses.shape)}.")
        total = _reduce_losses(losses * weight, "none" if reduction == "none" else "sum")
        return total / weight.sum() if reduction == "mean" else total

    return op(run_op, name=name, doc=doc)


mse_loss = _make_error_loss("mse_loss", "The squared error.", jnp.square, "f")
l1_loss = _make_error_loss("l1_loss", "The absolute error.", numerics.magnitude, "ifc")


@op
def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """The absolute error, rounded off to a parabola below `beta`."""
    if beta < 0:
        raise RuntimeError(f"beta must not be negative, got {beta}.")

    def compute_values(error: Array) -> Array:
        size = numerics.magnitude(error)
        small = jnp.where(size < beta, error, 0)
        return jnp.where(size < beta, numerics.divide(0.5 * small * small, beta), size - 0.5 * beta) if beta else size

    return _reduce_losses(
        _compute_error(compute_values, input, target), _resolve_reduction(size_average, reduce, reduction)
    )


@op
def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0, weight: Tensor | None = None
) -> Tensor:
    """Half the squared error up to `delta`, and a straight line beyond."""
    if delta <= 0:
        raise RuntimeError(f"delta must be positive, got {delta}.")
    if weight is not None and weight.shape != input.shape:
        raise ValueError(f"weight has shape {tuple(weight.shape)}. It must have shape {tuple(input.shape)}.")

    def compute_values(error: Array) -> Array:
        return jnp.where(jnp.abs(error) < delta, 0.5 * error * error, delta * (jnp.abs(error) - 0.5 * delta))

    losses = _compute_error(
        numerics.with_derivative(compute_values, lambda error: error.clip(-delta, delta)), input, target
    )
    losses = result_like(values(losses), input.expand(losses.shape))
    return _reduce_losses(losses if weight is None else losses * weight, _resolve_reduction(None, None, reduction))


_binary_entropy = numerics.differentiated(
    lambda x, y: (
        (y - 1) * numerics.maximum(jnp.log1p(-x), jnp.full_like(x, -100))
        - y * numerics.maximum(jnp.log(x), jnp.full_like(x, -100))
    ),
    lambda dx, _, x, y: dx * ((x - y) / jnp.maximum((1 - x) * x, 1e-12)),
    lambda dy, _, x, y: dy * (jnp.log1p(-x) - jnp.log(x)),
)


def _check_target(input: Tensor, target: Tensor) -> None:
    if input.shape != target.shape:
        raise ValueError(f"target has shape {tuple(target.shape)}. It must have shape {tuple(input.shape)}.")


@op
def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The cross entropy between two probabilities. Each logarithm is clamped at -100."""
    _check_target(input, target)
    check_dtype(check_same_dtype(input, target), "f")
    x, y = wide(input), wide(target)
    for name, array in (("input", x), ("target", y)):
        check_range(array, 0, 1, RuntimeError, f"{name} must lie in [0, 1], got {{}}. For logits, use sigmoid().")
    losses = jnp.where((y >= 0) & (y <= 1), _binary_entropy(x, y), np.nan)
    losses = losses if weight is None else losses * wide(weight.expand_as(input))
    return _reduce_losses(result_like(losses, input), _resolve_reduction(size_average, reduce, reduction))


@op
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """The cross entropy between sigmoid(input) and target."""
    _check_target(input, target)
    for tensor in (input, target):
        check_dtype(tensor.dtype, "f")
    x, y = wide(input), wide(target)
    likelihood = jax.nn.log_sigmoid(x)
    if pos_weight is not None:
        likelihood *= (wide(pos_weight.expand_as(input)) - 1) * y + 1
    losses = (1 - y) * x - likelihood
    losses = losses if weight is None else losses * wide(weight.expand_as(input))
    reduction = _resolve_reduction(size_average, reduce, reduction)
    return _reduce_losses(result(losses, target.dtype, layout_for((1, target))), reduction)


@op
def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """The Kullback-Leibler divergence of the log-probabilities `input` from `target`."""
    for tensor in (input, target):
        check_dtype(tensor.dtype, "f")
    if reduction == "mean" and size_average is None and reduce is None:
        warn('reduction="mean" also divides by the number of classes. Use "batchmean".')
    reduction = _resolve_reduction(size_average, reduce, reduction, "batchmean")
    losses = target.exp() * (target - input) if log_target else target.xlogy(target) - target * input
    if reduction == "batchmean":
        return losses.sum() / (len(input) if input.ndim else 1)
    return _reduce_losses(losses, reduction)


@op
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-08) -> Tensor:
    """The cosine of the angle between vectors along `dim`."""
    dtype = promote(x1, x2)
    check_dtype(dtype, "f")
    vectors = (x.to(dtypes.to_opmath(dtype)) for x in broadcast_tensors(x1, x2))
    a, b = (x * vector_norm(x, 2, dim, keepdim=True).clamp_min(eps).reciprocal() for x in vectors)
    return (a * b).sum(dim).to(dtype)


def _get_class_weights(input: Tensor, weight: Tensor | None) -> tuple[int, Array]:
    """The axis of the classes, and their weights along it."""
    check_dtype(check_same_dtype(input, weight), "f")
    check_ndim(input, 1, error=ValueError)
    axis = min(input.ndim - 1, 1)
    if weight is not None:
        check_shape(weight, (input.shape[axis],), "weight")
    weights = jnp.ones(input.shape[axis], wide(input).dtype) if weight is None else wide(weight)
    return axis, weights.reshape(-1, *[1] * (input.ndim - axis - 1))


@Formulation
def _select_classes(scores: Array, labels: Array, *, axis: int) -> Array:
    return jnp.take_along_axis(scores, labels, axis, mode="fill")


@_select_classes.on("cuda")
def _select_classes_by_mask(scores: Array, labels: Array, *, axis: int) -> Array:
    """Its gradient fuses into that of `log_softmax`, where a scatter would store a float32 array of all scores."""

    is_selected = lax.broadcasted_iota(np.int32, scores.shape, axis) == labels
    masked_sum = jnp.where(is_selected, scores, 0).sum(axis, keepdims=True)
    return numerics.attach_gradient(_select_classes.default(lax.stop_gradient(scores), labels, axis=axis), masked_sum)


def _compute_label_losses(
    scores: Array, axis: int, weights: Array, target: Tensor, ignore_index: int, smoothing: float
) -> tuple[Array, Array]:
    """Each label's loss under the log-probabilities `scores`, and its weight."""
    check_dtype(target.dtype, "i", RuntimeError)
    count, shape = scores.shape[axis], splice_tuple(scores.shape, axis)
    if axis and target.shape[:1] != shape[:1]:
        raise ValueError(f"got {len(scores)} samples but targets of shape {tuple(target.shape)}.")
    check_shape(target if axis or target.numel() != 1 else target.view(()), shape, "target")
    labels = values(target, dtypes.int64).reshape(shape)
    counted = labels != ignore_index
    labels = jnp.where(counted, labels, 0)
    message = f"target {{}} is out of range for {count} classes. Use ignore_index= for labels to skip."
    check_range(labels, 0, count - 1, IndexError, message)
    labels = jnp.where((labels < 0) | (labels > count), count, labels).astype(np.int32)
    selected = _select_classes(scores, jnp.expand_dims(labels, axis), axis=axis)
    weight = jnp.where(counted, jnp.take(weights.ravel(), labels, mode="fill"), 0)
    losses = -selected.squeeze(axis) * weight
    if smoothing:
        losses = (1 - smoothing) * losses - smoothing / count * (scores * weights).sum(axis)
    return jnp.where(counted, losses, 0), weight


def _reduce_weighted(losses: Array, total_weight: ArrayLike, reduction: str, input: Tensor) -> Tensor:
    losses = losses if reduction == "none" else losses.sum()
    return result(numerics.divide(losses, total_weight) if reduction == "mean" else losses, input.dtype)


@op
def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-probability in `input` of each class in `target`."""
    losses, weights = _compute_label_losses(wide(input), *_get_class_weights(input, weight), target, ignore_index, 0)
    return _reduce_weighted(losses, weights.sum(), _resolve_reduction(size_average, reduce, reduction), input)


@op
def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """The cross entropy between softmax(input) and class indices or class probabilities."""
    axis, weights = _get_class_weights(input, weight)
    reduction = _resolve_reduction(size_average, reduce, reduction)
    if not 0 <= label_smoothing <= 1:
        raise RuntimeError(f"label_smoothing must lie in [0, 1], got {label_smoothing}.")
    scores = reductions.log_softmax(wide(input), axis, is_sampled=target.shape != input.shape)
    if target.shape != input.shape:
        losses, used = _compute_label_losses(scores, axis, weights, target, ignore_index, label_smoothing)
        return _reduce_weighted(losses, used.sum(), reduction, input)
    check_dtype(target.dtype, "f")
    if ignore_index >= 0:
        raise RuntimeError("ignore_index= applies to class indices, not probabilities. Drop it.")
    smoothed = wide(target) * (1 - label_smoothing) + label_smoothing / input.shape[axis]
    losses = -(scores * smoothed * weights).sum(axis)
    return _reduce_weighted(losses, losses.size, reduction, input)
