"""One recurrent layer as a `scan`.

The batch is the last axis, so that the weights are the left factor of each step's product. XLA's CPU kernel would copy
a right factor in every step.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxstride._typing import Args, PyTree
from jaxstride._xla.barriers import apply_fusion_barrier
from jaxstride._xla.numerics import get_precision

type State = list[Array]  # The hidden state, and an LSTM's cell state.


def _step_lstm(x: Array, h: Array, state: State) -> State:
    input_gate, forget_gate, candidate, output_gate = jnp.split(x + h, 4)
    cell = lax.logistic(forget_gate) * state[1] + lax.logistic(input_gate) * lax.tanh(candidate)
    return [lax.logistic(output_gate) * lax.tanh(cell), cell]


def _step_gru(x: Array, h: Array, state: State) -> State:
    xs, hs = jnp.split(x, 3), jnp.split(h, 3)
    candidate = lax.tanh(xs[2] + lax.logistic(xs[0] + hs[0]) * hs[2])
    return [candidate + lax.logistic(xs[1] + hs[1]) * (state[0] - candidate)]


# Each cell takes the gate projections of the input and of the hidden state, and the state. It returns the next state.
CELLS: dict[str, Callable[[Array, Array, State], State]] = {
    "lstm": _step_lstm,
    "gru": _step_gru,
    "rnn_tanh": lambda x, h, _: [lax.tanh(x + h)],
    "rnn_relu": lambda x, h, _: [jax.nn.relu(x + h)],
}


class Layer(NamedTuple):
    input_gates: Array  # (time, batch, gates)
    state: State
    weight: Array
    bias: Array  # (gates, 1)
    projection: Array | None
    is_active: Array | None  # (time, batch)


def _scan_steps(
    layer: Layer, offsets: Array | None, cell: str, reverse: bool, precision: lax.Precision | None
) -> PyTree:
    """The outputs and the final state, then the hidden state before each step. `offsets` are added to its gates."""

    def run_step(old: State, inputs: Args) -> PyTree:
        input_gates, offset, is_active = inputs
        hidden_gates = jnp.matmul(layer.weight, old[0], precision=precision) + layer.bias
        new = CELLS[cell](
            apply_fusion_barrier(input_gates.T), hidden_gates if offset is None else hidden_gates + offset, old
        )
        new[0] = new[0] if layer.projection is None else jnp.matmul(layer.projection, new[0], precision=precision)
        kept = new if is_active is None else [jnp.where(is_active, *pair) for pair in zip(new, old, strict=True)]
        return kept, (new[0], old[0])

    final, (outputs, previous) = lax.scan(
        run_step, layer.state, (layer.input_gates, offsets, layer.is_active), reverse=reverse
    )
    return (outputs, final), previous


def run_layer(layer: Layer, cell: str, reverse: bool) -> tuple[Array, State]:
    """The output of each step, and the final state."""
    precision = get_precision()
    scan_steps = functools.partial(_scan_steps, cell=cell, reverse=reverse, precision=precision)
    run_steps = jax.custom_jvp(lambda layer: scan_steps(layer, None)[0])

    @run_steps.defjvp
    def compute_jvp(primals: Args, tangents: Args) -> PyTree:
        """The gradients of the weight and the bias become one product after the loop, instead of one in each step."""
        (layer,), (tangent,) = primals, tangents

        def run_with_offsets(gates: Array, state: State, projection: Array | None, offsets: Array) -> PyTree:
            return scan_steps(layer._replace(input_gates=gates, state=state, projection=projection), offsets)

        varied = layer.input_gates, layer.state, layer.projection, jnp.zeros_like(layer.input_gates.mT)
        results, apply_linear, previous = jax.linearize(run_with_offsets, *varied, has_aux=True)
        offsets = jnp.einsum("gh,thb->tgb", tangent.weight, previous, precision=precision) + tangent.bias
        return results, apply_linear(tangent.input_gates, tangent.state, tangent.projection, offsets)

    return run_steps(layer)
