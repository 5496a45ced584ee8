"""Threads the error states of value checks out of a traced program, so that `js.jit` can raise their errors.

`checkify` would trace every loop again, and rejects a batched `while_loop`. This rewrites only the equations that
contain a check.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend import core

from jaxstride._typing import Function, PyTree
from jaxstride._xla import interpreter
from jaxstride._xla.primitives import runtime_checks
from jaxstride._xla.primitives.runtime_checks import ValueCheck

# An error state is the 1-based index of the first check that failed, or 0, then the bits of the invalid value.
_NO_ERROR = cast(Array, np.zeros(3, np.uint32))  # A JAX array would start the backend at import.

type _Results = tuple[Sequence[Array], Array]  # The results of an equation, and its error state.
type _LoopState = tuple[Array, Sequence[Array], Array]  # The predicate, the carry and the error state.


def has_checks(jaxpr: core.Jaxpr) -> bool:
    return any(equation.primitive is runtime_checks.report_p for equation in jaxpr.eqns) or any(
        map(has_checks, core.subjaxprs(jaxpr))
    )


def _select_first(states: Array) -> Array:
    rows = states.reshape(-1, states.shape[-1])
    return rows[lax.argmax(rows[:, 0] != 0, 0, np.int32)] if len(rows) > 1 else rows.sum(0, dtype=rows.dtype)


def _merge_states(earlier: Array, later: Array) -> Array:
    return later if earlier is _NO_ERROR else jnp.where(earlier[0] != 0, earlier, later)


def _have_same_rank(first: core.Var | core.Literal, second: core.Var | core.Literal) -> bool:
    return getattr(first.aval, "ndim", 0) == getattr(second.aval, "ndim", 0)


class CheckCollector:
    def __init__(self) -> None:
        self.checks: list[ValueCheck] = []

    def evaluate(self, jaxpr: core.Jaxpr, *arguments: Array) -> _Results:
        """The results of `jaxpr`, and its error state."""
        state = _NO_ERROR

        def evaluate_equation(equation: core.JaxprEqn, operands: list[Array]) -> Sequence[Array]:
            nonlocal state
            rule = _RULES.get(equation.primitive.name)
            if not rule or not (
                equation.primitive is runtime_checks.report_p
                or any(map(has_checks, core.jaxprs_in_params(equation.params)))
            ):
                return interpreter.bind_equation(equation, operands)
            results, inner_state = rule(self, equation, operands)
            state = _merge_states(state, inner_state)
            return results

        return interpreter.evaluate_jaxpr(jaxpr, arguments, evaluate_equation), state

    def raise_error(self, state: Array) -> None:
        words = np.asarray(state.block_until_ready().addressable_data(0))
        if words[0]:
            check = self.checks[words[0] - 1]
            raise check.error(check.format(words[: 1 + check.dtype.itemsize // 4]))

    def _evaluate_report(self, equation: core.JaxprEqn, operands: list[Array]) -> _Results:
        self.checks.append(equation.params["check"])
        result, error_states = operands
        if any(jax.typeof(error_states).sharding.spec):
            error_states = jax.reshard(error_states, jax.typeof(error_states).sharding.update(spec=jax.P()))
        error_state = _select_first(error_states)
        return [result], jnp.pad(error_state, (0, 3 - error_state.size)) * np.array([len(self.checks), 1, 1], np.uint32)

    def _evaluate_call(self, equation: core.JaxprEqn, operands: list[Array]) -> _Results:
        """Nothing transforms the program after this, so a custom derivative or a checkpoint is evaluated as a plain
        call.
        """
        if equation.params.get("differentiated"):  # It repeats a part of the forward pass.
            return interpreter.bind_equation(equation, operands), _NO_ERROR

        def constrain_shardings(arrays: Sequence[Array], name: str) -> list[Array]:
            pairs = zip(arrays, equation.params.get(name) or [None] * len(arrays), strict=True)
            return [jax.device_put(x, s) if isinstance(s, jax.sharding.Sharding) else x for x, s in pairs]

        (jaxpr,) = core.jaxprs_in_params(equation.params)
        results, state = self.evaluate(jaxpr, *constrain_shardings(operands, "in_shardings"))
        return constrain_shardings(results, "out_shardings"), state

    def _evaluate_cond(self, equation: core.JaxprEqn, operands: list[Array]) -> _Results:
        return lax.switch(
            operands[0], [functools.partial(self.evaluate, b) for b in equation.params["branches"]], *operands[1:]
        )

    def _evaluate_scan(self, equation: core.JaxprEqn, operands: list[Array]) -> _Results:
        body = equation.params["jaxpr"]
        # Constants and carries have the rank that they have in the body. Scanned arrays have one more dimension.
        fixed_count = sum(map(_have_same_rank, equation.invars, body.invars))
        carry_count = sum(map(_have_same_rank, equation.outvars, body.outvars))
        constants = operands[: fixed_count - carry_count]

        def run_iteration(carry: list[Array], inputs: list[Array]) -> PyTree:
            results, state = self.evaluate(body, *constants, *carry, *inputs)
            return results[:carry_count], (results[carry_count:], state)

        options = {name: equation.params[name] for name in ("length", "reverse", "unroll")}
        carry, (outputs, states) = lax.scan(
            run_iteration, operands[len(constants) : fixed_count], operands[fixed_count:], **options
        )
        return [*carry, *outputs], _select_first(states[::-1] if options["reverse"] else states)

    def _evaluate_while(self, equation: core.JaxprEqn, operands: list[Array]) -> _Results:
        condition, body = equation.params["cond_jaxpr"], equation.params["body_jaxpr"]
        if condition.outvars[0].aval.ndim:  # Under vmap the body also runs for examples that have finished.
            return interpreter.bind_equation(equation, operands), _NO_ERROR
        body_start = equation.params["cond_nconsts"]
        carry_start = body_start + equation.params["body_nconsts"]

        def evaluate_condition(carry: Sequence[Array], state: Array) -> _LoopState:
            (proceeds,), condition_state = self.evaluate(condition, *operands[:body_start], *carry)
            return proceeds, carry, _merge_states(state, condition_state)

        def run_iteration(loop_state: _LoopState) -> PyTree:
            carry, state = self.evaluate(body, *operands[body_start:carry_start], *loop_state[1])
            return evaluate_condition(carry, _merge_states(loop_state[2], state))

        def should_continue(loop_state: _LoopState) -> Array:
            return loop_state[0] & (loop_state[2][0] == 0)  # A fill value might keep the loop running forever.

        return lax.while_loop(should_continue, run_iteration, evaluate_condition(operands[carry_start:], _NO_ERROR))[1:]

    def _evaluate_shard_map(self, equation: core.JaxprEqn, operands: list[Array]) -> _Results:
        parameters, axes = equation.params, tuple(equation.params["newly_manual_axes"])

        def evaluate_shard(*arguments: Array) -> PyTree:
            results, state = self.evaluate(parameters["jaxpr"], *arguments)
            # Report the error of the last shard that failed.
            position = jnp.where(state[0] != 0, lax.axis_index(axes), -1)
            return tuple(results), lax.psum(jnp.where(position == lax.pmax(position, axes), state, 0), axes)

        options = {name: parameters[name] for name in ("mesh", "in_specs", "check_vma")}
        out_specs = tuple(parameters["out_specs"]), jax.P()
        return jax.shard_map(evaluate_shard, out_specs=out_specs, axis_names=set(axes), **options)(*operands)


_CALLS = ("jit", "closed_call", "core_call", "custom_jvp_call", "custom_vjp_call", "remat2")
_RULES: dict[str, Function] = dict.fromkeys(_CALLS, CheckCollector._evaluate_call) | {
    runtime_checks.report_p.name: CheckCollector._evaluate_report,
    "cond": CheckCollector._evaluate_cond,
    "scan": CheckCollector._evaluate_scan,
    "while": CheckCollector._evaluate_while,
    "shard_map": CheckCollector._evaluate_shard_map,
}
