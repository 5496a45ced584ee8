"""Recurrent layers, with one `scan` for each layer and direction. They take ATen's arguments, for the bridge."""

from __future__ import annotations

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np

from jaxstride._dispatch.call import op
from jaxstride._dispatch.materialization import get_concrete_values
from jaxstride._kernel.arrays import result, wide
from jaxstride._tensor.annotations import Key, Tensors
from jaxstride._tensor.host import as_operand
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla.kernels import recurrence
from jaxstride.ops.movement.concatenation import cat, stack
from jaxstride.ops.nn.layers import linear
from jaxstride.ops.random.sampling import dropout as apply_dropout


@op
def _scan_layer(
    cell: str, input: Tensor, state: Tensors, weights: Tensors, is_active: Tensor | None, reverse: bool
) -> list[Tensor]:
    """`weights` has two matrices, then their biases if any, then a projection if any."""
    weight, has_biases = wide(weights[1]), len(weights) > 3
    layer = recurrence.Layer(
        input_gates=wide(linear(input, weights[0], weights[2] if has_biases else None)),
        state=[wide(x).T for x in state],
        weight=weight,
        bias=(wide(weights[3]) if has_biases else jnp.zeros(len(weight), weight.dtype))[:, None],
        projection=wide(weights[-1]) if len(weights) % 2 else None,
        is_active=None if is_active is None else wide(is_active),
    )
    outputs, final_state = recurrence.run_layer(layer, cell, reverse)
    return [result(x.mT, input.dtype) for x in (outputs, *final_state)]


def run_layers(
    cell: str,
    get_key: Callable[[], Key],
    input: Tensor,
    hx: Tensor | Tensors,
    params: Tensors,
    has_biases: bool,  # Implied by the length of `params`.
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
    is_active: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """The outputs, then the final states. `is_active` has shape (time, batch), and is False past a sequence's end."""
    x = input.transpose(0, 1) if batch_first else input
    initial_states, direction_count = [hx] if isinstance(hx, Tensor) else hx, 1 + bidirectional
    weight_count, final_states = len(params) // (num_layers * direction_count), []
    for layer in range(num_layers):
        x, outputs = apply_dropout(x, dropout, key=get_key()) if layer and train and dropout else x, []
        for i in range(layer * direction_count, (layer + 1) * direction_count):
            state, weights = [start[i] for start in initial_states], params[i * weight_count : (i + 1) * weight_count]
            output, *final_state = _scan_layer(cell, x, state, weights, is_active, bool(i % direction_count))
            outputs.append(output)
            final_states.append(final_state)
        x = cat(outputs, -1)
    return x.transpose(0, 1) if batch_first else x, *map(stack, zip(*final_states, strict=True))


def _make_active_mask(counts: Tensor) -> np.ndarray:
    """For each of the descending `counts`, a row that starts with that many True."""
    concrete = get_concrete_values(counts)
    return np.arange(concrete[0]) < concrete[:, None]


def _pad_packed(data: Tensor, is_active: np.ndarray, padding_value: float = 0) -> Tensor:
    return data.new_full((*is_active.shape, *data.shape[1:]), padding_value).at[np.nonzero(is_active)].set(data)


def run_packed_layers(
    cell: str,
    get_key: Callable[[], Key],
    data: Tensor,
    batch_sizes: Tensor,
    hx: Tensor | Tensors,
    params: Tensors,
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
) -> tuple[Tensor, ...]:
    is_active, options = _make_active_mask(batch_sizes), (has_biases, num_layers, dropout, train, bidirectional, False)
    output, *states = run_layers(
        cell, get_key, _pad_packed(data, is_active), hx, params, *options, as_operand(is_active)
    )
    return output[np.nonzero(is_active)], *states


def pack_sequences(input: Tensor, lengths: Tensor, batch_first: bool) -> tuple[Tensor, Tensor]:
    x, sizes = input.transpose(0, 1) if batch_first else input, get_concrete_values(lengths)
    if sizes.shape != x.shape[1:2] or not 0 < sizes[-1] <= sizes[0] <= len(x) or (np.diff(sizes) > 0).any():
        raise RuntimeError(
            f"lengths {sizes.tolist()} must be non-increasing and from 1 to {len(x)}, one for each sequence."
        )
    is_active = _make_active_mask(lengths)
    return x[np.nonzero(is_active.T)].contiguous(), as_operand(is_active.sum(0))


def unpack_sequences(
    data: Tensor, batch_sizes: Tensor, batch_first: bool, padding_value: float, total_length: int
) -> tuple[Tensor, Tensor]:
    is_active = _make_active_mask(batch_sizes)
    padded = _pad_packed(data, np.pad(is_active, [(0, max(total_length - len(is_active), 0)), (0, 0)]), padding_value)
    return padded.transpose(0, 1) if batch_first else padded, as_operand(is_active.sum(0))
