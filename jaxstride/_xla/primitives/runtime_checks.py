"""Checks on values. A kernel returns an error state, which the dispatcher or `checkify` turns into an exception."""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import checkify
from jax.extend import core
from jax.interpreters import ad, batching, mlir
from jax.typing import ArrayLike

from jaxstride import _jax_internals
from jaxstride._jax_internals import AxisData
from jaxstride._typing import Args, BatchDims, PyTree


class ValueCheck(NamedTuple):
    """The exception for a failed check. `{}` in `message` is replaced by the invalid value."""

    error: type[Exception]
    message: str
    dtype: np.dtype

    def format(self, error_state: ArrayLike) -> str:
        """The message. checkify calls this as it would a string's method."""
        value = np.array(error_state)[1:].view(self.dtype).item()
        return self.message.replace("{}", str(value))

    def raise_if_failed(self, error_state: Array) -> None:
        words = np.asarray(error_state.block_until_ready())  # Reading a failed kernel's buffer would abort.
        if words[0]:
            raise self.error(self.format(words))


def pack_error_state(failed: Array, value: Array) -> Array:
    """A flag, then a value's bits. As uint32 they get no gradient, and JAX does not narrow them."""
    bits = lax.bitcast_convert_type(lax.stop_gradient(value), np.uint32)
    return jnp.append(failed.astype(np.uint32), bits)


def attach_error_state(result: Array, error_state: Array, check: ValueCheck, op: str) -> Array:
    """`result`, with `error_state` attached in the trace for `js.jit` and checkify. It compiles to nothing.

    `checkify.debug_check` has an effect, which JAX neither removes with dead code nor exports.
    """
    return report_p.bind(result, error_state, check=check._replace(message=f"{op}: {check.message}"))


def _checkify_report(*args: PyTree, check: ValueCheck) -> tuple[checkify.Error, Array]:
    *context, error, enabled_errors, result, error_states = args  # JAX 0.12 passes a context first, and 0.11 none.

    def check_all(error_states: Array) -> None:
        rows = error_states.reshape(-1, error_states.shape[-1])
        if len(rows):
            first = rows[rows[:, 0].argmax()]
            checkify.check(first[0] == 0, check, first)  # type: ignore[arg-type]

    jaxpr = jax.make_jaxpr(check_all)(error_states)
    return _jax_internals.checkify_jaxpr(*context, jaxpr, enabled_errors, error, error_states)[0], result


def _batch_report(axis: AxisData, args: Args, dims: BatchDims, *, check: ValueCheck) -> tuple[Array, int | None]:
    return report_p.bind(args[0], jnp.moveaxis(args[1], dims[1] or 0, 0), check=check), dims[0]


report_p = core.Primitive("report")
report_p.def_impl(lambda result, error_state, check: result)
report_p.def_abstract_eval(lambda result, error_state, check: result)
mlir.register_lowering(report_p, lambda ctx, result, error_state, check: [result])
batching.fancy_primitive_batchers[report_p] = _batch_report
ad.primitive_jvps[report_p] = lambda primals, tangents, check: (report_p.bind(*primals, check=check), tangents[0])
ad.primitive_transposes[report_p] = lambda cotangent, result, error_state, check: [cotangent, None]
_jax_internals.register_checkify_rule(report_p, _checkify_report)
