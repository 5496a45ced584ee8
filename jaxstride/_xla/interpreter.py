"""Evaluates a jaxpr with some of its equations replaced."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax import Array
from jax.extend import core, source_info_util

Rule = Callable[[core.JaxprEqn, list[Any]], Sequence[Any]]  # From an equation and its operands to its results.


def bind_equation(equation: core.JaxprEqn, operands: list[Array]) -> Sequence[Array]:
    results = equation.primitive.bind(*operands, **equation.primitive.get_bind_params(equation.params))
    return results if equation.primitive.multiple_results else [results]


def evaluate_jaxpr(jaxpr: core.Jaxpr, arguments: Sequence[Array], rule: Rule) -> list[Array]:
    """The results of `jaxpr`, where `rule` evaluates each equation."""
    environment = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*jaxpr.consts, *arguments), strict=True))

    def read_atom(atom: core.Var | core.Literal) -> Array:
        return atom.val if isinstance(atom, core.Literal) else environment[atom]

    for equation in jaxpr.eqns:
        name_stack = source_info_util.current_name_stack() + equation.source_info.name_stack
        with source_info_util.user_context(equation.source_info.traceback, name_stack=name_stack), equation.ctx.manager:
            results = rule(equation, list(map(read_atom, equation.invars)))
        environment.update(zip(equation.outvars, results, strict=True))
    return list(map(read_atom, jaxpr.outvars))
